"""The one answer to "which changes are this worktree's own".

They are the difference between its files and their *start*: a commit with everything foreign that
the worktree has taken in. That is its base at first, and after a sync what the sync brought.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.changes import foreign_commits
from git_agent_wt.git import ancestry, commits, trees
from git_agent_wt.git.ancestry import Graph
from git_agent_wt.git.calls import Git
from git_agent_wt.state import lineage
from git_agent_wt.state.worktree import Worktree

if TYPE_CHECKING:
    from git_agent_wt.changes.staging import Staged


class Span(NamedTuple):
    """A worktree's own changes."""

    start: str
    """The commit that they are measured from."""
    commits: list[str]
    """Its own commits, oldest first."""
    is_natural: bool = False
    """The target has all else in its history, so git's own merge would land just these."""


@dataclass(frozen=True)
class OwnChanges:
    """A worktree's own changes at one moment, be it live, in the trash or at a snapshot.

    What happens to its files or its target later is not part of it.
    """

    git: Git
    """Reads its objects, and takes the new ones that a question about it needs."""
    worktree: Worktree
    head: str
    tree: str
    """Its files, with the uncommitted work."""
    target: str | None
    """The commit that its target was at."""

    @cached_property
    def span(self) -> Span:
        """Where the changes begin, and the commits among them."""
        return span(self.git, self.worktree, self.head, self.target, self.tree)

    @property
    def start(self) -> str:
        """The commit from which the changes lead to `tree`."""
        return self.span.start

    def onto(self, target: str) -> trees.Merged:
        """What merging the changes into a commit would give, under the attributes of the worktree's target."""
        from git_agent_wt.changes import trials

        git, worktree = self.git, self.worktree
        whole = git.private_commit(self.tree, [self.head], "agentwt: trial merge")
        landing = span(git, worktree, whole, target)
        with trials.with_attributes_at(worktree.repo, worktree.target_ref, target) as as_target:
            return merge_whole(as_target.with_env(**git.env), landing, target, whole)


def at(git: Git, worktree: Worktree, head: str, tree: str) -> OwnChanges:
    """The changes of a worktree that had this HEAD and these files, against its target of now."""
    return OwnChanges(git, worktree, head, tree, lineage.target_tip(git, worktree))


class _Landed(OwnChanges):
    """Changes that have landed. `target` is where their target was before that."""

    @cached_property
    def span(self) -> Span:
        return Span(str(self.target), [self.head])


def between(git: Git, worktree: Worktree, before: str, after: str) -> OwnChanges:
    """The changes with which a worktree took its target from one commit to the other."""
    return _Landed(git, worktree, after, trees.tree_of(git, after), before)


def live(git: Git, worktree: Worktree, staged: Staged) -> OwnChanges:
    """The changes of a worktree as it was just staged. A paused merge counts as concluded."""
    return at(git, worktree, _as_concluded(git, worktree, staged.head), staged.tree)


def span(
    git: Git, worktree: Worktree, head: str, target: str | None, tree: str | None = None
) -> Span:
    """The own changes at `head`, as against the commit `target`. `tree` has uncommitted work too."""
    base = base_against(git, worktree, head, target)
    if head == base:
        return Span(base, [], is_natural=bool(target) and git.is_ancestor(base, str(target)))
    history = _read_history(git, worktree, head, base, target)
    if not history.boundary:  # a shallow clone hides it, or it has none in common with the base
        return Span(base, list(history.graph))
    found = _follow(git, worktree, head, history)
    if _is_behind_its_base(git, worktree, found.start, history):
        start = _start_behind(git, worktree, found.start, found.commits, head, tree or head)
        if start != found.start:
            return Span(start, found.commits)
    return found


def base_against(git: Git, worktree: Worktree, head: str, target: str | None) -> str:
    """The worktree's base; or on a branch of the user's, which lands whole, where that left the target."""
    if worktree.record.borrows_branch and target:
        return git.merge_base(head, target) or target
    return worktree.base


class _History(NamedTuple):
    """The part of a worktree's history that nothing foreign has."""

    base: str
    target: str | None
    graph: Graph
    boundary: list[str]
    """The foreign commits that it builds on."""
    copies: dict[str, str]
    """For a commit in it that repeats a foreign one, the original."""


def _read_history(
    git: Git, worktree: Worktree, head: str, base: str, target: str | None
) -> _History:
    known = []
    others = [base]
    if target:
        known.append(target)
        others += foreign_commits.landed_tips(git, worktree, target)
    graph = ancestry.read(git, [head], [*known, *others])
    is_all_its_own = not graph or (worktree.record.borrows_branch and target)
    if not is_all_its_own and (
        brought_in := foreign_commits.tips(git, worktree, graph, [*known, *others])
    ):
        others += brought_in
        graph = ancestry.read(git, [head], [*known, *others])
    boundary = ancestry.boundary(graph) if graph else [head]
    copies = {} if boundary == [base] else foreign_commits.copies(git, graph, others, known)
    return _History(base, target, graph, boundary, copies)


def _follow(git: Git, worktree: Worktree, head: str, history: _History) -> Span:
    fold = _Fold(git, worktree, history.graph, history.copies)
    start = fold.start_at(head, history.boundary)
    own = [commit for commit in history.graph if commit not in fold.unchanged_copies]
    if not history.target or history.copies or fold.has_dropped:
        return Span(start, own)
    beyond_target = ancestry.read(git, [head], [history.target])
    return Span(start, own, is_natural=beyond_target.keys() == history.graph.keys())


def _is_behind_its_base(git: Git, worktree: Worktree, start: str, history: _History) -> bool:
    """Whether the agent has amended or reset the base away. A sync may have done so by right."""
    if history.copies or start == history.base or start in (worktree.record.brought_in or ()):
        return False
    return git.is_ancestor(start, history.base)


class _Fold:
    """Follows the foreign part of a worktree's files through its own commits, oldest first."""

    def __init__(self, git: Git, worktree: Worktree, graph: Graph, copies: dict[str, str]) -> None:
        self._git = git
        self._worktree = worktree
        self._graph = graph
        self._copies = copies
        self._replaced = {(ours, theirs): old for ours, theirs, old in worktree.record.syncs or ()}
        self._starts: dict[str, str] = {}
        self.unchanged_copies: set[str] = set()
        self.has_dropped = any(tuple(parents) in self._replaced for parents in graph.values())
        """A sync has taken something out of the files, which git still finds in their history."""

    def start_at(self, head: str, boundary: list[str]) -> str:
        if len(boundary) > 1 and not self.has_dropped:
            boundary = self._git("merge-base", "--independent", *boundary).lines
        if len(boundary) == 1 and not self._copies:
            return boundary[0]
        for commit, parents in self._graph.items():
            if parents:
                self._starts[commit] = self._start_after(commit, parents)
        return self._starts.get(head, boundary[0])

    def _start_after(self, commit: str, parents: list[str]) -> str:
        start = self._starts.get(parents[0], parents[0])
        if commit in self._copies:
            return self._with_copy(start, commit, self._copies[commit])
        for parent in parents[1:]:
            replaced = as_landed(self._worktree, self._replaced.get((parents[0], parent)))
            start = combine(self._git, start, self._starts.get(parent, parent), replaced).start
        return start

    def _with_copy(self, start: str, copy: str, original: str) -> str:
        git = self._git
        parent = git("rev-parse", f"{original}^").text
        tree = trees.settled_for(git, trees.three_way(git, parent, start, original), copy)
        if tree == trees.tree_of(git, copy):
            self.unchanged_copies.add(copy)
            return copy
        if parent == start:  # amended in its place
            return original
        return git.private_commit(tree, [start], "agentwt: start of changes")


class Combined(NamedTuple):
    """A start that has taken in a newer commit. Where the two conflict, the newer one has won."""

    start: str
    conflicts: list[str]


def combine(git: Git, start: str, newer: str, replaced: str | None = None) -> Combined:
    """Adds a foreign commit to a start. `replaced` is the old version of that commit's branch."""
    common = replaced if replaced and git.ids(replaced) else git.merge_base(start, newer)
    if common == newer:
        return Combined(start, [])
    if common in (start, ""):
        return Combined(newer, [])
    merged = trees.three_way(git, common, start, newer)
    tree = trees.settled_for(git, merged, newer)
    if tree == trees.tree_of(git, newer):
        return Combined(newer, merged.conflicts)
    return Combined(
        git.private_commit(tree, [newer], "agentwt: start of changes"), merged.conflicts
    )


def replaced_by(worktree: Worktree, start: str, tip: str, ref: str | None) -> str | None:
    """The version of a branch that a start holds, if the branch has since dropped or rewritten it."""
    git = worktree.repo.git
    if git.is_ancestor(start, tip):
        return None
    former = [
        *foreign_commits.former_tips(git, worktree, ref),
        *foreign_commits.landed_tips(git, worktree, tip),
    ]
    newest = git.merge_base(start, tip, *git.ids(*former).values())
    return newest if newest and not git.is_ancestor(newest, tip) else None


def as_landed(worktree: Worktree, commit: str | None) -> str | None:
    """A tip that was landed, less what the target never had, such as carried work.

    Any other commit is returned as it is.
    """
    git = worktree.repo.git
    results = [result for tip, result in worktree.record.landings or () if tip == commit]
    if not commit or not results:
        return commit
    start = span(git, worktree, commit, None).start
    versions = git.ids(*results, *foreign_commits.former_tips(git, worktree, worktree.target_ref))
    taken = git("merge-base", start, *versions.values(), ok=None).text
    if taken in (start, ""):
        return commit
    tree = trees.settled_for(git, trees.three_way(git, start, commit, taken), commit)
    return git.private_commit(tree, [taken], "agentwt: as landed")


def straight_spans(git: Git, heads: Sequence[tuple[Worktree, str]], target: str) -> dict[str, Span]:
    """The usual case of `span`, for many worktrees in one call, by their ids.

    That is a line of commits from the base to the head, in a worktree that was never synced or landed.
    A span that is not said to be natural may still be so.
    """
    graph = ancestry.read(git, [head for _, head in heads], [target])
    found = {}
    for worktree, head in heads:
        base = None if worktree.record.borrows_branch else worktree.base
        line = [head]
        while line[-1] != base and len(graph.get(line[-1], ())) == 1:
            line += graph[line[-1]]
        start = line.pop()
        is_whole = start == base if base else start not in graph
        is_plain = not worktree.record.landings and not worktree.record.brought_in
        if is_whole and is_plain:
            is_natural = start not in graph and not foreign_commits.may_have_arrived(worktree)
            found[worktree.id] = Span(start, line[::-1], is_natural)
    return found


def _as_concluded(git: Git, worktree: Worktree, head: str) -> str:
    """HEAD, or while a merge is paused a stand-in with the parents that its commit will have."""
    if not (worktree.admin / "MERGE_HEAD").exists():
        return head
    merging = worktree.admin_git.ids("MERGE_HEAD").values()
    return git.private_commit(f"{head}^{{tree}}", [head, *merging], "agentwt: paused merge")


def dropped_commits(worktree: Worktree, head: str) -> list[str]:
    """The commits that an `--on` branch came with, and `head` lacks even as copies."""
    if not worktree.is_ours or not worktree.record.borrows_branch or head == worktree.base:
        return []
    flags = ("--right-only", "--cherry-pick", "--no-merges")
    return worktree.repo.git("rev-list", *flags, f"{head}...{worktree.base}", "--").lines


def merge_whole(git: Git, span: Span, ours: str, head: str) -> trees.Merged:
    """Merges all of a worktree's own changes into a commit."""
    if span.is_natural and span.start != ours:
        return trees.merge(git, ours, head)
    return trees.three_way(git, span.start, ours, head)


def _start_behind(
    git: Git, worktree: Worktree, older: str, own: list[str], head: str, tree: str
) -> str:
    """The start of a worktree whose history has only `older`, an ancestor of its base.

    What it left behind is no change of its own, which a merge would undo on the target. But a
    base that was amended or squashed into one of its `own` commits still counts.
    """
    if _has_changes_of(git, worktree.base, older, head):
        return worktree.base
    if own and _is_amended_base(git, worktree.base, older, own[0]):
        return worktree.base
    if worktree.record.carried:
        return _with_carried_files(git, older, worktree.base, tree)
    return older


def _has_changes_of(git: Git, base: str, older: str, commit: str) -> bool:
    return trees.three_way(git, older, commit, base).tree == trees.tree_of(git, commit)


def _is_amended_base(git: Git, base: str, older: str, commit: str) -> bool:
    original, amended = commits.read(git, [base, commit])
    is_copy = (original.author, original.subject) == (amended.author, amended.subject)
    return is_copy or _has_changes_of(git, base, older, commit)


def _with_carried_files(git: Git, older: str, carried: str, tree: str) -> str:
    """A file still builds on its carried version if it is nearer to that than to the older one."""
    from_older = trees.distances(git, older, tree)
    from_carried = trees.distances(git, carried, tree)
    kept = [
        change
        for change in trees.differences(git, f"{carried}^", carried)
        if from_carried.get(change.path, 0) < from_older.get(change.path, 0)
    ]
    if not kept:
        return older
    return git.private_commit(trees.overlay(git, older, kept), [older], "agentwt: start of changes")
