"""What `undo` takes back, which operation it picks, and when it refuses."""

import anyio
import pytest

from git_agent_wt import ConflictError, Repository
from tests.agents.test_mcp_server import call, connect, refusal
from tests.scratch import REMOTE, just_before, kinds, picture

PENDING = "echo staged >new; git add new; echo more >>new; echo x >untracked; rm src/long.txt"
VIEW = "git rev-parse HEAD --symbolic-full-name HEAD; git ls-files --stage; git status -s"


def view(repo, folder=None):
    """A checkout's files, index and HEAD. Its reflog does keep the story."""
    return picture(folder or repo.path), repo.sh(VIEW, cwd=folder)


def journal(repo):
    return [(each["kind"], each["undone"]) for each in repo.json("undo --list")["operations"]]


@pytest.mark.parametrize("style", ["--no-rebase", "--rebase", "--squash"])
def test_a_merge_goes_back_and_the_users_edits_stay(repo, style):
    folder = repo.enter("w", f"commit a.txt agent; {PENDING}")
    repo.sh("commit c.txt later; echo mine >b.txt; git add b.txt")
    main, worktree = repo.git("rev-parse", "main"), view(repo, folder)
    repo.wt(f"merge w {style}")
    repo.sh("echo since >>c.txt; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert repo.json("undo")["restored"] == ["w"]
    assert repo.sh("git rev-parse main; git status -s") == f"{main}\nM  b.txt\n M c.txt"
    assert view(repo, folder) == worktree
    assert repo.json("status w")["worktree"]["landed"] is False


def test_discarded_attempts_return_and_a_redo_takes_them_again(repo):
    repo.wt("fanout --task 'x=echo x >a.txt' --task 'y=echo y >a.txt'")
    merge = repo.json("merge x --discard-others")["operation"]
    merged = view(repo)
    assert "would restore y" in repo.wt("undo --dry-run").out
    assert (view(repo), journal(repo)) == (merged, [("merge", False)])

    undo = repo.json("undo y")
    assert (undo["undone"]["id"], repo.states()) == (merge, {"x": "preserved", "y": "preserved"})
    assert repo.sh("cat a.txt .agentwt/x/a.txt .agentwt/y/a.txt") == "a\nx\ny"
    assert undo["operation"] in repo.error(f"undo {merge}")["hint"]

    assert sorted(repo.json(f"undo {undo['operation']}")["removed"]) == ["x", "y"]
    assert view(repo) == merged
    assert journal(repo) == [("undo", False), ("undo", True), ("merge", False)]


def test_again_it_undoes_the_one_before(repo):
    folder = repo.enter("w", "echo agent >>src/long.txt; echo x >new")
    repo.sh("commit c.txt later; seq 0 30 >src/long.txt")
    views = []
    for line in ("apply w", "commit w -m Work", "sync w"):
        views.append((view(repo), view(repo, folder)))
        assert "to undo: git agentwt undo " in repo.wt(line).err
    repo.wt("rm w --force")
    assert repo.json("undo")["undone"]["kind"] == "rm"
    for expected in reversed(views):
        repo.wt("undo")
        assert (view(repo), view(repo, folder)) == expected
    assert repo.error("undo")["code"] == "not-found"


def test_a_sync_that_stopped_at_a_conflict(repo):
    folder = repo.enter("w", f"echo agent >a.txt; {PENDING}")
    repo.sh("commit a.txt mine; commit c.txt later")
    before = view(repo, folder)
    repo.wt("sync w", status=4)
    repo.enter("newer", "touch x; git agentwt commit -m x")
    assert repo.json("undo", cwd=folder)["undone"]["kind"] == "sync"
    assert view(repo, folder) == before
    repo.git("rev-parse", "--verify", "MERGE_HEAD", cwd=folder, status=128)


def test_it_never_picks_another_owners_or_a_clean_up(repo):
    for name in ("ann", "bob"):
        repo.enter(name, f"touch {name}", f"--owner {name}")
    repo.wt("commit ann -m Work --owner ann")
    bobs = repo.json("commit bob -m Work --owner bob")["operation"]
    repo.agent("touch new; false", "--name failed", status=1)
    assert repo.error("undo")["code"] == "not-found"
    assert "git agentwt restore failed" in repo.error("undo failed")["hint"]
    assert kinds(repo.json(f"undo {bobs} --owner ann", status=3)) == {"owned"}
    assert repo.json("undo --owner ann")["undone"]["names"] == ["ann"]
    assert repo.json("undo bob")["undone"]["owner"] == "bob"


def test_it_refuses_until_a_later_edit_is_gone(repo):
    repo.enter("w", "echo agent >a.txt; echo x >new")
    repo.wt("apply w")
    repo.sh("echo mine >>new")
    before = repo.checkout()
    assert repo.json("undo", status=4)["conflicts"] == ["new"]
    assert (repo.checkout(), journal(repo)) == (before, [("apply", False)])
    repo.sh("rm new")
    repo.wt("undo")
    assert repo.git("status", "-s") == ""


def test_a_newer_worktree_of_the_same_name_must_go_first(repo):
    repo.enter("w", "touch new")
    repo.each("merge w", "enter w")
    hint = repo.error("undo")["hint"]
    repo.wt("rm w")
    repo.sh(f"{hint.partition(':')[2]}; test ! -e new; test -e .agentwt/w/new")


# What the user does before the merge, its style, and what then stands in the way of its undo.
TOO_LATE = {
    "a pushed merge commit": ("commit c.txt c", "--no-rebase", "git push -q"),
    "a commit on top of several": ("commit c.txt c", "--rebase", "commit d.txt d"),
}


@pytest.mark.parametrize("case", [*TOO_LATE])
def test_when_it_is_too_late_the_hint_reverts(repo, case):
    earlier, style, later = TOO_LATE[case]
    repo.enter("w", "commit a.txt one; commit a.txt two; commit new x")
    repo.sh(REMOTE + earlier)
    repo.wt(f"merge w {style}")
    repo.sh(later)
    before = repo.checkout()
    hint = repo.error("undo", status=4)["hint"]
    assert (repo.checkout(), repo.folder().exists()) == (before, False)
    assert repo.sh(f"{hint.partition(':')[2]} >&2; test ! -e new; cat a.txt c.txt") == "a\nc"


def test_an_edit_in_the_way_is_to_be_set_aside(repo):
    repo.enter("w", "echo agent >a.txt")
    repo.wt("merge w")
    repo.sh("echo mine >>a.txt")
    hint = repo.error("undo", status=4)["hint"]
    assert repo.sh(f"git stash -q; {hint.partition(':')[2]} >&2; cat a.txt") == "a"


def test_a_sync_is_never_to_be_reverted(repo):
    """That commit would land, and take the target's own work off the target."""
    folder = repo.enter("w", "commit new new")
    repo.sh("commit theirs theirs")
    repo.wt("sync w")
    repo.sh("commit later later", cwd=folder)
    hint = repo.error("undo", status=4)["hint"]
    assert "before sync" in repo.sh(hint.partition(":")[2])


def test_it_follows_the_target_to_another_checkout(repo, home):
    repo.enter("w", "echo agent >a.txt")
    repo.wt("merge w")
    repo.sh("git switch -qc other; git worktree add -q ~/there main; echo mine >~/there/a.txt")
    here = repo.checkout()
    assert repo.json("undo", status=4)["conflicts"] == ["a.txt"]
    repo.git("checkout", "a.txt", cwd=home / "there")
    repo.wt("undo")
    assert (
        repo.sh("cat a.txt; git status -s; git log --format=%s", cwd=home / "there") == "a\nfirst"
    )
    assert repo.checkout() == here


@pytest.mark.parametrize(
    "expiry", ["-c agentwt.trashDays=0 agentwt gc", "agentwt trash --empty -f"]
)
def test_the_journal_goes_with_the_trash(repo, expiry):
    repo.enter("w", "echo agent >a.txt")
    repo.wt("merge w")
    repo.git(*expiry.split())
    assert repo.error("undo")["code"] == "not-found"
    assert repo.git("for-each-ref", "refs/agentwt/journal") == ""
    assert not list(repo.state.glob("journal/*"))


def test_from_python(repo):
    repo.enter("w", "echo agent >a.txt")
    api = Repository.open(repo.path)
    merged = api.merge("w", rebase=True)
    repo.sh("echo mine >a.txt")
    with pytest.raises(ConflictError) as conflict:
        api.undo()
    repo.git("checkout", "a.txt")
    undone = api.undo(merged.operation)
    assert (conflict.value.paths, undone.restored) == (("a.txt",), ("w",))
    assert api.operations()[1] == undone.undone


def test_a_connection_undoes_only_its_own(repo):
    repo.enter("persons", "touch x; git agentwt commit -m x")

    async def session():
        async with connect(repo) as client:
            assert "nothing of yours" in await refusal(client, "undo")
            await call(client, "enter_worktree", name="w")
            (repo.folder() / "new").touch()
            await call(client, "merge_worktree", name="w", rebase=True)
            assert (await call(client, "undo"))["restored"] == ["w"]
            operations = (await call(client, "list_operations"))["operations"]
            assert [each["kind"] for each in operations] == ["undo", "merge", "commit"]

    anyio.run(session)
    assert not (repo.path / "new").exists()


def test_an_empty_trash_is_no_leave_to_drop_the_journal(repo):
    repo.enter("w", "echo x >new")
    repo.each("apply w", "trash --empty")
    assert len(repo.json("undo --list")["operations"]) == 1
    repo.wt("trash --empty -f")
    assert repo.json("undo --list")["operations"] == []


def test_an_undo_after_the_rm_of_an_empty_worktree_spares_the_merge_before(repo):
    repo.enter("w", "commit f.txt one")
    repo.each("merge w", "enter empty", "rm empty")
    assert "empty held nothing" in repo.wt("undo").err
    assert (repo.path / "f.txt").exists()
    assert repo.json("undo")["restored"] == ["w"]


def test_staged_content_that_a_commit_replaced_outlives_gits_gc(repo):
    folder = repo.enter("w", "echo staged >new; git add new; echo more >>new")
    repo.wt("commit w -m Work")
    repo.purge()
    repo.wt("undo")
    assert repo.git("show", ":new", cwd=folder) == "staged"


def test_the_commits_that_a_rebase_replaced_outlive_gits_gc(repo):
    folder = repo.enter("w", "commit a.txt agent")
    repo.sh("commit c.txt later")
    before = view(repo, folder)
    repo.wt("sync w --rebase")
    repo.purge()
    repo.wt("undo")
    assert view(repo, folder) == before


def test_an_edit_saved_while_the_worktree_comes_back_is_kept(repo):
    repo.enter("w", "commit a.txt agent")
    repo.wt("merge w")
    saving = just_before(repo, "agentwt: restore", "echo saved >a.txt")
    assert repo.json("undo", status=4, env=saving)["conflicts"] == ["a.txt"]
    assert repo.sh("cat a.txt") == "saved"
