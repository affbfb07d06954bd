"""`git agentwt ui`."""

from __future__ import annotations

from git_agent_wt.cli import switching
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("ui", has_json=False)
def ui(out: Terminal) -> None:
    """A live dashboard: who is working and who needs you, with each worktree's diff, log and
    timeline. Press ? there for its keys."""
    from git_agent_wt.cli import dashboard

    with out.repo() as repo:
        if (chosen := dashboard.choose(out, repo, is_picker=False)) is not None:
            switching.go(out, repo, chosen)
