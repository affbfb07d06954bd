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


def test_each_task_is_held_to_its_own_test(repo):
    tasks = join(repo, "leader"), join(repo, "strict", "--test", "test ! -e first")
    resume(repo, "turn")
    assert finish(*tasks) == [0, 4]
    assert added(repo) == {"first", "leader"}


def test_each_task_lands_on_its_own_target_and_is_kept_if_it_asked(repo):
    leader, kept = join(repo, "leader"), join(repo, "kept", "--keep")
    repo.git("switch", "-qc", "release")
    fix = join(repo, "fix")
    repo.git("switch", "-q", "main")
    resume(repo, "turn")
    assert finish(leader, kept, fix) == [0, 0, 0]
    assert (added(repo), added(repo, "release")) == ({"first", "leader", "kept"}, {"fix"})
    assert list(repo.states()) == ["kept"]


def test_a_task_that_is_killed_in_line_is_not_landed_by_the_next(repo):
    killed, following = join(repo, "killed"), join(repo, "following")
    killed.kill()
    finish(killed)
    resume(repo, "turn")
    assert finish(following) == [0]
    assert (added(repo), repo.states()) == ({"first", "following"}, {"killed": "preserved"})


def test_what_a_later_run_makes_does_not_land_with_the_task(repo):
    tasks = join(repo, "w"), join(repo, "following")
    repo.agent("touch later", "--name w --resume")
    resume(repo, "turn")
    finish(*tasks)
    assert added(repo) == {"first", "following"} and (repo.folder() / "later").exists()
