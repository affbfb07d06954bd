"""The errors that callers see, each with a code for programs and hints for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from git_agent_wt.wording import Hint

Code = Literal[
    "bad-config",
    "bad-name",
    "bad-revision",
    "cannot-confine",
    "cannot-start",
    "conflict",
    "damaged",
    "git-failed",
    "commit-failed",
    "held",
    "internal",
    "interrupted",
    "io",
    "large-file",
    "lock-timeout",
    "missing",
    "name-taken",
    "newer-format",
    "no-attempt-succeeded",
    "no-commit",
    "no-remote",
    "no-target",
    "not-a-repository",
    "not-found",
    "not-installed",
    "not-landed",
    "read-only",
    "refused",
    "run-failed",
    "setup-failed",
    "target-fails",
    "test-failed",
    "timeout",
    "unhealthy",
    "unsupported",
    "usage",
]

_STATUSES: dict[Code, int] = {
    "usage": 2,
    "refused": 3,
    "conflict": 4,
    "held": 4,
    "not-landed": 4,
    "target-fails": 4,
    "test-failed": 4,
    "timeout": 124,
    "interrupted": 130,
}


class AgentwtError(Exception):
    """Anything that went wrong in a way that the caller can act on."""

    culprit: str | None = None
    """Where several worktrees land together, the name of the one that caused it."""
    setting: str | None = None
    """Where a command failed, the setting that it came from."""

    def __init__(self, code: Code, message: str, *hints: str | Hint) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.advice = hints
        """The hints as they were given, for a face that words commands in its own way."""
        self.status = _STATUSES.get(code, 1)

    @property
    def hints(self) -> tuple[str, ...]:
        """What the user can do about it."""
        return tuple(map(str, self.advice))

    def __reduce__(self) -> tuple[object, ...]:
        """For process pools. Pickle would call the class with the message alone."""
        return type(self).__new__, (type(self), self.message), vars(self)


class ConflictError(AgentwtError):
    """Changes that cannot be combined."""

    def __init__(self, message: str, paths: Sequence[str], *hints: str | Hint) -> None:
        super().__init__("conflict", message, *hints)
        self.paths = tuple(paths)


def explain(error: Exception) -> AgentwtError:
    """Any exception as an AgentwtError. One that is neither ours nor the system's is a bug."""
    if isinstance(error, AgentwtError):
        return error
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return AgentwtError("io", f"{error.strerror or error}{where}")
    return AgentwtError(
        "internal", f"{type(error).__name__}: {error}", "this is a bug in git agentwt"
    )
