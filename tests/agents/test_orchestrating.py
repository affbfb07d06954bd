"""A backlog from start to end, through MCP and through Python."""

import json

import anyio
import pytest

from git_agent_wt import Repository
from git_agent_wt.agents import mcp_wording
from git_agent_wt.agents.mcp_server import server
from git_agent_wt.wording import Hint
from tests.agents.test_mcp_server import call, connect, refusal
from tests.scratch import PATIENCE, REMOTE, UNTIL_GO, eventually

MOST_SCHEMA_BYTES = 29_000
TASKS = {"quick": "touch new", "slow": f"echo mine >a.txt; touch ~/edited; {UNTIL_GO}"}


@pytest.fixture
def shell(repo):
    """The agent is a shell."""
    repo.sh("git config agentwt.own.command sh; git config agentwt.agent own")
    repo.git("config", "agentwt.test", "true")


def test_the_schemas_stay_small():
    tools = anyio.run(server.list_tools)
    sent = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in tools]
    assert len(json.dumps(sent, separators=(",", ":"))) <= MOST_SCHEMA_BYTES


def test_a_tool_that_can_fetch_is_marked_as_writing_and_reaching_out():
    tools = anyio.run(server.list_tools)
    marks = [each.annotations for each in tools if "fetch" in each.input_schema["properties"]]
    assert [(each.read_only_hint, each.open_world_hint) for each in marks] == [(False, True)]


def test_pushed_work_is_not_offered_for_landing(repo, shell):
    repo.sh(REMOTE + "git agentwt ask --name w 'touch one'; git agentwt push w -m One")

    async def session():
        async with connect(repo) as client:
            return await call(client, "run_agent", name="w", prompt="touch two")

    message = anyio.run(session)["message"]
    assert "git agentwt push w" in message and "land" not in message


def test_through_mcp(repo, shell):
    async def session():
        async with connect(repo) as client:
            started = await call(client, "start_tasks", tasks=TASKS, land=True, fix=True)
            waited = await call(client, "wait_worktrees", names=started["names"], first=True)
            assert [run["landing"]["outcome"] for run in waited["runs"]] == ["landed"]
            assert waited["running"] == ["slow"]
            assert "stop_worktrees" in await refusal(client, "sync_worktree", name="slow")
            eventually((repo.home / "edited").exists)
            stopped = await call(client, "stop_worktrees", names=["slow"])
            assert stopped["outcomes"] == {"slow": "preserved"}
            repo.sh("commit a.txt theirs")
            said = await refusal(client, "merge_worktree", name="slow")
            assert "git agentwt" not in said and "the tool " in said
            assert (await call(client, "sync_worktree", name="slow"))["conflicts"] == ["a.txt"]
            ran = await call(client, "run_agent", name="slow", prompt="echo both >a.txt")
            assert "git agentwt" not in json.dumps(ran) and "It has landed" in ran["message"]
            listed = await call(client, "list_worktrees")
            assert [each["name"] for each in listed["landed"]] == ["quick", "slow"]
            await call(client, "undo", name="quick", revert=True)
            assert (await call(client, "start_tasks", resume=True))["names"] == []
            await call(client, "land_worktrees", names=["quick"])
            assert "no task" in await refusal(client, "start_tasks", tasks=[])

    anyio.run(session)
    assert repo.sh("cat new a.txt") == "both"


def test_through_python(repo, shell):
    repository = Repository(repo.path)
    group = repository.start(TASKS, land=True, fix=True)[0].group
    quick, slow = repository.wait(group=group, any=True, timeout=PATIENCE)
    assert (quick.landing.outcome, slow.outcome) == ("landed", "running")
    eventually((repo.home / "edited").exists)
    assert [each.ending for each in repository.stop("slow")] == ["interrupted"]
    repo.sh("commit a.txt theirs")
    assert repository.sync("slow").conflicts == ("a.txt",)
    repository.start({"slow": "echo both >a.txt"}, land=True)
    assert repository.wait("slow")[0].landing.outcome == "landed"
    assert repo.sh("cat new a.txt") == "both"


@pytest.mark.parametrize(
    ("said", "reworded"),
    [
        (Hint("back", "rewind", ["w:3"]), "back: the tool rewind_worktree (w:3)"),
        (Hint("need", "ask", ["--access", "full"]), "need: the tool run_agent (access full)"),
        (Hint("odd", "doctor", gap="; see "), "odd; see the user's command `git agentwt doctor`"),
        (Hint("see", "undo", ["--list"]), "see: the user's command `git agentwt undo --list`"),
        ("git agentwt did not make it", "git agentwt did not make it"),
    ],
)
def test_a_command_becomes_a_tool_or_is_left_to_the_user(said, reworded):
    assert mcp_wording.reworded(said) == reworded


def test_a_stored_warning_of_a_run_is_worded_by_the_face_that_reads_it(repo, shell):
    async def session():
        async with connect(repo) as client:
            return await call(client, "run_agent", name="w", prompt='rm -rf "$PWD"')

    ran = anyio.run(session)
    warning = "the run's folder is gone; get it back: the tool restore_worktree (w)"
    assert warning in ran["warnings"] and f"warning: {warning}\n" in ran["output"]
    assert "git agentwt" not in ran["output"]
    (result,) = Repository(repo.path).wait("w")
    assert "the run's folder is gone; get it back: git agentwt restore w" in result.warnings
