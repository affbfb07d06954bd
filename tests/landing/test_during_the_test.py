"""What changes while a landing's test runs, and what one run of it leaves for the next."""

import pytest

from tests.scratch import UNTIL_GO
from tests.shell_agent import added, outcomes


def test_what_one_run_has_started_is_ended_before_the_next(repo):
    repo.agent("touch bad")
    test = f"""for pid in $(cat ~/servers); do ps -o stat= -p $pid | grep -v Z >>~/alive; done
    ({UNTIL_GO}) >/dev/null 2>&1 &
    echo $! >>~/servers; test ! -e bad"""
    reply = repo.json("land w --test", test, status=4)
    assert outcomes(reply) == {"w": "failed"} and reply["test_runs"] > 1
    assert (repo.home / "alive").read_text() == ""


@pytest.mark.parametrize("verb", ["land", "merge"])
def test_a_merge_that_is_given_up_during_the_test_does_not_land(repo, verb):
    repo.sh("git switch -qc side; commit unwanted unwanted; git switch -q main")
    folder = repo.enter("w", "commit new new; git merge -q --no-commit -s ours side")
    repo.wt(f"{verb} w --test", f"git -C {folder} merge --abort; true")
    assert added(repo) == {"new"}
    assert "unwanted" not in repo.git("log", "--format=%s", "main")
