"""`ask -i --detach`, with real tmux and a stand-in for the client."""

import json
import os
import shutil

import pytest

from tests.clients.screens import Visitor
from tests.scratch import eventually, executable, require, started_here

CLIENT = """
printf '%s\\n' "$@" >~/arguments
echo "$MINE $AGENTWT_NAME ${PWD##*/} ${TMUX-outside}" >~/variables
echo 'Keep Node 6?'; echo '? for shortcuts'
read answer; echo "$answer" >answer
until [ -e ~/go ]; do date +%N; sleep 0.2; done
exit $(cat ~/go)
"""


@pytest.fixture(autouse=True)
def client(repo, monkeypatch):
    require("tmux", "-V")
    executable(repo.home / "bin/claude", CLIENT)
    monkeypatch.setenv("PATH", f"{repo.home}/bin:{os.environ['PATH']}")


def standing(repo):
    worktree = repo.json("status w")["worktree"]
    return worktree["attention"], worktree["why"]


def has_tmux():
    return any(line.startswith(b"tmux") for line in started_here().values())


def start(repo, options=""):
    repo.wt(f"ask -i --detach --name w {options} Hello")
    eventually((repo.home / "variables").exists)


def test_it_is_answered_and_outlives_the_terminal(repo, monkeypatch):
    prompt = "$(touch ~/ran) ' #{pane_id} ;" * 2000
    monkeypatch.setenv("MINE", "mine")
    repo.wt("ask -i --detach --name w", prompt, cwd=repo.path / "src")
    eventually(lambda: standing(repo) == ("waiting", "its agent waits for you: Keep Node 6?"))
    assert (repo.home / "variables").read_text() == "mine w src outside\n"
    assert (repo.home / "arguments").read_text().endswith(f"\n{prompt}\n")
    assert "ask --name w -i" in repo.error("ask --name w More", status=125)["hint"]
    with Visitor(repo, "w") as visitor:
        visitor.sees("Keep Node 6?")
        visitor.types("Drop it")
        eventually((repo.folder() / "src/answer").exists)
    eventually(lambda: standing(repo) == ("working", None))
    with Visitor(repo, "w") as visitor:
        visitor.sees("leaves it running")
        (repo.home / "go").write_text("0")
        visitor.sees("w: succeeded [worktree preserved")
    assert "Keep Node 6?" in repo.wt("logs w").out and not (repo.home / "ran").exists()


def test_stop_ends_it_and_keeps_its_work(repo):
    start(repo)
    (repo.folder() / "work").touch()
    assert has_tmux()
    (run,) = repo.json("stop w")["runs"]
    assert (run["ending"], run["outcome"]) == ("interrupted", "preserved")
    assert not has_tmux()


def test_a_session_that_is_killed_keeps_its_work(repo):
    start(repo)
    (repo.folder() / "work").touch()
    with Visitor(repo, "w") as visitor:
        visitor.sees("Keep Node 6?")
        visitor.presses("C-b")
        visitor.presses(":")
        eventually(lambda: visitor.screen().rstrip().endswith("\n:"))
        visitor.types("kill-session")
        visitor.sees("w: was interrupted [worktree preserved")


def test_the_clients_exit_status_is_the_runs(repo):
    executable(repo.home / "bin/claude", "exit 7")
    repo.wt("ask -i --detach --name w")
    assert repo.json("wait w")["runs"][0]["exit_code"] == 7


def test_it_is_confined(repo):
    require("bwrap", "--dev-bind", "/", "/", "true")
    executable(repo.home / "bin/claude", f"touch {repo.path}/stray; touch mine")
    repo.wt("ask -i --detach --name w --confine")
    repo.wt("wait w")
    assert (repo.folder() / "mine").exists() and not (repo.path / "stray").exists()


def test_without_tmux_it_is_refused(repo, monkeypatch):
    for program in ("git", "git-agentwt"):
        (repo.home / "bin" / program).symlink_to(shutil.which(program))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(repo.home / "bin"))
        error = repo.error("ask -i --detach Hello", status=125)
    assert error["code"] == "not-installed" and "install tmux" in error["hint"]
    assert repo.traces() == []


QUESTION = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": "Which?"}]}}
IDLE = {"hook_event_name": "Notification", "message": "It is idle"}


@pytest.mark.parametrize(
    ("events", "label"),
    [
        ([{"hook_event_name": "Interrupt"}], None),
        ([{"hook_event_name": "StopFailure", "error": "rate_limit"}], "rate_limit"),
        ([{"hook_event_name": "Stop", "last_assistant_message": "Done.\nOK?\n"}, IDLE], "OK?"),
        ([{"hook_event_name": "PermissionRequest", **QUESTION}, IDLE], "AskUserQuestion: Which?"),
        ([IDLE], "It is idle"),
    ],
)
def test_a_hook_says_what_the_agent_waits_for(repo, events, label):
    repo.wt("enter w")
    for event in ({"hook_event_name": "UserPromptSubmit"}, *events):
        repo.wt("hook agent", input=json.dumps({**event, "cwd": str(repo.folder())}))
    (note,) = repo.path.glob(".git/worktrees/*/agentwt/activity.json")
    doing = json.loads(note.read_text())
    assert (doing["state"], doing["label"]) == ("waiting", label)
