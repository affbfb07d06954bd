"""No agent gets a turn of repair that another command is giving it, or that cannot help."""

from tests import shell_agent
from tests.shell_agent import added, noted, pause, reach, resume, start_waiting


def start_repairs(repo):
    """A `land --fix` of `a` and `b`, which both fail. It is in the middle of repairing `a`."""
    repair = f"test ! -e a || {{ {pause('repair')}; }}; rm bad"
    shell_agent.configure(repo, repair, test="test ! -e bad")
    for name in "ab":
        repo.agent(f"touch {name} bad", f"--name {name}")
    landing = repo.start("land a b --fix")
    reach(repo, "repair")
    return landing


def test_one_that_another_landing_will_repair_is_left_to_that(repo):
    landing = start_repairs(repo)
    repo.wt("land b --fix", status=4)
    assert noted(repo, "repairs") == ["a"]
    resume(repo, "repair")
    landing.communicate()
    assert (noted(repo, "repairs"), added(repo)) == (["a", "b"], {"a", "b"})


def test_one_that_is_stopped_before_its_repair_gets_none(repo):
    landing = start_repairs(repo)
    stopping = start_waiting(repo, "stopping", "stop b")
    resume(repo, "repair")
    said, _ = landing.communicate()
    stopping.communicate()
    assert (noted(repo, "repairs"), added(repo)) == (["a"], {"a"})
    assert "its repair was stopped" in said


def test_a_turn_of_repair_that_fails_is_the_last(repo):
    shell_agent.configure(repo, repair="echo >>tried; exit 3", test="test ! -e bad")
    reply = repo.json("ask --name w --fix 'touch bad'", status=None)
    assert (reply["ending"], noted(repo, "repairs")) == ("failed", ["w"])


def test_a_test_that_hangs_is_ended_though_no_timeout_was_given(repo):
    shell_agent.configure(repo, test="sleep 30")
    repo.git("config", "agentwt.testTimeout", "0.2s")
    reply = repo.json("ask --name w --fix 'touch made'", status=None)
    assert (reply["ending"], reply["outcome"]) == ("timed-out", "preserved")
