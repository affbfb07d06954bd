import os
import signal

import pytest

from tests.scratch import BUMP, SUBMODULE, UNTIL_GO, eventually, git_shim, kinds, picture, require

AWKWARD = r"""
printf '\0\1\377' >bin; printf 'caf\351\r\n' >latin; echo x >缓存.txt; echo x >':(top)*'; ln -s a.txt link
chmod +x b.txt; mv src/long.txt moved.txt; rmdir src; echo file >src; rm a.txt; mkdir a.txt; echo in >a.txt/in
"""
HOSTILE = "git config diff.external false; git config diff.noprefix true; git config merge.ff false"


def subjects(repo, branch="main"):
    return repo.git("log", "--topo-order", "--format=%s", branch).split("\n")


@pytest.mark.parametrize("how", ["merge w", "merge w --squash", "apply w"])
def test_uncommitted_work_lands_byte_for_byte(repo, how):
    repo.sh(HOSTILE)
    expected = picture(repo.enter("w", AWKWARD))
    repo.wt(how)
    assert picture(repo.path) == expected
    assert repo.folder().exists() == bool(repo.git("status", "-s")) == (how == "apply w")
    assert repo.git("diff", "--cached", "--name-only") == ""


def test_the_agents_commits_are_kept_or_squashed(repo):
    repo.enter("a", "commit a.txt one; commit a.txt two")
    repo.enter("b", "commit b.txt three; echo pending >new")
    assert repo.json("merge a")["commit"] == repo.git("rev-parse", "main")
    assert subjects(repo) == ["two", "one", "first"]
    reply = repo.json("merge b --squash -m '--all of it'")
    assert (reply["files"], reply["results"][0]["outcome"]) == (2, "removed")
    assert (
        repo.git("log", "-1", "--format=%s by %an on %P")
        == f"--all of it by Test on {repo.git('rev-parse', 'main^')}"
    )


def test_the_users_edits_and_branch_stay(repo):
    repo.enter("a", "echo agent >a.txt")
    repo.enter("b", "echo agent >c.txt")
    repo.sh("echo mine >b.txt; git add b.txt; echo more >>b.txt; echo x >notes")
    repo.wt("merge a")
    assert repo.git("status", "-s") == "MM b.txt\n?? notes"
    repo.git("switch", "-qc", "other")
    before = repo.checkout()
    repo.wt("merge b")
    assert (repo.checkout(), repo.git("show", "main:c.txt")) == (before, "agent")


OBSTACLES = {
    "a conflict": ("echo agent >a.txt", "commit a.txt mine", "a.txt"),
    "an overlapping edit": ("echo agent >a.txt", "echo mine >a.txt", "a.txt"),
    "a hidden edit": (
        "echo agent >a.txt",
        "git update-index --assume-unchanged a.txt; echo mine >a.txt",
        "a.txt",
    ),
    "an untracked file": ("echo agent >new", "echo mine >new", "new"),
    "an ignored file": ("commit .env agent", "echo mine >.env", ".env"),
    "an ignored folder": ("commit build agent", "mkdir build; echo mine >build/x", "build"),
}


@pytest.mark.parametrize("case", OBSTACLES)
def test_an_obstacle_changes_nothing_anywhere(repo, case):
    agents, users, path = OBSTACLES[case]
    folder = repo.enter("w", f"{agents}; echo also >b.txt")
    repo.sh(users)
    before = repo.checkout(), repo.checkout(folder)
    for verb in ("merge", "apply"):
        assert repo.json(f"{verb} w", status=4)["conflicts"] == [path]
    assert (repo.checkout(), repo.checkout(folder)) == before


def test_after_a_rebase_only_its_own_changes_count(repo):
    folder = repo.enter("w", "commit a.txt mine")
    repo.sh("commit b.txt theirs; commit c.txt more")
    repo.git("rebase", "-q", "main", cwd=folder)
    assert repo.json("status w")["worktree"]["changes"] == {"commits": 1, "files": 1}
    assert repo.wt("diff w --name-only").out == "a.txt\n"
    assert repo.json("merge w")["files"] == 1


@pytest.mark.parametrize("flags", ["", "--squash"])
def test_a_target_that_lacks_the_base_gets_only_its_own_changes(repo, flags):
    repo.sh("git switch -qc feature; commit c.txt feature; git switch -q main")
    repo.enter("w", "commit a.txt mine", "--base feature")
    assert repo.json(f"merge w {flags}")["results"][0]["outcome"] == "removed"
    assert (subjects(repo), (repo.path / "c.txt").exists()) == (["mine", "first"], False)


def test_what_was_carried_does_not_land(repo):
    repo.sh("echo mine >b.txt; echo x >notes")
    repo.agent("echo agent >a.txt", "--name w --carry")
    assert repo.wt("diff w --name-only").out == "a.txt\n"
    repo.sh("commit c.txt later")
    repo.each("sync w", "merge w")
    assert repo.git("status", "-s") == " M b.txt\n?? notes"
    assert repo.git("ls-tree", "--name-only", "main").split() == [
        ".gitignore",
        "a.txt",
        "b.txt",
        "c.txt",
        "src",
    ]
    assert repo.git("show", "main:a.txt", "main:b.txt") == "agent\nb"


def test_four_merges_at_once_all_land(repo):
    for name in "wxyz":
        repo.enter(name, f"echo {name} >{name}")
    for merging in [repo.start(f"merge {name}") for name in "wxyz"]:
        assert merging.communicate()[0].startswith("merged")
    assert (repo.sh("cat w x y z; git status -s"), repo.states()) == ("w\nx\ny\nz", {})


@pytest.mark.parametrize("staged", ["", "git add inner 2>&1"])
def test_a_nested_repository_does_not_land_as_a_bare_link(repo, staged):
    repo.enter("w", f"git init -q inner; (cd inner; commit x x); {staged}")
    (finding,) = repo.json("merge w", status=3)["findings"]
    assert (finding["kind"], finding["paths"]) == ("nested-repo", ["inner"])


def test_a_submodule_commit_found_nowhere_else_does_not_land(repo):
    repo.sh(SUBMODULE)
    repo.enter("w", "cd lib; commit lib.txt more")
    assert kinds(repo.json("merge w", status=3)) == {"submodule"}


def test_the_merged_result_is_what_is_tested(repo):
    repo.enter("w", "echo x >new")
    repo.sh("commit clash x")
    assert (
        repo.error("merge w --test 'test ! -e new || test ! -e clash'", status=4)["code"]
        == "test-failed"
    )
    assert (subjects(repo), repo.states(), repo.trashed()) == (["x", "first"], {"w": "active"}, [])
    repo.wt("merge w --test 'test -e new && test -e clash && touch report'")
    assert not (repo.path / "report").exists()


@pytest.mark.parametrize("flags", ["", "--squash"])
def test_commit_hooks_and_signing_apply(repo, flags):
    require("sh", "-c", "command -v ssh-keygen")
    repo.sh("""ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key
    git config commit.gpgSign true""")
    folder = repo.enter("w", "echo x >new")
    repo.sh("commit c.txt moved")
    before = repo.checkout(folder)
    hook = repo.hook("pre-commit", "git diff --cached --name-only; exit 1")
    assert repo.error(f"merge w {flags}")["message"].endswith("\nnew")
    assert repo.checkout(folder) == before
    hook.unlink()
    repo.hook("commit-msg", 'echo Checked >>"$1"')
    repo.wt(f"merge w {flags}")
    for commit in repo.git("rev-list", "main", "^main^").split():
        text = repo.git("cat-file", "commit", commit)
        assert "\ngpgsig " in text and text.endswith("Checked")


def test_dry_run_keep_and_into(repo):
    repo.sh("git branch release; git checkout -q --detach")
    before = repo.checkout(repo.enter("w", "echo x >new"))
    assert repo.error("merge w")["code"] == "no-target"
    assert repo.wt("merge w --into release --dry-run").out.startswith(
        "would merge w into release: 1 file"
    )
    assert (repo.checkout(repo.folder()), subjects(repo, "release")) == (before, ["first"])
    repo.wt("merge w --into release --keep --squash -m One")
    repo.sh("echo y >new", cwd=repo.folder())
    repo.wt("merge w --into release --squash -m Two")
    assert (subjects(repo, "release"), repo.git("show", "release:new")) == (
        ["Two", "One", "first"],
        "y",
    )


def test_landing_is_success_though_the_folder_cannot_go(repo):
    folder = repo.enter("w", "echo x >new")
    (result,) = repo.json("merge", cwd=folder)["results"]
    assert (result["outcome"], kinds(result), (repo.path / "new").exists()) == (
        "refused",
        {"in-use"},
        True,
    )
    repo.wt("rm w")


def test_a_running_attempt_is_neither_merged_nor_discarded(repo):
    repo.wt(
        "fanout --detach --group g --task 'a=echo x >a.txt' --task 'b=echo b >a.txt' --task",
        f"c={UNTIL_GO}",
    )
    repo.agent("echo x >new", "--name outsider")
    repo.wt("wait a b")
    assert kinds(repo.json("merge c", status=3)) == {"running"}
    repo.sh(
        "echo mine >a.txt; fails git agentwt merge a --discard-others; test -d .agentwt/b; git checkout -q a.txt"
    )
    results = repo.json("merge a --discard-others")["results"]
    assert {each["name"]: each["outcome"] for each in results} == {
        "a": "removed",
        "b": "removed",
        "c": "kept",
    }
    assert repo.sh('cat "$(git agentwt restore b)/a.txt"') == "b"
    assert repo.folder("outsider").exists()


def test_a_large_untracked_file_is_named_and_blocks(repo):
    repo.git("config", "agentwt.maxFileSize", "1k")
    assert "dump" in repo.agent("seq 1000 >dump; echo x >a.txt")["warnings"][0]
    assert "dump" in repo.wt("diff w").err
    error = repo.error("merge w")
    repo.git("cat-file", "-e", repo.git("hash-object", repo.folder() / "dump"), status=1)
    repo.sh(error["hint"].split("\n")[0].partition(":")[2])
    assert repo.json("merge w")["files"] == 2


def test_staged_content_that_did_not_land_keeps_the_worktree(repo):
    repo.enter("w", "echo staged >a.txt; git add a.txt; echo a >a.txt; echo x >new")
    assert kinds(repo.json("merge w")["results"][0]) == {"uncommitted"}


def test_a_kill_while_the_checkout_is_updated_loses_nothing(repo, home):
    repo.enter("w", "echo x >new")
    slow = git_shim(repo, f'case "$*" in *"agentwt: merge w"*) touch ~/busy; {UNTIL_GO}; esac')
    merging = repo.start("merge w", env={**os.environ, **slow})
    eventually((home / "busy").exists)
    os.killpg(merging.pid, signal.SIGKILL)
    merging.communicate()
    repo.go()
    repo.wt("merge w")
    assert (repo.sh("cat new; git status -s"), repo.states()) == ("x", {})


@pytest.mark.parametrize("how", ["merge w", "merge w --squash", "apply w"])
def test_going_back_behind_the_base_undoes_nothing(repo, how):
    repo.sh("commit mine unpushed; echo precious >notes")
    repo.enter("w", "git reset -q --hard main^; commit fix fix", "--carry")
    repo.wt(how)
    assert repo.sh("cat mine notes fix") == "unpushed\nprecious\nfix"


def test_an_amended_base_still_counts_as_the_base(repo):
    repo.sh("echo precious >notes")
    repo.enter("w", "echo x >a.txt; git commit -qa --amend -m fix", "--carry")
    assert repo.json("merge w")["files"] == 1


def test_a_submodule_left_behind_by_git_is_not_moved_back(repo):
    repo.sh(SUBMODULE + "git config --global protocol.file.allow always")
    repo.enter("w", "echo x >new")
    repo.sh(BUMP + "git -C .agentwt/w merge -q main")
    repo.sh(repo.error("merge w", status=3)["hint"].split("\n")[0].partition(":")[2])
    assert repo.json("merge w")["files"] == 1


@pytest.mark.parametrize(
    "pausing",
    [
        "git revert -n HEAD",
        "GIT_SEQUENCE_EDITOR='echo break >' git rebase -q -i HEAD",
    ],
    ids=["revert", "rebase"],
)
def test_a_target_with_a_paused_operation_is_not_moved(repo, pausing):
    repo.enter("w", "commit a.txt agent")
    repo.sh(f"commit c.txt c; {pausing}")
    before = repo.checkout(), subjects(repo)
    assert "is paused on main" in repo.error("merge w", status=4)["message"]
    assert (repo.checkout(), subjects(repo)) == before


def test_a_target_whose_checkout_is_missing(repo):
    repo.enter("w", "git agentwt enter stacked; touch ../stacked/new; cd ..; rm -r w")
    assert repo.error("merge stacked")["code"] == "missing"


def test_a_winner_with_nothing_to_land_discards_no_one(repo):
    repo.agent("true", "--name w --group g --on-failure keep --keep")
    repo.agent("echo good >new", "--name other --group g")
    repo.sh("commit c.txt later")
    repo.wt("sync w")
    assert "nothing was discarded" in repo.wt("merge w --discard-others").err
    assert repo.states() == {"other": "preserved"}


def test_an_edit_of_carried_work_is_sent_to_apply(repo):
    repo.sh("echo mine >notes")
    repo.agent("echo agent >>notes", "--name w --carry")
    repo.sh(repo.error("merge w", status=4)["hint"].rpartition(":")[2])
    assert repo.sh("cat notes") == "mine\nagent"


def test_what_merge_keeps_is_not_swept(repo):
    repo.enter("w", "touch new")
    repo.each("merge w --keep", "enter w --resume")
    repo.sh("git -c agentwt.idleDays=0 agentwt gc")
    assert repo.folder().exists()


def test_a_worktree_made_inside_another_inherits_its_target(repo):
    repo.enter("w", "git agentwt enter inner; touch ../inner/new")
    repo.wt("rm w")
    assert repo.json("merge inner")["target"] == "main"


@pytest.mark.parametrize("how", ["", "--squash -m other"])
def test_work_that_has_landed_on_one_branch_still_lands_on_another(repo, how):
    repo.sh("git branch release; git branch old")
    repo.enter("w", "commit a.txt fix")
    repo.wt("merge w --into release --squash --keep")
    assert repo.json("status w")["worktree"]["landed"] is False
    repo.wt(f"merge w {how} --keep")
    repo.sh("commit b.txt more", cwd=repo.folder())
    repo.wt("merge w --into old")
    assert repo.git("show", "release:a.txt", "main:a.txt", "old:a.txt", "old:b.txt").split() == [
        "fix"
    ] * 3 + ["more"]


def test_into_leaves_out_what_a_sync_brought(repo):
    repo.sh("git branch release")
    repo.enter("w")
    repo.sh("commit c.txt main; git -C .agentwt/w merge -q main; echo fix >.agentwt/w/a.txt")
    assert "only what main lacks" in repo.wt("merge w --into release --squash").err
    assert repo.git("diff", "--name-only", "release^", "release") == "a.txt"


@pytest.mark.parametrize("how", ["git commit -qa --amend --no-edit", "git reset -q HEAD^"])
def test_carried_work_stays_the_users_when_its_commit_is_rewritten(repo, how):
    repo.sh("echo secret >notes; seq 0 30 >src/long.txt; echo mine >b.txt")
    repo.enter("w", f"echo agent | tee -a b.txt >a.txt; {how}", "--carry")
    assert repo.wt("diff w --numstat").out == "1\t1\ta.txt\n1\t0\tb.txt\n"
    repo.sh("git commit -qm mine b.txt")
    assert repo.json("merge w")["files"] == 2
    assert repo.git("status", "-s") == " M src/long.txt\n?? notes"
    assert subjects(repo) == ["Update a.txt, b.txt", "mine", "first"]


def test_an_overlap_that_a_commit_hook_makes_is_a_conflict(repo):
    repo.enter("w", "echo x >new")
    repo.hook("pre-commit", "echo formatted >b.txt; git add b.txt")
    repo.sh("echo mine >b.txt")
    assert repo.json("merge w", status=4)["conflicts"] == ["b.txt"]


def test_going_back_to_what_setup_wrote_is_a_change_like_any_other(repo):
    repo.git("config", "agentwt.setup", "echo installed >b.txt")
    repo.enter("w", "commit b.txt trial; echo installed >b.txt")
    repo.wt("merge w")
    assert repo.git("show", "main:b.txt") == "installed"
