import pytest

from tests.scratch import BUMP, SUBMODULE


def test_sync_leaves_a_conflict_for_an_agent(repo):
    repo.agent("echo agent >a.txt")
    repo.sh("commit a.txt mine; commit b.txt more")
    assert "git agentwt sync w" in repo.error("merge w", status=4)["hint"]
    assert repo.json("sync w", status=4)["conflicts"] == ["a.txt"]
    assert "conflict in a.txt" in repo.wt("status w").out
    assert repo.json("merge w", status=4)["conflicts"] == ["a.txt"]
    repo.agent("echo both >a.txt", "--name w --resume")
    assert repo.wt("diff w --name-only").out == "a.txt\n"
    assert repo.json("merge w")["results"][0]["outcome"] == "removed"
    assert repo.sh("cat a.txt b.txt; git log -1 --format=%s main^") == "both\nmore\nmore"


def test_sync_never_overwrites_an_ignored_file(repo):
    folder = repo.enter("w", "echo mine >.env")
    repo.sh("commit .env theirs")
    assert repo.json("sync w", status=4)["conflicts"] == [".env"]
    assert (folder / ".env").read_text() == "mine\n"


def test_commit_records_pending_work(repo):
    folder = repo.enter("w", "echo x >a.txt; echo x >new")
    assert repo.json("commit w -m Work")["files"] == 2
    assert repo.sh("git status -s; git log -1 --format=%s", cwd=folder) == "Work"
    assert repo.json("commit w -m Again")["commit"] is None


def test_sync_finds_no_conflict_in_what_was_carried(repo):
    repo.sh("echo draft >a.txt; seq 9 >notes")
    repo.agent("echo agent >>notes", "--name w --carry")
    repo.sh("git add notes; commit a.txt final")
    repo.wt("sync w")
    assert repo.wt("diff w --name-only").out == "notes\n"
    repo.wt("merge w")
    assert repo.sh("cat a.txt; tail -2 notes") == "final\n9\nagent"


# What the agent does, and what the user does.
UNMARKED = {
    "not merged by lines": (
        "commit a.txt agent",
        "mkdir -p .git/info; echo 'a.txt -merge' >.git/info/attributes; commit a.txt mine",
    ),
    "edited and deleted": ("commit a.txt agent", "git rm -q a.txt; git commit -qm gone"),
    "two links": ("ln -s a.txt link", "ln -s b.txt link; git add link; git commit -qm link"),
    "two renames": ("git mv a.txt one", "git mv a.txt two; git commit -qm two"),
}


@pytest.mark.parametrize("case", UNMARKED)
def test_a_conflict_without_markers_is_not_taken_for_resolved(repo, case):
    repo.enter("w", UNMARKED[case][0])
    repo.sh(UNMARKED[case][1])
    repo.wt("sync w", status=4)
    repo.sh(repo.error("merge w", status=4)["hint"].rpartition("as they are:")[2])
    assert repo.json("merge w")["results"][0]["outcome"] == "removed"


def test_commit_says_that_a_push_would_publish_what_was_carried(repo):
    repo.sh("echo secret >notes")
    repo.enter("w", "echo x >a.txt", "--carry")
    assert repo.json("commit w -m Work")["warnings"][0].endswith("publish it: notes")


def test_sync_moves_a_submodule_from_local_objects(repo):
    repo.sh(SUBMODULE)
    repo.enter("w", "echo x >new")
    repo.sh(BUMP + "mv ~/lib ~/unreachable")
    repo.wt("sync w")
    assert repo.wt("diff w --name-only").out == "new\n"
    assert repo.json("merge w")["results"][0]["outcome"] == "removed"


def test_setups_edit_gives_way_to_a_sync(repo):
    repo.git("config", "agentwt.setup", "echo installed >>b.txt")
    folder = repo.enter("w", "echo x >new")
    repo.sh("commit b.txt newer")
    repo.wt("sync w")
    assert repo.sh("cat b.txt new; git status -s", cwd=folder) == "newer\nx"


def test_sync_can_rebase_take_another_source_and_name_its_commit(repo):
    folder = repo.enter("w", "commit a.txt one; touch new")
    repo.sh("commit c.txt later; git switch -qc side; commit d.txt side; git switch -q main")
    assert "committed 1 uncommitted file (new: new)" in repo.wt("sync w --rebase -m Two").err
    assert repo.git("log", "--format=%s", cwd=folder).split() == ["Two", "one", "later", "first"]
    assert repo.json("sync w --from side -m Joined")["source"] == "side"
    assert repo.sh("git log -1 --format=%s; cat d.txt", cwd=folder) == "Joined\nside"
    assert repo.json("merge w")["files"] == 2


def test_what_the_target_has_dropped_goes_from_the_worktree(repo):
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh("commit leak secret")
    repo.wt("sync w")
    repo.sh("git reset -q --hard HEAD^; commit c.txt instead")
    repo.wt("sync w")
    assert not (folder / "leak").exists()
    repo.wt("merge w")
    assert repo.git("log", "--format=%s").split() == ["agent", "instead", "first"]


def test_in_a_shallow_clone_the_reflog_serves_or_else_the_hint(repo, home):
    clone = home / "clone"
    repo.sh('git clone -q "file://$PWD" ~/clone; commit a.txt two; commit a.txt three')
    repo.wt("enter w", cwd=clone)
    repo.sh("touch .agentwt/w/new; git pull -q; git fetch -q --depth 1", cwd=clone)
    assert repo.json("sync w", cwd=clone)["files"] == 1
    repo.sh("git agentwt undo; git reflog expire --expire=now --all", cwd=clone)
    repo.sh(repo.error("sync w", cwd=clone)["hint"].partition(":")[2], cwd=clone)
    assert repo.json("sync w", cwd=clone)["files"] == 1
