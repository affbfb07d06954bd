"""A finished task's wish to be landed, and the answer. Whoever has the turn to land may grant it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.state import last_turn
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.system import stored
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import locking
from git_agent_wt.worktrees.select import Found

_FILE = "agentwt/wish.json"
"""In the admin folder."""
_FORMAT = stored.Format(version=1)


class Wish(NamedTuple):
    """It holds until another run starts there."""

    run: str | None
    test: str
    keep: bool
    answer: dict[str, Any] | None = None
    """The fields of a `Landing`."""


_SCHEMA = stored.Schema(Wish)


def post(worktree: Worktree, wish: Wish) -> None:
    """Stores it, unless the worktree has gone or has had another run."""
    with locking.if_present(worktree) as current:
        if current and current.record.run == wish.run:
            _FORMAT.write(current.admin / _FILE, wish._asdict())


def answer(worktree: Worktree, wish: Wish, landing: Landing) -> None:
    """Stores what came of it. For one that has landed and gone, the trash says that."""
    post(worktree, wish._replace(answer=vars(landing)))


def pending(worktree: Worktree) -> Wish | None:
    """Its wish, while that has no answer and its task still waits for one."""
    if not leases.is_landing(worktree) or leases.was_stopped(worktree):
        return None
    current = worktree.reloaded()
    wish = current and _read(current.admin, current.record.run)
    return wish if wish and not wish.answer else None


def outcome(found: Found) -> Landing | None:
    """What came of the wish of its latest run, once it is no longer pending. None if it had none."""
    worktree, entry = found.worktree, found.entry
    name = worktree.name
    admin = entry.admin(worktree.repo) if entry else worktree.admin
    if not (wish := _read(admin, worktree.record.run)):
        return None
    rounds = last_turn.read(admin).fix_rounds
    if entry and entry.reason == "merged":
        return Landing(name, "landed", fix_rounds=rounds)
    with suppress(TypeError):  # it has no answer
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in (wish.answer or {}).items()
        }
        return replace(Landing(**fields), name=name, fix_rounds=rounds)
    if entry:
        return Landing(name, "skipped", why="it was removed meanwhile", fix_rounds=rounds)
    why = "its landing was cut short, or undone"
    return Landing(name, "skipped", why=why, hint=our_command("land", name), fix_rounds=rounds)


def _read(admin: Path, run: str | None) -> Wish | None:
    path = admin / _FILE
    with suppress(AgentwtError):
        if fields := _FORMAT.read(path):
            wish = Wish(**_SCHEMA.check(path, fields))
            return wish if wish.run == run else None
    return None
