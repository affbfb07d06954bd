"""`merge --test`, and what may happen while it runs."""

import os
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually


@pytest.mark.variant
def test_the_target_is_looked_at_again_after_the_test(repo):
    repo.enter("w", "echo agent >a.txt")
    editing = 'echo mine >"$AGENTWT_MAIN/a.txt"'
    assert repo.json("merge w --test", editing, status=4)["conflicts"] == ["a.txt"]
    assert repo.sh("cat a.txt; git checkout -q a.txt; git switch -qc other") == "mine"
    moving = """echo >>~/runs; cd "$AGENTWT_MAIN"; git switch -q main
    test -e late || { touch late; git add late; git commit -qm late; }"""
    repo.wt("merge w --test", moving)
    assert repo.sh("cat a.txt late; git status -s; grep -c '' ~/runs") == "agent\n2"


@pytest.mark.slow
def test_what_a_failed_test_wrote_can_be_restored(repo):
    repo.sh("git branch release")
    repo.enter("w", "touch new")
    error = repo.error("merge w --into release --test 'echo why >report; false'", status=4)
    syncing, restoring = error["hint"].split("\n")
    assert syncing.endswith("sync w --from release")
    assert repo.sh(f'cat "$({restoring.partition(":")[2]})/report"') == "why"


@pytest.mark.variant
def test_the_checkout_of_a_killed_test_is_swept(repo, home):
    repo.enter("w", "touch new")
    merging = repo.start("merge w --test", f"touch report ~/busy; {UNTIL_GO}")
    eventually((home / "busy").exists)
    os.killpg(merging.pid, signal.SIGKILL)
    repo.go()
    merging.communicate()
    eventually(lambda: repo.wt("gc") and not repo.git("branch", "--list", "*merge-test*"))
    assert repo.folder().exists()
