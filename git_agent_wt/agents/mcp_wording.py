"""Our messages as a model should read them: it has tools, and perhaps no shell."""

from __future__ import annotations

import re
from collections.abc import Collection

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import findings
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import our_command, some

PARAMETERS: dict[str, Collection[str]] = {}
"""Those of each tool that has been registered."""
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
_COMMAND = re.compile(rf"{our_command()} (?P<verb>[a-z]+)(?P<rest>.*)")


def landing_tool(repo: Repo) -> str:
    """The tool to offer for landing a worktree."""
    return _TOOLS[repo.landing_verb]


def reworded(text: str) -> str:
    """A message of ours, with a tool in place of each command, or else leaving that to the user."""

    def instead(command: re.Match[str]) -> str:
        return _as_a_call(command) or f"the user's command `{command[0]}`"

    return _COMMAND.sub(instead, text)


def _as_a_call(command: re.Match[str]) -> str | None:
    """None unless a tool does that, with all those options."""
    tool = _TOOLS.get(command["verb"])
    options = {each.replace("-", "_") for each in re.findall(r" --?(\w[\w-]*)", command["rest"])}
    if not tool or options.difference(PARAMETERS[tool]):
        return None
    arguments = command["rest"].replace(" --", " ").strip()
    return f"the tool {tool} ({arguments})" if arguments else f"the tool {tool}"


def of_log(log: str) -> str:
    """A run's log without our hints, which the reply's message replaces."""
    without_hints = re.sub(rf"(?m)^hint: .*{our_command()} .*\n", "", log)
    return re.sub(r"(?m)^warning: .*", lambda line: reworded(line[0]), without_hints)


def of_error(error: AgentwtError) -> str:
    """What went wrong, and what the model can do about it."""
    lines = [reworded(error.message)]
    hints = list(filter(None, map(_of_hint, error.hints)))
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


def _of_hint(hint: str) -> str | None:
    if command := _COMMAND.search(hint):
        return reworded(hint) if _as_a_call(command) else None
    return f"For the user: {hint}" if ": git " in hint else hint
