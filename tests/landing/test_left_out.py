"""What `land --all` leaves to the user."""

from tests import shell_agent
from tests.scratch import eventually
from tests.shell_agent import added, outcomes, pause, reach, resume


def test_a_borrowed_branch_is_left_out_though_a_target_is_given(repo):
    repo.sh("git switch -qc mine; commit private private; git switch -q main")
    repo.agent("touch new", "--name w --on mine")
    reply = repo.json("land --all --no-test --into main", status=None)
    assert (outcomes(reply), added(repo)) == ({"w": "skipped"}, set())


def test_the_rival_of_a_winner_that_was_kept_is_left_out(repo):
    for name in "ab":
        repo.agent(f"touch {name}", f"--name {name} --group g")
    repo.wt("land a --no-test --keep")
    reply = repo.json("land --all --no-test", status=None)
    assert (outcomes(reply), added(repo)) == ({"b": "skipped"}, {"a"})


def test_the_work_of_a_killed_run_is_left_out(repo):
    run = repo.start("run --name w -- sh -c", f"touch half; {pause('work')}")
    reach(repo, "work")
    run.kill()
    resume(repo, "work")
    run.communicate()
    eventually(lambda: repo.states() == {"w": "crashed"})
    reply = repo.json("land --all --no-test", status=None)
    assert (outcomes(reply), added(repo)) == ({"w": "skipped"}, set())


def test_the_work_of_a_stopped_run_is_left_out(repo):
    repo.wt("run --name w --detach -- sh -c", f"touch half; {pause('work')}")
    reach(repo, "work")
    repo.wt("stop w")
    reply = repo.json("land --all --no-test", status=None)
    assert (outcomes(reply), added(repo)) == ({"w": "skipped"}, set())


def test_a_task_does_not_land_ahead_of_its_queued_follow_up(repo):
    shell_agent.configure(repo)
    repo.wt("ask --name w --land --detach", f"touch half; {pause('work')}")
    repo.wt("ask --name w --queue --detach", "mv half whole")
    resume(repo, "work")
    repo.wt("wait w")
    assert added(repo) == {"whole"} and repo.git("log", "--oneline", "--", "half") == ""
