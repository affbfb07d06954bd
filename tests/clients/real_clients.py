"""The four real clients against the scripted model. `make clients` runs this, and nothing else does."""

import json
import os
import shlex
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from tests.clients import model, settings
from tests.clients.screens import Visitor
from tests.scratch import Scratch, eventually, kill_marked

CLIENTS = ["claude", "codex", "gemini", "qwen"]
each_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture
def tmp_path():
    """Codex refuses a home under /tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def server(home, monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through make clients"
    path = f"{os.environ['CLIENTS']}:{os.environ['PATH']}"
    for name in set(os.environ) - {"HOME", "LC_ALL", "GIT_CONFIG_NOSYSTEM", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    with model.serving() as server:
        variables = settings.prepare(home, f"http://127.0.0.1:{server.server_port}")
        for name, value in {**variables, "PATH": path, "TERM": "xterm-256color"}.items():
            monkeypatch.setenv(name, value)
        yield server
    kill_marked(f"HOME={home}")


@pytest.fixture
def repo(server, home):
    """Its root is outside the checkout."""
    repo = Scratch.create(home.parent / "repo")
    repo.git("config", "agentwt.root", "../{repo}.agentwt")
    repo.folder = lambda name="w": home.parent / "repo.agentwt" / name
    return repo


@each_client
def test_an_edit_a_follow_up_from_the_trash_and_an_api_error(repo, server, client):
    server.plays["edit"] = [("write", str(repo.folder() / "new.txt"), "one"), ("say", "I made it.")]
    server.plays["more"] = [("write", str(repo.folder() / "more.txt"), "two"), ("fail",)]
    assert (
        repo.wt(f"ask --name w --agent {client} play:edit", cwd=repo.path / "src").out
        == "I made it.\n"
    )
    assert repo.json("status w")["worktree"]["agent"]["tokens"] >= 2 * (
        model.TOKENS_IN + model.TOKENS_OUT
    )
    repo.wt("rm w -f")
    reply = repo.json("ask --name w play:more", status=1)
    assert "out of order" in reply["warnings"][-1] and reply["outcome"] == "preserved"
    assert any(
        "play:more" in each and "I made it." in each for each in map(json.dumps, server.requests)
    )
    assert repo.git("status", "-s", cwd=repo.folder()) == "?? more.txt\n?? new.txt"


def tokens_spent(server):
    """Requests without tools, as for a title, are no part of the conversation."""
    turns = [each for each in server.requests if each.get("tools")]
    return len(turns) * (model.TOKENS_IN + model.TOKENS_OUT)


@each_client
def test_a_follow_up_counts_its_tokens_once_and_outlives_a_lost_conversation(repo, server, client):
    server.plays["edit"] = [("write", str(repo.folder() / "new.txt"), "one")]
    server.plays["more"] = [("write", str(repo.folder() / "more.txt"), "two")]
    repo.wt(f"ask --name w --agent {client} play:edit")
    agent = repo.json("ask --name w play:more")["worktree"]["agent"]
    assert agent["tokens"] == tokens_spent(server)
    repo.sh("rm -rf ~/.claude/projects ~/.codex/sessions ~/.gemini/tmp ~/.qwen/projects")
    server.plays["edit"] = [("write", str(repo.folder() / "last.txt"), "three")]
    reply = repo.json("ask --name w play:edit")
    assert "lost the conversation" in reply["warnings"][0]
    assert (repo.folder() / "last.txt").exists()


@each_client
def test_it_mends_a_failed_test_and_a_conflict_and_its_message_lands(repo, server, client):
    """The test's output and the other side's subject name the plays, so they reach the model."""
    message = "Greet the world\n\nNobody did."
    server.plays["task"] = [
        ("shell", "echo agent >a.txt"),
        ("say", f"I did.\n\n<commit-message>\n{message}\n</commit-message>"),
    ]
    server.plays["mend"] = [
        ("shell", "echo mended >mended"),
        ("say", "<commit-message>\nMend the test\n</commit-message>"),
    ]
    server.plays["resolve"] = [("shell", "echo both >a.txt")]
    repo.git("config", "agentwt.test", "test -f mended || { printf 'play:%s' mend; false; }")
    reply = repo.json(f"ask --name w --access full --fix --agent {client} play:task")
    assert reply["worktree"]["test"] == "passed"
    assert "between a line <commit-message>" in json.dumps(server.requests)
    repo.sh("echo user >a.txt; git commit -qam play:resolve")
    (landing,) = repo.json("land w --fix --squash")["landings"]
    assert (landing["outcome"], landing["fix_rounds"]) == ("landed", 1)
    assert repo.sh("cat a.txt mended") == "both\nmended"
    assert repo.git("log", "-1", "--format=%B").strip() == message


@each_client
def test_ctrl_c(repo, server, client):
    server.plays["slow"] = [("shell", "touch started; tail -f a.txt")]
    asking = repo.start(f"ask --json --name w --access full --agent {client} play:slow")
    eventually((repo.folder() / "started").exists, 120)
    os.killpg(asking.pid, signal.SIGINT)
    reply = json.loads(asking.communicate()[0])
    assert (reply["ending"], reply["outcome"], reply["reason"]) == (
        "interrupted",
        "preserved",
        None,
    )


@each_client
def test_full_access_is_confined_and_a_wipe_is_rewound(repo, server, client):
    work = f"echo work >plan.txt; touch {repo.path}/stray; git commit -q --allow-empty -m mine; sleep 5"
    server.plays["wipe"] = [("shell", work), ("shell", "git clean -fdq")]
    reply = repo.json(f"ask --name w --access full --agent {client} play:wipe")
    assert "git agentwt rewind" in reply["warnings"][-1] and not (repo.path / "stray").exists()
    repo.wt("rewind w")
    assert repo.sh("cat plan.txt; git log -1 --format=%s", cwd=repo.folder()) == "work\nmine"


@each_client
def test_a_client_that_is_logged_out(repo, client, monkeypatch):
    for key in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(key)
    repo.sh("sed -i '/^model_provider =/d' ~/.codex/config.toml")
    assert f"{client} is not logged in" in repo.wt(f"ask --agent {client} hello", status=1).err
    assert repo.traces() == []


@each_client
def test_hooks_label_a_snapshot_before_each_tool_call(repo, server, client):
    server.plays["two"] = [("write", str(repo.folder() / name), name) for name in ("one", "two")]
    if client != "claude":  # to which `ask` passes them
        repo.wt(f"install {client} --global")
    if client == "codex":  # a person would trust them on its screen
        repo.wt(
            "run --name w -- codex exec -s workspace-write --dangerously-bypass-hook-trust play:two"
        )
    else:
        repo.wt(f"ask --name w --agent {client} play:two")
    assert any("two" in (each["label"] or "") for each in repo.json("timeline w")["snapshots"])


@each_client
def test_its_screen_is_attached_to_and_answered(repo, server, client):
    server.plays["asks"] = [("say", "Shall I drop Node 6?")]
    server.plays["yes"] = [("write", str(repo.folder() / "dropped"), "6"), ("say", "It is gone.")]
    settings.skip_dialogs(repo.home, [repo.path, repo.folder()])
    repo.wt(f"ask -i --detach --name w --agent {client} play:asks")
    with Visitor(repo, "w") as visitor:
        visitor.sees("Shall I drop Node 6?")
    eventually(lambda: "drop Node 6?" in (repo.json("status w")["worktree"]["why"] or ""))
    with Visitor(repo, "w") as visitor:
        visitor.sees("Shall I drop Node 6?")
        visitor.types("play:yes")
        visitor.sees("It is gone.")
    (run,) = repo.json("stop w")["runs"]
    assert (run["ending"], run["outcome"], run["reason"]) == ("interrupted", "preserved", None)
    assert (repo.folder() / "dropped").read_text() == "6"


@each_client
def test_an_answer_reaches_an_agent_that_changed_nothing(repo, server, client):
    server.plays["asks"] = [("say", "Shall I drop Node 6?")]
    server.plays["yes"] = [("say", "I will.")]
    assert repo.json(f"ask --name w --agent {client} play:asks")["outcome"] == "auto-cleaned"
    assert repo.wt("ask --name w play:yes").out == "I will.\n"
    assert any(
        "play:yes" in each and "Node 6?" in each for each in map(json.dumps, server.requests)
    )


def test_one_prompt_for_all_four(repo, server):
    server.plays["all"] = [("shell", "echo $AGENTWT_NAME >who"), ("say", "It was me.")]
    agents = [f"--agent={client}" for client in CLIENTS]
    attempts = repo.json("ask --name w --access full -j 2 --test 'test -s who' play:all", *agents)[
        "attempts"
    ]
    assert [
        (each["agent"]["name"], each["agent"]["answer"], each["test"]) for each in attempts
    ] == [(client, "It was me.", "passed") for client in CLIENTS]
    repo.wt("merge w-codex --discard-others")
    assert (repo.path / "who").read_text() == "w-codex\n"


@pytest.mark.parametrize("client", ["claude-code", "gemini", "qwen"])
def test_an_agent_hands_a_task_to_another_over_mcp(repo, server, client):
    task = {"name": "inner", "agent": "claude", "prompt": "play:inner"}
    # Two of them connect in the background, and do not list such tools until they are looked up.
    tool = "run_agent" if client == "gemini" else "mcp__agentwt__run_agent"
    server.plays["outer"] = [("shell", "sh -c 'sleep 8'"), ("call", tool, task)]
    server.plays["inner"] = [("say", "Inner answer.")]
    repo.wt(f"install {client} --global")
    address = os.environ["ANTHROPIC_BASE_URL"]
    (repo.home / ".claude").mkdir(exist_ok=True)
    (repo.home / ".claude/settings.json").write_text(
        json.dumps({"env": {"ANTHROPIC_BASE_URL": address}})
    )
    line = {
        "claude-code": "claude --allowedTools=mcp__agentwt,Bash -p",
        "gemini": "gemini --skip-trust --yolo -p",
        "qwen": "qwen --yolo -p",
    }[client]
    said = repo.run(*shlex.split(line), "play:outer").err
    assert "format" not in said
    assert repo.json("wait inner")["worktrees"][0]["agent"]["answer"] == "Inner answer."


def test_claude_codes_unchanged_subagent_worktree_goes_with_the_session(repo, server):
    task = {
        "description": "look",
        "prompt": "play:look",
        "isolation": "worktree",
        "run_in_background": False,
    }
    server.plays["outer"] = [("call", "Agent", task)]
    server.plays["look"] = [("shell", f"pwd >{repo.home}/where")]
    repo.wt("install claude-code --global")
    repo.run("claude", "--allowedTools=Bash,Agent", "-p", "play:outer")
    assert "repo.agentwt/agent-" in (repo.home / "where").read_text()
    assert repo.states() == {}
