"""Follows a client's output while it runs, and keeps the stored conversation up to date."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import activity, processes
from git_agent_wt.runs import log_file, reply
from git_agent_wt.runs.clients.client import Client, ClientOutput
from git_agent_wt.runs.reply import Reply
from git_agent_wt.state.conversation import Conversation
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored

_BLOCK_BYTES = 1 << 20
_PLAIN_BYTES = 1 << 20
_SECONDS_TO_EXIT = 10
_SECONDS_WITH_COMMANDS_OPEN = 1
"""Such a client will not exit, and starts another turn as soon as one of the commands ends."""
_LONGEST_SILENCE = 30 * 60
_LONGEST_TICK = 5
"""A longer gap between two looks means that the machine slept, or that the run was suspended."""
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
        self,
        worktree: Worktree,
        client: Client,
        before: Conversation,
        descriptor: int,
        is_repair: bool,
    ) -> None:
        self._worktree = worktree
        self._client = client
        self._before = before
        self._descriptor = descriptor
        self._is_repair = is_repair
        self._output = ClientOutput(before.tokens, before.cost_usd)
        self._offset = 0
        self._partial_line = bytearray()
        self._shown = 0
        self._transcript = log_file.Transcript(worktree, before.prompt)
        self._has_understood = False
        self._last_look = time.monotonic()
        self._silent_seconds = 0.0
        self.has_result = False
        """The client has given a result that ends its turn."""
        self.has_dismissed = False
        """The listener has ended a client that lingered after its result, or had gone silent."""

    def attend(self) -> None:
        """Catches up, and ends a client that stays silent and does not exit."""
        now = time.monotonic()
        self._silent_seconds += min(now - self._last_look, _LONGEST_TICK)
        self._last_look = now
        self._catch_up()
        log_file.trim(self._worktree)
        if self._client.hear and self._silent_seconds > self._patience and not self.has_dismissed:
            self.has_dismissed = True
            processes.end(lambda: processes.of_runs([self._worktree.record.run.id]))

    @property
    def _patience(self) -> float:
        if not self.has_result:
            return _LONGEST_SILENCE
        return _SECONDS_WITH_COMMANDS_OPEN if self._output.will_go_on else _SECONDS_TO_EXIT

    def _catch_up(self) -> None:
        """Takes in the lines that have been completed since the last call."""
        if not self._client.hear or self.has_dismissed:  # its last words are about our signal
            return
        output = self._output
        session = output.session
        offset = self._offset
        while block := os.pread(self._descriptor, _BLOCK_BYTES, self._offset):
            self._offset += len(block)
            *line_ends, rest = block.split(b"\n")
            for end in line_ends:
                self._partial_line += end
                self._take_line()
            self._partial_line += rest
        if self._offset == offset:
            return
        self._silent_seconds = 0
        self.has_result = output.has_ended and (not output.will_go_on or self._reply().has_a_tag)
        self._show_tool_calls()
        if output.session != session:  # at once, so that a killed run can be followed up
            self._store(None)

    def finish(self) -> tuple[ClientOutput, Reply]:
        """Takes in the rest, and stores the result."""
        self._catch_up()
        self._take_line()
        output = self._output
        if not self._has_understood and not output.error:
            output.answer = self._plain_text()
            output.has_ended = True  # only its exit status can tell
        if self.has_dismissed and not self.has_result:
            output.error = f"it reported nothing for {_LONGEST_SILENCE / 60:g} minutes"
        output.error = output.error and str(output.error)
        said = self._reply()
        self._store(said.answer)
        if said.answer:
            self._transcript.add(said.answer.strip())
        activity.clear(self._worktree.admin)
        return output, said

    def _reply(self) -> Reply:
        text = str(self._output.answer or "")
        if self._client.hear:
            return reply.parse(text, self._is_repair)
        return reply.with_needs_you(Reply(text))

    def _take_line(self) -> None:
        if self._client.hear:
            with suppress(*_NOT_UNDERSTOOD):
                self._client.hear(json.loads(self._partial_line), self._output)
                self._has_understood = True
        self._partial_line.clear()

    def _plain_text(self) -> str:
        """The whole output. A long one loses its middle, since its end says how the work stands."""
        size = os.fstat(self._descriptor).st_size
        if size <= _PLAIN_BYTES:
            pieces = [os.pread(self._descriptor, size, 0)]
        else:
            length = _PLAIN_BYTES // 2
            pieces = [os.pread(self._descriptor, length, start) for start in (0, size - length)]
        return "\n…\n".join(piece.decode(errors="replace") for piece in pieces).strip()

    def _show_tool_calls(self) -> None:
        for call in self._output.tool_calls[self._shown :]:
            one_line = " ".join(call.replace(f"{self._worktree.folder}/", "").split())
            self._worktree.repo.reporter.tell("note", f"{self._client.name}: {one_line}")
            self._transcript.add_note(f"{self._client.name}: {one_line}")
            activity.note(self._worktree.admin, "working", one_line, os.getpid())
        self._shown = len(self._output.tool_calls)

    def _store(self, answer: str | None) -> None:
        output = self._output
        is_text = isinstance(output.session, str) and stored.are_arguments(output.session)
        session = output.session if is_text else self._before.session
        now = self._before._replace(
            has_begun=self._before.has_begun or bool(session),
            session=session,
            answer=answer or None,
            tokens=output.tokens,
            cost_usd=output.cost_usd,
        )
        with suppress(AgentwtError, OSError):  # the agent's work matters more
            self._worktree.note_conversation(now)
