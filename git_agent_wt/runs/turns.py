"""A task's turn, as often as it takes: an outage sends it back into the queue, to go on later."""

from __future__ import annotations

from git_agent_wt.runs import asking, queueing, tasks
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.backlog import ticks
from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.queueing import Paused
from git_agent_wt.state import tables
from git_agent_wt.state.runs import Phase
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system.relay import Relay
from git_agent_wt.workspace.supervisor import Ended, Launch
from git_agent_wt.worktrees import conversations

_GO_ON = "Your turn was cut short. Go on from where the files are. The task was:"
_NOT_LANDED = "These earlier tasks have not landed, so their work is not here:"
_MOST_NAMED = 20


def take(job: Job, question: Question, launch: Launch, relay: Relay | None) -> Ended:
    """Gives the agent its turn, and returns how that has ended at last."""
    worktree = job.worktree
    while True:
        asked = question._replace(prompt=_prompt(worktree, question))
        worktree.note_progress("begun")
        with ticks.taken_back(worktree):
            ended = asking.converse(worktree, asked, launch, relay)
            if not ended.status and not queueing.is_called_off(job, relay):
                worktree.note_progress("done")
        if not ended.is_outage or not worktree.run.client:
            return ended
        tables.change_run(worktree.repo.database, job.run, stage="queued", wants_slot=True)
        try:
            queueing.wait_for_turn(job, relay)
        except Paused as paused:
            worktree.note_pause(paused.pause)
            return ended
        if queueing.is_called_off(job, relay):
            return ended._replace(interrupted=True)


def _prompt(worktree: Worktree, question: Question) -> str:
    """The task, with what has happened since it was handed over."""
    run, said = worktree.run, worktree.conversation
    parts = [question.prompt]
    if tasks.is_a_command(question.prompt):
        return question.prompt
    is_continued = run.turn == "begun" and said and said.has_begun
    if is_continued and catalog.find(worktree.repo, question.agent).hear:
        parts.insert(0, _GO_ON)
    if run.phase and not question.is_repair and (stayed := _stayed_before(worktree, run.phase)):
        parts.append("\n".join([_NOT_LANDED, *(f"- {each}" for each in stayed[-_MOST_NAMED:])]))
    return "\n\n".join(parts)


def _stayed_before(worktree: Worktree, phase: Phase) -> list[str]:
    """The titles of the backlog's earlier tasks that did not land."""
    repo = worktree.repo

    def is_earlier(other: Worktree) -> bool:
        theirs = other.run.phase
        return bool(theirs and theirs.group == phase.group and theirs.number < phase.number)

    made = [each for each in filter(is_earlier, Worktree.load_all(repo)) if not _was_kept(each)]
    unchanged = filter(is_earlier, conversations.unfinished(repo))
    stayed = sorted([*made, *unchanged], key=lambda each: each.run.since)
    return [each.record.title or each.name for each in stayed]


def _was_kept(worktree: Worktree) -> bool:
    return bool(worktree.record.delivery and describe.describe(worktree).landed)
