"""The part of a run in which an agent client is given a prompt, and listened to."""

from __future__ import annotations

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.clients.client import Client, Heard, Invocation, Turn
from git_agent_wt.runs.listener import Listener
from git_agent_wt.runs.question import Question
from git_agent_wt.state.records import Conversation
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.relay import Relay
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import supervisor
from git_agent_wt.workspace.supervisor import Ended, Launch

CUT_SHORT = 1
_INTERRUPTED = 130
_COMPLAINT_BYTES = 2000
_LONGEST_TITLE = 200


def prompt_file(worktree: Worktree) -> Path:
    """The latest prompt, whole."""
    return worktree.admin / "agentwt" / "prompt"


def put(worktree: Worktree, question: Question, subfolder: str) -> None:
    """Stores the question for its run. Another agent than before starts a new conversation."""
    files.write_atomically(prompt_file(worktree), question.prompt, mode=0o600)
    conversation = worktree.conversation
    folder = worktree.record.path
    if conversation and conversation.has_begun and conversation.folder not in (None, folder):
        warning = "this starts a new conversation: the earlier one belongs to the folder's old name"
        worktree.repo.reporter.tell("warning", warning)
        conversation = None
    if not conversation or conversation.name != question.agent:
        conversation = Conversation(question.agent, "", subfolder=subfolder, folder=folder)
    prompt = question.prompt or conversation.prompt
    title = re.split(r"[\r\n]", question.prompt.strip()[:_LONGEST_TITLE])[0].strip()
    worktree.note_question(
        conversation._replace(prompt=prompt, model=question.model, answer=None), title
    )


def converse(worktree: Worktree, question: Question, launch: Launch, relay: Relay | None) -> Ended:
    """Runs the client in place of the command of `launch`."""
    client = catalog.find(worktree.repo, question.agent)
    before = worktree.conversation or Conversation(question.agent, question.prompt)
    turn = Turn(
        worktree,
        question.prompt,
        question.model,
        question.full_access,
        before.has_begun,
        before.session,
        top=None if before.subfolder == "." else worktree.folder,
    )
    launch = launch._replace(subfolder=before.subfolder)
    if question.on_screen and client.on_screen:
        words = client.on_screen(turn)
        # The user may switch conversations there, so the next turn takes the folder's latest.
        worktree.note_conversation(before._replace(has_begun=True, session=None))
        return supervisor.supervise(worktree, launch._replace(command=words), relay)
    return _headless(worktree, client, client.headless(turn), before, launch, relay)


def _headless(
    worktree: Worktree,
    client: Client,
    invocation: Invocation,
    before: Conversation,
    launch: Launch,
    relay: Relay | None,
) -> Ended:
    """Its output goes to files: a daemon that it leaves behind would hold a pipe open."""
    with (
        prompt_file(worktree).open("rb") as prompt,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as complaints,
    ):
        listener = Listener(worktree, client, before, output.fileno())
        launch = launch._replace(
            command=invocation.words,
            stdin=supervisor.NO_INPUT if invocation.holds_prompt else prompt.fileno(),
            stdout=output.fileno(),
            stderr=complaints.fileno() if client.hear else launch.stderr,
            meanwhile=listener.catch_up,
        )
        ended = supervisor.supervise(worktree, launch, relay)
        heard = listener.finish()
        start = max(0, os.fstat(complaints.fileno()).st_size - _COMPLAINT_BYTES)
        said = os.pread(complaints.fileno(), _COMPLAINT_BYTES, start).decode(errors="replace")
    _warn_of_denials(worktree, client, heard)
    if ended.interrupted:
        return ended._replace(status=ended.status or _INTERRUPTED)
    if ended.timed_out or not client.hear or not (ended.status or heard.error):
        return ended
    worktree.repo.reporter.tell("warning", _failure(client, heard.error or said, ended.status))
    return Ended(CUT_SHORT, cut_short=True)


def _failure(client: Client, said: str, status: int) -> str:
    if re.search(client.logged_out, said):
        return f"{client.name} is not logged in; start it once by itself to do that"
    return f"{client.name} was cut short: {said.strip() or f'exit status {status}'}"


def _warn_of_denials(worktree: Worktree, client: Client, heard: Heard) -> None:
    if denied := list(dict.fromkeys(heard.denied)):
        allowing = our_command("ask", "--access", "full")
        warning = f"{client.name} was denied {some(denied, 3)}; commands need {allowing}"
        worktree.repo.reporter.tell("warning", warning)


def stored_prompt(worktree: Worktree) -> str:
    """The prompt that `put` has stored."""
    with suppress(FileNotFoundError):
        return os.fsdecode(prompt_file(worktree).read_bytes())
    return ""
