"""`merge --test`: tests a merged result in a scratch worktree, which gets the usual set-up."""

from __future__ import annotations

from git_agent_wt.lifecycle import locking, remove, request
from git_agent_wt.lifecycle.start_point import StartPoint
from git_agent_wt.repo import names
from git_agent_wt.repo.repository import Repo
from git_agent_wt.runs.job import RunOptions, prepare
from git_agent_wt.trash import store
from git_agent_wt.workspace import supervisor


def test(repo: Repo, merged: str, test: str, output: int) -> int:
    """The test's exit status."""
    command, name = supervisor.in_shell(test), names.generate("merge-test")
    wanted = request.checked(repo, name, request.Start(), StartPoint(merged, None))
    job = prepare(repo, wanted, command, RunOptions(), group=name)
    with job.lease:
        try:
            repo.reporter.tell("note", f"testing the merged result: {test}")
            launch = supervisor.Launch(
                command,
                supervisor.NO_INPUT,
                output,
                output,
                run=job.worktree.record.run,
                lease=job.lease.descriptor,
            )
            return supervisor.supervise(job.worktree, launch).status
        finally:
            with locking.held(job.worktree) as scratch:
                gone = remove.remove(scratch, remove.REGARDLESS, "unchanged")
            # It was never anyone's: all that it holds is the test's output.
            if gone.trash_id:
                with store.lock(repo, gone.trash_id):
                    if entry := store.load(repo, gone.trash_id):
                        store.delete(repo, entry)
