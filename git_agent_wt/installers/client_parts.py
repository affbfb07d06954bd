"""Our part of each client's settings: where it lies, and how it is put in and taken out."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.clients import claude, codex, gemini, hooks, qwen

Settings = dict[str, Any]
NAME = "agentwt"
_SERVER = {"command": "git", "args": ["agentwt", "mcp"]}
_WORKTREE_HOOK = "git agentwt hook claude-code"
# Codex and Gemini CLI strip a server's environment, and the agents that it starts need these.
_KEYS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY")
_CLAUDE_HOOKS = {
    "WorktreeCreate": [hooks.group(_WORKTREE_HOOK)],
    "WorktreeRemove": [hooks.group(_WORKTREE_HOOK)],
    "SessionEnd": [hooks.group(_WORKTREE_HOOK, timeout=60)],
    **hooks.groups(claude.EVENTS),
}


class Part(NamedTuple):
    """What we add to one file."""

    server: Settings | None = None
    hooks: Mapping[str, list[Settings]] = {}
    servers_key: str = "mcpServers"

    def add_to(self, settings: Settings) -> None:
        """A server entry that the user has adjusted is theirs, and stays."""
        if self.server:
            servers = settings.setdefault(self.servers_key, {})
            if servers.get(NAME, _SERVER) == _SERVER:
                servers[NAME] = self.server
        for event, ours in self.hooks.items():
            groups = settings.setdefault("hooks", {}).setdefault(event, [])
            if not any(map(_is_ours, _hooks_in(groups))):
                groups += ours

    def take_from(self, settings: Settings) -> None:
        """Also removes each container that this leaves empty."""
        for event in self.hooks:
            _remove_hooks(settings, event)
        if self.server and settings.get(self.servers_key, {}).pop(NAME, None) is not None:
            is_all_there_is = len(settings) == 1
            if not settings[self.servers_key] and not is_all_there_is:
                del settings[self.servers_key]


def _remove_hooks(settings: Settings, event: str) -> None:
    groups = settings.get("hooks", {}).get(event, [])
    for group in [each for each in groups if any(map(_is_ours, each.get("hooks", [])))]:
        group["hooks"] = [hook for hook in group["hooks"] if not _is_ours(hook)]
        if not group["hooks"]:
            groups.remove(group)
        if not groups:
            del settings["hooks"][event]
        if not settings["hooks"]:
            del settings["hooks"]


def _hooks_in(groups: list[Settings]) -> list[Settings]:
    return [hook for group in groups for hook in group.get("hooks", [])]


def _is_ours(hook: Settings) -> bool:
    return hook.get("command") in (_WORKTREE_HOOK, hooks.COMMAND)


def has_rival_hook(settings: Settings) -> bool:
    """Whether another program makes Claude Code's worktrees."""
    return not all(map(_is_ours, _hooks_in(settings.get("hooks", {}).get("WorktreeCreate", []))))


def claude_settings_files(project: Path | None) -> list[Path]:
    """The files whose hooks Claude Code would run together there."""
    paths = [_folder(None, ".claude", "CLAUDE_CONFIG_DIR") / "settings.json"]
    if project:
        paths += [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
    return paths


def of(client: str, project: Path | None) -> dict[Path, Part]:
    """The client's files in the project, or without one the user's own, each with our part."""
    if client == "claude-code":
        user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        settings = _folder(project, ".claude", "CLAUDE_CONFIG_DIR") / "settings.json"
        return {
            project / ".mcp.json" if project else user: Part(_SERVER),
            settings: Part(hooks=_CLAUDE_HOOKS),
        }
    if client == "codex":
        folder = _folder(project, ".codex", "CODEX_HOME")
        # It waits only a second for a server that is not required.
        server = {**_SERVER, "required": True, "env_vars": list(_KEYS)}
        return {
            folder / "config.toml": Part(server, servers_key="mcp_servers"),
            folder / "hooks.json": Part(hooks=hooks.groups(codex.EVENTS)),
        }
    if client == "gemini":
        home = project or Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        server = {**_SERVER, "env": {key: f"${{{key}:-}}" for key in _KEYS}}
        return {home / ".gemini" / "settings.json": Part(server, hooks.groups(gemini.EVENTS))}
    if client == "qwen":
        settings = _folder(project, ".qwen", "QWEN_HOME") / "settings.json"
        return {settings: Part(_SERVER, hooks.groups(qwen.EVENTS))}
    return {(project or Path.home()) / ".cursor" / "mcp.json": Part(_SERVER)}


def _folder(project: Path | None, name: str, variable: str) -> Path:
    if project:
        return project / name
    return Path(os.environ.get(variable) or Path.home() / name)
