"""A confined run writes to its own worktree alone."""

import os

from tests.runs.test_outside_changes import OUTSIDE_WRITES
from tests.scratch import executable, require


def test_confine_stops_each_outside_write_while_git_works(repo):
    require("bwrap", "--dev-bind", "/", "/", "true")
    repo.sh("echo mine >a.txt")
    repo.wt("enter other")
    before = repo.checkout(), repo.checkout(repo.folder("other"))
    writes = "".join(
        f"if ({each}); then exit 9; fi\n"
        for each in [
            *OUTSIDE_WRITES,
            "echo x >../other/a.txt",
            "git update-ref refs/heads/main HEAD",
        ]
    )
    reply = repo.agent(
        f"commit a.txt agent; {writes} git branch tmp; git branch -D tmp", "--name w --confine"
    )
    assert (reply["warnings"], reply["worktree"]["changes"]) == ([], {"commits": 1, "files": 1})
    assert (repo.checkout(), repo.checkout(repo.folder("other"))) == before
    repo.wt("run --confine -- no-such-program", status=127)


def test_it_refuses_rather_than_run_unconfined(repo, home):
    broken = executable(home / "bin/bwrap", "echo no namespaces >&2; exit 1")
    env = {"PATH": f"{broken.parent}:{os.environ['PATH']}"}
    assert (
        repo.error("run --confine -- touch", home / "ran", status=125, env=env)["code"]
        == "cannot-confine"
    )
    assert (repo.traces(), (home / "ran").exists()) == ([], False)
