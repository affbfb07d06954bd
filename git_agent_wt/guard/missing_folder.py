"""The guard's look at a worktree whose folder is missing."""

from __future__ import annotations

from git_agent_wt.guard.findings import Finding, about
from git_agent_wt.repo import trees
from git_agent_wt.repo.worktree import Worktree


def inspect(worktree: Worktree) -> list[Finding]:
    """Names the uncommitted work that the worktree's index and timeline still hold."""
    from git_agent_wt.timeline import export

    repo = worktree.repo
    if worktree.admin.is_dir():
        git = worktree.admin_git
        tip = "HEAD"
    else:
        git = repo.git
        tip = worktree.ref
    ids = git.ids(tip)
    head = ids.get(tip, worktree.base)
    paths: set[str] = set()
    if (worktree.admin / "index").exists():
        paths.update(git("diff-index", "--cached", "--name-only", "-z", head, "--").fields)
    if saved := export.latest_work_as_commit(worktree, export.latest_work(worktree)):
        merged = export.commit_on(repo.git, saved, head)
        paths.update(merged.conflicts)
        paths.update(each.path for each in trees.differences(repo.git, head, merged.tree))
    template = "{} (the folder is missing, but restore can rebuild them)"
    return about("uncommitted", sorted(paths), template)
