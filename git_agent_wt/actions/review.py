"""`review`: comments on a worktree's diff become one follow-up for its agent."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.changes.test_files import Lines, TestFiles
from git_agent_wt.errors import AgentwtError
from git_agent_wt.gate import recipes, test_output
from git_agent_wt.git import trees
from git_agent_wt.guard.findings import Finding, RefusedError
from git_agent_wt.review import comments, patch, remarks, sheet
from git_agent_wt.review.comments import Comment
from git_agent_wt.review.drafts import Drafts
from git_agent_wt.review.remarks import Remark
from git_agent_wt.review.sheet import Sheet
from git_agent_wt.runs import job, mending, screen
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.mending import RepairRequest
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import snapshots, when
from git_agent_wt.timeline.log import IN_REVIEW, REVIEWED
from git_agent_wt.verbs.review import ReviewRequest
from git_agent_wt.verbs.running import Running
from git_agent_wt.wording import Hint, count, our_command, test_lines
from git_agent_wt.worktrees import select, starting, versions

Editor = Callable[[Path], None]
"""Lets the user edit a file, and raises if they call that off."""
_FETCHED = (
    "# From the pull request. What you leave here goes to the agent when you save.",
    "# To drop a point, delete its first line.",
    "#",
)
_HOW_TO = (
    "# Type under a line to comment on it, or right below these notes on the whole.",
    "# Leave the diff itself as it is. Save and quit to send the comments.",
    "# With none, nothing is sent.",
)


class Review(NamedTuple):
    """What the reviewer has said."""

    name: str
    tests: Lines
    comments: Sequence[Comment]
    typed: Sequence[Comment]
    """Those that are not from the pull request."""
    prompt: str | None = None
    job: Job | None = None
    """The agent's turn, for the caller to carry out."""


class _View(NamedTuple):
    """What there is to look at."""

    tests: Lines
    given: list[Comment]
    rows: list[patch.Row]
    is_partial: bool
    """What an earlier review has shown is left out."""


def review(repo: Repo, request: ReviewRequest, editor: Editor | None) -> Review:
    """Gets the comments, and prepares the turn. Whatever fails, they are kept for the next review."""
    worktree = select.one(repo, request.name)
    if not request.dry_run:
        _require_reachable(worktree)
    drafts = Drafts(worktree)
    with drafts.lock():
        unsent = drafts.gather()
        fetched = remarks.fetch(worktree) if request.fetch else []
        # Before the look, so that a running agent's next edit can never count as reviewed.
        is_a_look = bool(editor or request.comments) and not request.dry_run
        seen = snapshots.try_to_take(worktree, "manual", IN_REVIEW) if is_a_look else None
        view = _look(worktree, request, is_whole=request.everything or bool(unsent))
        if editor:
            if not (edited := _edit(worktree, drafts, view, unsent, fetched, editor)):
                return Review(worktree.name, view.tests, [], [])
            said, points = edited
        else:
            said, points = view.given, _only_trusted(worktree, dict(enumerate(fetched, start=1)))
            _keep_beside(worktree, drafts, unsent, [] if request.dry_run else said)
        if seen:
            snapshots.relabel(worktree, seen, REVIEWED)
        result = Review(worktree.name, view.tests, [*said, *remarks.as_comments(points)], said)
        if not said and not points:
            return result
        task = comments.task(said, has_points=bool(points))
        trouble = RepairRequest(task, remarks.as_evidence(points), is_review=True)
        result = result._replace(prompt=mending.prompt(worktree, trouble))
        if request.dry_run:
            return result
        prepared = _prepare(worktree, trouble, request, said)
        drafts.hand_over(said, prepared.run)
        return result._replace(job=prepared)


def _require_reachable(worktree: Worktree) -> None:
    """Says so before anything is typed."""
    name = worktree.name
    hint = Hint("get the prompt, to pass it on yourself", "review", [name, "--dry-run"])
    if not worktree.is_ours:
        message = f"agents are asked only in worktrees that the tool has made, and '{name}' is none"
        raise AgentwtError("unsupported", message, hint)
    if screen.exists(worktree):
        message = f"the agent in '{name}' is on its own screen"
        raise RefusedError(message, [Finding("running", "a run is alive")], hint)


def _look(worktree: Worktree, request: ReviewRequest, is_whole: bool) -> _View:
    with worktree.repo.only_looking() as repo:
        found = Worktree(repo, worktree.record)
        now = versions.read(found, where="of the review")
        tests = TestFiles(repo.config).lines(now.git, now.start, now.tree)
        if request.comments:
            return _View(tests, [comments.given(now, each) for each in request.comments], [], False)
        then = None if is_whole else _as_last_reviewed(found)
        old = patch.since(then, now) if then else now.start
        return _View(tests, [], patch.rows(now, old, _deciding_files(now)), is_partial=bool(then))


def _deciding_files(now: OwnChanges) -> set[str]:
    """The files in which the work could have silenced a test, or is held for another reason."""
    git, config = now.git, now.worktree.repo.config
    failure = now.worktree.landing_failure
    command = failure.command if failure else config.test
    bent = TestFiles(config, command).bent(git, now.start, now.tree)
    changed = [each.path for each in trees.differences(git, now.start, now.tree)]
    named = test_output.mentions(failure.why if failure else "")
    return {
        *(each.path for each in bent),
        *(each.path for each in recipes.changed(git, now.start, now.tree, command)),
        *(path for path in changed if named[path]),
    }


def _as_last_reviewed(found: Worktree) -> OwnChanges | None:
    try:
        number = when.labelled(found, REVIEWED)
        return None if number is None else versions.read(found, str(number))
    except AgentwtError as error:
        found.repo.reporter.tell("warning", f"this shows everything: {error.message}")
        return None


def _edit(
    worktree: Worktree,
    drafts: Drafts,
    view: _View,
    unsent: Sequence[Comment],
    fetched: Sequence[Remark],
    editor: Editor,
) -> tuple[list[Comment], dict[int, Remark]] | None:
    """What was typed, and what was kept of the pull request's. As in git, emptying calls it off."""
    tell = worktree.repo.reporter.tell
    everything = our_command("review", worktree.name, "--all")
    if not view.rows and not unsent and not fetched:
        since = " since its last review" if view.is_partial else ""
        tell("note", f"'{worktree.name}' has no changes{since}")
        if view.is_partial:
            tell("hint", f"see all of it: {everything}")
        return [], {}
    drafts.open_sheet(Sheet(_notes(worktree, view, unsent, fetched), view.rows))
    editor(drafts.editors_file)
    was_saved = drafts.was_saved()
    if not (reading := drafts.close_sheet()):
        return None
    if reading.damage:
        message = f"the diff itself was changed at {reading.damage}, so nothing was sent"
        raise AgentwtError("usage", message, *kept_hints(worktree.name, reading.comments))
    points = remarks.kept(fetched, reading.quotes)
    # An "editor" such as `true`, which agents set, has shown them to nobody.
    return reading.comments, points if was_saved else _only_trusted(worktree, points)


def _notes(
    worktree: Worktree, view: _View, unsent: Sequence[Comment], fetched: Sequence[Remark]
) -> list[str]:
    notes = [
        f"# Review of {comments.printable(worktree.name)}",
        f"# It {test_lines(view.tests.added, view.tests.removed)}.",
    ]
    if (failure := worktree.landing_failure) and failure.outcome == "held":
        notes.append(
            f"# It was held, and those changes come first: {comments.printable(failure.why)}"
        )
    if view.is_partial:
        notes.append("# This is what it has changed since the last review; --all shows the rest.")
    if unsent:
        notes.append(f"# Put back, as not sent yet: {count(len(unsent), 'comment')}.")
    notes.append("#")
    if fetched:
        notes += [*_FETCHED, *sheet.quoting(remarks.quoted(fetched))]
    return [*notes, *_HOW_TO]


def _only_trusted(worktree: Worktree, points: Mapping[int, Remark]) -> dict[int, Remark]:
    trusted = {number: each for number, each in points.items() if each.is_trusted}
    if others := len(points) - len(trusted):
        warning = (
            f"left out {count(others, 'comment')} by people who cannot write to the repository; "
            "such a one is sent only if you keep it in the editor, and save"
        )
        worktree.repo.reporter.tell("warning", warning)
    return trusted


def _keep_beside(
    worktree: Worktree, drafts: Drafts, unsent: Sequence[Comment], given: Sequence[Comment]
) -> None:
    """Without an editor, nobody can say whether the earlier ones still hold."""
    drafts.keep([*unsent, *given])
    for hint in kept_hints(worktree.name, [each for each in unsent if each not in given]):
        worktree.repo.reporter.tell("hint", hint)


def _prepare(
    worktree: Worktree, trouble: RepairRequest, request: ReviewRequest, said: Sequence[Comment]
) -> Job:
    repo, name = worktree.repo, worktree.name
    try:
        if not (current := worktree.reloaded()):
            raise select.not_found(repo, name)
        order = job.follow_up(current, trouble, Running(owner=request.owner))._replace(queue=True)
        prepared = job.prepare(repo, starting.checked(repo, name, order.how), order, request.detach)
        if current.record.standing and current.record.standing.land:
            current.lose_land()
            repo.reporter.tell(
                "note",
                Hint(f"{name} no longer lands by itself; when you are content", "land", [name]),
            )
        return prepared
    except AgentwtError as error:
        error.advice = (*kept_hints(name, said), *error.advice)
        raise


def kept_hints(name: str, kept: Sequence[Comment]) -> list[Hint]:
    """Says where unsent comments are, if there are any."""
    hint = Hint(f"kept {count(len(kept), 'unsent comment')} for", "review", [name])
    return [hint] if kept else []
