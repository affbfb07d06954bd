"""Tasks of `ask --land` that wait for the turn to land at the same time."""

import pytest

from tests import shell_agent
from tests.shell_agent import added, outcomes, pause, reach, resume, start_waiting


@pytest.fixture(autouse=True)
def a_landing_has_the_turn(repo):
    shell_agent.configure(repo)
    repo.enter("first", "touch first")
    landing = repo.start("land first --test", pause("turn"))
    reach(repo, "turn")
    yield
    repo.go()
    landing.communicate()


def join(repo, name, *flags):
    """A task that has made a file of its name, and now waits in line."""
    line = f"ask --name {name} --land"
    return start_waiting(repo, "waiting for another landing", line, *flags, f"touch {name}")


def finish(*tasks):
    for task in tasks:
        task.communicate()
    return [task.returncode for task in tasks]


def test_a_task_that_is_stopped_during_a_shared_test_does_not_land(repo):
    repo.git("config", "agentwt.test", f"test ! -e stopped || {{ {pause('shared')}; }}")
    tasks = join(repo, "leader"), join(repo, "stopped")
    resume(repo, "turn")
    reach(repo, "shared")
    assert outcomes(repo.json("stop stopped")) == {"stopped": "skipped"}
    resume(repo, "shared")
    finish(*tasks)
    assert (added(repo), repo.states()) == ({"first", "leader"}, {"stopped": "preserved"})
