"""Gives a caller the worktree that it asked for: a resumed one, or a new one.

This is the one way that a worktree is made: register, check out, copy and link, set up.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import lineage, records, registry
from git_agent_wt.state.records import Claim, Lineage, Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.verbs.options import Starting
from git_agent_wt.wording import Hint
from git_agent_wt.workspace import advice, checkout, packages, places, setup
from git_agent_wt.worktrees import locking, name_clashes, recover, session, starting
from git_agent_wt.worktrees.starting import Request, StartPoint

if TYPE_CHECKING:
    from git_agent_wt.worktrees.borrowing import Borrowed
    from git_agent_wt.worktrees.forks import Fork


def create(repo: Repo, request: Request, claim: Claim, defer_setup: bool) -> Worktree:
    """Makes the worktree, or leaves nothing. The caller holds the name's lock."""
    point = request.point or starting.point_of(repo, request.start)
    worktree = Worktree(repo, claim.put_on(new_record(repo, request, point)))
    make(worktree, request.start, point, defer_setup)
    return worktree


def make(worktree: Worktree, start: Starting, point: StartPoint, defer_setup: bool) -> None:
    """Gives a new or planned worktree its branch and its files."""
    repo = worktree.repo
    sparse = start.sparse or repo.config.sparse
    if point.borrowed:
        name_clashes.require_free(worktree)
    else:
        name_clashes.require_free_for_new_branch(worktree, start.base)
    is_alone = not worktree.record.group and not worktree.is_planned
    counting = advice.start_counting_changes(repo, start, point.target) if is_alone else None
    try:
        others = _register(worktree, point.borrowed)
        _note_lineage(worktree, point, others)
        check_out = point.fork.check_out if point.fork else checkout.fill
        check_out(worktree, sparse)
        worktree.note_checkout()
        copies = _copy_and_link(worktree)
    except BaseException:
        if worktree.reloaded():
            recover.roll_back(worktree, handed_out=False)
        raise
    _run_hook_and_setup(worktree, copies, defer_setup or bool(point.fork))
    if point.fork:
        _go_on_from(point.fork, worktree, defer_setup)
    advice.advise(worktree)
    advice.say_what_stayed_behind(repo, counting)
    worktree.finish()


def new_record(repo: Repo, request: Request, point: StartPoint) -> Record:
    """The worktree as it will be, not yet stored."""
    branch = point.borrowed.name if point.borrowed else request.start.branch
    record = Record(
        id=f"agentwt-{files.token()}",
        name=request.name,
        path=records.stored_path(repo, repo.root / names.folder(request.name)),
        branch=branch or names.branch(repo.config.branch_prefix, request.name),
        borrows_branch=bool(point.borrowed),
        base=point.base,
        target=point.target,
        carried=point.carried,
        scratch=point.scratch,
        created=time.time(),
        used=time.time(),
        owes_setup=setup.is_configured(repo),
    )
    return point.fork.put_on(record) if point.fork else record


def _register(worktree: Worktree, borrowed: Borrowed | None) -> list[Worktree]:
    """Returns the worktrees that there were before it."""
    repo = worktree.repo
    with repo.lock_registry():
        places.hide_root(repo)
        recover.note_location(repo)
        others = Worktree.load_all(repo)
        worktree.begin("creating", places.allocate_ports(repo, others))
        creations = [f"create {worktree.base_ref} {worktree.base}"]
        if borrowed:
            borrowed.take(repo)
        else:
            creations.append(f"create {worktree.ref} {worktree.first_commit}")
        repo.git.update_refs("enter", *creations)
        registry.add(worktree)
    return others


def _note_lineage(worktree: Worktree, point: StartPoint, others: list[Worktree]) -> None:
    """Stores what lies below a new worktree."""
    if point.fork:
        point.fork.join_stack(worktree, lineage_at(point, others))
    elif not worktree.record.is_planned:
        worktree.note_lineage(lineage_at(point, others))


def lineage_at(point: StartPoint, others: Sequence[Worktree]) -> Lineage:
    """What lies below a worktree that starts there."""
    below = [each for each in others if each.branch == point.target]
    return lineage.on_top_of(below[0]) if below else Lineage(start=point.ref)


def _copy_and_link(worktree: Worktree) -> list[str] | None:
    """Provides the ignored files. Returns the copies, or None if the project asks for nothing."""
    repo = worktree.repo
    if not setup.has_includes(repo) and not repo.config.link:
        return None
    from git_agent_wt.workspace import includes

    includes.link(worktree)
    return includes.copy(worktree)


def _run_hook_and_setup(worktree: Worktree, copies: list[str] | None, defer_setup: bool) -> None:
    """Runs other people's code, so from here on a failure goes through the trash."""
    runs_setup = worktree.record.owes_setup and not defer_setup
    left_files = False
    try:
        has_hook = setup.post_checkout(worktree)
        failure = setup.run_if_owed(worktree) if runs_setup else None
        if not worktree.record.owes_setup:
            packages.link(worktree)
        if has_hook or runs_setup or copies is not None:
            from git_agent_wt.workspace import setup_output

            left_files = setup_output.remember(worktree, copies or [], failed=bool(failure))
    except BaseException:
        recover.roll_back(worktree, handed_out=True)
        raise
    if failure:
        raise _discard_after_failure(worktree, failure, left_files)


def _go_on_from(fork: Fork, worktree: Worktree, defer_setup: bool) -> None:
    """The snapshot's files come before set-up, which may depend on them, and count as work."""
    try:
        fork.add_work(worktree)
        failure = None if defer_setup else setup.run_if_owed(worktree)
    except BaseException:
        recover.roll_back(worktree, handed_out=True)
        raise
    if failure:
        raise _discard_after_failure(worktree, failure, left_files=True)
    packages.link(worktree)


def _discard_after_failure(
    worktree: Worktree, failure: AgentwtError, left_files: bool
) -> AgentwtError:
    from git_agent_wt.worktrees import remove

    removed = remove.remove(worktree, remove.REGARDLESS, "failed")
    hints = []
    if left_files or not removed.untouched:
        hints.append(Hint("to see what it left", "restore", [worktree.name]))
    error = AgentwtError("setup-failed", failure.message, *hints)
    error.setting = failure.setting
    return error


class Obtained(NamedTuple):
    """A worktree that is now the caller's."""

    worktree: Worktree
    resumed: bool = False
    was_entered: bool = False
    """The worktree was its owner's already, before it was resumed."""


def obtain(repo: Repo, request: Request, claim: Claim, defer_setup: bool = False) -> Obtained:
    """Resumes or creates the worktree. It bears the claim from the moment that others can see it.

    With `defer_setup`, a new worktree still owes its set-up.
    """
    with locking.name(repo, request.name) as existing:
        if not (request.point and request.point.scratch):  # a dry run makes one too
            session.schedule_gc(repo)
        if request.start.resume:
            if resumed := _resume(repo, request, claim, existing):
                return resumed
            note = f"there is no '{request.name}' to resume, so it is made anew"
            repo.reporter.tell("note", note)
        return Obtained(create(repo, request, claim, defer_setup))


def _resume(
    repo: Repo, request: Request, claim: Claim, existing: Worktree | None
) -> Obtained | None:
    from git_agent_wt.guard import leases
    from git_agent_wt.worktrees import bring_back

    if existing:
        worktree = bring_back.resume_existing(existing, claim.owner)
    elif trashed := bring_back.resume_trashed(repo, request.name, claim.owner):
        worktree = trashed
    else:
        return None
    advice.advise(worktree)
    if starting.shapes_a_new_worktree(request.start):
        note = f"'{request.name}' is reused as it is: the options for a new worktree do not apply"
        repo.reporter.tell("note", note)
    was_entered = worktree.record.state == "active" and bool(leases.owner_of(worktree))
    worktree.resume(claim)
    return Obtained(worktree, resumed=True, was_entered=was_entered)
