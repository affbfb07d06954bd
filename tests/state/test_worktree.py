"""The transitions of a worktree's record."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import runs, tables
from git_agent_wt.state.records import Claim
from git_agent_wt.state.runs import Outcome, Run
from git_agent_wt.state.worktree import Worktree
from tests.records import opened, store

PASSED = runs.TestResult("make check", True, [])

OLD, NEW = "a" * 40, "b" * 40


def unfinished(repo):
    return [record.name for record in tables.unfinished(repo.database)]


def stacked_on(worktree):
    return Worktree(worktree.repo, worktree.record._replace(id="agentwt-0", target="release"))


TRANSITIONS = {
    "finish": lambda w: w.finish(),
    "begin_removal": lambda w: w.begin_removal("abc"),
    "cancel_removal": lambda w: w.cancel_removal(),
    "relocate": lambda w: w.relocate(w.repo.home / "moved/w"),
    "resume": lambda w: w.resume(Claim("bob", Run("abc", ["true"]))),
    "keep": lambda w: w.keep(),
    "disown": lambda w: w.disown(),
    "preserve": lambda w: w.preserve(),
    "activate": lambda w: w.activate(),
    "owe_setup": lambda w: w.owe_setup(),
    "finish_setup": lambda w: w.finish_setup(),
    "start_run": lambda w: w.start_run(5),
    "finish_run": lambda w: w.finish_run(Outcome("failed", 1), 2, 3),
    "note_test": lambda w: w.note_test(PASSED),
    "note_landing": lambda w: w.note_landing(OLD, NEW),
    "note_sync": lambda w: w.note_sync(OLD, NEW, None),
    "outlive": lambda w: w.outlive(stacked_on(w), None, ()),
}


@pytest.fixture
def ours(repo):
    return opened(repo.path)


def test_no_transition_brings_back_a_worktree_that_is_gone(ours):
    stale = store(ours, "w")
    stale.delete()
    for name, transition in TRANSITIONS.items():
        with pytest.raises(AgentwtError, match="worktree 'w' was removed"):
            transition(stale)
        assert Worktree.load(ours, "w") is None, name


def test_no_transition_reaches_a_later_worktree_of_the_same_name(ours):
    stale = store(ours, "w")
    successor = store(ours, "w")
    for name, transition in TRANSITIONS.items():
        with pytest.raises(AgentwtError) as error:
            transition(stale)
        assert error.value.code == "not-found", name
        assert successor.is_current(), name


def test_touching_one_that_is_gone_does_nothing(ours):
    stale = store(ours, "w")
    stale.delete()
    stale.touch()
    assert Worktree.load_all(ours) == []


def test_no_transition_undoes_another_callers_change(ours):
    for name, transition in TRANSITIONS.items():
        stale = store(ours, "w", run=Run("def"))
        other = stale.reloaded()
        other.keep()
        TRANSITIONS["outlive"](other)
        other.note_test(PASSED)
        transition(stale)
        stored = stale.reloaded()
        assert (stored.record.keep, stored.target, stored.test) == (True, "release", PASSED), name
        assert stale.is_current(), name


def test_transitions_at_the_same_time_all_count(ours):
    first = store(ours, "w", run=Run("abc"))
    names = ["keep", "owe_setup", "start_run", "note_test", "note_landing", "outlive"]

    def change(name):
        TRANSITIONS[name](Worktree(ours, first.record))

    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(change, names))
    stored = first.reloaded().record
    assert stored == first.record._replace(
        keep=True,
        owes_setup=True,
        run=Run("abc", started=5),
        test=PASSED,
        landings=[(OLD, NEW)],
        former_parents=["agentwt-0"],
        former_tips=[],
        target="release",
        used=stored.used,
    )


def test_a_new_run_forgets_the_last_ones_result_but_not_keep_or_the_group(ours):
    worktree = store(ours, "w", keep=True, group="tries", run=Run("def"))
    worktree.finish_run(Outcome("failed", 9, seconds=1.5), commits=2, files=3)
    assert (worktree.run.exit_code, worktree.run.changes) == (9, (2, 3))
    worktree.resume(Claim("bob", Run("abc", ["make"])))
    record = worktree.reloaded().record
    assert (record.state, record.owner, record.run) == ("running", "bob", Run("abc", ["make"]))
    assert (record.keep, record.group) == (True, "tries")


def test_recovery_is_told_of_a_removal_until_it_is_cancelled(ours):
    worktree = store(ours, "w")
    worktree.begin_removal("abc")
    assert (worktree.record.intent, unfinished(ours)) == ("removing", ["w"])
    worktree.cancel_removal()
    assert (worktree.record.intent, worktree.record.trash_id) == (None, None)
    assert unfinished(ours) == []


def test_an_unfinished_creation_stays_one_through_a_cancelled_removal(ours):
    worktree = store(ours, "w", intent="creating")
    worktree.begin_removal("abc")
    worktree.cancel_removal()
    assert (worktree.record.intent, unfinished(ours)) == ("creating", ["w"])
