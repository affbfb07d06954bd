"""Makes a worktree's missing folder again, from its branch, its index and its timeline."""

from __future__ import annotations

import os

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state import admins, registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import export, layout, snapshots
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import staged_blobs
from git_agent_wt.wording import some
from git_agent_wt.workspace import checkout, includes, places


def rebuild(worktree: Worktree) -> None:
    """Makes a worktree's folder anew beside its place and renames it into that, so it is never half there."""
    repo = worktree.repo
    beside = registry.staging_folder(worktree)
    files.delete_tree(beside)
    if worktree.is_ours:
        places.hide_root(repo)
    snapshot = export.latest_work(worktree) or snapshots.start_of(worktree)
    saved = export.as_commit(worktree, snapshot)
    if not worktree.admin.is_dir():
        _register_again(worktree, snapshot)
    beside.mkdir(parents=True)
    git = Git.at(beside, worktree.admin, beside)
    if not (worktree.admin / "index").exists():
        git("read-tree", "HEAD")
        if git("rev-parse", "HEAD").text == snapshot.record.head:
            index.write(git, snapshot.state.staged)
    tree = _latest_files(worktree, git, snapshot, saved)
    newer = {change.path for change in trees.differences(repo.git, saved, tree)}
    then = layout.of(worktree, snapshot).without(newer)
    with files.scratch_folder() as scratch, repo.reporter.progress(f"rebuilding {worktree.name}"):
        checkout.write_files(repo, git.with_index(scratch / "index"), then.to_check_out(tree))
    then.write(then.exact, beside)
    (beside / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(worktree.admin))
    beside.rename(worktree.folder)
    registry.link(worktree)
    checkout.add_submodules(worktree)
    layout.disown(worktree, then.provided)
    if worktree.is_ours:
        includes.link(worktree)
        includes.copy(worktree)
    else:
        registry.unlock(worktree.admin)
    number = snapshot.record.number
    source = f"its branch and snapshot {number}" if number else "its branch and index"
    warning = f"rebuilt '{worktree.name}' from {source}; ignored files and later edits are gone"
    repo.reporter.tell("warning", warning)


def _register_again(worktree: Worktree, snapshot: FullSnapshot) -> None:
    """Makes the admin folder, and the branch if that is gone too."""
    git = worktree.repo.git
    start = snapshot.record.head
    with worktree.repo.lock_registry():
        if worktree.branch and not git.ids(worktree.ref):
            git.update_refs("restore", f"create {worktree.ref} {start}")
        if reason := _why_off_its_branch(worktree, snapshot):
            worktree.repo.reporter.tell("warning", f"HEAD is detached: {reason}")
        registry.add(worktree, detached_at=start if reason or not worktree.branch else None)
        (worktree.folder / ".git").unlink()
        worktree.folder.rmdir()


def _why_off_its_branch(worktree: Worktree, snapshot: FullSnapshot) -> str | None:
    """A snapshot that was taken off the branch may have commits that the branch lacks."""
    if admins.holders(worktree.repo, worktree.branch):
        return f"branch {worktree.branch} is checked out elsewhere"
    its_own = (worktree.branch, *(worktree.record.former_branches or ()))
    if worktree.branch and snapshot.record.branch not in its_own:
        return f"snapshot {snapshot.record.number} was not taken on {worktree.branch}"
    return None


def _latest_files(worktree: Worktree, git: Git, snapshot: FullSnapshot, saved: str) -> str:
    """The tree of `saved`, the snapshot's commit, with what was committed or staged after it."""
    head = git("rev-parse", "HEAD").text
    listing = git("diff-index", "--cached", "--diff-filter=u", "-z", head, "--")
    staged = trees.parse_differences(listing.fields)
    merged = export.commit_on(worktree.repo.git, saved, head)
    if merged.conflicts:
        replaced = f"what commit {saved[:12]} has of {some(merged.conflicts)}"
        worktree.repo.reporter.tell("warning", f"later commits replace {replaced}")
    superseded = staged_blobs(snapshot.state.staged.values())
    newer = [change for change in staged if change.new_id not in superseded]
    return trees.overlay(git, trees.settled_for(git, merged, head), newer)
