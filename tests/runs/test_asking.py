"""What one turn of an agent leaves for the next, and how its end is read."""

from tests.clients.replay import SUCCESSES, stand_in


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


def test_work_that_was_denied_something_waits_for_a_later_turn(repo):
    repo.wt("ask --name w --agent claude a", env=stand_in(repo, "claude"))
    seen = repo.json("status w")["worktree"]
    assert seen["attention"] == "waiting" and "make test" in seen["why"]
    (landing,) = repo.json("land --all --no-test")["landings"]
    assert landing["outcome"] == "skipped" and "denied" in landing["why"]
    allowed = [{**each, "permission_denials": []} for each in SUCCESSES["claude"]]
    repo.wt("ask --name w b", env=stand_in(repo, "claude", allowed))
    assert repo.json("status w")["worktree"]["attention"] == "ready"
