"""What `land --all` leaves to the user."""

from tests.shell_agent import added, outcomes


def test_a_borrowed_branch_is_left_out_though_a_target_is_given(repo):
    repo.sh("git switch -qc mine; commit private private; git switch -q main")
    repo.agent("touch new", "--name w --on mine")
    reply = repo.json("land --all --no-test --into main", status=None)
    assert (outcomes(reply), added(repo)) == ({"w": "skipped"}, set())
