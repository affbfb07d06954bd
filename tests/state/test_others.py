"""Worktrees that plain git made."""

import shutil
import subprocess

import pytest

from tests.scratch import SUBMODULE, kinds, picture


def add(repo, script="", flags="-b feat", name="plain"):
    folder = repo.path.parent / name
    repo.sh(f"git worktree add -q {flags} {folder}")
    repo.sh(script, cwd=folder)
    return folder


def others(repo):
    return {each["name"]: each for each in repo.json("list")["others"]}


def test_looking_needs_no_import_and_writes_nothing(repo):
    folder = add(repo, "commit f.txt one; echo new >new")
    repo.sh("commit m.txt moved")
    before = picture(repo.path / ".git")
    for word in ("feat", "../plain", folder):
        found = repo.json("status", word)["worktree"]
        assert (found["name"], found["target"], found["ours"]) == ("feat", "main", False)
        assert (found["changes"], found["behind"]) == ({"commits": 1, "files": 2}, 1)
    assert repo.wt("path", cwd=folder / "src").out == f"{folder}\n"
    assert (others(repo)["feat"]["attention"], repo.states()) == ("ready", {})
    assert picture(repo.path / ".git") == before
    assert repo.wt("diff feat --name-only").out == "f.txt\nnew\n"


@pytest.mark.parametrize("flags", ["-b feat", "--detach"])
def test_rm_is_guarded_and_undone(repo, flags):
    folder = add(repo, "commit f.txt one; echo x >>a.txt; git add a.txt; echo s >.env", flags)
    repo.sh("git config agentwt.setup 'touch ~/ran'; git config agentwt.teardown 'touch ~/ran'")
    before = repo.checkout(folder)
    expected = {"uncommitted", "unmerged"} if flags == "--detach" else {"uncommitted"}
    assert kinds(repo.json("rm ../plain", status=3)) == expected
    repo.wt("rm ../plain -f")
    assert not folder.exists() and ("feat" in repo.git("branch")) == (flags != "--detach")
    repo.wt("gc")
    repo.sh("git gc -q --prune=now")
    repo.wt("undo")
    assert repo.checkout(folder) == before and not (repo.home / "ran").exists()
    repo.git("worktree", "remove", "--force", folder)


def test_a_clean_one_can_be_restored_though_git_reuses_its_admin_folder(repo):
    repo.sh(SUBMODULE)
    folder = add(repo, "git -c protocol.file.allow=always submodule -q update --init")
    repo.each("rm feat", "gc")
    second = add(repo, "echo mine >mine", "-b second", "elsewhere/plain")
    assert repo.wt("restore ../plain").out == f"{folder}\n"
    assert repo.sh("git status --short --branch; git -C lib status -s", cwd=folder) == "## feat"
    assert repo.sh("git status --short --branch", cwd=second) == "## second\n?? mine"


def test_restore_overwrites_nothing(repo):
    folder = add(repo, "echo work >new")
    repo.sh("git agentwt rm feat -f; mkdir ../plain")
    assert repo.error("restore feat")["code"] == "name-taken"
    assert repo.sh('cat "$(git agentwt restore feat --as beside)/new"') == "work"
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("flags", ["-b feat", "--detach"])
@pytest.mark.parametrize("style", ["--squash", "--no-rebase", "--rebase"])
def test_merge_and_its_undo(repo, flags, style):
    folder = add(repo, "commit f.txt one; echo new >new", flags)
    repo.sh("commit m.txt moved")
    before = picture(repo.path), picture(folder), repo.git("status", "-sb", cwd=folder)
    repo.wt(f"merge ../plain {style}")
    assert (repo.sh("cat f.txt new"), folder.exists()) == ("one\nnew", False)
    repo.wt("undo")
    assert (picture(repo.path), picture(folder), repo.git("status", "-sb", cwd=folder)) == before


def test_the_timeline_begins_where_it_was_first_seen(repo):
    folder = add(repo, "commit f.txt one; echo work >new")
    repo.wt("exec feat -- git clean -fdq")
    repo.wt("rewind feat")
    assert (folder / "new").read_text() == "work\n"
    repo.wt("rewind feat:0")
    assert repo.sh("git status -s; cat f.txt", cwd=folder) == "one"
    repo.wt("undo feat")
    assert (folder / "new").exists()


def test_a_later_worktree_in_the_same_place_is_another(repo):
    add(repo, "echo work >new")
    repo.sh("git agentwt snapshot feat; git worktree remove -f ../plain")
    add(repo, flags="-B feat")
    assert repo.json("timeline feat")["snapshots"] == []
    repo.sh("git -c agentwt.trashDays=0 agentwt gc")
    assert [*repo.state.glob("timelines/*"), *repo.sql("SELECT id FROM worktrees")] == []
    assert repo.git("for-each-ref", "refs/agentwt") == ""


def test_a_locked_one_keeps_its_lock(repo):
    add(repo, flags="-b feat --lock --reason usb")
    assert kinds(repo.json("rm feat -f", status=3)) == {"locked"}
    repo.each("rm feat -ff", "restore feat")
    assert "locked usb" in repo.git("worktree", "list", "--porcelain")


def test_one_whose_folder_is_gone(repo):
    folder = add(repo, "commit f.txt one; echo staged >s; git add s", "--detach")
    shutil.rmtree(folder)
    assert (others(repo)["plain"]["state"], others(repo)["plain"]["attention"]) == (
        "missing",
        "broken",
    )
    assert kinds(repo.json("rm plain", status=3)) == {"uncommitted", "unmerged"}
    repo.wt("rm plain -f")
    assert others(repo) == {}
    repo.purge()
    repo.wt("restore plain")
    assert repo.sh("cat f.txt s", cwd=folder) == "one\nstaged"


def test_nothing_sweeps_them(repo):
    folder = add(repo, "commit f.txt one")
    repo.sh("git agentwt snapshot feat; git merge -q feat; git config agentwt.idleDays 0")
    repo.each("gc", "rm --all -ff", "rm --landed", "rm --older-than 0")
    repo.wt("rm", cwd=folder, status=2)
    assert folder.exists()


def test_a_name_of_ours_comes_first(repo):
    folder = add(repo)
    ours = repo.enter("feat")
    assert list(others(repo)) == [str(folder)] and repo.wt("path feat").out == f"{ours}\n"


def test_undo_there_is_the_callers_latest(repo):
    folder = add(repo)
    repo.wt("run --name w -- touch new", cwd=folder)
    repo.wt("merge w", cwd=folder)
    repo.wt("undo", cwd=folder)
    assert not (folder / "new").exists()


@pytest.mark.stress
@pytest.mark.parametrize("line", ["rm feat -f", "restore feat"])
def test_a_kill_at_any_step_loses_nothing(repo, line):
    folder = add(repo, "commit f.txt one; echo work >new")
    for step in range(200):
        if line.startswith("restore"):
            repo.wt("rm feat -f")
        status = repo.wt(line, kill_at=step, status=None).status
        repo.sh("git worktree prune; git worktree add -q --detach ../elsewhere/plain")
        repo.settle()
        repo.wt("list")
        repo.sh("git -C ../elsewhere/plain status; git worktree remove ../elsewhere/plain")
        if not others(repo):
            repo.wt("restore feat")
        assert repo.sh("git status -sb; cat new", cwd=folder) == "## feat\n?? new\nwork"
        if status == 0:
            break
    assert 10 < step < 199


@pytest.mark.parametrize("flags", ["-b feat", "--detach"])
def test_the_timeline_outlives_a_removal_by_git(repo, flags):
    folder = add(repo, "commit f.txt one; echo work >new; git agentwt snapshot", flags)
    repo.sh("git worktree remove -f ../plain; git agentwt gc; git gc -q --prune=now")
    second = add(repo, flags="-b second", name="elsewhere/plain")
    repo.wt("restore ../plain")
    assert repo.sh("git status -s; cat f.txt new", cwd=folder) == "?? new\none\nwork"
    assert (
        repo.json("timeline ../plain")["snapshots"] and repo.git("status", "-s", cwd=second) == ""
    )
    assert "locked" not in repo.git("worktree", "list")


def test_a_merge_is_undone_though_git_has_reused_its_admin_folder(repo):
    folder = add(repo, "echo work >new")
    repo.wt("merge feat")
    second = add(repo, flags="-b second", name="elsewhere/plain")
    repo.wt("undo")
    assert repo.git("status", "-sb", cwd=folder) == "## feat\n?? new"
    assert repo.git("status", "-sb", cwd=second) == "## second"


def test_restore_never_moves_the_users_branch(repo):
    folder = add(repo, "commit f.txt one; commit secret oops")
    repo.sh("git agentwt rm feat; git branch -f feat feat~")
    assert "detached" in repo.wt("restore feat").err
    assert (repo.git("log", "-1", "--format=%s", "feat"), (folder / "secret").exists()) == (
        "one",
        True,
    )


def test_a_name_comes_before_a_path(repo):
    repo.sh("git worktree add -q docs -b pages")
    folder = add(repo, flags="-b docs")
    assert [repo.json("path", word)["path"] for word in ("docs", "./docs")] == [
        str(folder),
        str(repo.path / "docs"),
    ]


def test_a_fork_has_all_its_changes(repo):
    add(repo, "commit f.txt one; echo new >new")
    repo.each("snapshot feat", "enter fork --base feat:1", "merge fork")
    assert repo.git("diff", "--name-only", "main@{1}", "main") == "f.txt\nnew"


def test_one_that_plain_git_removed_comes_back_though_its_name_is_taken(repo):
    folder = add(repo, "echo precious >new; git agentwt snapshot")
    repo.sh(f"git worktree remove -f {folder}; git agentwt switch feat")
    assert "HEAD is detached" in repo.wt("restore feat").err
    assert (folder / "new").read_text() == "precious\n"
    assert repo.git("branch", "--show-current", cwd=repo.folder("feat")) == "feat"


def test_a_rewind_that_detaches_it_says_so(repo):
    add(repo, "touch new; git agentwt snapshot; commit f.txt one; git switch -qc other")
    assert "HEAD is detached, not on other" in repo.wt("rewind other:1").err


def test_a_worktree_of_claude_w_goes_by_the_name_that_it_was_given(repo):
    repo.sh("""
    git worktree add -q .claude/worktrees/login -b worktree-login
    echo mended >.claude/worktrees/login/login.txt
    """)
    assert "land only by name: worktree-login" in repo.wt("land --all --test true").err
    failed = repo.wt("land login --fix --test", "! test -f login.txt", status=4)
    assert "--fix starts no agent in worktree-login" in failed.err
    repo.wt("land login --test true")
    assert repo.git("show", "main:login.txt") == "mended"
    repo.wt("undo login")
    assert repo.sh("git ls-files login.txt; cat .claude/worktrees/login/login.txt") == "mended"


def test_the_lock_of_a_claude_session_counts_while_that_session_lives(repo):
    session = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    reason = f"claude session login (pid {session.pid} start 1)"
    repo.git("worktree", "add", "-q", "../login", "--lock", "--reason", reason)
    assert reason in repo.wt("rm login", status=3).err
    session.communicate()
    repo.wt("rm login")
    assert not (repo.path.parent / "login").exists()
