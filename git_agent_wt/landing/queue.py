"""Lets one command at a time change the user's branches and checkouts, and none wait for a test."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from git_agent_wt.git import reader
from git_agent_wt.git.config import DAY
from git_agent_wt.history.writer import ChangedMeanwhile
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import Lock
from git_agent_wt.worktrees import locking

_PAUSE = 0.1
_THE_TEST = "/"
"""A subject of the queue that is no path."""


def turn(repo: Repo) -> Lock:
    """Takes the merge queue's lock. The wait may be long, since a merge ahead may be running slow hooks."""
    return repo.lock("merge", "the merge queue", at_least=DAY)


def turn_to_test(repo: Repo) -> Lock:
    """Keeps our test runs from disturbing one another, and landings from moving the target under them."""
    turn = turn_unless(repo, lambda: False)
    assert turn
    return turn


def turn_unless(
    repo: Repo, is_needless: Callable[[], bool], paths: Sequence[str] = ()
) -> Lock | None:
    """The turn to test, or with `paths` to repair those files. None once it is needless.

    Each caller adds a lease to the queue's table. The turn is that of the earliest that is alive.
    """
    holder = files.token()
    other = "another repair of those files" if paths else "another landing"
    with ExitStack() as unless_its_turn, repo.reporter.progress(f"waiting for {other}"):
        lease = repo.lease(holder)
        unless_its_turn.callback(lease.release)
        ahead = _join(repo, holder, paths or [_THE_TEST])
        while not is_needless():
            if not any(map(repo.is_leased, ahead)):
                unless_its_turn.pop_all()
                return lease
            reader.rest()
            time.sleep(_PAUSE)
    return None


def _join(repo: Repo, holder: str, subjects: Sequence[str]) -> list[str]:
    """Adds a lease to the queue for each subject, and returns those ahead of it, the nearest first."""
    database = repo.database
    ahead = []
    with database.transaction():
        for (lease,) in database.read("SELECT DISTINCT lease FROM landing_queue"):
            if not repo.is_leased(lease):
                database.write("DELETE FROM landing_queue WHERE lease = ?", lease)
        for subject in subjects:
            query = "SELECT lease FROM landing_queue WHERE subject = ? ORDER BY position DESC"
            ahead += [lease for (lease,) in database.read(query, subject)]
            database.write(
                "INSERT INTO landing_queue (lease, subject) VALUES (?, ?)", holder, subject
            )
    return list(dict.fromkeys(ahead))


class Hold:
    """The merge queue and some worktrees, held together."""

    def __init__(self, repo: Repo, selected: Sequence[Worktree]) -> None:
        self._repo = repo
        self._selected = selected
        self.worktrees: list[Worktree] = []
        """The worktrees as they were when the hold began, less those that had been removed."""

    def __enter__(self) -> Hold:
        self.worktrees = self._take()
        return self

    def __exit__(self, *error: object) -> None:
        self._locks.close()

    @contextmanager
    def released(self) -> Iterator[None]:
        """Lets go during a test. Raises ChangedMeanwhile if a command has changed a worktree by then.

        An edit of its files is no such change: it is not part of the work that was read.
        """
        before = list(map(_standing, self.worktrees))
        self._locks.close()
        try:
            yield
        finally:
            now = self._take()
        if list(map(_standing, now)) != before:
            raise ChangedMeanwhile("a worktree has changed meanwhile", [])

    def _take(self) -> list[Worktree]:
        with ExitStack() as taken:
            taken.enter_context(turn(self._repo))
            present = {
                each.id: taken.enter_context(locking.if_present(each))
                for each in sorted(self._selected, key=lambda each: each.key)
            }
            self._locks = taken.pop_all()
        return list(filter(None, (present[each.id] for each in self._selected)))


def _standing(worktree: Worktree) -> object:
    """A worktree's HEAD, any paused merge, and its record less what says nothing of its work."""
    aside = {
        "used": 0,
        "pull_request": None,
        "landing_failure": None,
        "landing_must_stop": False,
        "pause": None,
    }
    record = worktree.record._replace(run=Run(worktree.run.id, ending=worktree.run.ending), **aside)
    head = files.read_line(worktree.admin / "HEAD")
    tip = worktree.repo.git.ids(worktree.ref)
    return record, head, tip, files.signature(worktree.admin / "MERGE_HEAD")
