"""Which worktrees a caller means: by name, branch, path or group, or the one that it stands in."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import others, records, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored
from git_agent_wt.wording import Hint, did_you_mean, some
from git_agent_wt.worktrees import renaming

_LONGEST_FILE_NAME = 240
_CLIENTS_PREFIX = "worktree-"
"""`claude -w NAME` puts this before NAME to name its branch."""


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
    is_still_in_group: Callable[[Worktree], bool] = lambda found: False
    """Which removed worktrees count, besides those that a run's verdict has cleaned up."""


def named(repo: Repo, name: str) -> Worktree | None:
    """The worktree of that name, in either Unicode form, or with that folder name."""
    if names.ref_problem(name) or len(os.fsencode(name)) > _LONGEST_FILE_NAME:
        return None
    worktree = Worktree.load(repo, name)
    # The folder `a+b` stands for `a/b`, but `a/b` never stands for a worktree called `a+b`.
    if worktree and worktree.name.count("/") >= name.count("/"):
        return worktree
    return None


def planned(repo: Repo, name: str | None) -> Worktree | None:
    """The worktree of that name that has yet to be made."""
    found = tables.planned(repo.database, name) if name and stored.are_arguments(name) else []
    return Worktree(repo, found[0]) if found else None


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
        raise AgentwtError("usage", message, Hint("see them", "list"))
    raise not_found(repo, name_or_path)


def one_or_removed(repo: Repo, name: str | None) -> Worktree:
    """Like `one`, but it may be planned, or failing that the latest removed one of that name."""
    if worktree := planned(repo, name):
        return worktree
    try:
        return one(repo, name)
    except AgentwtError as error:
        if error.code == "not-found" and name and (found := removed(repo, name)):
            return found[0]
        raise


def one_or_trashed(repo: Repo, name: str | None) -> Worktree:
    """Like `one`, but failing that, the worktree that `restore` would take from the trash."""
    try:
        return one(repo, name)
    except AgentwtError as error:
        worktree = trashed(repo, name) if name and error.code == "not-found" else None
        if worktree and worktree.restorable_as:
            return worktree
        if name and (worktree := vanished(repo, name)):
            return worktree
        raise


def removed(repo: Repo, word: str) -> list[Worktree]:
    """The removed worktrees with that name or trash id, or else branch, or path. The latest is first."""
    if not stored.are_arguments(word):
        return []
    meant = tables.removed_as(repo.database, word)
    if not meant:
        everything = tables.removed(repo.database)
        meant = [each for each in everything if each.branch == word]
        meant = meant or [each for each in everything if _was_called(word, each)]
        meant = meant or [each for each in everything if records.lies_at(repo, each, word)]
    return [Worktree(repo, each) for each in reversed(meant)]


def _was_called(word: str, record: records.Record) -> bool:
    """Whether another tool made the worktree under that name."""
    return not record.is_ours and record.branch == _CLIENTS_PREFIX + word


def trashed(repo: Repo, word: str) -> Worktree | None:
    """The latest of `removed` that is in the trash. One that made nothing hides none that did."""
    in_trash = [each for each in removed(repo, word) if each.is_in_trash]
    return min(in_trash, key=lambda each: not each.restorable_as, default=None)


def resumable(repo: Repo, name: str) -> Worktree | None:
    """The trashed worktree in which a run of that name would go on."""
    worktree = trashed(repo, name)
    return worktree if worktree and worktree.is_ours and worktree.record.is_called(name) else None


def vanished(repo: Repo, word: str) -> Worktree | None:
    """A worktree of which plain git has left only our timeline, by its name, branch or path."""
    for record in others.vanished(repo):
        is_meant = word in (record.name, record.branch) or records.lies_at(repo, record, word)
        if is_meant and (worktree := Worktree.load(repo, record.key)):
            return worktree
    return None


def several(repo: Repo, selection: Selection, with_removed: bool = False) -> list[Worktree]:
    """The selected worktrees, each once.

    `with_removed` is for commands that ask about runs. It also takes in worktrees that are planned or on
    their way in or out, and those that a run's verdict has cleaned up.
    """
    _require_one_way(selection)
    narrows = selection.idle_seconds is not None or selection.landed
    if selection.group is not None:
        found = _in_group(repo, selection, with_removed)
    elif not selection.names and (selection.everything or narrows):
        found = settled(repo)
    else:
        given: Sequence[str | None] = selection.names or [None]
        found = [_by_name(repo, name, with_removed) for name in given]
    unique = {each.id: each for each in found}.values()
    return [each for each in unique if _qualifies(each, selection)]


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


def with_planned(repo: Repo) -> list[Worktree]:
    """All our worktrees that are live or planned, as they are at one moment."""
    waiting = {each.id: each for each in Worktree.load_planned(repo)}  # first, as they may start
    everyone = waiting | {each.id: each for each in Worktree.load_all(repo)}
    return sorted(everyone.values(), key=lambda each: each.record.created)


def ours(repo: Repo) -> list[Worktree]:
    """All our live worktrees."""
    worktrees = Worktree.load_all(repo)
    followed = [renaming.follow_branch(worktree) for worktree in worktrees]
    return Worktree.load_all(repo) if any(followed) else worktrees


def all_names(repo: Repo) -> list[str]:
    """The name of every worktree, ours or not. It asks git nothing where refs are files."""
    theirs = [external.name for external in others.find(repo)]
    return sorted([*(worktree.name for worktree in with_planned(repo)), *theirs])


def not_found(repo: Repo, name: str) -> AgentwtError:
    """The error for a name that no worktree has. It says so if the trash has one."""
    if planned(repo, name):
        message = f"'{name}' has no worktree yet, since its run has not started"
        return AgentwtError("not-found", message, Hint("see why", "status", [name]))
    if error := was_removed(repo, name):
        return error
    if any(each.record.has_only_a_conversation for each in removed(repo, name)[:1]):
        return AgentwtError(
            "not-found",
            f"'{name}' has no worktree, since its agent changed nothing",
            Hint("see what it said", "logs", [name]),
            Hint("answer it", "ask", ["--name", name, "PROMPT"]),
        )
    message = f"there is no worktree '{name}'{did_you_mean(name, all_names(repo))}"
    return AgentwtError("not-found", message, Hint("see them", "list"))


def was_removed(repo: Repo, name: str) -> AgentwtError | None:
    """The error for a name that is in the trash, if this one is."""
    worktree = trashed(repo, name)
    if not worktree or not worktree.restorable_as:
        return None
    hint = Hint("bring it back", "restore", [name])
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


def _by_name(repo: Repo, name: str | None, with_removed: bool) -> Worktree:
    return one_or_removed(repo, name) if with_removed else one(repo, name)


def _in_group(repo: Repo, selection: Selection, with_removed: bool) -> list[Worktree]:
    group = str(selection.group)
    live = with_planned(repo) if with_removed else settled(repo)
    found = {each.name: each for each in live if each.record.group == group}
    is_asked = with_removed and stored.are_arguments(group)
    for record in reversed(tables.removed_ever(repo.database, group) if is_asked else []):
        worktree = Worktree(repo, record)
        assert record.removal
        still_counts = record.removal.is_a_verdict or selection.is_still_in_group(worktree)
        if still_counts and not record.removal.is_forgotten:
            found.setdefault(record.name, worktree)
    if not found:
        raise _no_group(repo, group)
    return sorted(found.values(), key=lambda each: each.record.created)


def _no_group(repo: Repo, group: str) -> AgentwtError:
    groups = sorted({each.record.group for each in Worktree.load_all(repo) if each.record.group})
    hints = [f"the groups are {some(groups, 10)}"] if groups else []
    return AgentwtError("not-found", f"there is no worktree in group '{group}'", *hints)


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
    externals = others.find(repo)
    meant = [each for each in externals if word in (each.name, each.branch)]
    meant = meant or [each for each in externals if each.branch == _CLIENTS_PREFIX + word]
    if len(meant) > 1:
        folders = some([str(each.folder) for each in meant])
        raise AgentwtError("usage", f"'{word}' is checked out in {folders}; give the path of one")
    return next(iter(_others(repo, meant)), None)


def _others(repo: Repo, externals: Sequence[others.ExternalWorktree]) -> list[Worktree]:
    return [Worktree(repo, record) for record in others.records_of(repo, externals)]
