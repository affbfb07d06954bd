"""The guard: what would be at risk if this worktree went.

Every removal, `check` and the `pre-remove` hook ask `inspect`. An error while looking is a finding
too.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git import trees, uncommitted
from git_agent_wt.git.calls import refs_without
from git_agent_wt.git.uncommitted import Status
from git_agent_wt.guard import contents, leases, processes
from git_agent_wt.guard.contents import Contents
from git_agent_wt.guard.findings import WORK, Finding, about
from git_agent_wt.state import admins, provided, registry
from git_agent_wt.state.worktree import Worktree, our_branches
from git_agent_wt.system import files, process_table
from git_agent_wt.wording import count, some


class Caller(NamedTuple):
    """Who asks the guard. What is the caller's own is not held against it."""

    owner: str | None = None
    run: str | None = None
    """The run whose verdict this is."""
    may_stand_in_it: bool = True
    """Whether the caller's own shell and pipeline are overlooked."""
    keeps_branch: bool = False
    """Whether the branch will stay, and with it the commits on it."""
    client: int | None = None
    """The process of the agent client that asks through its hook. Its helpers are overlooked."""
    may_delete_any_branch: bool = False
    """It is another tool, which may delete even a branch that we never would."""


class Inspection:
    """The findings, with what was learnt on the way that a removal needs."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.status: Status | None = None
        """None if git could not give one."""
        self.tips: set[str] = set()
        """The commits at HEAD and at the worktree's branch."""
        self.checkouts: list[admins.Checkout] | None = None
        self.submodules = contents.Submodules()
        self.index: str | None = None
        """The index file's signature, from before the status."""

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.findings}

    @property
    def ignored(self) -> list[str]:
        """The paths that git ignores, those in submodules included."""
        own = self.status.ignored if self.status else []
        return own + self.submodules.ignored

    def is_untouched(self, worktree: Worktree) -> bool:
        """Whether the worktree has no work and no commits, not even ones that have landed."""
        if self.kinds & WORK:
            return False
        return self.tips <= worktree.inherited and self.submodules.untouched

    @contextmanager
    def step(self) -> Iterator[None]:
        """Turns an error in the block into a finding, so that the other steps still run."""
        try:
            yield
        except (AgentwtError, OSError) as error:
            finding = Finding("unknown", explain(error).message)
            if finding not in self.findings:
                self.findings.append(finding)


def inspect(worktree: Worktree, caller: Caller) -> Inspection:
    """Finds all that speaks against removing the worktree."""
    found = Inspection()
    link = registry.link_state(worktree)
    if link == "foreign":
        found.findings.append(_foreign(worktree))
        return found
    found.index = files.signature(worktree.admin / "index")
    reading = None
    if link in ("sound", "moved"):
        # Git works on this while we walk.
        reading = uncommitted.Reading(worktree.folder, worktree.admin)
    elif link == "broken":
        found.findings.append(_broken(worktree))
    inside = Contents()
    with found.step():
        inside = _walk(worktree, found)
    with found.step():
        if reading:
            status = provided.without_provided(reading.wait(), worktree.folder, worktree.admin)
            found.status = status
            found.findings += _uncommitted(status)
        elif link == "missing":
            found.findings += _inspect_missing_folder(worktree)
    with found.step():
        found.tips = _tips(worktree, found.status)
        found.findings += _unmerged(worktree, caller, found)
    with found.step():
        found.findings += _paused(worktree)
    with found.step():
        found.submodules = contents.inspect_submodules(
            worktree, inside.submodules if reading else {}
        )
        found.findings += found.submodules.findings
    with found.step():
        found.checkouts = admins.checkouts(worktree.repo)
    found.findings += _nested_or_unreadable(worktree, inside, found)
    found.findings += claims(worktree, caller)
    if leases.follow_ups(worktree):
        found.findings.append(Finding("running", "a follow-up is queued"))
    with found.step():
        if files.is_folder(worktree.folder) and "running" not in found.kinds:
            found.findings += _in_use(worktree, caller)
    return found


def claims(worktree: Worktree, caller: Caller) -> list[Finding]:
    """Who has declared that the worktree is theirs: a run, an owner or `git worktree lock`."""
    record = worktree.record
    found = []
    if record.run.id != caller.run and leases.is_running(worktree):
        command = " ".join(record.run.command or ["a run"])
        found.append(Finding("running", command[:200]))
    owner = leases.owner_of(worktree) if record.state == "active" else None
    if owner and owner != caller.owner:
        found.append(Finding("owned", f"by {owner}"))
    if (reason := registry.foreign_lock(worktree.admin)) and not _is_left_behind(reason):
        found.append(Finding("locked", f"by git worktree lock: {reason}"))
    return found


def _is_left_behind(lock_reason: str) -> bool:
    """Whether the lock is that of a Claude Code session which has ended. With `-p`, it never unlocks."""
    session = re.match(r"claude (?:session|agent) .* \(pid (\d{1,9})\b", lock_reason)
    return bool(session and not process_table.one(int(session[1])))


def _foreign(worktree: Worktree) -> Finding:
    if git_dir := files.linked_git_dir(worktree.folder):
        reason = f"it belongs to {git_dir}"
    else:
        reason = f"it was moved to {admins.registered_folder(worktree.admin)}"
    return Finding("foreign", reason, (str(worktree.folder),))


def _broken(worktree: Worktree) -> Finding:
    folder = worktree.folder
    reason = "its link to git is broken" if files.is_folder(folder) else "its folder was replaced"
    return Finding("unknown", reason, (str(folder),))


def _walk(worktree: Worktree, found: Inspection) -> Contents:
    """Surveys the folder. A mount in it is added to the findings, and is not entered."""
    folder = worktree.folder
    if not files.is_folder(folder):
        return Contents()
    mounts = [os.path.relpath(mount, folder.resolve()) for mount in files.mounts_within(folder)]
    found.findings += about("mount", mounts, "something is mounted at {}")
    return contents.survey(folder, worktree.admin, skip=mounts)


def _uncommitted(status: Status) -> list[Finding]:
    """Leaves out submodules and nested repositories, which have findings of their own."""
    changed = [change.path for change in status.changes if not change.inside_submodule]
    untracked = [path for path in status.untracked if not path.endswith("/")]
    return about("uncommitted", changed) + about("untracked", untracked)


def _tips(worktree: Worktree, status: Status | None) -> set[str]:
    if status and status.head and status.branch == worktree.branch:
        return {status.head}
    if worktree.admin.is_dir():
        return set(worktree.admin_git.ids("HEAD", worktree.ref).values())
    return set(worktree.repo.git.ids(worktree.ref).values())


def _unmerged(worktree: Worktree, caller: Caller, found: Inspection) -> list[Finding]:
    if found.tips <= worktree.inherited:
        return []
    subjects = _unlanded_commits(worktree, found.tips, _passing_branches(worktree, caller))
    if not subjects:
        return []
    named = some([f"{commit[:7]} {subject[:60]}" for commit, subject in subjects.items()], 2)
    message = f"{count(len(subjects), 'commit')} ({named})"
    if found.status and found.status.head not in subjects:
        message += f" on {worktree.branch}, which HEAD has left"
    return [Finding("unmerged", message, commits=tuple(subjects))]


def _passing_branches(worktree: Worktree, caller: Caller) -> set[str]:
    """The branches on which a commit is not safe.

    Another worktree's branch is among them: it may go at any time.
    """
    passing = {*our_branches(worktree.repo), worktree.branch}
    stays_by_rule = worktree.record.branch_stays and not caller.may_delete_any_branch
    if caller.keeps_branch or stays_by_rule:
        passing.discard(worktree.branch)
    return passing


def _unlanded_commits(worktree: Worktree, tips: set[str], passing: set[str]) -> dict[str, str]:
    """The subject of each commit that no lasting ref has, unless it has landed under another id."""
    from git_agent_wt.changes import foreign_commits
    from git_agent_wt.guard import landed

    git = worktree.repo.git
    landed_tips = foreign_commits.landed_tips(git, worktree, "--branches", "--remotes")
    safe = [*worktree.inherited, *landed_tips, *refs_without(passing)]
    if worktree.target_ref and worktree.target not in passing:
        # A landing leaves the tip in one of these places, where the reader finds it without a walk.
        tips = tips.difference(git.ids(worktree.target_ref, f"{worktree.target_ref}^2").values())
    subjects = {}
    for tip in sorted(tips):
        lines = git("rev-list", "--no-commit-header", "--format=%H %s", tip, "--not", *safe).lines
        if not lines:
            continue
        if landed.has_landed(git, worktree, tip, landed.targets(worktree, anywhere=True)):
            continue
        for line in lines:
            commit, _, subject = line.partition(" ")
            subjects[commit] = subject
    return subjects


def _paused(worktree: Worktree) -> list[Finding]:
    if operation := uncommitted.paused_operation(worktree.admin_git, worktree.admin):
        return [Finding("in-progress", f"a paused {operation}")]
    return []


def _nested_or_unreadable(worktree: Worktree, inside: Contents, found: Inspection) -> list[Finding]:
    untracked = []
    unreadable = set(inside.unreadable)
    if found.status:
        untracked = found.status.untracked
        unreadable.update(found.status.unreadable)
    return [
        *contents.nested_findings(
            worktree, inside, untracked, found.ignored, found.checkouts or ()
        ),
        *about("unknown", sorted(unreadable), "cannot read {}"),
    ]


def _in_use(worktree: Worktree, caller: Caller) -> list[Finding]:
    users = processes.staying_in(worktree.folder, caller.may_stand_in_it, caller.client)
    if not users:
        return []
    others = users
    if not caller.may_stand_in_it:
        others = processes.using(worktree.folder, spare_caller=True)
    named = processes.named(others)
    return [Finding("in-use", f"by {named or 'your own shell'}", processes=tuple(users))]


def _inspect_missing_folder(worktree: Worktree) -> list[Finding]:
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
    with repo.only_looking() as view:
        seen = Worktree(view, worktree.record)
        if snapshot := export.latest_work(seen):
            merged = export.commit_on(view.git, export.as_commit(seen, snapshot), head)
            paths.update(merged.conflicts)
            paths.update(each.path for each in trees.differences(view.git, head, merged.tree))
    template = "{} (the folder is missing, but restore can rebuild them)"
    return about("uncommitted", sorted(paths), template)
