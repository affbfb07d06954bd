import json
import signal

import pytest

from git_agent_wt import Repository
from tests.clients.replay import API_ERRORS, LOGGED_OUT, SESSION, SUCCESSES, stand_in
from tests.scratch import UNTIL_GO, eventually, require

CLIENTS = list(SUCCESSES)


@pytest.fixture(autouse=True)
def path(repo, monkeypatch):
    monkeypatch.setenv("PATH", stand_in(repo, "claude")["PATH"])


def arguments(repo):
    return (repo.home / "arguments").read_text()


@pytest.mark.parametrize("client", CLIENTS)
def test_an_answer_and_a_follow_up_from_the_trash(repo, client):
    stand_in(repo, client)
    reply = repo.wt(f"ask --agent {client}:large", "Add a cache, please\nand more")
    assert reply.out == "I made it.\n"
    assert "make test" in reply.err and ("was denied" in reply.err) == (client != "codex")
    assert reply.err.endswith("[worktree preserved: add-a-cache (branch worktree-add-a-cache)]\n")
    assert SESSION not in arguments(repo)
    repo.wt("rm add-a-cache -f")
    worktree = repo.json("ask --name add-a-cache", "Expire entries")["worktree"]
    assert SESSION in arguments(repo) and "--model=large" in arguments(repo)
    assert (repo.folder("add-a-cache") / "made").read_text() == "made\nmade\n"
    assert worktree["title"] == "Add a cache, please"
    assert worktree["agent"] == {
        "name": client,
        "prompt": "Expire entries",
        "answer": "I made it.",
        "session": SESSION,
        "tokens": 77 if client in ("codex", "qwen") else 154,
        "cost_usd": 0.25 if client == "claude" else None,
    }
    assert "I made it." in repo.wt("status add-a-cache").out


@pytest.mark.parametrize("client", CLIENTS)
def test_an_agent_that_is_cut_short_keeps_its_work(repo, client):
    events, status = API_ERRORS[client]
    stand_in(repo, client, events, status=status)
    reply = repo.json(f"ask --agent {client} go", status=1)
    assert reply["outcome"] == "preserved" and "out of order" in reply["warnings"][-1]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_that_is_logged_out_leaves_one_line_and_nothing_else(repo, client):
    events, said = LOGGED_OUT[client]
    stand_in(repo, client, events, f"echo '{said}' >&2", status=1)
    line, marker = repo.wt(f"ask --agent {client} go", status=1).err.splitlines()
    assert f"{client} is not logged in" in line and marker == "[worktree auto-cleaned]"
    assert repo.traces() == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--agent gone go", "not installed"),
        ("--agent nobody go", "there is no agent"),
        ("--agent spliced go", "never shell code"),
        ("' '", "a prompt is needed"),
        ("-n 2 --agent claude --agent gone go", "not installed"),
    ],
)
def test_a_bad_request_leaves_nothing(repo, line, said):
    repo.git("config", "agentwt.gone.command", "no-such-program")
    repo.git("config", "agentwt.spliced.command", "sh -c 'echo {prompt}'")
    assert said in repo.error(f"ask {line}", status=125)["message"]
    assert repo.traces() == []


def test_output_that_cannot_be_parsed_costs_only_the_figures(repo):
    odd = [[], {"type": "result"}, {"type": "assistant", "message": 1}]
    stand_in(repo, "claude", odd, "touch made; printf '\\377{\\033[2J'")
    reply = repo.wt("ask --name w go")
    assert "\x1b" not in reply.out and "worktree preserved" in reply.err
    assert repo.json("status w")["worktree"]["agent"]["tokens"] is None


def test_a_prompt_of_any_length_and_content(repo):
    prompt = "--help $(touch ~/ran) 'é\0\n" * 20_000
    repo.wt("ask --name w --detach -", input=prompt)
    repo.wt("wait w")
    assert (repo.home / "prompt").read_text().startswith(prompt)
    assert "I made it." in repo.wt("logs w").out


def test_an_agent_of_ones_own_starts_in_the_callers_subfolder(repo):
    repo.git("config", "agentwt.own.command", """sh -c 'echo "$1 in ${PWD##*/}"' sh {prompt}""")
    assert repo.wt("ask --agent own", "$(date)", cwd=repo.path / "src").out == "$(date) in src\n"
    assert repo.wt("run --here -- ls", cwd=repo.path / "src").out == "long.txt\n"
    repo.enter("w")
    assert repo.wt("exec w --here -- ls", cwd=repo.path / "src").out == "long.txt\n"


def test_several_agents_and_a_name_that_is_taken(repo):
    stand_in(repo, "codex", script="true")
    reply = repo.json("ask --agent claude --agent codex 'Fix it'")
    said = {each["name"]: (each["outcome"], each["agent"]["answer"]) for each in reply["attempts"]}
    assert said == {
        "fix-it-claude": ("preserved", "I made it."),
        "fix-it-codex": ("auto-cleaned", "I made it."),
    }
    assert "fix-it-claude: claude, 77 tokens, $0.25\n  I made it." in repo.wt("compare").out
    again = repo.json("ask -n 2 'Fix it'")
    assert [each["name"] for each in again["attempts"]] == [f"{again['group']}-{n}" for n in "12"]
    assert again["group"] != "fix-it" and SESSION not in arguments(repo)


def test_full_access_is_confined(repo):
    require("bwrap", "--dev-bind", "/", "/", "true")
    stand_in(repo, "claude", script='touch made "$AGENTWT_MAIN/stray"')
    assert repo.json("ask --access full go")["outcome"] == "preserved"
    assert "--allowedTools=Bash" in arguments(repo) and not (repo.path / "stray").exists()


def test_the_hints_have_the_agent_mend_a_test_and_a_conflict(repo):
    stand_in(
        repo, "claude", script="grep -q user a.txt && echo user agent >a.txt || echo agent >a.txt"
    )
    failed = repo.wt("ask --name w --test false go", status=4)
    assert "ask --name w --fix --test false 'Make the test pass'" in failed.err
    repo.sh("commit a.txt user; git agentwt restore w")
    repo.sh(repo.error("merge w", status=4)["hint"].splitlines()[0].partition(": ")[2])
    assert (repo.path / "a.txt").read_text() == "user agent\n"


def test_ctrl_c_is_an_interruption_though_the_client_exits_0(real):
    stand_in(real, "claude", script=f"trap 'exit 0' INT; touch made; {UNTIL_GO}")
    asking = real.start("ask --json --name w go")
    eventually((real.folder() / "made").exists)
    eventually(lambda: real.json("status w")["worktree"]["activity"]["label"] == "Bash: make test")
    asking.send_signal(signal.SIGINT)
    reply = json.loads(asking.communicate()[0])
    assert (asking.returncode, reply["ending"], reply["outcome"]) == (
        130,
        "interrupted",
        "preserved",
    )


def test_several_attempts_that_all_fail_exit_as_a_fanout_does(repo):
    stand_in(repo, "claude", status=1)
    assert repo.error("ask -n 2 go")["code"] == "no-attempt-succeeded"


def test_from_python(repo):
    result = Repository.open(repo.path).run(prompt="Say hello", agent="claude")
    assert (result.worktree.name, result.worktree.agent.answer) == ("say-hello", "I made it.")


def test_codex_on_a_screen_is_kept_from_its_shared_daemon(repo):
    stand_in(repo, "codex")
    assert repo.error("run --confine -- codex", status=125)["code"] == "cannot-confine"
    said = repo.wt("run --name w -- codex").err
    assert "give it --no-daemon" in said
    assert "run --name w --resume -- codex resume --last --no-daemon" in said
    assert repo.json("run -- codex exec go")["warnings"] == []


def test_a_follow_up_finds_its_worktree_as_any_command_does(repo):
    repo.sh("git config agentwt.agent own; git config agentwt.own.command 'tee -a asked'")
    repo.sh("git branch feat; git worktree add -q -b plain ../plain")
    repo.each("ask --on feat first", "ask --on feat second", "ask --name feat third")
    assert (repo.folder("first") / "asked").read_text() == "firstsecondthird"
    assert "--base" in repo.error("ask --name plain hello", status=125)["hint"]
    assert "no follow-up; did you mean first?" in repo.wt("ask --name frist more").err
