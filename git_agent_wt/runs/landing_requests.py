"""A finished task's request to be landed, and the answer. Both are on the row of its latest run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from git_agent_wt.guard import leases
from git_agent_wt.state import tables
from git_agent_wt.state.runs import LandingRequest
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.wording import our_command


def post(worktree: Worktree, request: LandingRequest) -> None:
    """Stores the request on the run that the caller knows as the latest. A later run outdates it."""
    tables.change_run(worktree.repo.database, worktree.run.id, landing=request)


def answer(worktree: Worktree, request: LandingRequest, landing: Landing) -> None:
    """Stores what came of the request."""
    post(worktree, request._replace(answer=vars(landing)))


def pending(worktree: Worktree) -> LandingRequest | None:
    """The worktree's request, while that has no answer and its task still waits for one."""
    if not leases.is_landing(worktree) or leases.was_stopped(worktree):
        return None
    current = worktree.reloaded()
    request = current.run.landing if current else None
    return request if request and not request.answer else None


def outcome(worktree: Worktree) -> Landing | None:
    """What came of its latest run's request, once that is no longer pending. None if it had none."""
    if not (request := worktree.run.landing):
        return None
    name = worktree.name
    rounds = worktree.last_turn.fix_rounds
    if worktree.removal and worktree.removal.reason == "merged":
        delivery = worktree.record.delivery
        why = "; ".join(delivery.remarks) or None if delivery else None
        is_flaky = bool(delivery and delivery.is_flaky)
        return Landing(name, "landed", why=why, fix_rounds=rounds, flaky=is_flaky)
    with suppress(TypeError):  # it has no answer
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in (request.answer or {}).items()
        }
        return replace(Landing(**fields), name=name, fix_rounds=rounds)
    if worktree.removal:
        return Landing(name, "skipped", why="it was removed meanwhile", fix_rounds=rounds)
    why = "its landing was cut short, or undone"
    return Landing(name, "skipped", why=why, hint=our_command("land", name), fix_rounds=rounds)
