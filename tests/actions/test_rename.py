import pytest

from tests.scratch import REMOTE, SUBMODULE, kinds


def test_name_folder_and_branch_move_together_and_back(repo):
    repo.sh(SUBMODULE)
    repo.agent("commit f.txt one; echo new >new")
    repo.enter("top", flags="--base w")
    before = repo.checkout(repo.folder())[0]
    renamed = repo.json("rename w new/name")["worktree"]
    assert (renamed["branch"], renamed["path"]) == (
        "worktree-new/name",
        str(repo.folder("new+name")),
    )
    assert repo.checkout(renamed["path"])[0] == before
    assert repo.json("status top")["worktree"]["target"] == "worktree-new/name"
    assert repo.json("timeline new/name")["snapshots"]
    assert [each for each in repo.json("doctor")["problems"] if each["area"] == "state"] == []
    undone = repo.json("undo")
    assert repo.git("branch", "--show-current", cwd=repo.folder()) == "worktree-w"
    assert repo.json("status top")["worktree"]["target"] == "worktree-w"
    repo.wt("undo", undone["operation"])
    assert list(repo.states()) == ["new/name", "top"]


@pytest.mark.parametrize(
    "renaming", ["git agentwt rename w v; git agentwt enter w", "git branch -m nice"]
)
def test_an_earlier_operation_is_undone_where_its_worktree_is_now(repo, renaming):
    repo.enter("w", "commit f.txt one")
    repo.sh("commit a.txt moved")
    synced = repo.json("sync w")["operation"]
    admin = repo.admin()
    repo.sh(renaming, cwd=repo.folder() if "branch" in renaming else repo.path)
    repo.wt("undo", synced)
    for each in repo.json("list")["worktrees"]:
        expected = "a" if each["git_dir"] == str(admin) else "moved"
        assert repo.sh("git status -s; cat a.txt", cwd=each["path"]) == expected


def test_a_rewind_stays_on_the_renamed_branch(repo):
    repo.enter("w", "echo one >new; git agentwt snapshot; commit new two")
    repo.each("rename w v", "rewind v:1")
    assert repo.sh("git status -sb; cat new", cwd=repo.folder("v")) == "## worktree-v\n?? new\none"


def test_refusals_change_nothing(repo, spawn):
    repo.sh("git agentwt enter w; git agentwt enter taken; git branch worktree-held")
    for new in ("taken", "held", "W", "w"):
        assert repo.error("rename w", new)["code"] == "name-taken"
    assert repo.error("rename w", "a b")["code"] == "bad-name"
    spawn("cat", repo.folder())
    assert kinds(repo.json("rename w v", status=3)) == {"in-use"}
    assert list(repo.states()) == ["w", "taken"]


def test_the_upstream_stays(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit f.txt one")
    repo.each("push w", "rename w v", "undo")
    assert repo.git("rev-parse", "--abbrev-ref", "worktree-w@{u}") == "origin/worktree-w"
    assert "worktree-w stays on the remote" in repo.wt("rename w v").err
    repo.wt("push v")
    assert repo.git("rev-parse", "--abbrev-ref", "worktree-v@{u}") == "origin/worktree-w"


def test_a_branch_that_someone_named_keeps_its_name(repo):
    repo.sh("git branch feat; git agentwt enter --on feat")
    assert repo.json("rename feat mine")["worktree"]["branch"] == "feat"


def test_a_kill_at_any_step_leaves_one_name(repo):
    repo.enter("w", "commit f.txt one; echo new >new")
    for step in range(100):
        status = repo.wt("rename w v", kill_at=step, status=None).status
        (name,) = repo.states()
        assert repo.git("status", "-sb", cwd=repo.folder(name)) == f"## worktree-{name}\n?? new"
        assert repo.json("status", name)["worktree"]["branch"] == f"worktree-{name}"
        if status == 0:
            break
        if name == "v":
            repo.wt("rename v w")
    assert 10 < step < 99


def test_a_branch_that_the_agent_renames_is_followed(repo):
    repo.enter("w")
    repo.enter("top", flags="--base w")
    repo.sh(
        "git branch -m feat/first; git branch -m feat/nice; commit f.txt one", cwd=repo.folder()
    )
    result = repo.json("run --name w --resume -- true")
    assert (result["worktree"]["branch"], result["warnings"]) == ("feat/nice", [])
    assert repo.json("status top")["worktree"]["target"] == "feat/nice"
    repo.wt("merge w")
    assert repo.json("status top")["worktree"]["target"] == "main"


def test_a_branch_that_someone_has_renamed_is_never_deleted(repo):
    repo.sh("git switch -qc topic")
    repo.enter("w", "git branch -M main")
    repo.wt("rm w")
    assert "main" in repo.git("branch")


def test_a_switch_to_someone_elses_branch_is_not(repo):
    repo.sh("git branch theirs")
    repo.enter("w", "git switch -q theirs; git branch -qD worktree-w")
    repo.wt("rm w")
    assert "theirs" in repo.git("branch")
