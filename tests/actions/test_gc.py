import os
import shutil

from tests.forked import Forked
from tests.scratch import REMOTE, UNTIL_GO, Scratch, eventually, git_shim, kinds


def swept(repo, flags="", **options):
    return {
        each["name"]
        for each in repo.json(f"gc {flags}", **options)["results"]
        if each["outcome"] == "removed"
    }


def test_landed_work_goes_at_once_unless_it_is_kept_or_active(repo):
    repo.sh(REMOTE)
    for name in ("merged", "squashed", "kept", "open"):
        repo.agent(f"commit {name} x", f"--name {name}")
    repo.enter("active", "commit active x")
    repo.sh("""git agentwt exit kept; git merge -q worktree-merged worktree-kept worktree-active
    git push -q origin $(git commit-tree -m squash -p origin/main worktree-squashed^{tree}):refs/heads/main""")
    assert swept(repo, "--dry-run") == swept(repo) == {"merged", "squashed"}
    assert set(repo.states()) == {"kept", "open", "active"}
    assert {each["reason"] for each in repo.json("trash")["entries"]} == {"landed"}


def test_idle_worktrees_go_only_if_nothing_is_at_risk(repo, spawn):
    repo.enter("empty")
    repo.enter("untracked", "echo x >new")
    repo.enter("owned", flags="--owner someone")
    repo.each("enter kept", "exit kept")
    repo.sh("git worktree add -q .agentwt/agent-1234567")
    run = repo.start("run --name running -- sh -c", f'touch "$HOME/started"; {UNTIL_GO}')
    eventually((repo.home / "started").exists)
    standing = repo.enter("standing")
    assert swept(repo) == set()
    repo.git("config", "agentwt.idleDays", "0")
    assert swept(repo, cwd=standing) == {"empty"}
    assert repo.folder("agent-1234567").exists()
    repo.go()
    run.communicate()


def test_a_crashed_run_with_no_changes_goes_at_once(repo):
    repo.run("git-agentwt", "run", "--name", "w", "--", "sh", "-c", "kill -9 $PPID", status=-9)
    assert (repo.states(), swept(repo)) == ({"w": "crashed"}, {"w"})


def test_auto_runs_in_the_background_once_in_each_interval(repo):
    repo.agent("commit a.txt x")
    repo.sh("git merge -q worktree-w")
    repo.wt("gc --auto")
    repo.settle()
    assert repo.folder().exists()
    repo.sh("git config agentwt.gcInterval 1h")
    repo.wt("enter next")
    repo.settle()
    assert repo.trashed() == ["w"]
    repo.sh("git config agentwt.idleDays 0")
    repo.wt("gc --auto")
    repo.settle()
    assert repo.folder("next").exists()


def test_removing_many_carries_on_past_refusals(repo):
    repo.each("enter a", "enter b", "enter c")
    repo.sh("echo x >.agentwt/a/new")
    assert repo.json("rm --older-than 1h")["results"] == []
    assert "would remove b" in repo.wt("exit --all --remove --dry-run", status=3).out
    results = repo.json("exit --all --remove --older-than 0s", status=3)["results"]
    assert [each["outcome"] for each in results] == ["refused", "removed", "removed"]
    assert repo.states() == {"a": "active"}


def test_a_moved_repository_is_repaired(repo, home):
    repo.enter("w", "echo x >new")
    repo.agent("echo y >new; exit 1", "--name gone", status=1)
    repo.settle()
    moved = Scratch(repo.path.rename(home / "moved"))
    assert moved.wt("path", cwd=moved.folder()).out == f"{moved.folder()}\n"
    moved.wt("restore gone")
    assert [moved.git("status", "-s", cwd=moved.folder(name)) for name in ("w", "gone")] == [
        "?? new"
    ] * 2


def test_a_copy_leaves_the_originals_worktrees(repo, home):
    before = repo.checkout(repo.enter())
    copy = Scratch(shutil.copytree(repo.path, home / "copy", symlinks=True))
    assert kinds(copy.json("rm w -ff", status=3)) == {"foreign"}
    for problem in copy.json("doctor", status=1)["problems"]:
        if problem["area"] == "state":
            copy.sh(problem["fix"])
    copy.wt("rm w")
    assert repo.checkout(repo.folder()) == before


def test_a_read_only_git_dir(repo, permissions):
    folder = repo.enter("w", "echo x >new")
    repo.sh("chmod -R a-w .git")
    assert repo.states() == {"w": "active"}
    assert repo.json("status w")["worktree"]["changes"]["files"] == 1
    assert repo.json("path w")["path"] == str(folder)
    for line in ("enter", "rm w -f", "merge w", "diff w", "gc", "exit w"):
        error = repo.error(line)
        assert (error["code"], f"{repo.path}/.git and {folder.parent}" in error["message"]) == (
            "read-only",
            True,
        )
    repo.sh("chmod -R u+w .git")


def test_a_held_packed_refs_lock_is_waited_for_and_never_deleted(repo):
    repo.each("enter a", "enter b")
    repo.sh("git pack-refs --all; touch .git/packed-refs.lock")
    assert "packed-refs.lock" in repo.error("rm a")["message"]
    os.remove(repo.path / ".git/packed-refs.lock")
    assert repo.wt("rm a").out == "removed a\n"

    held_once = f"""lock={repo.path}/.git/packed-refs.lock
    case "$*" in *"agentwt: remove"*)
        if mkdir ~/once 2>/dev/null; then touch $lock; "$REAL" "$@"; status=$?; rm $lock; exit $status; fi
    esac"""
    repo.wt("rm b", env=git_shim(repo, held_once))
    assert (repo.traces(), (repo.home / "once").exists()) == ([], True)


def test_looking_leaves_the_index_alone(repo):
    repo.enter("w", "touch a.txt; echo x >b.txt; echo x >new")
    index = repo.admin() / "index"
    before = index.stat()
    repo.sh(
        "git agentwt list; git agentwt status w; git agentwt diff w; git agentwt compare; fails git agentwt check w"
    )
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_partial_clone_fetches_nothing_to_see_what_has_landed(repo, home):
    repo.sh(
        'git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$MAIN" ~/partial'
    )
    clone = Forked(home / "partial")
    clone.agent("commit a.txt squashed", "--name landed")
    clone.agent("commit a.txt other", "--name open")
    repo.sh("commit a.txt squashed; commit a.txt later; git -C ~/partial fetch -q")
    packs = set(clone.path.glob(".git/objects/pack/*"))
    assert [each["landed"] for each in clone.json("list")["worktrees"]] == [True, False]
    assert kinds(clone.json("rm open", status=3)) == {"unmerged"}
    assert set(clone.path.glob(".git/objects/pack/*")) == packs


def test_a_hidden_edit_is_not_listed_as_landed(repo):
    repo.agent("commit a.txt x; git update-index --skip-worktree b.txt; echo edit >b.txt")
    repo.sh("git merge -q worktree-w")
    assert repo.json("list")["worktrees"][0]["landed"] is False


def test_deleting_a_file_is_a_change(repo):
    repo.enter("w", "rm a.txt; touch -t 209901010000 .")
    assert repo.json("rm -f --older-than 0s")["results"] == []
