"""One worktree: where its parts lie, and every change that its record can go through."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.git.calls import Git
from git_agent_wt.state import others, records, tables
from git_agent_wt.state.conversation import Conversation, LastTurn
from git_agent_wt.state.pull_request import PullRequest
from git_agent_wt.state.records import Claim, Delivery, LandingFailure, Lineage, Record, Removal
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import KILLED, Outcome, Pause, Run, TestResult
from git_agent_wt.system import files

T = TypeVar("T")


class Worktree:
    """A worktree at any point of its life, with its record as it was last read or written.

    Each transition reads the stored record, changes its own fields and saves it, all in one
    transaction. So it never undoes another caller's change, and it raises if it cannot be saved.
    """

    def __init__(self, repo: Repo, record: Record) -> None:
        self.repo = repo
        self.record = record
        self.id = record.id
        self.key = record.key
        self.is_ours = record.is_ours
        """Whether the tool made it. Any other has a stored record only once it needs one."""

    @classmethod
    def load(cls, repo: Repo, key: str) -> Worktree | None:
        """The live worktree with that key, if there is one. For ours, that is the name."""
        is_ours = not records.other_id(key)
        record = tables.named(repo.database, key) if is_ours else others.read(repo, key)
        return cls(repo, record) if record else None

    @classmethod
    def load_all(cls, repo: Repo) -> list[Worktree]:
        """All our live worktrees, oldest first."""
        return [cls(repo, record) for record in tables.live(repo.database)]

    @classmethod
    def load_planned(cls, repo: Repo) -> list[Worktree]:
        """The worktrees whose runs have yet to leave the queue. No other `load` gives them."""
        return [cls(repo, record) for record in tables.planned(repo.database)]

    @classmethod
    def with_id(cls, repo: Repo, worktree_id: str) -> Worktree | None:
        """The live worktree with that id, whatever it is called now."""
        if records.is_other_id(worktree_id):
            return cls.load(repo, records.key_of(worktree_id, ""))
        record = tables.with_id(repo.database, worktree_id)
        return cls(repo, record) if record and not record.removal else None

    @classmethod
    def load_others(cls, repo: Repo) -> list[Worktree]:
        """The linked worktrees that the tool did not make, oldest first."""
        return [cls(repo, record) for record in others.records_of(repo, others.find(repo))]

    @classmethod
    def stand_in(cls, repo: Repo, folder: Path) -> Worktree:
        """A folder that is no worktree, for running a set-up command in it."""
        return cls(repo, Record("agentwt-0", folder.name, str(folder), "", "", created=0, used=0))

    def reloaded(self) -> Worktree | None:
        """This worktree as it is stored now, or None if it has been removed or renamed."""
        current = Worktree.with_id(self.repo, self.id)
        return current if current and current.key == self.key else None

    def again(self) -> Worktree:
        """This worktree as it is now, even if it has been removed. One that made nothing has no row."""
        if current := Worktree.with_id(self.repo, self.id):
            return current
        record = tables.with_id(self.repo.database, self.id) or self.record
        traceless = Removal(time.time(), "unchanged", "", untouched=True, is_empty=True)
        return Worktree(self.repo, record._replace(removal=record.removal or traceless))

    def is_current(self) -> bool:
        """Whether nobody has changed the record since it was read."""
        return tables.with_id(self.repo.database, self.id) == self.record

    # Its parts.

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def branch(self) -> str:
        """The branch's name. Empty for a worktree that the tool did not make, if its HEAD is detached."""
        return self.record.branch

    @property
    def base(self) -> str:
        return self.record.base

    @property
    def admin(self) -> Path:
        """Git's own folder for this worktree, with its HEAD and index."""
        return self.repo.common / "worktrees" / (self.record.admin or self.id)

    @property
    def inherited(self) -> set[str]:
        """The base, if that is surely not its own work. One that we did not make may have made it."""
        return {self.base} if self.is_ours else set()

    @property
    def folder(self) -> Path:
        return self.repo.home / self.record.path

    @property
    def log(self) -> Path:
        return self.repo.state / "logs" / self.id

    @property
    def run(self) -> Run:
        return self.record.run

    @property
    def removal(self) -> Removal | None:
        return self.record.removal

    @property
    def is_planned(self) -> bool:
        """Whether the worktree has only a row so far."""
        return self.record.is_planned and not self.record.intent and not self.removal

    @property
    def is_in_trash(self) -> bool:
        """Whether the worktree has been removed, and the trash still has its entry."""
        trash_id = self.removal and self.removal.trash_id
        return bool(trash_id) and (self.repo.state / f"trash/{trash_id}/entry.json").exists()

    @property
    def restorable_as(self) -> str | None:
        """The id of the trash entry that holds its work, if it made any."""
        removal = self.removal
        return removal.trash_id if removal and not removal.is_empty and self.is_in_trash else None

    @property
    def timeline_folder(self) -> Path:
        """The folder of the worktree's timeline, which exists once there is a snapshot."""
        return self.repo.timelines / self.id

    @property
    def first_commit(self) -> str:
        """The commit at which the worktree's branch began."""
        return self.record.forked_at or self.base

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def target(self) -> str | None:
        return self.record.target

    @property
    def target_ref(self) -> str | None:
        return f"refs/heads/{self.target}" if self.target else None

    @property
    def base_ref(self) -> str:
        return self.record.base_ref

    @property
    def why_no_target(self) -> str:
        """The reason, for a worktree that has none."""
        if self.record.borrows_branch:
            return f"it works on the existing branch {self.branch}"
        return "it was made from a detached HEAD"

    @property
    def git(self) -> Git:
        """Git in the worktree's folder."""
        return Git.at(self.folder, self.admin, self.folder)

    @property
    def admin_git(self) -> Git:
        """Git for the worktree's refs and index, whether or not its folder is there."""
        return Git.at(self.repo.home, self.admin, self.repo.home)

    @property
    def test(self) -> TestResult | None:
        """The latest test's result."""
        return self.record.test

    @property
    def landing_failure(self) -> LandingFailure | None:
        """The latest landing failure, unless it is a failed test and the worktree has passed one since."""
        failure = self.record.landing_failure
        has_passed = self.test and self.test.passed
        return None if failure and failure.outcome == "failed" and has_passed else failure

    @property
    def conversation(self) -> Conversation | None:
        """What the worktree's agent was asked, and has answered."""
        return self.record.agent

    @property
    def last_turn(self) -> LastTurn:
        return self.record.last_turn

    @property
    def unfinished(self) -> str | None:
        """Why the agent's work must not land unattended, if there is a reason."""
        return self.conversation.unfinished if self.conversation else None

    def is_rival_of(self, other: Worktree) -> bool:
        """Whether the two worktrees are attempts at one task: in one group, and not asked different things."""
        ours, theirs = self.record, other.record
        if self.id == other.id or ours.group is None or ours.group != theirs.group:
            return False
        if ours.digest and theirs.digest and ours.digest != theirs.digest:
            return False
        if theirs.removal and theirs.removal.is_forgotten and theirs.removal.time < ours.created:
            return False  # the group's name has only been used again
        return not ours.is_a_task and not theirs.is_a_task

    # Coming and going. The caller holds the lock of the worktree's name.

    def begin(self, intent: records.Intent, port: int | None) -> None:
        """Stores the record, as being created or restored."""
        if self.is_planned and intent == "creating":
            self._change(lambda record: record._replace(intent=intent, port=port))
            return
        self.record = self.record._replace(intent=intent, port=port, removal=None)
        tables.write(self.repo.database, self.record)

    def cancel_creation(self) -> None:
        """Undoes `begin`, once nothing else is left of the worktree. A planned one keeps its row."""
        if self.record.is_planned:
            self._change(lambda record: record._replace(intent=None, port=None))
        else:
            self.delete()

    def retire(self, is_dismissed: bool = False) -> None:
        """Removes a planned worktree, as if its run had changed nothing."""
        removal = Removal(time.time(), "unchanged", files.token(), untouched=True, is_empty=True)
        removal = removal._replace(is_dismissed=is_dismissed)
        self._change_run(stage="ended", dispatcher=None, changes=(0, 0))
        self._change(lambda record: record._replace(removal=removal, is_planned=False))

    def note_checkout(self) -> None:
        """Notes the file system's time at which its files have all been written."""
        moment = (self.admin / "index").stat().st_ctime_ns
        self._change(lambda record: record._replace(checked_out=moment))

    def start_from(self, base: str, owes_setup: bool) -> None:
        """Notes what a planned worktree is made from, now that its turn has come."""
        self._change(lambda record: record._replace(base=base, owes_setup=owes_setup))

    def finish(self) -> None:
        """Notes that the worktree's creation or restore is complete."""
        self._change(lambda record: record._replace(intent=None, trash_id=None, is_planned=False))

    def begin_removal(self, trash_id: str) -> None:
        """Notes that the worktree is on its way to that trash entry."""
        intent = self.record.intent or "removing"  # an unfinished creation stays one
        self._change(lambda record: record._replace(intent=intent, trash_id=trash_id))

    def cancel_removal(self) -> None:
        """Undoes `begin_removal`."""
        intent = None if self.record.intent == "removing" else self.record.intent
        self._change(lambda record: record._replace(intent=intent, trash_id=None))

    def finish_removal(self, removed: Record) -> None:
        """Stores the record as the trash entry has it, with its removal."""
        if removed.pause == KILLED and removed.removal and removed.removal.reason != "aborted":
            removed = removed._replace(pause=None)  # its task is over, in the same step
        with self.repo.database.transaction():
            current = tables.with_id(self.repo.database, self.id) or self.record
            tables.write(self.repo.database, removed._replace(run=current.run))

    def dismiss(self, is_dismissed: bool = True) -> None:
        """Ends the conversation that has outlived it, or takes that back."""
        tables.change_removal(self.repo.database, self.id, is_dismissed=is_dismissed)

    def delete(self) -> None:
        """Deletes the row and the log, as if it had never been."""
        self.log.unlink(missing_ok=True)
        tables.delete(self.repo.database, self.id)

    def relocate(self, folder: Path) -> None:
        """Notes where the worktree's folder has moved to."""
        path = records.stored_path(self.repo, folder)
        self._change(lambda record: record._replace(path=path))

    def ensure_record(self) -> None:
        """Makes sure that the worktree has a stored record, which fixes its base."""
        if not self.is_ours:
            self._change(lambda record: record)

    def begin_rename(self, name: str, branch: str) -> None:
        """Notes that the worktree is about to get that name and branch."""
        self._change(lambda record: record._replace(intent="renaming", becoming=[name, branch]))

    def cancel_rename(self) -> None:
        """Undoes `begin_rename`."""
        self._change(lambda record: record._replace(intent=None, becoming=None))

    def renamed(self, name: str) -> Worktree:
        """The worktree as it will be under that name, not yet stored."""
        path = records.stored_path(self.repo, self.folder.with_name(names.folder(name)))
        record = self.record._replace(name=name, path=path, intent=None, becoming=None)
        return Worktree(self.repo, record._replace(first_name=self.record.first_name or self.name))

    def finish_rename(self, name: str) -> Worktree:
        """Gives the record that name."""
        renamed = Worktree(self.repo, self.record)
        renamed._change(lambda record: Worktree(self.repo, record).renamed(name).record)
        return Worktree(self.repo, renamed.record)

    def follow_branch(self, branch: str, by_hand: bool) -> None:
        """Notes the branch's new name, and whether someone else renamed it."""
        self._change(lambda record: with_branch(record, branch)._replace(named_by_hand=by_hand))

    def take_own_admin(self) -> None:
        """Names the admin folder after the worktree's id, since git has given the earlier name away."""
        self._change(lambda record: record._replace(admin=record.id))

    def follow_target(self, branch: str | None) -> None:
        """Notes the target's new name."""
        self._change(lambda record: record._replace(target=branch))

    # Who has it.

    def resume(self, claim: Claim) -> None:
        """Hands the worktree to a new caller or run."""
        self._change(claim.put_on)

    def keep(self) -> None:
        """Shields the worktree from `gc` for good."""
        self._change(lambda record: record._replace(keep=True))

    def disown(self) -> None:
        """Ends the owner's claim on the worktree."""
        self._change(lambda record: record._replace(owner=None, used=time.time()))

    def preserve(self) -> None:
        """Says that nobody is at work in it any more."""
        self._change(
            lambda record: record._replace(state="preserved", owner=None, used=time.time())
        )

    def activate(self) -> None:
        """Notes that the worktree is entered, with no run."""
        self._change(lambda record: record._replace(state="active"))

    def touch(self) -> None:
        """Restarts the idle clock. This is the one change that is no loss if it fails."""
        with suppress(AgentwtError, OSError):
            self._change(lambda record: record._replace(used=time.time()))

    # What happens in it.

    def owe_setup(self) -> None:
        """Says that set-up has to succeed before any command runs here."""
        self._change(lambda record: record._replace(owes_setup=True))

    def finish_setup(self) -> None:
        """Undoes `owe_setup`."""
        self._change(lambda record: record._replace(owes_setup=False))

    def note_installed(self, project: str) -> None:
        """Notes that a value of `agentwt.deps` has been installed."""
        self._change(lambda record: record._replace(installed=_plus(record.installed, project)))

    def note_installed_from(self, project: str, digest: str) -> None:
        """Notes which files the installation for a value of `agentwt.deps` stands for."""
        self._change(
            lambda record: record._replace(installed_from=record.installed_from | {project: digest})
        )

    def note_order(self, put_on: Callable[[Record], Record]) -> None:
        """Notes what a new run is asked to do."""
        self._change(put_on)

    def note_conversation(self, conversation: Conversation) -> None:
        """Notes what the agent has said so far."""
        self._change(lambda record: record._replace(agent=conversation.shortened()))

    def note_unfinished(self, why: str | None, needs_you: bool = False) -> None:
        """Notes why the agent's work is not finished, or with None that it is."""

        def edit(record: Record) -> Record:
            said = record.agent and record.agent._replace(unfinished=why, needs_you=needs_you)
            return record._replace(agent=said)

        self._change(edit)

    def note_turn(self, **fields: object) -> None:
        """Changes these fields of `LastTurn`, unless the worktree has been removed by force meanwhile."""
        if self.reloaded():
            self._change(
                lambda record: record._replace(last_turn=record.last_turn._replace(**fields))
            )

    def hand_on(self, successor: Worktree) -> None:
        """Notes that the conversation and the task of a removed worktree have moved to a new one."""
        then = self.again().record
        assert then.removal
        removal = then.removal._replace(continued_in=successor.id)
        tables.write(self.repo.database, then._replace(agent=None, pause=None, removal=removal))
        with suppress(FileNotFoundError):
            self.log.rename(successor.log)

    def note_client_session(self, session: str) -> None:
        """Notes the client's session that it was made for."""
        self._change(lambda record: record._replace(client_session=session))

    def start_run(self, started: float) -> None:
        """Notes when the run first left the queue."""
        self._change_run(started=self.run.started or started)

    def note_progress(self, turn: Literal["begun", "done"]) -> None:
        """Notes how far the run's agent has got."""
        self._change_run(turn=turn)

    def note_pause(self, pause: Pause | None) -> None:
        """Notes why an open task does not go on, or with None that it is over. A stop outweighs any other why."""

        def edit(record: Record) -> Record:
            is_outweighed = pause and record.pause and record.pause.is_a_stop
            return record if not record.pause or is_outweighed else record._replace(pause=pause)

        self._change(edit)

    def note_stop(self, pause: Pause) -> None:
        """Notes that the user has stopped an open task, whose worktree may have been cleaned up."""
        with self.repo.database.transaction():
            record = tables.with_id(self.repo.database, self.id)
            if record and record.pause and (not record.removal or record.is_left_paused):
                tables.write(self.repo.database, record._replace(pause=pause))

    def park(self, pause: Pause | None) -> None:
        """Ends a task's queued run, which `ask --resume` can queue again."""
        with self.repo.database.transaction():
            self.note_pause(pause)
            self._change_run(stage="ended", dispatcher=None, ending="interrupted")
            self.preserve()

    def queue_again(self, run: Run) -> None:
        """Gives a paused task its run back."""
        self._change(lambda record: record._replace(run=run, state="running", pause=KILLED))

    def lose_land(self) -> None:
        """Notes that the task no longer lands, or goes on, by itself."""
        self._change(Record.without_land)

    def note_repair(self, before: tuple[int, str] | None) -> None:
        """Notes the snapshot and the run from before a round of repair, or that the round is over."""
        self._change(lambda record: record._replace(before_repair=before))

    def finish_run(self, outcome: Outcome, commits: int | None, files: int | None) -> None:
        """Notes how the run ended, what it had changed by then, and the caller's warnings."""
        self._change_run(
            stage="ended",
            ending=outcome.ending,
            exit_code=outcome.exit_code,
            seconds=outcome.seconds,
            changes=None if commits is None or files is None else (commits, files),
            lost_work=outcome.lost_work,
            remnant=outcome.remnant,
            warnings=list(self.repo.reporter.warned),
        )

    def amend_run(self, outcome: Outcome) -> None:
        """Gives the latest run another ending, for the sake of the test that has followed it."""
        self._change_run(ending=outcome.ending, exit_code=outcome.exit_code)

    def _change_run(self, **fields: object) -> None:
        self._change(
            lambda record: record._replace(run=record.run._replace(**fields), used=time.time())
        )

    def forget_runs_since(self, earlier: Record) -> None:
        """Puts back the latest run and test of an earlier record, now that the files are those of then."""
        then = {"run": earlier.run, "test": earlier.test, "dropped_in": earlier.dropped_in}
        self._change(lambda record: record._replace(**then))

    def note_stop_of_landing(self, must_stop: bool) -> None:
        """Tells whoever has the worktree's landing lease whether to stop."""
        self._change(lambda record: record._replace(landing_must_stop=must_stop))

    def note_landing_failure(self, failure: LandingFailure) -> None:
        """Stores why the worktree did not land. A failed test also becomes its latest test."""
        self._change(lambda record: record._replace(landing_failure=failure))
        if self.record.pause and self.record.pause.kind == "blocked":
            self.note_pause(None)
        if failure.outcome == "failed":
            self.note_test(TestResult(failure.command, passed=False, trees=[failure.tree]))

    def note_dropped_lines(self, blobs: dict[str, str]) -> None:
        """Notes the files in which a repair has dropped lines of the target."""
        self._change(lambda record: record._replace(dropped_in=record.dropped_in | blobs))

    def note_delivery(self, delivery: Delivery) -> None:
        """Notes what the worktree is about to put on its target."""
        self._change(lambda record: record._replace(delivery=delivery))

    def note_pass_on_target(self, passed: TestResult) -> None:
        """Notes that the worktree has passed on top of its target, whatever kept it from landing before."""
        self._change(
            lambda record: record._replace(landing_failure=None, test=passed, used=time.time())
        )

    def note_pull_request(self, request: PullRequest | None) -> None:
        """Stores what the forge has said, or that there is no request."""
        if request != self.record.pull_request:
            self._change(lambda record: record._replace(pull_request=request))

    def note_lineage(self, lineage: Lineage) -> None:
        """Stores what lies below the worktree."""
        if lineage != self.record.lineage:
            self._change(lambda record: record._replace(lineage=lineage))

    def note_test(self, result: TestResult) -> None:
        """Stores a test's result."""
        self._change(lambda record: record._replace(test=result, used=time.time()))

    def note_landing(self, tip: str, landed_as: str) -> None:
        """Notes that the worktree's commit `tip` lands under other ids, as `landed_as`."""
        self._change(
            lambda record: record._replace(landings=_plus(record.landings, (tip, landed_as)))
        )

    def note_sync(self, head: str, tip: str, replaced: str | None) -> None:
        """Notes that `head` takes in the foreign commit `tip`, in place of `replaced`."""
        self._change(
            lambda record: record._replace(
                brought_in=_plus(record.brought_in, tip),
                syncs=_plus(record.syncs, (head, tip, replaced)) if replaced else record.syncs,
            )
        )

    def outlive(self, parent: Worktree, tip: str | None, landed_tips: Sequence[str]) -> None:
        """Takes over the target of the removed worktree that it was stacked on."""
        self._change(
            lambda record: record._replace(
                target=parent.target,
                former_parents=_plus(record.former_parents, parent.id),
                brought_in=_plus(record.brought_in, tip) if tip else record.brought_in,
                former_tips=_plus(record.former_tips, *landed_tips),
            )
        )

    def rejoin(self, parent: Worktree) -> None:
        """Undoes `outlive`, now that the worktree below it is back."""
        parents = self.record.former_parents or []
        earlier = parents[: parents.index(parent.id)]
        self._change(lambda record: record._replace(target=parent.branch, former_parents=earlier))

    def _change(self, edit: Callable[[Record], Record]) -> None:
        database = self.repo.database
        # Git has the last word on a worktree that we did not make, and no transaction waits for git.
        seen = None if self.is_ours else others.prepared(self.repo, self.key)
        with database.transaction():
            stored = tables.with_id(database, self.id)
            current = stored if self.is_ours else seen and others.with_facts_of_git(stored, seen)
            if not current or current.removal or current.key != self.key:
                raise AgentwtError("not-found", f"worktree '{self.name}' was removed")
            changed = edit(current)
            if changed != stored:
                tables.write(database, changed)
        self.record = changed


def with_branch(record: Record, branch: str) -> Record:
    """The record with its branch under a new name."""
    if branch == record.branch:
        return record
    former = _plus(record.former_branches, record.branch)
    return record._replace(branch=branch, former_branches=former)


def _plus(items: list[T] | None, *more: T) -> list[T]:
    """The list, with those of these items that it lacks."""
    return [*(items or ()), *(each for each in more if each not in (items or ()))]


def our_branches(repo: Repo) -> list[str]:
    """The branches that go with their worktrees."""
    return [each.branch for each in tables.live(repo.database) if not each.branch_stays]
