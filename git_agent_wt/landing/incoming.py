"""The plan of a sync: what a worktree has once it has taken another commit in."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state.worktree import Worktree


class Source(NamedTuple):
    """What a sync brings in."""

    name: str
    tip: str
    ref: str | None
    """Its branch, local or remote, if it is one."""


class Incoming(NamedTuple):
    """A worktree's own changes, combined with a source."""

    span: Span
    start: str
    """Where its own changes begin afterwards."""
    merged: trees.Merged
    replaced: str | None
    """The worktree's version of the source, if the source has since dropped or rewritten that."""
    is_natural: bool
    """It is the merge that git makes by itself."""
    is_up_to_date: bool


def plan(git: Git, worktree: Worktree, head: str, label: str, source: Source) -> Incoming:
    """Merges as `merge` would, so that the two agree on conflicts. `label` names HEAD in markers.

    What the source never had, such as carried work, stays in the worktree. What it had and has
    dropped since goes.
    """
    span = own_changes.span(git, worktree, head, source.tip)
    replaced = own_changes.replaced_by(worktree, span.start, source.tip, source.ref)
    if not replaced and _has_taken_in(git, head, span.start, source.tip):
        unchanged = trees.Merged(trees.tree_of(git, head), [])
        return Incoming(span, span.start, unchanged, None, is_natural=True, is_up_to_date=True)
    if not replaced and not span.is_natural:
        _require_common_history(worktree, span.start, source)
    old_version = own_changes.as_landed(worktree, replaced)
    combined = own_changes.combine(git, span.start, source.tip, old_version)
    # Only the user can settle a conflict between the source and, say, the pull request below.
    is_theirs_to_settle = bool(combined.conflicts) and not replaced and not worktree.record.carried
    is_natural = span.is_natural or is_theirs_to_settle
    if is_natural:
        merged = trees.merge(git, label, _label_of(git, source))
    else:
        merged = trees.three_way(git, span.start, head, combined.start)
    return Incoming(span, combined.start, merged, replaced, is_natural, is_up_to_date=False)


def _has_taken_in(git: Git, head: str, start: str, tip: str) -> bool:
    """The history is not enough: a sync may have dropped what the source has since got back."""
    return git.is_ancestor(tip, head) and (start == tip or not git.is_ancestor(start, tip))


def _label_of(git: Git, source: Source) -> str:
    """Its name, as long as that still means its tip."""
    is_usable = (
        not source.name.startswith("-") and git.ids(source.name).get(source.name) == source.tip
    )
    return source.name if is_usable else source.tip


def _require_common_history(worktree: Worktree, start: str, source: Source) -> None:
    git = worktree.repo.git
    if git.merge_base(start, source.tip):
        return
    message = f"worktree '{worktree.name}' has no history in common with {source.name}"
    if git("rev-parse", "--is-shallow-repository").text == "true":
        message += " that this shallow clone can see"
        raise AgentwtError("unsupported", message, "fetch the rest: git fetch --unshallow")
    raise AgentwtError("unsupported", message)
