"""The one answer to "which commits and content in this branch are not its own, and whose are they".

Private work is known by its commits: one of carried work says so itself, and discarded ones are
noted at the removal. A rewrite hides those commits, so their content is looked for as well.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from git_agent_wt.changes import foreign_commits
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.git import ancestry, commits, trees
from git_agent_wt.git.calls import PRIVATE_EMAIL, Git, refs_without
from git_agent_wt.git.commits import Commit
from git_agent_wt.git.trees import Difference
from git_agent_wt.state import lineage
from git_agent_wt.state.worktree import Worktree, our_branches

CARRIED = "agentwt: uncommitted work, carried over"
_CARRIED_AND_REBASED = "agentwt: start of changes"

Kind = Literal["own", "parent", "user", "carried", "discarded"]


class Origin(NamedTuple):
    """Whose a commit is."""

    commit: Commit
    kind: Kind
    worktree: str | None = None
    """The name of the parent, or of the discarded worktree."""


class Private(NamedTuple):
    """Carried or discarded work that a branch holds."""

    origin: Origin
    paths: list[str]
    is_commit: bool
    """The branch has that very commit, and not only its content."""


class Provenance(NamedTuple):
    """What a branch has beyond what is published. The newest comes first."""

    commits: list[Origin]
    private: list[Private]

    def held(self, kind: Kind) -> list[Private]:
        """The private work of that kind."""
        return [each for each in self.private if each.origin.kind == kind]


def paths_of(private: Sequence[Private]) -> list[str]:
    """The files that hold this work."""
    return sorted({path for each in private for path in each.paths})


def of(changes: OwnChanges, remote: str | None = None) -> Provenance:
    """Looks at the commits and files that the remote lacks, as far as is known without asking it.

    With no remote, it looks at what the branch at the foot of its stack lacks.
    """
    git, worktree = changes.git, changes.worktree
    stack = [worktree, *lineage.live_parents(worktree)]
    trunk = _trunk(git, stack[-1])
    published = [f"--remotes={remote}"] if remote else trunk
    going = _listed(git, [changes.head], published)
    sources = [commit for each in stack for commit in lineage.sources(each)]
    unsettled = _listed(git, [changes.head, *sources], [*published, *trunk])
    origins = _origins(changes, stack, list(dict.fromkeys([*going, *unsettled])), set(unsettled))
    in_branch = set(going)
    rewritable = [commit for commit in unsettled if commit in in_branch]
    private = []
    for origin in origins.values():
        if origin.kind not in ("carried", "discarded"):
            continue
        if origin.commit.id in in_branch:
            paths = [change.path for change in _changes_in(git, origin.commit)]
            private.append(Private(origin, paths, is_commit=True))
            continue
        chosen = [*trunk, *_parents_without(git, stack, origin.commit.id)]
        if paths := _copied(git, origin.commit, [changes.tree, *rewritable], chosen):
            private.append(Private(origin, paths, is_commit=False))
    return Provenance([origins[commit] for commit in going], private)


def _listed(git: Git, tips: Sequence[str], known: Sequence[str]) -> list[str]:
    return git("rev-list", "--ignore-missing", "--topo-order", *tips, "--not", *known, "--").lines


def _trunk(git: Git, lowest: Worktree) -> list[str]:
    """The tip of the user's branch that a stack lands on. What that has is nobody's secret."""
    branch = lowest.target or lowest.repo.default_branch
    if not branch or branch == lowest.branch or branch in our_branches(lowest.repo):
        return []
    return list(git.ids(f"refs/heads/{branch}").values())


def _origins(
    changes: OwnChanges, stack: Sequence[Worktree], ids: list[str], unsettled: set[str]
) -> dict[str, Origin]:
    git = changes.git
    own = set(changes.span.commits)
    discarded = _discarded(git, stack, unsettled, own)
    of_parents = {
        commit: parent.name
        for parent in stack[1:]
        for commit in _listed(git, [parent.ref], [parent.base])
    }

    def origin(commit: Commit) -> Origin:
        if commit.id in unsettled and is_carried(commit):
            return Origin(commit, "carried")
        if commit.id in discarded:
            return Origin(commit, "discarded", discarded[commit.id])
        if commit.id in own:
            return Origin(commit, "own")
        if commit.id in unsettled and commit.id in of_parents:
            return Origin(commit, "parent", of_parents[commit.id])
        return Origin(commit, "user")

    return {commit.id: origin(commit) for commit in commits.read(git, ids)}


def is_carried(commit: Commit) -> bool:
    return commit.author[1] == PRIVATE_EMAIL and commit.subject in (CARRIED, _CARRIED_AND_REBASED)


def _discarded(
    git: Git, stack: Sequence[Worktree], among: set[str], own: set[str]
) -> dict[str, str | None]:
    """The commits in `among` that went with a removed worktree, each with that worktree's name if known."""
    noted = lineage.discarded(stack[0].repo)
    found: dict[str, str | None] = {commit: noted[commit] for commit in among & noted.keys()}
    for worktree in stack:
        found = dict.fromkeys((among - own) & _orphans(git, worktree)) | found
    for worktree in stack if found else ():
        # A fork goes on with the commits of its source, and others may have merged its own.
        forked = ancestry.read(git, [worktree.first_commit], [worktree.base]).keys()
        its_own = foreign_commits.made_in(git, worktree) | (forked & own)
        if worktree is not stack[0]:
            its_own |= forked
        found = {commit: name for commit, name in found.items() if commit not in its_own}
    return found


def _orphans(git: Git, worktree: Worktree) -> set[str]:
    """The worktree's commits from removed parents that no branch has. Release 1.1 noted no more than that."""
    record = worktree.record
    if not record.former_parents:
        return set()
    lasting = [*refs_without(our_branches(worktree.repo)), *(record.former_tips or ())]
    if worktree.target_ref:
        lasting.append(worktree.target_ref)
    return set(_listed(git, [worktree.base, *(record.brought_in or ())], lasting))


def _parents_without(git: Git, stack: Sequence[Worktree], private: str) -> list[str]:
    """The tips of the parents that never took that commit in, so what they have was committed freely."""
    free = [each.ref for each in stack[1:] if _listed(git, [private], [*lineage.sources(each)])]
    return list(git.ids(*free).values())


def _changes_in(git: Git, commit: Commit) -> list[Difference]:
    if len(commit.parents) != 1:
        return []
    return trees.differences(git, commit.parents[0], commit.id)


def _copied(git: Git, private: Commit, versions: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """The files in which one of the versions has at least half of the lines that a commit added.

    Lines that one of the `chosen` commits has too are private no more.
    """
    found = set()
    written = [each for each in _changes_in(git, private) if each.new_mode != trees.ABSENT]
    renames = _renames(git, private.id, versions[0]) if written else {}
    for change in written:
        paths = {change.path, renames.get(change.path, change.path)}
        open_blobs = {change.old_id, *_blobs(git, chosen, change.path)}
        for path in paths:
            suspects = _blobs(git, versions, path) - open_blobs
            if suspects and _has_added_lines(git, change.new_id, open_blobs, suspects):
                found.add(path)
    return sorted(found)


def _has_added_lines(git: Git, private: str, open_blobs: set[str], suspects: set[str]) -> bool:
    added = _lines(git, private).difference(*(_lines(git, blob) for blob in open_blobs))
    return bool(added) and any(2 * len(added & _lines(git, b)) >= len(added) for b in suspects)


def _renames(git: Git, old: str, new: str) -> dict[str, str]:
    fields = git(*trees.DIFF, "-M", "--diff-filter=R", "--name-status", "-z", old, new).fields
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _blobs(git: Git, versions: Sequence[str], path: str) -> set[str]:
    """What each of these trees or commits has at that path."""
    if "\n" in path:  # which git's batch mode cannot be asked about
        return {git("rev-parse", "-q", "--verify", f"{v}:{path}", ok=(0, 1)).text for v in versions}
    return set(git.ids(*(f"{version}:{path}" for version in versions)).values())


def _lines(git: Git, blob: str) -> set[bytes]:
    """A blob's lines that are not blank. A folder, a submodule or an absent file has none."""
    found = git.objects([blob]).get(blob)
    if not found or found.type != "blob":
        return set()
    content = git.about([blob], "cat-file", "blob", blob).raw
    return {line.strip() for line in content.splitlines()} - {b""}
