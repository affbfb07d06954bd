"""Shrinks a trash entry by deleting what can be had again, and drops one that has nothing else."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from git_agent_wt.changes import staging
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined, nul_joined
from git_agent_wt.guard import processes
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.inventory import Inventory, TrashedCheckout
from git_agent_wt.trash.manifest import ManifestRow
from git_agent_wt.trash.store import Entry

_FILES_BETWEEN_LOOKS = 64
_EXECUTABLE_MODE = "100755"
_PERMISSIONS = 0o777
_READ_BITS = 0o444
_CONVERTING_ATTRIBUTES = ("eol", "filter", "ident", "working-tree-encoding")


class _GiveWay(Exception):
    """Another command waits for the entry."""


def is_due(repo: Repo, entry: Entry) -> bool:
    """Whether the entry has yet to be shrunk."""
    return not entry.shrunk_marker(repo).exists()


def is_in_use(repo: Repo, entry: Entry) -> bool:
    """Whether something is mounted among the entry's files, or a process uses them."""
    tree = entry.tree(repo)
    return bool(files.mounts_within(tree) or processes.using(tree))


def shrink(repo: Repo, entry: Entry, gives_way: bool) -> None:
    """Shrinks or drops the entry, whose lock the caller holds. It can be cut short and repeated.

    With `gives_way` it stops as soon as someone waits for the entry, so that undoing a removal
    never queues behind it.
    """
    files_seen = count()

    def give_way_if_wanted() -> None:
        is_time_to_look = next(files_seen) % _FILES_BETWEEN_LOOKS == 0
        if gives_way and is_time_to_look and store.is_wanted(repo, entry.id):
            raise _GiveWay

    with suppress(_GiveWay):
        _shrink(repo, entry, give_way_if_wanted)


def _shrink(repo: Repo, entry: Entry, before_each_file: Callable[[], None]) -> None:
    if is_in_use(repo, entry) or entry.lacks_its_files(repo):
        return
    store.require_pins(repo, entry)  # without them, git's gc may take the blobs
    earlier_rows = manifest.read(repo, entry)
    inventory = Inventory(repo, entry, before_each_file)
    # That took a while, and someone may have come in meanwhile.
    if is_in_use(repo, entry):
        return
    if entry.untouched and not earlier_rows and _is_redundant(inventory):
        store.erase(repo, entry)
        return
    new_rows = list(inventory.manifest_rows())
    # An earlier row knows a folder's mode and time from before shrinking changed them.
    rows = {row.path: row for row in (*new_rows, *earlier_rows)}
    manifest.write(repo, entry, rows.values())
    _delete_replaceable(inventory, set(new_rows).intersection(rows.values()), before_each_file)
    entry.shrunk_marker(repo).touch()


def _delete_replaceable(
    inventory: Inventory, replaceable: Container[ManifestRow], before_each_file: Callable[[], None]
) -> None:
    """Deletes the files that have one of these rows, the caches, and the emptied folders."""
    tree = inventory.tree
    folders = sorted(row.path for row in inventory.folders)
    for folder in folders:
        with suppress(OSError):
            files.make_writable(tree / folder)
    for file in inventory.proven:
        before_each_file()
        full_path = f"{tree}/{file.row.path}"
        if file.row in replaceable and files.signature(full_path) == file.signature:
            with suppress(PermissionError):
                os.unlink(full_path)
    for cache in inventory.caches:
        with suppress(PermissionError):
            files.delete_tree(tree / cache)
    for folder in reversed(folders):
        _remove_if_plain_and_empty(tree / folder)


def _remove_if_plain_and_empty(folder: Path) -> None:
    """A folder that is made again gets the owner and attributes of the one above it."""
    with suppress(OSError):
        if manifest.traits_of(folder) == manifest.traits_of(folder.parent):
            folder.rmdir()


def _is_redundant(inventory: Inventory) -> bool:
    """Whether the entry's files are those of a new worktree, and its commits are safe elsewhere."""
    changed = _not_as_provided(inventory)
    return (
        all(path in inventory.tracked for path in changed)
        and _has_usual_metadata(inventory)
        and _history_is_elsewhere(inventory.repo, inventory.entry)
        and all(_is_as_checked_out(inventory, each, changed) for each in inventory.checkouts)
    )


def _not_as_provided(inventory: Inventory) -> list[str]:
    """The unproven paths, without those that set-up made and would make again."""
    known = inventory.provided
    maybe_work = set(known.maybe_work or ())
    return [
        path
        for path in inventory.unproven
        if _is_copied_file(inventory, path)
        or path in maybe_work
        or not known.is_unchanged(inventory.tree, path)
    ]


def _is_copied_file(inventory: Inventory, path: str) -> bool:
    """Such a file is unproven if it differs from its original, and may then be the only copy."""
    if not inventory.is_copy(path) or path.endswith("/"):
        return False
    return not os.path.islink(inventory.tree / path)


def _has_usual_metadata(inventory: Inventory) -> bool:
    """Whether each tracked file and folder has the mode, owner and attributes of a checkout.

    Git sees the executable bit at most. The `.git` file shows what a new file got.
    """
    tree = inventory.tree
    if not os.path.lexists(tree / ".git"):
        return True
    usual_traits = manifest.traits_of(tree / ".git")
    plain = (tree / ".git").lstat().st_mode & _PERMISSIONS
    executable = plain | (plain & _READ_BITS) >> 2
    holding_files: set[str] = set()
    for file in inventory.proven:
        is_executable = inventory.tracked[file.row.path].mode == _EXECUTABLE_MODE
        if file.row.mode != (executable if is_executable else plain) or file.traits != usual_traits:
            return False
        holding_files.update(files.ancestors(file.row.path))
    of_the_top = manifest.traits_of(tree)
    return all(
        row.mode & _PERMISSIONS == executable and manifest.traits_of(tree / row.path) == of_the_top
        for row in inventory.folders
        if row.path in holding_files
    )


def _is_as_checked_out(inventory: Inventory, checkout: TrashedCheckout, changed: list[str]) -> bool:
    """Whether the checkout's tracked files are what git would write, through any filters.

    That is enough to drop an entry, but not to shrink one: a restore must not depend on a filter.
    """
    folder = inventory.tree / checkout.prefix
    git_dir = _git_dir(inventory.repo, inventory.entry, checkout)
    scratch = inventory.entry.scratch(inventory.repo)
    files.delete_tree(scratch)
    fresh = scratch / "tree"
    fresh.mkdir(parents=True)
    try:
        git = Git.at(fresh, git_dir, fresh).with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", checkout.head)
        paths = _paths_to_compare(git, inventory, checkout, changed)
        if paths:
            git("checkout-index", "-z", "--stdin", input=nul_joined(paths))
        return all(files.same_content(folder / path, fresh / path) for path in paths)
    except AgentwtError:
        return False
    finally:
        files.delete_tree(scratch)


def _paths_to_compare(
    git: Git, inventory: Inventory, checkout: TrashedCheckout, changed: list[str]
) -> list[str]:
    """The checkout's files that differ from their blobs, and those that git would make differ."""

    def own(paths: Iterable[str]) -> list[str]:
        return [
            path.removeprefix(checkout.prefix)
            for path in paths
            if inventory.tracked[path].submodule == checkout.submodule
        ]

    with_crlf = own(file.row.path for file in inventory.proven if file.row.kind == "crlf")
    verbatim = own(file.row.path for file in inventory.proven if file.row.kind == "blob")
    return [*own(changed), *with_crlf, *_converted(inventory.repo, git, verbatim)]


def _converted(repo: Repo, git: Git, paths: list[str]) -> list[str]:
    """Those of the paths that a checkout may write otherwise than their blobs are."""
    if repo.config.is_on("core.autocrlf") or repo.config.get("core.eol") == "crlf":
        return paths
    flags = ("--cached", "-z", "--stdin")
    fields = git("check-attr", *flags, *_CONVERTING_ATTRIBUTES, input=nul_joined(paths)).fields
    values = zip(fields[0::3], fields[2::3], strict=True)
    return sorted({path for path, value in values if value not in ("unspecified", "unset", "lf")})


def _git_dir(repo: Repo, entry: Entry, checkout: TrashedCheckout) -> Path:
    return entry.admin(repo) / checkout.submodule if checkout.submodule else repo.common


def _history_is_elsewhere(repo: Repo, entry: Entry) -> bool:
    """Whether every pinned commit is on a branch or tag, and nothing was staged."""
    record = entry.record
    base_tree = f"{record.base}^{{tree}}"
    ids = repo.git.ids(entry.pins[0], base_tree)
    pin = ids.get(entry.pins[0])
    pins_a_tag = len(entry.pins) > 1
    if not pin or pins_a_tag or base_tree not in ids:
        return False
    if pin != record.base and _has_staged_changes(repo.git, pin, ids[base_tree]):
        return False
    only_here = _commits_only_here(repo.git, entry, pin, record.base)
    if record.carried and only_here == {record.base} and repo.main:
        # What was carried is no loss only while the main checkout still has it.
        in_main = staging.of_checkout(repo, repo.main, repo.common)
        return in_main.tree == trees.tree_of(repo.git, record.base)
    return not only_here


def _has_staged_changes(git: Git, pin: str, base_tree: str) -> bool:
    """Whether the pin holds an index, and that index differs from the base."""
    index = f"{pin}:index"
    stage_zero = f"{index}/0"
    ids = git.ids(index, stage_zero)
    return index in ids and ids.get(stage_zero) != base_tree


def _commits_only_here(git: Git, entry: Entry, pin: str, base: str) -> set[str]:
    """The pinned commits that are on no branch or tag, without our own that hold no work."""
    elsewhere = ("--branches", "--tags", "--remotes")
    commits = set(git("rev-list", "--stdin", "--not", *elsewhere, input=line_joined([pin])).lines)
    if pin != base:
        commits.discard(pin)
    if entry.checkpoint and trees.tree_of(git, entry.checkpoint) == trees.tree_of(git, base):
        commits.discard(entry.checkpoint)
    return commits
