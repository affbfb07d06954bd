"""Decides whether a trash entry holds nothing that a new worktree would lack, and so may go."""

from __future__ import annotations

import os
from collections.abc import Iterable

from git_agent_wt.changes import staging
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined, nul_joined
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest
from git_agent_wt.trash.inventory import Inventory, TrashedCheckout
from git_agent_wt.trash.store import Entry

_EXECUTABLE_MODE = "100755"
_PERMISSIONS = 0o777
_READ_BITS = 0o444
_CONVERTING_ATTRIBUTES = ("eol", "filter", "ident", "working-tree-encoding")


def is_redundant(inventory: Inventory) -> bool:
    """Whether the entry's files are those of a new worktree, and its commits are safe elsewhere."""
    changed = [path for path in inventory.unproven if not _is_as_provided(inventory, path)]
    return (
        all(path in inventory.tracked for path in changed)
        and _has_usual_metadata(inventory, changed)
        and _history_is_elsewhere(inventory.repo, inventory.entry)
        and all(_is_as_checked_out(inventory, each, changed) for each in inventory.checkouts)
    )


def _is_as_provided(inventory: Inventory, path: str) -> bool:
    """Whether `.worktreeinclude` or set-up made this path, and would make it again."""
    known = inventory.provided
    place = inventory.tree / path
    if not known.is_unchanged(inventory.tree, path):
        return False
    if inventory.is_copy(path) and not path.endswith("/") and not place.is_symlink():
        # Once its original has changed, a copy may be the only one.
        return files.same_content(place, inventory.repo.home / known.source / path)
    return path not in (known.maybe_work or ())


def _has_usual_metadata(inventory: Inventory, changed: list[str]) -> bool:
    """Whether each tracked file and folder has the mode, owner and attributes of a checkout.

    Git sees the executable bit at most. The `.git` file shows what a new file got.
    """
    tree = inventory.tree
    if not os.path.lexists(tree / ".git"):
        return True
    usual_traits = manifest.traits_of(tree / ".git")
    plain = (tree / ".git").lstat().st_mode & _PERMISSIONS
    executable = plain | (plain & _READ_BITS) >> 2
    converted = [tree / path for path in changed if not (tree / path).is_symlink()]
    if any(manifest.traits_of(path) != usual_traits for path in converted):
        return False
    for file in inventory.proven:
        is_executable = inventory.tracked[file.row.path].mode == _EXECUTABLE_MODE
        if file.row.mode != (executable if is_executable else plain) or file.traits != usual_traits:
            return False
    tracked = (*changed, *(file.row.path for file in inventory.proven))
    holding_files = {folder for path in tracked for folder in files.ancestors(path)}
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

    def own(paths: Iterable[str]) -> list[str]:
        return [
            path.removeprefix(checkout.prefix)
            for path in paths
            if inventory.tracked[path].submodule == checkout.submodule
        ]

    repo = inventory.repo
    entry = inventory.entry
    folder = inventory.tree / checkout.prefix
    git_dir = entry.admin(repo) / checkout.submodule if checkout.submodule else repo.common
    scratch = entry.scratch(repo)
    files.delete_tree(scratch)
    fresh = scratch / "tree"
    fresh.mkdir(parents=True)
    try:
        git = Git.at(fresh, git_dir, fresh).with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", checkout.head)
        verbatim = own(file.row.path for file in inventory.proven)
        paths = [*own(changed), *_converted(repo, git, verbatim)]
        if paths:
            git("checkout-index", "-z", "--stdin", input=nul_joined(paths))
        return all(files.same_content(folder / path, fresh / path) for path in paths)
    except AgentwtError:
        return False
    finally:
        files.delete_tree(scratch)


def _converted(repo: Repo, git: Git, paths: list[str]) -> list[str]:
    """The paths that a checkout may write otherwise than their blobs are."""
    if repo.config.is_on("core.autocrlf") or repo.config.get("core.eol") == "crlf":
        return paths
    flags = ("--cached", "-z", "--stdin")
    fields = git("check-attr", *flags, *_CONVERTING_ATTRIBUTES, input=nul_joined(paths)).fields
    values = zip(fields[0::3], fields[2::3], strict=True)
    return sorted({path for path, value in values if value not in ("unspecified", "unset", "lf")})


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
    only_here = _commits_only_here(repo.git, pin, record.base)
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


def _commits_only_here(git: Git, pin: str, base: str) -> set[str]:
    """The pinned commits that are on no branch or tag, without our own that hold no work."""
    elsewhere = ("--branches", "--tags", "--remotes")
    commits = set(git("rev-list", "--stdin", "--not", *elsewhere, input=line_joined([pin])).lines)
    if pin != base:
        commits.discard(pin)
    return commits
