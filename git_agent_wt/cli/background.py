"""The entry point of our detached processes: the chores, a watcher, and a detached run's supervisor.

Its name and arguments are released: after an upgrade, an older caller may start it.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path


def main(place: str, task: str, *args: str) -> None:
    """Does the task, `chores`, `watch` or `supervise`, in the repository at `place`."""
    if task == "chores":
        os.nice(10)  # before the imports, which would compete with the caller
    from git_agent_wt.cli import background_tasks
    from git_agent_wt.cli.terminal import Terminal
    from git_agent_wt.errors import AgentwtError, explain

    out = Terminal()
    try:
        with out.repo(Path(place)) as repo:
            if task == "chores":
                background_tasks.do_chores(repo, args)
            elif task == "watch":
                background_tasks.watch(repo, *args)
            else:
                background_tasks.supervise(out, repo, *args)
    except (AgentwtError, OSError) as error:
        out.fail(explain(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
