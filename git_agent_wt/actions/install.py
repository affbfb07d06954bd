"""`install`: adds our hooks, completion, manual or MCP server."""

from __future__ import annotations

from git_agent_wt.setup import client_settings, home_files, hook_scripts
from git_agent_wt.setup.result import Installed
from git_agent_wt.setup.targets import CLIENTS
from git_agent_wt.state.repository import Repo


def install(repo: Repo | None, target: str) -> list[Installed]:
    """Installs one target: in the repository, or with none in the user's home."""
    if target == "shell":
        return home_files.change_shell_function(installing=True)
    if target in CLIENTS:
        return client_settings.change(target, repo, installing=True)
    if repo:
        return hook_scripts.install(repo)
    return home_files.change(target, installing=True)
