"""The dashboard. `feed`, `pages` and `proposals` know nothing of Textual."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal, is_screen
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import Hint

if TYPE_CHECKING:
    from git_agent_wt.state.repository import Repo


def choose(out: Terminal, repo: Repo, is_picker: bool) -> str | None:
    """Shows the dashboard. Returns the word for `switch`, if the user leaves it to go somewhere."""
    instead = Hint("see the worktrees", "list")
    if not out.can_ask or not is_screen(sys.stdout):
        lacking = "switch needs a name, or a terminal" if is_picker else "ui needs a terminal"
        raise AgentwtError("usage", lacking, instead)
    if not find_spec("textual"):
        raise AgentwtError("not-installed", text.how_to_get("ui"), instead)
    from git_agent_wt.cli.dashboard.app import Dashboard

    dashboard = Dashboard(repo, out.shell.file, is_picker)
    chosen = dashboard.run()
    if dashboard.return_code:
        raise AgentwtError("internal", "the dashboard has failed", "this is a bug in git agentwt")
    return chosen
