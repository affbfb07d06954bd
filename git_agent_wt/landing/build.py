"""Makes the commits that a plan calls for. No branch moves, and no checkout of the user's changes."""

from __future__ import annotations

from functools import partial

from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import commits, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.commits import Committer
from git_agent_wt.landing import hook_checkout, messages, replay
from git_agent_wt.landing.hook_checkout import Draft, Onto
from git_agent_wt.landing.plan import Plan
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree

_MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")


def build(plan: Plan, message: str | None) -> str:
    """The target's new tip."""
    worktree, target = plan.work.worktree, plan.target
    onto = Onto(target.ref, target.tip, target.place)
    if plan.shape == "nothing":
        return target.tip
    if plan.shape in ("fast-forward", "merge-commit"):
        _verify_signature(plan)
    if plan.shape == "fast-forward":
        return plan.head
    if plan.shape == "merge-commit":
        message = message or f"Merge branch '{worktree.branch or worktree.name}' into {target.name}"
        return merge_commit(worktree, onto, Draft(plan.tree, [target.tip, plan.head], message))
    if plan.style == "rebase" and plan.span.start != target.tip:
        ask_pre_rebase_hook(worktree, target.name)
    if plan.shape == "copies":
        vet = partial(_vetted, worktree, onto) if _has_hook(worktree, "pre-commit") else None
        return replay.make(committer_in(worktree.repo, target.git), plan.picks, target.tip, vet)
    committer = _committer(worktree, onto)
    message = message or _summary(
        worktree, plan.span, committer, plan.tree, target.tip, plan.work.message
    )
    return _commit(worktree, onto, committer, Draft(plan.tree, [target.tip], message))


def _vetted(
    worktree: Worktree, onto: Onto, tree: str, parent: str, message: str
) -> tuple[str, str]:
    made = hook_checkout.commit(worktree, onto._replace(tip=parent), Draft(tree, [parent], message))
    return made.tree, made.message


def merge_commit(worktree: Worktree, onto: Onto, draft: Draft, is_natural: bool = True) -> str:
    """A merge commit. One that `is_natural` has the tree that `git merge` gives by itself."""
    committer = _committer(worktree, onto)
    if not is_natural:
        return _commit(worktree, onto, committer, draft)
    branch = onto.ref.removeprefix("refs/heads/")
    settings = (f"branch.{branch}.mergeOptions", "pull.twohead", "merge.log", "merge.summary")
    if any(map(committer.config.get, settings)) or _has_hook(worktree, "pre-merge-commit"):
        return committer.commit(
            *hook_checkout.merge(worktree, onto, draft.parents[1], draft.message)
        )
    return committer.commit(draft.tree, draft.parents, committer.cleaned(draft.message))


def plain_commit(worktree: Worktree, span: Span, draft: Draft) -> str:
    """One commit in place of several that the hooks have seen already, with their messages."""
    committer = committer_in(worktree.repo, worktree.git)
    message = committer.cleaned(_summary(worktree, span, committer, draft.tree, draft.parents[0]))
    return committer.commit(draft.tree, draft.parents, message)


def committer_in(repo: Repo, git: Git) -> Committer:
    """What makes commits under the settings of that git's checkout."""
    return Committer(git, repo.config_of(git))


def ask_pre_rebase_hook(worktree: Worktree, upstream: str) -> None:
    """Raises if the hook forbids rebasing the worktree's branch."""
    result = git_hooks.run(worktree, worktree.git, "pre-rebase", upstream)
    if result and result.status:
        raise AgentwtError("commit-failed", f"the pre-rebase hook said no\n{result.stderr}".strip())


def _verify_signature(plan: Plan) -> None:
    worktree = plan.work.worktree
    if not worktree.repo.config.is_on("merge.verifySignatures"):
        return
    if plan.target.git("verify-commit", plan.head, ok=None).status:
        reason = "merge.verifySignatures is set, and its last commit has no good signature"
        raise AgentwtError("commit-failed", f"worktree '{worktree.name}' was not merged: {reason}")


def _commit(worktree: Worktree, onto: Onto, committer: Committer, draft: Draft) -> str:
    if _has_hook(worktree, "pre-commit"):
        return committer.commit(*hook_checkout.commit(worktree, onto, draft))
    return committer.commit(draft.tree, draft.parents, committer.cleaned(draft.message))


def _committer(worktree: Worktree, onto: Onto) -> Committer:
    return committer_in(worktree.repo, onto.place.git if onto.place else worktree.repo.git)


def _has_hook(worktree: Worktree, first: str) -> bool:
    """Whether that hook exists, or one of those that git runs after it."""
    return any(git_hooks.exists(worktree.repo, name) for name in (first, *_MESSAGE_HOOKS))


def _summary(
    worktree: Worktree,
    span: Span,
    committer: Committer,
    tree: str,
    parent: str,
    uncommitted: str | None = None,
) -> str:
    own = commits.read(committer.git, span.commits, committer.encoding)
    said = messages.summary(worktree, own, uncommitted)
    return said or messages.naming_files(trees.differences(committer.git, parent, tree))
