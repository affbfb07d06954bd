"""A scratch worktree in which one test is run on one tree after another.

Only installed dependencies and the well-known caches stay from run to run. All else is made as in a
new worktree: the tracked files, the copies and links, and the set-up.
"""

from __future__ import annotations

import copy
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, names, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.guard import leases, processes
from git_agent_wt.history.edits import Place
from git_agent_wt.runs import job, testing
from git_agent_wt.runs.job import Job, Order
from git_agent_wt.state import known_caches, registry
from git_agent_wt.state.records import Reason
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.reporter import Level, Reporter
from git_agent_wt.trash import store
from git_agent_wt.verbs.running import Running
from git_agent_wt.wording import Hint
from git_agent_wt.workspace import ecosystems, includes, packages, setup, supervisor
from git_agent_wt.worktrees import locking, remove, select, session, starting
from git_agent_wt.worktrees.exits import ExitResult
from git_agent_wt.worktrees.starting import StartPoint

_MOST_OUTPUT_BYTES = 200_000
_CANNOT_START = (126, 127)


class TestRun(NamedTuple):
    """How one run went."""

    status: int | None
    """The test's exit status, or None if the set-up failed."""
    failure: str = ""
    """What went wrong, such as "the test failed (exit status 1)"."""
    output: str = ""
    """The end of what it wrote."""
    timed_out: bool = False
    """The test was ended at its time limit."""
    failed_setting: str | None = None
    """If the set-up failed, the setting whose command did."""

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def could_not_start(self) -> bool:
        return self.status in _CANNOT_START


class Scratch:
    """Runs one test on tree after tree, in a worktree that is made for the first run."""

    def __init__(self, repo: Repo, command: str, timeout: float | None, log: IO[bytes]) -> None:
        self._repo = repo
        self._command = command
        self.timeout = timeout
        self.meanwhile: Callable[[], None] | None = None
        """Called many times a second during a test. If it raises, the test is ended."""
        self._log = log
        self._job: Job | None = None
        self._last_second = 0

    def run(self, tree: str, parent: str) -> TestRun:
        """Tests a tree, as a commit on top of that parent."""
        commit = self._repo.git.private_commit(tree, [parent], "agentwt: merge test")
        self._log.seek(0)
        self._log.truncate()
        try:
            ready = self._ready_at(commit)
        except AgentwtError as error:
            if error.code not in ("setup-failed", "timeout"):
                raise
            return TestRun(None, error.message, self._output(), failed_setting=error.setting)
        ended = testing.supervise(ready.worktree, self._launch(ready))
        if leases.was_stopped(ready.worktree):
            raise AgentwtError("interrupted", "the test was stopped")
        failure = f"the test failed (exit status {ended.status})" if ended.status else ""
        if ended.timed_out:
            failure = f"the test took longer than {self.timeout:g} seconds"
        return TestRun(ended.status, failure, self._output(), ended.timed_out)

    def remove(self, keep_output: bool = False) -> ExitResult | None:
        """Removes the worktree, and ends the processes that its last run has left.

        With `keep_output`, its trash entry stays, and is returned, if the test wrote something.
        """
        made, self._job = self._job, None
        if not made:
            return None
        reason: Reason = "failed" if keep_output else "unchanged"
        try:
            with made.lease, locking.if_present(made.worktree) as worktree:
                if not worktree:
                    return None
                removal = remove.remove(worktree, remove.REGARDLESS, reason)
        finally:  # after the teardown, which may stop a server more gently
            processes.end(lambda: processes.of_runs([made.run]))
        if keep_output and removal.trash_id and not removal.untouched:
            return removal
        if removal.trash_id:
            self._erase(removal.trash_id)
        return None

    def _erase(self, trash_id: str) -> None:
        with store.lock(self._repo, trash_id):
            if entry := store.load(self._repo, trash_id):
                store.erase(self._repo, entry)

    def _ready_at(self, commit: str) -> Job:
        """A set-up that fails is tried again in a new worktree, lest a leftover be the cause."""
        if self._job and not self._has_switched(self._job.worktree, commit):
            self.remove()
        if not self._job:
            self._job = self._made_at(commit)
            self._last_second = int(time.time())
        return self._job

    def _made_at(self, commit: str) -> Job:
        """Makes the worktree. If its set-up fails or is interrupted, not even a trash entry is left."""
        name = names.generate(session.SCRATCH)
        how = Running(group=name)
        wanted = starting.checked(self._repo, name, how, StartPoint(commit, None, scratch=True))
        order = Order(supervisor.in_shell(self._command), name, how)
        try:
            return job.prepare(self._repo, wanted, order)
        except BaseException:
            if (left := select.trashed(self._repo, name)) and left.removal:
                self._erase(left.removal.trash_id)
            raise

    def _has_switched(self, worktree: Worktree, commit: str) -> bool:
        run = worktree.run.id
        processes.end(lambda: processes.of_runs([run]))
        if registry.link_state(worktree) != "sound" or files.mounts_within(worktree.folder):
            return False
        if Place.of(worktree).head() != worktree.ref:  # a reset would move that other branch
            return False
        if setup.tear_down(worktree):
            return False
        index.refresh(worktree.git)
        differences = worktree.git("diff-index", "-R", "-z", commit, "--")
        changes = trees.parse_differences(differences.fields)
        if any(trees.GITLINK in (each.old_mode, each.new_mode) for each in changes):
            return False  # a submodule that could not follow would be tested at the wrong commit
        self._check_out(worktree, commit, changes)
        setup.catch_up_on_files(worktree)
        includes.link(worktree)
        setup.post_checkout(worktree)
        worktree.owe_setup()
        if setup.run_if_owed(worktree, run):
            return False
        packages.link(worktree)
        return True

    def _check_out(self, worktree: Worktree, commit: str, changes: Sequence[Difference]) -> None:
        git = worktree.git
        git("reset", "--quiet", "--hard", "--no-recurse-submodules", commit)
        git("clean", "--quiet", "--force", "--force", "-d")
        _delete_leftovers(worktree)
        # Python trusts its bytecode if the source has the same size and the same second.
        self._last_second = max(int(time.time()), self._last_second + 1)
        moment = max(time.time(), self._last_second)
        for change in changes:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.utime(worktree.folder / change.path, (moment, moment), follow_symlinks=False)

    def _launch(self, ready: Job) -> supervisor.Launch:
        record = ready.worktree.record
        output = self._repo.reporter.descriptor
        return supervisor.Launch(
            record.run.command or (),
            stdout=output,
            stderr=output,
            timeout=self.timeout,
            run=record.run.id,
            lease=ready.lease.descriptor,
            meanwhile=self.meanwhile,
            keeps_readers=True,
        )

    def _output(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _MOST_OUTPUT_BYTES))
        return self._log.read().decode(errors="replace")


@contextmanager
def opened(
    repo: Repo, command: str, timeout: float | None = None, shows_output: bool = False
) -> Iterator[Scratch]:
    """Gives a scratch worktree for the block. Unless it is shown, the output is in each `TestRun`."""
    with tempfile.TemporaryFile("a+b", buffering=0) as log:
        if not shows_output:
            repo = copy.copy(repo)
            repo.reporter = _IntoLog(repo.reporter, log)
        if timeout is None and command:
            timeout = repo.config.test_timeout
        scratch = Scratch(repo, command, timeout, log)
        try:
            yield scratch
        finally:
            scratch.remove()


def supply_submodules(worktree: Worktree, tree: str) -> None:
    """Copies the commits that `tree` has moved submodules to into the submodules that a test clones."""
    repo = worktree.repo
    if not repo.caller or not (worktree.admin / "modules").is_dir():
        return
    flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    for change in trees.differences(repo.git, worktree.base, tree):
        if change.new_mode != trees.GITLINK:
            continue
        if git_dir := files.linked_git_dir(repo.caller / change.path):
            git = registry.module_git(git_dir).with_config("protocol.file.allow=always")
            # If it fails, the submodule is left empty, with a warning.
            git("fetch", *flags, "--", worktree.folder / change.path, change.new_id, ok=None)


class _IntoLog(Reporter):
    """Passes each warning on once, and writes all else to a log."""

    def __init__(self, outer: Reporter, log: IO[bytes]) -> None:
        super().__init__()
        self.descriptor = log.fileno()
        self._outer = outer
        self._log = log

    def tell(self, level: Level, text: str | Hint) -> None:
        if level == "warning":
            self._outer.warn_once(text)
        elif level != "hint" and text:
            self._log.write(os.fsencode(f"{text}\n"))


def _delete_leftovers(worktree: Worktree) -> None:
    """Deletes all ignored files but caches and installations, since a test may pass on them."""
    folder, git = worktree.folder, worktree.git
    installations = ecosystems.installation_paths(worktree.repo)
    flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")

    def stays(path: str) -> bool:
        is_a_cache = files.is_folder(folder / path) and known_caches.is_one(folder / path)
        return is_a_cache or (path in installations and not (folder / path).is_symlink())

    ignored = [path.rstrip("/") for path in git("ls-files", *flags).fields]
    # Git lists a folder that has only ignored files, such as a cache, and those files too.
    holders = {each for path in ignored for each in files.ancestors(path)}
    for path in ignored:
        if path not in holders and not any(map(stays, (path, *files.ancestors(path)))):
            files.delete_tree(folder / path)
    for path in sorted(holders.intersection(ignored), reverse=True):
        files.remove_if_empty(folder / path)
    if (worktree.admin / "modules").is_dir():
        Git.at(folder)("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
