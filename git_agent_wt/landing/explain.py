"""What a merge tells its caller: why it cannot land, and what it did that might surprise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from git_agent_wt.changes import foreign_commits, own_changes
from git_agent_wt.errors import ConflictError
from git_agent_wt.gate import ignored_sources
from git_agent_wt.git import trees
from git_agent_wt.guard import processes
from git_agent_wt.history.branches import Branch, NoRoom
from git_agent_wt.history.writer import ChangedMeanwhile
from git_agent_wt.landing import committing
from git_agent_wt.landing.plan import CommitsConflict, Plan
from git_agent_wt.landing.work import Work
from git_agent_wt.runs import mending
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.reporter import Level
from git_agent_wt.wording import Hint, count, shell


@contextmanager
def refusals(work: Work, target: Branch) -> Iterator[None]:
    """Adds the worktree's name, and the ways out, to a conflict."""
    try:
        yield
    except ChangedMeanwhile:
        raise
    except ConflictError as error:
        message = f"worktree '{work.worktree.name}' was not merged: {error.message}"
        hints = error.advice or _ways_out(work.worktree, target, error)
        raise ConflictError(message, error.paths, *hints) from None


def failed_test(work: Work) -> None:
    """Warns if a test has failed on the very files that are to land."""
    result = work.worktree.test
    if result and not result.passed and work.staged.tree in result.trees:
        warning = f"the latest test of '{work.worktree.name}' failed: {result.command}"
        work.worktree.repo.reporter.warn_once(warning)


def open_folder(worktree: Worktree) -> None:
    """Warns that the work about to be committed may be unfinished, if a process is in the folder."""
    with suppress(OSError):
        if users := processes.using(worktree.folder, spare_caller=True):
            named = processes.named(users)
            warning = (
                f"committing the files of '{worktree.name}' as saved, though it is open in {named}"
            )
            worktree.repo.reporter.tell("warning", warning)


def shape(plan: Plan) -> None:
    """Says what is left out, and why commits do not land as they are."""
    worktree, target = plan.work.worktree, plan.target
    tell = partial(_tell_about, worktree)
    if lacks_the_base(plan):
        tell(
            "note",
            f"{target.name} lacks the base, {worktree.base[:12]}; only the changes made since then land",
        )
        if not plan.has_changes:
            tell("hint", f"to land the base itself: {shell('git', 'merge', worktree.branch)}")
    elif worktree.target not in (None, target.name) and not plan.span.is_natural:
        tell("note", f"only what {worktree.target} lacks lands, without what came from there")
    if reverts := _reverts_of_its_work(plan):
        again = shell("git", "revert", *(each[:12] for each in reverts))
        news = f"{target.name} has reverted its earlier work, which does not land again"
        tell("warning", f"{news}; to bring that back: {again}")
    if (
        plan.shape == "one-commit"
        and plan.style not in ("squash", "straight")
        and len(plan.span.commits) > 1
    ):
        tell("note", f"its commits do not apply to {target.name} one by one, so they land as one")


def landing(plan: Plan, found: Work, message: str | None) -> None:
    """Says what was committed, and what the user has left to do."""
    tell = partial(_tell_about, found.worktree)
    shape(plan)
    if hidden := ignored_sources.remark(found.ignored_sources):
        tell("warning", hidden)
    if found.uncommitted and plan.shape != "nothing":
        tell("note", f"committed {committing.describe(found)}")
    elif message and plan.shape in ("fast-forward", "copies"):
        tell(
            "note",
            f"the message was not used: its {count(len(plan.span.commits), 'commit')} kept their own",
        )
    changes = plan.target.changes_to(plan.tree)
    if plan.target.place and any(change.new_mode == trees.GITLINK for change in changes):
        updating = shell("git", "-C", plan.target.place.folder, "submodule", "update", "--init")
        tell("hint", f"this moves a submodule; afterwards: {updating}")


def remarks(work: Work, is_flaky: bool) -> list[str]:
    """What the user of work that has landed should know."""
    flake = "flaky: the test failed with it, and then passed twice" if is_flaky else None
    return list(filter(None, (flake, ignored_sources.remark(work.ignored_sources))))


def _tell_about(worktree: Worktree, level: Level, text: str) -> None:
    """Tells something under the worktree's name, since several may land in one call."""
    worktree.repo.reporter.tell(level, f"{worktree.name}: {text}")


def lacks_the_base(plan: Plan) -> bool:
    """Whether the worktree began from a commit that the target does not have, as for a pull request."""
    worktree = plan.work.worktree
    record = worktree.record
    if plan.span.is_natural or record.carried or record.former_tips or record.borrows_branch:
        return False
    return not plan.target.git.is_ancestor(worktree.base, plan.target.tip)


def only_carried(work: Work, target: Branch, conflicts: Sequence[str]) -> list[str]:
    """The files that conflict because of carried work, since the target has not changed them."""
    worktree, git = work.worktree, work.worktree.repo.git
    if not worktree.record.carried or not (shared := git.merge_base(work.staged.head, target.tip)):
        return []
    carried = {each.path for each in trees.differences(git, f"{worktree.base}^", worktree.base)}
    carried -= {each.path for each in target.changes_to(shared)}
    return [path for path in conflicts if path in carried]


def _reverts_of_its_work(plan: Plan) -> list[str]:
    """The target's commits that took back an earlier landing of it, and still stand."""
    worktree, git = plan.work.worktree, plan.target.repo.git
    if plan.span.start == worktree.base:
        return []
    flags = ("-z", "--no-show-signature", "--format=%H %b", "--grep=^This reverts commit")
    reverts: dict[str, str] = {}  # newest first, each with the commit that it takes back
    for entry in git("log", *flags, plan.target.tip, f"^{worktree.base}", "--").fields:
        revert, _, body = entry.partition(" ")
        found = re.search(r"(?m)^This reverts commit ([0-9a-f]{40,})", body)
        if found and revert not in reverts.values():
            reverts[revert] = found[1]
    if not reverts:
        return []
    own = foreign_commits.made_in(git, worktree)
    own |= {result for _, result in worktree.record.landings or ()}
    return [
        revert
        for revert, commit in reverts.items()
        if own.intersection(git.ids(commit, f"{commit}^2").values())
    ]


def sync_hint(purpose: str, worktree: Worktree, source: str) -> Hint:
    """Suggests merging that revision into the worktree."""
    flags = [] if source == worktree.target else ["--from", source]
    return Hint(purpose, "sync", [worktree.name, *flags])


def _ways_out(worktree: Worktree, target: Branch, error: ConflictError) -> list[str | Hint]:
    applying = Hint("or add its changes to your edits", "apply", [worktree.name])
    if isinstance(error, NoRoom):
        moving = "commit or move them, and merge again"
        return [moving, applying] if error.only_edits else [moving]
    if isinstance(error, CommitsConflict):
        return [Hint("land them as one", "merge", [worktree.name, "--squash"])]
    head = worktree.git("rev-parse", "HEAD").text
    start = own_changes.span(worktree.git, worktree, head, target.tip).start
    replaced = own_changes.replaced_by(worktree, start, target.tip, target.ref)
    if replaced or not worktree.git.is_ancestor(target.tip, head):
        if fixing := mending.hint("have its agent resolve it", worktree, target.name):
            return [fixing, sync_hint("or resolve it in the worktree", worktree, target.name)]
        return [sync_hint("resolve it in the worktree", worktree, target.name)]
    if worktree.record.carried:
        return ["it builds on your uncommitted work: commit that, and merge again", applying]
    return [
        f"it builds on {worktree.base[:12]}, which {target.name} lacks: merge that commit first"
    ]
