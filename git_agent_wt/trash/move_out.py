"""Brings a trash entry back, in steps that can be repeated after a kill.

Once the record is written, an interrupted restore is finished, never undone. The caller holds the
locks of the entry and of the name.
"""

from __future__ import annotations

import os

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash import move_in, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import our_command


def finish(worktree: Worktree) -> None:
    """Moves the entry back. The worktree is stored already, with the intent `restoring`."""
    repo = worktree.repo
    assert worktree.record.trash_id
    if entry := store.load(repo, worktree.record.trash_id):
        with repo.lock_registry():
            _bring_back_refs(worktree, entry)
            _move_back(worktree, entry)
        if worktree.admin.is_dir():
            _mend_head(worktree, entry)
            registry.link_submodules(worktree)
        store.delete(repo, entry)
    worktree.finish()


def _bring_back_refs(worktree: Worktree, entry: Entry) -> None:
    repo = worktree.repo
    known = repo.git.ids(worktree.ref, worktree.base)
    refs = {worktree.base_ref: known.get(worktree.base), worktree.checkpoint_ref: entry.checkpoint}
    repo.git.update_refs("restore", *(f"update {ref} {oid}" for ref, oid in refs.items() if oid))
    current = known.get(worktree.ref, "")
    steps = list(entry.reflog)
    # A branch that is there was kept, or was half replayed by a restore that was killed.
    if (
        not entry.tip
        or current == entry.tip
        or (current and current not in (step[0] for step in steps))
    ):
        return
    if not steps or steps[-1][0] != entry.tip:
        steps.append([entry.tip, "", "agentwt: restore"])
    for commit, date, message in steps:
        git = repo.git.with_env(GIT_COMMITTER_DATE=date) if date else repo.git
        flags = ("--create-reflog", "-m", message or "agentwt: restore")
        git("update-ref", *flags, worktree.ref, commit, current, uninterruptible=True)
        current = commit


def _move_back(worktree: Worktree, entry: Entry) -> None:
    repo = worktree.repo
    folder, admin, tree = worktree.folder, worktree.admin, entry.tree(repo)
    if os.path.lexists(tree):
        if os.path.lexists(folder):
            message = f"cannot finish restoring '{worktree.name}': {folder} is in the way"
            raise AgentwtError(
                "name-taken", message, f"move it aside, then run: {our_command('gc')}"
            )
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            move_in.move_folder(tree, folder)
        except OSError:
            registry.drop_empty_root(worktree)
            raise
    if entry.admin(repo).is_dir():
        # Locked first, or a `git worktree prune` could take it before it is linked.
        if not registry.foreign_lock(entry.admin(repo)):
            files.write_atomically(entry.admin(repo) / "locked", registry.lock_reason(worktree))
        admin.parent.mkdir(exist_ok=True)
        entry.admin(repo).rename(admin)
    if admin.is_dir():
        registry.link(worktree)


def _mend_head(worktree: Worktree, entry: Entry) -> None:
    """HEAD must name the commit that it did, though the branch that it was on has moved or been renamed."""
    admin, git, old = worktree.admin, worktree.admin_git, Worktree(worktree.repo, entry.stored)
    branch = git("symbolic-ref", "--quiet", "HEAD", ok=None).text
    if old.branch != worktree.branch:
        for name in registry.BRANCH_NOTES:
            renamed = {old.ref: worktree.ref, old.branch: worktree.branch}.get(
                files.read_line(admin / name) or ""
            )
            if renamed:
                files.write_atomically(admin / name, f"{renamed}\n")
        if branch == old.ref:
            git("symbolic-ref", "HEAD", branch := worktree.ref)
    if not branch or not entry.head:
        return
    name = branch.removeprefix("refs/heads/")
    holders = [each for each in registry.checkouts(worktree.repo) if each.branch == name]
    if len(holders) > 1 or git.ids(branch).get(branch) != entry.head:
        git(
            "update-ref",
            "--no-deref",
            "-m",
            "agentwt: restore",
            "HEAD",
            entry.head,
            uninterruptible=True,
        )
        worktree.repo.reporter.tell(
            "warning", f"HEAD is detached: branch {name} has moved, or is checked out elsewhere"
        )
