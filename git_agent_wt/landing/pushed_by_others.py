"""What others have pushed to a worktree's own branch, as of the last fetch."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.changes import foreign_commits
from git_agent_wt.errors import AgentwtError
from git_agent_wt.forge import remotes
from git_agent_wt.forge.remotes import RemoteBranch
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.landing.syncing import Pushed, Source
from git_agent_wt.state.worktree import Worktree


def find(worktree: Worktree) -> Pushed | None:
    """What others have pushed to the branch, if anything. What it has since rewritten is not new."""
    git = worktree.repo.git
    if not (to := _destination(worktree)):
        return None
    tips = git.ids(to.tracking_ref, worktree.ref)
    theirs, head = tips.get(to.tracking_ref), tips.get(worktree.ref)
    if not theirs or not head or git.is_ancestor(theirs, head):
        return None
    ours = [*foreign_commits.made_in(git, worktree), *_pushed_from_here(git, to)]
    listing = ("rev-list", "--right-only", "--cherry-pick", "--stdin", f"{head}...{theirs}")
    if not git(*listing, input=line_joined(f"^{commit}" for commit in ours)).lines:
        return None
    shared = git.merge_base(theirs, head, *ours)
    if not shared or _is_a_namesake(worktree, to, theirs, shared):
        warning = f"{to.name} is left out: it has none of the commits of '{worktree.name}'"
        worktree.repo.reporter.tell("warning", warning)
        return None
    source = Source(to.name, theirs, to.tracking_ref)
    return Pushed(source, shared, _of_target(worktree, to, theirs))


def _is_a_namesake(worktree: Worktree, to: RemoteBranch, theirs: str, shared: str) -> bool:
    """Whether that is other work. A removed worktree of the same name may have left its upstream."""
    git = worktree.repo.git
    once_had = foreign_commits.former_tips(git, worktree, worktree.ref)
    common = git.merge_base(theirs, worktree.ref, *once_had)
    if common and not git.is_ancestor(common, worktree.base):
        return False
    is_tracked = remotes.upstream_of(worktree.repo, worktree.branch) == to
    return not is_tracked or shared != common


def _destination(worktree: Worktree) -> RemoteBranch | None:
    with suppress(AgentwtError):  # the fetch has warned that there is no remote
        return remotes.destination(worktree) if worktree.branch else None
    return None


def _pushed_from_here(git: Git, to: RemoteBranch) -> list[str]:
    flags = ("--walk-reflogs", "--grep-reflog=update by push")
    return git("rev-list", *flags, to.tracking_ref, "--").lines


def _of_target(worktree: Worktree, to: RemoteBranch, theirs: str) -> str | None:
    """The newest commit in `theirs` from the target's upstream, as after a forge's "update branch"."""
    git = worktree.repo.git
    if not worktree.target:
        return None
    upstream = remotes.on_remote(worktree.repo, worktree.target, to.remote).tracking_ref
    tip = git.ids(upstream).get(upstream)
    common = git.merge_base(theirs, tip) if tip else ""
    return common if common and not git.is_ancestor(common, worktree.ref) else None
