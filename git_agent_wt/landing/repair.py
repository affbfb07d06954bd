"""`land --fix`: a worktree that stayed gets its target and a turn of its agent, and is landed again.

The caller holds neither the turn to land nor a lock, only each worktree's landing lease.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from git_agent_wt.changes import changelogs, own_changes, staging
from git_agent_wt.changes import conflicts as conflict_markers
from git_agent_wt.errors import AgentwtError, ConflictError, explain
from git_agent_wt.gate import dropped_lines
from git_agent_wt.git import trees
from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import branches
from git_agent_wt.landing import alone, lock_files, queue, syncing
from git_agent_wt.landing.lock_files import LockFile
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.landing.syncing import Source
from git_agent_wt.runs import job, lifecycle, log_file, mending
from git_agent_wt.runs.mending import RepairRequest
from git_agent_wt.state.runs import Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.timeline import snapshots
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.verbs.landing import SyncRequest
from git_agent_wt.verbs.running import Running
from git_agent_wt.wording import count, our_command
from git_agent_wt.workspace import ecosystems
from git_agent_wt.worktrees import going_back, locking, permission, starting

LandAgain = Callable[[Sequence[Worktree]], LandResult]

_MENDABLE = ("conflicts", "failed")
_MOST_COMMITS = 20
_MOST_ROUNDS = 30
"""However often it is overtaken."""
_FAILS_ALONE = "The test fails with your work. Make it pass."
_FAILS_ON_TARGET = (
    "Your work fails on top of the target branch, which your files now include. Make it pass."
)
_LOCK_FILES_CONFLICT = (
    "The target branch was merged into your work, and making these lock files again would lose a "
    "side's changes. Resolve their conflicts: keep the target's versions, and those that you changed."
)
_IN_SCRATCH = re.compile(r"/[^\s'\"()]*/merge-test-[0-9a-f]+/")
"""The folder in which the test ran. It has gone, and the agent must look in its own."""


class Terms(NamedTuple):
    """Who has the repairs made, and how the agent runs."""

    owner: str | None
    test: str | None
    """The landing's, which the agent may run."""
    timeout: float | None = None
    confine: bool = False
    parent: Run | None = None
    """The run of the task that has itself repaired."""
    lands: bool = True
    """Otherwise the work only has to pass as it is, and keeps what its repairs have done."""


def until_landed(
    result: LandResult, worktrees: Sequence[Worktree], land_again: LandAgain, terms: Terms
) -> LandResult:
    """Goes on from a landing's result. One worktree at a time is repaired and landed again."""
    repairs = {each.name: _Repair(each, terms) for each in worktrees}
    try:
        while landing := _next_to_mend(result, repairs):
            with repairs[landing.name].turn(landing):
                if repairs[landing.name].try_again(landing, str(result.target)):
                    again = [
                        repairs[name].worktree
                        for name in _with_those_above(landing, result, repairs)
                    ]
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


def _next_to_mend(result: LandResult, repairs: Mapping[str, _Repair]) -> Landing | None:
    mendable = (
        each for each in result.stayed if each.outcome in _MENDABLE and each.name in repairs
    )
    return next((each for each in mendable if not repairs[each.name].failure), None)


def _with_those_above(landing: Landing, result: LandResult, among: Container[str]) -> list[str]:
    """The name of a repaired worktree, and of those that stayed only because they are stacked on it."""
    names = [landing.name]
    for each in result.stayed:
        if each.outcome == "blocked" and each.name in among and set(each.with_).intersection(names):
            names.append(each.name)
    return names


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
        self._in_vain = 0
        """The rounds after which what the agent was given still stood."""
        self._fitted_to: str | None = None
        self._turns = 0
        """The rounds that needed the agent."""
        self._before: _Before | None = None
        self.failure: str | None = None
        self._has_given_up = False
        """The agent ended its turn without calling the repair done, so the next word is the user's."""

    def turn(self, landing: Landing) -> AbstractContextManager[object]:
        """Waits until no other repair of the same files is under way, as its landing would undo this one."""
        paths = [path for path in landing.conflicts if not _needs_no_agent(path)]
        is_stopped = partial(leases.was_stopped, self.worktree)
        turn = queue.turn_unless(self.worktree.repo, is_stopped, paths) if paths else None
        return turn or nullcontext()

    def try_again(self, landing: Landing, target: str) -> bool:
        """Does one more round, and says whether that has changed anything."""
        try:
            self._round(landing, target)
        except _Failed as failure:
            self.take_back(str(failure))
        except (AgentwtError, OSError) as error:
            self.take_back(f"could not be made: {explain(error).message.splitlines()[0]}")
        if (current := self.worktree.reloaded()) and current.record.before_repair:
            current.note_repair(None)
        return not self.failure

    def last_word(self, landing: Landing) -> Landing:
        """The final outcome. A worktree that was put back has the one that it had before."""
        if self.failure:
            landing = self._before.landing if self._before else landing
            hint = our_command("logs", landing.name) if self._turns else None
            landing = replace(landing, why=self._with_failure(landing.why), hint=hint)
        return replace(landing, fix_rounds=self._turns)

    def take_back(self, failure: str) -> None:
        """Ends the repair, and puts the worktree back as it was."""
        if self.failure:
            return
        self.failure = failure
        try:
            with locking.if_present(self.worktree) as worktree:
                if worktree and self._before:
                    self._restore(worktree, self._before)
        except (AgentwtError, OSError) as error:
            warning = f"'{self.worktree.name}' is left as its repair had it: {explain(error)}"
            self.worktree.repo.reporter.tell("warning", warning)

    def _restore(self, worktree: Worktree, before: _Before) -> None:
        self._require_ours(worktree)
        going_back.to(worktree, before.snapshot, mending.OWNER)
        worktree.forget_runs_since(before.worktree.record)
        if not self._has_given_up:
            worktree.note_unfinished(before.worktree.unfinished)
        if failure := before.worktree.landing_failure:
            worktree.note_landing_failure(failure._replace(why=self._with_failure(failure.why)))

    def _with_failure(self, why: str | None) -> str:
        return f"{why}; its repair {self.failure}"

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
        source = None
        if self._terms.lands:
            branch = branches.look(repo, target)
            source = Source(branch.name, branch.tip, branch.ref)
        if self._rounds and not self._was_overtaken(landing, source):
            self._in_vain += 1
        if self._in_vain >= repo.config.fix_rounds or self._rounds >= _MOST_ROUNDS:
            raise _Failed(f"did not help in {count(self._rounds, 'round')}")
        if leases.was_stopped(self.worktree):
            raise _Failed("was stopped")
        self._rounds += 1
        repo.reporter.tell("note", f"repairing {landing.name}, round {self._rounds}: {landing.why}")
        if source:
            self._fit_to(source, landing)
        else:
            self._ask(_failure(_FAILS_ALONE, landing, self._terms.test, ""))

    def _was_overtaken(self, landing: Landing, source: Source | None) -> bool:
        """Whether the last round had mended what it was given, and another landing has come between."""
        if not source or source.tip == self._fitted_to:
            return False
        if landing.outcome == "conflicts":
            return not conflict_markers.suspects(self.worktree.folder, landing.conflicts)
        test = self._terms.test
        return bool(test) and alone.test(self.worktree, str(test)).outcome == "landed"

    def _fit_to(self, source: Source, landing: Landing) -> None:
        """Brings the target in, and has whatever then conflicts or fails mended."""
        self._fitted_to = source.tip
        with locking.held(self.worktree) as worktree:
            self._require_ours(worktree)
            self._before = self._before or _as_it_is(worktree, landing)
            if self._terms.parent:
                worktree.note_repair(
                    (self._before.snapshot.record.number, self._before.worktree.run.id)
                )
            head = worktree.git.ids("HEAD")["HEAD"]
            conflicts = self._bring_in(worktree, source, head, landing)
            remade = lock_files.take_the_targets(worktree, conflicts)
            sides = worktree.git.ids("HEAD", "MERGE_HEAD", "AUTO_MERGE") if conflicts else {}
        others = [path for path in conflicts if path not in remade]
        if others:
            self._ask(_conflict(others, list(remade), _purposes(worktree, head, source, others)))
            _note_dropped_lines(self.worktree, sides, others, remade)
        elif landing.outcome == "failed" and not conflicts:
            purposes = _purposes(worktree, head, source, ())
            self._ask(_failure(_FAILS_ON_TARGET, landing, self._terms.test, purposes))
        for each in remade.values():
            each.remake(worktree)
        if unsettled := [each for each in remade.values() if not each.has_both_sides(worktree)]:
            paths = [each.path for each in unsettled]
            self._have_resolved(unsettled, _purposes(worktree, head, source, paths))
            _note_dropped_lines(self.worktree, sides, [*others, *paths], remade.keys() - paths)

    def _have_resolved(self, unsettled: Sequence[LockFile], purposes: str) -> None:
        """Gives the agent the conflicts that the package manager could not settle."""
        for each in unsettled:
            each.put_in_conflict(self.worktree)
        evidence = {
            "The files in conflict": "\n".join(each.path for each in unsettled),
            "What the other side was for": purposes,
        }
        self._ask(RepairRequest(_LOCK_FILES_CONFLICT, evidence))
        for each in unsettled:
            # A package manager may start afresh from a file that it cannot read.
            if not conflict_markers.suspects(self.worktree.folder, [each.path]):
                each.remake(self.worktree)

    def _bring_in(
        self, worktree: Worktree, source: Source, head: str, landing: Landing
    ) -> Sequence[str]:
        """Syncs, and returns the files in conflict."""
        if landing.outcome == "failed" and worktree.git.is_ancestor(source.tip, head):
            return ()  # a sync would only commit the broken work
        request = SyncRequest(owner=self._terms.owner)
        try:
            return syncing.bring_in(
                worktree, source, request, mending.OWNER, is_repair=True
            ).conflicts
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
        order = order._replace(parent=terms.parent)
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


def _needs_no_agent(path: str) -> bool:
    return changelogs.is_one(path) or bool(ecosystems.of_lock_file(PurePosixPath(path).name))


def _note_dropped_lines(
    worktree: Worktree, sides: Mapping[str, str], conflicts: Sequence[str], remade: Container[str]
) -> None:
    """Notes where a conflict's resolution lacks something of the target's, which holds the work."""
    git = worktree.repo.git
    if len(sides) < 3:  # the markers were in its files already, and no merge is paused
        return
    ours, theirs, merged = sides.values()
    if base := git.merge_base(ours, theirs):
        around = dropped_lines.Versions(base, ours, theirs, merged, staging.take(worktree).tree)
        found = dropped_lines.find(git, around, conflicts)
        worktree.note_dropped_lines({path: found[path] for path in found if path not in remade})


def _purposes(worktree: Worktree, head: str, source: Source, paths: Sequence[str]) -> str:
    """The subjects of the latest commits that came in, the newest last."""
    flags = ("--no-merges", "--no-show-signature", "--reverse", f"-{_MOST_COMMITS}", "--format=%s")
    pathspecs = [f":(literal){path}" for path in paths[:_MOST_COMMITS]]
    return worktree.repo.git("log", *flags, source.tip, f"^{head}", "--", *pathspecs).text


def _conflict(paths: Sequence[str], remade: Sequence[str], purposes: str) -> RepairRequest:
    task = "The target branch was merged into your work. Resolve the conflicts, keeping what both sides are for."
    evidence = {
        "The files in conflict": "\n".join(paths),
        "The lock files to leave alone, as they are made again": "\n".join(remade),
        "What the other side was for": purposes,
    }
    return RepairRequest(task, evidence)


def _failure(task: str, landing: Landing, test: str | None, purposes: str) -> RepairRequest:
    evidence = {
        "The test": test,
        "What failed": landing.why,
        "The end of its output": _IN_SCRATCH.sub("", landing.output or ""),
        "What the other side was for": purposes,
    }
    return RepairRequest(task, evidence)
