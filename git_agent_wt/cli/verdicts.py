"""A run in front of the user, and how a run ended."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from git_agent_wt.cli import listing, text
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError, Code
from git_agent_wt.runs import log_file
from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.status import describe
from git_agent_wt.status.report import Landing
from git_agent_wt.system.relay import Relay
from git_agent_wt.wording import count, landing_hint, our_command, some

if TYPE_CHECKING:
    from git_agent_wt.runs.lifecycle import Console

_MISHAPS = {
    "setup-failed": "failed in set-up",
    "timed-out": "timed out",
    "test-failed": "failed its test",
    "interrupted": "was interrupted",
}
_ERROR_CODES: dict[str | None, Code] = {
    "timed-out": "timeout",
    "test-failed": "test-failed",
    "interrupted": "interrupted",
}


def attend(out: Terminal, job: Job, given: Console) -> RunResult:
    """Carries out the job in this process, whose output is the user's terminal or the run's log."""
    if not job.task.options.is_judged:
        return _execute(
            out, job, given._replace(on_verdict=lambda result: announce(out, result, job))
        )
    from git_agent_wt.landing import unattended

    with unattended.leasing(job) as take_lease:

        def on_verdict(result: RunResult) -> None:
            take_lease(result)
            if job.task.options.land or result.outcome != "preserved":
                announce(out, result, job)

        ended = _execute(out, job, given._replace(on_verdict=on_verdict))
        result = unattended.judge(job, ended)
        if result.landing:
            out.aside(text.safe(one_line(result)))
        elif ended.outcome == "preserved":
            announce(out, result, job)
        return result


def _lands(job: Job, result: RunResult) -> bool:
    return job.task.options.land and result.outcome == "preserved"


def _execute(out: Terminal, job: Job, given: Console) -> RunResult:
    from git_agent_wt.runs.lifecycle import execute

    with Relay() as relay, ExitStack() as at_its_end:
        # The title goes back first, and not on the marker's line.
        at_its_end.callback(_end_of_output, out, job)
        at_its_end.enter_context(out.titled(job.worktree.name))
        return execute(job, given._replace(relay=relay, on_end=at_its_end.close))


def _end_of_output(out: Terminal, job: Job) -> None:
    """Ends the line that a command may have left open, or prints an agent's answer."""
    said = job.worktree.conversation
    if not job.task.question or job.task.question.on_screen:
        out.aside("")
    elif said and said.answer and not log_file.is_our_output(job.worktree):
        with suppress(OSError):  # a reader that has gone must not cost the verdict
            out.lines(said.answer.strip())


def announce(out: Terminal, result: RunResult, job: Job) -> None:
    """Says what became of the run's worktree, and what to do next. The marker is the last line."""
    if job.task.question and (spent := listing.spent(result.worktree.agent)):
        out.tell("note", f"so far: {spent}")
    was_explained = job.task.question and result.ending == "failed" and result.warnings
    if not was_explained and (mishap := _mishap(result)):
        out.tell("note", f"the run {mishap}")
    if result.worktree.attention == "waiting" and not _lands(job, result):
        out.tell("note", f"it waits: {result.worktree.why}")
    if result.reason:
        out.tell("note", f"the worktree stays, since {result.reason}")
    if result.ignored:
        out.tell("note", f"ignored files went to the trash: {some(result.ignored)}")
    for hint in _next_steps(result, job):
        out.tell("hint", hint)
    out.aside(text.safe(result.marker))


def report(out: Terminal, results: Sequence[RunResult]) -> None:
    """The reply of `wait` and `stop`: a line for each run."""
    out.reply["worktrees"] = [result.worktree for result in results]
    out.reply["runs"] = results
    for result in results:
        repeat_warnings(out, result)
        out.line(one_line(result))
    report_landings(out, results)
    if trashed := [each.worktree.name for each in results if each.trash_id and not each.landing]:
        whose = "its work" if len(results) == 1 else f"the work of {some(trashed)}"
        out.tell("hint", f"{whose} is in the trash: {our_command('restore', trashed[0])}")


def repeat_warnings(out: Terminal, result: RunResult) -> None:
    """Repeats the warnings of a run that someone else supervised."""
    for warning in result.warnings:
        out.tell("warning", f"{result.worktree.name}: {warning}")


def one_line(result: RunResult) -> str:
    """Its name, how it ended, and its marker."""
    worktree = result.worktree
    if not worktree.command and not result.ending and result.outcome != "running":
        return f"{worktree.name}: nothing has run there"
    if worktree.paused and worktree.why:
        return f"{worktree.name}: {worktree.why}"
    if worktree.state == "crashed":
        return f"{worktree.name}: crashed {result.marker}"
    if result.landing:
        return f"{worktree.name}: {_how_it_landed(result.landing)}"
    if worktree.attention == "waiting" and result.ending == "succeeded":
        return f"{worktree.name}: {worktree.why} {result.marker}"
    if result.ending:
        return f"{worktree.name}: {_mishap(result) or 'succeeded'} {result.marker}"
    return f"{worktree.name}: {result.marker}"


def _how_it_landed(landing: Landing) -> str:
    if landing.outcome != "landed":
        return f"did not land: {landing.why}"
    rounds = landing.fix_rounds
    how = f"landed, after {count(rounds, 'round')} of repair" if rounds else "landed"
    return f"{how}; {landing.why}" if landing.why else how


def report_landings(out: Terminal, results: Sequence[RunResult]) -> list[str]:
    """Adds what came of `--land` to the reply. Returns the names of those that did not land."""
    out.reply["landings"] = landings = [each.landing for each in results if each.landing]
    stayed = [each for each in landings if each.outcome != "landed"]
    if any(each.worktree.paused and not each.worktree.paused.until for each in results):
        out.tell("hint", listing.GO_ON)
    elif hint := next(filter(None, (each.hint for each in stayed)), None):
        out.tell("hint", f"next: {hint}")
    unchanged = [each.worktree for each in results if not each.landing]
    waiting = [each.name for each in unchanged if each.attention == "waiting"]
    return [*(each.name for each in stayed), *waiting]


def require_landed(stayed: Sequence[str]) -> None:
    """Raises if any has stayed."""
    if stayed:
        raise AgentwtError("not-landed", f"{some(stayed)} did not land")


def failure(result: RunResult) -> AgentwtError:
    """The error that passes on a run's exit status."""
    error = AgentwtError(
        _ERROR_CODES.get(result.ending, "run-failed"), f"the run {_mishap(result)}"
    )
    error.status = result.exit_code or 1
    return error


def _mishap(result: RunResult) -> str | None:
    if result.ending == "failed":
        return f"failed with exit status {result.exit_code}"
    return _MISHAPS.get(result.ending or "")


def _next_steps(result: RunResult, job: Job) -> list[str]:
    worktree = result.worktree
    steps: list[str] = []
    if _lands(job, result):
        return steps
    if result.trash_id:
        steps.append(f"its work is in the trash: {our_command('restore', worktree.name)}")
    elif result.outcome == "preserved" and worktree.changes.files:
        steps.append(
            f"see it:  {our_command('diff', worktree.name)}   ({listing.changes(worktree)})"
        )
        if job.worktree.record.borrows_branch or describe.is_on_a_remote(job.worktree, worktree):
            steps.append(f"push it: {our_command('push', worktree.name)}")
        elif worktree.attention != "waiting":
            verb = job.worktree.repo.landing_verb
            steps.append(str(landing_hint("land it", verb, worktree.name, worktree.target)))
    has_answered = job.task.question and worktree.agent and worktree.agent.answer
    if (steps or has_answered) and (going_on := _how_to_go_on(result, job)):
        steps.append(going_on)
    return steps


def _how_to_go_on(result: RunResult, job: Job) -> str | None:
    """A client's own way to resume, typed in the main checkout, would put the agent there."""
    name = result.worktree.name
    resuming = ("run", "--name", name, "--resume", "--")
    if job.task.question and result.ending == "test-failed":
        fixing = ("ask", "--name", name, "--fix", "--test", job.task.options.test)
        return f"mend it: {our_command(*fixing, 'Make the test pass')}"
    if job.task.question and job.task.question.on_screen:
        return f"go on:   {our_command('ask', '--name', name, '-i')}"
    if job.task.question:
        return f"go on:   {our_command('ask', '--name', name)} PROMPT"
    words = result.worktree.command or ()
    client = catalog.started_by(words)
    if client and not set(words).intersection(client.headless_words):
        return f"go on:   {our_command(*resuming, *client.resuming)}"
    if result.trash_id and _mishap(result):
        return f"to go on from there: {our_command(*resuming)} CMD"
    return None
