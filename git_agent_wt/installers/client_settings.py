"""`install CLIENT`: registers our server and hooks in an agent client's configuration.

A file is rewritten only if everything else in it survives; otherwise it is left alone.
"""

from __future__ import annotations

import codecs
import copy
import json
import re
import stat
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from git_agent_wt.installers import client_parts, json_text
from git_agent_wt.installers.client_parts import NAME, Part, Settings
from git_agent_wt.installers.result import Installed
from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo

Edit = Callable[[str, bool], str]
"""Gives a file's text with our part put in (True) or taken out (False)."""
# Our table and those below it, each up to the next header, comment or blank line.
_TOML_TABLES = rf"(?m)\n?^\[mcp_servers\.{NAME}[].].*\n(?:[^[#\n].*\n?)*"


def change(client: str, repo: Repo | None, installing: bool) -> list[Installed]:
    """Edits the client's settings in the caller's checkout, or without one the user's own."""
    project = (repo.caller or repo.home) if repo else None
    results = []
    for path, part in client_parts.of(client, project).items():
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
    for path in client_parts.claude_settings_files(project):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if client_parts.has_rival_hook(json.loads(path.read_bytes())):
                return path
    return None


def _note(client: str, part: Part, project: Path | None) -> str | None:
    notes = []
    if project:
        notes.append("commit it, so that agents in worktrees see it too")
    if client == "codex" and part.hooks:
        notes.append("Codex runs these hooks once you have trusted them, with /hooks")
    return "\n".join(notes) or None


def _change_file(client: str, path: Path, edit: Edit, installing: bool) -> Installed:
    real = path.resolve()  # a link into a dotfiles repository stays a link
    before = real.read_bytes() if real.exists() else b""
    try:
        text = before.decode("utf-8-sig").replace("\r\n", "\n")
        changed = edit(text, installing)
    except (ValueError, TypeError, AttributeError) as error:
        mentions_us = NAME.encode() in before.replace(b"\0", b"")  # in UTF-16 too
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


def _instructions(error: Exception, edit: Edit, installing: bool) -> str:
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


def _edit_json(part: Part, text: str, installing: bool) -> str:
    source = text if text.strip() else "{}\n"
    try:
        settings = json.loads(source, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not plain JSON: a comment, perhaps") from None
    wanted = _edited(part, settings, installing)
    return text if wanted == settings else json_text.rewrite(source, wanted)


def _edited(part: Part, settings: Settings, installing: bool) -> Settings:
    wanted = copy.deepcopy(settings)
    if installing:
        part.add_to(wanted)
    else:
        part.take_from(wanted)
    return wanted


def _unique(pairs: list[tuple[str, Any]]) -> Settings:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("it gives a key twice")
    return dict(pairs)


def _edit_toml(part: Part, text: str, installing: bool) -> str:
    """Edits it as text, which keeps comments and layout, and checks that nothing else changed."""
    settings = tomllib.loads(text)
    wanted = _edited(part, settings, installing)
    changed = re.sub(_TOML_TABLES, "", text)
    if installing:
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in (part.server or {}).items()]
        table = "".join([f"[mcp_servers.{NAME}]\n", *lines])
        changed = f"{changed}\n{table}" if changed else table
    if wanted == settings:
        return text
    if {"mcp_servers": {}, **tomllib.loads(changed)} != {"mcp_servers": {}, **wanted}:
        raise ValueError("its servers are laid out in an unusual way")
    return changed
