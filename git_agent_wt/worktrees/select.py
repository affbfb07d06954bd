"""Which worktrees a caller means: by name, branch, path or group, or the one that it stands in."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import others, records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import did_you_mean, our_command, some
from git_agent_wt.worktrees import renaming

if TYPE_CHECKING:
    from git_agent_wt.trash.store import Entry

_LONGEST_FILE_NAME = 240


class Selection(NamedTuple):
    """What a caller asked for. With nothing, it means the worktree that the caller stands in."""

    names: Sequence[str] = ()
    group: str | None = None
    everything: bool = False
    idle_seconds: float | None = None
    """Narrows the others to the worktrees that have been idle this long. Alone, it means all."""
    landed: bool = False
    """Narrows them likewise to those whose work has all landed."""
    only_ours: bool = False
    """A name or path may not mean a worktree that the tool did not make."""
    is_still_in_group: Callable[[Found], bool] = lambda found: False
    """Which removed worktrees count, besides those that a run's verdict has cleaned up."""


class Found(NamedTuple):
    """A worktree, or what is known of one that has been removed."""

    worktree: Worktree
    removed: bool = False
    entry: Entry | None = None
    """Its trash entry or receipt. A run in the foreground that made nothing leaves neither."""

    @property
    def left_nothing(self) -> bool:
        """Whether it is gone, with no entry and no receipt."""
        return self.removed and not self.entry


def named(repo: Repo, name: str) -> Worktree | None:
    """The worktree of that name, in either Unicode form, or with that folder name."""
    if names.ref_problem(name) or len(os.fsencode(name)) > _LONGEST_FILE_NAME:
        return None
    worktree = Worktree.load(repo, name) or Worktree.load(repo, _stored_spelling(repo, name))
    # The folder `a+b` stands for `a/b`, but `a/b` never stands for a worktree called `a+b`.
    if worktree and worktree.name.count("/") >= name.count("/"):
        return worktree
    return None


def live(repo: Repo, word: str | None) -> Worktree | None:
    """Like `one`, but None if there is no such worktree."""
    worktree = named(repo, word) if word else None
    if word and not worktree and not word.startswith(("/", "./", "../")):
        worktree = _on_branch(repo, word)
    worktree = worktree or _at_path(repo, word)
    if worktree:
        renaming.follow_branch(worktree)
    return worktree


def one(repo: Repo, name_or_path: str | None) -> Worktree:
    """A worktree by its name, its branch or a path in it; with none, the one the caller is in."""
    if worktree := live(repo, name_or_path):
        return worktree
    if name_or_path is None:
        message = "no worktree was named, and you are not in one"
        raise AgentwtError("usage", message, f"see them: {our_command('list')}")
    raise not_found(repo, name_or_path)


def one_or_removed(repo: Repo, name: str | None) -> Found:
    """Like `one`, but failing that, the latest removed worktree of that name."""
    try:
        return Found(one(repo, name))
    except AgentwtError as error:
        if error.code != "not-found" or not name:
            raise
        from git_agent_wt.trash import store

        if entry := store.find(repo, name, "entry", "receipt"):
            return _in_trash(repo, entry)
        raise


def one_or_trashed(repo: Repo, name: str | None) -> Found:
    """Like `one`, but failing that, the trash entry that `restore` would take."""
    try:
        return Found(one(repo, name))
    except AgentwtError as error:
        from git_agent_wt.trash import store

        entry = store.find(repo, name) if name and error.code == "not-found" else None
        if entry and not store.is_empty(entry):
            return _in_trash(repo, entry)
        if name and (worktree := vanished(repo, name)):
            return Found(worktree)
        raise


def vanished(repo: Repo, word: str) -> Worktree | None:
    """A worktree of which plain git has left only our timeline, by its name, branch or path."""
    for record in others.vanished(repo):
        is_meant = word in (record.name, record.branch) or records.lies_at(repo, record, word)
        if is_meant and (worktree := Worktree.load(repo, record.key)):
            return worktree
    return None


def several(repo: Repo, selection: Selection, with_removed: bool = False) -> list[Found]:
    """The selected worktrees, each once.

    `with_removed` is for commands that ask about runs. It also takes in worktrees that are on
    their way in or out, and those that a run's verdict has cleaned up.
    """
    _require_one_way(selection)
    narrows = selection.idle_seconds is not None or selection.landed
    if selection.group is not None:
        found = _in_group(repo, selection, with_removed)
    elif not selection.names and (selection.everything or narrows):
        found = [Found(worktree) for worktree in settled(repo)]
    else:
        given: Sequence[str | None] = selection.names or [None]
        found = [_by_name(repo, name, with_removed) for name in given]
    unique = {each.worktree.id: each for each in found}.values()
    return [each for each in unique if _qualifies(each.worktree, selection)]


def _qualifies(worktree: Worktree, selection: Selection) -> bool:
    if selection.only_ours and not worktree.is_ours:
        raise AgentwtError("not-found", f"git agentwt did not make the worktree {worktree.folder}")
    if selection.idle_seconds is not None:
        from git_agent_wt.guard.activity import is_idle

        if not is_idle(worktree, selection.idle_seconds):
            return False
    if selection.landed:
        from git_agent_wt.status import describe

        return bool(describe.describe(worktree).landed)
    return True


def settled(repo: Repo) -> list[Worktree]:
    """All our worktrees that are not being made, removed, restored or renamed."""
    return [worktree for worktree in ours(repo) if not worktree.record.intent]


def ours(repo: Repo) -> list[Worktree]:
    """All our worktrees. Warns of a damaged record."""
    errors: dict[str, AgentwtError] = {}
    worktrees = Worktree.load_all(repo, errors)
    for name, error in errors.items():
        repo.reporter.tell("warning", f"worktree '{name}' is left out: {error.message}")
    followed = [renaming.follow_branch(worktree) for worktree in worktrees]
    return Worktree.load_all(repo) if any(followed) else worktrees


def all_names(repo: Repo) -> list[str]:
    """The name of every worktree, ours or not. It asks git nothing where refs are files."""
    theirs = [sighting.name for sighting in others.find(repo)]
    return sorted([*(worktree.name for worktree in Worktree.load_all(repo)), *theirs])


def again(worktree: Worktree) -> Found:
    """The same worktree as it is now, wherever it is."""
    if current := worktree.reloaded():
        return Found(current)
    from git_agent_wt.trash import store

    for entry in store.load_all(worktree.repo, "entry", "receipt"):
        if entry.stored.id == worktree.id:
            return _in_trash(worktree.repo, entry)
    return Found(worktree, removed=True)


def not_found(repo: Repo, name: str) -> AgentwtError:
    """The error for a name that no worktree has. It says so if the trash has one."""
    if removed := was_removed(repo, name):
        return removed
    from git_agent_wt.trash import conversations

    if conversations.find(repo, name):
        return AgentwtError(
            "not-found",
            f"'{name}' has no worktree, since its agent changed nothing",
            f"see what it said: {our_command('logs', name)}",
            f"answer it: {our_command('ask', '--name', name)} PROMPT",
        )
    message = f"there is no worktree '{name}'{did_you_mean(name, all_names(repo))}"
    return AgentwtError("not-found", message, f"see them: {our_command('list')}")


def was_removed(repo: Repo, name: str) -> AgentwtError | None:
    """The error for a name that is in the trash, if this one is."""
    from git_agent_wt.trash import store

    entry = store.find(repo, name)
    if not entry or store.is_empty(entry):
        return None
    hint = f"bring it back: {our_command('restore', name)}"
    return AgentwtError("not-found", f"worktree '{name}' was removed", hint)


def _require_one_way(selection: Selection) -> None:
    ways = {
        "names": bool(selection.names),
        "--all": selection.everything,
        "--group": selection.group is not None,
    }
    given = [way for way, is_given in ways.items() if is_given]
    if len(given) > 1:
        raise AgentwtError("usage", f"give {' or '.join(given)}, but only one of them")


def _by_name(repo: Repo, name: str | None, with_removed: bool) -> Found:
    return one_or_removed(repo, name) if with_removed else Found(one(repo, name))


def _in_group(repo: Repo, selection: Selection, with_removed: bool) -> list[Found]:
    group = str(selection.group)
    live = Worktree.load_all(repo) if with_removed else settled(repo)
    found = {each.name: Found(each) for each in live if each.record.group == group}
    if with_removed:
        from git_agent_wt.trash import store

        for entry in store.load_all(repo, "entry", "receipt"):
            if entry.stored.group != group:
                continue
            removed = _in_trash(repo, entry)
            if entry.reason in store.VERDICTS or selection.is_still_in_group(removed):
                found.setdefault(entry.stored.name, removed)
    if not found:
        raise _no_group(repo, group)
    return sorted(found.values(), key=lambda each: each.worktree.record.created)


def _no_group(repo: Repo, group: str) -> AgentwtError:
    groups = sorted({each.record.group for each in Worktree.load_all(repo) if each.record.group})
    hints = [f"the groups are {some(groups, 10)}"] if groups else []
    return AgentwtError("not-found", f"there is no worktree in group '{group}'", *hints)


def _in_trash(repo: Repo, entry: Entry) -> Found:
    return Found(Worktree(repo, entry.stored), removed=True, entry=entry)


def _stored_spelling(repo: Repo, name: str) -> str:
    wanted = names.composed(names.folder(name))
    for stored in records.folder_names(repo):
        if names.composed(stored) == wanted:
            return stored
    return name


def _at_path(repo: Repo, given: str | None) -> Worktree | None:
    if given == "" or "\0" in (given or ""):
        return None
    place = repo.cwd / (given or ".")
    real = os.path.realpath(place)
    unfollowed = os.path.join(os.path.realpath(place.parent), place.name)
    # A bare word is a misspelt name, even if the worktree we stand in has a folder called that.
    is_path = given is None or given in (".", "..") or ("/" in given and os.path.lexists(place))

    def is_meant(folder: Path) -> bool:
        return str(folder) in (real, unfollowed) or (is_path and files.is_within(real, folder))

    found = [each for each in Worktree.load_all(repo) if is_meant(each.folder)]
    found += _others(repo, [each for each in others.find(repo) if is_meant(each.folder)])
    return max(found, key=lambda worktree: worktree.folder, default=None)  # the innermost


def _on_branch(repo: Repo, word: str) -> Worktree | None:
    """The worktree with that branch. One that we did not make is also found by its name."""
    for worktree in Worktree.load_all(repo):
        if worktree.branch == word:
            return worktree
    meant = [each for each in others.find(repo) if word in (each.name, each.branch)]
    if len(meant) > 1:
        folders = some([str(each.folder) for each in meant])
        raise AgentwtError("usage", f"'{word}' is checked out in {folders}; give the path of one")
    return next(iter(_others(repo, meant)), None)


def _others(repo: Repo, sightings: Sequence[others.Sighting]) -> list[Worktree]:
    return [Worktree(repo, record) for record in others.records_of(repo, sightings)]
