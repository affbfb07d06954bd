"""`merge --test`: tests a merged result in a scratch worktree, which gets the usual set-up."""

from __future__ import annotations

import os
import tempfile

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.landing import explain
from git_agent_wt.landing.plan import Plan
from git_agent_wt.runs import job, mending, testing
from git_agent_wt.runs.job import Job, Order
from git_agent_wt.state.repository import Repo
from git_agent_wt.trash import store
from git_agent_wt.verbs.running import Running
from git_agent_wt.wording import our_command
from git_agent_wt.workspace import supervisor
from git_agent_wt.worktrees import locking, remove, starting
from git_agent_wt.worktrees.exits import ExitResult
from git_agent_wt.worktrees.starting import StartPoint

_OUTPUT_BYTES = 4000


def require_passing(plan: Plan, test: str, quiet: bool) -> None:
    """Raises if the test fails on its tree. With `quiet`, its output goes into the error."""
    worktree = plan.work.worktree
    repo = worktree.repo
    merged = repo.git.private_commit(
        plan.tree, [plan.target.tip], f"agentwt: merge test of {worktree.name}"
    )
    scratch = _scratch_worktree(repo, merged, test)
    with scratch.lease, tempfile.TemporaryFile() as log:
        status = None
        try:
            repo.reporter.tell("note", f"testing the merged result: {test}")
            status = _run(scratch, log.fileno() if quiet else 2)
        finally:
            left = _clear_away(scratch, passed=status == 0)
        log.seek(max(0, log.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        said = log.read().decode(errors="replace")
    if not status:
        return
    hints = [f"to work on it there: {explain.sync_command(worktree, plan.target.name)}"]
    if asking := mending.failed_test(worktree, test):
        hints.append(f"then have its agent mend it: {asking}")
    if left:
        hints.append(f"to see what the test wrote: {our_command('restore', left.name)}")
    failure = f"the test failed on the merged result (exit status {status})\n{said}".rstrip()
    raise AgentwtError(
        "test-failed", f"worktree '{worktree.name}' was not merged: {failure}", *hints
    )


def _scratch_worktree(repo: Repo, merged: str, test: str) -> Job:
    name = names.generate("merge-test")
    how = Running(group=name)
    wanted = starting.checked(repo, name, how, StartPoint(merged, None, scratch=True))
    return job.prepare(repo, wanted, Order(supervisor.in_shell(test), name, how))


def _run(scratch: Job, output: int) -> int:
    record = scratch.worktree.record
    launch = supervisor.Launch(
        record.command or (),
        stdout=output,
        stderr=output,
        run=record.run,
        lease=scratch.lease.descriptor,
    )
    return testing.supervise(scratch.worktree, launch).status


def _clear_away(scratch: Job, passed: bool) -> ExitResult | None:
    """Removes the worktree. Its trash entry stays, and is returned, if a failed test wrote something."""
    repo = scratch.worktree.repo
    with locking.held(scratch.worktree) as worktree:
        removal = remove.remove(worktree, remove.REGARDLESS, "unchanged" if passed else "failed")
    if not removal.trash_id:
        return None
    if not passed and not removal.untouched:
        return removal
    with store.lock(repo, removal.trash_id):
        if entry := store.load(repo, removal.trash_id):
            store.erase(repo, entry)
    return None
