"""Takes a detached run over from a supervisor of release 1.1 that has outlived an upgrade.

That supervisor loads some modules only once its command has ended, and so gets ours, which do not
fit those that it has. This is the one that it asks for before every verdict, hence the name. The
others are `runs.own_code`, `guard.landed`, `history.journal` and `timeline.export`: each of them
loads `git/`, which loads this. Loading it replaces the process with a supervisor of today.
"""

import inspect
import json
import os
import sys
from contextlib import suppress
from typing import Any


def _take_over() -> None:
    """Does nothing in any other process, or before the command has ended."""
    calls = _calls_in("git_agent_wt.runs.execute")
    if sys.argv[2:3] != ["supervise"] or "execute" not in calls:
        return
    job = calls["execute"]["job"]
    outcome = calls["execute"]["outcome"]
    has_outcome = outcome.seconds is not None
    if not has_outcome and "_test" not in calls:
        return
    so_far = {
        "outcome": outcome._asdict() if has_outcome else None,
        "warnings": job.worktree.repo.reporter.warnings,
    }
    # It may hold the lock on the worktree's name, which its successor will need.
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2:
            with suppress(OSError):  # the listing's own
                os.set_inheritable(descriptor, descriptor == job.lease.descriptor)
    place, _, orders = sys.argv[1:]
    background = [sys.executable, "-P", "-m", "git_agent_wt.cli.background"]
    sys.stdout.flush()
    os.execv(sys.executable, [*background, place, "finish", orders, json.dumps(so_far)])


def _calls_in(module: str) -> dict[str, dict[str, Any]]:
    """The variables of that module's functions that are under way, by function."""
    frames = [each.frame for each in inspect.stack(context=0)]
    return {
        frame.f_code.co_name: frame.f_locals
        for frame in frames
        if frame.f_globals.get("__name__") == module
    }


_take_over()
