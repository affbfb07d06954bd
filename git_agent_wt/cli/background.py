"""The entry point of our detached processes: the chores, and a detached run's supervisor."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def main(place: str, task: str, *args: str) -> None:
    if task == "chores":
        os.nice(10)  # before the imports, which would compete with the caller
    from git_agent_wt.cli.terminal import Terminal
    from git_agent_wt.errors import AgentwtError, explain

    out = Terminal()
    try:
        with out.repo(Path(place)) as repo:
            if task == "chores":
                from git_agent_wt.actions import chores

                chores.do(repo, args)
                return
            from git_agent_wt.actions import run
            from git_agent_wt.cli import render
            from git_agent_wt.workspace.supervisor import Relay

            job = run.take_over(repo, *args)
            with Relay() as relay, job.lease:
                render.verdict(
                    out, run.run(repo, job, run.Streams(), relay, on_end=lambda: out.aside(""))
                )
    except (AgentwtError, OSError) as error:
        out.fail(explain(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
