"""An edit: what some paths and refs of one checkout are before and after the writer changes them."""

from __future__ import annotations

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.state import admins, others, records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored

DETACHED = "HEAD"


class Place(NamedTuple):
    """A checkout: its folder and its own git dir."""

    folder: Path
    git_dir: Path

    @classmethod
    def of(cls, worktree: Worktree) -> Place:
        """The checkout of a worktree."""
        return cls(worktree.folder, worktree.admin)

    @property
    def git(self) -> Git:
        return Git.at(self.folder, self.git_dir, self.folder)

    def head(self) -> str:
        """The ref that a commit there would move: its branch, or else `DETACHED`."""
        if not (self.git_dir / "reftable").is_dir() and (branch := admins.branch_of(self.git_dir)):
            return head_ref(branch)
        return self.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).text or DETACHED

    def has_head(self, head: str) -> bool:
        """Whether HEAD is as a `Side` says."""
        if is_commit(head):
            return self.head() == DETACHED and self.git.ids("HEAD").get("HEAD") == head
        return self.head() == head


def is_commit(head: str) -> bool:
    """Whether a side's `head` is the commit at which HEAD is detached, and not a ref."""
    return head != DETACHED and not head.startswith("refs/")


def head_ref(branch: str | None) -> str:
    """What `Place.head` gives on that branch, or on none."""
    return f"refs/heads/{branch}" if branch else DETACHED


class Side(stored.Value, frozen=True, forbid_unknown_fields=True):
    """The state of everything that an edit touches. None means that it does not exist."""

    files: Mapping[str, str | None] = {}
    """By path: a fingerprint, as `contents.fingerprint` gives it."""
    folders: Mapping[str, int] = {}
    """The folders on the way to those paths that exist, each with its mode, or 0 for the default."""
    entries: Mapping[str, list[str]] = {}
    """By path: its index entries, as `index.read` gives them."""
    notes: Mapping[str, str | None] = {}
    """Small files in the git dir, such as MERGE_HEAD, with their text."""
    refs: Mapping[str, str | None] = {}
    head: str | None = None
    """What HEAD points at: a ref, or a commit where the edit detaches or attaches it. None if the
    edit does not depend on that."""

    def renaming(self, refs: Mapping[str, str]) -> Side:
        """This side, with these refs under their new names."""
        return self._replace(
            refs={refs.get(ref, ref): commit for ref, commit in self.refs.items()},
            head=self.head and refs.get(self.head, self.head),
        )

    def without(self, paths: Container[str]) -> Side:
        """This side, less the files and index entries of those paths."""
        return self._replace(
            files={path: each for path, each in self.files.items() if path not in paths},
            entries={path: each for path, each in self.entries.items() if path not in paths},
        )


class Edit(NamedTuple):
    """A change to one checkout. With no place, it moves a branch that is checked out nowhere."""

    place: Place | None
    before: Side
    after: Side
    lands_on: str | None = None
    """The branch that it advances, if that is all it does. Its undo follows that branch to
    wherever it is checked out by then."""
    worktree_id: str | None = None
    """Whose checkout the place was, once it has been stored. A place may pass to another."""

    def reversed(self) -> Edit:
        """The edit that undoes this one."""
        return self._replace(before=self.after, after=self.before)

    def without(self, paths: Container[str]) -> Edit:
        """The edit that leaves those paths alone."""
        return self._replace(before=self.before.without(paths), after=self.after.without(paths))

    def as_of_now(self, repo: Repo) -> Edit | None:
        """The edit with its worktree's present folder and branch. None if it needs one that is gone."""
        if not self.worktree_id:
            return self
        worktree = Worktree.with_id(repo, self.worktree_id)
        if not worktree or not worktree.admin.is_dir():
            return self if self.lands_on else None
        former = worktree.record.former_branches or ()
        lands_on = worktree.branch if self.lands_on in former else self.lands_on
        refs = {head_ref(each): worktree.ref for each in former}
        before, after = self.before.renaming(refs), self.after.renaming(refs)
        return self._replace(
            place=Place.of(worktree), before=before, after=after, lands_on=lands_on
        )

    def git(self, repo: Repo) -> Git:
        """Git where the edit takes place."""
        return self.place.git if self.place else repo.git

    def as_json(self, repo: Repo) -> dict[str, Any]:
        """The edit's stored form. Paths in the repository are relative, so that it can be moved."""
        place = worktree_id = None
        if self.place:
            worktree_id = others.id_at(repo, self.place.git_dir)
            git_dir = str(self.place.git_dir.relative_to(repo.common))
            place = [records.stored_path(repo, self.place.folder), git_dir]
        sides = {"before": stored.as_json(self.before), "after": stored.as_json(self.after)}
        return {"place": place, "lands_on": self.lands_on, "worktree": worktree_id, **sides}

    @classmethod
    def from_json(cls, repo: Repo, fields: Mapping[str, Any]) -> Edit:
        """The reverse of `as_json`."""
        place = None
        if fields["place"]:
            folder, git_dir = fields["place"]
            place = Place(repo.home / folder, repo.common / git_dir)
        before, after = Side(**fields["before"]), Side(**fields["after"])
        return cls(place, before, after, fields["lands_on"], fields.get("worktree"))
