import pytest

from git_agent_wt import Repository
from tests.scratch import SUBMODULE, kinds, picture


def test_paths_leave_the_rest_alone(repo):
    folder = repo.enter("w", "echo one | tee a.txt src/x >src/y")
    repo.wt("snapshot w")
    repo.sh("echo two | tee a.txt src/x >src/y; git add -A", cwd=folder)
    before = repo.checkout(folder)
    assert repo.json("rewind w:1 --dry-run")["files"] == 3
    assert repo.error("rewind w:1 -- src nope")["code"] == "not-found"
    assert repo.error("rewind w:1 -- ../out", status=2)["code"] == "usage"
    assert repo.checkout(folder) == before
    repo.wt("rewind :1 -- x", cwd=folder / "src")
    assert repo.sh("cat a.txt src/x src/y; git show :src/x", cwd=folder).split() == [
        "two",
        "one",
        "two",
        "two",
    ]


def test_when(repo):
    repo.enter("w", "echo one >new")
    repo.wt("snapshot w")
    repo.sh("echo two >new", cwd=repo.folder())
    assert repo.json("rewind w:0s")["snapshot"] == 1
    reply = repo.json("rewind w")
    assert (reply["chosen"], (repo.folder() / "new").read_text()) == ("previous", "two\n")
    assert repo.error("rewind w:1h")["code"] == repo.error("rewind w:99")["code"] == "not-found"
    assert repo.error("rewind w:soon", status=2)["code"] == "usage"


def test_an_emptied_gitignore_makes_it_delete_nothing(repo):
    folder = repo.enter("w", "echo secret >.env; echo x >new")
    repo.wt("snapshot w")
    repo.sh("rm .gitignore new; mkdir build; echo later >build/out; echo y >junk", cwd=folder)
    assert repo.json("rewind w:1")["paths"] == [".gitignore", "junk", "new"]
    assert repo.sh("cat .env build/out", cwd=folder) == "secret\nlater"


def test_a_widened_gitignore_makes_it_miss_nothing(repo):
    folder = repo.enter("w", "echo good >new")
    repo.wt("snapshot w")
    repo.sh("echo '*' >.gitignore; echo bad >new; echo kept >ignored", cwd=folder)
    repo.wt("rewind w:1")
    assert repo.sh("cat new ignored", cwd=folder) == "good\nkept"
    repo.wt("undo w")
    assert (folder / "new").read_text() == "bad\n"


def test_files_and_folders_change_places_unless_an_ignored_file_is_in_the_way(repo):
    folder = repo.enter("w", "echo file >x")
    before = picture(folder)
    repo.wt("snapshot w")
    repo.sh("rm -r x src; mkdir x; echo in >x/in; echo s >x/.env; ln -s ~ src", cwd=folder)
    assert repo.json("rewind w:1", status=4)["conflicts"] == ["x"]
    (folder / "x/.env").unlink()
    repo.wt("rewind w:1")
    assert picture(folder) == before and not (repo.home / "long.txt").exists()


@pytest.mark.parametrize(
    "away", ["git switch -qc other", "git switch -q --detach", "git switch -q --orphan new"]
)
def test_head_goes_back_to_its_branch_and_no_other_branch_moves(repo, away):
    folder = repo.enter("w", "commit c.txt good")
    repo.wt("snapshot w")
    repo.sh(f"git reset -q --hard main; {away}; commit d.txt bad", cwd=folder)
    there = repo.sh("git rev-parse HEAD --symbolic-full-name HEAD", cwd=folder)
    repo.wt("rewind w:1")
    assert repo.sh("git status -sb; git log -1 --format=%s", cwd=folder) == "## worktree-w\ngood"
    repo.wt("undo w")
    assert (
        repo.sh("git rev-parse HEAD --symbolic-full-name HEAD; git status -s", cwd=folder) == there
    )


def test_a_branch_that_is_not_its_own_is_never_moved_back(repo):
    folder = repo.enter("w", "git switch -qc other; commit c.txt then")
    repo.wt("snapshot w")
    repo.sh("commit c.txt since; git switch -q worktree-w", cwd=folder)
    repo.wt("rewind w:1")
    assert repo.sh("cat c.txt; git show other:c.txt", cwd=folder) == "then\nsince"


def test_a_paused_merge_goes_and_comes_back(repo):
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh("commit a.txt mine")
    repo.wt("sync w", status=4)
    repo.wt("rewind w:1")
    assert repo.sh("git status -s; fails git rev-parse -q --verify MERGE_HEAD", cwd=folder) == ""
    repo.wt("rewind w:2")
    assert (
        repo.sh("git status -s; git log -1 --format=%s MERGE_HEAD", cwd=folder) == "UU a.txt\nmine"
    )


def test_a_snapshot_of_a_paused_rebase_comes_back_detached_and_says_so(repo):
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh("commit a.txt mine")
    repo.sh("fails git rebase main; echo resolved >a.txt", cwd=folder)
    repo.wt("snapshot w")
    assert kinds(repo.json("rewind w:0", status=3)) == {"in-progress"}
    repo.git("rebase", "--abort", cwd=folder)
    assert "detached" in repo.json("rewind w:1")["warnings"][0]
    assert (folder / "a.txt").read_text() == "resolved\n"


def test_a_deleted_git_file_stops_neither_snapshots_nor_a_rewind(repo):
    folder = repo.enter("w", "rm .git; echo x >new")
    repo.wt("snapshot w")
    repo.sh("find . -mindepth 1 -delete", cwd=folder)
    repo.wt("rewind w")
    assert repo.git("status", "-sb", cwd=folder) == "## worktree-w\n?? new"


def test_read_only_folders_are_written_in_and_stay_so(repo):
    folder = repo.enter("w", "echo good >src/new; chmod 555 src")
    before = picture(folder)
    repo.wt("snapshot w")
    repo.sh("chmod 755 src; echo bad | tee src/new >src/junk; chmod 555 src", cwd=folder)
    repo.wt("rewind w:1")
    assert picture(folder) == before


def test_what_a_snapshot_could_not_hold_is_named_and_left_alone(repo):
    repo.sh(SUBMODULE)
    folder = repo.enter("w", "echo work >lib/new; git init -q inner; echo x >inner/x")
    assert "inner/, lib/" in repo.json("snapshot w")["warnings"][0]
    repo.sh("rm -rf inner/.git lib/new", cwd=folder)
    reply = repo.json("rewind w:1")
    assert reply["paths"] == [] and "inner/, lib/" in reply["warnings"][0]


def test_a_damaged_copy_is_never_written(repo):
    folder = repo.enter("w", "echo one >new")
    repo.wt("snapshot w")
    (copy,) = repo.state.glob("timelines/*/files/*")
    copy.write_bytes(b"")
    (folder / "new").write_text("two")
    assert repo.error("rewind w:1")["code"] == "damaged"
    assert (folder / "new").read_text() == "two"


def test_another_owner_is_refused(repo):
    repo.enter("w", "echo x >new", "--owner one")
    assert kinds(repo.json("rewind w:0 --owner two", status=3)) == {"owned"}


def test_attempts_fan_out_from_a_snapshot(repo):
    repo.git("config", "agentwt.setup", "cp new .env || true")
    folder = repo.enter("w", "commit c.txt c; echo x >new; git add new")
    repo.wt("snapshot w")
    repo.sh("git reset -q --hard main", cwd=folder)
    repo.sh("git switch -qc other; commit later later")
    repo.purge()
    repo.wt("fanout --base w:1 --name a --name b -- sh -c 'cp .env {name}'")
    worktree = repo.json("status a")["worktree"]
    assert (worktree["target"], worktree["base"]) == ("main", repo.git("rev-parse", "main"))
    assert repo.wt("diff a --name-only").out.split() == ["a", "c.txt", "new"]
    repo.wt("merge b")
    assert repo.git("show", "main:b", "main:c.txt", "main:new").split() == ["x", "c", "x"]


def test_diff_and_apply_take_a_snapshot(repo):
    folder = repo.enter("w", "commit c.txt c; echo one >new")
    repo.wt("snapshot w")
    repo.sh("echo two >new", cwd=folder)
    assert repo.wt("diff w:1 w --numstat").out == "1\t1\tnew\n"
    repo.wt("apply w:1")
    assert repo.sh("cat c.txt new") == "c\none"


@pytest.mark.parametrize("shrunk", [False, True])
def test_a_trashed_worktree_is_read_in_place(repo, shrunk):
    repo.git("config", "agentwt.timelineSize", "0")
    work = "commit c.txt c; rm b.txt; echo x >new; echo s >.env; echo no >a.txt; git add a.txt; echo a >a.txt"
    repo.agent(f"{work}; exit 1", status=1)
    if shrunk:
        repo.purge()
    assert repo.wt("diff w --name-status").out == "D\tb.txt\nA\tc.txt\nA\tnew\n"
    assert repo.json("compare w")["attempts"][0]["files"] == 3
    repo.wt("apply w")
    assert (repo.git("status", "-s"), repo.trashed()) == (" D b.txt\n?? c.txt\n?? new", ["w"])


def test_from_python(repo):
    api = Repository(repo.path)
    with api.worktree("w") as workspace:
        (workspace.path / "new").write_text("good")
        number = api.snapshot("w", label="good").snapshot
        (workspace.path / "new").unlink()
        assert api.rewind("w", number).paths == ("new",)
    assert api.timeline("w")[0].label == "good"
    api.undo("w")
    assert not (workspace.path / "new").exists()
