import os
import pty

import pytest

from git_agent_wt.system import locks
from tests.scratch import (
    GIT_VERSION,
    SUBMODULE,
    UNTIL_GO,
    Scratch,
    eventually,
    git_shim,
    just_before,
    picture,
)

RICH = """
commit c.txt one; commit c.txt two; git reset -q --hard HEAD^
commit a.txt mine; (cd "$MAIN"; commit a.txt theirs); fails git cherry-pick main
echo staged >b.txt; git add b.txt; echo later >b.txt; rm c.txt; chmod 700 src; chmod 755 src/long.txt
mkdir -p empty/too; ln -s nowhere link; echo secret >.env; git update-ref refs/worktree/x HEAD@{2}
"""


def entry_of(repo):
    (entry,) = (repo.state / "trash").iterdir()
    return entry


@pytest.mark.parametrize(
    "flag", ["--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"]
)
def test_everything_comes_back_in_every_kind_of_repository(home, flag):
    if "reftable" in flag and GIT_VERSION < (2, 45):
        pytest.skip("reftable needs git 2.45")
    repo = Scratch.create(home / "repo", flag)
    folder = repo.enter("w", RICH)
    before, log = repo.checkout(folder), repo.git("reflog", "--date=raw", "worktree-w")
    assert "a paused cherry-pick" in repo.wt("rm w", status=3).err
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert (repo.checkout(folder), repo.git("reflog", "--date=raw", "worktree-w")) == (before, log)
    repo.sh(
        "git fsck --full; git checkout --theirs a.txt; git add -A; git cherry-pick --continue",
        cwd=folder,
    )

    repo.hook("commit-msg", 'echo Checked >>"$1"')
    repo.sh("commit d.txt d")
    repo.wt("merge w --squash -m Squashed")
    assert repo.git("log", "-1", "--format=%B") == "Squashed\nChecked"
    repo.wt("trash --empty -f")
    assert repo.traces() == []


def test_a_large_checkout_shrinks_to_its_edit(repo):
    repo.sh(
        "mkdir big; for n in $(seq 30); do yes $n | head -c 1000000 >big/$n; done; git add big; git commit -qm big"
    )
    folder = repo.enter("w", "echo edit >a.txt; mkdir node_modules; cp big/1 node_modules")
    before, time = picture(folder), (folder / "big/7").stat().st_mtime_ns
    repo.wt("rm w -f")
    repo.settle()
    assert repo.json("trash")["entries"][0]["bytes"] < 20_000
    repo.wt("restore w")
    assert picture(folder) == {
        path: each for path, each in before.items() if not path.startswith("node_modules")
    }
    assert (folder / "big/7").stat().st_mtime_ns == time


def test_a_shrink_in_the_background_gives_way(real, home):
    real.enter("w", "echo x >new")
    real.wt(
        "rm w -f", env=git_shim(real, f'case "$*" in *ls-tree*) touch ~/busy; {UNTIL_GO}; esac')
    )
    eventually((home / "busy").exists)
    untouched = (entry_of(real) / "tree/a.txt").stat().st_ctime_ns
    restoring = real.start("restore w")
    eventually(lambda: any(map(locks.is_held, real.state.glob("flocks/wanted-*"))))
    real.go()
    restoring.communicate()
    assert (real.folder() / "a.txt").stat().st_ctime_ns == untouched


def test_only_ignored_caches_are_dropped(repo):
    repo.sh("commit .gitignore build/; git config agentwt.disposable '*.o'")
    folder = repo.enter(
        "w",
        """mkdir -p node_modules build/env/bin build/tagged build/fake; touch node_modules/x main.o build/a.o build/keep
        touch build/env/pyvenv.cfg; echo 'Signature: 8a477f597d28d172789f06886806bc55' >build/tagged/CACHEDIR.TAG
        touch build/fake/CACHEDIR.TAG""",
    )
    before = set(picture(folder))
    assert repo.json("rm w -f")["results"][0]["ignored"] == ["build/"]
    repo.purge()
    repo.wt("restore w")
    dropped = {"env", "env/bin", "env/pyvenv.cfg", "tagged", "tagged/CACHEDIR.TAG", "a.o"}
    assert before - set(picture(folder)) == {f"build/{path}" for path in dropped}


def test_restoring_does_not_depend_on_filters_or_settings(repo):
    repo.sh("git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'")
    repo.sh("git config core.autocrlf true; commit .gitattributes 'b.txt filter=up'")
    folder = repo.enter("w", "echo x >new")
    before = picture(folder)
    repo.wt("rm w -f")
    repo.purge()
    repo.sh("git config core.autocrlf false; git config --remove-section filter.up")
    repo.wt("restore w")
    assert picture(folder) == before


def test_restore_as_when_the_name_is_taken(repo):
    repo.sh(SUBMODULE)
    before = picture(repo.enter("w", "commit a.txt mine; echo x >lib/lib.txt"))
    entry = repo.json("rm w -f")["results"][0]["trash_id"]
    repo.enter("w")
    assert f"restore {entry} --as" in repo.error("restore w")["hint"]
    restored = repo.json(f"restore {entry} --as old/one")["worktree"]
    folder = repo.folder("old+one")
    assert (restored["path"], restored["branch"]) == (str(folder), "worktree-old/one")
    assert picture(folder) == before
    assert (
        repo.sh("git branch --show-current; git -C lib status -s", cwd=folder)
        == "worktree-old/one\n M lib.txt"
    )


def test_a_later_empty_experiment_does_not_hide_the_work(repo):
    repo.sh("echo old >.env; commit .worktreeinclude .env")
    repo.agent("echo x >new; exit 1", status=1)
    repo.agent('echo new >"$AGENTWT_MAIN/.env"')
    repo.wt("restore w")
    assert (repo.folder() / "new").exists()


def test_entries_expire(repo):
    repo.agent("echo x >new; exit 1", status=1)
    repo.wt("gc")
    assert repo.trashed() == ["w"]
    repo.sh("git config agentwt.trashDays 0")
    repo.wt("gc")
    assert repo.traces() == []
    assert repo.error("restore w")["code"] == "not-found"


def test_emptying_needs_a_terminal_or_a_force(repo, permissions):
    repo.agent("mkdir -p ro/in; echo x >ro/in/new; chmod -R a-w ro; exit 1", status=1)
    assert "--empty -f" in repo.wt("trash --empty", status=2, input="y\n").err
    assert [each["name"] for each in repo.json("trash --empty -f")["deleted"]] == ["w"]
    assert repo.traces() == []


def test_a_root_on_another_file_system(repo, home, mount):
    root = mount("-t", "tmpfs", "tmpfs", home / "elsewhere")
    repo.git("config", "agentwt.root", root)
    folder = repo.enter("w", RICH)
    before = repo.checkout(folder)
    repo.wt("rm w -f")
    repo.purge()
    assert [path.name for path in root.glob(".trash/*/tree/.env")] == [".env"]
    repo.wt("restore w")
    assert repo.checkout(folder) == before
    repo.each("rm w -f", "trash --empty -f")
    assert (os.listdir(root), repo.traces()) == ([], [])


def test_keep_branch_removes_only_the_folder(repo):
    folder = repo.enter("w", "commit a.txt mine")
    repo.wt("rm w --keep-branch")
    assert repo.git("show", "worktree-w:a.txt") == "mine"
    repo.wt("restore w")
    assert repo.git("branch", "--show-current", cwd=folder) == "worktree-w"


@pytest.mark.parametrize("part", ["entry.json", "manifest"])
def test_a_damaged_entry_is_named_and_never_deleted(repo, part):
    entry = repo.agent("echo x >new; exit 1", status=1)["trash_id"]
    repo.settle()
    (entry_of(repo) / part).write_text('{"version": 1')
    assert repo.error("restore", entry)["code"] == "damaged"
    repo.wt("gc")
    assert (entry_of(repo) / "tree/new").exists()


def test_a_folder_that_was_replaced_by_a_link(repo, home):
    repo.enter()
    repo.sh('mv .agentwt/w "$HOME/other"; rm "$HOME/other/.git"; ln -s "$HOME/other" .agentwt/w')
    before = picture(home / "other")
    repo.wt("rm w", status=3)
    repo.each("rm w -f", "gc", "trash --empty -f")
    assert picture(home / "other") == before


def test_carried_work_that_the_user_has_dropped_is_named(repo):
    repo.sh("echo precious >notes")
    repo.wt("enter w --carry")
    repo.sh("rm notes")
    assert "carried of notes is now only in the trash" in repo.wt("rm w").err
    repo.purge()
    assert repo.sh('cat "$(git agentwt restore w)/notes"') == "precious"


def test_a_kept_worktree_comes_back_kept(repo):
    repo.wt("enter w")
    repo.sh("touch .agentwt/w/new")
    repo.each("exit w", "rm w -f")
    assert repo.json("restore w")["worktree"]["state"] == "kept"


def test_what_is_staged_after_the_guard_has_looked_comes_back(repo):
    folder = repo.enter()
    repo.hook("pre-remove", 'cd "$1"; echo late >a.txt; git add a.txt; echo a >a.txt')
    repo.wt("rm w")
    repo.purge()
    repo.wt("restore w")
    assert repo.git("show", ":a.txt", cwd=folder) == "late"


def test_a_commit_that_only_the_branchs_reflog_has_comes_back(repo):
    repo.enter("w", "echo x >new")
    repo.sh("""git update-ref refs/heads/worktree-w $(git commit-tree -m tried -p main main^{tree})
    git update-ref refs/heads/worktree-w main""")
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert repo.git("log", "-1", "--format=%s", "worktree-w@{1}") == "tried"


def test_a_branch_that_gains_a_commit_during_the_removal_stays(repo):
    repo.enter()
    late = "git update-ref refs/heads/worktree-w $(git commit-tree -m late -p main main^{tree})"
    repo.wt("rm w", env=just_before(repo, "agentwt: remove", late))
    assert repo.git("log", "-1", "--format=%s", "worktree-w") == "late"


def test_a_write_during_shrinking_is_kept(repo):
    """The write comes as git is asked for the file's blob, after the two have been compared."""
    folder = repo.enter("w", "echo x >new")
    repo.wt("rm w -f")
    tree = entry_of(repo) / "tree"
    blob = repo.git("rev-parse", "main:a.txt")
    writing = f'[ "$line" != {blob} ] || echo late >{tree}/a.txt'
    listening = f'while read -r line; do {writing}; echo "$line"; done | "$REAL" "$@"; exit'
    repo.wt("gc", env=git_shim(repo, f'case "$*" in *cat-file*) {listening}; esac'))
    assert not (tree / "b.txt").exists()
    repo.wt("restore w")
    assert (folder / "a.txt").read_text() == "late\n"


def test_a_file_that_is_opened_during_shrinking_is_kept(repo, home):
    folder = repo.enter("w", "echo x >new")
    repo.wt("rm w -f")
    opening = f"exec 3>>{entry_of(repo)}/tree/a.txt"
    writing_later = f"({UNTIL_GO}; echo late >&3; touch ~/written) >/dev/null 2>&1 &"
    repo.wt("gc", env=just_before(repo, "ls-tree", f"{opening}; {writing_later}"))
    repo.go()
    eventually((home / "written").exists)
    repo.wt("restore w")
    assert (folder / "a.txt").read_text() == "a\nlate\n"


LOSSES = {
    "pin": "git for-each-ref --format='delete %(refname)' refs/agentwt/trash | git update-ref --stdin",
    "blob": "rm .git/objects/$(echo mine | git hash-object --stdin | sed 's|..|&/|')",
}


@pytest.mark.parametrize("lost", LOSSES)
def test_a_file_that_git_may_not_give_back_is_not_shrunk_away(repo, lost):
    repo.enter("w", "commit c.txt mine")
    repo.wt("rm w -f")
    repo.sh(LOSSES[lost])
    repo.wt("gc")
    assert (entry_of(repo) / "tree/c.txt").read_text() == "mine\n"


def test_a_blob_that_is_lost_after_shrinking_stops_the_restore(repo):
    folder = repo.enter("w", "commit c.txt mine")
    repo.each("rm w -f", "gc")
    repo.sh(LOSSES["blob"])
    assert "cannot rebuild c.txt" in repo.error("restore w")["message"]
    repo.sh("echo mine | git hash-object -w --stdin")
    repo.wt("restore w")
    assert (folder / "c.txt").read_text() == "mine\n"


def test_an_entry_that_is_in_use_does_not_expire(repo, spawn):
    repo.enter("w", "echo x >new")
    repo.wt("rm w -f")
    spawn("exec cat", entry_of(repo) / "tree")
    repo.git("config", "agentwt.trashDays", "0")
    repo.wt("gc")
    assert repo.trashed() == ["w"]


def test_emptying_spares_what_is_removed_while_it_asks(repo):
    repo.enter("shown", "echo x >new")
    repo.enter("later", "echo x >new")
    repo.wt("rm shown -f")
    keyboard, terminal = pty.openpty()
    emptying = repo.start("trash --empty", stdin=terminal, stderr=terminal)
    os.close(terminal)
    with open(keyboard, "r+b", buffering=0) as person:
        said = b""
        while b"for good?" not in said:
            said += person.read(1000)
        repo.wt("rm later -f")
        person.write(b"y\n")
        emptying.communicate()
    assert repo.trashed() == ["later"]
