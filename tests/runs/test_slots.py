"""Which queued runs may start."""

from git_agent_wt.runs import slots
from git_agent_wt.state.runs import Batch, Run


def agent(name, since=0, stage="queued", **fields):
    return Run(name, None, stage, since=since, **{"is_an_agent": True, "wants_slot": True} | fields)


def admitted(jobs, *runs):
    return [name for name in slots.admitted(runs, jobs) if name in waiting(runs)]


def waiting(runs):
    return {run.id for run in runs if run.stage == "queued"}


def test_the_oldest_get_the_free_slots():
    runs = [agent("c", 3), agent("a", 1), agent("b", 2), agent("busy", stage="started")]
    assert [admitted(jobs, *runs) for jobs in (1, 3, 0)] == [[], ["a", "b"], ["a", "b", "c"]]


def test_one_that_waits_for_something_else_holds_nobody_up():
    batch = Batch("j", 1)
    runs = [
        agent("after", wants_slot=False),
        agent("j1", 1, batch=batch),
        agent("j2", 2, batch=batch),
    ]
    assert admitted(2, *runs, agent("later", 3)) == ["j1", "later"]


def test_a_plain_command_needs_no_slot():
    assert admitted(1, agent("busy", stage="started"), agent("plain", is_an_agent=False)) == [
        "plain"
    ]


def test_an_agent_lends_its_slot_to_one_at_a_time():
    runs = [agent("boss", stage="started"), agent("other", 1)]
    asked = [agent("first", 2, lender="boss"), agent("second", 3, lender="boss")]
    assert admitted(1, *runs, *asked) == ["first"]
    assert admitted(3, *runs, *asked) == ["other", "first", "second"]


def test_a_borrowed_slot_stays_taken_when_its_lender_ends():
    assert admitted(1, agent("borrower", stage="started", lender="gone"), agent("next")) == []
