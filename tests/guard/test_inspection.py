"""Each kind of work, planted in a worktree: what the guard says, and that the trash gives it back."""

import shutil

import pytest

from tests.scratch import ODD_LETTER, REMOTE, SUBMODULE, UNTIL_GO, eventually, kinds, picture

DIVERGE = 'commit a.txt mine; (cd "$MAIN"; commit a.txt theirs)\n'
SQUASH = 'cd "$MAIN"; git merge -q --squash worktree-w; git commit -qm squashed\n'
BLIND_MONITOR = """
printf '#!/bin/sh\\nprintf "token\\\\0"\\n' >"$HOME/monitor"; chmod +x "$HOME/monitor"
git config core.fsmonitor "$HOME/monitor"; git status -s; git status -s
"""
NESTED = "git init -q {0}; (cd {0}; commit inner.txt inner)"
EDIT_LINE = "sed {0} src/long.txt >t; mv t src/long.txt; git commit -qam {0}\n"

# name: (set-up of the main checkout, what happens in the worktree, findings)
REFUSED = {
    "edited": ("", "echo x >>a.txt", "uncommitted"),
    "deleted, and a changed mode": ("", "rm a.txt; chmod +x b.txt", "uncommitted"),
    "new, with odd names": (
        "",
        f"echo x >'new\nline'; echo x >-rf; echo x >$(printf 'caf{ODD_LETTER}')",
        "untracked",
    ),
    "staged, then reverted on disk": (
        "",
        "echo x >a.txt; git add a.txt; echo a >a.txt",
        "uncommitted",
    ),
    "intent to add": ("", "echo x >new; git add -N new", "uncommitted"),
    "hidden by config": ("git config status.showUntrackedFiles no", "echo x >new", "untracked"),
    "hidden by fsmonitor": ("", BLIND_MONITOR + "echo edit >a.txt", "uncommitted"),
    "assume-unchanged": (
        "",
        "git update-index --assume-unchanged a.txt; echo x >a.txt",
        "uncommitted",
    ),
    "skip-worktree": ("", "git update-index --skip-worktree a.txt; echo x >a.txt", "uncommitted"),
    "split index": (
        "",
        "git update-index --split-index; echo x >a.txt; git add a.txt",
        "uncommitted",
    ),
    "a commit": ("", "commit a.txt mine", "unmerged"),
    "a detached commit": ("", "git checkout -q --detach; commit a.txt mine", "unmerged"),
    "a commit on the branch that it left": (
        "",
        "commit a.txt mine; git checkout -q --detach main",
        "unmerged",
    ),
    "a commit on an orphan branch": (
        "",
        "git checkout -q --orphan o; git commit -qm o; git checkout -q --detach; git branch -qD o",
        "unmerged",
    ),
    "a commit only on another attempt": (
        "",
        "commit a.txt mine; git agentwt enter other",
        "unmerged",
    ),
    "a commit that the main checkout is trying out": (
        "",
        'commit a.txt mine; git -C "$MAIN" checkout -q --detach worktree-w',
        "unmerged",
    ),
    "a tag in a submodule": (
        SUBMODULE,
        "cd lib; commit lib.txt more; git tag v1; git checkout -q HEAD^",
        "submodule",
    ),
    "a commit after a squash": ("", f"commit a.txt one; ({SQUASH}); commit b.txt two", "unmerged"),
    "a part of a squash undone": (
        "",
        f"commit a.txt one; commit b.txt two; ({SQUASH}); commit b.txt b",
        "unmerged",
    ),
    "landed with other indentation": (
        "",
        "commit a.txt '  x'; cd \"$MAIN\"; commit a.txt '    x'",
        "unmerged",
    ),
    "a rebase with an autostash": (
        "commit c.txt c",
        "echo x >a.txt; GIT_SEQUENCE_EDITOR='echo break >' git rebase -q -i --autostash HEAD",
        "in-progress",
    ),
    "a conflicted merge": (
        "",
        DIVERGE + "fails git merge main",
        "in-progress uncommitted unmerged",
    ),
    "a conflicted rebase": (
        "",
        DIVERGE + "fails git rebase main",
        "in-progress uncommitted unmerged",
    ),
    "a conflicted cherry-pick": (
        "",
        DIVERGE + "fails git cherry-pick main",
        "in-progress uncommitted unmerged",
    ),
    "a conflicted am": (
        "",
        DIVERGE + "git format-patch -1 --stdout main | fails git am",
        "in-progress unmerged",
    ),
    "a revert": ("commit c.txt c", "git revert -n HEAD", "in-progress uncommitted"),
    "a bisect": ("", "git bisect start; git bisect bad", "in-progress"),
    "a repository in an ignored folder": ("", NESTED.format("node_modules/dep"), "nested-repo"),
    "a repository in a tracked folder": ("", "git init -q src", "nested-repo"),
    "a bare repository": ("", "git clone -q --bare . build/copy.git", "nested-repo"),
    "an edit in a submodule": (SUBMODULE, "echo x >lib/lib.txt", "submodule"),
    "an edit in a submodule that config ignores": (
        SUBMODULE + "git config submodule.lib.ignore all; git config diff.ignoreSubmodules all",
        "echo x >lib/new",
        "submodule",
    ),
    "a stash in a submodule": (SUBMODULE, "cd lib; echo x >lib.txt; git stash -q", "submodule"),
    "a bisect in a submodule": (SUBMODULE, "cd lib; git bisect start; git bisect bad", "submodule"),
    "a submodule commit whose gitlink is merged": (
        SUBMODULE,
        '(cd lib; commit lib.txt more); git commit -qam bump; git -C "$MAIN" merge -q worktree-w',
        "submodule",
    ),
    "a commit in a submodule's submodule": (
        f"""git init -q "$HOME/deep"; (cd "$HOME/deep"; commit d d); {SUBMODULE}
        (cd lib; git -c protocol.file.allow=always submodule -q add "$HOME/deep" deep; git commit -qm deep)
        git commit -qam deep""",
        "cd lib/deep; git checkout -qb side; commit d more; git checkout -q --detach HEAD^",
        "submodule",
    ),
}

UNSEEN = {
    "an ignored .env": ("", "echo secret >.env"),
    "a folder that ignores itself": (
        "",
        "mkdir notes; echo '*' >notes/.gitignore; echo x >notes/plan.md",
    ),
    "lines that a clean filter strips": (
        "git config filter.strip.clean 'grep -v SECRET'; commit .gitattributes 'a.txt filter=strip'",
        "echo SECRET >>a.txt; git add a.txt",
    ),
    "an edit with the same size and time": (
        "",
        "touch -r a.txt ../t; echo z >a.txt; touch -r ../t a.txt; rm ../t",
    ),
    "a file in an uninitialised submodule": (
        SUBMODULE + "git submodule -q deinit lib",
        "echo x >lib/notes",
    ),
    "a commit that was reset away": ("", "commit a.txt mine; git reset -q --hard HEAD^"),
    "a commit held by a private ref": (
        "",
        "git update-ref refs/worktree/x $(git commit-tree -m private HEAD^{tree})",
    ),
    "a base on no other branch": (
        "git checkout -q --detach; commit c.txt c",
        'git -C "$MAIN" checkout -q main',
    ),
    "empty folders, a private mode and a pipe": (
        "",
        "mkdir -p empty/deeper; chmod 600 a.txt; mkfifo pipe",
    ),
    "a mode that git does not see": ("git config core.fileMode false", "chmod +x a.txt"),
    "work in a folder that was made a virtualenv": (
        "",
        "mkdir build; touch build/pyvenv.cfg; echo x >build/main.py",
    ),
}

CLEAN = {
    "untouched": ("", ":"),
    "touched": ("", "touch a.txt; git update-index --assume-unchanged b.txt"),
    "merged": ("", 'commit a.txt mine; git -C "$MAIN" merge -q worktree-w'),
    "squashed, and the target moved on": (
        "",
        f"commit a.txt 1; commit c.txt 2; {SQUASH} commit a.txt later",
    ),
    "squashed onto an edit of the same file": (
        "",
        f'{EDIT_LINE.format("2d")} {EDIT_LINE.format("4d")} (cd "$MAIN"; {EDIT_LINE.format("25d")}); {SQUASH}',
    ),
    "rebased by someone else": (
        "",
        'commit a.txt 1; commit c.txt 2; cd "$MAIN"; commit b.txt other; git cherry-pick main..worktree-w',
    ),
    "squashed on the remote": (
        REMOTE,
        "commit a.txt 1; git push -q origin $(git commit-tree -m squash -p main HEAD^{tree}):refs/heads/main",
    ),
    "amended, then merged": (
        "",
        'commit a.txt 1; git commit -q --amend -m new; git -C "$MAIN" merge -q worktree-w',
    ),
    "pushed": (REMOTE, "commit a.txt mine; git push -q origin HEAD:review"),
    "tagged": ("", "commit a.txt mine; git tag -m v1 v1"),
    "only caches": (
        "",
        "mkdir -p node_modules/x src/__pycache__; touch node_modules/x/i.js src/__pycache__/a.pyc",
    ),
    "a clean submodule": (SUBMODULE, "test -f lib/lib.txt"),
    "a submodule with a fetched tag that is on no branch": (
        SUBMODULE
        + "git config agentwt.submodules false; cd ~/lib; git tag v1 $(git commit-tree -m v1 HEAD^{tree})",
        "git -c protocol.file.allow=always submodule -q update --init; git -C lib fetch -q --tags",
    ),
    "sparse": ("commit docs/x x; git config agentwt.sparse docs", "test ! -e src"),
    "CRLF": ("git config core.autocrlf true", "grep -q \"$(printf '\\r')\" a.txt"),
    "what set-up placed": (
        """echo s >.env; mkdir node_modules; commit .worktreeinclude .env
        git config agentwt.link node_modules; git config agentwt.setup 'echo x >generated'""",
        "test -f .env; test -L node_modules; test -f generated",
    ),
    "a tracked bare fixture": (
        "mkdir -p f/objects f/refs; commit f/HEAD x; commit f/refs/k x; commit f/objects/k x",
        ":",
    ),
}


def round_trip(repo, folder, flags=""):
    before = repo.checkout(folder)
    repo.wt(f"rm w {flags}")
    assert not folder.exists()
    assert "worktree-w" not in repo.git("branch")
    repo.purge()
    repo.wt("restore w")
    assert repo.checkout(folder) == before
    repo.git("fsck", "--full", cwd=folder)


@pytest.mark.parametrize("case", REFUSED)
def test_work_is_refused_and_comes_back_after_a_force(repo, case):
    main, script, expected = REFUSED[case]
    repo.sh(main)
    folder = repo.enter("w", script)
    assert kinds(repo.json("rm w", status=3)) == set(expected.split())
    round_trip(repo, folder, "-f")
    if "autostash" in case:
        assert repo.sh("git rebase --continue >&2; cat a.txt", cwd=folder) == "x"


@pytest.mark.parametrize("case", UNSEEN)
def test_what_git_cannot_see_comes_back(repo, case):
    repo.sh(UNSEEN[case][0])
    folder = repo.enter("w", UNSEEN[case][1])
    round_trip(repo, folder, "--allow uncommitted" if "same size" in case else "")


@pytest.mark.parametrize("case", CLEAN)
def test_no_false_alarm(repo, case):
    repo.sh(CLEAN[case][0])
    repo.enter("w", CLEAN[case][1])
    (result,) = repo.json("rm w")["results"]
    assert (result["outcome"], result["findings"]) == ("removed", [])


def test_a_link_to_a_folder_outside_leaves_its_target(repo, home):
    repo.sh('mkdir "$HOME/data"; echo x >"$HOME/data/keep"')
    repo.enter(
        "w",
        'mkdir node_modules build; ln -s "$HOME/data" node_modules/d; ln -s "$HOME/data" build/node_modules',
    )
    repo.wt("rm w")
    repo.settle()
    repo.wt("trash --empty -f")
    assert (home / "data/keep").read_text() == "x\n"


def test_a_branch_that_the_agent_switched_to_survives(repo):
    repo.enter("w", "git switch -qc other; commit a.txt mine")
    repo.wt("rm w")
    assert repo.git("show", "other:a.txt") == "mine"
    assert "worktree-w" not in repo.git("branch")


def test_a_branch_that_is_checked_out_elsewhere_survives(repo):
    repo.enter("w", 'git checkout -q --detach; git -C "$MAIN" switch -q worktree-w')
    repo.wt("rm w")
    assert repo.git("log", "--format=%s") == "first"


@pytest.mark.parametrize(
    "damage",
    [
        "rm .git",
        'echo junk >"$(git rev-parse --git-dir)/index"',
        'rm -r "$(git rev-parse --git-dir)"',
    ],
)
def test_what_cannot_be_checked_is_refused(repo, damage):
    repo.sh("echo mine >b.txt")
    folder = repo.enter("w", f"echo x >a.txt; {damage}")
    before, main = picture(folder), picture(repo.path)
    assert "unknown" in kinds(repo.json("rm w", status=3))
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert (picture(folder), picture(repo.path)) == (before, main)


def test_what_was_staged_in_a_folder_that_is_missing_is_refused(repo):
    shutil.rmtree(repo.enter("w", "echo x >new; git add new"))
    (finding,) = repo.json("rm w", status=3)["findings"]
    assert (finding["kind"], finding["paths"]) == ("uncommitted", ["new"])


def test_an_unreadable_folder_is_refused(repo, permissions):
    folder = repo.enter("w", "mkdir shut; echo x >shut/work; chmod 0 shut")
    assert kinds(repo.json("rm w", status=3)) == {"unknown"}
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert (folder / "shut").stat().st_mode & 0o777 == 0
    assert repo.sh("chmod 700 shut; cat shut/work", cwd=folder) == "x"


def test_an_owner_is_protected_until_it_lets_go(repo):
    repo.enter("w", flags="--owner one")
    assert kinds(repo.json("rm w -f --owner two", status=3)) == {"owned"}
    assert kinds(repo.json("exit w", status=3)) == {"owned"}
    assert kinds(repo.json("enter w --resume", status=3)) == {"owned"}
    repo.wt("exit w", env={"AGENTWT_OWNER": "one"})
    repo.wt("rm w --owner two")


def test_our_lock_stops_plain_git_and_anothers_stops_us(repo):
    folder = repo.enter()
    assert "git agentwt rm w" in repo.run("git", "worktree", "remove", "-f", folder, status=128).err
    repo.sh(f"git worktree unlock {folder}; git worktree lock --reason 'on a stick' {folder}")
    assert kinds(repo.json("rm w -f", status=3)) == {"locked"}
    repo.wt("rm w --allow locked")


def test_two_forces_stop_a_run_of_ours(repo):
    run = repo.start("run --name w -- sh -c", f"echo x >new; {UNTIL_GO}")
    eventually((repo.folder() / "new").exists)
    assert "running" in kinds(repo.json("rm w -f", status=3))
    repo.wt("rm w -ff")
    run.communicate()
    repo.wt("restore w")
    assert (repo.folder() / "new").exists()


def test_the_hint_keeps_the_callers_flags(repo):
    repo.enter("w", "commit a.txt mine; touch new", "--owner me")
    hint = repo.error("rm w --keep-branch --owner me", status=3)["hint"]
    repo.sh(hint.rpartition("drop it:")[2].partition("(")[0])
    assert repo.git("show", "worktree-w:a.txt") == "mine"


def test_allow_overrides_only_its_kind(repo):
    repo.enter("w", "echo x >a.txt; echo x >new")
    assert kinds(repo.json("rm w --allow untracked", status=3)) == {"uncommitted"}
    assert "cannot be allowed" in repo.error("rm w --allow mount", status=2)["message"]
    repo.wt("rm w --allow untracked --allow uncommitted")


def test_nothing_overrides_a_worktree_inside(repo):
    repo.enter("w", "git worktree add -q --detach build/inner")
    assert kinds(repo.json("rm w -ff --no-verify", status=3)) == {"contains-worktree"}


def test_nothing_overrides_a_mount(repo, home, mount):
    mount("--bind", home, repo.enter() / "node_modules")
    assert kinds(repo.json("rm w -ff --no-verify", status=3)) == {"mount"}


def test_a_copy_of_the_repository_never_removes_the_originals(repo, home):
    repo.sh('git config agentwt.root "$HOME/trees"')
    folder = repo.enter()
    shutil.copytree(repo.path, home / "copy", symlinks=True)
    assert kinds(repo.json("rm w -ff", status=3, cwd=home / "copy")) == {"foreign"}
    repo.sh("git config agentwt.idleDays 0; git agentwt gc", cwd=home / "copy")
    assert repo.json("check w")["findings"] == []
    assert (folder / "a.txt").exists()


def test_a_write_that_races_the_removal_is_kept(repo, spawn):
    folder = repo.enter()
    repo.hook("pre-remove", 'echo late >"$1/late"')
    repo.wt("rm w")
    repo.purge()
    repo.wt("restore w")
    assert (folder / "late").read_text() == "late\n"

    writer = spawn("exec 3>>a.txt; head -1; read line; echo later >&3", folder)
    repo.wt("rm w -ff --no-verify")
    repo.purge()
    writer.stdin.write(b"\n")
    writer.stdin.flush()
    writer.wait(60)
    repo.purge()
    repo.wt("restore w")
    assert (folder / "a.txt").read_text() == "a\nlater\n"


def test_check_works_on_a_worktree_that_is_not_ours(repo, home):
    repo.git("worktree", "add", "-q", "-b", "plain", home / "plain")
    repo.wt("check", home / "plain", cwd=home)
    repo.sh("commit a.txt mine", cwd=home / "plain")
    assert kinds(repo.json("check", cwd=home / "plain", status=3)) == {"unmerged"}
