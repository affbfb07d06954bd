"""The plan of a merge: what will land, and in which shape. Making one changes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from git_agent_wt.changes import changelogs, own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import ancestry, commits, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.history import branches, twins
from git_agent_wt.history.branches import Branch
from git_agent_wt.landing import checks, messages, replay
from git_agent_wt.landing.replay import Pick
from git_agent_wt.landing.work import Work
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree

Style = Literal["merge", "rebase", "squash", "straight"]
"""`straight` is a rebase, or one commit wherever a rebase would stop."""
Shape = Literal["nothing", "fast-forward", "merge-commit", "copies", "one-commit"]


class Manner(NamedTuple):
    """How a call shapes the work that it lands."""

    style: Style
    has_message: bool = False
    """The uncommitted work will get the user's message, and so stays a commit of its own."""
    joins_changelogs: bool = False


class Plan(NamedTuple):
    """What one worktree would land, for one tip of the target and one state of the work."""

    work: Work
    target: Branch
    manner: Manner
    head: str
    """A commit with all the work. It is a private one while some of that is uncommitted."""
    span: Span
    shape: Shape
    tree: str
    """What the target will have."""
    picks: list[Pick] = []
    """For the shape `copies`."""

    @property
    def style(self) -> Style:
        return self.manner.style

    @property
    def has_changes(self) -> bool:
        """Whether the worktree has changed anything, though the target may have the same."""
        return self.work.staged.tree != trees.tree_of(self.target.git, self.span.start)

    @property
    def keeps_its_ids(self) -> bool:
        """Whether the worktree's own commits will be in the target's history."""
        return self.shape in ("fast-forward", "merge-commit")

    def imagined_tip(self) -> str:
        """A commit like the one that the target will be at, for the next plan to build on."""
        if self.shape == "nothing":
            return self.target.tip
        if self.shape == "fast-forward":
            return self.head
        parents = [self.target.tip, self.head] if self.keeps_its_ids else [self.target.tip]
        message = f"agentwt: with {self.work.worktree.name}"
        return self.target.repo.git.private_commit(self.tree, parents, message)


class CommitsConflict(ConflictError):
    """The changes would land as a whole, but one of the commits does not apply."""


def style_for(
    repo: Repo, squash: bool, rebase: bool, no_rebase: bool, is_unattended: bool = False
) -> Style:
    """The style that the options ask for, or else the settings."""
    if squash + rebase + no_rebase > 1:
        raise AgentwtError("usage", "give only one of --squash, --rebase and --no-rebase")
    if squash:
        return "squash"
    if rebase or no_rebase:
        return "rebase" if rebase else "merge"
    if repo.config.merge_style:
        return cast(Style, repo.config.merge_style)
    if is_unattended:
        return "straight"
    return "rebase" if repo.config.get("merge.ff") == "only" else "merge"


def target_for(worktrees: Sequence[Worktree], into: str) -> Branch:
    """The branch of that name, if these worktrees can land on it."""
    target = branches.look(worktrees[0].repo, into)
    for worktree in worktrees:
        is_checked_out_there = target.place and target.place.folder == worktree.folder
        if target.name == worktree.branch or is_checked_out_there:
            message = f"'{target.name}' is the branch of worktree '{worktree.name}' itself"
            raise AgentwtError("no-target", message)
    return target


def make(work: Work, target: Branch, manner: Manner) -> Plan:
    """Plans how the work lands. Raises ConflictError if it cannot be combined with the target."""
    plan = _shaped(work, target, manner)
    checks.require_no_bare_links(work.worktree, work.staged, plan.span.start, "merged")
    twins.require_none(target.git, work.worktree.folder, plan.tree, target.changes_to(plan.tree))
    return _folded(plan) if plan.shape == "copies" and plan.style != "merge" else plan


def _folded(plan: Plan) -> Plan:
    """The plan of a rebase without the commits that the tool made on the way, as for a sync."""
    originals = commits.read(plan.target.git, [pick.original for pick in plan.picks])
    stopgaps = {
        commit.id
        for commit in originals
        if messages.is_interim(commit.message)
        or messages.is_made_up(plan.work.worktree, commit.message)
    }
    if plan.manner.has_message and plan.work.needs_commit:
        stopgaps.discard(plan.head)
    picks = replay.folded(plan.picks, stopgaps)
    if len(picks) == 1 and stopgaps and plan.style == "straight":
        return plan._replace(shape="one-commit", picks=[])
    return plan._replace(picks=picks)


def made_real(plan: Plan, work: Work, target: Branch) -> Plan:
    """The plan, once real commits have taken the place of its private head and imagined tip."""
    git = target.git
    head = plan.head if work == plan.work else work.staged.head
    if (head, target.tip) == (plan.head, plan.target.tip):
        return plan
    if not (_is_like(git, head, plan.head) and _has_same_files(git, target.tip, plan.target.tip)):
        return make(work, target, plan.manner)  # a hook has changed something
    real = {plan.head: head}
    span = plan.span._replace(commits=[real.get(each, each) for each in plan.span.commits])
    picks = [pick._replace(original=real.get(pick.original, pick.original)) for pick in plan.picks]
    return plan._replace(work=work, target=target, head=head, span=span, picks=picks)


def _has_same_files(git: Git, one: str, other: str) -> bool:
    return trees.tree_of(git, one) == trees.tree_of(git, other)


def _is_like(git: Git, one: str, other: str) -> bool:
    """Whether two commits have the same files and parents."""
    parents = [list(git.ids(f"{each}^1", f"{each}^2").values()) for each in (one, other)]
    return parents[0] == parents[1] and _has_same_files(git, one, other)


def _shaped(work: Work, target: Branch, manner: Manner) -> Plan:
    head = work.as_commit()
    span = own_changes.span(work.worktree.repo.git, work.worktree, head, target.tip)
    with branches.with_attributes_of(target) as git:
        by_git = own_changes.merge_whole(git, span, target.tip, head)
        whole = changelogs.keep_both(git, by_git) if manner.joins_changelogs else by_git
        if manner.style != "squash" and (whole != by_git or _has_interim_commits(work, span)):
            manner = manner._replace(style="straight")
        plan = Plan(work, target, manner, head, span, "one-commit", whole.tree)
        is_a_plain_merge = plan.style == "merge" and span.is_natural
        wants_copies = plan.style != "squash" and not is_a_plain_merge
        if wants_copies and (copied := _as_copies(git, plan, whole)):
            return copied
    if whole.conflicts:
        raise ConflictError(f"it conflicts with {target.name}", whole.conflicts)
    if _adds_nothing(plan):
        return plan._replace(shape="nothing")
    if is_a_plain_merge:
        return plan._replace(shape="fast-forward" if _can_fast_forward(plan) else "merge-commit")
    return plan


def _has_interim_commits(work: Work, span: Span) -> bool:
    if work.needs_commit and work.is_interim:
        return True
    is_all_uncommitted = work.staged.head == work.worktree.base
    own = [] if is_all_uncommitted else commits.read(work.worktree.repo.git, span.commits)
    return any(messages.is_interim(each.message) for each in own)


def _as_copies(git: Git, plan: Plan, whole: trees.Merged) -> Plan | None:
    """The plan to copy the commits. None if they do not add up to the changes, which land as one."""
    copied = replay.attempt(git, plan.span, plan.target.tip, plan.manner.joins_changelogs)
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
    """Whether the settings allow a fast-forward, and the target is a first parent, as it is not after a sync."""
    config = plan.work.worktree.repo.config
    options = (config.get(f"branch.{plan.target.name}.mergeOptions") or "").split()
    is_forbidden = (config.get("merge.ff") or "").lower() in ("false", "no", "off", "0")
    if is_forbidden or "--no-ff" in options:
        return False
    beyond = ancestry.read(plan.target.git, [plan.head], [plan.target.tip])
    commit = plan.head
    while beyond.get(commit):
        commit = beyond[commit][0]
    return bool(beyond) and commit == plan.target.tip
