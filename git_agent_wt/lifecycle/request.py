"""A request for a worktree, checked before anything is written. Every way to get one starts here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import start_point
from git_agent_wt.lifecycle.start_point import StartPoint
from git_agent_wt.repo import config, names
from git_agent_wt.repo.repository import Repo


class Start(NamedTuple):
    """The options that `enter`, `run` and `fanout` share."""

    base: str | None = None
    pr: int | None = None
    branch: str | None = None
    carry: bool = False
    sparse: Sequence[str] = ()
    resume: bool = False
    owner: str | None = None
    on: str | None = None

    def point(self, repo: Repo) -> StartPoint:
        """The commit that these options start from."""
        if self.on is not None:
            return start_point.on_branch(repo, self.on)
        return start_point.resolve(repo, self.base, self.pr, self.carry)

    @property
    def shapes_a_new_worktree(self) -> bool:
        """Whether any option was given that a resumed worktree cannot follow."""
        return any((self.base, self.pr, self.branch, self.carry, self.sparse, self.on))


class Request(NamedTuple):
    """A sound name and sound options."""

    name: str
    start: Start
    point: StartPoint | None
    """None with `--resume`, where it may not be needed."""


def checked(repo: Repo, name: str | None, start: Start, point: StartPoint | None = None) -> Request:
    """Checks the name and options, makes up a name if need be, and finds the start point."""
    if name is not None:
        names.check(name)
    elif start.resume:
        raise AgentwtError(
            "usage",
            "--resume needs the worktree's name: enter NAME --resume, or run --name NAME --resume",
        )
    if start.branch is not None:
        names.check(start.branch, "branch")
    if start.on is not None and any((start.base, start.pr, start.branch, start.carry)):
        raise AgentwtError("usage", "--on takes none of --base, --pr, --branch and --carry")
    try:
        start = start._replace(sparse=[config.inner_path(folder) for folder in start.sparse])
    except ValueError as error:
        raise AgentwtError("usage", f"--sparse takes {error}") from None
    if not point and not start.resume:
        point = start.point(repo)
    if not name and point and point.borrowed:
        name = names.after_branch(point.borrowed.name)
    return Request(name or names.generate(), start, point)
