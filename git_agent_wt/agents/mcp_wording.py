"""Our messages as a model should read them: it has tools, and perhaps no shell."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import findings
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.wording import Hint, our_command, shell, some

PARAMETERS: dict[str, Collection[str]] = {}
"""The parameters of each registered tool, by the tool's name."""
_TOOLS = {
    "ask": "run_agent",
    "diff": "diff_worktree",
    "land": "land_worktrees",
    "list": "list_worktrees",
    "merge": "merge_worktree",
    "restore": "restore_worktree",
    "rewind": "rewind_worktree",
    "stop": "stop_worktrees",
    "sync": "sync_worktree",
    "undo": "undo",
    "wait": "wait_worktrees",
}


def landing_tool(repo: Repo) -> str:
    """The tool to offer for landing a worktree."""
    return _TOOLS[repo.landing_verb]


def way_to_deliver(worktree: Worktree) -> str:
    """What to do with a worktree's finished work. No tool pushes."""
    if describe.is_on_a_remote(worktree):
        return f"have the user run `{our_command('push', worktree.name)}`, as its branch is pushed"
    return f"land the work with {landing_tool(worktree.repo)}"


def reworded(text: str | Hint) -> str:
    """A message of ours, with a tool in place of its command, or else leaving that to the user."""
    if isinstance(text, str):
        return text
    instead = _as_a_call(text) or f"the user's command `{text.command}`"
    return f"{text.purpose}{text.gap}{instead}{text.after}"


class ToolReporter(Reporter):
    """Collects the warnings of a tool call, as a model should read them."""

    worded = staticmethod(reworded)


def _as_a_call(hint: Hint) -> str | None:
    """The tool call that does what the hint suggests. None if no tool has all of its options."""
    tool = _TOOLS.get(hint.verb)
    flags = (word.lstrip("-").partition("=")[0] for word in hint.words if word.startswith("-"))
    if not tool or {flag.replace("-", "_") for flag in flags}.difference(PARAMETERS[tool]):
        return None
    arguments = shell(*(word.removeprefix("--") for word in hint.words))
    return f"the tool {tool} ({arguments})" if arguments else f"the tool {tool}"


def of_log(log: str, warnings: Sequence[str | Hint]) -> str:
    """A run's log with its warnings reworded, and without our hints, which the reply replaces."""
    for each in warnings:
        log = log.replace(f"warning: {each}\n", f"warning: {reworded(each)}\n")
    lines, ours = log.splitlines(keepends=True), f"{our_command()} "
    return "".join(line for line in lines if not (line.startswith("hint: ") and ours in line))


def of_error(error: AgentwtError) -> str:
    """What went wrong, and what the model can do about it."""
    lines = [error.message]
    hints = list(filter(None, map(_of_hint, error.advice)))
    if isinstance(error, ConflictError) and error.paths:
        lines.append(f"Files: {some(error.paths, 30)}")
    if not isinstance(error, RefusedError):
        return "\n".join([*lines, *hints])
    kinds = {finding.kind for finding in error.findings}
    lines += [f"- {finding.kind}: {finding.message}" for finding in error.findings]
    if "running" in kinds:
        lines.append(
            "Call wait_worktrees until its run has ended, or stop_worktrees. Then try again."
        )
    elif kinds - findings.WORK:
        lines.append(
            "It is not yours to remove now, and discard_changes does not override that. "
            "Leave it, or ask the user."
        )
    else:
        lines += hints
    return "\n".join(lines)


def _of_hint(hint: str | Hint) -> str | None:
    if isinstance(hint, Hint):
        return reworded(hint) if _as_a_call(hint) else None
    return f"For the user: {hint}" if ": git " in hint else hint
