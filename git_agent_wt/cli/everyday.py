"""The everyday commands: run an agent, look at what it made, land it or drop it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from git_agent_wt.cli import options, render
from git_agent_wt.cli.commands import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count, our_command, shell

_TAKE_A_VALUE = (
    *(
        "-S",
        "-G",
        "-O",
        "-I",
        "-l",
        "--diff-filter",
        "--diff-algorithm",
        "--output",
        "--word-diff-regex",
        "--anchored",
    ),
    *(
        "--src-prefix",
        "--dst-prefix",
        "--line-prefix",
        "--stat-width",
        "--ignore-matching-lines",
        "--find-object",
    ),
)


@command("run", "Run a command in a new worktree", "-- claude", allow_interspersed_args=False)
@click.option("--name", metavar="NAME", help="The worktree's name, instead of a made-up one.")
@options.start
@options.running
@options.command
def run(out: Terminal, name: str | None, command: Sequence[str], **given: Any) -> None:
    """Run CMD in a new worktree. The worktree is preserved if CMD changes something and succeeds or is
    interrupted. Otherwise it is cleaned up, and any work goes to the trash."""
    from git_agent_wt.actions import run
    from git_agent_wt.workspace.supervisor import Relay, inherited_descriptors

    streams = run.Streams(stdout=2 if out.json else None, others=inherited_descriptors())
    with out.repo() as repo:
        start, how = options.start_of(given), options.run_options_of(given)
        job = run.prepare(repo, command, name, start, how, given["group"], detached=given["detach"])
        if given["detach"]:
            out.reply = plain_reply(run.detach(repo, job))
            out.line(job.record.name)
            out.tell("hint", f"follow it: {our_command('logs', job.record.name, '--follow')}")
            return
        with Relay() as relay, job.lease:
            result = run.run(repo, job, streams, relay, on_end=lambda: out.aside(""))
            render.verdict(out, result)
    out.reply, out.quiet_failure = plain_reply(result), True
    if error := render.run_failure(result):
        raise error


@command("list", "Show all worktrees")
def list_(out: Terminal) -> None:
    """Show each worktree's state, age, changes and command. Those that hold nothing new are dimmed."""
    from git_agent_wt.actions import status

    with out.repo() as repo:
        out.reply["worktrees"] = found = status.list_worktrees(repo)
    render.worktrees(out, found)


@command(
    "diff", "Show a worktree's changes", "redis --stat", splits=True, ignore_unknown_options=True
)
@click.argument(
    "words",
    nargs=-1,
    type=click.UNPROCESSED,
    metavar="[NAME [OTHER]] [GIT-DIFF-OPTION]... [-- PATH...]",
)
def diff(out: Terminal, words: Sequence[str]) -> None:
    """Show all of a worktree's changes, committed or not, or how OTHER differs from it."""
    from git_agent_wt.actions import diff, session

    is_name = [
        not word.startswith("-") and before not in _TAKE_A_VALUE
        for before, word in zip(("", *words), words, strict=False)
    ]
    names = [word for word, keep in zip(words, is_name, strict=True) if keep]
    flags = [word for word, keep in zip(words, is_name, strict=True) if not keep]
    paths = click.get_current_context().meta.get("after", [])
    if len(names) > 2:
        raise click.UsageError("diff takes at most two worktrees; paths go after --")
    with out.repo() as repo:
        other = session.find(repo, names[1]) if names[1:] else None
        between = diff.sides(repo, session.find(repo, names[0] if names else None), other)
    if out.json:
        out.reply = {
            "diff": diff.text(repo, between, flags, paths),
            "files": len(diff.changed(repo, between, paths)),
        }
    elif status := diff.show(repo, between, flags, paths):
        # Git has explained itself. 1 is its answer to --exit-code, and 129 a wrong option.
        raise click.exceptions.Exit({129: 2, -13: 0, 141: 0}.get(status, 1))


@command("merge", "Land a worktree's changes", "redis --squash")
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
    """Land all of a worktree's changes, committed or not, on the branch that it was made from, then remove
    it. A conflict, or a test that fails on the merged result, changes nothing."""
    from git_agent_wt.actions import merge, session
    from git_agent_wt.guard.inspection import Caller

    out.reply = {"commit": None, "files": None, "conflicts": [], "results": []}
    with out.repo() as repo:
        record = session.find(repo, name)
        result = merge.merge(repo, record, merge.MergeOptions(**given), Caller(owner))
        out.reply = plain_reply(result)
        if not result.files:
            out.line(f"nothing to merge: {record.name} has no changes that {result.target} lacks")
        elif result.commit:
            out.line(
                f"merged {record.name} into {result.target}: {count(result.files, 'file')}, now at {result.commit[:7]}"
            )
        else:
            out.line(
                f"would merge {record.name} into {result.target}: {count(result.files, 'file')}, no conflicts"
            )
        others = [each for each in result.results if each.name != record.name]
        render.exits(out, repo, result.results, given["dry_run"], undo=others)
        if any(each.outcome == "refused" and each not in others for each in result.results):
            leaving = f"{shell('cd', repo.home)} && " * (repo.caller == record.folder(repo))
            out.tell(
                "hint",
                f"once that is settled, remove it: {leaving}{our_command('rm', record.name)}",
            )


@command("rm", "Remove, unless work would be lost", "redis")
@options.names
@options.removing
def rm(out: Terminal, **given: Any) -> None:
    """Remove worktrees and their branches, unless that would lose work. Every removal can be undone with
    restore. The same as exit --remove."""
    leave(out, removing=True, **given)


def leave(out: Terminal, removing: bool, names: Sequence[str], **given: Any) -> None:
    from git_agent_wt.actions import exit, refusal
    from git_agent_wt.guard import findings
    from git_agent_wt.guard.inspection import Caller

    allow = findings.overridden(given["force"], given["allow"], given["no_verify"])
    policy = exit.Policy(
        allow, Caller(given["owner"], keeps_branch=given["keep_branch"]), given["dry_run"]
    )
    with out.repo() as repo:
        # Running a removal again is how an interrupted one is finished.
        done = [
            repo.finished_removals[name]
            for name in names
            if name in repo.finished_removals and removing
        ]
        rest = [name for name in names if not removing or name not in repo.finished_removals]
        chosen = (
            exit.select(repo, rest, given["everything"], given["group"], given["older_than"])
            if rest or not done
            else []
        )
        results = [exit.finished(repo, each) for each in done] + exit.exit_each(
            repo, chosen, removing, policy
        )
        out.reply["results"] = results
        render.exits(out, repo, results, policy.dry_run, alone=len(results) == 1)
        if not results:
            out.tell("note", "no worktree matches")
        if error := refusal.error_for(repo, results, removing, policy):
            out.listed_findings = len(results) > 1
            raise error


@command("restore", "Undo a removal", "redis")
@click.argument("name", metavar="NAME|ID")
@click.option("--as", "new_name", metavar="NAME", help="Restore it under another name.")
@options.owner
def restore(out: Terminal, name: str, new_name: str | None, owner: str | None) -> None:
    """Bring back a removed worktree with its files, commits, index and any paused operation, or rebuild
    one whose folder is missing. Prints its path."""
    from git_agent_wt.actions import restore

    with out.repo() as repo:
        out.reply["worktree"] = worktree = restore.restore(repo, name, new_name, owner)
    out.path(worktree.path)
