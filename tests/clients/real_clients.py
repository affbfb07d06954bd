"""The four real clients against the scripted model. `make clients` runs this, and nothing else does."""

import json
import os
import shlex
import signal
import socket
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.clients import model, settings
from tests.clients.screens import Visitor
from tests.scratch import PROJECT, Scratch, eventually, kill_marked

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
    server.plays["resolve"] = [("shell", "echo both >a.txt"), ("say", "<done/>")]
    repo.git("config", "agentwt.test", "test -f mended || { printf 'play:%s' mend; false; }")
    reply = repo.json(f"ask --name w --access full --fix --agent {client} play:task")
    assert reply["worktree"]["test"] == "passed"
    assert "between a line <commit-message>" in json.dumps(server.requests)
    repo.sh("echo user >a.txt; git commit -qam play:resolve")
    (landing,) = repo.json("land w --fix --squash")["landings"]
    assert (landing["outcome"], landing["fix_rounds"]) == ("landed", 1)
    assert repo.sh("cat a.txt mended") == "both\nmended"
    assert repo.git("log", "-1", "--format=%B").strip() == message


def finishing(subject):
    return ("say", f"It is done.\n\n<commit-message>\n{subject}\n</commit-message>")


@each_client
def test_a_usage_limit_pauses_a_backlog_until_it_goes_on(repo, server, client, monkeypatch):
    if client == "claude":  # only a subscription has a limit that ends
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    for name in "ab":
        server.plays[name] = [("write", str(repo.folder(name) / name), name), finishing(name)]
    server.limit_ends = end = int(time.time()) + 7200
    tasks = f"--agent {client} --task a=play:a --task b=play:b"
    repo.wt(f"ask {tasks} -j 1 --land --test true --detach --group g")

    def pauses():
        time.sleep(1)
        found = [each["paused"] for each in repo.json("list")["worktrees"]]
        return all(found) and found

    first, second = eventually(pauses, 100)
    assert first == second and first["why"] == f"{client} is at its usage limit"
    if client in ("claude", "codex"):
        assert 0 <= datetime.fromisoformat(first["until"]).timestamp() - end <= 60
    assert "play:b" not in json.dumps(server.requests)
    server.limit_ends = None
    repo.each("ask --resume --detach", "wait --group g")
    assert repo.sh("cat a b") == "ab"


def test_a_backlog_on_this_project_with_claude_code_and_default_settings(server, home):
    test = "python -m pytest -q tests/landing/test_search.py"
    repo = Scratch(home.parent / "project")
    repo.run("git", "clone", "-q", PROJECT, repo.path, cwd=home)
    repo.sh(f"git switch -qC trunk; git config agentwt.test '{test}'")

    def writing(name):
        return ("write", f"git_agent_wt/{name}.py", f'"""The {name} module."""\n')

    def in_the_background(command):
        return ("call", "Bash", {"command": command, "run_in_background": True})

    plays = {
        "tested": [("shell", f"{test} -x 2>&1 | tail -3"), finishing("Add tested")],
        "denied": [("shell", "make lint"), finishing("Add denied")],
        "served": [in_the_background("tail -f README.md"), finishing("Add served")],
        "built": [in_the_background("sleep 15"), ("say", "I will go on when the build ends.")],
        "offered": [("say", "That is a start.\n\nWould you like me to add tests?\n\nLet me know.")],
        "halved": [("say", "<needs-you>I cannot do the rest. Do not merge this.</needs-you>")],
    }
    server.plays.update({name: [writing(name), *steps] for name, steps in plays.items()})
    server.plays["asked"] = [("say", "<needs-you>Is a month four weeks?</needs-you>")]
    server.plays[model.AFTER_A_BACKGROUND_COMMAND] = [writing("later"), finishing("Add built")]
    (home / "TODO.md").write_text("".join(f"- [ ] Try play:{name}\n" for name in [*plays, "asked"]))
    group = repo.json("ask --land --fix --detach --tasks", home / "TODO.md")["group"]
    repo.wt("wait --timeout 170s --group", group)
    added = repo.git("diff", "--name-only", "origin/HEAD", "trunk").split()
    assert {Path(each).stem for each in added} == {"tested", "denied", "served", "built", "later"}
    assert " passed in " in json.dumps(server.requests)
    listed = repo.json("list")
    assert {each["title"]: each["why"] for each in listed["worktrees"] + listed["waiting"]} == {
        "Try play:offered": "its agent asks: Would you like me to add tests?",
        "Try play:halved": "its agent needs you: I cannot do the rest. Do not merge this.",
        "Try play:asked": "its agent asks: Is a month four weeks?",
    }


@each_client
@pytest.mark.parametrize(
    "test",
    [
        "test ! -e bad && A=1 sh lint 'a b' && sh check",
        "for n in 1; do sh lint 'a b'; done; sh check",
    ],
)
def test_it_may_run_the_test_and_nothing_more_and_its_task_lands(repo, server, client, test):
    repo.sh("""
    for name in lint check other; do commit $name "echo $name \\$* >>ran"; done
    commit .gitignore ran
    """)
    repo.git("config", "agentwt.test", test)
    allowed = test if "for" not in test else model.THE_TEST_IN_THE_PROMPT
    others = ["sh other", "sh check; sh other", "sh check $(sh other)", "sh check `sh other`"]
    server.plays["task"] = [
        ("write", str(repo.folder() / "new.txt"), "new"),
        ("shell", f"{allowed} -x"),
        *(("shell", each) for each in others if client != "codex"),  # its sandbox allows any
        finishing("Add new"),
    ]
    repo.wt(f"ask --name w --land --keep --agent {client} play:task")
    ran = (repo.folder() / "ran").read_text()
    assert ran.startswith("lint a b\ncheck") and "other" not in ran
    assert repo.git("log", "-1", "--format=%s", "--", "new.txt") == "Add new"


@pytest.mark.parametrize("client", ["gemini", "qwen"])
def test_a_loop_that_it_stops_does_not_land(repo, server, client):
    server.plays["loop"] = [("write", str(repo.folder() / "half"), "half")] * 40
    repo.wt(f"ask --name w --land --test true --agent {client} play:loop", status=1)
    assert "Loop detect" in repo.wt("list").out and not (repo.path / "half").exists()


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
    repo.sh("perl -ni -e 'print unless /^model_provider =/' ~/.codex/config.toml")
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
    settings.point_claude_code_without_variables(repo.home)
    line = {
        "claude-code": "claude --allowedTools=mcp__agentwt,Bash -p",
        "gemini": "gemini --skip-trust --yolo -p",
        "qwen": "qwen --yolo -p",
    }[client]
    said = repo.run(*shlex.split(line), "play:outer").err
    assert "format" not in said
    assert repo.json("wait inner")["worktrees"][0]["agent"]["answer"] == "Inner answer."


def test_an_agent_whose_client_strips_the_environment_still_lends_its_place(repo, server):
    task = {"name": "inner", "agent": "claude", "prompt": "play:inner"}
    server.plays["outer"] = [("call", "run_agent", task)]
    server.plays["inner"] = [("say", "Inner answer.")]
    repo.wt("install gemini --global")
    settings.point_claude_code_without_variables(repo.home)
    repo.git("config", "agentwt.jobs", "1")
    repo.git("config", "agentwt.gemini.args", "--allowed-tools=mcp_agentwt_run_agent")
    repo.wt("ask --agent gemini play:outer")
    assert "Inner answer." in json.dumps(server.requests)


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


def test_a_worktree_that_claude_made_by_itself_lands_by_its_name(repo, server):
    new = repo.path / ".claude/worktrees/login/login.txt"
    server.plays["edit"] = [("write", str(new), "mended")]
    repo.sh("claude -w login -p play:edit --permission-mode acceptEdits </dev/null")
    assert "ready" in repo.wt("list").out
    repo.wt("land login --test true")
    assert (repo.git("show", "main:login.txt"), new.exists()) == ("mended", False)
