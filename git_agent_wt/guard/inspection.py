"""The guard: what would be at risk if this worktree went. Every removal, `check` and the `pre-remove`
hook ask this one function. An error while looking is a finding too."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import contents, landed, leases, processes, submodules
from git_agent_wt.guard.findings import WORK, Finding, about
from git_agent_wt.repo import files, own_changes, provided, registry, staging, trees, uncommitted
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import linked_git_dir
from git_agent_wt.repo.worktree import Worktree, our_branches
from git_agent_wt.wording import count, some


class Caller(NamedTuple):
    owner: str | None = None
    run: str | None = None
    """The run whose verdict this is."""
    may_stand_in_it: bool = True
    """Whether the caller's own shell and pipeline are overlooked."""
    keeps_branch: bool = False


class Inspection:
    """The findings, with what was learnt on the way that a removal needs."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.status: uncommitted.Status | None = None
        self.tips: set[str] = set()
        self.checkouts: list[registry.Checkout] | None = None
        self.submodules = submodules.Submodules([], [], {}, True)
        self.index: str | None = None
        """The index file's signature, from before the status."""

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.findings}

    @property
    def ignored(self) -> list[str]:
        return (self.status.ignored if self.status else []) + self.submodules.ignored

    def is_untouched(self, worktree: Worktree) -> bool:
        return not self.kinds & WORK and self.tips <= {worktree.base} and self.submodules.untouched

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            yield
        except (AgentwtError, OSError) as error:
            finding = Finding("unknown", explain(error).message)
            self.findings += [finding] * (finding not in self.findings)


def inspect(worktree: Worktree, caller: Caller) -> Inspection:
    found = Inspection()
    folder, admin = worktree.folder, worktree.admin
    link = registry.link_state(worktree)
    if link == "foreign":
        other = linked_git_dir(folder)
        reason = (
            f"it belongs to {other}"
            if other
            else f"it was moved to {registry.registered_folder(admin)}"
        )
        found.findings.append(Finding("foreign", reason, (str(folder),)))
        return found
    found.index = files.signature(admin / "index")
    # Git works on this while we walk.
    reading = uncommitted.Reading(folder, admin) if link in ("sound", "moved") else None
    if link == "broken":
        reason = (
            "its link to git is broken" if files.is_folder(folder) else "its folder was replaced"
        )
        found.findings.append(Finding("unknown", reason, (str(folder),)))
    inside = contents.Contents({}, [], [], [], [])
    with found.step():
        if files.is_folder(folder):
            mounts = [
                os.path.relpath(mount, folder.resolve()) for mount in files.mounts_within(folder)
            ]
            found.findings += about("mount", mounts, "something is mounted at {}")
            inside = contents.survey(folder, admin, skip=mounts)
    with found.step():
        if reading:
            found.status = provided.without_provided(reading.wait(), folder, admin)
            found.findings += _files(found.status)
        elif link == "missing":
            found.findings += _left_behind(worktree)
    with found.step():
        found.findings += _commits(worktree, caller, found)
    with found.step():
        if operation := uncommitted.paused_operation(worktree.admin_git, admin):
            found.findings.append(Finding("in-progress", f"a paused {operation}"))
    with found.step():
        found.submodules = submodules.inspect(worktree, inside.submodules if reading else {})
        found.findings += found.submodules.findings
    with found.step():
        found.checkouts = registry.checkouts(worktree.repo)
    found.findings += _inside(worktree, inside, found)
    found.findings += claims(worktree, caller)
    with found.step():
        if files.is_folder(folder) and "running" not in found.kinds:
            found.findings += _users(worktree, caller)
    return found


def claims(worktree: Worktree, caller: Caller) -> list[Finding]:
    """Who has declared that the worktree is theirs."""
    found = []
    if worktree.record.run != caller.run and leases.is_running(worktree):
        found.append(Finding("running", " ".join(worktree.record.command or ["a run"])[:200]))
    if (
        worktree.record.state == "active"
        and (owner := leases.owner_of(worktree))
        and owner != caller.owner
    ):
        found.append(Finding("owned", f"by {owner}"))
    if reason := registry.foreign_lock(worktree.admin):
        found.append(Finding("locked", f"by git worktree lock: {reason}"))
    return found


def _files(state: uncommitted.Status) -> list[Finding]:
    return [
        *about(
            "uncommitted", [change.path for change in state.changes if not change.inside_submodule]
        ),
        *about("untracked", [path for path in state.untracked if not path.endswith("/")]),
    ]


def _left_behind(worktree: Worktree) -> list[Finding]:
    """What the index and the checkpoint of a missing worktree still hold."""
    git = _refs_git(worktree)
    tip = "HEAD" if worktree.admin.is_dir() else worktree.ref
    ids = git.ids(tip, worktree.checkpoint_ref)
    head, paths = ids.get(tip, worktree.base), []
    if (worktree.admin / "index").exists():
        paths += git("diff-index", "--cached", "--name-only", "-z", head, "--").fields
    if checkpoint := ids.get(worktree.checkpoint_ref):
        merged = staging.checkpoint_on(worktree.repo.git, checkpoint, head)
        paths += merged.conflicts + [
            each.path for each in trees.differences(worktree.repo.git, head, merged.tree)
        ]
    return about(
        "uncommitted",
        sorted(set(paths)),
        "{} (the folder is missing, but restore can rebuild them)",
    )


def _refs_git(worktree: Worktree) -> Git:
    return worktree.admin_git if worktree.admin.is_dir() else worktree.repo.git


def _commits(worktree: Worktree, caller: Caller, found: Inspection) -> list[Finding]:
    if found.status and found.status.head and found.status.branch == worktree.branch:
        found.tips = {found.status.head}
    else:
        names = ["HEAD", worktree.ref] if worktree.admin.is_dir() else [worktree.ref]
        found.tips = set(_refs_git(worktree).ids(*names).values())
    if found.tips <= {worktree.base}:
        return []
    git = worktree.repo.git
    doomed = {*our_branches(worktree.repo), worktree.branch} - {
        worktree.branch if caller.keeps_branch else "",
        "",
    }
    homes = [
        *filter(
            None, [worktree.base, own_changes.landed_tip(git, worktree, "--branches", "--remotes")]
        )
    ]
    homes += [
        *(f"--exclude={branch}" for branch in sorted(doomed)),
        "--branches",
        "--tags",
        "--remotes",
    ]
    subjects: dict[str, str] = {}
    for tip in sorted(found.tips):
        lines = git("rev-list", "--no-commit-header", "--format=%H %s", tip, "--not", *homes).lines
        if lines and not landed.has_landed(
            git, worktree, tip, landed.targets(worktree, anywhere=True)
        ):
            subjects |= {
                commit: subject for commit, _, subject in (line.partition(" ") for line in lines)
            }
    if not subjects:
        return []
    named = some([f"{commit[:7]} {subject[:60]}" for commit, subject in subjects.items()], 2)
    is_left = found.status and found.status.head not in subjects
    where = f" on {worktree.branch}, which HEAD has left" if is_left else ""
    return [
        Finding(
            "unmerged",
            f"{count(len(subjects), 'commit')} ({named}){where}",
            commits=tuple(subjects),
        )
    ]


def _inside(worktree: Worktree, inside: contents.Contents, found: Inspection) -> list[Finding]:
    folder = worktree.folder
    registered = [
        str(checkout.path.relative_to(folder))
        for checkout in found.checkouts or ()
        if checkout.path != folder
        and files.is_within(checkout.path, folder)
        and checkout.path.exists()
    ]
    # A bare repository that the project tracks, as a test fixture, is no one's work.
    loose = {*found.ignored, *(found.status.untracked if found.status else ())}
    bare = [
        path
        for path in inside.bare
        if loose & {f"{path}/HEAD", f"{path}/", *(f"{parent}/" for parent in files.ancestors(path))}
    ]
    nested = {*inside.repositories, *bare}
    if found.status:
        nested |= {path.rstrip("/") for path in found.status.untracked if path.endswith("/")}
    if nested:
        known = provided.load(worktree.admin)
        nested = {path for path in nested if not known.is_unchanged(folder, f"{path}/")}
    unreadable = sorted({*inside.unreadable, *(found.status.unreadable if found.status else ())})
    worktrees = {*inside.worktrees, *registered}
    return [
        *about("nested-repo", sorted(nested - worktrees)),
        *about("contains-worktree", sorted(worktrees)),
        *about("unknown", unreadable, "cannot read {}"),
    ]


def _users(worktree: Worktree, caller: Caller) -> list[Finding]:
    users = processes.staying_in(worktree.folder, spare_caller=caller.may_stand_in_it)
    others = (
        processes.using(worktree.folder, spare_caller=True)
        if users and not caller.may_stand_in_it
        else users
    )
    named = (
        some([f"{user.command[:60]} (process {user.pid})" for user in others], 3)
        or "your own shell"
    )
    return [Finding("in-use", f"by {named}", processes=tuple(users))] if users else []
