"""Results, worded for people."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal, columns
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import count, our_command, shell, some

if TYPE_CHECKING:
    from git_agent_wt.actions.compare import Attempt
    from git_agent_wt.actions.exit import ExitResult
    from git_agent_wt.actions.status import Worktree
    from git_agent_wt.actions.verdict import RunResult
    from git_agent_wt.repo.repository import Repo


def changes(worktree: Worktree) -> str:
    commits, files = worktree.changes.commits, worktree.changes.files
    if worktree.landed:
        return "landed"
    if worktree.conflicts:
        return f"conflict in {some(worktree.conflicts, 1)}"
    parts = [count(commits, "commit")] if commits else []
    parts += ["? files"] if files is None else [count(files, "file")] * bool(files)
    return ", ".join(parts) or "none"


def command(worktree: Worktree) -> str:
    words = worktree.command or ()
    return words[3] if words[:3] == ("/bin/sh", "-c", "--") and len(words) == 4 else shell(*words)


def worktrees(out: Terminal, found: Sequence[Worktree]) -> None:
    if not found:
        out.tell("note", f"no worktrees; start one with: {our_command('run', '--')} CMD")
        return
    rows = [
        (
            each.name,
            each.state,
            text.age(time.time() - each.created.timestamp()),
            changes(each),
            command(each),
        )
        for each in found
    ]
    spent = [
        each.state not in ("running", "active") and changes(each) in ("none", "landed")
        for each in found
    ]
    styles = [
        "dim" if dim else "warning" if each.state in ("crashed", "missing") else None
        for each, dim in zip(found, spent, strict=True)
    ]
    out.table(("NAME", "STATE", "AGE", "CHANGES", "COMMAND"), rows, styles)
    tallies = {
        "running": sum(each.state == "running" for each in found),
        "with changes": sum(changes(each) not in ("none", "landed") for each in found),
        "landed": sum(bool(each.landed) for each in found),
    }
    out.line(
        ", ".join(
            [count(len(found), "worktree"), *(f"{n} {what}" for what, n in tallies.items() if n)]
        ),
        "dim",
    )


def worktree(out: Terminal, each: Worktree) -> None:
    behind = f" ({count(each.behind, 'commit')} ahead of this worktree)" if each.behind else ""
    facts = {
        "name": each.name,
        "state": each.state,
        "path": each.path,
        "branch": each.branch,
        "base": each.base[:12],
        "target": each.target and each.target + behind,
        "changes": changes(each),
        "created": f"{text.age(time.time() - each.created.timestamp())} ago",
        "ports": each.port and f"{each.port}-{each.port + 9}",
        "owner": each.owner,
        "group": each.group,
        "command": command(each) or None,
        "exit": each.exit_code,
    }
    for label, value in facts.items():
        if value is not None:
            out.line(f"{label:8} {value}")


def exits(
    out: Terminal,
    repo: Repo,
    results: Sequence[ExitResult],
    dry_run: bool = False,
    alone: bool = False,
    undo: Sequence[ExitResult] | None = None,
) -> None:
    """With `alone`, a refusal is left for the error to describe. `undo` limits the hint to some of them."""
    from git_agent_wt.actions.refusal import restorable

    for result in results:
        if result.outcome == "removed":
            out.line(f"{'would remove' if dry_run else 'removed'} {result.name}")
        elif result.outcome == "kept":
            out.line(
                f"{'would keep' if dry_run else 'kept'} {result.name} (branch {result.branch})"
            )
        elif not alone:
            out.line(f"{'would not remove' if dry_run else 'did not remove'} {result.name}")
            for finding in result.findings:
                out.line(f"  {finding.kind}: {finding.message}")
        if result.ignored:
            out.tell("note", f"  ignored files went to the trash with it: {some(result.ignored)}")
    undoable = [
        result.name
        for result in (results if undo is None else undo)
        if result.trash_id and not result.untouched
    ]
    if undoable:
        line = our_command("restore", undoable[0])
        out.tell("hint", f"to undo{' one' * (len(undoable) > 1)}: {line}   ({restorable(repo)})")
    if any(result.trash_id and repo.cwd.is_relative_to(result.path) for result in results):
        out.tell("hint", f"your shell is in a removed folder: {shell('cd', repo.home)}")


_ENDINGS = {
    "setup-failed": "failed in set-up",
    "timed-out": "timed out",
    "test-failed": "failed its test",
    "interrupted": "was interrupted",
}


def ending(result: RunResult) -> str | None:
    if result.ending == "failed":
        return f"failed with exit status {result.exit_code}"
    return _ENDINGS.get(result.ending or "")


def one_line(result: RunResult) -> str:
    how = (
        "crashed"
        if result.worktree.state == "crashed"
        else ending(result) or (result.ending and "succeeded")
    )
    if not result.worktree.command and not result.ending and result.outcome != "running":
        return f"{result.worktree.name}: nothing has run there"
    return " ".join(filter(None, [f"{result.worktree.name}:", how, result.marker]))


def verdict(out: Terminal, result: RunResult) -> None:
    """The marker is the last line."""
    from git_agent_wt.actions.refusal import landing

    name, how = result.worktree.name, ending(result)
    if how:
        out.tell("note", f"the run {how}")
    if result.reason:
        out.tell("note", f"it stays: {result.reason}")
    if result.ignored:
        out.tell("note", f"ignored files went to the trash: {some(result.ignored)}")
    if result.trash_id:
        if how:
            out.tell(
                "hint",
                f"to go on from there: {our_command('run', '--name', name, '--resume', '--')} CMD",
            )
        out.tell("hint", f"its work is in the trash: {our_command('restore', name)}")
    elif result.outcome == "preserved" and result.worktree.changes.files:
        out.tell("hint", f"see it:  {our_command('diff', name)}   ({changes(result.worktree)})")
        out.tell("hint", f"land it: {landing(name, result.worktree.target)}")
    out.aside(text.safe(result.marker))


def run_failure(result: RunResult) -> AgentwtError | None:
    if not result.exit_code:
        return None
    error = AgentwtError("run-failed", f"the run {ending(result)}")
    if result.ending in ("timed-out", "test-failed", "interrupted"):
        error.code = "timeout" if result.ending == "timed-out" else result.ending
    error.status = result.exit_code
    return error


def attempts(out: Terminal, found: Sequence[Attempt]) -> None:
    def shown(value: object) -> object:
        return "-" if value is None else value

    rows = [
        (
            each.name,
            "cleaned" if each.state == "removed" else each.state,
            "?" if each.error else shown(each.files),
            "-" if each.insertions is None else f"+{each.insertions} -{each.deletions}",
            text.seconds(each.seconds),
            shown(each.exit_code),
            shown(each.test),
            "-" if each.conflicts is None else len(each.conflicts) or "none",
            ", ".join(each.overlaps) or "-",
        )
        for each in found
    ]
    styles = [
        "dim"
        if each.state == "removed"
        else "warning"
        if each.conflicts or each.test == "failed"
        else None
        for each in found
    ]
    table: list[list[object]] = [
        ["NAME", "STATE", "FILES", "LINES", "TIME", "EXIT", "TEST", "CONFLICTS", "OVERLAPS"],
        *map(list, rows),
    ]

    def is_too_wide() -> bool:
        return max(map(text.width, text.table(table, None))) > (columns(sys.stdout) or sys.maxsize)

    if is_too_wide():
        for row, each in zip(table[1:], found, strict=True):
            row[-1] = len(each.overlaps) or "-"
    for title in ("STATE", "TIME", "FILES"):
        if is_too_wide():
            table = [
                [cell for cell, head in zip(row, table[0], strict=True) if head != title]
                for row in table
            ]
    out.table(list(map(str, table[0])), table[1:], styles)
    for each in found:
        if each.conflicts:
            out.line(f"{each.name} conflicts with its target in {some(each.conflicts)}")


def next_steps(out: Terminal, found: Sequence[Attempt], group: str | None) -> None:
    """The commands to copy. They name an attempt that could land, which is not to say the best one."""
    ready = [each for each in found if each.outcome == "preserved" and each.files]
    steps = {}
    if ready:
        one = min(
            ready,
            key=lambda each: (each.test == "failed", bool(each.exit_code), bool(each.conflicts)),
        )
        steps["see one:"] = ["diff", one.name]
        if one.conflicts:
            steps["sync one:"] = ["sync", one.name]
        elif one.test != "failed":
            steps["land one:"] = [
                "merge",
                one.name,
                *["--discard-others"] * bool(group and len(ready) > 1),
            ]
        if group:
            steps["drop all:"] = ["rm", "--group", group, "--force"]
    if failed := [
        each
        for each in found
        if each.test == "failed" or (each.state == "removed" and each.exit_code)
    ]:
        steps["see why one failed:"] = ["logs", failed[0].name]
    for label, words in steps.items():
        out.tell("hint", f"{label:9} {our_command(*words)}")
