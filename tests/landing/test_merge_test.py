"""`merge --test`, and what may happen while it runs."""

import os
import signal

from tests.scratch import UNTIL_GO, eventually, git_shim


def test_the_target_is_looked_at_again_after_the_test(repo):
    repo.enter("w", "echo agent >a.txt")
    editing = 'echo mine >"$AGENTWT_MAIN/a.txt"'
    assert repo.json("merge w --test", editing, status=4)["conflicts"] == ["a.txt"]
    assert repo.sh("cat a.txt; git checkout -q a.txt; git switch -qc other") == "mine"
    moving = """echo >>~/runs; cd "$AGENTWT_MAIN"; git switch -q main
    test -e late || { touch late; git add late; git commit -qm late; }"""
    repo.wt("merge w --test", moving)
    assert repo.sh("cat a.txt late; git status -s; grep -c '' ~/runs") == "agent\n2"


def test_what_a_failed_test_wrote_can_be_restored(repo):
    repo.sh("git branch release")
    repo.enter("w", "touch new")
    error = repo.error("merge w --into release --test 'echo why >report; false'", status=4)
    syncing, restoring = error["hint"].split("\n")
    assert syncing.endswith("sync w --from release")
    assert repo.sh(f'cat "$({restoring.partition(":")[2]})/report"') == "why"


def test_the_checkout_of_a_killed_test_is_swept(repo, home):
    repo.enter("w", "touch new")
    merging = repo.start("merge w --test", f"touch report ~/busy; {UNTIL_GO}")
    eventually((home / "busy").exists)
    os.killpg(merging.pid, signal.SIGKILL)
    repo.go()
    merging.communicate()
    eventually(lambda: repo.wt("gc") and not repo.git("branch", "--list", "*merge-test*"))
    assert repo.folder().exists()


def test_no_command_waits_for_a_test(repo, home):
    repo.enter("w", "touch new")
    repo.enter("other", "touch other")
    merging = repo.start("merge w --test", f"echo >>~/runs; {UNTIL_GO}")
    eventually((home / "runs").exists)
    for line in ("merge other", "undo --dry-run", "commit w -m meanwhile"):
        repo.wt(line, timeout=30)
    repo.go()
    assert merging.wait() == 0, merging.communicate()
    assert repo.sh("ls new other; grep -c '' ~/runs").split() == ["new", "other", "2"]


def test_a_commit_made_during_the_test_is_tested_too(repo):
    folder = repo.enter("w", "commit new x")
    late = f"test -e late || (cd {folder}; touch late; git add late; git commit -qm late)"
    error = repo.error("merge w --test", f"{late}; test ! -e late", status=4)
    assert error["code"] == "test-failed" and not (repo.path / "new").exists()


def test_a_worktree_removed_during_the_test_does_not_land(repo):
    repo.enter("w", "commit new x")
    error = repo.error("merge w --test", 'git -C "$AGENTWT_MAIN" agentwt rm -f w')
    assert error["code"] == "not-found" and not (repo.path / "new").exists()


def test_what_a_hook_rewrites_is_tested_again(repo):
    repo.enter("w", "touch new")
    repo.hook("pre-commit", "echo $$ >stamp; git add stamp")
    assert repo.error("merge w --test 'test ! -e stamp'", status=4)["code"] == "test-failed"
    repo.wt("merge w --test", "cat stamp >~/tested")
    assert repo.sh("cat stamp") == repo.sh("cat ~/tested")


def test_a_merge_among_many_makes_few_calls_of_git(repo, home):
    for number in range(20):
        repo.enter(f"w{number}", f"commit f{number} x; touch new{number}")
    repo.sh("commit c.txt later")
    repo.wt("merge w0", env=git_shim(repo, "echo >>~/calls"))
    assert len((home / "calls").read_text()) <= 40


def test_the_test_has_the_time_limit_of_land(repo):
    repo.enter("w", "touch new")
    repo.git("config", "agentwt.testTimeout", "1s")
    error = repo.error("merge w --test", UNTIL_GO, status=4)
    assert error["code"] == "test-failed" and "took longer than 1 seconds" in error["message"]


def test_one_run_decides_and_no_pass_is_remembered(repo):
    repo.enter("w", "touch new")
    test = "echo >>~/runs; test ! -e ~/broken || no-such-program"
    repo.wt("merge w --dry-run --test", test)
    repo.sh("touch ~/broken")
    assert repo.error("merge w --test", test, status=4)["code"] == "test-failed"
    assert repo.sh("grep -c '' ~/runs") == "2"
