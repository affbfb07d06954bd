"""Conversations that have outlived their unchanged worktrees.

Each lies in the record of its trash entry, and later of the receipt, so it expires with that. A
follow-up gets a new worktree of the same name, since the old one would be out of date.
"""

from __future__ import annotations

import shutil
from typing import NamedTuple

from git_agent_wt.git import names
from git_agent_wt.state.last_turn import LastTurn
from git_agent_wt.state.records import Conversation
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.trash import store
from git_agent_wt.trash.store import Entry
from git_agent_wt.verbs.options import Starting
from git_agent_wt.verbs.running import AskRequest

_SHAPING = ("on", "base", "pr", "carry", "branch", "sparse")


class Parted(NamedTuple):
    """A conversation, and what is left of its worktree."""

    entry: Entry
    conversation: Conversation

    @property
    def name(self) -> str:
        return self.entry.stored.name

    @property
    def last_turn(self) -> LastTurn:
        """As much of it as a follow-up needs."""
        is_full = (self.conversation.options or {}).get("access") == "full"
        return LastTurn("full" if is_full else "edit")

    def repeated_in(self, request: AskRequest) -> AskRequest:
        """The follow-up with the earlier group, and the earlier start unless it gives its own."""
        request = request.replace(resume=False, group=request.group or self.entry.stored.group)
        if any(getattr(request, field) for field in _SHAPING):
            return request
        options = self.conversation.options or {}
        return request.replace(**{field: options[field] for field in _SHAPING if field in options})


def note_options(worktree: Worktree, start: Starting, full_access: bool) -> None:
    """Stores what a follow-up needs to know, if it should find the worktree cleaned up."""
    options = {field: value for field in _SHAPING if (value := getattr(start, field))}
    options["access"] = "full" if full_access else "edit"
    if said := worktree.conversation:
        worktree.note_conversation(said._replace(options=options, is_a_task=worktree.is_a_task))


def find(repo: Repo, name: str) -> Parted | None:
    """The one that a follow-up of that name would continue, if no worktree is called that."""
    entry = store.find(repo, name, "entry", "receipt")
    return in_entry(repo, entry) if entry and store.is_called(entry, name) else None


def waiting(repo: Repo, entries: list[Entry]) -> list[Parted]:
    """Those that nobody has answered or removed. `entries` are all there are, newest first."""
    taken = {names.key(each.name) for each in Worktree.load_all(repo)}
    found = []
    for entry in entries:
        key = names.key(entry.stored.name)
        parted = in_entry(repo, entry)
        if parted and parted.conversation.waits_because and key not in taken:
            found.append(parted)
        taken.add(key)
    return found[::-1]


def in_entry(repo: Repo, entry: Entry) -> Parted | None:
    """The one that the entry holds, if it does."""
    said = Worktree(repo, entry.stored).conversation
    made_nothing = entry.reason == "unchanged" and store.is_empty(entry)
    if not made_nothing or not said:
        return None
    if entry.stored.state == "running" and not entry.stored.ending:  # and `gc` has swept it
        said = said._replace(waits_because="its run was killed before it changed anything")
    return Parted(entry, said) if said.has_begun or said.answer or said.waits_because else None


def take_over(worktree: Worktree) -> None:
    """Moves the conversation of its name, if there is one, to a new worktree: title and log too."""
    if not (parted := find(worktree.repo, worktree.name)):
        return
    with store.lock(worktree.repo, parted.entry.id):  # shrinking moves the log
        conversation = parted.conversation._replace(waits_because=None)
        worktree.note_question(conversation, parted.entry.stored.title or "")
        if conversation.is_a_task:
            worktree.note_task(parted.entry.stored.backlog)
        if (log := parted.entry.log(worktree.repo)).exists():
            worktree.log.parent.mkdir(exist_ok=True)
            shutil.copy(log, worktree.log)
    end(worktree.repo, parted)


def end(repo: Repo, parted: Parted) -> None:
    """Takes the conversation out of its entry."""
    with store.lock(repo, parted.entry.id):
        for stage in ("entry", "receipt"):
            if entry := store.load(repo, parted.entry.id, stage):
                store.save(repo, entry._replace(record={**entry.record, "agent": None}), stage)
