"""A branch with its checkout, if it has one, and the edit that moves both to another commit."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from git_agent_wt.changes import trials
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import names, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.git.uncommitted import paused_operation
from git_agent_wt.history import from_tree, room, writer
from git_agent_wt.history.edits import Edit, Place, Side
from git_agent_wt.history.journal import Operation
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.wording import Hint


class NoRoom(ConflictError):
    """A checkout has files of its own where a branch's changes would go."""

    def __init__(self, place: Place, edited: Sequence[str], occupied: Sequence[str]) -> None:
        message = f"it would overwrite your own files in {place.folder}"
        super().__init__(message, sorted({*edited, *occupied}))
        self.only_edits = not occupied


class Branch(NamedTuple):
    """A local branch, as it was when `look` saw it."""

    repo: Repo
    name: str
    tip: str
    place: Place | None

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def git(self) -> Git:
        """Git in its checkout, whose config decides the identity and signing of a commit."""
        return self.place.git if self.place else self.repo.git

    def changes_to(self, tree: str) -> list[Difference]:
        """The files in which that tree or commit differs from its tip."""
        return trees.differences(self.repo.git, self.tip, tree)

    def require_unmoved(self) -> None:
        """Raises if it has another tip or checkout by now."""
        tip = self.repo.git.ids(self.ref).get(self.ref)
        if (tip, _place_of(self.repo, self.name)) != (self.tip, self.place):
            raise writer.ChangedMeanwhile(f"{self.name} has moved meanwhile", [self.ref])

    def require_room(self, changes: Sequence[Difference]) -> None:
        """Raises unless its checkout could take these changes and lose nothing."""
        paused = paused_operation(self.git, self.place.git_dir) if self.place else None
        if paused or admins.is_being_rewritten(self.repo, self.name):
            message = f"a {paused or 'rebase or bisect'} is paused on {self.name}"
            raise ConflictError(message, [], "finish or abort it first")
        if self.place:
            edited = room.edited(self.place, changes)
            occupied = room.occupied(self.place, changes)
            if edited or occupied:
                raise NoRoom(self.place, edited, occupied)

    def edit_to(self, operation: Operation, commit: str) -> Edit:
        """The edit that moves the branch, and takes its checkout along."""
        head = self.ref if self.place else None
        changes = self.changes_to(commit)
        wanted = Side()
        if self.place:
            wanted = from_tree.checked_out(self.place, commit, changes, operation.store)
        expected = Side(refs={self.ref: self.tip}, head=head)
        wanted = wanted._replace(refs={self.ref: commit}, head=head)
        edit = writer.prepare(operation, self.place, expected, wanted)
        # Only now, so that the writer notices any edit that comes too late for this check.
        self.require_unmoved()
        self.require_room(changes)
        return edit._replace(lands_on=self.name)


def look(repo: Repo, name: str) -> Branch:
    """The branch of that name, or the one that it is an alias of."""
    listed = []
    if not names.ref_problem(name):
        fields = "--format=%(refname) %(objectname) %(symref)"
        listed = [
            line.split(" ") for line in repo.git("for-each-ref", fields, f"refs/heads/{name}").lines
        ]
    if not listed or listed[0][0] != f"refs/heads/{name}":
        raise AgentwtError("no-target", f"there is no branch '{name}'", "name one with --into")
    ref, tip, aliased = listed[0]
    name = (aliased or ref).removeprefix("refs/heads/")
    return Branch(repo, name, tip, _place_of(repo, name))


def _place_of(repo: Repo, name: str) -> Place | None:
    holders = admins.holders(repo, name)
    if not holders:
        return None
    folder = next((path for path in holders if path.exists()), None)
    if not folder:  # its index would be left behind the branch
        forgetting = "`, or forget it with `git worktree remove`"
        hint = Hint("rebuild it", "restore", gap=" with `", after=forgetting)
        raise AgentwtError(
            "missing", f"{name} is checked out in {holders[0]}, which is missing", hint
        )
    git_dir = repo.common if folder == repo.main else files.linked_git_dir(folder)
    if not git_dir:
        message = f"{name} is checked out in {folder}, whose link to git is broken"
        raise AgentwtError("damaged", message)
    return Place(folder, git_dir)


def with_attributes_of(branch: Branch) -> AbstractContextManager[Git]:
    """Git for merging into a branch, under that branch's own `.gitattributes`."""
    if branch.place:
        return nullcontext(branch.git)
    return trials.with_attribute_files(branch.repo, branch.tip)
