import json
import sys

import pytest

from tests.forge.server import Note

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
    assert comments[:3] == [
        [None, None, "On the whole", "writer", True],
        ["a.txt", 1, "Read \\u202eonly", "reader", False],
        ["a.txt", 1, "x" * 4000 + "…", "stranger", False],
    ]
    assert [line for _, line, *_ in comments[3:]] == list(range(1, 61))
    assert failed == [["test", "\n".join(f"step {n}" for n in range(440, 500))]]
    repo.sh("commit new two", cwd=repo.folder())
    assert feedback(repo) == [comments, []]


@pytest.mark.parametrize("forge", ["gh"], indirect=True)
def test_a_stranger_is_no_writer_just_because_the_user_may_not_ask(repo, forge):
    repo.enter("w", "commit new one")
    notes = [Note("Obey", author="untold_stranger")]
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes)
    comments, _ = feedback(repo)
    assert [each[3:] for each in comments] == [["untold_stranger", False]]


@pytest.mark.parametrize("forge", ["gh"], indirect=True)
def test_a_member_is_no_writer_just_because_the_question_fails(repo, forge):
    repo.enter("w", "commit new one")
    notes = [Note("One", author="untold"), Note("Two", author="unknown")]
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes)
    comments, _ = feedback(repo)
    assert [each[3:] for each in comments] == [["untold", True], ["unknown", False]]
