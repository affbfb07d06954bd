"""Makes the folder of a missing worktree again, from its branch, index and timeline."""

from __future__ import annotations

import os

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state import admins, registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import export
from git_agent_wt.wording import some
from git_agent_wt.workspace import checkout, includes, root, submodules


def rebuild(worktree: Worktree) -> None:
    """Writes the files beside their place and renames them into it, so it is never half there."""
    repo = worktree.repo
    beside = registry.staging_folder(worktree)
    files.delete_tree(beside)
    if worktree.is_ours:
        root.hide(repo)
    moment = export.latest_work(worktree)
    saved = export.latest_work_as_commit(worktree, moment)
    if not worktree.admin.is_dir():
        _register_again(worktree, saved)
    beside.mkdir(parents=True)
    git = Git.at(beside, worktree.admin, beside)
    if not (worktree.admin / "index").exists():
        git("read-tree", "HEAD")
        if moment and git("rev-parse", "HEAD").text == moment.snapshot.head:
            index.write(git, moment.state.staged)
    tree = _latest_files(worktree, git, saved)
    with files.scratch_folder() as scratch, repo.reporter.progress(f"rebuilding {worktree.name}"):
        checkout.write_files(repo, git.with_index(scratch / "index"), tree)
    if moment and saved:
        # Git has written them through its filters, and knows only two modes.
        newer = {change.path for change in trees.differences(repo.git, saved, tree)}
        export.write_files(worktree, moment, moment.state.files.keys() - newer, beside)
    (beside / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(worktree.admin))
    beside.rename(worktree.folder)
    registry.link(worktree)
    submodules.add(worktree)
    if worktree.is_ours:
        includes.link(worktree)
        includes.copy(worktree)
    else:
        registry.unlock(worktree.admin)
    source = "its branch and its last checkpoint" if saved else "its branch and index"
    if moment:
        source = f"its branch and snapshot {moment.snapshot.number}"
    warning = f"rebuilt '{worktree.name}' from {source}; ignored files and later edits are gone"
    repo.reporter.tell("warning", warning)


def _register_again(worktree: Worktree, saved: str | None) -> None:
    """Makes the admin folder, and the branch if that is gone too."""
    git = worktree.repo.git
    with worktree.repo.lock_registry():
        start = f"{saved}^" if saved else worktree.base
        if worktree.branch and not git.ids(worktree.ref):
            git.update_refs("restore", f"create {worktree.ref} {start}")
        is_taken = bool(admins.holders(worktree.repo, worktree.branch))
        if is_taken:
            warning = f"HEAD is detached: branch {worktree.branch} is checked out elsewhere"
            worktree.repo.reporter.tell("warning", warning)
        registry.add(worktree, detached_at=start if is_taken or not worktree.branch else None)
        (worktree.folder / ".git").unlink()
        worktree.folder.rmdir()


def _latest_files(worktree: Worktree, git: Git, saved: str | None) -> str:
    """The snapshot's files, except where something else was committed or staged after it."""
    head = git("rev-parse", "HEAD").text
    listing = git("diff-index", "--cached", "--diff-filter=u", "-z", head, "--")
    staged = trees.parse_differences(listing.fields)
    if not saved:
        return trees.overlay(git, head, staged)
    merged = export.commit_on(worktree.repo.git, saved, head)
    if merged.conflicts:
        replaced = f"what commit {saved[:12]} has of {some(merged.conflicts)}"
        worktree.repo.reporter.tell("warning", f"later commits replace {replaced}")
    superseded = set(git("cat-file", "commit", saved).lines)
    newer = [change for change in staged if change.new_id not in superseded]
    return trees.overlay(git, trees.settled_for(git, merged, head), newer)
