"""After `stop`, a run starts nothing more, however the step that was ended exits."""

from tests import shell_agent
from tests.shell_agent import added, noted, pause, reach


def until_stopped(status):
    return f"trap 'exit {status}' TERM; {pause('step')}"


def stop(repo):
    reach(repo, "step")
    (run,) = repo.json("stop w")["runs"]
    return run


def test_a_stop_during_the_setup_starts_no_agent(repo):
    shell_agent.configure(repo)
    repo.git("config", "agentwt.setup", until_stopped(0))
    repo.wt("ask --name w --detach true")
    run = stop(repo)
    assert (run["ending"], noted(repo, "started")) == ("interrupted", [])


def test_work_that_exits_0_when_it_is_stopped_has_not_succeeded(repo):
    repo.wt("run --name w --detach -- sh -c", f"touch half; {until_stopped(0)}")
    assert stop(repo)["ending"] == "interrupted"
    repo.wt("land --all --no-test", status=None)
    assert added(repo) == set()


def test_a_test_that_fails_when_it_is_stopped_is_not_repaired(repo):
    shell_agent.configure(repo, test=until_stopped(1))
    repo.wt("ask --name w --fix --detach 'touch made'")
    run = stop(repo)
    assert (run["ending"], run["worktree"]["fix_rounds"]) == ("interrupted", 0)
    assert noted(repo, "repairs") == []


def test_work_whose_test_fails_when_it_is_stopped_is_kept(repo):
    repo.wt("run --name w --detach --test", until_stopped(1), "--", "touch", "made")
    run = stop(repo)
    assert (run["ending"], run["outcome"]) == ("interrupted", "preserved")
