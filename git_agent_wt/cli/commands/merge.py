"""`git agentwt merge`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, error_reply, plain_reply
from git_agent_wt.wording import count, our_command, shell, some

if TYPE_CHECKING:
    from git_agent_wt.actions.merge import MergeOptions
    from git_agent_wt.guard.inspection import Caller
    from git_agent_wt.landing.result import MergeResult
    from git_agent_wt.state.repository import Repo

_NOTHING_LANDED: dict[str, object] = {
    "commit": None,
    "files": None,
    "conflicts": [],
    "results": [],
    "operation": None,
}


@command("merge")
@options.names
@click.option("--into", metavar="BRANCH", help="Land on this branch instead of its target.")
@options.rebase
@options.flag("--no-rebase", help="Merge, whatever agentwt.mergeStyle says.")
@options.flag("--squash", help="Land everything as one commit.")
@options.message
@options.test
@options.keep
@options.flag("--discard-others", help="Then remove the finished attempts of its group.")
@options.dry_run
@options.owner
def merge(
    out: Terminal,
    names: Sequence[str],
    owner: str | None,
    rebase: bool,
    no_rebase: bool,
    **given: Any,
) -> None:
    """Land all of a worktree's changes, committed or not, on the branch that it was made from,
    then remove it. A conflict, or a test that fails on the merged result, changes nothing.
    Several land in order."""
    from git_agent_wt.actions import merge
    from git_agent_wt.guard.inspection import Caller

    if rebase and no_rebase:
        raise click.UsageError("give --rebase or --no-rebase, but not both")
    how = merge.MergeOptions(**given, rebase=rebase if rebase or no_rebase else None)
    how = how._replace(shell_follows=out.shell.can_move)
    caller = Caller(owner)
    out.reply = dict(_NOTHING_LANDED)
    with out.repo() as repo:
        if len(names) > 1:
            _merge_several(out, repo, names, how, caller)
            return
        result = merge.merge(repo, names[0] if names else None, how, caller)
        out.reply = plain_reply(result)
        _show(out, repo, result, how.dry_run)
        out.hint_at_undo(result.operation)


def _merge_several(
    out: Terminal, repo: Repo, names: Sequence[str], how: MergeOptions, caller: Caller
) -> None:
    from git_agent_wt.actions import merge
    from git_agent_wt.errors import ConflictError

    replies: list[dict[str, object]] = []
    out.reply["merges"] = replies
    skipped = []
    conflicts: list[str] = []
    for result in merge.merge_each(repo, names, how, caller):
        if isinstance(result, merge.Skipped):
            skipped.append(result.name)
            conflicts += getattr(result.error, "paths", ())
            out.show_error(result.error)
            replies.append(
                {**_NOTHING_LANDED, "ok": False, "name": result.name, **error_reply(result.error)}
            )
        else:
            _show(out, repo, result, how.dry_run)
            replies.append({"ok": True, **plain_reply(result)})
    if any(reply["operation"] for reply in replies):
        out.tell("hint", f"to undo them, one at a time: {our_command('undo')}")
    if skipped:
        raise ConflictError(f"{some(skipped)} did not land", sorted(set(conflicts)))


def _show(out: Terminal, repo: Repo, result: MergeResult, dry_run: bool) -> None:
    from git_agent_wt.cli.render import exits

    summary = f"{result.name} into {result.target}: {count(result.files, 'file')}"
    if result.commit:
        out.line(f"merged {summary}, now at {result.commit[:7]}")
    elif result.files:
        out.line(f"would merge {summary}, no conflicts")
    else:
        out.line(f"nothing to merge: {result.name} has no changes that {result.target} lacks")
    exits.lines(out, result.results, dry_run)
    for each in result.results:
        if each.name == result.name and each.outcome == "refused":
            removing = our_command("rm", each.name)
            if repo.caller == each.path:
                removing = f"{shell('cd', repo.home)} && {removing}"
            out.tell("hint", f"once that is settled, remove it: {removing}")
