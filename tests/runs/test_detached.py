"""Runs that go on without the command that started them."""

from tests.shell_agent import pause, reach


def test_a_detached_run_that_fails_keeps_the_work_before_it(repo):
    repo.agent("touch made")
    repo.wt("run --name w --resume --detach -- false")
    (run,) = repo.json("wait w")["runs"]
    assert run["ending"] == "failed" and (repo.folder() / "made").exists()


def test_an_owner_gets_its_worktree_back_from_a_detached_run(repo):
    repo.enter("w", "touch half", "--owner me")
    repo.each("run --name w --resume --owner me --detach -- true", "wait w")
    seen = repo.json("status w")["worktree"]
    assert (seen["state"], seen["owner"]) == ("active", "me")


def test_a_run_is_alive_though_its_supervisor_and_its_descriptors_are_gone(repo):
    closing = "import subprocess, sys; subprocess.Popen(sys.argv[1:])"
    launcher = 'python -IS -c "$0" sh -c "$1" >/dev/null 2>&1; kill -9 $PPID'
    repo.start("run --name w -- sh -c", launcher, closing, pause("work")).communicate()
    reach(repo, "work")
    assert repo.states() == {"w": "running"}
