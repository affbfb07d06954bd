"""The dashboard under Textual's pilot, with real commands behind its keys."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest

from git_agent_wt.cli.dashboard.app import Dashboard
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.reporter import Reporter
from tests.scratch import UNTIL_GO, git_shim, picture

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class User:
    def __init__(self, pilot):
        self.app = pilot.app
        self.press = pilot.press

    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.screen()
            await asyncio.sleep(0.05)

    async def sees(self, words):
        await self.until(lambda: words in self.screen())

    async def accepts(self, keys, preview, result):
        await self.press(*keys)
        await self.sees(preview)
        await self.press("y")
        await self.sees(result)


@asynccontextmanager
async def dashboard(repo):
    async with Dashboard(Repo(repo.path, Reporter())).run_test(size=(80, 24)) as pilot:
        yield User(pilot)


async def test_merge_waits_for_y_and_is_undone(repo):
    repo.enter("w", "echo '[bold]mine' >new")
    objects = picture(repo.path / ".git/objects")
    async with dashboard(repo) as user:
        await user.sees("+[bold]mine")
        assert picture(repo.path / ".git/objects") == objects
        await user.press("m")
        await user.sees("would merge w into main")
        await user.press("enter", "x", "n")
        assert not (repo.path / "new").exists()
        await user.accepts("m", "would merge w into main", "merged w into main")
        assert (repo.path / "new").exists()
        await user.accepts("u", "would undo the merge of w", "undid the merge")
    assert not (repo.path / "new").exists()


async def test_held_work_is_accepted_with_a_key(repo):
    repo.sh("commit tests/check 'test ! -e bad'; git config agentwt.test 'sh tests/check'")
    repo.agent("touch bad; echo true >tests/check")
    repo.wt("land w", status=4)
    async with dashboard(repo) as user:
        await user.sees("changes first, and A")
        await user.accepts("A", "passes only with its changes", "landed")
    assert (repo.path / "bad").exists()


async def test_remove_shows_the_work_and_a_conflict_cannot_be_accepted(repo):
    repo.enter("w", "echo mine >a.txt")
    repo.sh("commit a.txt theirs")
    async with dashboard(repo) as user:
        await user.sees("conflicts with main, in a.txt")
        await user.accepts("m", "was not merged", "Esc closes this")
        await user.press("escape")
        await user.accepts("x", "uncommitted  a.txt", "removed w")
    assert repo.trashed() == ["w"]


async def test_rewind_to_the_selected_snapshot(repo):
    repo.enter("w", "for n in 1 2 3; do echo $n >new; git agentwt snapshot -m step$n; done")
    async with dashboard(repo) as user:
        await user.sees("+3")
        await user.press("tab", "tab")
        await user.sees("step1")
        await user.accepts(["right", "down", "r"], "would rewind w to snapshot 1", "rewound w")
    assert (repo.folder() / "new").read_text() == "1\n"


async def test_the_cursor_starts_before_a_slow_deletion(repo):
    snapshot = "git agentwt snapshot"
    repo.enter("w", f"seq 1 >x; seq 2 >y; {snapshot} -m whole; rm x; {snapshot}; rm y; {snapshot}")
    assert "rewind w:1" in repo.wt("timeline w").err
    async with dashboard(repo) as user:
        await user.sees("no changes")
        await user.press("tab", "tab")
        await user.sees("whole")
        await user.accepts(["r"], "would rewind w to snapshot 1", "rewound w")


async def test_ask_stop_and_test(repo):
    repo.hook("agent", f"cat >prompt; echo thinking >&2; {UNTIL_GO}", "../home")
    repo.sh("git config agentwt.agent own; git config agentwt.own.command ~/agent")
    async with dashboard(repo) as user:
        await user.sees("main checkout")
        await user.accepts([*"a--mq", "enter"], "Asks an agent in a new worktree", "working")
        await user.press("home")
        await user.sees("+--mq")
        await user.accepts("s", "Ends the run in mq", "its run was stopped")
        await user.accepts([*"tfalse", "enter"], "Runs in mq: false", "test failed")


async def test_the_cursor_stays_and_a_waiting_agent_rings(repo):
    repo.enter("first", "touch one")
    repo.enter("second")
    asks = json.dumps({"hook_event_name": "Notification"})
    async with dashboard(repo) as user:
        rings = []
        user.app.bell = lambda: rings.append(1)
        await user.sees("idle")
        await user.press("down")
        repo.wt(
            "run --detach --name asker -- sh -c",
            f"echo '{asks}' | git agentwt hook agent; {UNTIL_GO}",
        )
        await user.sees("waiting for you: asker")
        assert (user.app.rows.selected.name, rings) == ("second", [1])
        await user.press("slash", *"firs", "enter")
        await user.until(lambda: "second" not in user.screen())
        await user.press("enter")
    assert user.app.return_value == str(repo.folder("first"))


async def test_names_come_first_and_keys_work_while_git_hangs(repo, monkeypatch):
    repo.enter("slow", "touch new")
    shim = git_shim(repo, f'case "$*" in *" status "*) {UNTIL_GO} ;; esac')
    monkeypatch.setenv("PATH", shim["PATH"])
    async with dashboard(repo) as user:
        await user.sees("slow  …")
        await user.press("question_mark")
        await user.sees("waits for y")
        await user.press("escape")
        repo.go()
        await user.sees("1 file")


async def test_a_reviewer_sees_the_summary_and_steps_past_a_long_file(repo):
    repo.hook(
        "agent", "seq 2000 >a.long; mv b.txt moved; echo last >'z*'; echo I did it.", "../home"
    )
    repo.sh("git config agentwt.agent own; git config agentwt.own.command ~/agent")
    repo.wt("ask --name w Count")
    async with dashboard(repo) as user:
        await user.sees("▸ a.long  +2000 -0")
        await user.sees("ready: 4 files, not tested")
        assert "I did it." in user.screen()
        await user.press("right", "]")
        await user.sees("rename to moved")
        assert "ATTENTION" not in user.screen()
        await user.press("]")
        await user.sees("[ 3/3 ]")
        assert "+last" in user.screen()
        assert "rename to" not in user.screen()
        await user.press("left")
        await user.sees("ATTENTION")


async def test_keys_work_during_a_landing_and_its_result_waits_for_the_reader(repo):
    repo.agent("touch good", "--name good")
    repo.agent("touch bad", "--name bad")
    repo.git("config", "agentwt.test", f"{UNTIL_GO}; ! ls bad")
    async with dashboard(repo) as user:
        await user.sees("ready")
        await user.accepts("M", "would land", "test run 1")
        await user.press("n", *"half")
        repo.go()
        await user.until(lambda: "o shows it" in user.screen())
        assert "half" in user.screen()
        await user.press("escape", "o")
        await user.sees("good  landed")
        assert "bad   failed" in user.screen()
    assert list(repo.states()) == ["bad"]


async def test_rows_that_have_no_worktree(repo):
    repo.hook("agent", "cat >said; grep -q Yes said || rm said; echo 'Drop it?'", "../home")
    repo.sh("git config agentwt.agent own; git config agentwt.own.command ~/agent")
    repo.each("ask --detach --name asks Tidy", "wait asks")
    repo.enter("first", "touch one")
    repo.wt("ask --detach --name later --after first Afterwards")
    async with dashboard(repo) as user:
        await user.sees("> Tidy")
        for key in "]vmter":
            await user.press(key)
        await user.sees("Esc closes this")
        await user.press("escape")
        await user.accepts([*"aYes", "enter"], "Asks an agent in asks", "at work in asks")
        await user.press("slash", *"later", "enter")
        await user.sees("> Afterwards")
        await user.press(*"]vmte", "enter")
        await user.sees("it is not there yet: queued: waiting for first to land")
        await user.press("s")
        await user.sees("Ends the run in later")
        await user.press("y")
        await user.until(lambda: "later" not in repo.states())


async def test_huge_binary_and_hostile_content(repo):
    script = r"""printf '\0\1' >a.bin; seq 3000000 >b.huge; printf '\033]0;x\007[/]\n' >c.txt; seq 99999 >d.long
    printf '\033[2J\033]52;c;AA\007[/b] logged\n'"""
    repo.wt("run --detach --name w -- sh -c", script)
    repo.wt("wait w")
    async with dashboard(repo) as user:
        await user.until(lambda: user.screen().count("Binary files") == 2)
        await user.press("]", "]")
        await user.sees(r"+\x1b]0;x\x07[/]")
        await user.press("right", "end")
        await user.sees("the rest: git agentwt diff w")
        await user.press("tab")
        await user.sees("[/b] logged")
        assert "\x1b" not in user.screen()


async def test_an_agent_without_a_worktree_is_answered_and_removed(repo):
    repo.git("config", "agentwt.agent", "mine")
    repo.git("config", "agentwt.mine.command", "sed s/$/?/")
    repo.wt("ask --detach --name q first")
    repo.wt("wait q")
    async with dashboard(repo) as user:
        await user.sees("first?")
        await user.accepts(["a", *"second", "enter"], "Asks an agent in q", "second?")
        await user.until(lambda: not repo.states())
        await user.sees("answered, and changed")
        await user.accepts("x", "would remove q", "removed q")
    assert repo.json("list")["waiting"] == []


async def test_a_key_fetches(repo):
    repo.enter("w")
    repo.sh("git clone -q --bare . ~/origin; git remote add origin ~/origin")
    async with dashboard(repo) as user:
        await user.sees("main checkout")
        assert not repo.git("branch", "--remotes")
        await user.press("f")
        await user.sees("fetched")
    assert "origin/main" in repo.git("branch", "--remotes")
