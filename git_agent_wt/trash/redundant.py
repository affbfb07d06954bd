"""Whether a trash entry holds nothing that a new worktree would lack, and so can go at once."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, staging, trees
from git_agent_wt.repo.git import Git, line_joined, nul_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash.inventory import Checkout, Inventory
from git_agent_wt.trash.store import Entry

_EXECUTABLE_MODE = "100755"
_COMPARED_BITS = 0o766  # all but whether the group and others may execute


def is_redundant(inventory: Inventory) -> bool:
    """Whether the entry's files are those of a new worktree, and its commits are safe elsewhere."""
    changed = _not_as_provided(inventory)
    return (
        all(path in inventory.tracked for path in changed)
        and _has_usual_modes(inventory)
        and _differ_only_by_filters(inventory, changed)
        and _history_is_elsewhere(inventory.repo, inventory.entry)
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


def _has_usual_modes(inventory: Inventory) -> bool:
    """Whether each tracked file has the permissions that a checkout gave it.

    Git sees the executable bit at most. The `.git` file shows the checkout's umask.
    """
    try:
        plain = (inventory.tree / ".git").lstat().st_mode & _COMPARED_BITS
    except FileNotFoundError:
        return True
    executable = plain | stat.S_IXUSR
    for row, _ in inventory.proven:
        if row.oid:
            usual = executable if inventory.tracked[row.path].mode == _EXECUTABLE_MODE else plain
            if row.mode & _COMPARED_BITS != usual:
                return False
    return True


def _differ_only_by_filters(inventory: Inventory, paths: list[str]) -> bool:
    """Whether these tracked files are what a checkout writes through its filters, as for git-lfs.

    That is enough to drop an entry, but not to shrink one: a restore must not depend on a filter.
    """
    for checkout in inventory.checkouts:
        own = [
            path.removeprefix(checkout.prefix)
            for path in paths
            if inventory.tracked[path].submodule == checkout.submodule
        ]
        if own and not _equal_a_fresh_checkout(inventory, checkout, own):
            return False
    return True


def _equal_a_fresh_checkout(inventory: Inventory, checkout: Checkout, paths: list[str]) -> bool:
    folder = inventory.tree / checkout.prefix
    git_dir = _git_dir(inventory.repo, inventory.entry, checkout)
    scratch = inventory.entry.scratch(inventory.repo)
    files.delete_tree(scratch)
    fresh = scratch / "tree"
    fresh.mkdir(parents=True)
    try:
        git = Git.at(fresh, git_dir, fresh).with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", checkout.head)
        git("checkout-index", "-z", "--stdin", input=nul_joined(paths))
        return all(files.same_content(folder / path, fresh / path) for path in paths)
    except AgentwtError:
        return False
    finally:
        files.delete_tree(scratch)


def _git_dir(repo: Repo, entry: Entry, checkout: Checkout) -> Path:
    return entry.admin(repo) / checkout.submodule if checkout.submodule else repo.common


def _history_is_elsewhere(repo: Repo, entry: Entry) -> bool:
    """Whether every pinned commit is on a branch or tag, and nothing was staged."""
    record = entry.stored
    pin = repo.git.ids(entry.pins[0]).get(entry.pins[0])
    pins_a_tag = len(entry.pins) > 1
    if not pin or pins_a_tag:
        return False
    if pin != record.base and _has_staged_changes(repo.git, pin, record.base):
        return False
    only_here = _commits_only_here(repo.git, entry, pin, record.base)
    if record.carried and only_here == {record.base} and repo.main:
        # What was carried is no loss only while the main checkout still has it.
        with staging.staged(repo, repo.main, repo.common) as (in_main, _):
            return in_main.tree == trees.tree_of(repo.git, record.base)
    return not only_here


def _has_staged_changes(git: Git, pin: str, base: str) -> bool:
    """Whether the pin holds an index, and that index differs from the base."""
    index = f"{pin}:index"
    stage_zero = f"{index}/0"
    base_tree = f"{base}^{{tree}}"
    ids = git.ids(index, stage_zero, base_tree)
    return index in ids and ids.get(stage_zero) != ids[base_tree]


def _commits_only_here(git: Git, entry: Entry, pin: str, base: str) -> set[str]:
    """The pinned commits that are on no branch or tag, without our own that hold no work."""
    elsewhere = ("--branches", "--tags", "--remotes")
    commits = set(git("rev-list", "--stdin", "--not", *elsewhere, input=line_joined([pin])).lines)
    if pin != base:
        commits.discard(pin)
    if entry.checkpoint and trees.tree_of(git, entry.checkpoint) == trees.tree_of(git, base):
        commits.discard(entry.checkpoint)
    return commits
