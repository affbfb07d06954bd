"""A worktree's row, from its creation until long after its removal. Only `Worktree` changes one."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.git import names
from git_agent_wt.state.conversation import Conversation, LastTurn
from git_agent_wt.state.pull_request import PullRequest
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import FAILURES, Pause, Run, Standing, TestResult
from git_agent_wt.system import files, stored
from git_agent_wt.system.stored import CommitId, Time, Value

_OUR_ID = r"agentwt-[0-9a-f]{1,64}"
_OTHER_ID = r"[^/\0]+\.[0-9a-f]{12}"
_OTHER = "~"
"""Starts the key of a worktree that the tool did not make. No name has it."""
_HIGHEST_FIRST_PORT = 65526
_LONGEST_STEM = 20
START_REFS = "refs/agentwt/queued"

Intent = Literal["creating", "removing", "restoring", "renaming"]
StoredState = Literal["active", "running", "preserved"]
Reason = Literal[
    "removed", "forced", "merged", "discarded", "unchanged", "failed", "landed", "idle", "aborted"
]
LANDINGS = ("merged", "landed")
"""The reasons that say that a worktree's work has reached its target."""


class Removal(Value, frozen=True):
    """When and why a worktree was removed, and what it took with it."""

    time: Time
    reason: Reason
    trash_id: str
    """The trash entry that holds its files, or once did."""
    tip: CommitId | None = None
    """Where its branch was."""
    untouched: bool = False
    """The guard saw no change."""
    is_empty: bool = False
    """Nor did it hold ignored files of its own."""
    discarded: list[str] = []
    """Its commits that had not landed, which `push` refuses wherever they turn up."""
    is_dismissed: bool = False
    """`rm` has ended the conversation that had outlived it."""
    continued_in: str | None = None
    """The id of the worktree that a follow-up has moved that conversation to."""
    is_forgotten: bool = False
    """The row has been cut down to its name, group, outcome, commits and digest."""

    @property
    def is_a_landing(self) -> bool:
        """Whether the worktree's work has reached its target."""
        return self.reason in LANDINGS

    @property
    def is_a_verdict(self) -> bool:
        """Whether the worktree's own run has cleaned it up."""
        return self.reason in ("failed", "unchanged")


class Lineage(Value, frozen=True):
    """What lay below a worktree when it was made."""

    parents: list[str] = []
    """The ids of the worktrees that it was stacked on, the nearest first."""
    trunk: str | None = None
    """The target of the lowest."""
    sources: list[CommitId] = []
    """The commits that those had started from or taken in."""
    start: str | None = None
    """The full name of the branch, local or remote, that the lowest was told to start from."""


class LandingFailure(Value, frozen=True):
    """Why a worktree did not land. That holds for as long as its files are that tree."""

    outcome: Literal["failed", "held"]
    why: str
    partners: list[str]
    tree: str
    target_tip: str
    """Where its target was when that landing had ended. Empty if it was never tried on top of that."""
    command: str


class Delivery(Value, frozen=True):
    """What a worktree's latest landing has put on its target."""

    target: str
    before: CommitId
    commit: CommitId
    time: Time
    files: int
    new_files: list[str] = []
    """The first few."""
    remarks: list[str] = []
    """What its user should know, such as that a test was flaky."""
    is_flaky: bool = False
    operation: str = ""
    test: str | None = None
    """The test that it passed, unless that was `agentwt.test`."""
    revert: tuple[CommitId, Time] | None = None
    """The commit with which `undo --revert` has taken it back, and when."""


class Record(Value, frozen=True):
    """What is stored of a worktree."""

    id: str
    """Names git's admin folder. Never reused: a process left in a removed worktree would
    otherwise commit onto the next one's branch."""
    name: str
    path: str
    """Relative to the main checkout when it is inside, so that the repository can be moved."""
    branch: str
    base: CommitId
    created: Time
    used: Time
    state: StoredState = "active"
    keep: bool = False
    """It is never swept. While it is preserved, users see that as the state `kept`."""
    target: str | None = None
    borrows_branch: bool = False
    """The branch is the user's: it is never deleted or renamed, and lands as a whole."""
    named_by_hand: bool = False
    """Someone has renamed its branch with git, which makes that theirs to delete."""
    former_branches: list[str] | None = None
    """What its branch was called before it was renamed."""
    admin: str | None = None
    """The name of its admin folder, if the tool did not make it. Otherwise that is its id."""
    carried: bool = False
    """Its base is a commit of someone's uncommitted work."""
    owner: str | None = None
    group: str | None = None
    port: int | None = None
    first_name: str | None = None
    """What the worktree was called before any rename."""
    owes_setup: bool = False
    """`agentwt.setup` has yet to succeed here, so it runs before any command does."""
    installed: list[str] | None = None
    """The values of `agentwt.deps` that have been installed here."""
    installed_from: dict[str, str] = {}
    """For each of those, a digest of the files that it was installed from."""
    is_planned: bool = False
    """Its run has yet to leave the queue, so it has no folder, branch or ports."""
    intent: Intent | None = None
    """What a command has begun to do to it, and not finished."""
    trash_id: str | None = None
    """The entry that an unfinished removal or restore moves it to or from."""
    becoming: list[str] | None = None
    """The name and branch that an unfinished rename gives it."""
    scratch: bool = False
    """It exists only to test a merge."""
    checked_out: int | None = None
    """When its checkout was complete, in nanoseconds. A file with no later change time is untouched."""
    forked_at: str | None = None
    """The commit that its branch began at, where that is a snapshot's HEAD and not the base."""
    landings: list[tuple[CommitId, CommitId]] | None = None
    """Each tip that `merge` landed under other commit ids, with the commit that it became."""
    brought_in: list[CommitId] | None = None
    """The foreign commits that syncs took in, and the last tip of a worktree that it was stacked on."""
    syncs: list[tuple[CommitId, CommitId, CommitId]] | None = None
    """For each sync with a rewritten branch: HEAD, the branch's tip, and its version that went."""
    former_tips: list[CommitId] | None = None
    """Where the branch of a landed worktree below it has been."""
    former_parents: list[str] | None = None
    """The ids of the removed worktrees that it was stacked on, the earliest first."""
    lineage: Lineage = Lineage()
    title: str | None = None
    """The start of its first prompt."""
    backlog: str | None = None
    """The path in the checkout of the file that its task is an item of."""
    item: str | None = None
    """A digest of that item, by which the same file is known again."""
    standing: Standing | None = None
    """Set for a task of a backlog, and for any with `--land`."""
    pause: Pause | None = None
    """Set until that task has come to an end."""
    before_repair: tuple[int, str] | None = None
    """During a round of repair, the snapshot and the run to go back to if that is killed."""
    title_digest: str | None = None
    """What a forgotten row keeps of its title."""
    is_a_task: bool = False
    """It is one of a backlog, and so has no rivals whatever its title."""
    agent: Conversation | None = None
    last_turn: LastTurn = LastTurn()
    client_session: str | None = None
    """The session of Claude Code that made it for a subagent."""
    run: Run = Run()
    """The latest, which has a row of its own."""
    test: TestResult | None = None
    """The latest."""
    landing_failure: LandingFailure | None = None
    dropped_in: dict[str, str] = {}
    """The files in which a repair has dropped lines of the target, each with its blob then."""
    delivery: Delivery | None = None
    """It is noted just before the target moves, so it counts only once the worktree has landed."""
    landing_must_stop: bool = False
    """`stop` has asked whoever has its landing lease to end."""
    pull_request: PullRequest | None = None
    removal: Removal | None = None

    @property
    def is_ours(self) -> bool:
        """Whether the tool made the worktree."""
        return not self.admin

    @property
    def branch_stays(self) -> bool:
        """Whether the branch outlives the worktree."""
        return self.borrows_branch or self.named_by_hand

    @property
    def key(self) -> str:
        """The key that the worktree is stored and locked under."""
        return key_of(self.id, self.name)

    @property
    def base_ref(self) -> str:
        """The ref that keeps git from pruning its base."""
        return f"refs/agentwt/base/{self.id}"

    @property
    def start_ref(self) -> str:
        """The ref that does so while the worktree is planned, if its start is fixed."""
        return f"{START_REFS}/{self.id}"

    @property
    def slug(self) -> str:
        """A form of its name that a database or Compose accepts. It is unique, and stays the same."""
        words = re.findall(r"[a-z0-9]+", (self.first_name or self.name).lower())
        stem = "_".join(words)[:_LONGEST_STEM].rstrip("_").lstrip("0123456789_")
        return f"{stem or 'worktree'}_{self.id[-8:]}"

    @property
    def digest(self) -> str | None:
        """A digest that stands for the worktree's task, if it has a title."""
        return digest_of(self.title) if self.title else self.title_digest

    def is_called(self, name: str) -> bool:
        """Whether the worktree has that name, in any spelling."""
        return names.composed(names.folder(self.name)) == names.composed(names.folder(name))

    @property
    def is_left_paused(self) -> bool:
        """Whether the worktree was cleaned up unchanged, though its task has yet to be done."""
        removal = self.removal
        if not removal or removal.is_dismissed or removal.continued_in:
            return False
        return bool(self.pause) and removal.reason in ("unchanged", "aborted")

    @property
    def is_delivered(self) -> bool:
        """Whether the worktree has landed and gone, as a task of `--land`."""
        has_landed = self.removal and self.removal.is_a_landing
        return bool(has_landed and self.delivery and self.run.landing)

    def without_land(self) -> Record:
        """The record of a task that no longer lands, or goes on, by itself."""
        standing = self.standing and self.standing._replace(land=False)
        return self._replace(standing=standing, pause=None, before_repair=None)

    @property
    def has_only_a_conversation(self) -> bool:
        """Whether the worktree was cleaned up unchanged, and its agent can still take a follow-up."""
        removal, said = self.removal, self.agent
        if not said or not removal or removal.is_dismissed:
            return False
        has_spoken = said.has_begun or said.answer or said.waits_because
        is_unchanged = removal.reason == "unchanged" and removal.is_empty
        return self.is_left_paused or (is_unchanged and bool(has_spoken))

    @property
    def waits_because(self) -> str | None:
        """Why `list` shows the worktree, though only its conversation is left."""
        if self.is_left_paused and self.pause and self.pause.kind != "failed":
            return f"paused: {self.pause.why}"
        return self.agent.waits_because if self.agent and self.has_only_a_conversation else None

    @property
    def is_a_failed_run(self) -> bool:
        """Whether a run that failed, or wiped its own work, has cleaned it up."""
        if not self.removal or not self.removal.is_a_verdict or self.scratch:
            return False
        if self.waits_because and self.pause or self.removal.is_dismissed:
            return False
        was_wiped = self.run.lost_work and self.removal.reason == "unchanged"
        return was_wiped or self.run.ending in FAILURES


class Claim(NamedTuple):
    """Who has a worktree from the moment that it is made or resumed."""

    owner: str | None
    run: Run | None = None
    keep: bool = False
    group: str | None = None

    def put_on(self, record: Record) -> Record:
        """The record with this claim in place of any earlier one."""
        record = record._replace(owner=self.owner or None, used=time.time())
        if not self.run:
            return record._replace(state="active")
        keep, group = self.keep or record.keep, self.group or record.group
        return record._replace(state="running", run=self.run, keep=keep, group=group)


def digest_of(title: str) -> str:
    """Tells one task from another, and gives nothing of its prompt away."""
    import hashlib

    return hashlib.sha256(ascii(title).encode()).hexdigest()[:16]


def stored_path(repo: Repo, folder: Path) -> str:
    """A folder as it is written down: relative to the main checkout if it lies inside."""
    if files.is_within(folder, repo.home):
        return str(folder.relative_to(repo.home))
    return str(folder)


def lies_at(repo: Repo, record: Record, path: str) -> bool:
    """Whether a path, as the caller gives it, is the worktree's folder. That need not exist."""
    if "\0" in path:
        return False
    given = repo.cwd / path
    return str(repo.home / record.path) in (os.path.normpath(given), os.path.realpath(given))


def key_of(worktree_id: str, name: str) -> str:
    """A worktree's key: its name, or its id if the tool did not make it, as that name follows its branch."""
    return name if re.fullmatch(_OUR_ID, worktree_id) else _OTHER + worktree_id


def other_id(key: str) -> str | None:
    """The id in the key of a worktree that the tool did not make."""
    return key.removeprefix(_OTHER) if key.startswith(_OTHER) else None


def is_other_id(text: str) -> bool:
    """Whether the text could be the id of a worktree that the tool did not make."""
    return bool(re.fullmatch(_OTHER_ID, text))


def first_admin(worktree_id: str) -> str:
    """The name that a worktree's admin folder had when it got this id."""
    return worktree_id.rpartition(".")[0] or worktree_id


def parse(path: Path, fields: Mapping[str, Any]) -> Record:
    """A record from the fields that were read at `path`. Raises if they are not sound."""
    return checked(path, stored.convert(path, fields, Record))


def checked(path: Path, record: Record) -> Record:
    """The record, unless a field could lead a command astray."""
    checks = (
        _is_named_soundly(record),
        stored.are_arguments(record.name, record.path, record.branch, record.target),
        "\n" not in f"{record.branch}{record.target}",  # git is asked about them in lines
        0 <= (record.port or 0) <= _HIGHEST_FIRST_PORT,
        record.intent != "restoring" or record.trash_id,
        record.intent != "renaming" or is_name_and_branch(record.becoming or []),
        re.fullmatch(r"[0-9a-f]*", f"{record.trash_id or ''}{record.run.id}"),
        not record.removal or re.fullmatch(r"[0-9a-f]*", record.removal.trash_id),
        record.backlog is None or stored.are_inner_paths(record.backlog),
    )
    if not all(checks):
        raise stored.damaged(path, "its fields do not fit together")
    return record


def _is_named_soundly(record: Record) -> bool:
    if record.admin:
        is_one_folder = stored.are_inner_paths(record.admin) and "/" not in record.admin
        return is_one_folder and record.borrows_branch and is_other_id(record.id)
    is_in_its_folder = os.path.basename(record.path) == names.folder(record.name)
    is_visible = record.name[:1] not in ("", ".")
    return is_in_its_folder and is_visible and bool(re.fullmatch(_OUR_ID, record.id))


def is_name_and_branch(words: Sequence[str]) -> bool:
    """Whether the words are a valid name and branch, as a rename stores them."""
    return len(words) == 2 and not any(map(names.ref_problem, words))
