"""The plan of a merge: what will land, and in which shape. Making one changes nothing."""

from __future__ import annotations

from typing import Literal, NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import ConflictError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.history import branches
from git_agent_wt.history.branches import Branch
from git_agent_wt.landing import replay
from git_agent_wt.landing.replay import Pick
from git_agent_wt.landing.work import Work

Style = Literal["merge", "rebase", "squash"]
Shape = Literal["nothing", "fast-forward", "merge-commit", "copies", "one-commit"]


class Plan(NamedTuple):
    """It holds for one tip of the target, and one state of the work."""

    work: Work
    target: Branch
    style: Style
    head: str
    """A commit with all the work. It is a private one while some of that is uncommitted."""
    span: Span
    shape: Shape
    tree: str
    """What the target will have."""
    picks: list[Pick] = []
    """For the shape `copies`."""

    @property
    def has_changes(self) -> bool:
        """Whether the worktree has changed anything, though the target may have the same."""
        return self.work.staged.tree != trees.tree_of(self.target.git, self.span.start)


class CommitsConflict(ConflictError):
    """The changes would land as a whole, but one of the commits does not apply."""


def make(work: Work, target: Branch, style: Style) -> Plan:
    """Raises ConflictError if the worktree's own changes cannot be combined with the target."""
    head = work.as_commit()
    span = own_changes.span(work.worktree.repo.git, work.worktree, head, target.tip)
    with branches.with_attributes_of(target) as git:
        whole = own_changes.merge_whole(git, span, target.tip, head)
        plan = Plan(work, target, style, head, span, "one-commit", whole.tree)
        wants_copies = style == "rebase" or (style == "merge" and not span.is_natural)
        if wants_copies and (copied := _as_copies(git, plan, whole)):
            return copied
    if whole.conflicts:
        raise ConflictError(f"it conflicts with {target.name}", whole.conflicts)
    if _adds_nothing(plan):
        return plan._replace(shape="nothing")
    if style == "merge" and span.is_natural:
        return plan._replace(shape="fast-forward" if _can_fast_forward(plan) else "merge-commit")
    return plan


def _as_copies(git: Git, plan: Plan, whole: trees.Merged) -> Plan | None:
    """None if the commits do not add up to the changes, which then land as one."""
    copied = replay.attempt(git, plan.span, plan.target.tip)
    is_a_plain_rebase = plan.style == "rebase" and copied.is_complete
    if copied.conflicts and is_a_plain_rebase and not whole.conflicts:
        message = f"one of its commits conflicts with {plan.target.name}"
        raise CommitsConflict(message, copied.conflicts)
    if copied.conflicts or not copied.picks:
        return None
    if is_a_plain_rebase or (copied.tree == whole.tree and not whole.conflicts):
        return plan._replace(shape="copies", tree=copied.tree, picks=copied.picks)
    return None


def _adds_nothing(plan: Plan) -> bool:
    """Commits with no net change, such as an empty one, are still something to merge."""
    git = plan.target.git
    if plan.tree != trees.tree_of(git, plan.target.tip):
        return False
    if plan.style != "merge" or not plan.span.is_natural or plan.has_changes:
        return True
    return not git("rev-list", "-1", "--no-merges", plan.head, f"^{plan.target.tip}").raw


def _can_fast_forward(plan: Plan) -> bool:
    """After a sync the target is a second parent, and its own line would drop out of its history."""
    config = plan.work.worktree.repo.config
    options = (config.get(f"branch.{plan.target.name}.mergeOptions") or "").split()
    if "--no-ff" in options or (config.get("merge.ff") or "").lower() in (
        "false",
        "no",
        "off",
        "0",
    ):
        return False
    flags = ("--first-parent", "--parents")
    line = plan.target.git("rev-list", *flags, plan.head, f"^{plan.target.tip}").lines
    return bool(line) and line[-1].split()[1:2] == [plan.target.tip]
