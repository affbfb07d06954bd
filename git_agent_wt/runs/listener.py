"""Follows a client's output while it runs, and keeps the stored conversation up to date."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import activity, processes
from git_agent_wt.runs import commit_message, log_file
from git_agent_wt.runs.clients.client import Client, Heard
from git_agent_wt.state.records import Conversation
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored

_BLOCK_BYTES = 1 << 20
_PLAIN_BYTES = 1 << 20
_SECONDS_TO_EXIT = 10
_NOT_UNDERSTOOD = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


class Listener:
    """Reads the file that is the client's stdout. What it cannot parse, it passes over."""

    def __init__(
        self, worktree: Worktree, client: Client, before: Conversation, output: int
    ) -> None:
        self._worktree = worktree
        self._client = client
        self._before = before
        self._output = output
        self._heard = Heard(before.tokens, before.cost_usd)
        self._offset = 0
        self._partial_line = b""
        self._shown = 0
        self._transcript = log_file.Transcript(worktree, before.prompt)
        self._has_understood = False
        self._last_output = time.monotonic()
        self.has_dismissed = False
        """It has ended a client that lingered after its result."""

    @property
    def has_result(self) -> bool:
        """Whether the client itself has said that its turn is over."""
        return self._has_understood and self._heard.has_ended

    def attend(self) -> None:
        """Catches up, and ends a client that has long given its result but does not exit."""
        self.catch_up()
        is_quiet = time.monotonic() - self._last_output > _SECONDS_TO_EXIT
        if self.has_result and is_quiet and not self.has_dismissed:
            self.has_dismissed = True
            processes.end(lambda: processes.of_runs([str(self._worktree.record.run)]))

    def catch_up(self) -> None:
        """Takes in the lines that have been completed since the last call."""
        if not self._client.hear:
            return
        session = self._heard.session
        while block := os.pread(self._output, _BLOCK_BYTES, self._offset):
            self._offset += len(block)
            self._last_output = time.monotonic()
            *lines, self._partial_line = (self._partial_line + block).split(b"\n")
            for line in lines:
                self._take(line)
        self._show_doings()
        if self._heard.session != session:  # at once, so that a killed run can be followed up
            self._store()

    def finish(self) -> Heard:
        """Takes in the rest, and stores the result."""
        self.catch_up()
        self._take(self._partial_line)
        heard = self._heard
        if not self._has_understood and not heard.error:
            heard.answer = self._plain_text() or None
            heard.has_ended = True  # only its exit status can tell
        if self._client.hear and heard.answer:
            heard.answer, heard.message = commit_message.split(str(heard.answer))
        self._store()
        if heard.answer:
            self._transcript.add(str(heard.answer).strip())
        activity.clear(self._worktree.admin)
        return heard

    def _take(self, line: bytes) -> None:
        if self._client.hear:
            with suppress(*_NOT_UNDERSTOOD):
                self._client.hear(json.loads(line), self._heard)
                self._has_understood = True

    def _plain_text(self) -> str:
        return os.pread(self._output, _PLAIN_BYTES, 0).decode(errors="replace").strip()

    def _show_doings(self) -> None:
        for doing in self._heard.doings[self._shown :]:
            one_line = " ".join(doing.replace(f"{self._worktree.folder}/", "").split())
            self._worktree.repo.reporter.tell("note", f"{self._client.name}: {one_line}")
            self._transcript.add_note(f"{self._client.name}: {one_line}")
            activity.note(self._worktree.admin, "working", one_line, os.getpid())
        self._shown = len(self._heard.doings)

    def _store(self) -> None:
        heard = self._heard
        is_text = isinstance(heard.session, str) and stored.are_arguments(heard.session)
        session = heard.session if is_text else self._before.session
        heard.error = heard.error and str(heard.error)
        now = self._before._replace(
            has_begun=self._before.has_begun or bool(session),
            session=session,
            answer=str(heard.answer) if heard.answer else None,
            tokens=heard.tokens,
            cost_usd=heard.cost_usd,
        )
        with suppress(AgentwtError, OSError):  # the agent's work matters more
            self._worktree.note_conversation(now)
