"""What changes while a landing's test runs, and what one run of it leaves for the next."""

import pytest

from tests.scratch import UNTIL_GO
from tests.shell_agent import added, noted, outcomes, pause, reach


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


def test_a_test_that_is_stopped_has_not_passed_though_it_exits_0(repo):
    repo.agent("touch new")
    test = f"trap 'exit 0' TERM; echo $AGENTWT_NAME >~/scratch; {pause('test')}"
    landing = repo.start("land w --test", test)
    reach(repo, "test")
    repo.wt("stop", *noted(repo, "scratch"))
    landing.communicate()
    assert landing.returncode and (added(repo), repo.states()) == (set(), {"w": "preserved"})


def test_each_run_is_torn_down_before_the_next_is_set_up(repo):
    repo.agent("touch bad")
    repo.git("config", "agentwt.setup", "echo up >>~/steps")
    repo.git("config", "agentwt.teardown", "echo down >>~/steps")
    runs = repo.json("land w --test 'test ! -e bad'", status=4)["test_runs"]
    assert runs > 1 and noted(repo, "steps") == ["up", "down"] * runs


def test_a_test_that_unlinks_its_checkout_costs_the_user_nothing(repo):
    """The next run needs a git that works, and that does not find the checkout of the user."""
    repo.agent("touch bad")
    repo.sh("echo mine >a.txt; touch untracked")
    before = repo.checkout()
    test = "git reset -q --hard && test ! -e bad || { rm .git; false; }"
    reply = repo.json("land w --test", test, status=4)
    assert (outcomes(reply), repo.checkout()) == ({"w": "failed"}, before)


def test_a_switch_of_branch_during_the_test_counts(repo):
    folder = repo.enter("w", "commit good good; git branch shorter; commit regretted regretted")
    repo.wt("land w --test", f"git -C {folder} switch -q shorter")
    assert added(repo) == {"good"}


@pytest.mark.parametrize("line", ["land w", "land w --dry-run", "merge w"])
def test_what_the_last_run_has_started_is_ended_too(repo, line):
    repo.agent("touch new")
    repo.wt(f"{line} --test", f"({UNTIL_GO}) >/dev/null 2>&1 & echo $! >~/server")
    assert repo.sh("ps -o stat= -p $(cat ~/server) | grep -v Z || true") == ""


@pytest.mark.parametrize("verb", ["land", "merge"])
def test_a_dry_run_starts_no_clean_up(real, verb):
    real.git("config", "agentwt.gcInterval", "never")
    real.agent("touch new")
    real.agent("commit landed x", "--name landed")
    real.git("merge", "-q", "worktree-landed")
    real.hook("post-checkout", "git agentwt gc --auto")
    real.git("config", "agentwt.gcInterval", "0")
    real.wt(f"{verb} w --dry-run --test true")
    real.settle()
    assert set(real.states()) == {"w", "landed"}
    real.wt("gc --auto")
    real.settle()
    assert set(real.states()) == {"w"}
