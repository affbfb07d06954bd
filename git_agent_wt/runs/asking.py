"""An agent's turn: the question is checked and stored, and its client is started and listened to."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import commit_message, log_file, outages, reply, screen, tasks
from git_agent_wt.runs.clients import catalog, permissions
from git_agent_wt.runs.clients.client import Client, ClientOutput, Turn
from git_agent_wt.runs.listener import Listener
from git_agent_wt.runs.reply import Reply
from git_agent_wt.state.conversation import Conversation
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored
from git_agent_wt.system.relay import Relay
from git_agent_wt.system.stored import Value
from git_agent_wt.workspace import supervisor
from git_agent_wt.workspace.supervisor import Ended, Launch

_CUT_SHORT = 1
_INTERRUPTED = 130
_COMPLAINT_BYTES = 2000
LONGEST_PROMPT = 8 << 20
_LONGEST_ARGUMENT = 120_000  # Linux allows 128 KiB


def review_file(worktree: Worktree, run: str) -> Path:
    """Holds a review's comments until that run's turn has succeeded."""
    return worktree.timeline_folder / f"comments-{run}.json"


def put_on(repo: Repo, record: Record, question: Question, subfolder: str) -> Record:
    """The record with the question. Another agent than before starts a new conversation."""
    said = record.agent
    if said and said.has_begun and said.folder not in (None, record.path):
        warning = "this starts a new conversation: the earlier one belongs to the folder's old name"
        repo.reporter.tell("warning", warning)
        said = None
    if not said or said.name != question.agent:
        said = Conversation(question.agent, "", subfolder=subfolder, folder=record.path)
    prompt = question.prompt or said.prompt
    said = said._replace(
        prompt=prompt, model=question.model, answer=None, unfinished=None, needs_you=False
    )
    title = "" if question.is_repair or question.is_review else tasks.title_of(question.prompt)
    turn = record.last_turn._replace(
        access="full" if question.full_access else "edit",
        was_repair=question.is_repair,
        denied=record.last_turn.denied if question.is_repair else [],  # a repair answers none
    )
    return record._replace(
        agent=said.shortened(), title=record.title or title or None, last_turn=turn
    )


def converse(worktree: Worktree, question: Question, launch: Launch, relay: Relay | None) -> Ended:
    """Runs the client in place of the command of `launch`."""
    client = catalog.find(worktree.repo, question.agent)
    started = time.time()
    before = worktree.conversation or Conversation(question.agent, question.prompt)
    turn = Turn(
        worktree,
        question.prompt,
        question.model,
        question.full_access,
        before.has_begun,
        before.session,
        top=None if before.subfolder == "." else worktree.folder,
        extra_words=catalog.extra_words(worktree.repo, client.name),
    )
    turn = _allowing_the_test(client, turn, question.test)
    launch = launch._replace(subfolder=before.subfolder)
    if question.on_screen and client.on_screen:
        words = client.on_screen(turn)
        # The user may switch conversations there, so the next turn takes the folder's latest.
        worktree.note_conversation(before._replace(has_begun=True, session=None))
        log_file.Transcript(worktree, turn.prompt).add(f"{client.name} is on its own screen")
        supervise = screen.supervise if question.in_tmux else supervisor.supervise
        return supervise(worktree, launch._replace(command=words), relay)
    ended, output, said = _headless(client, turn, question, before, launch, relay)
    if ended.cut_short and turn.continues and _has_lost_the_conversation(client, output):
        warning = f"{client.name} has lost the conversation, so this starts a new one"
        worktree.repo.reporter.tell("warning", warning)
        turn = turn._replace(prompt=_with_reminder(turn), continues=False, session=None)
        before = before._replace(has_begun=False, session=None, tokens=None, cost_usd=None)
        ended, output, said = _headless(client, turn, question, before, launch, relay)
    _note_denials(worktree, client, output)
    if said.message and not question.is_repair:
        commit_message.keep(worktree, said.message)
    if question.is_review and not ended.status:
        review_file(worktree, str(launch.run)).unlink(missing_ok=True)
    if ended.cut_short:
        outage = outages.note(worktree.repo, worktree.run, client, output)
        ended = ended._replace(is_outage=bool(outage))
        failure = _failure(client, str(output.error), outage)
        worktree.repo.reporter.tell("warning", failure)
        unfinished: str | None = reply.one_line(failure)
    else:
        was_asked = _takes_instructions(client, question) and not ended.status
        unfinished = reply.why_unfinished(said, was_asked)
        if was_asked:
            outages.lift(worktree.repo, client.name, started)
    if worktree.reloaded():  # it may have been removed by force
        worktree.note_unfinished(unfinished, needs_you=said.needs_you is not None)
    return ended


def _takes_instructions(client: Client, question: Question) -> bool:
    """Whether we add to the prompt. A client's own command, like `/review`, would take it as arguments."""
    return bool(client.hear) and not tasks.is_a_command(question.prompt)


def _allowing_the_test(client: Client, turn: Turn, test: str | None) -> Turn:
    """The tool runs the agent's code in that test anyway, so the agent may too."""
    if not test or turn.full_access or not client.hear or not client.can_allow_test(turn):
        return turn
    return turn._replace(test=permissions.allowed_test(turn.worktree, test))


def _instructions(client: Client, turn: Turn, question: Question) -> str:
    """What follows the prompt: what the agent may run, and how it is to end."""
    about_the_test = _about_the_test(client, turn, question.test) if question.test else ""
    return f"\n\n{about_the_test}{_about_ports(turn.worktree)}{reply.instructions(question.is_repair)}\n"


def _about_ports(worktree: Worktree) -> str:
    first = worktree.record.port or 0
    return f"If you start a server, use a port from {first} to {first + 9}. Any other is someone else's.\n\n"


def _about_the_test(client: Client, turn: Turn, test: str) -> str:
    if not turn.test and not turn.full_access:
        return (
            "A test will judge your work. You cannot run it, and need not in order to finish.\n\n"
        )
    command = turn.test.command if turn.test else test
    where = f" in {turn.top}" if turn.top else ""
    others = f"{client.about_commands}\n\n" if turn.test else ""
    return f"This test will judge your work. You may run it{where}, as written:\n\n{command}\n\n{others}"


def _headless(
    client: Client,
    turn: Turn,
    question: Question,
    before: Conversation,
    launch: Launch,
    relay: Relay | None,
) -> tuple[Ended, ClientOutput, Reply]:
    """Runs one turn without a screen. Output goes to files: a daemon left behind would hold a pipe open."""
    invocation = client.headless(turn)
    with (
        tempfile.TemporaryFile() as prompt,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as complaints,
    ):
        prompt.write(os.fsencode(turn.prompt))
        if _takes_instructions(client, question):
            prompt.write(os.fsencode(_instructions(client, turn, question)))
        prompt.seek(0)
        listener = Listener(turn.worktree, client, before, stdout.fileno(), question.is_repair)
        launch = launch._replace(
            command=invocation.words,
            stdin=supervisor.NO_INPUT if invocation.holds_prompt else prompt.fileno(),
            stdout=stdout.fileno(),
            stderr=complaints.fileno() if client.hear else launch.stderr,
            meanwhile=listener.attend,
        )
        ended = supervisor.supervise(turn.worktree, launch, relay)
        output, said = listener.finish()
        start = max(0, os.fstat(complaints.fileno()).st_size - _COMPLAINT_BYTES)
        complaint = os.pread(complaints.fileno(), _COMPLAINT_BYTES, start).decode(errors="replace")
    only_lingered = listener.has_dismissed or (ended.timed_out and listener.has_result)
    if only_lingered and not (relay and relay.ending):
        turn.worktree.repo.reporter.tell("note", f"{client.name} did not exit, and was ended")
        ended = Ended(0)
    if ended.interrupted:
        return ended._replace(status=ended.status or _INTERRUPTED), output, said
    if ended.timed_out or not client.hear:
        return ended, output, said
    output.error = output.error or _unreported_error(ended.status, output, complaint.strip())
    return (Ended(_CUT_SHORT, cut_short=True) if output.error else ended), output, said


def _unreported_error(status: int, output: ClientOutput, complaint: str) -> str | None:
    if status:
        return complaint or f"exit status {status}"
    return None if output.has_ended else "it exited in the middle of its turn"


def _has_lost_the_conversation(client: Client, output: ClientOutput) -> bool:
    return not output.tool_calls and bool(re.search(client.lost, output.error or ""))


def _with_reminder(turn: Turn) -> str:
    """The prompt, for an agent that knows nothing of the earlier ones."""
    task = turn.worktree.record.title or turn.worktree.name
    return f"{turn.prompt}\n\nThis follows earlier work in this folder, on the task: {task}"


def _failure(client: Client, said: str, outage: str | None) -> str:
    if outage and re.search(client.logged_out, said):
        return outage
    return f"{client.name} was cut short: {said.strip()}"


def _note_denials(worktree: Worktree, client: Client, output: ClientOutput) -> None:
    if not (denied := list(dict.fromkeys(output.denied))):
        return
    last = worktree.last_turn
    worktree.note_turn(denied=[*last.denied, *denied])
    worktree.repo.reporter.tell("warning", f"{client.name} {last._replace(denied=denied).denial}")


class Question(Value, frozen=True):
    """What to ask, and whom."""

    prompt: str
    agent: str
    model: str | None = None
    full_access: bool = False
    on_screen: bool = False
    in_tmux: bool = False
    """That screen is not the caller's."""
    is_repair: bool = False
    """The tool itself asks, so the work keeps its commit message."""
    is_review: bool = False
    test: str | None = None
    """The test that will judge the work."""


def follow_up(worktree: Worktree, prompt: str) -> Question:
    """The tool's own follow-up, with the agent, model and access of the conversation."""
    return checked(worktree.repo, prompt, None, earlier=worktree)


def checked(
    repo: Repo,
    prompt: str,
    agent: str | None,
    access: str | None = None,
    on_screen: bool = False,
    earlier: Worktree | None = None,
    detached: bool = False,
) -> Question:
    """`agent` is NAME or NAME:MODEL.

    What is not given is as in the conversation of the `earlier` worktree, or else the default.
    """
    said = earlier.conversation if earlier else None
    name, _, model = (agent or (said and said.name) or _default_agent(repo)).partition(":")
    if earlier and said and said.name == name:
        model = model or said.model or ""
        access = access or earlier.last_turn.access
    if access not in (None, "edit", "full"):
        raise AgentwtError("usage", f"access is '{access}', but must be edit or full")
    is_full = (access or repo.config.access) == "full"
    question = Question(prompt, name, model or None, is_full, on_screen, on_screen and detached)
    _check_prompt(repo, question)
    _check_client(repo, question)
    return question


def _default_agent(repo: Repo) -> str:
    if chosen := repo.config.agent or next(iter(catalog.installed()), None):
        return chosen
    message = f"no agent is installed; none of {', '.join(catalog.BUILT_IN)} is on PATH"
    raise AgentwtError(
        "not-installed", message, "name one of your own: git config agentwt.agent AGENT"
    )


def _check_prompt(repo: Repo, question: Question) -> None:
    prompt = question.prompt
    if not prompt.strip() and not question.on_screen:
        raise AgentwtError("usage", "a prompt is needed, or - to read one from stdin")
    if not stored.are_arguments(prompt.replace("\0", ""), question.model):
        raise AgentwtError("usage", "the prompt or the model is not valid text")
    size = len(os.fsencode(prompt))
    if size > LONGEST_PROMPT:
        raise AgentwtError("usage", "the prompt is longer than 8 MiB")
    own_command = repo.config.get(f"agentwt.{question.agent}.command") or ""
    is_an_argument = question.on_screen or "{prompt}" in own_command
    if is_an_argument and (size > _LONGEST_ARGUMENT or "\0" in prompt):
        message = f"{question.agent} takes this prompt as an argument: at most 120 kB, and no NUL"
        raise AgentwtError("usage", message)


def _check_client(repo: Repo, question: Question) -> None:
    client = catalog.find(repo, question.agent)
    catalog.extra_words(repo, question.agent)
    is_in_the_checkout = "/" in client.program and not os.path.isabs(client.program)
    if not is_in_the_checkout and not shutil.which(client.program):
        raise AgentwtError("not-installed", f"{client.program} is not installed, or not on PATH")
    if question.on_screen and not client.on_screen:
        raise AgentwtError("usage", f"-i does not know the screen of {client.name}; use run")
    if question.in_tmux:
        screen.require()
    elif question.on_screen and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise AgentwtError("usage", "-i needs a terminal")
