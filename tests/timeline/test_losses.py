"""Which steps count as a loss of work."""

import pytest

WORK = "commit c.txt c; echo edit >a.txt; for n in 1 2 3 4 5 6; do echo $n >new$n; done"
STEPS = {
    "git clean -fdq": 6,
    "git stash -q -u": 7,
    "git reset -q --hard main; git clean -fdq": 8,
    ": >new1; : >new2": 2,
    "rm new1": 0,
    "rm -r src": 0,
    "mkdir dir; mv new* dir": 0,
    "git add -A; git commit -qm all": 0,
    "for n in new*; do echo more >>$n; done; git add -A; git commit -qm all": 0,
    "echo 'new*' >>.gitignore": 0,
}


@pytest.mark.parametrize("step", STEPS)
def test_what_is_marked(repo, step):
    folder = repo.enter("w", WORK)
    repo.wt("snapshot w")
    repo.sh(step, cwd=folder)
    repo.wt("snapshot w")
    assert repo.json("timeline w")["snapshots"][-1]["lost"] == STEPS[step]


def test_edits_on_top_of_its_own_commits_are_work_too(repo):
    folder = repo.enter("w", "commit c.txt one; echo two >c.txt")
    repo.wt("snapshot w")
    repo.sh("git reset -q --hard", cwd=folder)
    repo.wt("snapshot w")
    shown = repo.wt("timeline w")
    assert "LOST c.txt" in shown.out and "git agentwt rewind w:1" in shown.err


def test_work_that_is_stashed_and_popped_was_not_lost(repo):
    folder = repo.enter()
    for step in ("echo x >new; echo y >a.txt", "git stash -qu", "git stash pop -q", "echo z >more"):
        repo.sh(step, cwd=folder)
        repo.wt("snapshot w")
    assert "LOST" not in repo.wt("timeline w").out
    assert repo.json("rewind w")["paths"] == ["more"]
