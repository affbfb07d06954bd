import os
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually


def by_name(reply):
    return {each["name"]: each for each in reply["attempts"]}


def test_each_attempt_gets_its_own_verdict(repo):
    tasks = [
        "a=seq 3 >a.txt",
        "b=echo b >a.txt; echo x >b.txt",
        "idle=true",
        "flop=echo x >new; echo why; exit 3",
    ]
    attempts = by_name(
        repo.json("fanout --test 'test -f a.txt'", *(f"--task={task}" for task in tasks))
    )
    facts = ("outcome", "exit_code", "files", "insertions", "deletions", "test", "overlaps")
    assert {name: [each[fact] for fact in facts] for name, each in attempts.items()} == {
        "a": ["preserved", 0, 1, 3, 1, "passed", ["b"]],
        "b": ["preserved", 0, 2, 2, 2, "passed", ["a"]],
        "idle": ["auto-cleaned", 0, 0, 0, 0, "passed", []],
        "flop": ["auto-cleaned", 3, 1, 1, 0, None, []],
    }
    assert repo.wt("logs flop").out.startswith("why\n")
    assert by_name(repo.json("compare --test true"))["idle"]["test"] is None
    repo.sh("commit b.txt mine")
    repo.wt("enter outsider")
    assert {name: each["conflicts"] for name, each in by_name(repo.json("compare")).items()} == {
        "a": [],
        "b": ["b.txt"],
        "idle": None,
        "flop": None,
    }


def test_a_pipe_gets_plain_lines_the_table_and_the_next_commands(repo):
    ran = repo.wt("fanout --name x --name y -- sh -c 'echo {name} >new'")
    assert [line.split()[:3] for line in ran.out.splitlines()[1:]] == [
        [name, "ready", "1"] for name in "xy"
    ]
    for line in (
        "x: started",
        "y: succeeded [worktree preserved: y",
        "git agentwt merge x --discard-others",
    ):
        assert line in ran.err
    assert "\x1b" not in ran.out + ran.err
    assert repo.wt("diff x y -U0").out.endswith("-x\n+y\n")


def test_jobs_bound_how_many_run_and_all_share_a_base(repo):
    base = repo.git("rev-parse", "HEAD")
    script = """set -e; mkdir ~/one; git -C "$AGENTWT_MAIN" commit -q --allow-empty -m moved
    sleep 0.2; rmdir ~/one; git rev-parse HEAD >at; echo $AGENTWT_NAME >>~/order"""
    attempts = by_name(repo.json("fanout -n 3 -j 1 --group g -- sh -c", script))
    assert list(attempts) == repo.sh("cat ~/order").split() == ["g-1", "g-2", "g-3"]
    assert repo.sh("cat .agentwt/*/at").split() == [base] * 3


def test_it_fails_if_no_attempt_succeeds(repo):
    assert repo.error("fanout -n 2 -- false")["code"] == "no-attempt-succeeded"


@pytest.mark.parametrize(
    "line", ["-- true", "-n 2", "--name a --name A -- true", "--task a", "-n 2 --branch b -- true"]
)
def test_misuse(repo, line):
    assert repo.error(f"fanout {line}", status=2)["code"] == "usage"


def test_either_all_start_or_none(repo, home):
    repo.enter("taken")
    assert (
        repo.error("fanout --name free --name taken -- touch", home / "ran")["code"] == "name-taken"
    )
    assert (list(repo.states()), (home / "ran").exists()) == (["taken"], False)


def test_ctrl_c_stops_all_and_preserves_their_changes(repo):
    fanout = repo.start("fanout -n 3 -j 2 -- sh -c", f"echo x >new; {UNTIL_GO}")
    eventually(lambda: len(list(repo.path.glob(".agentwt/*/new"))) == 2)
    os.killpg(fanout.pid, signal.SIGINT)
    fanout.communicate()
    assert (fanout.returncode, list(repo.states().values())) == (130, ["preserved"] * 2)


def test_ctrl_c_between_two_starts_stops_the_first(real):
    """The second attempt's log is a pipe that nobody reads, so opening it keeps the caller there."""
    real.hook(
        "post-checkout",
        'case $PWD in *-2) mkdir -p "$LOGS"; mkfifo "$LOGS/$(basename "$(git rev-parse --git-dir)")"; esac',
    )
    variables = {**os.environ, "LOGS": str(real.state / "logs")}
    caller = real.start("fanout -n 2 -- sh -c", f"touch ~/started; {UNTIL_GO}", env=variables)
    eventually((real.home / "started").exists)
    caller.send_signal(signal.SIGINT)
    caller.communicate()
    assert (caller.returncode, real.states()) == (130, {})


def test_a_stored_result_lasts_while_the_content_is_unchanged(repo):
    repo.enter("good", "echo x >new")
    repo.enter("bad", "echo x >other")

    def tests(flags=""):
        return [each["test"] for each in repo.json(f"compare {flags}")["attempts"]]

    assert tests("--test 'touch report; test -f new'") == tests() == ["passed", "failed"]
    repo.wt("commit bad -m Same")
    repo.sh("echo y >.agentwt/good/new")
    assert tests() == [None, "failed"]
    repo.git("config", "agentwt.test", "true")
    assert tests() == ["passed", "passed"]


def test_a_diff_that_cannot_be_computed_is_an_error(repo):
    repo.enter("w", 'echo x >new; echo junk >"$(git rev-parse --git-dir)/index"')
    for verb in ("diff", "compare", "merge", "apply"):
        assert repo.error(f"{verb} w")["code"] == "git-failed"
    assert repo.json("list")["worktrees"][0]["changes"]["files"] is None


def test_a_test_that_edits_files_is_named(repo):
    assert repo.agent("true", "--test 'echo >>a.txt'")["warnings"][0].endswith(
        "counts as work: a.txt"
    )


def test_detached_attempts_do_their_own_setup(repo):
    repo.git("config", "agentwt.setup", f"{UNTIL_GO}; touch made; test $AGENTWT_NAME = good")
    repo.wt(
        "fanout --detach --name good --name bad -- sh -c 'test -f made && touch ~/$AGENTWT_NAME'"
    )
    repo.go()
    runs = repo.json("wait good bad")["runs"]
    assert [(each["ending"], each["exit_code"]) for each in runs] == [
        ("succeeded", 0),
        ("setup-failed", 125),
    ]
    assert repo.states() == {}
    assert [(repo.home / name).exists() for name in ("good", "bad")] == [True, False]
