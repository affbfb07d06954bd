"""A worktree's row outlives its files, and in the end forgets."""

import pytest

from tests.forked import Forked

SECRET = "a-private-prompt"


@pytest.fixture(autouse=True)
def agent(repo):
    """A prompt is shell code."""
    repo.sh("git config agentwt.agent own; git config agentwt.own.command 'sh -s'")
    repo.git("config", "agentwt.test", "true")


def waiting(repo):
    return [each["name"] for each in repo.json("list")["waiting"]]


def ask_a_question(repo):
    repo.each("ask --name q --detach 'echo Which one?'", "wait q")


def test_emptying_the_trash_ends_no_conversation(repo):
    ask_a_question(repo)
    repo.each("gc", "trash --empty -f")
    assert waiting(repo) == ["q"]
    repo.wt("ask --name q 'touch that'")
    assert "Which one?" in repo.wt("logs q").out


def test_undo_takes_back_the_rm_of_a_question_and_nothing_else(repo):
    repo.each("ask --name w 'touch made'", "land w")
    ask_a_question(repo)
    repo.each("gc", "rm q")
    undo = repo.json("undo")
    assert (undo["restored"], waiting(repo)) == (["q"], ["q"]) and (repo.path / "made").exists()
    assert repo.json("undo", undo["operation"])["removed"] == ["q"]
    assert waiting(repo) == []


def test_a_loser_stays_a_rival_when_its_winner_is_forgotten(repo):
    repo.each("ask -n 2 --name try 'touch $AGENTWT_NAME'", "land try-1", "trash --empty -f")
    (landing,) = repo.json("land --all")["landings"]
    assert (landing["name"], landing["why"]) == ("try-2", "it is a rival of try-1")


def test_a_forgotten_winner_is_no_rival_of_later_work_in_a_group_of_that_name(repo):
    repo.each("run --name a --group g -- touch a", "land a", "trash --empty -f")
    repo.each("run --name b --group g -- touch b", "land --all")
    assert (repo.path / "b").exists()


@pytest.mark.parametrize("how", ["trash --empty -f", "gc"])
def test_a_finished_row_forgets_all_but_that_its_task_has_landed(repo, how):
    task = f"touch made; echo Made # {SECRET}"
    repo.wt("ask --name w", task)
    repo.each("merge w -m Made", "gc")
    assert SECRET in repo.wt("logs w").out
    repo.git("config", "agentwt.trashDays", "0" if how == "gc" else "14")
    repo.wt(how)
    assert repo.sh(f"grep -rl {SECRET} .git/agentwt || true") == ""
    assert repo.error("logs w")["code"] == "not-found"
    again = repo.json("ask --dry-run --tasks -", input=task)
    assert "started before" in again["warnings"][0]


def test_what_waits_for_a_landing_sees_it_though_the_trash_is_emptied(repo):
    repo.each("ask --name w 'touch made'", "enter other")
    repo.wt("run --detach --name next --after other --after w -- cp made copy")
    repo.sh("touch other", cwd=repo.folder("other"))
    repo.each("land w", "trash --empty -f", "land other", "wait next")
    assert (repo.folder("next") / "copy").exists()


def test_a_row_remembers_while_its_entry_stays(repo, spawn):
    """A process that stands in an entry keeps it from expiring."""
    repo.each("ask --name w 'touch made'", "rm w -f")
    repo.settle()
    spawn("echo; exec sleep 600", *repo.state.glob("trash/*/tree"))
    repo.sh("git -c agentwt.trashDays=0 agentwt gc")
    repo.wt("restore w")
    assert repo.json("status w")["worktree"]["title"] == "touch made"


def test_a_copy_of_the_repository_lets_go_of_the_originals_worktrees(repo, home):
    repo.git("config", "agentwt.root", str(home / "root"))
    folder = repo.enter("w", "touch work")
    repo.settle()
    repo.sh("cp -a . ~/copy")
    copy = Forked(home / "copy")
    (problem,) = [
        each for each in copy.json("doctor", status=1)["problems"] if "copy" in each["message"]
    ]
    copy.sh(problem["fix"])
    assert (copy.states(), repo.states()) == ({}, {"w": "active"}) and (folder / "work").exists()
