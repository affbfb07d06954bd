"""A sync: plans what a worktree has once it takes a commit in, and has the writer put that there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from git_agent_wt.changes import changelogs, own_changes, trials
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import from_tree, journal, recording, room, writer
from git_agent_wt.history.edits import DETACHED, Place, Side, head_ref
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import build, checks, committing, messages, replay
from git_agent_wt.landing import work as works
from git_agent_wt.landing.explain import sync_hint
from git_agent_wt.landing.hook_checkout import Draft, Onto
from git_agent_wt.landing.work import Work
from git_agent_wt.state import git_hooks, provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import SyncRequest
from git_agent_wt.wording import some
from git_agent_wt.workspace import checkout


@dataclass(frozen=True)
class Synced:
    """What a sync did. With conflicts, a merge is now paused in the worktree."""

    commit: str | None
    """The worktree's new HEAD; None if nothing was brought in."""
    files: int | None
    conflicts: tuple[str, ...]
    name: str
    source: str
    operation: str | None


def bring_in(
    worktree: Worktree,
    source: Source | None,
    request: SyncRequest,
    by: str | None,
    pushed: Pushed | None = None,
    is_repair: bool = False,
) -> Synced:
    """Commits the work, and merges or rebases, as an operation of `by`. The caller holds the worktree."""
    repo = worktree.repo
    work = works.take(worktree, "synced", Caller(request.owner))
    worktree.touch()
    if is_repair:
        work = work.described()._replace(is_interim=not worktree.record.branch_stays)
    elif not request.message:
        work = work.described_for_others()
    with recording.recorded(repo, journal.new_entry("sync", [worktree], by)) as operation:
        synced = _sync(operation, work, source, request, pushed, is_repair)
        checkout.follow_submodules(worktree, work.staged.head)
    if work.uncommitted:
        repo.reporter.tell("note", f"committed {committing.describe(work)}")
    if synced.commit and not request.rebase:
        git_hooks.notify(worktree, worktree.git, "post-merge", "0")
    return synced


def _sync(
    operation: Operation,
    work: Work,
    source: Source | None,
    request: SyncRequest,
    pushed: Pushed | None,
    is_repair: bool,
) -> Synced:
    worktree = work.worktree
    head = work.staged.head
    message = request.message
    if work.needs_commit:
        head, message = committing.commit(operation, work, message), None
    onto = Onto(head_ref(work.staged.status.branch), head, Place.of(worktree))
    so_far = Synced(None, 0, (), worktree.name, worktree.branch or "HEAD", operation.public_id)
    if pushed and onto.ref == worktree.ref:
        so_far = _take_pushed(operation, worktree, onto, pushed)
    if not source or so_far.conflicts:
        return so_far
    onto = onto._replace(tip=so_far.commit or head)
    synced = _take_source(operation, worktree, onto, source, message, request.rebase, is_repair)
    if not so_far.commit or synced.conflicts:
        return synced
    if not synced.commit:
        return so_far
    worktree.repo.reporter.tell("note", f"merged {so_far.source} into {worktree.name}")
    return replace(synced, files=len(trees.differences(worktree.repo.git, head, synced.commit)))


def _take_pushed(operation: Operation, worktree: Worktree, onto: Onto, pushed: Pushed) -> Synced:
    """Always a merge, so that the next push needs no force. What it brings is the worktree's own."""
    source, head = pushed.source, onto.tip
    git = worktree.git
    is_natural = git.is_ancestor(pushed.shared, head)
    if is_natural:
        merged = trees.merge(git, onto.ref, _label_of(git, source))
    else:
        merged = trees.three_way(git, pushed.shared, head, source.tip)
    if pushed.of_target:
        worktree.note_sync(head, pushed.of_target, None)
    incoming = Incoming(Span(head, []), head, merged, None, is_natural, is_up_to_date=False)
    return Sync(operation, worktree, onto, source, incoming).merge(None)


def _take_source(
    operation: Operation,
    worktree: Worktree,
    onto: Onto,
    source: Source,
    message: str | None,
    rebase: bool,
    is_repair: bool,
) -> Synced:
    head = onto.tip
    with trials.with_attributes_at(worktree.repo, source.ref, source.tip) as git:
        plan = plan_incoming(
            git, worktree, head, head if onto.ref == DETACHED else onto.ref, source
        )
        if is_repair:
            joined = changelogs.keep_both(git, plan.merged)
            plan = plan._replace(
                merged=joined, is_natural=plan.is_natural and joined == plan.merged
            )
        is_interim = is_repair and not worktree.record.branch_stays
        sync = Sync(operation, worktree, onto, source, plan, is_interim)
        new_head = sync.rebased(git) if rebase else None
    if new_head or plan.is_up_to_date:
        return sync.end_at(new_head or head)
    worktree.note_sync(head, source.tip, plan.replaced)
    return sync.merge(message)


class Sync(NamedTuple):
    """A sync of a worktree whose work is all committed."""

    operation: Operation
    worktree: Worktree
    onto: Onto
    """The worktree's HEAD."""
    source: Source
    incoming: Incoming
    is_interim: bool = False
    """Its merge commit is for a repair, so no hook sees it, and it never lands."""

    def merge(self, message: str | None) -> Synced:
        """Merges the source, or leaves the conflict in the worktree."""
        worktree, source = self.worktree, self.source.name
        message = message or f"Merge branch '{source}' into {worktree.branch or 'HEAD'}"
        if self.is_interim:
            message = messages.interim(message)
        if conflicts := tuple(self.incoming.merged.conflicts):
            self.leave_conflict(message)
            return Synced(None, None, conflicts, worktree.name, source, self.operation.id)
        return self.end_at(self.merged(message))

    def end_at(self, commit: str) -> Synced:
        """Makes that commit its HEAD, unless it is so already."""
        name, source = self.worktree.name, self.source.name
        if commit == self.onto.tip:
            return Synced(None, 0, (), name, source, self.operation.public_id)
        if commit != self.source.tip:
            self.operation.will_publish(commit)
        return Synced(commit, len(self.move_to(commit)), (), name, source, self.operation.id)

    def merged(self, message: str) -> str:
        """The commit that has both HEAD and the source."""
        head, tip = self.onto.tip, self.source.tip
        if self.worktree.git.is_ancestor(head, tip):
            return tip
        draft = Draft(self.incoming.merged.tree, [head, tip], message)
        if self.is_interim:
            return build.committer_in(self.worktree.repo, self.worktree.git).commit(*draft)
        return build.merge_commit(self.worktree, self.onto, draft, self.incoming.is_natural)

    def rebased(self, git: Git) -> str | None:
        """The worktree's own commits on top of the source. None if they conflict with it."""
        worktree, incoming = self.worktree, self.incoming
        start = self._new_base()
        copied = replay.attempt(git, incoming.span, start)
        adds_up = copied.is_complete or (copied.tree, []) == incoming.merged[:2]
        if incoming.merged.conflicts and (copied.conflicts or not adds_up):
            return None
        if copied.conflicts and copied.is_complete:
            message = f"worktree '{worktree.name}' was not synced: one of its commits conflicts"
            hint = sync_hint("as a whole it does not, so merge instead", worktree, self.source.name)
            raise ConflictError(f"{message} with {self.source.name}", copied.conflicts, hint)
        if start != incoming.span.start:
            build.ask_pre_rebase_hook(worktree, self.source.name)
        worktree.note_sync(self.onto.tip, start, None)
        if adds_up and not copied.conflicts:
            return replay.make(build.committer_in(worktree.repo, worktree.git), copied.picks, start)
        note = f"its commits do not apply to {self.source.name} one by one, so they become one"
        worktree.repo.reporter.tell("note", note)
        return build.plain_commit(worktree, incoming.span, Draft(incoming.merged.tree, [start], ""))

    def move_to(self, commit: str) -> list[Difference]:
        """Moves HEAD, the index and the files. Returns what has changed."""
        return self._write(commit, Side(refs={self.onto.ref: commit}), Side(), {})

    def leave_conflict(self, message: str) -> None:
        """Pauses a merge in the worktree, as `git merge` would have."""
        merged = self.incoming.merged
        notes = {
            "MERGE_HEAD": f"{self.source.tip}\n",
            "MERGE_MSG": f"{message}\n",
            "MERGE_MODE": "no-ff",  # with a line end, git would drop a parent that HEAD has already
        }
        wanted = Side(refs={self.onto.ref: self.onto.tip, "AUTO_MERGE": merged.tree}, notes=notes)
        earlier = Side(refs={"AUTO_MERGE": self.worktree.git.ids("AUTO_MERGE").get("AUTO_MERGE")})
        stages = {
            path: [f"{index.CONFLICTED} {stage}" for stage in stages]
            for path, stages in merged.stages.items()
        }
        self._write(merged.tree, wanted, earlier, stages)

    def _write(
        self, tree: str, wanted: Side, expected: Side, stages: index.Entries
    ) -> list[Difference]:
        place = Place.of(self.worktree)
        ref = self.onto.ref
        changes = trees.differences(place.git, self.onto.tip, tree)
        checked_out = from_tree.checked_out(place, tree, changes, self.operation.store, stages)
        wanted = checked_out._replace(
            entries={**checked_out.entries, **stages},
            notes=wanted.notes,
            refs=wanted.refs,
            head=ref,
        )
        expected = Side(refs={**expected.refs, ref: self.onto.tip}, head=ref)
        edit = writer.prepare(self.operation, place, expected, wanted)
        self._require_room(changes)
        as_git_does = [f"update ORIG_HEAD {self.onto.tip}"]
        writer.write(self.operation, edit, decisive=True, also=as_git_does)
        return changes

    def _new_base(self) -> str:
        """The source's tip, or a private commit of the carried work on top of it."""
        start, worktree = self.incoming.start, self.worktree
        if start == self.source.tip or worktree.record.carried:
            return start
        message = f"worktree '{worktree.name}' builds on commits that {self.source.name} lacks"
        hint = sync_hint("merge instead, which keeps them", worktree, self.source.name)
        raise AgentwtError("unsupported", f"{message}, and a rebase would drop them", hint)

    def _require_room(self, changes: Sequence[Difference]) -> None:
        """Set-up's edit of a tracked file, such as a lock file, gives way. Nothing else does."""
        worktree = self.worktree
        place = Place.of(worktree)
        known = provided.load(worktree.admin)
        edited = room.edited(place, changes)
        by_setup = [
            path
            for path in edited
            if known.is_unchanged(place.folder, path) and path not in (known.maybe_work or ())
        ]
        edited = [path for path in edited if path not in by_setup]
        occupied = room.occupied(place, changes)
        if edited or occupied:
            raise self._no_room(edited, occupied)
        if by_setup:
            note = (
                f"dropped set-up's edit of {some(by_setup)}, which {self.source.name} has changed"
            )
            worktree.repo.reporter.tell("note", note)

    def _no_room(self, edited: Sequence[str], occupied: Sequence[str]) -> ConflictError:
        folder = self.worktree.folder
        hints = []
        if occupied:
            hints.append(f"move them out of {folder} first")
        if edited:
            dropping = checks.git_on_paths(folder, ["checkout", "HEAD"], edited)
            hints.append(f"to drop those edits: {dropping}")
        reason = f"{self.source.name} would overwrite what is in no commit"
        message = f"worktree '{self.worktree.name}' was not synced: {reason}"
        return ConflictError(message, sorted({*edited, *occupied}), *hints)


class Source(NamedTuple):
    """What a sync brings in."""

    name: str
    tip: str
    ref: str | None
    """The source's branch, local or remote, if it is one."""


class Pushed(NamedTuple):
    """The worktree's own branch on the remote, to which others have added."""

    source: Source
    shared: str
    """The newest commit of it that the worktree has, or once had."""
    of_target: str | None
    """What they have merged from the target, which is no work of the worktree's."""


class Incoming(NamedTuple):
    """A worktree's own changes, combined with a source."""

    span: Span
    start: str
    """Where its own changes begin afterwards."""
    merged: trees.Merged
    replaced: str | None
    """The worktree's version of the source, if the source has since dropped or rewritten that."""
    is_natural: bool
    """Whether this is the merge that git makes by itself."""
    is_up_to_date: bool


def plan_incoming(git: Git, worktree: Worktree, head: str, label: str, source: Source) -> Incoming:
    """Merges as `merge` would, so that the two agree on conflicts. `label` names HEAD in markers.

    What the source never had, such as carried work, stays in the worktree. What it had and has
    dropped since goes.
    """
    span = own_changes.span(git, worktree, head, source.tip)
    replaced = own_changes.replaced_by(worktree, span.start, source.tip, source.ref)
    if not replaced and _has_taken_in(git, head, span.start, source.tip):
        unchanged = trees.Merged(trees.tree_of(git, head), [])
        return Incoming(span, span.start, unchanged, None, is_natural=True, is_up_to_date=True)
    if not replaced and not span.is_natural:
        _require_common_history(worktree, span.start, source)
    old_version = own_changes.as_landed(worktree, replaced)
    combined = own_changes.combine(git, span.start, source.tip, old_version)
    # Only the user can settle a conflict between the source and, say, the pull request below.
    is_theirs_to_settle = bool(combined.conflicts) and not replaced and not worktree.record.carried
    is_natural = span.is_natural or is_theirs_to_settle
    if is_natural:
        merged = trees.merge(git, label, _label_of(git, source))
    else:
        merged = trees.three_way(git, span.start, head, combined.start)
    return Incoming(span, combined.start, merged, replaced, is_natural, is_up_to_date=False)


def _has_taken_in(git: Git, head: str, start: str, tip: str) -> bool:
    """The history is not enough: a sync may have dropped what the source has since got back."""
    return git.is_ancestor(tip, head) and (start == tip or not git.is_ancestor(start, tip))


def _label_of(git: Git, source: Source) -> str:
    """The source's name, as long as that still means its tip."""
    is_usable = (
        not source.name.startswith("-") and git.ids(source.name).get(source.name) == source.tip
    )
    return source.name if is_usable else source.tip


def _require_common_history(worktree: Worktree, start: str, source: Source) -> None:
    git = worktree.repo.git
    if git.merge_base(start, source.tip):
        return
    message = f"worktree '{worktree.name}' has no history in common with {source.name}"
    if git("rev-parse", "--is-shallow-repository").text == "true":
        message += " that this shallow clone can see"
        raise AgentwtError("unsupported", message, "fetch the rest: git fetch --unshallow")
    raise AgentwtError("unsupported", message)
