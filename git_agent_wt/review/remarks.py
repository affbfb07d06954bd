"""What `--fetch` adds to a review: comments from the pull request, and its failed checks.

Others wrote them, so they reach the agent only as data. They stay on the forge, and are not kept.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from git_agent_wt.forge import asking
from git_agent_wt.review.comments import Comment, code_of, printable
from git_agent_wt.runs import mending
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored
from git_agent_wt.wording import count

_MOST_CHARACTERS = 100_000


class Remark(NamedTuple):
    """A comment or a failed check. Its number is its place among them, from 1."""

    heading: str
    lines: Sequence[str]
    """The end of a log, or a comment's text after any code."""
    comment: Comment | None = None
    is_trusted: bool = True


def fetch(worktree: Worktree) -> list[Remark]:
    """The pull request's remarks that fit in a prompt. Those of people without write access are cut first."""
    found = sorted(_all(worktree), key=lambda remark: not remark.is_trusted)
    room = _MOST_CHARACTERS
    for number, remark in enumerate(found):
        room -= len("\n| ".join([remark.heading, *remark.lines]))
        if room < 0:
            left = count(len(found) - number, "comment")
            worktree.repo.reporter.tell("warning", f"left out, as too much for one prompt: {left}")
            return found[:number]
    return found


def _all(worktree: Worktree) -> Iterator[Remark]:
    feedback = asking.feedback(worktree)
    for check in feedback.failed_checks:
        heading = printable(f"The check {check.name} has failed")
        log = _end_that_fits(heading, _lines(check.log or "(it has no log)"))
        yield Remark(heading, log)
    for said in feedback.comments:
        its_line = None if said.is_on_old_line else _code(worktree, said.path, said.line)
        comment = Comment(said.path, said.line, code=its_line, removed=said.is_on_old_line)
        who = said.author if said.can_write else f"{said.author}, who cannot write here,"
        heading = printable(f"{who} on {comment.place}")
        code = [] if comment.code is None else [f"> {comment.code}".rstrip()]
        lines = mending.fitting(heading, [*code, *_lines(said.text)])
        yield Remark(heading, lines, comment, said.can_write)


def _end_that_fits(heading: str, lines: Sequence[str]) -> list[str]:
    backwards = mending.fitting(heading, [line[::-1] for line in reversed(lines)])
    return [line[::-1] for line in reversed(backwards)]


def _lines(text: str) -> list[str]:
    return [printable(line).rstrip() for line in text.split("\n")]


def _code(worktree: Worktree, path: str | None, line: int | None) -> str | None:
    """A forge counts lines in the commit that was pushed."""
    request = worktree.record.pull_request
    if not (request and path and line and stored.are_ids(request.commit)):
        return None
    asked = ("cat-file", "blob", f"{request.commit}:{path}")
    blob = worktree.repo.git.about([request.commit], *asked, ok=None)
    lines = blob.raw.split(b"\n")
    return code_of(lines[line - 1]) if not blob.status and 0 < line <= len(lines) else None


def quoted(remarks: Sequence[Remark]) -> dict[int, list[str]]:
    """Each one's lines for the editor, by its number."""
    return {number: [each.heading, *each.lines] for number, each in enumerate(remarks, start=1)}


def kept(remarks: Sequence[Remark], left: Mapping[int, Sequence[str]]) -> dict[int, Remark]:
    """The remarks as the editor has left them. One that has lost its heading, or all else, is gone."""
    found = {}
    for number, remark in enumerate(remarks, start=1):
        heading, *lines = left.get(number) or [""]
        if typed_after_it := heading.removeprefix(remark.heading).strip():
            lines.append(typed_after_it)
        if heading.startswith(remark.heading) and lines:
            found[number] = remark._replace(lines=lines)
    return found


def as_comments(remarks: Mapping[int, Remark]) -> list[Comment]:
    """The remarks that are comments, for the caller."""
    found = []
    for remark in remarks.values():
        if comment := remark.comment:
            has_code = comment.code is not None and remark.lines[0] == f"> {comment.code}".rstrip()
            found.append(comment._replace(text="\n".join(remark.lines[has_code:])))
    return found


def as_evidence(remarks: Mapping[int, Remark]) -> dict[str, str]:
    """Each remark's text under a heading of our own, as even a name or a path is somebody's text."""
    return {
        f"Point {number}, from the pull request": "\n".join([each.heading, *each.lines])
        for number, each in remarks.items()
    }
