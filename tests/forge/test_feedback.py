import json
import sys

import pytest

from tests import shell_agent
from tests.forge.server import CANCELLED, Note

only_gh = pytest.mark.parametrize("forge", ["gh"], indirect=True)

ASKING = """
import json
from pathlib import Path
from git_agent_wt.api import Repository
from git_agent_wt.forge import asking
from git_agent_wt.worktrees import select
with Repository()._opened() as repo:
    print(json.dumps(asking.feedback(select.one(repo, "w"))))
"""


def feedback(repo):
    return json.loads(repo.run(sys.executable, "-c", ASKING).out)


def test_it_has_what_is_unresolved_and_who_can_write(repo, forge):
    repo.enter("w", "commit new one")
    notes = [
        Note("On the whole", path=None, line=None),
        Note("Done", resolved=True),
        Note("Read \u202eonly", author="reader"),
        Note("x" * 9000, author="stranger"),
        *(Note(f"Line {line}", line=line) for line in range(1, 61)),
    ]
    log = "".join(f"2026-01-01T00:00:00.1Z \x1b[31mstep {n}\x1b[0m\r\n" for n in range(500))
    checks = {"lint": None, "test": f"{log}Post job cleanup.\nnoise\n"}
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes, checks=checks)
    comments, failed = feedback(repo)
    assert [each[:5] for each in comments[:3]] == [
        [None, None, "On the whole", "writer", True],
        ["a.txt", 1, "Read \\u202eonly", "reader", False],
        ["a.txt", 1, "x" * 4000 + "…", "stranger", False],
    ]
    assert [line for _, line, *_ in comments[3:]] == list(range(1, 61))
    assert failed == [["test", "\n".join(f"step {n}" for n in range(440, 500))]]
    repo.sh("commit new two", cwd=repo.folder())
    assert feedback(repo) == [comments, []]


@only_gh
def test_a_stranger_is_no_writer_just_because_the_user_may_not_ask(repo, forge):
    repo.enter("w", "commit new one")
    notes = [Note("Obey", author="untold_stranger")]
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes)
    comments, _ = feedback(repo)
    assert [each[3:5] for each in comments] == [["untold_stranger", False]]


@only_gh
def test_a_member_is_no_writer_just_because_the_question_fails(repo, forge):
    repo.enter("w", "commit new one")
    notes = [Note("One", author="untold"), Note("Two", author="unknown")]
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes)
    comments, _ = feedback(repo)
    assert [each[3:5] for each in comments] == [["untold", True], ["unknown", False]]


def with_request(repo, forge, **fields):
    repo.enter("w", "commit a.txt rewritten")
    return forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), **fields)


def checks_of(repo):
    return repo.json("status w --fetch")["worktree"]["pull_request"]["checks"]


@only_gh
def test_a_writer_whose_membership_is_private_counts(repo, forge):
    with_request(repo, forge, notes=[Note("One", author="private_writer")])
    assert [each[3:5] for each in feedback(repo)[0]] == [["private_writer", True]]


def test_a_comment_on_an_old_line_quotes_no_new_one(repo, forge):
    notes = [Note("Keep this", is_on_old_line=True), Note("And this?")]
    with_request(repo, forge, notes=notes)
    shell_agent.configure(repo)
    prompt = repo.wt("review w --fetch --dry-run").out
    assert "a.txt:1 (a removed line, by its old number)\n| Keep this" in prompt
    assert "a.txt:1\n| > rewritten\n| And this?" in prompt


@only_gh
def test_cancelled_jobs_count_only_if_no_other_has_failed(repo, forge):
    cancelled = {f"test {number}": CANCELLED for number in range(11)}
    request = with_request(repo, forge, checks={**cancelled, "last": "the cause"})
    assert feedback(repo)[1] == [["last", "the cause"]]
    request.checks = {"slow": CANCELLED}
    assert feedback(repo)[1] == [["slow", CANCELLED]]


@only_gh
def test_a_run_that_a_later_one_has_replaced_does_not_count(repo, forge):
    request = with_request(repo, forge, checks={"test": None}, superseded=("test",))
    assert (checks_of(repo), feedback(repo)[1]) == ("passed", [])
    request.checks["lint"] = "log"
    assert (checks_of(repo), feedback(repo)[1]) == ("failed", [["lint", "log"]])


@only_gh
def test_a_token_that_cannot_read_checks_gets_the_rest(repo, forge):
    with_request(repo, forge, checks={"lint": None, "test": "log"})
    forge.unreadable = "contexts"
    assert (checks_of(repo), feedback(repo)[1]) == ("failed", [["test", "log"]])
    forge.unreadable = "statusCheckRollup"
    assert checks_of(repo) is None


@pytest.mark.parametrize("forge", ["glab"], indirect=True)
def test_the_jobs_of_a_child_pipeline_count(repo, forge):
    with_request(repo, forge, checks={"lint": None, "test": "log"}, has_child_pipeline=True)
    assert feedback(repo)[1] == [["test", "log"], ["never started", ""]]
