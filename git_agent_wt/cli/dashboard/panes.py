"""What the right side shows of a worktree: its diff, its log or answer, and its timeline."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.actions import diff, timeline
from git_agent_wt.actions.list import FailedRun
from git_agent_wt.cli import history, text
from git_agent_wt.cli.render import listing, worktrees
from git_agent_wt.errors import explain
from git_agent_wt.runs import log_file
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import Worktree
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.verbs.history import TimelineRequest
from git_agent_wt.wording import our_command, some
from git_agent_wt.worktrees import select, session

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


class Line(NamedTuple):
    """Text that is safe to show, and one of the terminal's styles."""

    words: str
    style: str | None = None
    snapshot: int | None = None
    """The number of the snapshot that it describes."""
    before_loss: bool = False
    """That snapshot is the one to go back to, after a loss."""


def about(item: Worktree | FailedRun | None) -> list[Line]:
    """What the row may have had no room for."""
    if not item:
        return [Line("Enter goes there, and a asks an agent", "dim")]
    lines = [Line(item.title or worktrees.command_line(item.command) or item.name, "bold")]
    if item.wiped:
        lines.append(Line("it wiped its own work; r gets it back", "error"))
    elif isinstance(item, FailedRun):
        lines.append(Line(f"{item.ending}, with exit status {item.exit_code}", "error"))
    else:
        lines.append(_standing(item))
    return [line._replace(words=text.safe(line.words)) for line in lines]


def _standing(worktree: Worktree) -> Line:
    style = listing.STYLES.get(worktree.attention)
    if worktree.attention == "broken":
        return Line(worktrees.trouble(worktree), style)
    if doing := worktrees.activity(worktree):
        return Line(doing, style)
    if conflicts := worktree.conflicts or worktree.target_conflicts:
        return Line(f"conflicts in {some(conflicts)}", style)
    facts = [worktrees.changes(worktree)]
    if worktree.test:
        facts.append(f"test {worktree.test}")
    if worktree.exit_code:
        facts.append(f"exit status {worktree.exit_code}")
    if worktree.behind:
        facts.append(f"{worktree.behind} behind {worktree.target}")
    return Line(", ".join(facts), style)


def read(home: Path, tab: Tab, word: str) -> list[Line]:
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
    return asked + (lines or [Line("no log: only a detached run or a test writes one", "dim")])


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
