"""What the guard can find, and what overrides each kind."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import some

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


class Process(NamedTuple):
    pid: int
    command: str


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str
    paths: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    processes: tuple[Process, ...] = ()


class RefusedError(AgentwtError):
    """The guard found something at risk."""

    def __init__(self, message: str, findings: Sequence[Finding], *hints: str) -> None:
        super().__init__("refused", message, *hints)
        self.findings = tuple(findings)


def about(kind: Kind, paths: Sequence[str], template: str = "{}") -> list[Finding]:
    """A finding about these paths, or none if there are none."""
    return [Finding(kind, template.format(some(paths)), tuple(paths))] if paths else []


def overridden(
    force: int = 0, allow: Iterable[str] = (), no_verify: bool = False
) -> frozenset[str]:
    kinds = {
        *allow,
        *(WORK if force > 0 else ()),
        *(CLAIMS if force > 1 else ()),
        *["vetoed"] * no_verify,
    }
    if wrong := sorted(kinds - OVERRIDABLE):
        allowed = ", ".join(sorted(OVERRIDABLE))
        raise AgentwtError(
            "usage", f"'{wrong[0]}' cannot be allowed; the kinds that can are {allowed}"
        )
    return frozenset(kinds)


def summary(findings: Iterable[Finding]) -> str:
    kinds = {finding.kind for finding in findings}
    if kinds & (WORK - {"unknown"}):
        return "it holds work found nowhere else"
    if kinds & CLAIMS:
        return "someone else is using it"
    if "foreign" in kinds:
        return "its folder is not this repository's to remove"
    if kinds & {"contains-worktree", "mount"}:
        return "something else lives inside it"
    return "it could not be checked" if "unknown" in kinds else "a hook said no"
