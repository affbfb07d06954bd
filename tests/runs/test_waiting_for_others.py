"""What a run waits for before it starts, and what it finds once it does."""

from tests import shell_agent
from tests.shell_agent import noted, pause, reach, resume, start_waiting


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


def test_after_gives_up_on_a_run_that_failed_and_was_cleaned_up(repo):
    repo.wt("run --name a --detach -- sh -c", f"touch made; {pause('a')}; exit 1")
    repo.wt("run --name b --detach --after a -- touch", repo.home / "ran")
    resume(repo, "a")
    (run,) = repo.json("wait b")["runs"]
    assert run["exit_code"] == 125 and not (repo.home / "ran").exists()


def after_a_wait(repo, flags=""):
    """Has `w` wait for a landing, and gives the files that its command then finds."""
    repo.agent("commit landed landed", "--name a")
    repo.wt(f"run --name w --detach --after a {flags} -- sh -c 'ls >~/found'")
    repo.each("merge a", "wait w")
    return noted(repo, "found")


def test_a_run_that_has_waited_still_has_what_was_carried(repo):
    (repo.path / "carried").touch()
    assert "carried" in after_a_wait(repo, "--carry")


def test_a_resumed_run_that_has_waited_still_has_its_base(repo):
    repo.sh("git switch -qc side; commit side side; git switch -q main")
    repo.wt("run --name w --keep --base", repo.git("rev-parse", "side"), "--", "true")
    assert "side" in after_a_wait(repo, "--resume")


def test_a_queued_follow_up_that_fails_keeps_the_work_before_it(repo):
    shell_agent.configure(repo)
    repo.wt("ask --name w --detach", f"touch made; {pause('work')}")
    repo.wt("ask --name w --detach --queue 'exit 1'")
    resume(repo, "work")
    (run,) = repo.json("wait w")["runs"]
    assert run["ending"] == "failed" and (repo.folder() / "made").exists()
