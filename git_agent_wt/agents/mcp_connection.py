"""The MCP server's one connection: how a tool is registered, called and made to fail readably."""

from __future__ import annotations

import inspect
import json
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

import anyio.to_thread
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool as ToolDescription
from mcp.types import ToolAnnotations
from pydantic import Field

from git_agent_wt import __version__
from git_agent_wt.errors import AgentwtError, ConflictError, explain
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import Lock
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.verbs.options import Verb
from git_agent_wt.wording import our_command, some
from git_agent_wt.worktrees import select, session

T = TypeVar("T")
Tool = Callable[..., Awaitable[object]]

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
REMOVES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

# A model reads every schema in each conversation, and needs no help with these options.
_SELF_EVIDENT = ("dry_run", "label", "message", "on_failure", "squash")


class _Server(MCPServer):
    async def list_tools(self) -> list[ToolDescription]:
        """Leaves out the format `path`, of which clients warn each time that they meet it."""
        tools = await super().list_tools()
        for each in tools:
            plain = json.dumps(each.output_schema).replace('"format": "path", ', "")
            each.output_schema = json.loads(plain)
        return tools


server = _Server(
    "agentwt",
    version=__version__,
    log_level="WARNING",
    instructions=(
        "Git worktrees for isolated work. Enter one, edit files under its absolute path, then "
        "merge it. A removal that would lose work is refused, and any merge or removal can be "
        "taken back with undo."
    ),
)


class Connection:
    """It owns the worktrees that it enters, until it closes."""

    def __init__(self) -> None:
        self.owner: str | None = None
        """None until a tool has needed one."""
        self._lease: Lock | None = None
        self._mutex = threading.Lock()

    def claim(self, repo: Repo) -> str:
        """The owner that stands for this connection."""
        with self._mutex:
            if not self.owner:
                self.owner, self._lease = leases.new_session(repo)
            return self.owner

    def watch(self, repo: Repo, name: str) -> None:
        """Has a worktree snapshotted for as long as this connection holds it."""
        worktree = select.one(repo, name)
        if self._lease and self.owner:
            session.snapshot_before(worktree, is_fresh=False, label="the session")
            session.start_watcher(worktree, self._lease.path, self.owner)

    def close(self) -> None:
        """Ends its claims."""
        if self._lease:
            self._lease.release()


connection = Connection()


def tool(
    annotations: ToolAnnotations, verb: type[Verb] = Verb, without: str = ""
) -> Callable[[Tool], object]:
    """Registers a function as a tool of the server.

    Beside its own parameters it takes, as `**options`, all of the verb's options but those that
    `without` names. The connection is always the owner.
    """

    def register(function: Tool) -> object:
        @wraps(function)
        async def serve(**arguments: object) -> object:
            return _encodable(await function(**arguments))

        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        left_out = {*without.split(), *signature.parameters, "owner", "json"}
        parameters = [*own, *_options_of(verb, left_out)]
        vars(serve)["__signature__"] = signature.replace(parameters=parameters)
        return server.tool(annotations=annotations)(serve)

    return register


def _options_of(verb: type[Verb], left_out: set[str]) -> Iterator[inspect.Parameter]:
    types = get_type_hints(verb)
    for name, option in verb.parameters().items():
        if option.flags and name not in left_out:
            help = None if name in _SELF_EVIDENT else option.help
            described = Annotated[types[name], Field(description=help)]  # type: ignore[valid-type]
            yield inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=described
            )


async def call(action: Callable[[Repo], T]) -> T:
    """Opens the repository and runs the action in a thread."""

    def in_thread() -> T:
        try:
            with session.opened(None, Reporter()) as repo:
                return action(repo)
        except Exception as error:  # only a ToolError's text reaches the model
            raise ToolError(_encodable(_for_the_model(explain(error)))) from error

    return await anyio.to_thread.run_sync(in_thread)


def _for_the_model(error: AgentwtError) -> str:
    lines = [error.message]
    hints = [hint for hint in error.hints if our_command() not in hint]  # a model has only tools
    if isinstance(error, ConflictError) and error.paths:
        lines.append(f"Files: {some(error.paths, 30)}")
    if not isinstance(error, RefusedError):
        return "\n".join([*lines, *hints])
    kinds = {finding.kind for finding in error.findings}
    lines += [f"- {finding.kind}: {finding.message}" for finding in error.findings]
    if "running" in kinds:
        lines.append("Call wait_worktrees until its run has ended, then try again.")
    elif kinds - findings.WORK:
        lines.append(
            "It is not yours to remove now, and discard_changes does not override that. "
            "Leave it, or ask the user."
        )
    else:
        lines += hints
    return "\n".join(lines)


def _encodable(value: Any) -> Any:
    """The same value, with the bytes of file names that are not UTF-8 written out. The SDK dies of those."""
    if isinstance(value, str | Path):
        return type(value)(os.fsencode(value).decode(errors="backslashreplace"))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _encodable(each) for name, each in vars(value).items()})
    if isinstance(value, dict):
        return {key: _encodable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(_encodable, value))
    return value
