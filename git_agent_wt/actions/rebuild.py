"""Makes the folder of a missing worktree again, from its branch, index and checkpoint."""

from __future__ import annotations

import os

from git_agent_wt.actions import enter
from git_agent_wt.repo import files, registry, staging, trees
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import some
from git_agent_wt.workspace import checkout, includes


def rebuild(repo: Repo, record: Record) -> None:
    """The files are written beside their place and renamed into it, so it is never half there."""
    folder, admin, staging = (
        record.folder(repo),
        record.admin(repo),
        registry.staging_folder(repo, record),
    )
    files.delete_tree(staging)
    enter.hide_root(repo)
    known = repo.git.ids(record.ref, record.checkpoint_ref, f"{record.checkpoint_ref}^")
    if not admin.is_dir():
        with repo.lock_registry():
            if record.ref not in known:
                start = known.get(f"{record.checkpoint_ref}^", record.base)
                repo.git.update_refs("restore", f"create {record.ref} {start}")
            registry.add(repo, record)
            (folder / ".git").unlink()
            folder.rmdir()
    staging.mkdir(parents=True)
    git = Git.at(staging, admin, staging)
    if not (admin / "index").exists():
        git("read-tree", "HEAD")
    tree = _latest_files(repo, record, git, known.get(record.checkpoint_ref))
    with files.scratch_folder() as scratch, repo.reporter.progress(f"rebuilding {record.name}"):
        checkout.write_files(repo, git.with_index(scratch / "index"), tree)
    (staging / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(admin))
    staging.rename(folder)
    registry.link(repo, record)
    checkout.add_submodules(repo, record)
    includes.link(repo, record)
    includes.copy(repo, record)
    source = (
        "its branch and its last checkpoint"
        if record.checkpoint_ref in known
        else "its branch and index"
    )
    repo.reporter.tell(
        "warning", f"rebuilt '{record.name}' from {source}; ignored files and later edits are gone"
    )


def _latest_files(repo: Repo, record: Record, git: Git, checkpoint: str | None) -> str:
    """The checkpoint's files, except where something else was committed or staged after it."""
    tree = head = git("rev-parse", "HEAD").text
    newer = trees.parse_differences(
        git("diff-index", "--cached", "--diff-filter=u", "-z", head, "--").fields
    )
    if checkpoint:
        merged = staging.checkpoint_on(repo.git, checkpoint, head)
        tree, superseded = (
            trees.settled_for(git, merged, head),
            set(git("cat-file", "commit", checkpoint).lines),
        )
        newer = [each for each in newer if each.new_id not in superseded]
        if merged.conflicts:
            replaced = f"what checkpoint {checkpoint[:12]} has of {some(merged.conflicts)}"
            repo.reporter.tell("warning", f"later commits replace {replaced}")
    return trees.overlay(git, tree, newer)
