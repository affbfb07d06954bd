"""The commands that show a worktree's changes, and take them to a branch, a remote or the caller."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import cleaning
from git_agent_wt.cli.terminal import Terminal, columns, error_reply, plain_reply
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.verbs.landing import (
    ApplyRequest,
    CommitRequest,
    DiffRequest,
    LandRequest,
    MergeRequest,
    PushRequest,
    SyncRequest,
)
from git_agent_wt.wording import Hint, count, our_command, shell, some

if TYPE_CHECKING:
    from git_agent_wt.landing.outcomes import LandResult
    from git_agent_wt.landing.publish import MergeResult
    from git_agent_wt.state.repository import Repo
    from git_agent_wt.status.report import Landing


# Git has explained itself. Its 1 is the answer to --exit-code, and a closed pipe is no failure.
_OUR_STATUS_FOR_GITS = {129: 2, -13: 0, 141: 0}
_NOTHING_DONE: dict[str, object] = {
    "commit": None,
    "files": None,
    "conflicts": [],
    "operation": None,
}
_LANDING_STYLES = {"landed": "good", "skipped": "dim", "held": "warning", "blocked": "warning"}
_LEAST_ROOM = 30
_NOTHING_LANDED = {**_NOTHING_DONE, "results": []}


def do_diff(out: Terminal, request: DiffRequest) -> None:
    from git_agent_wt.actions import diff

    with ExitStack() as held:
        with out.repo() as repo:
            names, flags = diff.separate_names(repo, request.words)
            if len(names) > 2:
                raise click.UsageError("diff takes at most two worktrees; paths go after --")
            between = held.enter_context(diff.sides(repo, *names))
        if out.json:
            out.reply["diff"] = diff.text(between, flags, request.paths)
            out.reply["files"] = len(diff.changed_files(between, request.paths))
        elif status := diff.show(between, flags, request.paths):
            raise click.exceptions.Exit(_OUR_STATUS_FOR_GITS.get(status, 1))


def do_merge(out: Terminal, request: MergeRequest) -> None:
    from git_agent_wt.actions.merge import merge

    request = request.replace(shell_follows=out.shell.can_move)
    out.reply = dict(_NOTHING_LANDED)
    with out.repo() as repo:
        if len(request.names) > 1:
            _merge_several(out, repo, request)
            return
        result = merge(repo, request)
        out.reply = plain_reply(result)
        _show_merge(out, repo, result, request.dry_run)
        out.hint_at_undo(result.operation)


def _merge_several(out: Terminal, repo: Repo, request: MergeRequest) -> None:
    from git_agent_wt.actions import merge

    replies: list[dict[str, object]] = []
    out.reply["merges"] = replies
    skipped = []
    conflicts: list[str] = []
    for result in merge.merge_each(repo, request):
        if isinstance(result, AgentwtError):
            skipped.append(str(result.culprit))
            conflicts += getattr(result, "paths", ())
            out.show_error(result)
            replies.append(
                {**_NOTHING_LANDED, "ok": False, "name": skipped[-1], **error_reply(result)}
            )
        else:
            _show_merge(out, repo, result, request.dry_run)
            replies.append({"ok": True, **plain_reply(result)})
    if any(reply["operation"] for reply in replies):
        out.tell("hint", Hint("to undo them, one at a time", "undo"))
    if skipped:
        raise ConflictError(f"{some(skipped)} did not land", sorted(set(conflicts)))


def _show_merge(out: Terminal, repo: Repo, result: MergeResult, dry_run: bool) -> None:
    summary = f"{result.name} into {result.target}: {count(result.files, 'file')}"
    if result.commit:
        out.line(f"merged {summary}, now at {result.commit[:7]}")
    elif result.files:
        out.line(f"would merge {summary}, no conflicts")
    else:
        out.line(f"nothing to merge: {result.name} has no changes that {result.target} lacks")
    cleaning.show_results(out, result.results, dry_run)
    for each in result.results:
        if each.name == result.name and each.outcome == "refused":
            removing = our_command("rm", each.name)
            if repo.caller == each.path:
                removing = f"{shell('cd', repo.home)} && {removing}"
            out.tell("hint", f"once that is settled, remove it: {removing}")


def do_land(out: Terminal, request: LandRequest) -> None:
    from git_agent_wt.landing.land import land

    out.reply = {"landings": [], "operation": None, "test_runs": 0, "flaky": False}
    result = out.perform(land, request.replace(shell_follows=out.shell.can_move))
    show_landings(out, result, request.dry_run, request.to_repeat())


def show_landings(
    out: Terminal, result: LandResult, dry_run: bool = False, options: Sequence[str] = ()
) -> None:
    """Prints a line for each worktree and one for the whole, and raises if any has stayed."""
    failed = next((each for each in result.stayed if each.output), None)
    if failed and not out.json:
        whose = result.target if result.target_fails else failed.name
        out.tell("note", f"the end of the output for {whose}:")
        out.tell("output", "\n".join(f"  {line}" for line in str(failed.output).split("\n")))
    width = max((len(each.name) for each in result.landings), default=0)
    for each in result.landings:
        _show_landing(out, each, width, dry_run)
    out.line(_summary(result, dry_run))
    landed = {each.name for each in result.landings if each.outcome == "landed"}
    notable = [each for each in result.results if each.name not in landed or each.findings]
    cleaning.show_results(out, notable, dry_run)
    if result.flaky:
        out.tell("warning", "the test is flaky: it failed and then passed on the same files")
    if len(result.operations) > 1:
        undoing = "; ".join(our_command("undo", each) for each in reversed(result.operations))
        out.tell("hint", f"the repairs landed separately, so to undo it all: {undoing}")
    else:
        out.hint_at_undo(result.operation)
    if result.target_fails:
        message = (
            f"the test fails on {result.target} itself, so nothing landed and nobody is blamed"
        )
        if in_the_way := next((each.why or "" for each in result.stayed), "").partition("; ")[2]:
            message = f"{message}; {in_the_way}"
        hint = Hint(f"mend {result.target}, or land the fix alone", "land", [*options, "NAME"])
        raise AgentwtError("target-fails", message, hint)
    if result.stayed:
        out.quiet_failure = True
        names = some([each.name for each in result.stayed])
        raise AgentwtError("not-landed", f"{names} did not land")


def _show_landing(out: Terminal, landing: Landing, width: int, dry_run: bool) -> None:
    """On a screen the reason wraps in its column. The command stays in one piece, to be copied."""
    import textwrap

    outcome = "would land" if dry_run and landing.outcome == "landed" else landing.outcome
    start = f"{landing.name:{width}}  {outcome:{10 if dry_run else 9}}  "
    screen = columns(sys.stdout) or sys.maxsize
    room = max(screen - len(start), _LEAST_ROOM)
    rounds = f"after {count(landing.fix_rounds, 'round')} of repair" if landing.fix_rounds else ""
    reason = textwrap.wrap(
        landing.why or rounds, room, break_long_words=False, break_on_hyphens=False
    )
    for words in reason or [""]:
        out.line(f"{start}{words}".rstrip(), _LANDING_STYLES.get(landing.outcome, "error"))
        start = " " * len(start)
    if landing.hint:
        step = f"next: {landing.hint}"
        out.line(f"{start if len(step) <= room else '  '}{step}", "dim")


def _summary(result: LandResult, dry_run: bool) -> str:
    landed = sum(each.outcome == "landed" for each in result.landings)
    if not landed and not result.stayed:
        return "nothing to land"
    verb = "would land" if dry_run else "landed"
    where = f"{result.target}, now at {result.commit[:7]}" if result.commit else result.target
    runs = count(result.test_runs, "test run")
    return f"{verb} {landed} of {landed + len(result.stayed)} on {where} ({runs})"


def do_apply(out: Terminal, request: ApplyRequest) -> None:
    from git_agent_wt.actions.apply import apply

    out.reply = dict(_NOTHING_LANDED)
    result = out.perform(apply, request)
    if result.files:
        out.line(f"applied {result.name}: {count(result.files, 'file')} changed, nothing staged")
    else:
        out.line(f"your checkout already has everything in {result.name}")
    out.hint_at_undo(result.operation)


def do_sync(out: Terminal, request: SyncRequest) -> None:
    from git_agent_wt.actions import sync

    out.reply = dict(_NOTHING_DONE)
    with out.repo() as repo:
        result = sync.sync(repo, request)
        out.reply = plain_reply(result)
        if result.conflicts:
            raise sync.conflict_error(repo, result)
    files = count(result.files or 0, "file")
    if not result.commit:
        out.line(f"{result.name} already has all of {result.source}")
    elif request.rebase:
        out.line(f"rebased {result.name} onto {result.source}: {files}")
    else:
        out.line(f"merged {result.source} into {result.name}: {files}")
    out.hint_at_undo(result.operation)


def do_commit(out: Terminal, request: CommitRequest) -> None:
    from git_agent_wt.actions.push import commit

    result = out.perform(commit, request)
    if result.commit:
        out.line(f"committed {count(result.files, 'file')} in {result.name} as {result.commit[:7]}")
    else:
        out.line(f"nothing to commit in {result.name}")
    out.hint_at_undo(result.operation)


def do_push(out: Terminal, request: PushRequest) -> None:
    from git_agent_wt.actions.push import push

    result = out.perform(push, request)
    renamed = "" if result.remote_branch == result.branch else f" as {result.remote_branch}"
    what = f"{result.branch} to {result.remote}{renamed}"
    committed = f", with {count(result.files, 'file')} newly committed" if result.files else ""
    out.line(f"{'would push' if request.dry_run else 'pushed'} {what}{committed}")
    for each in result.commits if request.dry_run else ():
        whose = "" if each.whose == "own" else " (not its own)"
        out.line(f"  {each.commit[:7]} {each.subject}{whose}")
    if result.url:
        out.line(
            f"{'the pull request is at' if result.opened else 'open a pull request at'} {result.url}"
        )
