"""Several attempts: a fan-out while it runs, the table that compares them, and what may follow."""

from __future__ import annotations

import os
import sys
import textwrap
import time
from collections.abc import Sequence
from dataclasses import asdict

from git_agent_wt.actions import compare, follow
from git_agent_wt.actions.compare import Attempt
from git_agent_wt.cli import listing, text, verdicts
from git_agent_wt.cli.terminal import Terminal, columns, is_screen
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.landing import cross
from git_agent_wt.landing.choice import BASE
from git_agent_wt.landing.cross import Table
from git_agent_wt.runs import log_file, verdict
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import ALL_STOPPED
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, reasons
from git_agent_wt.wording import Hint, our_command, some
from git_agent_wt.worktrees import select

_TAIL_BYTES = 400
_Cells = dict[str, object]
_ANSWER_LINES = 3
_DISPENSABLE = ("TIME", "FILES", "ATTENTION")
_USUAL_COLUMNS = 80
_MARKS = {"passed": "pass", "failed": "FAIL", None: "-"}


def follow_or_announce(
    out: Terminal, repo: Repo, started: Sequence[Worktree], detach: bool, group: str | None
) -> None:
    """Follows the runs of one call to their end, and raises if none succeeded. Or only names them."""
    out.reply.update(group=group, attempts=[])
    if started and detach:
        _announce(out, started, group)
    elif started:
        _follow_and_compare(out, repo, started, group)


def _announce(out: Terminal, started: Sequence[Worktree], group: str | None) -> None:
    out.reply["attempts"] = [
        Attempt(each.name, "running", "running", None, None) for each in started
    ]
    for worktree in started:
        out.line(worktree.name)
    out.tell(
        "hint",
        Hint("wait for them", "wait", ["--group", group]) if group else Hint("see them", "list"),
    )


def _follow_and_compare(
    out: Terminal, repo: Repo, started: Sequence[Worktree], group: str | None
) -> None:
    finished = _until_done(out, repo, started)
    ended = [worktree.again() for worktree in started]
    out.reply["attempts"] = measured = compare.compare(repo, ended, default_test=False)
    lands = any(each.record.standing and each.record.standing.land for each in started)
    results = list(map(verdict.result_of, started)) if lands else []
    landed = {
        each.worktree.name for each in results if each.landing and each.landing.outcome == "landed"
    }
    if rest := [each for each in measured if each.name not in landed]:
        table(out, rest)
    for attempt in measured:
        if attempt.name in landed:
            _what_it_said(out, attempt)
        if attempt.error:
            out.tell("warning", f"cannot tell the changes of '{attempt.name}': {attempt.error}")
    stayed = []
    if lands:
        stayed = verdicts.report_landings(out, results)
    else:
        backlog = group if started[0].record.is_a_task else None
        next_steps(out, repo, measured, compare.group_of_rivals(repo, ended), backlog)
        if any(map(leases.pause_of, ended)):
            out.tell("hint", listing.GO_ON)
    if not finished:
        message = "interrupted; the attempts were stopped, and their changes preserved"
        raise AgentwtError("interrupted", message)
    is_paused = any(each.worktree.paused for each in results)
    if not is_paused and all(attempt.exit_code != 0 for attempt in measured):
        raise AgentwtError("no-attempt-succeeded", "no attempt succeeded")
    verdicts.require_landed(stayed)


def _until_done(out: Terminal, repo: Repo, attempts: Sequence[Worktree]) -> bool:
    """Follows the attempts to their end. False if it was interrupted, and stopped them."""
    busy = list(attempts)
    announced: set[str] = set()
    try:
        # A landing sets those going again whose own was blocked.
        while busy := _look(out, busy, announced) or leases.busy_among(attempts):
            time.sleep(2 * follow.pause_for(busy))
    except KeyboardInterrupt:
        out.draw([])
        follow.end_runs(repo, busy, ALL_STOPPED)
        _look(out, busy, announced)
        return False
    finally:
        out.draw([])
    return True


def _look(out: Terminal, attempts: Sequence[Worktree], announced: set[str]) -> list[Worktree]:
    """Shows what is new, and returns the attempts that are still busy."""
    busy = leases.busy_among(attempts)
    queued = {run.id for run in leases.living_runs(attempts[0].repo) if run.stage == "queued"}
    for worktree in (each for each in attempts if each.run.id not in queued):
        if not is_screen(sys.stderr) and worktree.id not in announced and _started(worktree):
            announced.add(worktree.id)
            out.tell("note", f"{worktree.name}: started")
        if worktree not in busy:
            result = verdict.result_of(worktree)
            verdicts.repeat_warnings(out, result)
            out.tell("note", verdicts.one_line(result))
    if busy and is_screen(sys.stderr):
        _draw(out, busy)
    return busy


def _draw(out: Terminal, busy: Sequence[Worktree]) -> None:
    # Lines that scroll off the screen could not be redrawn.
    room = max(os.get_terminal_size(sys.stderr.fileno()).lines - 2, 4)
    lines = text.table([_live_row(worktree) for worktree in busy[:room]], None)
    if len(busy) > room:
        lines.append(f"and {len(busy) - room} more")
    out.draw(lines)


def _live_row(worktree: Worktree) -> tuple[str, str, str]:
    started = _started(worktree)
    state = f"running {text.age(time.time() - started)}" if started else "queued"
    output = text.program_output(log_file.tail(worktree, _TAIL_BYTES))
    return worktree.name, state, output.strip().rpartition("\n")[2]


def _started(worktree: Worktree) -> float | None:
    return worktree.again().record.run.started


def table(out: Terminal, attempts: Sequence[Attempt]) -> None:
    """A row for each attempt. A narrow screen gets fewer columns."""
    rows = [_row(attempt) for attempt in attempts]
    if _is_too_wide(rows):
        for row, attempt in zip(rows, attempts, strict=True):
            row["OVERLAPS"] = len(attempt.overlaps) or "-"
    for title in _DISPENSABLE:
        if _is_too_wide(rows):
            for row in rows:
                del row[title]
    out.table(list(rows[0]), [list(row.values()) for row in rows], list(map(_style, attempts)))
    for attempt in attempts:
        if attempt.conflicts:
            out.line(f"{attempt.name} conflicts with its target in {some(attempt.conflicts)}")
        if attempt.why and not (attempt.conflicts and attempt.attention == "conflicts"):
            out.line(f"{attempt.name}: {attempt.why}")
        if lines := listing.test_lines(attempt.tests):
            out.line(f"{attempt.name} {lines}")
    for attempt in attempts:
        _what_it_said(out, attempt)


def _what_it_said(out: Terminal, attempt: Attempt) -> None:
    """Shows an attempt's agent, figures and answer. A terminal gets only the start of a long one."""
    if not (agent := attempt.agent):
        return
    out.line()
    out.line(
        ", ".join(filter(None, (f"{attempt.name}: {agent.name}", listing.spent(agent)))), "bold"
    )
    answer = (agent.answer or "(no answer)").strip()
    if room := columns(sys.stdout):
        answer = textwrap.fill(answer, room - 2, max_lines=_ANSWER_LINES, placeholder=" …")
    out.lines(textwrap.indent(answer, "  "))


def cross_test(out: Terminal, repo: Repo, among: Sequence[Worktree], test: str | None) -> None:
    """The usual table, then that of the tests on one another, and what follows from it."""
    result = cross.cross_test(repo, among, test)
    measured = compare.with_own_results(compare.compare(repo, among, default_test=False), result)
    out.reply.update(asdict(result), attempts=measured)
    if measured:
        table(out, measured)
        out.line()
    if result.cross:
        _cross_table(out, result.cross, [each.name for each in measured])
        out.line()
    for words in (*result.remarks, f"recommended: {result.recommended or 'nobody'}; {result.why}"):
        out.lines(textwrap.fill(words, columns(sys.stdout) or sys.maxsize, subsequent_indent="  "))
    compare.require_measured(measured)
    if best := [each for each in measured if each.name == result.recommended]:
        group = compare.group_of_rivals(repo, among)
        _hint(out, _steps_to_land(repo, best[0], group, len(measured) > 1, test))


def _cross_table(out: Terminal, results: Table, attempts: Sequence[str]) -> None:
    """A row for each one's tests, and a column for each one's code, by number if names do not fit."""
    tried = [name for name in attempts if any(name in row for row in results.values())]
    names = [BASE, *tried]
    cells = [[_MARKS[results.get(row, {}).get(column)] for column in names] for row in names]
    header = ["TESTS OF", f"ON {BASE}", *tried]
    rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
    room = columns(sys.stdout) or _USUAL_COLUMNS
    if max(map(text.width, text.table([header, *rows], None))) > room:
        header[2:] = map(str, range(1, len(names)))
        room_for_a_name = room - len(f"  {header[1]}") - len("  FAIL") * len(tried)
        for number, row in enumerate(rows[1:], 1):
            row[0] = text.cut(f"{number} {row[0]}", max(room_for_a_name, len(header[0])))
    out.table(header, rows)


def next_steps(
    out: Terminal,
    repo: Repo,
    attempts: Sequence[Attempt],
    group: str | None,
    backlog: str | None = None,
) -> None:
    """The commands to copy. They name an attempt that could land, which is not to say the best.

    `group` is that of rivals, and `backlog` that of tasks.
    """
    ready = [each for each in attempts if each.outcome == "preserved" and each.files]
    steps = {}
    if ready:
        one = min(ready, key=_drawbacks)
        steps = _steps_to_land(repo, one, group, len(ready) > 1)
    if backlog and len(ready) > 1 and repo.landing_verb == "land" and "push one:" not in steps:
        steps.pop("land one:", None)
        steps["land all:"] = ["land", "--group", backlog]
    if failed := list(filter(_has_failed, attempts)):
        steps.pop("drop all:", None)
        steps["see why one failed:"] = ["logs", failed[0].name]
    _hint(out, steps)


def _hint(out: Terminal, steps: dict[str, list[str]]) -> None:
    for label, words in steps.items():
        out.tell("hint", f"{label:9} {our_command(*words)}")


def _steps_to_land(
    repo: Repo, one: Attempt, group: str | None, has_others: bool, test: str | None = None
) -> dict[str, list[str]]:
    steps = {"see one:": ["diff", one.name]}
    if one.conflicts:
        steps["sync one:"] = ["sync", one.name]
    elif (worktree := select.live(repo, one.name)) and describe.is_on_a_remote(worktree):
        steps["push one:"] = ["push", one.name]
    elif one.attention not in reasons.NEEDS_A_PERSON:
        verb = repo.landing_verb
        steps["land one:"] = ["land", one.name, "--test", test] if test else [verb, one.name]
        if group and has_others:
            steps["land one:"].append("--discard-others")
    if group:
        steps["drop all:"] = ["rm", "--group", group, "-f"]
    return steps


def _drawbacks(attempt: Attempt) -> tuple[bool, bool]:
    return attempt.attention in reasons.NEEDS_A_PERSON, attempt.attention != "conflicts"


def _has_failed(attempt: Attempt) -> bool:
    return attempt.attention == "failed" or (attempt.state == "removed" and bool(attempt.exit_code))


def _row(attempt: Attempt) -> _Cells:
    lines = None if attempt.insertions is None else f"+{attempt.insertions} -{attempt.deletions}"
    conflicts = None if attempt.conflicts is None else len(attempt.conflicts) or "none"
    cells = {
        "NAME": attempt.name,
        "ATTENTION": attempt.attention or ("cleaned" if attempt.state == "removed" else None),
        "FILES": "?" if attempt.error else attempt.files,
        "LINES": lines,
        "TIME": text.seconds(attempt.seconds),
        "EXIT": attempt.exit_code,
        "TEST": attempt.test,
        "CONFLICTS": conflicts,
        "OVERLAPS": ", ".join(attempt.overlaps) or None,
    }
    return {title: "-" if cell is None else cell for title, cell in cells.items()}


def _style(attempt: Attempt) -> str | None:
    if attempt.state == "removed":
        return "dim"
    return "warning" if attempt.conflicts or attempt.test == "failed" else None


def _is_too_wide(rows: Sequence[_Cells]) -> bool:
    lines = text.table([list(rows[0]), *(list(row.values()) for row in rows)], None)
    return max(map(text.width, lines)) > (columns(sys.stdout) or sys.maxsize)
