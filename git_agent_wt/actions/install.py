"""`install` and `uninstall`: our hooks, completion, manual and MCP server. No work is deleted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.setup import client_settings, home_files, hook_scripts
from git_agent_wt.setup.result import Installed
from git_agent_wt.state import registry, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks
from git_agent_wt.verbs.setup import CLIENTS
from git_agent_wt.wording import count, our_command
from git_agent_wt.workspace import kept, spares


def needs_repository(target: str, for_user: bool) -> bool:
    """Whether this target's files lie in a repository, and not in the user's home."""
    return target == "hooks" or (target in CLIENTS and not for_user)


def change(repo: Repo | None, target: str, installing: bool) -> list[Installed]:
    """Puts one target in or takes it out: in the repository, or with none in the user's home."""
    if target == "shell":
        return home_files.change_shell_function(installing)
    if target in CLIENTS:
        return client_settings.change(target, repo, installing)
    if not repo:
        return home_files.change(target, installing)
    if installing:
        return hook_scripts.install(repo)
    with _leaving_no_state(repo):
        return hook_scripts.uninstall(repo)


def let_go(repo: Repo) -> list[str]:
    """Releases our git locks and drops the pool. Returns a line for each thing that remains."""
    repo.require_writable()
    with _leaving_no_state(repo):
        spares.turn_off(repo)
        kept.trim(repo, room=0)
        registry.unlock_all(repo)
    remains = [
        f"worktree '{each.name}' at {each.folder}, on branch {each.branch}"
        for each in Worktree.load_all(repo)
    ]
    if trashed := sum(Worktree(repo, each).is_in_trash for each in tables.removed(repo.database)):
        emptying = our_command("trash", "--empty")
        remains.append(f"{count(trashed, 'worktree')} in the trash, secrets included ({emptying})")
    if operations := len(files.names_in(repo.state / "journal")):
        emptying = our_command("trash", "--empty", "-f")
        remains.append(f"{count(operations, 'operation')} that undo can reverse ({emptying})")
    if remains:
        remains.append(f"our records, in {repo.state} and under refs/agentwt/")
    if settings := [key for key in repo.config.values if key.startswith("agentwt.")]:
        remains.append(f"the settings {', '.join(settings)}")
    return remains


@contextmanager
def _leaving_no_state(repo: Repo) -> Iterator[None]:
    """Taking a lock makes our folder. Where there was none, it goes again."""
    existed = repo.state.exists()
    yield
    if not existed:
        files.remove_if_empty(repo.state / locks.FOLDER)
        files.remove_if_empty(repo.state)
