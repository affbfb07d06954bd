"""Makes the folder of a missing worktree again, from its branch, index and checkpoint."""

from __future__ import annotations

import os

from git_agent_wt.repo import files, registry, staging, trees
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some
from git_agent_wt.workspace import checkout, includes, root, submodules


def rebuild(worktree: Worktree) -> None:
    """Writes the files beside their place and renames them into it, so it is never half there."""
    repo = worktree.repo
    beside = registry.staging_folder(worktree)
    files.delete_tree(beside)
    root.hide(repo)
    checkpoint = repo.git.ids(worktree.checkpoint_ref).get(worktree.checkpoint_ref)
    if not worktree.admin.is_dir():
        _register_again(worktree, checkpoint)
    beside.mkdir(parents=True)
    git = Git.at(beside, worktree.admin, beside)
    if not (worktree.admin / "index").exists():
        git("read-tree", "HEAD")
    tree = _latest_files(worktree, git, checkpoint)
    with files.scratch_folder() as scratch, repo.reporter.progress(f"rebuilding {worktree.name}"):
        checkout.write_files(repo, git.with_index(scratch / "index"), tree)
    (beside / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(worktree.admin))
    beside.rename(worktree.folder)
    registry.link(worktree)
    submodules.add(worktree)
    includes.link(worktree)
    includes.copy(worktree)
    source = "its branch and its last checkpoint" if checkpoint else "its branch and index"
    warning = f"rebuilt '{worktree.name}' from {source}; ignored files and later edits are gone"
    repo.reporter.tell("warning", warning)


def _register_again(worktree: Worktree, checkpoint: str | None) -> None:
    """Makes the admin folder, and the branch if that is gone too."""
    git = worktree.repo.git
    with worktree.repo.lock_registry():
        if not git.ids(worktree.ref):
            start = f"{checkpoint}^" if checkpoint else worktree.base
            git.update_refs("restore", f"create {worktree.ref} {start}")
        registry.add(worktree)
        (worktree.folder / ".git").unlink()
        worktree.folder.rmdir()


def _latest_files(worktree: Worktree, git: Git, checkpoint: str | None) -> str:
    """The checkpoint's files, except where something else was committed or staged after it."""
    head = git("rev-parse", "HEAD").text
    listing = git("diff-index", "--cached", "--diff-filter=u", "-z", head, "--")
    staged = trees.parse_differences(listing.fields)
    if not checkpoint:
        return trees.overlay(git, head, staged)
    merged = staging.checkpoint_on(worktree.repo.git, checkpoint, head)
    if merged.conflicts:
        replaced = f"what checkpoint {checkpoint[:12]} has of {some(merged.conflicts)}"
        worktree.repo.reporter.tell("warning", f"later commits replace {replaced}")
    superseded = set(git("cat-file", "commit", checkpoint).lines)
    newer = [change for change in staged if change.new_id not in superseded]
    return trees.overlay(git, trees.settled_for(git, merged, head), newer)
