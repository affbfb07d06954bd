"""The small JSON file that each worktree has. `Worktree` is the only code that changes one."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.git import names
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored

FORMAT = stored.Format(version=2)
"""Only for a record whose branch stays, which release 1.0 would delete with the worktree."""
_FORMAT_OF_THE_REST = stored.Format(version=1)
_OUR_ID = r"agentwt-[0-9a-f]{1,64}"
_OTHER_ID = r"[^/\0]+\.[0-9a-f]{12}"
_OTHER = "~"
"""Starts the key of a worktree that the tool did not make. No name has it."""
_HIGHEST_FIRST_PORT = 65526

Intent = Literal["creating", "removing", "restoring", "renaming"]
StoredState = Literal["active", "running", "preserved"]
Ending = Literal["succeeded", "failed", "timed-out", "test-failed", "setup-failed", "interrupted"]


class Record(NamedTuple):
    """What is stored of a worktree."""

    id: str
    """Names git's admin folder. Never reused: a process left in a removed worktree would
    otherwise commit onto the next one's branch."""
    name: str
    path: str
    """Relative to the main checkout when it is inside, so that the repository can be moved."""
    branch: str
    base: str
    created: float
    used: float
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
    owes_setup: bool = False
    """`agentwt.setup` has yet to succeed here, so it runs before any command does."""
    installed: list[str] | None = None
    """The values of `agentwt.deps` that have been installed here."""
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
    landings: list[list[str]] | None = None
    """Each tip that `merge` landed under other commit ids, with the commit that it became."""
    brought_in: list[str] | None = None
    """The foreign commits that syncs took in, and the last tip of a worktree that it was stacked on."""
    syncs: list[list[str]] | None = None
    """For each sync with a rewritten branch: HEAD, the branch's tip, and its version that went."""
    former_tips: list[str] | None = None
    """Where the branch of a landed worktree below it has been."""
    former_parents: list[str] | None = None
    """The ids of the removed worktrees that it was stacked on, the earliest first."""
    title: str | None = None
    """The start of its first prompt."""
    backlog: str | None = None
    """The path in the checkout of the file that its task is an item of."""
    agent: dict[str, Any] | None = None
    """The fields of a `Conversation`."""
    client_session: str | None = None
    """The session of Claude Code that made it for a subagent."""
    command: list[str] | None = None
    run: str | None = None
    """Names the latest run's lease, and marks its processes."""
    started: float | None = None
    seconds: float | None = None
    exit_code: int | None = None
    ending: Ending | None = None
    changes: list[int] | None = None
    """Commits and files when the latest run ended."""
    lost_work: bool = False
    """The latest run ended with much less than it had."""
    warnings: list[str] | None = None
    test: dict[str, Any] | None = None
    """The latest test, as the fields of a `TestResult`."""

    @property
    def is_ours(self) -> bool:
        """Whether the tool made the worktree."""
        return not self.admin

    @property
    def branch_stays(self) -> bool:
        """Whether its branch outlives it."""
        return self.borrows_branch or self.named_by_hand

    @property
    def key(self) -> str:
        """What it is stored and locked under."""
        return key_of(self.id, self.name)

    @property
    def base_ref(self) -> str:
        """The ref that keeps git from pruning its base."""
        return f"refs/agentwt/base/{self.id}"


_SCHEMA = stored.Schema(Record)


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
    """Its name; or its id if the tool did not make it, since that name changes with its branch."""
    return name if re.fullmatch(_OUR_ID, worktree_id) else _OTHER + worktree_id


def other_id(key: str) -> str | None:
    """The id in the key of a worktree that the tool did not make."""
    return key.removeprefix(_OTHER) if key.startswith(_OTHER) else None


def is_other_id(text: str) -> bool:
    """Whether it could be the id of a worktree that the tool did not make."""
    return bool(re.fullmatch(_OTHER_ID, text))


def first_admin(worktree_id: str) -> str:
    """The name that a worktree's admin folder had when it got this id."""
    return worktree_id.rpartition(".")[0] or worktree_id


def file_of(repo: Repo, key: str) -> Path:
    """Where the record with that key lies."""
    if worktree_id := other_id(key):
        return repo.state / "others" / f"{worktree_id}.json"
    return repo.state / "records" / f"{names.folder(key)}.json"


def parse(path: Path, fields: Mapping[str, Any]) -> Record:
    """A record from the fields that were read at `path`. Raises if they are not sound."""
    if fields.get("state") == "kept":  # as release 1.0 writes it
        fields = {**fields, "state": "preserved", "keep": True}
    if fields.get("rewritten"):  # release 1.0 notes only the latest landing
        fields = {**fields, "landings": [fields["rewritten"]]}
    record = Record(**_SCHEMA.check(path, fields))
    if record.agent:
        record = record._replace(agent=_CONVERSATION_SCHEMA.check(path, record.agent))
    checks = (
        _is_named_soundly(record),
        stored.are_ids(record.base),
        stored.are_arguments(record.name, record.path, record.branch, record.target, record.run),
        record.backlog is None or stored.are_inner_paths(record.backlog),
        "\n" not in f"{record.branch}{record.target}",  # git is asked about them in lines
        0 <= (record.port or 0) <= _HIGHEST_FIRST_PORT,
        record.changes is None or len(record.changes) == 2,
        record.intent != "restoring" or record.trash_id,
        _is_a_test(record.test or {}),
        re.fullmatch(r"[0-9a-f]*", record.trash_id or ""),
        _are_commits(record.brought_in, record.former_tips),
        all(_is_row(row, 2) for row in record.landings or ()),
        all(_is_row(row, 3) for row in record.syncs or ()),
        record.intent != "renaming" or is_name_and_branch(record.becoming or []),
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
    """Whether these are the two stored words of a rename."""
    return len(words) == 2 and not any(map(names.ref_problem, words))


def _is_a_test(fields: Mapping[str, Any]) -> bool:
    command = fields.get("command", "")
    trees = fields.get("trees", [])
    return isinstance(command, str) and isinstance(trees, list) and _are_commits(trees)


def _are_commits(*lists: Sequence[object] | None) -> bool:
    return all(re.fullmatch(r"[0-9a-f]{40,64}", str(each)) for ids in lists for each in ids or ())


def _is_row(row: object, length: int) -> bool:
    return isinstance(row, list) and len(row) == length and _are_commits(row)


def read(repo: Repo, key: str) -> Record | None:
    """The record with that key, or None if there is none."""
    path = file_of(repo, key)
    fields = FORMAT.read(path)
    if fields is None:
        return None
    record = parse(path, fields)
    if names.key(record.key) != names.key(key):
        raise stored.damaged(path, "it describes another worktree")
    return record


def folder_names(repo: Repo) -> list[str]:
    """The name of each of our worktrees, as its folder spells it."""
    return _stems(repo.state / "records")


def other_keys(repo: Repo) -> list[str]:
    """The key of each stored record of a worktree that the tool did not make."""
    return [_OTHER + stem for stem in _stems(repo.state / "others")]


def _stems(folder: Path) -> list[str]:
    return [name.removesuffix(".json") for name in files.names_in(folder) if name.endswith(".json")]


def format_for(record: Record) -> stored.Format:
    """The oldest format whose readers would treat that worktree rightly."""
    return FORMAT if record.branch_stays else _FORMAT_OF_THE_REST


def write(repo: Repo, record: Record) -> None:
    """Saves a record. One with an intent gets a marker, so that recovery need not read them all."""
    if record.intent:
        marker = _marker(repo, record.key)
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
    format_for(record).write(file_of(repo, record.key), record._asdict())
    if not record.intent:
        unmark(repo, record.key)


def delete(repo: Repo, key: str) -> None:
    """Deletes a record and its marker."""
    file_of(repo, key).unlink(missing_ok=True)
    unmark(repo, key)


def unfinished(repo: Repo) -> list[str]:
    """The keys whose records are marked as having an intent."""
    return files.names_in(repo.state / "pending")


def unmark(repo: Repo, key: str) -> None:
    """Takes a key off the `unfinished` list."""
    _marker(repo, key).unlink(missing_ok=True)


def _marker(repo: Repo, key: str) -> Path:
    return repo.state / "pending" / names.folder(key)


# What a worktree's record says of the agent that was asked to work there.

# Every command reads the records, so they stay small.
_LONGEST_PROMPT = 4_000
_LONGEST_ANSWER = 200_000


class Conversation(NamedTuple):
    """The latest prompt and answer, and the figures of the whole conversation."""

    name: str
    """The client's."""
    prompt: str
    model: str | None = None
    subfolder: str = "."
    """Where the client runs. Some find a conversation only from the folder where it began."""
    folder: str | None = None
    """Where the worktree was then."""
    has_begun: bool = False
    session: str | None = None
    answer: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    options: dict[str, Any] | None = None
    """Those of `ask` that a follow-up repeats, if it has to make the worktree anew."""
    is_a_task: bool = False
    """It began as one of a backlog, so the worktree of a follow-up has no rivals either."""
    unfinished: str | None = None
    """Why its work must not land unattended: the agent's question, or what cut its turn short."""
    needs_you: bool = False
    """The agent itself has asked for a person."""
    waits_because: str | None = None
    """Why `list` shows it, once its unchanged worktree has been cleaned up."""

    def as_json(self) -> dict[str, Any]:
        """Its fields, with a very long prompt or answer cut short."""
        answer = self.answer and self.answer[:_LONGEST_ANSWER]
        return self._replace(prompt=self.prompt[:_LONGEST_PROMPT], answer=answer)._asdict()


_CONVERSATION_SCHEMA = stored.Schema(Conversation)
