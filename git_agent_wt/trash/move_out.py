"""Brings a trash entry back, in steps that can be repeated after a kill.

Once the record is written, an interrupted restore is finished, never undone. The caller holds the
locks of the entry and of the name.
"""

from __future__ import annotations

import os

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, records, registry
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import move_in, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import our_command


def finish(repo: Repo, record: Record) -> Record:
    """`record` is the worktree as it will be, saved with the intent `restoring`."""
    assert record.trash_id
    if entry := store.load(repo, record.trash_id):
        with repo.lock_registry():
            _bring_back_refs(repo, record, entry)
            _move_back(repo, record, entry)
        if record.admin(repo).is_dir():
            _mend_head(repo, record, entry)
            registry.link_submodules(repo, record)
        store.delete(repo, entry)
    return records.save(repo, record._replace(intent=None, trash_id=None))


def _bring_back_refs(repo: Repo, record: Record, entry: Entry) -> None:
    known = repo.git.ids(record.ref, record.base)
    refs = {record.base_ref: known.get(record.base), record.checkpoint_ref: entry.checkpoint}
    repo.git.update_refs("restore", *(f"update {ref} {oid}" for ref, oid in refs.items() if oid))
    current = known.get(record.ref, "")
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
        git("update-ref", *flags, record.ref, commit, current, uninterruptible=True)
        current = commit


def _move_back(repo: Repo, record: Record, entry: Entry) -> None:
    folder, admin, tree = record.folder(repo), record.admin(repo), entry.tree(repo)
    if os.path.lexists(tree):
        if os.path.lexists(folder):
            message = f"cannot finish restoring '{record.name}': {folder} is in the way"
            raise AgentwtError(
                "name-taken", message, f"move it aside, then run: {our_command('gc')}"
            )
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            move_in.move_folder(tree, folder)
        except OSError:
            registry.drop_empty_root(repo, record)
            raise
    if entry.admin(repo).is_dir():
        # Locked first, or a `git worktree prune` could take it before it is linked.
        if not registry.foreign_lock(entry.admin(repo)):
            files.write_atomically(entry.admin(repo) / "locked", registry.lock_reason(repo, record))
        admin.parent.mkdir(exist_ok=True)
        entry.admin(repo).rename(admin)
    if admin.is_dir():
        registry.link(repo, record)


def _mend_head(repo: Repo, record: Record, entry: Entry) -> None:
    """HEAD must name the commit that it did, though the branch that it was on has moved or been renamed."""
    admin, git, old = record.admin(repo), record.admin_git(repo), entry.worktree
    branch = git("symbolic-ref", "--quiet", "HEAD", ok=None).text
    if old.branch != record.branch:
        for name in registry.BRANCH_NOTES:
            renamed = {old.ref: record.ref, old.branch: record.branch}.get(
                files.read_line(admin / name) or ""
            )
            if renamed:
                files.write_atomically(admin / name, f"{renamed}\n")
        if branch == old.ref:
            git("symbolic-ref", "HEAD", branch := record.ref)
    if not branch or not entry.head:
        return
    name = branch.removeprefix("refs/heads/")
    holders = [each for each in registry.checkouts(repo) if each.branch == name]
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
        repo.reporter.tell(
            "warning", f"HEAD is detached: branch {name} has moved, or is checked out elsewhere"
        )
