"""`land --fix`: a worktree that stayed gets its target and a turn of its agent, and is landed again.

The caller holds neither the turn to land nor a lock, only each worktree's landing lease.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.errors import AgentwtError, ConflictError, explain
from git_agent_wt.git import trees
from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import branches
from git_agent_wt.landing import syncing
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.landing.syncing import Source
from git_agent_wt.runs import job, lifecycle, log_file, mending
from git_agent_wt.runs.mending import RepairRequest
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.timeline import snapshots
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.verbs.landing import SyncRequest
from git_agent_wt.verbs.running import Running
from git_agent_wt.wording import count, our_command
from git_agent_wt.workspace import ecosystems, supervisor
from git_agent_wt.worktrees import going_back, locking, permission, starting

LandAgain = Callable[[Sequence[Worktree]], LandResult]

_MENDABLE = ("conflicts", "failed")
_OWNER = "repair"
"""The owner of a repair's syncs and rewinds, so that a plain `undo` passes over them."""
_MOST_COMMITS = 20
_IN_SCRATCH = re.compile(r"/[^\s'\"()]*/merge-test-[0-9a-f]+/")
"""The folder in which the test ran. It has gone, and the agent must look in its own."""


class Terms(NamedTuple):
    """Who has the repairs made, and how the agent runs."""

    owner: str | None
    test: str | None
    """The landing's, which the agent may run."""
    timeout: float | None = None
    confine: bool = False
    lender: str | None = None
    """The lender of the task's own job, which a detached supervisor could not find out."""


def until_landed(
    result: LandResult, worktrees: Sequence[Worktree], land_again: LandAgain, terms: Terms
) -> LandResult:
    """Goes on from a landing's result, for as long as a repair of one of these changes something."""
    repairs = {each.name: _Repair(each, terms) for each in worktrees}
    try:
        while mended := _mend_each(result, repairs):
            again = [repairs[name].worktree for name in mended]
            result = _followed_by(result, landed_or_blocked(land_again, again))
    except BaseException:
        for name in repairs.keys() & {each.name for each in result.stayed}:
            repairs[name].take_back("was interrupted")
        raise
    landings = [
        repairs[each.name].last_word(each) if each.name in repairs else each
        for each in result.landings
    ]
    return replace(result, landings=tuple(landings))


def landed_or_blocked(land: LandAgain, worktrees: Sequence[Worktree]) -> LandResult:
    """Lands them, and makes an error of the whole call the outcome of each."""
    try:
        return land(worktrees)
    except (AgentwtError, OSError) as error:
        why = explain(error).message.partition("\n")[0]
        paths = getattr(error, "paths", ())
        landings = (Landing(each.name, "blocked", why=why, conflicts=paths) for each in worktrees)
        return LandResult(tuple(landings), None)


def _mend_each(result: LandResult, repairs: Mapping[str, _Repair]) -> list[str]:
    """Gives each its round. Returns those to land again, with those that are stacked on them."""
    again: list[str] = []
    for landing in result.stayed:
        if landing.name not in repairs:
            continue
        is_unblocked = landing.outcome == "blocked" and set(landing.with_).intersection(again)
        if is_unblocked or repairs[landing.name].try_again(landing, str(result.target)):
            again.append(landing.name)
    return again


def _followed_by(first: LandResult, then: LandResult) -> LandResult:
    latest = {each.name: each for each in then.landings}
    return replace(
        first,
        landings=tuple(latest.get(each.name, each) for each in first.landings),
        commit=then.commit or first.commit,
        operation=then.operation or first.operation,
        operations=(*first.operations, *then.operations),
        test_runs=first.test_runs + then.test_runs,
        flaky=first.flaky or then.flaky,
        results=(*first.results, *then.results),
    )


class _Failed(Exception):
    """The repair is over. The text completes "its repair …"."""


class _Before(NamedTuple):
    """A worktree as it was before its first round."""

    worktree: Worktree
    snapshot: FullSnapshot
    landing: Landing


class _Repair:
    """The rounds of one worktree."""

    def __init__(self, worktree: Worktree, terms: Terms) -> None:
        self.worktree = worktree
        """The worktree as of its latest run. A later one is someone else's."""
        self._terms = terms
        self._rounds = 0
        self._turns = 0
        """The rounds that needed the agent."""
        self._before: _Before | None = None
        self._failure: str | None = None
        self._has_given_up = False
        """The agent ended its turn without calling the repair done, so the next word is the user's."""

    def try_again(self, landing: Landing, target: str) -> bool:
        """Does one more round if that may help, and says whether it has changed anything."""
        if self._failure or landing.outcome not in _MENDABLE:
            return False
        try:
            self._round(landing, target)
        except _Failed as failure:
            self.take_back(str(failure))
        except (AgentwtError, OSError) as error:
            self.take_back(f"could not be made: {explain(error).message.splitlines()[0]}")
        return not self._failure

    def last_word(self, landing: Landing) -> Landing:
        """The final outcome. A worktree that was put back has the one that it had before."""
        if self._failure:
            landing = self._before.landing if self._before else landing
            hint = our_command("logs", landing.name) if self._turns else None
            landing = replace(landing, why=self._with_failure(landing.why), hint=hint)
        return replace(landing, fix_rounds=self._turns)

    def take_back(self, failure: str) -> None:
        """Ends the repair, and puts the worktree back as it was."""
        if self._failure:
            return
        self._failure = failure
        try:
            with locking.if_present(self.worktree) as worktree:
                if worktree and self._before:
                    self._restore(worktree, self._before)
        except (AgentwtError, OSError) as error:
            warning = f"'{self.worktree.name}' is left as its repair had it: {explain(error)}"
            self.worktree.repo.reporter.tell("warning", warning)

    def _restore(self, worktree: Worktree, before: _Before) -> None:
        self._require_ours(worktree)
        going_back.to(worktree, before.snapshot, _OWNER)
        worktree.forget_runs_since(before.worktree.record)
        if not self._has_given_up:
            worktree.note_unfinished(before.worktree.unfinished)
        if failure := before.worktree.landing_failure:
            worktree.note_landing_failure(failure._replace(why=self._with_failure(failure.why)))

    def _with_failure(self, why: str | None) -> str:
        return f"{why}; its repair {self._failure}"

    def _require_ours(self, worktree: Worktree) -> None:
        """Raises unless it is the tool's, and nobody else has come to work there."""
        if not worktree.is_ours:
            raise AgentwtError("unsupported", "agents work only in worktrees that the tool made")
        has_another_owner = leases.owner_of(worktree) not in (None, self._terms.owner)
        if has_another_owner or worktree.run.id != self.worktree.run.id:
            raise AgentwtError("refused", "someone else is at work there")
        permission.require_permitted(worktree, "repaired", Caller(self._terms.owner))

    def _round(self, landing: Landing, target: str) -> None:
        repo = self.worktree.repo
        if self._rounds >= repo.config.fix_rounds:
            raise _Failed(f"did not help in {count(self._rounds, 'round')}")
        if leases.was_stopped(self.worktree):
            raise _Failed("was stopped")
        self._rounds += 1
        repo.reporter.tell("note", f"repairing {landing.name}, round {self._rounds}: {landing.why}")
        branch = branches.look(repo, target)
        source = Source(branch.name, branch.tip, branch.ref)
        with locking.held(self.worktree) as worktree:
            self._require_ours(worktree)
            self._before = self._before or _as_it_is(worktree, landing)
            head = worktree.git.ids("HEAD")["HEAD"]
            conflicts = self._bring_in(worktree, source, head, landing)
            lock_files = _take_their_lock_files(worktree, conflicts)
        others = [path for path in conflicts if path not in lock_files]
        if others:
            self._ask(_conflict(others, lock_files, _purposes(worktree, head, source, others)))
        elif landing.outcome == "failed" and not conflicts:
            self._ask(_failure(landing, _purposes(worktree, head, source, ())))
        for path, command in lock_files.items():
            folder = str(PurePosixPath(path).parent)
            supervisor.run_step(worktree, "the package manager", command, subfolder=folder)

    def _bring_in(
        self, worktree: Worktree, source: Source, head: str, landing: Landing
    ) -> Sequence[str]:
        """Syncs, and returns the files in conflict."""
        if landing.outcome == "failed" and worktree.git.is_ancestor(source.tip, head):
            return ()  # a sync would only commit the broken work
        request = SyncRequest(owner=self._terms.owner)
        try:
            return syncing.bring_in(worktree, source, request, _OWNER, is_landing=True).conflicts
        except AgentwtError as error:
            if isinstance(error, ConflictError) and set(error.paths) == set(landing.conflicts):
                return error.paths  # they were in its files already
            if error.code == "commit-failed" and landing.outcome == "failed":
                return ()  # what the hook objects to is what the agent has to mend
            raise

    def _ask(self, request: RepairRequest) -> None:
        """The agent's turn is an ordinary run, so it shows in `list`, and `stop` ends it."""
        worktree, terms = self.worktree, self._terms
        repo = worktree.repo
        how = Running(owner=terms.owner, timeout=terms.timeout, confine=terms.confine)
        order = job.follow_up(worktree, request._replace(test=terms.test), how)
        order = order._replace(lender=terms.lender)
        files_before = staging.take(worktree)
        prepared = job.prepare(repo, starting.checked(repo, worktree.name, order.how), order)
        self.worktree = prepared.worktree
        self._turns += 1
        with mending.counted(self.worktree), log_file.appending(self.worktree) as log:
            ended = lifecycle.execute(prepared, lifecycle.Console(stdout=log, stderr=log))
        why = self.worktree.unfinished
        if ended.ending != "succeeded":
            raise _Failed(f"was cut short ({why})" if why else "was cut short")
        if why:
            self._has_given_up = True
            raise _Failed(f"is not finished: {why}")
        files = staging.take(self.worktree)
        if _contents(files) == _contents(files_before):
            raise _Failed("changed nothing")
        start = own_changes.live(repo.git, self.worktree, files).start
        if files.tree == trees.tree_of(repo.git, start):  # which would pass any test
            raise _Failed("dropped all of its work")


def _contents(staged: staging.Staged) -> object:
    """A conflict can also be resolved with no edit, by `git add`."""
    return staged.tree, [change.path for change in staged.status.changes if change.conflicted]


def _as_it_is(worktree: Worktree, landing: Landing) -> _Before:
    snapshot = snapshots.take(worktree, "manual", "before the repair").snapshot
    return _Before(Worktree(worktree.repo, worktree.record), snapshot, landing)


def _take_their_lock_files(worktree: Worktree, conflicts: Sequence[str]) -> dict[str, str]:
    """Resolves each for the target. Returns the command that will add what the worktree needs."""
    taken = {}
    for path in conflicts:
        row = ecosystems.of_lock_file(PurePosixPath(path).name)
        if not row or not row.relock or not shutil.which(row.program):
            continue
        if not worktree.git("checkout", "MERGE_HEAD", "--", f":(literal){path}", ok=None).status:
            taken[path] = row.relock
    return taken


def _purposes(worktree: Worktree, head: str, source: Source, paths: Sequence[str]) -> str:
    """The subjects of the latest commits that came in, the newest last."""
    flags = ("--no-merges", "--no-show-signature", "--reverse", f"-{_MOST_COMMITS}", "--format=%s")
    pathspecs = [f":(literal){path}" for path in paths[:_MOST_COMMITS]]
    return worktree.repo.git("log", *flags, source.tip, f"^{head}", "--", *pathspecs).text


def _conflict(paths: Sequence[str], lock_files: Mapping[str, str], purposes: str) -> RepairRequest:
    task = "The target branch was merged into your work. Resolve the conflicts, keeping what both sides are for."
    evidence = {
        "The files in conflict": "\n".join(paths),
        "The lock files to leave alone, as they are made again": "\n".join(lock_files),
        "What the other side was for": purposes,
    }
    return RepairRequest(task, evidence)


def _failure(landing: Landing, purposes: str) -> RepairRequest:
    task = (
        "Your work fails on top of the target branch, which your files now include. Make it pass."
    )
    evidence = {
        "What failed": landing.why,
        "The end of its output": _IN_SCRATCH.sub("", landing.output or ""),
        "What the other side was for": purposes,
    }
    return RepairRequest(task, evidence)
