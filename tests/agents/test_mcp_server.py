"""With the SDK's own client, over stdio."""

import json
import os
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from tests.scratch import ODD_LETTER, UNTIL_GO


def connect(repo):
    return Client(
        StdioServerParameters(
            command="git", args=["agentwt", "mcp"], cwd=repo.path, env=dict(os.environ)
        )
    )


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_a_session(repo):
    repo.sh("git config agentwt.setup 'echo noise; cat'")
    repo.hook("post-checkout", "echo more noise")

    async def session():
        async with connect(repo) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert all(tool.output_schema and tool.description for tool in tools.values())
            reads = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
            destroys = {name for name, tool in tools.items() if tool.annotations.destructive_hint}
            assert reads == {
                "list_worktrees",
                "list_operations",
                "timeline_worktree",
                "diff_worktree",
                "compare_worktrees",
                "wait_worktrees",
            }
            assert destroys == {
                "exit_worktree",
                "land_worktrees",
                "merge_worktree",
                "run_agent",
                "start_tasks",
                "stop_worktrees",
                "undo",
                "rewind_worktree",
            }

            entered = await call(client, "enter_worktree", name="w")
            assert (entered["worktreePath"], entered["worktreeBranch"]) == (
                str(repo.folder()),
                "worktree-w",
            )
            Path(entered["worktreePath"], "big").write_text("line\n" * 20_000)
            said = await refusal(client, "exit_worktree", name="w", action="remove")
            assert (
                "untracked: big" in said and "discard_changes" in said and "merge_worktree" in said
            )
            diff = await call(client, "diff_worktree", name="w")
            assert (
                diff["truncated"]
                and diff["diff"].endswith("to see the rest]")
                and diff["files"] == ["big"]
            )
            assert (
                await call(client, "exit_worktree", name="w", action="remove", discard_changes=True)
            )["action"] == "remove"
            await call(client, "restore_worktree", name="w")
            assert "1 failed" in await refusal(
                client, "merge_worktree", name="w", test="echo 1 failed; false"
            )
            assert (await call(client, "merge_worktree", name="w"))["files"] == 1

            ran = await call(client, "run_agent", command=["echo", "hello"], isolation="worktree")
            assert ran["message"] == "[worktree auto-cleaned]" and "\nhello\n" in ran["output"]

            async def attempt(name):
                script = f"echo {name} >a.txt; {UNTIL_GO}"
                ran = await call(
                    client, "run_agent", command=script, name=name, group="g", wait_seconds=0
                )
                assert ran["outcome"] == "running"

            async with anyio.create_task_group() as together:
                for name in "xyz":
                    together.start_soon(attempt, name)
            repo.go()
            runs = (await call(client, "wait_worktrees", names=list("xyz")))["runs"]
            assert runs[0]["message"].endswith("[worktree preserved: x (branch worktree-x)]")
            assert [
                len(each["overlaps"])
                for each in (await call(client, "compare_worktrees"))["attempts"]
            ] == [2] * 3
            crossed = await call(client, "cross_test_worktrees", test="grep -qx y a.txt")
            assert crossed["recommended"] == "y"
            assert len((await call(client, "list_worktrees"))["worktrees"]) == 3
            repo.sh(f"touch $(printf 'caf{ODD_LETTER}')", cwd=repo.folder("x"))
            odd = "caf\\xe9" if ODD_LETTER == r"\351" else "café"
            assert odd in await refusal(client, "exit_worktree", name="x", action="remove")
            assert (await call(client, "diff_worktree", name="x"))["files"] == ["a.txt", odd]
            assert "NUL" in await refusal(client, "diff_worktree", name="x", paths=["\0"])
            assert "not a valid name" in await refusal(client, "enter_worktree", name="../x")

    anyio.run(session)


def test_a_connection_owns_what_it_enters_until_it_closes(repo):
    async def sessions():
        async with connect(repo) as other:
            async with connect(repo) as owner:
                await call(owner, "enter_worktree", name="w")
                await call(owner, "run_agent", name="w", resume=True, command="true")
                assert "owned" in await refusal(
                    other, "exit_worktree", name="w", action="remove", discard_changes=True
                )
                assert "owned" in await refusal(other, "merge_worktree", name="w")
            await call(other, "exit_worktree", name="w", action="remove")

    anyio.run(sessions)


def test_a_connection_cannot_land_a_named_owners_work(repo):
    folder = repo.enter("w", "echo unfinished >draft", "--owner ada")
    before = repo.checkout(), repo.checkout(folder)

    async def session():
        async with connect(repo) as client:
            assert "by ada" in await refusal(client, "merge_worktree", name="w")
            assert (repo.checkout(), repo.checkout(folder)) == before
            repo.wt("exit w --owner ada")
            await call(client, "merge_worktree", name="w")

    anyio.run(session)
    assert repo.git("show", "main:draft") == "unfinished"


def test_a_connections_work_lands_for_itself_and_for_a_caller_with_no_owner(repo):
    async def session():
        async with connect(repo) as client:
            for name in ("first", "second"):
                await call(client, "enter_worktree", name=name)
                (repo.folder(name) / name).touch()
            assert repo.error("merge first --owner bob", status=3)["code"] == "refused"
            repo.wt("merge first --keep")
            await call(client, "merge_worktree", name="second")

    anyio.run(session)
    assert repo.git("ls-files", "first", "second") == "first\nsecond"


def test_every_tool_that_makes_a_worktree_checks_its_name(repo):
    repo.enter("old", "touch draft")
    repo.wt("rm old -f")
    calls = {
        "enter_worktree": {"name": "x.lock"},
        "run_agent": {"name": "x.lock", "command": "true"},
        "restore_worktree": {"name": "old", "new_name": "x.lock"},
    }

    async def session():
        async with connect(repo) as client:
            for tool, arguments in calls.items():
                assert "not a valid name" in await refusal(client, tool, **arguments)

    anyio.run(session)
    assert (repo.states(), repo.trashed()) == ({}, ["old"])


def test_a_warning_reaches_the_client(repo):
    repo.sh("git config agentwt.maxFileSize 2k; head -c 4096 /dev/zero >dump.bin")

    async def session():
        async with connect(repo) as client:
            return await call(client, "enter_worktree", carry=True)

    assert "dump.bin" in anyio.run(session)["message"].partition("Warning:")[2]


def test_what_a_connection_holds_is_watched_and_can_be_rewound(repo):
    async def session():
        async with connect(repo) as client:
            file = Path((await call(client, "enter_worktree", name="w"))["worktreePath"], "new")
            file.write_text("good")
            with anyio.fail_after(60):
                while not (await call(client, "timeline_worktree", name="w"))["snapshots"]:
                    await anyio.sleep(0.3)
            await call(client, "snapshot_worktree", name="w", label="good")
            file.unlink()
            assert (await call(client, "rewind_worktree", name="w"))["chosen"] == "before-loss"
            assert file.read_text() == "good"
            assert (await call(client, "undo"))["undone"]["kind"] == "rewind"
            assert not file.exists()

    anyio.run(session)


def test_a_prompt_in_place_of_a_command(repo):
    repo.git("config", "agentwt.own.command", "tee note")

    async def session():
        async with connect(repo) as client:
            assert '"format": "path"' not in json.dumps((await client.list_tools()).model_dump())
            ran = await call(client, "run_agent", prompt="Take notes", agent="own")
            assert ran["worktree"]["agent"]["answer"] == "Take notes"
            assert "either" in await refusal(client, "run_agent", command="true", prompt="both")

    anyio.run(session)
    assert (repo.folder("take-notes") / "note").read_text() == "Take notes"


def test_an_agent_that_only_asked_is_listed(repo):
    repo.git("config", "agentwt.mine.command", "echo Which?")
    repo.wt("ask --detach --name q --agent mine Go")
    repo.wt("wait q")

    async def session():
        async with connect(repo) as client:
            (waiting,) = (await call(client, "list_worktrees"))["waiting"]
            assert (waiting["name"], waiting["answer"]) == ("q", "Which?")

    anyio.run(session)


def test_a_dry_run_of_tasks_gives_their_names(repo):
    repo.sh("git config agentwt.own.command sh; git config agentwt.agent own")

    async def session():
        async with connect(repo) as client:
            return await call(client, "start_tasks", tasks=["Add a cache"], dry_run=True)

    assert anyio.run(session)["names"] == ["add-a-cache"]
    assert repo.traces() == []
