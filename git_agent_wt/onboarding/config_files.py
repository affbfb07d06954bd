"""Reads settings out of a checkout's files. Nothing in them runs."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.git import Git

_LARGEST = 1 << 20


def text_of(path: Path) -> str:
    """The file's text, with plain line ends."""
    if path.stat().st_size > _LARGEST:
        raise unreadable(path, "it is larger than 1 MiB")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise unreadable(path, "it is not UTF-8") from None
    if "\0" in text:
        raise unreadable(path, "it is not UTF-8")
    return text


def git_config(path: Path) -> Config:
    """A file in git's config syntax, without what it would include."""
    reading = ("config", "--file", "-", "--no-includes", "--list", "-z")
    listed = Git.at(Path("/"))(*reading, input=text_of(path).encode(), ok=None)
    if listed.status:
        reason = listed.stderr.strip().removeprefix("fatal: ").removesuffix(" in standard input")
        raise unreadable(path, reason)
    return Config(listed.fields)


def unreadable(path: Path, reason: object) -> AgentwtError:
    """The error for a file that cannot be used."""
    return AgentwtError("bad-config", f"{path} cannot be read: {reason}")
