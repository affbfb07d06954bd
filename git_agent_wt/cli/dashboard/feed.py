"""What the dashboard reads: the rows, whenever they may have changed, and the selected one's tabs."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.actions import diff, timeline
from git_agent_wt.actions.list import FailedRun, Overview, Waiting, outline, overview
from git_agent_wt.cli import history, listing, text
from git_agent_wt.errors import explain
from git_agent_wt.runs import log_file
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.verbs.history import TimelineRequest
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import select, session

_LOOK_SECONDS = 0.5
_SHORTEST_IDLE_REST = 5.0
# Rests are multiples of the processor time that a reading took, which bounds its share of a core.
_REST_WHILE_BUSY = 3
_REST_WHILE_IDLE = 40
_SIGNS_IN_A_GIT_DIR = ("HEAD", "index", "logs/HEAD", "reftable", "agentwt", "FETCH_HEAD")
Tab = Literal["diff", "log", "timeline"]
_MOST_BYTES = 200_000
_MOST_LINES = 1500
_LONGEST_LINE = 400
_MOST_SNAPSHOTS = 500
_DIFF_STYLES = {
    "diff ": "bold",
    "+++ ": "dim",
    "--- ": "dim",
    "index ": "dim",
    "@@": "hint",
    "+": "good",
    "-": "error",
}


class Update(NamedTuple):
    """An overview, or None if there is only trouble to report."""

    overview: Overview | None
    is_complete: bool
    """False for the first, which has names and no measures."""
    trouble: list[str]


class Feed:
    """Works in a thread of its own. Nothing announces an edit by hand, so it also reads unasked."""

    def __init__(self, repo: Repo, deliver: Callable[[Update], object]) -> None:
        self._repo = repo
        self._deliver = deliver
        self._wanted = threading.Event()
        self._has_stopped = False

    def start(self) -> None:
        """Delivers the names, then the first full reading, and so on."""
        threading.Thread(target=self._run, daemon=True).start()

    def hurry(self) -> None:
        """Asks for a reading at once."""
        self._wanted.set()

    def stop(self) -> None:
        """Lets the thread end after its present reading."""
        self._has_stopped = True
        self.hurry()

    def _run(self) -> None:
        self._read(outline, is_complete=False)
        costs = [0.0]  # the first reading fills the cache, so its own cost says little
        while not self._has_stopped:
            self._wanted.clear()
            signs = self._signs()
            before = _processor_seconds()
            self._read(overview, is_complete=True)
            costs = [costs[-1], _processor_seconds() - before]
            self._rest(signs, min(costs))

    def _read(self, read: Callable[[Repo], Overview], is_complete: bool) -> None:
        reporter = Reporter()
        try:
            with session.opened(self._repo.home, reporter) as repo:
                self._deliver(Update(read(repo), is_complete, reporter.warnings))
        except Exception as error:
            self._deliver(Update(None, is_complete, [explain(error).message]))

    def _rest(self, signs: list[str | None], cost: float) -> None:
        started = time.monotonic()
        while not self._wanted.wait(_LOOK_SECONDS):
            rested = time.monotonic() - started
            if rested > max(cost * _REST_WHILE_IDLE, _SHORTEST_IDLE_REST):
                return
            if rested > cost * _REST_WHILE_BUSY and self._signs() != signs:
                return

    def _signs(self) -> list[str | None]:
        """These change with each command of ours, each commit, each tool call and each snapshot."""
        repo = self._repo
        places = [f"{repo.state}/records", f"{repo.state}/trash"]
        places += [f"{repo.timelines}/{name}/log" for name in files.names_in(repo.timelines)]
        for git_dir in (repo.common, *admins.listed(repo)):
            places += [f"{git_dir}/{name}" for name in _SIGNS_IN_A_GIT_DIR]
        try:
            return list(map(files.signature, places))
        except OSError:
            return []


def _processor_seconds() -> float:
    """Ours and git's."""
    return sum(os.times()[:4])


class Line(NamedTuple):
    """Text that is safe to show, and one of the terminal's styles."""

    words: str
    style: str | None = None
    snapshot: int | None = None
    """The number of the snapshot that it describes."""
    before_loss: bool = False
    """That snapshot is the one to go back to, after a loss."""


def about(item: Worktree | Waiting | FailedRun | None) -> list[Line]:
    """What the row may have had no room for."""
    if not item:
        return [Line("Enter goes there, and a asks an agent", "dim")]
    if isinstance(item, Waiting):
        asked = Line(text.safe(item.title or item.name), "bold")
        return [asked, Line(text.safe(item.last_line or item.why), "warning")]
    lines = [Line(item.title or listing.command_line(item.command) or item.name, "bold")]
    if item.wiped:
        lines.append(Line("it wiped its own work; r gets it back", "error"))
    elif isinstance(item, FailedRun):
        lines.append(Line(f"{item.ending}, with exit status {item.exit_code}", "error"))
    else:
        lines.append(_standing(item))
        if warning := listing.warning(item):
            lines.append(Line(warning, "warning"))
    return [line._replace(words=text.safe(line.words)) for line in lines]


def _standing(worktree: Worktree) -> Line:
    style = listing.STYLES.get(worktree.attention)
    if said := worktree.why or listing.activity(worktree):
        return Line(said, style)
    facts = [listing.changes(worktree)]
    if worktree.test:
        facts.append(f"test {worktree.test}")
    if worktree.exit_code:
        facts.append(f"exit status {worktree.exit_code}")
    if worktree.behind:
        facts.append(f"{worktree.behind} behind {worktree.target}")
    return Line(", ".join(facts), style)


def read_tab(home: Path, tab: Tab, word: str) -> list[Line]:
    """The lines for the worktree or trash entry that the word means, or for what went wrong."""
    reader = {"diff": _diff, "log": _log, "timeline": _timeline}[tab]
    try:
        with session.opened(home, Reporter()) as repo:
            return reader(repo, word)
    except Exception as error:
        return [Line(line, "dim") for line in _safe_lines(explain(error).message)]


def _diff(repo: Repo, word: str) -> list[Line]:
    start = diff.beginning(repo, word, _MOST_BYTES)
    lines = _safe_lines(start.decode(errors="replace"))
    shown = [Line(line, _style_in_a_diff(line)) for line in lines[:_MOST_LINES]]
    if len(start) == _MOST_BYTES or len(lines) > _MOST_LINES:
        shown.append(Line(text.safe(f"… the rest: {our_command('diff', word)}"), "warning"))
    return shown or [Line("no changes", "dim")]


def _style_in_a_diff(line: str) -> str | None:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), None)


def _log(repo: Repo, word: str) -> list[Line]:
    """An agent's answer, or until it has one the end of the log."""
    worktree = select.one_or_removed(repo, word).worktree
    said = worktree.conversation
    asked = [Line(f"> {line}", "bold") for line in _safe_lines(said.prompt)[:10]] if said else []
    if said and said.answer:
        return asked + [Line(line) for line in _safe_lines(said.answer)[:_MOST_LINES]]
    logged = _safe_lines(text.without_sequences(log_file.tail(worktree, _MOST_BYTES)))
    lines = [Line(line) for line in logged[-_MOST_LINES:]]
    return asked + (
        lines or [Line("no log: only an agent, a detached run or a test writes one", "dim")]
    )


def _timeline(repo: Repo, word: str) -> list[Line]:
    """Newest first."""
    _, listed, before_loss = timeline.timeline(repo, TimelineRequest(name=word))
    if not listed:
        return [Line("no snapshots", "dim")]
    rows = history.snapshot_rows(listed[-_MOST_SNAPSHOTS:], is_narrow=True)[::-1]
    lines = text.table([(number, age, what, why) for number, age, why, _, what in rows], None)
    return [
        Line(line, "error" if each.lost else None, each.number, each.number == before_loss)
        for line, each in zip(lines, reversed(listed), strict=False)
    ]


def _safe_lines(words: str) -> list[str]:
    lines = words.rstrip().split("\n") if words.strip() else []
    return [text.safe(line[:_LONGEST_LINE].rstrip("\r").expandtabs(4)) for line in lines]
