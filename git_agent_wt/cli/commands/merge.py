"""`git agentwt merge`."""

from __future__ import annotations

from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count, our_command, shell


@command("merge")
@options.name
@click.option("--into", metavar="BRANCH", help="Land on this branch instead of its target.")
@options.flag("--squash", help="Land everything as one commit.")
@options.message
@options.test
@options.keep
@options.flag("--discard-others", help="Then remove the finished attempts of its group.")
@options.dry_run
@options.owner
def merge(out: Terminal, name: str | None, owner: str | None, **given: Any) -> None:
    """Land all of a worktree's changes, committed or not, on the branch that it was made from,
    then remove it. A conflict, or a test that fails on the merged result, changes nothing."""
    from git_agent_wt.actions import merge
    from git_agent_wt.cli.render import exits
    from git_agent_wt.guard.inspection import Caller
    from git_agent_wt.lifecycle import select

    out.reply = {"commit": None, "files": None, "conflicts": [], "results": []}
    with out.repo() as repo:
        worktree = select.one(repo, name)
        name = worktree.name
        result = merge.merge(repo, name, merge.MergeOptions(**given), Caller(owner))
        out.reply = plain_reply(result)
        summary = f"{name} into {result.target}: {count(result.files, 'file')}"
        if not result.files:
            out.line(f"nothing to merge: {name} has no changes that {result.target} lacks")
        elif result.commit:
            out.line(f"merged {summary}, now at {result.commit[:7]}")
        else:
            out.line(f"would merge {summary}, no conflicts")
        others = [each for each in result.results if each.name != name]
        exits.lines(out, result.results, given["dry_run"])
        exits.hint_at_restore(out, repo, others)
        exits.hint_if_shell_is_stranded(out, repo, result.results)
        if any(each.outcome == "refused" and each not in others for each in result.results):
            removing = our_command("rm", name)
            if repo.caller == worktree.folder:
                removing = f"{shell('cd', repo.home)} && {removing}"
            out.tell("hint", f"once that is settled, remove it: {removing}")
