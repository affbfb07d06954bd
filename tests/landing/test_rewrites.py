"""A worktree's own changes, after its target or its agent has rewritten what they share."""

import pytest

DROP_LATEST = "git tag dropped; git reset -q --hard HEAD^"


@pytest.mark.parametrize("concluding", ["git commit -qa --no-edit", "git agentwt commit -m Done"])
def test_a_conflict_with_a_dropped_commit_is_resolved_once(repo, concluding):
    repo.sh("commit a.txt doomed")
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh(DROP_LATEST)
    repo.wt("sync w", status=4)
    repo.sh(f"echo resolved >a.txt; {concluding}", cwd=folder)
    repo.wt("merge w")
    assert repo.sh("cat a.txt") == "resolved"


@pytest.mark.parametrize("command", ["merge w", "sync w"])
def test_a_commit_that_was_dropped_and_put_back_stays(repo, command):
    repo.sh("commit back.txt back")
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh(DROP_LATEST)
    repo.wt("sync w")
    repo.git("reset", "--hard", "dropped")
    repo.wt(command)
    assert repo.sh("cat a.txt back.txt", cwd=folder if "sync" in command else None) == "agent\nback"


def test_a_dropped_file_that_the_agent_keeps_in_a_conflict_is_its_own(repo):
    repo.sh("commit kept.txt kept")
    folder = repo.enter("w", "commit kept.txt agent")
    repo.sh(DROP_LATEST)
    repo.wt("sync w", status=4)
    repo.sh("echo kept >kept.txt; git add kept.txt", cwd=folder)
    repo.wt("merge w")
    assert repo.sh("cat kept.txt") == "kept"


@pytest.mark.parametrize("message", ["--no-edit", "-m reworded"])
def test_a_file_of_an_amended_base_can_be_deleted(repo, message):
    repo.sh("commit old.txt old")
    amending = f"echo agent >a.txt; git commit -qa --amend {message}"
    repo.enter("w", f"{amending}; git rm -q old.txt; git commit -qm gone")
    repo.wt("merge w")
    assert repo.sh("cat a.txt; git ls-files old.txt") == "agent"


def test_a_dropped_commit_goes_though_the_agent_has_amended_it(repo):
    repo.sh("commit doomed.txt doomed")
    folder = repo.enter("w", "echo agent >a.txt; git commit -qa --amend --no-edit")
    repo.sh(DROP_LATEST)
    repo.wt("sync w")
    assert repo.sh("cat a.txt; git ls-files doomed.txt", cwd=folder) == "agent"


def test_carried_work_stays_in_a_sync_after_a_landing(repo):
    repo.sh("echo draft >notes")
    folder = repo.enter("w", "commit landed.txt landed", "--carry")
    repo.wt("merge w --keep")
    repo.sh("git rm -q landed.txt; git commit -qm gone")
    repo.wt("sync w")
    assert repo.git("ls-files", "notes", "landed.txt", cwd=folder) == "notes"
    assert repo.wt("diff w --name-only").out == ""
