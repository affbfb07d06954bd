"""What the guard can find, and what overrides each kind."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import Hint, some

Kind = Literal[
    "uncommitted",
    "untracked",
    "unmerged",
    "in-progress",
    "nested-repo",
    "submodule",
    "unknown",
    "running",
    "in-use",
    "owned",
    "locked",
    "vetoed",
    "contains-worktree",
    "mount",
    "foreign",
]

CHANGES = frozenset({"uncommitted", "untracked", "unmerged", "in-progress"})
"""What a failed run may discard as its own."""
WORK = CHANGES | {"nested-repo", "submodule", "unknown"}
"""What `-f` overrides."""
CLAIMS = frozenset({"running", "in-use", "owned", "locked"})
"""What `-ff` overrides as well."""
OVERRIDABLE = WORK | CLAIMS | {"vetoed"}

_SENTENCES = {
    "nested-repo": "it holds another repository: {}",
    "submodule": "a submodule holds work: {}",
    "unknown": "it could not be checked: {}",
    "running": "a run has not ended: {}",
    "in-use": "it is in-use {}",
    "owned": "it is owned {}",
    "locked": "it is locked {}",
    "vetoed": "its removal was vetoed: {}",
}


class Process(NamedTuple):
    """A process that uses a worktree."""

    pid: int
    command: str


@dataclass(frozen=True)
class Finding:
    """One reason not to remove a worktree, with what it is about."""

    kind: Kind
    message: str
    paths: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    processes: tuple[Process, ...] = ()

    @property
    def sentence(self) -> str:
        """The finding in words, about a worktree that is called "it"."""
        return _SENTENCES.get(self.kind, f"{self.kind}: {{}}").format(self.message)


class RefusedError(AgentwtError):
    """The guard found something at risk."""

    def __init__(self, message: str, findings: Sequence[Finding], *hints: str | Hint) -> None:
        super().__init__("refused", message, *hints)
        self.findings = tuple(findings)


def about(kind: Kind, paths: Sequence[str], template: str = "{}") -> list[Finding]:
    """A finding about these paths, or none if there are none."""
    if not paths:
        return []
    return [Finding(kind, template.format(some(paths)), tuple(paths))]


def overridden(
    force: int = 0, allow: Iterable[str] = (), no_verify: bool = False
) -> frozenset[str]:
    """The kinds that `--force`, `--allow` and `--no-verify` override together."""
    kinds = set(allow)
    if force > 0:
        kinds |= WORK
    if force > 1:
        kinds |= CLAIMS
    if no_verify:
        kinds.add("vetoed")
    if wrong := sorted(kinds - OVERRIDABLE):
        allowed = ", ".join(sorted(OVERRIDABLE))
        message = f"'{wrong[0]}' cannot be allowed; the kinds that can are {allowed}"
        raise AgentwtError("usage", message)
    return frozenset(kinds)


def summary(findings: Iterable[Finding]) -> str:
    """The weightiest reason among the findings, as a clause for a refusal."""
    kinds = {finding.kind for finding in findings}
    if kinds & (WORK - {"unknown"}):
        return "it holds work found nowhere else"
    if kinds & CLAIMS:
        return "someone else is using it"
    if "foreign" in kinds:
        return "its folder is not this repository's to remove"
    if kinds & {"contains-worktree", "mount"}:
        return "something else lives inside it"
    if "unknown" in kinds:
        return "it could not be checked"
    return "a hook said no"
