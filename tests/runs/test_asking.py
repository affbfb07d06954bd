"""What one turn of an agent leaves for the next, and how its end is read."""

import pytest

from tests.clients.replay import LOST, SESSION, SUCCESSES, stand_in

each_client = pytest.mark.parametrize("client", list(SUCCESSES))


def arguments(repo):
    return (repo.home / "arguments").read_text().split()


def test_a_follow_up_keeps_the_model_and_the_access_also_from_the_trash(repo):
    env = stand_in(repo, "claude")
    assert "--access" not in repo.wt("ask --name w --agent claude:m --access full a", env=env).err
    repo.wt("rm -f w")
    repo.wt("ask --name w b", env=env)
    assert {"--model=m", "--allowedTools=Bash"} <= set(arguments(repo))
    repo.wt("ask --name w --access edit c", env=env)
    repo.git("config", "agentwt.access", "full")
    repo.wt("ask --name w d", env=env)
    assert "--allowedTools=Bash" not in arguments(repo)


@each_client
def test_an_exit_0_in_the_middle_of_a_turn_is_cut_short(repo, client):
    env = stand_in(repo, client, SUCCESSES[client][:-1])
    reply = repo.json(f"ask --agent {client} go", env=env, status=1)
    assert "middle of its turn" in reply["warnings"][-1]
    assert (reply["outcome"], reply["worktree"]["attention"]) == ("preserved", "failed")


def test_a_client_that_lingers_after_its_result_is_ended(repo):
    env = stand_in(repo, "claude", script="touch made; exec sleep 600")
    reply = repo.json("ask --agent claude go", env=env)
    assert (reply["ending"], reply["outcome"], reply["reason"]) == ("succeeded", "preserved", None)


def test_a_timeout_counts_only_before_the_result(repo):
    lingering = "touch made; exec sleep 600"
    env = stand_in(repo, "codex", script=lingering)
    assert repo.json("ask --agent codex --timeout 6s go", env=env)["ending"] == "succeeded"
    stand_in(repo, "codex", SUCCESSES["codex"][:-1], lingering)
    repo.wt("ask --agent codex --timeout 0.5s go", env=env, status=124)


@each_client
def test_a_lost_conversation_gives_way_to_a_new_one(repo, client):
    env = stand_in(repo, client)
    repo.wt(f"ask --name w --agent {client} 'Add a cache'", env=env)
    program = repo.home / "bin" / client
    refusal = f"case $* in *{SESSION}*) echo '{LOST[client]}' >&2; exit 1;; esac\n"
    program.write_text(program.read_text().replace("cat >~/prompt", f"{refusal}cat >~/prompt"))
    reply = repo.json("ask --name w 'Expire entries'", env=env)
    assert "lost the conversation" in reply["warnings"][0]
    assert (repo.folder() / "made").read_text() == "made\nmade\n"
    assert "on the task: Add a cache" in (repo.home / "prompt").read_text()


def test_a_turn_that_has_done_something_is_not_repeated_whatever_its_error_says(repo):
    env = stand_in(repo, "claude")
    repo.wt("ask --name w --agent claude 'Add a cache'", env=env)
    failing = f"echo made >>made; echo '{LOST['claude']}' >&2"
    stand_in(repo, "claude", SUCCESSES["claude"][:-1], failing, status=1)
    repo.wt("ask --name w 'Expire entries'", env=env, status=1)
    assert (repo.folder() / "made").read_text() == "made\nmade\n"


def test_a_late_error_is_shown_and_erases_nothing(repo):
    late = {"type": "result", "is_error": True, "usage": {}, "total_cost_usd": 0, "errors": ["Why"]}
    env = stand_in(repo, "claude", [*SUCCESSES["claude"], late], status=1)
    reply = repo.json("ask --agent claude go", env=env, status=1)
    agent = reply["worktree"]["agent"]
    assert (agent["answer"], agent["tokens"], agent["cost_usd"]) == ("I made it.", 77, 0.25)
    assert "was denied" in reply["warnings"][0] and reply["warnings"][1].endswith(": Why")


def test_claude_code_is_not_sent_to_its_daemon_unnoticed(repo):
    env = stand_in(repo, "claude")
    assert "daemon" in repo.json("run -- claude --bg go", env=env)["warnings"][0]


@each_client
def test_the_users_own_options_for_a_client(repo, client):
    env = stand_in(repo, client)
    repo.git("config", f"agentwt.{client}.args", "--extra '$(two words)'")
    repo.wt(f"ask --agent {client} go", env=env)
    assert "\n--extra\n$(two words)\n" in (repo.home / "arguments").read_text()


def test_options_that_cannot_be_split_are_refused_at_once(repo):
    repo.git("config", "agentwt.claude.args", "'open")
    refusal = repo.error("ask --agent claude go", env=stand_in(repo, "claude"), status=125)
    assert refusal["code"] == "bad-config" and repo.traces() == []
