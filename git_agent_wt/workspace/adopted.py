"""Remembers which files `init` has copied settings from, to say when they have changed since."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import provided, stored
from git_agent_wt.repo.repository import Repo

_FORMAT = stored.Format(version=1)
_FILE = "adopted.json"


def remember(repo: Repo, top: Path, paths: Iterable[str]) -> None:
    """Notes these files of the checkout as they are now, in place of any earlier ones."""
    fingerprints = {path: provided.fingerprint(top / path) for path in paths}
    if fingerprints:
        _FORMAT.write(repo.state / _FILE, {"files": fingerprints})
    else:
        (repo.state / _FILE).unlink(missing_ok=True)


def changed(repo: Repo) -> list[str]:
    """The files that are no longer as `init` read them."""
    with suppress(AgentwtError, LookupError, AttributeError, ValueError):
        if repo.source and (fields := _FORMAT.read(repo.state / _FILE)):
            return [
                path
                for path, then in fields["files"].items()
                if provided.fingerprint(repo.source / path) != then
            ]
    return []
