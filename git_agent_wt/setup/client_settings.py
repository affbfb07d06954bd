"""`install CLIENT`: registers our server and hooks in an agent client's configuration.

A file is rewritten only if everything else in it survives; otherwise it is left alone. JSON is
changed as text, so that the rest keeps its layout.
"""

from __future__ import annotations

import codecs
import copy
import json
import os
import re
import stat
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.runs.clients import claude, codex, gemini, hooks, qwen
from git_agent_wt.setup.result import Installed
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files

_Edit = Callable[[str, bool], str]
"""Gives a file's text with our part put in (True) or taken out (False)."""
_NAME = "agentwt"
# Our table and those below it, each up to the next header, comment or blank line.
_TOML_TABLES = rf"(?m)\n?^\[mcp_servers\.{_NAME}[].].*\n(?:[^[#\n].*\n?)*"
_Settings = dict[str, Any]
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
_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


def change(client: str, repo: Repo | None, installing: bool) -> list[Installed]:
    """Edits the client's settings in the caller's checkout, or without one the user's own."""
    project = (repo.caller or repo.home) if repo else None
    results = []
    for path, part in _parts_of(client, project).items():
        if installing and "WorktreeCreate" in part.hooks and (rival := _rival(project)):
            note = f"{rival} already has a WorktreeCreate hook, and two would each make a worktree"
            results.append(Installed(client, "manual", path, note))
            continue
        edit = partial(_edit_toml if path.suffix == ".toml" else _edit_json, part)
        result = _change_file(client, path, edit, installing)
        if result.outcome == "installed":
            result = replace(result, note=_note(client, part, project))
        results.append(result)
    return results


def _rival(project: Path | None) -> Path | None:
    """The settings file, at any level, in which another program makes Claude Code's worktrees."""
    for path in _claude_settings_files(project):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if _has_rival_hook(json.loads(path.read_bytes())):
                return path
    return None


def _note(client: str, part: _Part, project: Path | None) -> str | None:
    notes = []
    if project:
        notes.append("commit it, so that agents in worktrees see it too")
    if client == "codex" and part.hooks:
        notes.append("Codex runs these hooks once you have trusted them, with /hooks")
    return "\n".join(notes) or None


def _change_file(client: str, path: Path, edit: _Edit, installing: bool) -> Installed:
    real = path.resolve()  # a link into a dotfiles repository stays a link
    before = real.read_bytes() if real.exists() else b""
    try:
        text = before.decode("utf-8-sig").replace("\r\n", "\n")
        changed = edit(text, installing)
    except (ValueError, TypeError, AttributeError) as error:
        mentions_us = _NAME.encode() in before.replace(b"\0", b"")  # in UTF-16 too
        if installing or mentions_us:
            return Installed(client, "manual", path, _instructions(error, edit, installing))
        return Installed(client, "unchanged", path)
    if changed == text:
        return Installed(client, "unchanged", path)
    if _can_be_deleted(path, changed):
        path.unlink()
        files.remove_if_empty(path.parent)
    else:
        _rewrite(real, changed, before)
    return Installed(client, "installed" if installing else "removed", path)


def _instructions(error: Exception, edit: _Edit, installing: bool) -> str:
    """What to tell a user who must edit the file by hand."""
    reason = error if isinstance(error, ValueError) else "its settings have an unexpected shape"
    request = "Add this to it" if installing else "Take this out of it"
    our_part = edit("", True).rstrip()
    return f"it cannot be rewritten faithfully ({reason}). {request}:\n{our_part}"


def _can_be_deleted(path: Path, text: str) -> bool:
    is_empty = "".join(text.split()) in ("", "{}", '{"mcpServers":{}}')
    return is_empty and not path.is_symlink() and not _is_tracked(path)


def _rewrite(path: Path, text: str, before: bytes) -> None:
    """Writes the text with the line ends, byte order mark and mode that the file had."""
    if b"\r\n" in before:
        text = text.replace("\n", "\r\n")
    # Half a surrogate pair goes back to the escape that it came from.
    data = text.encode(errors="backslashreplace")
    if before.startswith(codecs.BOM_UTF8):
        data = codecs.BOM_UTF8 + data
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    files.write_atomically(path, data, mode, durable=True)


def _is_tracked(path: Path) -> bool:
    return bool(Git.at(path.parent)("ls-files", "--", path.name, ok=None).raw)


def _edit_json(part: _Part, text: str, installing: bool) -> str:
    source = text if text.strip() else "{}\n"
    try:
        settings = json.loads(source, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not plain JSON: a comment, perhaps") from None
    wanted = _edited(part, settings, installing)
    return text if wanted == settings else _rewrite_json(source, wanted)


def _edited(part: _Part, settings: _Settings, installing: bool) -> _Settings:
    wanted = copy.deepcopy(settings)
    if installing:
        part.add_to(wanted)
    else:
        part.take_from(wanted)
    return wanted


def _unique(pairs: list[tuple[str, Any]]) -> _Settings:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("it gives a key twice")
    return dict(pairs)


def _edit_toml(part: _Part, text: str, installing: bool) -> str:
    """Edits TOML as text, which keeps comments and layout, and checks that nothing else changed."""
    settings = tomllib.loads(text)
    wanted = _edited(part, settings, installing)
    changed = re.sub(_TOML_TABLES, "", text)
    if installing:
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in (part.server or {}).items()]
        table = "".join([f"[mcp_servers.{_NAME}]\n", *lines])
        changed = f"{changed}\n{table}" if changed else table
    if wanted == settings:
        return text
    if {"mcp_servers": {}, **tomllib.loads(changed)} != {"mcp_servers": {}, **wanted}:
        raise ValueError("its servers are laid out in an unusual way")
    return changed


class _Part(NamedTuple):
    """What we add to one file."""

    server: _Settings | None = None
    hooks: Mapping[str, list[_Settings]] = {}
    servers_key: str = "mcpServers"

    def add_to(self, settings: _Settings) -> None:
        """A server entry that the user has adjusted is theirs, and stays."""
        if self.server:
            servers = settings.setdefault(self.servers_key, {})
            if servers.get(_NAME, _SERVER) == _SERVER:
                servers[_NAME] = self.server
        for event, ours in self.hooks.items():
            groups = settings.setdefault("hooks", {}).setdefault(event, [])
            if not any(map(_is_ours, _hooks_in(groups))):
                groups += ours

    def take_from(self, settings: _Settings) -> None:
        """Removes our hooks and server from the settings, and each container that this leaves empty."""
        for event in self.hooks:
            _remove_hooks(settings, event)
        if self.server and settings.get(self.servers_key, {}).pop(_NAME, None) is not None:
            is_all_there_is = len(settings) == 1
            if not settings[self.servers_key] and not is_all_there_is:
                del settings[self.servers_key]


def _remove_hooks(settings: _Settings, event: str) -> None:
    groups = settings.get("hooks", {}).get(event, [])
    for group in [each for each in groups if any(map(_is_ours, each.get("hooks", [])))]:
        group["hooks"] = [hook for hook in group["hooks"] if not _is_ours(hook)]
        if not group["hooks"]:
            groups.remove(group)
        if not groups:
            del settings["hooks"][event]
        if not settings["hooks"]:
            del settings["hooks"]


def _hooks_in(groups: list[_Settings]) -> list[_Settings]:
    return [hook for group in groups for hook in group.get("hooks", [])]


def _is_ours(hook: _Settings) -> bool:
    return hook.get("command") in (_WORKTREE_HOOK, hooks.COMMAND)


def _has_rival_hook(settings: _Settings) -> bool:
    """Whether another program makes Claude Code's worktrees."""
    return not all(map(_is_ours, _hooks_in(settings.get("hooks", {}).get("WorktreeCreate", []))))


def _claude_settings_files(project: Path | None) -> list[Path]:
    """The files whose hooks Claude Code would run together there."""
    paths = [_folder(None, ".claude", "CLAUDE_CONFIG_DIR") / "settings.json"]
    if project:
        paths += [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
    return paths


def _parts_of(client: str, project: Path | None) -> dict[Path, _Part]:
    """The client's files in the project, or without one the user's own, each with our part."""
    if client == "claude-code":
        user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        settings = _folder(project, ".claude", "CLAUDE_CONFIG_DIR") / "settings.json"
        return {
            project / ".mcp.json" if project else user: _Part(_SERVER),
            settings: _Part(hooks=_CLAUDE_HOOKS),
        }
    if client == "codex":
        folder = _folder(project, ".codex", "CODEX_HOME")
        # It waits only a second for a server that is not required.
        server = {**_SERVER, "required": True, "env_vars": list(_KEYS)}
        return {
            folder / "config.toml": _Part(server, servers_key="mcp_servers"),
            folder / "hooks.json": _Part(hooks=hooks.groups(codex.EVENTS)),
        }
    if client == "gemini":
        home = project or Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        server = {**_SERVER, "env": {key: f"${{{key}:-}}" for key in _KEYS}}
        return {home / ".gemini" / "settings.json": _Part(server, hooks.groups(gemini.EVENTS))}
    if client == "qwen":
        settings = _folder(project, ".qwen", "QWEN_HOME") / "settings.json"
        return {settings: _Part(_SERVER, hooks.groups(qwen.EVENTS))}
    return {(project or Path.home()) / ".cursor" / "mcp.json": _Part(_SERVER)}


def _folder(project: Path | None, name: str, variable: str) -> Path:
    if project:
        return project / name
    return Path(os.environ.get(variable) or Path.home() / name)


class _Member(NamedTuple):
    """A member of an object, or an item of a list."""

    key: str | None
    value: Any
    gap: str
    """The white space before it."""
    name: str
    """The text of its key, up to its value."""
    text: str


def _rewrite_json(text: str, wanted: Any) -> str:
    """The document with that value. New members come last, in the document's own indent."""
    indent = re.search(r'(?m)^([ \t]+)"', text)
    body = text.strip()
    return text.replace(body, _rewritten(body, wanted, indent[1] if indent else "  ", 0), 1)


def _rewritten(text: str, wanted: Any, step: str, depth: int) -> str:
    present = json.loads(text)
    if present == wanted:
        return text
    is_a_container = isinstance(wanted, dict | list) and type(present) is type(wanted)
    if not (is_a_container and present and wanted):
        return _dumped(wanted, step, depth)
    members = list(_members(text))
    parts = list(_parts(members, wanted, step, depth + 1))
    closing = text[len(text[:-1].rstrip()) :]
    return text[0] + ",".join(parts) + closing


def _parts(members: list[_Member], wanted: Any, step: str, depth: int) -> Iterator[str]:
    """The text of each member that stays, and then of each new one."""
    lacking = wanted.copy()
    for member in members:
        if isinstance(wanted, dict) and member.key in lacking:
            value = _rewritten(member.text, lacking.pop(member.key), step, depth)
            yield member.gap + member.name + value
        elif isinstance(wanted, list) and member.value in lacking:
            lacking.remove(member.value)
            yield member.gap + member.text
    gap = "\n" + step * depth
    for each in lacking:
        if isinstance(wanted, dict):
            yield f"{gap}{json.dumps(each)}: {_dumped(lacking[each], step, depth)}"
        else:
            yield gap + _dumped(each, step, depth)


def _members(text: str) -> Iterator[_Member]:
    position = 1
    while (start := _skip(text, position)) < len(text) - 1:
        gap = text[position:start].rpartition(",")[2]
        key = None
        value_start = start
        if text[0] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value_start = _skip(text, key_end)
        value, position = _DECODER.raw_decode(text, value_start)
        yield _Member(key, value, gap, text[start:value_start], text[value_start:position])


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position


def _dumped(value: Any, step: str, depth: int) -> str:
    return json.dumps(value, indent=step).replace("\n", "\n" + step * depth)
