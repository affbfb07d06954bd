"""What the dashboard says about the selected row: its head, and its diff, log and timeline."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.actions import diff, timeline
from git_agent_wt.cli import history, listing, text
from git_agent_wt.errors import explain
from git_agent_wt.runs import log_file
from git_agent_wt.state.repository import Repo
from git_agent_wt.status import reasons
from git_agent_wt.status.report import Worktree
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.verbs.history import TimelineRequest
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import select, session

Tab = Literal["diff", "log", "timeline"]
_MOST_SUMMARY = 1000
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


class Subject(NamedTuple):
    """What the right side is to show."""

    tab: Tab
    word: str
    """It means a worktree, a conversation or a trash entry."""
    has_files: bool
    file: str | None
    """The one that the diff starts at."""


class Page(NamedTuple):
    """What a tab shows."""

    lines: Sequence[Line] = ()
    files: Mapping[str, str] = {}
    """In a diff, each changed file and its size."""


class Head(NamedTuple):
    """What stands above the tabs."""

    title: str
    facts: Sequence[Line] = ()
    summary: str = ""
    """The agent's answer, as one line."""


def has_files(item: Worktree) -> bool:
    """False for a conversation, and for a task that is queued or being set up."""
    is_planned = not item.removal and item.port is None and item.ours
    return not is_a_conversation(item) and item.attention != "setting-up" and not is_planned


def is_a_conversation(item: Worktree) -> bool:
    """Whether the row is that of an agent that changed nothing, and waits for an answer."""
    return bool(item.removal) and item.attention == "waiting"


def trash_id_of(item: Worktree) -> str | None:
    """The id that stands for the row of a failed run, whose name may be in use again."""
    return item.removal.id if item.removal and not is_a_conversation(item) else None


def head(item: Worktree | None) -> Head:
    """What a reviewer wants to know before the diff."""
    if not item:
        return Head("the main checkout", [Line("Enter goes there, and a asks an agent", "dim")])
    if is_a_conversation(item):
        return Head(_title(item.name, item.title), [Line(text.safe(item.why), "warning")])
    title = _title(item.name, item.title or listing.command_line(item.command))
    facts = [line._replace(words=text.safe(line.words)) for line in _facts(item)]
    answer = item.agent.answer if item.agent else None
    return Head(title, facts, text.safe(" ".join((answer or "")[:_MOST_SUMMARY].split())))


def _title(name: str, task: str | None) -> str:
    return text.safe(f"{name}: {task}" if task else name)


def _facts(item: Worktree) -> Iterator[Line]:
    if item.wiped:
        yield Line("it wiped its own work; r gets it back", "error")
    elif item.delivery:
        yield Line(f"landed on {item.target} as {item.delivery.commit[:7]}; R reverts it", "good")
        yield from (Line(remark, "warning") for remark in item.delivery.remarks)
    elif item.removal:
        yield Line(f"{item.removal.ending}, with exit status {item.exit_code}", "error")
    else:
        yield Line(f"{item.attention}: {_why(item)}", listing.STYLES.get(item.attention))
        if (item.why or "").startswith(reasons.HELD):
            yield Line("v shows those changes first, and A accepts them", "hint")
        if item.paused:
            yield Line("g goes on with all that are paused", "hint")
        if warning := listing.warning(item):
            yield Line(warning, "warning")
        if running := listing.running(item):
            yield Line(running)
        if request := listing.pull_request(item):
            yield Line(request)
        if tests := listing.test_lines(item.tests):
            yield Line(tests, "warning" if item.tests.removed else None)


def _why(worktree: Worktree) -> str:
    if said := worktree.why or listing.activity(worktree):
        return said
    facts = [listing.changes(worktree).replace("none", "no changes")]
    if worktree.test:
        facts.append(f"test {worktree.test}")
    elif worktree.attention == "ready":
        facts.append("not tested")
    if worktree.target_conflicts == () and worktree.attention == "ready":
        facts.append(f"merges into {worktree.target}")
    if worktree.exit_code:
        facts.append(f"exit status {worktree.exit_code}")
    if worktree.behind:
        facts.append(f"{worktree.behind} behind")
    return ", ".join(facts)


def read(home: Path, subject: Subject) -> Page:
    """Its page, or what went wrong. With no files, what was asked and answered stands for the diff."""
    try:
        with session.opened(home, Reporter()) as repo:
            if subject.tab == "timeline":
                return Page(_timeline(repo, subject.word))
            if subject.tab == "diff" and subject.has_files:
                return _diff(repo, subject.word, subject.file)
            return Page(_log(repo, subject.word))
    except Exception as error:
        return Page([Line(line, "dim") for line in _safe_lines(explain(error).message)])


def _diff(repo: Repo, word: str, first: str | None) -> Page:
    files, start = diff.beginning(repo, word, _MOST_BYTES, first)
    lines = _safe_lines(start.decode(errors="replace"))
    shown = [Line(line, _style_in_a_diff(line)) for line in lines[:_MOST_LINES]]
    if len(start) == _MOST_BYTES or len(lines) > _MOST_LINES:
        shown.append(Line(text.safe(f"… the rest: {our_command('diff', word)}"), "warning"))
    return Page(shown or [Line("no changes", "dim")], files)


def _style_in_a_diff(line: str) -> str | None:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), None)


def _log(repo: Repo, word: str) -> list[Line]:
    """An agent's answer, or until it has one the end of the log."""
    worktree = select.one_or_removed(repo, word)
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
