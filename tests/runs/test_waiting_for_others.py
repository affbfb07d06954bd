"""What a run waits for before it starts, and what it finds once it does."""

from tests.shell_agent import pause, reach, resume, start_waiting


def test_after_waits_for_a_run_that_is_alive_though_its_work_so_far_has_landed(repo):
    repo.agent("commit early early", "--name a")
    repo.wt("merge --keep a")
    repo.wt("run --name a --resume --detach -- sh -c", f"{pause('a')}; touch late")
    reach(repo, "a")
    waiting = start_waiting(repo, "waiting for a to land", "run --after a -- test -e late")
    resume(repo, "a")
    repo.each("wait a", "merge a")
    waiting.communicate()
    assert waiting.returncode == 0
