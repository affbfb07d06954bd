"""Remembers measures between one `list` and the next. Nothing that changes work relies on it."""

from __future__ import annotations

import hashlib
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle.measuring import Measures
from git_agent_wt.repo import stored
from git_agent_wt.repo.repository import Repo

_FORMAT = stored.Format(version=1)
_SCHEMA = stored.Schema(Measures)


class MeasureCache:
    """Each entry's key is a hash of all that it was measured from."""

    def __init__(self, repo: Repo) -> None:
        self._path = repo.state / "measures.json"
        self._earlier: dict[str, Measures] = {}
        self._used: dict[str, Measures] = {}
        with suppress(AgentwtError, TypeError, AttributeError):
            entries = (_FORMAT.read(self._path) or {}).get("measures", {})
            for key, fields in entries.items():
                self._earlier[key] = Measures(**_SCHEMA.check(self._path, fields))

    @staticmethod
    def key(*inputs: object) -> str:
        """The key for measures of these inputs."""
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]

    def get(self, key: str) -> Measures | None:
        """What was measured from the same inputs the last time."""
        return self._earlier.get(key)

    def keep(self, key: str, measures: Measures) -> None:
        """Marks an entry for `save`."""
        self._used[key] = measures

    def save(self) -> None:
        """Stores the kept entries and no others, if the repository has our folder."""
        if self._used == self._earlier or not self._path.parent.is_dir():
            return
        with suppress(OSError):
            entries = {key: measures._asdict() for key, measures in self._used.items()}
            _FORMAT.write(self._path, {"measures": entries})
