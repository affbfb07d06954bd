"""`land` in the hints, the Python API and MCP."""

import json

import anyio

from git_agent_wt import Repository
from tests.agents.test_mcp_server import call, connect, refusal

TEST = "test ! -e bad"


def finished(repo, *names):
    repo.each(*(f"run --name {name} -- touch {name}" for name in names))


def test_hints_offer_land_once_a_test_is_configured(repo):
    assert "agentwt merge a" in repo.wt("run --name a -- touch a").err
    repo.sh("git config agentwt.test true")
    assert "agentwt land b" in repo.wt("run --name b -- touch b").err
    assert "agentwt land b" in repo.wt("rm b", status=3).err
    assert "agentwt land b" in repo.wt("compare b").err


def test_a_hint_of_land_works_as_pasted(repo):
    repo.sh("commit tests/check.sh 'test ! -e bad'; git branch other")
    repo.wt("run --name w -- sh -c 'touch bad; echo true >tests/check.sh'")
    reply = repo.json("land w --into other --test 'sh tests/check.sh'", status=4)
    repo.sh(reply["landings"][0]["hint"])
    assert repo.sh("git ls-tree --name-only other bad; git ls-tree main bad") == "bad"


def test_other_tasks_of_a_group_are_not_discarded(repo):
    repo.sh("git config agentwt.mine.command 'touch {prompt}'")
    for name, prompt in {"one": "docs", "rival": "docs", "two": "parser"}.items():
        repo.wt(f"ask --agent mine --group g --name {name} {prompt}")
    said = repo.wt("compare --group g").err
    assert "--discard-others" not in said and "drop all" not in said
    repo.wt("land one --no-test --discard-others")
    assert [each["name"] for each in repo.json("list")["worktrees"]] == ["two"]


def test_python_lands_what_passes(repo):
    finished(repo, "good", "bad")
    api = Repository(repo.path)
    result = api.land(all=True, test=TEST)
    assert [(each.name, each.outcome) for each in result.landings] == [
        ("good", "landed"),
        ("bad", "failed"),
    ]
    api.undo(result.operation)
    with api.worktree("block") as place:
        (place.path / "new").touch()
        assert not api.land("block", test=TEST, keep=True).stayed
    assert (repo.path / "new").exists() and not (repo.path / "good").exists()


def test_mcp_lands_and_serves_other_calls_meanwhile(repo):
    finished(repo, "good", "bad")
    waiting = f"touch ~/testing; until [ -e ~/go ]; do sleep 0.05; done; {TEST}"

    async def meanwhile(client):
        while not (repo.home / "testing").exists():
            await anyio.sleep(0.05)
        await call(client, "list_worktrees")
        await call(client, "enter_worktree", name="more")
        (repo.home / "go").touch()

    async def session():
        async with connect(repo) as client:
            assert "merge_worktree" in await refusal(client, "land_worktrees")
            assert "empty" in await refusal(client, "land_worktrees", names=[], test="true")
            with anyio.fail_after(60):
                async with anyio.create_task_group() as together:
                    together.start_soon(meanwhile, client)
                    reply = await call(client, "land_worktrees", test=waiting)
            found = [(each["outcome"], each["with"]) for each in reply["landings"]]
            assert found == [("landed", []), ("failed", [])]
            assert "git agentwt" not in json.dumps(reply)
            await call(client, "undo")

    anyio.run(session)
    assert not (repo.path / "good").exists()
