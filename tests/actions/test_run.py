import os
import signal

import psutil
import pytest

from tests.scratch import UNTIL_GO, eventually, started_here

CHANGE = "echo x >new; "

# flags, script, exit status, outcome, whether the trash has its work
VERDICTS = [
    ("", "commit a.txt mine", 0, "preserved", False),
    ("", "exit 5", 5, "auto-cleaned", False),
    ("", "echo s >.env", 0, "auto-cleaned", True),
    ("", "commit a.txt mine; exit 5", 5, "auto-cleaned", True),
    ("--on-failure keep", CHANGE + "exit 5", 5, "preserved", False),
    ("--test 'test -f new'", CHANGE + ":", 0, "preserved", False),
    ("--test false", CHANGE + ":", 4, "auto-cleaned", True),
    ("--timeout 5 --test 'sleep 60'", CHANGE + ":", 124, "auto-cleaned", True),
    ("--timeout 5", CHANGE + "sleep 60", 124, "auto-cleaned", True),
    ("", CHANGE + "kill -9 $$", 137, "preserved", False),
    ("--keep", "true", 0, "preserved", False),
    ("", "git init -q build/inner; exit 1", 1, "preserved", False),
    ("", "rm .git; fails git reset -q --hard", 0, "preserved", False),
]


@pytest.mark.parametrize(("flags", "script", "status", "outcome", "trashed"), VERDICTS)
def test_verdicts(repo, flags, script, status, outcome, trashed):
    reply = repo.agent(script, f"--name w {flags}", status)
    assert (reply["outcome"], reply["exit_code"], bool(reply["trash_id"])) == (
        outcome,
        status,
        trashed,
    )
    assert repo.folder().exists() == (outcome == "preserved")


def test_a_resumed_worktree_is_preserved_whatever_happens(repo):
    repo.agent(CHANGE + "exit 1", status=1)
    reply = repo.agent("test -f new; exit 2", "--name w --resume", status=2)
    assert (reply["outcome"], reply["reason"]) == ("preserved", "it was resumed")


def test_the_setting_keeps_failures(repo):
    repo.git("config", "agentwt.onFailure", "keep")
    assert repo.agent(CHANGE + "exit 1", status=1)["outcome"] == "preserved"


def test_what_cannot_start(repo):
    assert repo.wt("run -- no-such-program", status=127).err.endswith("[worktree auto-cleaned]\n")
    repo.wt("run -- ./a.txt", status=126)
    repo.wt("run", status=125)
    repo.wt("run --bogus -- true", status=125)
    assert repo.traces() == []


def test_streams_arguments_and_environment_pass_through(real):
    script = """cat; printf oops >&2
    printf "%s|" "$@" $AGENTWT_NAME $AGENTWT_PATH $AGENTWT_BRANCH $AGENTWT_BASE $AGENTWT_MAIN $PWD"""
    ran = real.wt("run --name w -- sh -c", script, "sh", "--json", "--", "$x *", input="typed\n")
    facts = [
        "--json",
        "--",
        "$x *",
        "w",
        real.folder(),
        "worktree-w",
        real.git("rev-parse", "HEAD"),
        real.path,
    ]
    assert ran.out == "typed\n" + "".join(f"{fact}|" for fact in (*facts, real.folder()))
    assert ran.err == "oops\n[worktree auto-cleaned]\n"


def test_with_json_the_commands_output_goes_to_stderr(repo):
    ran = repo.wt("run --json -- echo hello")
    assert ran.out.startswith("{") and ran.err.startswith("hello\n")


def test_the_command_has_ordinary_signals(real):
    assert real.wt("run -- sh -c 'yes | head -1'").err == "\n[worktree auto-cleaned]\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_its_changes_stay(real, number):
    run = real.start("run --name w -- sh -c", CHANGE + "exec sleep 60")
    eventually((real.folder() / "new").exists)
    run.send_signal(number)
    assert run.communicate()[1].endswith("[worktree preserved: w (branch worktree-w)]\n")
    assert run.returncode == 128 + number


def test_under_nohup_a_hangup_ends_nothing(real):
    hang_up = f"kill -HUP $PPID $$; sleep 0.3; {CHANGE}"
    real.run("nohup", "git", "agentwt", "run", "--name", "w", "--", "sh", "-c", hang_up)
    assert (real.folder() / "new").exists()


def test_a_timeout_ends_the_children_too(real):
    real.agent("(sleep 600 &); sleep 600 & wait", "--timeout 0.5", status=124)
    assert not any(b"sleep 600" in line for line in started_here().values())


def test_a_background_child_keeps_the_worktree(real):
    reply = real.agent(f"({UNTIL_GO}) >/dev/null 2>&1 &")
    assert (reply["outcome"], reply["reason"][:15], real.states()) == (
        "preserved",
        "it is in-use by",
        {"w": "preserved"},
    )


def test_when_only_the_supervisor_is_killed(real):
    run = real.start("run --name w -- sh -c", CHANGE + UNTIL_GO)
    eventually((real.folder() / "new").exists)
    os.kill(run.pid, signal.SIGKILL)
    assert real.states() == {"w": "running"}
    real.go()
    run.communicate()
    real.wt("gc")
    assert (real.states(), (real.folder() / "new").exists()) == ({"w": "crashed"}, True)


def test_a_detached_run_outlives_its_caller(real):
    assert (
        real.wt("run --name w --detach -- sh -c", f"echo one; {CHANGE}{UNTIL_GO}; echo two >&2").out
        == "w\n"
    )
    assert real.json("wait w --timeout 0.1", status=124)["worktrees"][0]["state"] == "running"
    following = real.start("logs w --follow")
    assert following.stdout.readline() == "one\n"
    real.go()
    assert real.wt("wait w").out == "w: succeeded [worktree preserved: w (branch worktree-w)]\n"
    assert following.stdout.read().startswith("two\n")
    following.communicate()

    real.sh(
        "git agentwt run --name w --resume --detach -- echo three; git agentwt wait w; git agentwt rm w -f"
    )
    log = real.json("logs w")["log"]
    assert log.startswith("one\ntwo\n") and "\nthree\n" in log


def test_a_detached_run_that_made_nothing_still_has_a_verdict_and_a_log(real):
    real.sh(
        "git agentwt run --name w --detach -- sh -c 'echo why; exit 3'; git agentwt wait w; git agentwt gc"
    )
    (run,) = real.json("wait w")["runs"]
    assert (run["outcome"], run["exit_code"], real.trashed()) == ("auto-cleaned", 3, [])
    assert real.wt("logs w").out.startswith("why\n")


def test_stop_preserves_the_changes(real):
    real.wt("run --name w --detach -- sh -c", f"trap 'exit 1' TERM; {CHANGE}sleep 600 & wait")
    eventually((real.folder() / "new").exists)
    (run,) = real.json("stop w")["runs"]
    assert (run["outcome"], run["ending"]) == ("preserved", "interrupted")


def test_stop_ends_a_suspended_run(real):
    def sleepers():
        return [pid for pid, line in started_here().items() if line.startswith(b"sleep 600")]

    run = real.start("run --name w -- sh -c", CHANGE + "exec sleep 600")
    (command,) = eventually(sleepers)
    os.killpg(run.pid, signal.SIGSTOP)
    eventually(lambda: psutil.Process(command).status() == psutil.STATUS_STOPPED)
    assert real.json("stop w")["runs"][0]["ending"] == "interrupted"
    run.communicate()


def test_the_command_gets_the_descriptors_that_were_opened_for_it(real):
    assert real.sh("git agentwt run -- sh -c 'cat <&3' 3<a.txt") == "a"


def test_commits_that_head_has_left_are_counted_and_named(repo):
    reply = repo.agent("commit a.txt mine; git switch -q --detach main")
    assert (reply["worktree"]["changes"]["commits"], reply["warnings"][0][:16]) == (
        1,
        "HEAD is detached",
    )
    assert "on worktree-w, which HEAD has left" in repo.wt("rm w", status=3).err


def test_with_no_target_the_hints_ask_for_one(repo):
    repo.git("switch", "-q", "--detach")
    for said in (repo.wt("run --name w -- touch new").err, repo.wt("rm w", status=3).err):
        assert "git agentwt merge w --into BRANCH\n" in said
