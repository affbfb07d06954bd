"""`exec`: a command in an existing worktree, with no verdict."""

from __future__ import annotations

import os

from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.system.relay import Relay
from git_agent_wt.timeline import snapshots
from git_agent_wt.verbs.working import ExecRequest
from git_agent_wt.wording import shell
from git_agent_wt.workspace import supervisor
from git_agent_wt.worktrees import select, session

_LONGEST_LABEL = 200


def exec_in(repo: Repo, request: ExecRequest) -> int:
    """Runs the command or a shell, with snapshots before, during and after it. Returns its exit status."""
    command = request.command or [users_shell()]
    launch = supervisor.Launch(command, others=supervisor.inherited_descriptors())
    if request.here:
        launch = launch._replace(subfolder=repo.subfolder)
    worktree = select.one(repo, request.name)
    registry.require_folder(worktree)
    worktree.touch()
    session.start_background_tasks(repo)
    if not repo.is_writable():
        with Relay() as relay:
            return supervisor.attend(worktree, launch, relay)
    label = shell(*command)[:_LONGEST_LABEL]
    snapshots.try_to_take(worktree, "before", label)
    with Relay() as relay:
        lease = repo.lease(files.token())
        with lease, session.watching(worktree, lease.path):
            status = supervisor.attend(worktree, launch._replace(lease=lease.descriptor), relay)
        if current := worktree.reloaded():
            snapshots.try_to_take(current, "after", label)
    return status


def users_shell() -> str:
    """The program to start for a user who asks for a shell."""
    return os.environ.get("SHELL") or "/bin/sh"
