"""The MCP server's one connection: how a tool is registered, called and made to fail readably."""

from __future__ import annotations

import inspect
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
from git_agent_wt.agents import mcp_wording
from git_agent_wt.errors import explain
from git_agent_wt.guard import leases
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import Lock
from git_agent_wt.verbs.options import Verb
from git_agent_wt.worktrees import select, session

T = TypeVar("T")
Tool = Callable[..., Awaitable[object]]

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
FETCHES = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)
REMOVES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

# A model reads every schema in each conversation, and needs no help with these options.
_SELF_EVIDENT = (
    "dry_run",
    "group",
    "into",
    "jobs",
    "keep",
    "label",
    "message",
    "new_name",
    "on_failure",
    "squash",
)
_CHECKED = ("type", "enum", "required")
_NOT_SPELT_OUT = ("Paused", "PullRequest", "TestLines")
"""Parts of a worktree that a schema only calls objects."""
_NOT_MENTIONED = ("removal", "delivery")
"""Keys that only repeat the rest of a result."""


class _Server(MCPServer):
    async def list_tools(self) -> list[ToolDescription]:
        """Keeps the schemas small."""
        tools = await super().list_tools()
        for each in tools:
            each.description = " ".join((each.description or "").split())
            each.output_schema = each.output_schema and _bare(each.output_schema)
        return tools


def _bare(schema: dict[str, Any], definitions: dict[str, Any] | None = None) -> dict[str, Any]:
    """Only what a client needs to check a result, with each definition where it is used."""
    definitions = definitions or schema.get("$defs", {})
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if schema.get("title") in _NOT_SPELT_OUT:
        return {"type": "object"}
    bare = {key: value for key, value in schema.items() if key in _CHECKED}
    if "properties" in schema:
        fields = [each for each in schema["properties"].items() if each[0] not in _NOT_MENTIONED]
        bare["properties"] = {name: _bare(each, definitions) for name, each in fields}
    if "items" in schema:
        bare["items"] = _bare(schema["items"], definitions)
    match alternatives := [_bare(each, definitions) for each in schema.get("anyOf", ())]:
        case [{"type": str(kind)} as one, {"type": "null"}] if "enum" not in one:
            return one | {"type": [kind, "null"]}
    return {"anyOf": alternatives} if alternatives else bare


server = _Server(
    "agentwt",
    version=__version__,
    log_level="WARNING",
    instructions=(
        "Git worktrees for isolated work. Enter one, edit files under its absolute path, then "
        "land it; or hand tasks to other agents with start_tasks. A removal that would lose work is "
        "refused, and any landing or removal can be "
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
        mcp_wording.PARAMETERS[function.__name__] = [each.name for each in parameters]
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
            with session.opened(None, mcp_wording.ToolReporter()) as repo:
                return action(repo)
        except Exception as error:  # only a ToolError's text reaches the model
            raise ToolError(_encodable(mcp_wording.of_error(explain(error)))) from error

    return await anyio.to_thread.run_sync(in_thread)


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
