"""`merge --test`: tests a merged result in a scratch worktree, which gets the usual set-up."""

from __future__ import annotations

from git_agent_wt.actions import enter, exit, run, session
from git_agent_wt.actions.origin import Origin
from git_agent_wt.repo import names
from git_agent_wt.repo.layout import Repo
from git_agent_wt.safety import trash
from git_agent_wt.workspace import process


def test(repo: Repo, merged: str, test: str, output: int) -> int:
    """The test's exit status."""
    command, name = process.in_shell(test), names.generate("merge-test")
    job = run.prepare(repo, command, name, enter.Start(), run.RunOptions(), name, Origin(merged, None))
    with job.lease:
        try:
            repo.reporter.tell("note", f"testing the merged result: {test}")
            launch = process.Launch(
                command, process.NO_INPUT, output, output, run=job.record.run, lease=job.lease.descriptor
            )
            return process.supervise(repo, job.record, launch).status
        finally:
            with session.holding(repo, job.record) as scratch:
                gone = exit.remove(repo, scratch, exit.REGARDLESS, "unchanged")
            # It was never anyone's: all that it holds is the test's output.
            if gone.trash_id:
                with trash.lock(repo, gone.trash_id):
                    if entry := trash.load(repo, gone.trash_id):
                        trash.delete(repo, entry)
