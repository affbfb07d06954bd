"""`enter`: the one way that a worktree is made."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from git_agent_wt.actions import background, origin, recovery, session, status
from git_agent_wt.actions.origin import Origin
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import config, files, names, records, registry
from git_agent_wt.repo.git import Call
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import LOOKING
from git_agent_wt.wording import count, our_command, shell
from git_agent_wt.workspace import checkout, ports, setup


class Start(NamedTuple):
    """The options that `enter`, `run` and `fanout` share."""

    base: str | None = None
    pr: int | None = None
    branch: str | None = None
    carry: bool = False
    sparse: Sequence[str] = ()
    resume: bool = False
    owner: str | None = None


class Entered(NamedTuple):
    record: Record
    previous: Record | None
    """What a resumed worktree was before."""


def enter(repo: Repo, name: str | None, start: Start) -> status.Worktree:
    record, previous = obtain(repo, name, start, {"state": "active"}, begin_at(repo, name, start))
    return status.describe(repo, record) if previous else status.fresh(repo, record)


def begin_at(repo: Repo, name: str | None, start: Start) -> Origin | None:
    """Checks the request before anything is written. With `--resume`, an origin may not be needed."""
    if name is not None:
        names.check(name)
    elif start.resume:
        raise AgentwtError(
            "usage",
            "--resume needs the worktree's name: enter NAME --resume, or run --name NAME --resume",
        )
    if start.branch is not None:
        names.check(start.branch, "branch")
    return None if start.resume else origin.resolve(repo, start.base, start.pr, start.carry)


def obtain(
    repo: Repo,
    name: str | None,
    start: Start,
    fields: Mapping[str, Any],
    begin: Origin | None,
    set_up: bool = True,
) -> Entered:
    """A new or resumed worktree, whose record has `fields` from the first moment that others can see it.
    Without `set_up`, a new one's `agentwt.setup` is left to the caller."""
    name = name or names.generate()
    fields = {"owner": start.owner or None, **fields}
    with session.locked(repo, name) as previous:
        background.schedule_gc(repo)
        if start.resume:
            from git_agent_wt.actions import restore

            if previous := restore.for_resuming(repo, name, previous, start.owner):
                setup.advise(repo, previous)
                if start.base or start.pr or start.branch or start.carry or start.sparse:
                    repo.reporter.tell(
                        "note",
                        f"'{name}' is reused as it is: the options for a new worktree do not apply",
                    )
                resumed = Record(**{**previous._asdict(), **fields, "used": time.time()})
                stays_kept = resumed.keep or previous.keep or previous.state == "kept"
                return Entered(records.save(repo, resumed._replace(keep=stays_kept)), previous)
            repo.reporter.tell("note", f"there is no '{name}' to resume, so it is made anew")
        begin = begin or origin.resolve(repo, start.base, start.pr, start.carry)
        fields = {**fields, "owes_setup": not set_up and bool(repo.config.setup)}
        return Entered(_create(repo, name, begin, start, fields), None)


def _create(
    repo: Repo, name: str, begin: Origin, start: Start, fields: Mapping[str, Any]
) -> Record:
    sparse = _sparse_folders(repo, start)
    record = Record(
        id=f"agentwt-{files.token()}",
        name=name,
        path=records.stored_path(repo, repo.root / names.folder(name)),
        branch=start.branch or repo.config.branch_prefix + name,
        created=time.time(),
        used=time.time(),
        intent="creating",
        **begin._asdict(),
        **fields,
    )
    require_free(repo, record)
    _check_upstream(repo, record)
    hide_root(repo)
    staying = _start_counting(repo) if not start.carry and not record.group else None
    try:
        record = _register(repo, record)
        checkout.fill(repo, record, sparse)
        copies = _furnish(repo, record)
    except BaseException:
        if records.load(repo, name):
            recovery.roll_back(repo, record, handed_out=False)
        raise
    _set_up(repo, record, copies, () if record.owes_setup else repo.config.setup)
    setup.advise(repo, record)
    if staying and (left := len(staying.wait().fields)):
        repo.reporter.tell(
            "note", f"{count(left, 'uncommitted change')} stayed behind (--carry takes them along)"
        )
    return records.save(repo, record._replace(intent=None))


def _sparse_folders(repo: Repo, start: Start) -> Sequence[str]:
    try:
        return [config.inner_path(folder) for folder in start.sparse] or repo.config.sparse
    except ValueError as error:
        raise AgentwtError("usage", f"--sparse takes {error}") from None


def require_free(
    repo: Repo, record: Record, branch_may_exist: bool = False, hint: str = ""
) -> None:
    """Refuses whatever some file system or git would take for the same name."""
    folder, key = record.folder(repo), names.key(record.name)
    for other in records.folder_names(repo):
        if names.folded(other) == key and other == folder.name:
            message = f"worktree '{record.name}' already exists" + f", as {other}" * (
                other != record.name
            )
            raise AgentwtError(
                "name-taken", message, hint or "choose another name, or reuse it with --resume"
            )
        if names.folded(other) == key:
            message = f"'{record.name}' differs from worktree '{other}' only in letter case or Unicode form"
            raise AgentwtError("name-taken", message, hint or "choose another name")
    for other in files.names_in(folder.parent):
        if names.folded(other) == key:
            raise AgentwtError(
                "name-taken",
                f"{folder.parent / other} already exists",
                hint or "choose another name",
            )
    wanted = names.folded(record.branch)
    for ref in repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").lines:
        other = names.folded(ref)
        if ref == record.branch and branch_may_exist:
            continue
        if files.is_within(other, wanted) or files.is_within(wanted, other):
            clash = (
                "already exists" if ref == record.branch else f"is in the way of '{record.branch}'"
            )
            raise AgentwtError(
                "name-taken", f"branch '{ref}' {clash}", hint or "choose another name, or --branch"
            )


def _check_upstream(repo: Repo, record: Record) -> None:
    """A removed branch's settings stay, since we write no shared config. A bare `git push` would follow them."""
    if upstream := repo.config.get(f"branch.{record.branch}.merge"):
        message = f"an earlier branch '{record.branch}' has left its upstream, {upstream}, in git's config"
        hint = f"drop that: {shell('git', 'config', '--remove-section', f'branch.{record.branch}')}"
        if upstream != record.ref:
            raise AgentwtError("name-taken", message, hint)
        repo.reporter.tell("warning", f"{message}; {hint}")


def root_to_hide(repo: Repo) -> str | None:
    """The root's path in the main checkout, if it lies there."""
    if (
        files.is_within(repo.root, repo.common)
        or not repo.main
        or not files.is_within(repo.root, repo.main)
    ):
        return None
    root, git = os.path.relpath(repo.root, repo.main), repo.git.with_env(GIT_LITERAL_PATHSPECS="1")
    # Hiding it would hide the user's new files there too. A placeholder such as .gitkeep is no sign of those.
    if repo.config.root and any(
        os.path.basename(path)[0] != "." for path in git("ls-files", "-z", "--", root).fields
    ):
        raise AgentwtError(
            "bad-config",
            f"agentwt.root is {root}, which holds tracked files; give it its own folder",
        )
    return root


def hide_root(repo: Repo) -> None:
    if root := root_to_hide(repo):
        with repo.lock_registry():
            registry.exclude(repo, registry.literal_pattern(root) + "/")


def _start_counting(repo: Repo) -> Call | None:
    git = repo.caller_git.with_env(GIT_OPTIONAL_LOCKS="0", **{LOOKING: "1"})
    return (
        git.start("status", "--porcelain", "-z", "--no-renames", "-unormal", ok=None)
        if repo.caller
        else None
    )


def _register(repo: Repo, record: Record) -> Record:
    with repo.lock_registry():
        recovery.note_location(repo)
        record = records.save(repo, record._replace(port=ports.allocate(repo)))
        creations = (f"create {ref} {record.base}" for ref in (record.ref, record.base_ref))
        repo.git.update_refs("enter", *creations)
        registry.add(repo, record)
    return record


def _furnish(repo: Repo, record: Record) -> list[str] | None:
    """The copies that were placed, or None if nothing at all was."""
    if not repo.config.link and not (repo.source and (repo.source / ".worktreeinclude").exists()):
        return None
    from git_agent_wt.workspace import includes

    includes.link(repo, record)
    return includes.copy(repo, record)


def _set_up(repo: Repo, record: Record, copies: list[str] | None, commands: Sequence[str]) -> None:
    """Other people's code runs from here on, so a failure goes through the trash."""
    try:
        has_hook = setup.post_checkout(repo, record)
        failure = setup.run_each(repo, record, "agentwt.setup", commands)
        has_left_some = False
        if has_hook or commands or copies is not None:
            from git_agent_wt.workspace import setup_output

            has_left_some = setup_output.remember(repo, record, copies or [], bool(failure))
    except BaseException:
        recovery.roll_back(repo, record, handed_out=True)
        raise
    if failure:
        from git_agent_wt.actions import exit

        gone = exit.remove(repo, record, exit.REGARDLESS, "failed")
        hints = [f"to see what it left: {our_command('restore', record.name)}"] * (
            has_left_some or not gone.untouched
        )
        raise AgentwtError("setup-failed", failure, *hints)
