"""Makes a test load the worktree's code and not the main checkout's, or warns that it may not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import editable, packages


@contextmanager
def ensured(worktree: Worktree) -> Iterator[dict[str, str]]:
    """Surrounds a test, and yields the variables that it must be given."""
    python = editable.redirection(worktree)
    with packages.kept_apart(worktree) as javascript:
        if ways_to_main := [*javascript, *python.ways_to_main]:
            warning = (
                f"the test in '{worktree.name}' may load the main checkout's code, through "
                f"{some(ways_to_main)}; give each worktree its own dependencies: {our_command('init')}"
            )
            worktree.repo.reporter.tell("warning", warning)
        yield python.variables
