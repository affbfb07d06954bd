"""Each way from a snapshot to a worktree gives it the own changes that it had."""

import json
import shutil

import pytest

from tests.scratch import BUMP, SUBMODULE

SET_UP = 'echo "$$" >local.conf; echo "$$" >b.txt'


def own(repo, name="w"):
    return repo.wt(f"diff {name} --name-status").out


def by_rewind(repo, number):
    repo.sh("git reset -q --hard main~; git clean -fdq", cwd=repo.folder())
    repo.wt(f"rewind w:{number}")
    return "w"


def from_the_trash(repo, number):
    repo.wt("rm w -f")
    repo.wt(f"rewind w:{number}")
    return "w"


def by_rebuild(repo, number):
    shutil.rmtree(repo.folder())
    repo.wt("restore w")
    return "w"


def by_rebuild_without_its_admin_folder(repo, number):
    repo.git("worktree", "remove", "-f", "-f", str(repo.folder()))
    repo.wt("restore w")
    return "w"


def by_fork(repo, number):
    repo.wt(f"enter fork --base w:{number}")
    return "fork"


WAYS = [by_rewind, from_the_trash, by_rebuild, by_rebuild_without_its_admin_folder, by_fork]


@pytest.mark.parametrize("way", WAYS)
def test_what_was_outside_a_sparse_checkout_or_provided_is_no_change(repo, way):
    repo.sh("mkdir other; commit other/old old")
    repo.git("config", "agentwt.setup", SET_UP)
    repo.enter("w", "commit src/c c", "--sparse src")
    repo.sh("echo new >other/new; git add other; commit other/old changed")
    repo.wt("sync w")
    repo.sh("echo work >src/w; rm a.txt", cwd=repo.folder())
    number = repo.json("snapshot w")["snapshot"]
    expected = "D\ta.txt\nA\tsrc/c\nA\tsrc/w\n"
    assert own(repo, f"w:{number}") == expected
    assert own(repo, way(repo, number)) == expected


@pytest.mark.parametrize("way", [by_rewind, from_the_trash, by_rebuild, by_fork])
def test_a_snapshot_that_marks_nothing_as_provided_comes_back_the_same(repo, way):
    repo.git("config", "agentwt.setup", SET_UP)
    repo.sh("commit later later")
    repo.enter("w", "echo work >new")
    repo.wt("snapshot w")
    (log,) = repo.state.glob("timelines/*/log")
    line = json.loads(log.read_text())
    line["delta"]["notes"] = [{}, []]
    log.write_text(json.dumps(line) + "\n")
    assert own(repo, way(repo, 1)) == "A\tnew\n"


def test_a_sparse_checkout_that_has_changed_since_hides_and_deletes_nothing(repo):
    repo.sh("mkdir other; commit other/old old")
    folder = repo.enter("w", "rm -r src/*", "--sparse src")
    repo.sh("commit other/new new")
    repo.sh("git merge -q main", cwd=folder)
    repo.wt("snapshot w")
    before = own(repo)
    repo.sh("git reset -q --hard; git sparse-checkout set other", cwd=folder)
    repo.wt("rewind w:1")
    assert own(repo) == before != ""


@pytest.mark.parametrize("bump", ["committed", "staged"])
def test_a_submodule_goes_back_and_forth(repo, bump):
    repo.sh(SUBMODULE)
    folder = repo.enter("w", "echo work >new")
    repo.wt("snapshot w")
    repo.sh(BUMP.replace("git -C lib", "git -c protocol.file.allow=always -C lib"))
    if bump == "committed":
        repo.wt("sync w")
    else:
        repo.sh(
            "git -c protocol.file.allow=always -C lib pull -q origin HEAD; git add lib", cwd=folder
        )
    number = repo.json("snapshot w")["snapshot"]
    assert own(repo, f"w:{number}") == own(repo)
    repo.wt("rewind w:1")
    assert (own(repo), repo.sh("cat lib/lib.txt", cwd=folder)) == ("A\tnew\n", "lib")
    repo.wt("undo w")
    assert repo.sh("cat lib/lib.txt", cwd=folder) == "newer"


def test_files_that_are_no_longer_ignored_are_named_and_do_not_land(repo):
    folder = repo.enter("w", "echo work >new; echo s >.env")
    repo.wt("snapshot w")
    repo.sh(
        "printf 'token\\nkeys/\\n' >>.gitignore; mkdir keys; echo s | tee token >keys/k", cwd=folder
    )
    assert repo.json("rewind w:1 --dry-run")["unignored"] == ["keys/", "token"]
    assert "keys/, token" in repo.wt("rewind w:1").out
    assert own(repo) == "A\tnew\n"
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert repo.sh("cat token keys/k", cwd=folder) == "s\ns"


def test_commits_that_leave_the_branch_are_named(repo):
    repo.git("branch", "feat")
    folder = repo.enter("w", "echo work >new", "--on feat")
    repo.wt("snapshot w")
    repo.sh("commit c one; commit c two", cwd=folder)
    made = repo.git("rev-list", "main..feat").split()
    assert repo.json("rewind w:1 --dry-run")["dropped_commits"] == made
    assert repo.json("rewind w:1 --dry-run -- c")["dropped_commits"] == []
    assert "2 commits" in repo.wt("rewind w:1").out
    assert repo.git("rev-list", "main..feat") == ""


@pytest.mark.parametrize("meanwhile", ["in the trash", "pulled"])
def test_a_borrowed_branch_keeps_the_commits_of_others(repo, meanwhile):
    repo.git("branch", "feat")
    folder = repo.enter("w", "echo work >new", "--on feat")
    repo.wt("snapshot w")
    (folder / "new").unlink()
    if meanwhile == "in the trash":
        repo.wt("rm w")
        repo.sh("git switch -q feat; commit mine mine; git switch -q main")
    else:
        repo.sh("git switch -qc theirs; commit mine mine; git switch -q main")
        repo.git("merge", "-q", "theirs", cwd=folder)
    tip = repo.git("rev-parse", "feat")
    assert repo.json("rewind w:1 --dry-run")["dropped_commits"] == []
    assert repo.json("rewind w:1")["dropped_commits"] == []
    assert (repo.git("rev-parse", "feat"), own(repo)) == (tip, "A\tnew\n")


def test_a_plain_worktree_gives_up_its_own_commits_and_keeps_its_sparse_checkout(repo):
    folder = repo.home / "plain"
    repo.sh("mkdir other; commit other/old old")
    repo.git("worktree", "add", "-q", str(folder))
    repo.sh("git sparse-checkout set src; echo work >src/w", cwd=folder)
    repo.wt("snapshot plain")
    repo.sh(
        "git sparse-checkout add other; commit other/old bad; git sparse-checkout set src",
        cwd=folder,
    )
    assert len(repo.json("rewind plain:1")["dropped_commits"]) == 1
    assert repo.git("status", "-sb", cwd=folder) == "## plain\n?? src/w"


def test_fetching_one_file_back_leaves_the_loss_to_be_rewound(repo):
    folder = repo.enter("w", "echo 1 >n1; echo 2 >n2")
    repo.wt("exec w -- git clean -fdq")
    repo.wt("rewind w -- n1")
    repo.wt("rewind w")
    assert repo.sh("cat n1 n2", cwd=folder) == "1\n2"


def test_a_rebuild_has_the_work_that_an_undo_made_uncommitted(repo):
    repo.enter("w", "echo work >new")
    repo.sh("commit m m")
    repo.wt("sync w")
    repo.wt("undo w")
    assert own(repo, by_rebuild(repo, None)) == "A\tnew\n"


def test_a_fork_needs_no_filter_for_a_file_that_the_timeline_has(repo):
    repo.sh(
        "git config filter.x.clean cat; git config filter.x.smudge cat; git config filter.x.required true"
    )
    repo.sh("commit .gitattributes '*.bin filter=x'")
    repo.enter("w", "commit new.bin data")
    repo.wt("snapshot w")
    repo.git("config", "filter.x.smudge", "false")
    by_fork(repo, 1)
    assert repo.sh("cat new.bin; git status -s", cwd=repo.folder("fork")) == "data"


def test_a_restore_under_another_name_warns_of_its_virtualenv(repo):
    repo.enter("w", "mkdir env; touch env/pyvenv.cfg env/work")
    repo.wt("rm w -f")
    assert "virtualenv env" in repo.wt("restore w --as z").err


def test_what_an_earlier_setup_made_comes_back_as_nobodys_work(repo):
    repo.git("config", "agentwt.setup", SET_UP)
    folder = repo.enter("w", "echo work >new")
    made = repo.sh("cat local.conf b.txt", cwd=folder)
    repo.wt("snapshot w")
    repo.wt("rm w -f")
    repo.wt("restore w")
    repo.sh("rm local.conf; echo edit >b.txt", cwd=folder)
    repo.wt("rewind w:1")
    assert (own(repo), repo.sh("cat local.conf b.txt", cwd=folder)) == ("A\tnew\n", made)


def test_a_rewind_takes_its_own_rebased_commits_off_a_borrowed_branch(repo):
    repo.git("branch", "feat")
    folder = repo.enter("w", "echo work >new", flags="--on feat")
    repo.wt("snapshot w")
    repo.sh("commit news news")
    repo.each("sync w --from main --rebase", "rewind w:1")
    assert repo.git("branch", "--show-current", cwd=folder) == "feat"
    assert repo.git("rev-parse", "feat") == repo.git("rev-parse", "main~")


def test_a_rewind_leaves_the_users_amendment_of_its_commit_on_the_branch(repo):
    repo.git("branch", "feat")
    folder = repo.enter("w", "echo work >new", flags="--on feat")
    repo.wt("snapshot w")
    repo.sh("commit new work; git switch -q --detach", cwd=folder)
    repo.sh("git switch -q feat; echo mine >new; git commit -qa --amend --no-edit; git switch -q -")
    repo.wt("rewind w:1")
    assert repo.git("show", "feat:new") == "mine"


@pytest.mark.parametrize("label", ["good", "step: one"])
def test_a_fork_starts_at_a_label(repo, label):
    folder = repo.enter("w", "echo good >new")
    repo.wt("snapshot w -m", label)
    repo.sh("echo bad >new", cwd=folder)
    repo.wt("snapshot w")
    repo.wt("enter fork --base", f"w:{label}")
    assert (repo.folder("fork") / "new").read_text() == "good\n"


@pytest.mark.parametrize("style", ["", "--squash"])
def test_a_fork_of_a_trashed_child_outlives_the_parent_as_a_restore_would(repo, style):
    repo.enter("parent", "commit p p")
    repo.enter("w", "echo work >new", "--base parent")
    repo.each("snapshot w", "rm w -f", f"merge parent {style}")
    assert own(repo, by_fork(repo, 1)) == "A\tnew\n"
    repo.wt("merge fork")
    assert repo.git("show", "main:new") == "work"


def test_a_rebuild_needs_no_filter_for_a_file_that_the_timeline_has(repo):
    repo.sh(
        "git config filter.x.clean cat; git config filter.x.smudge cat; git config filter.x.required true"
    )
    repo.sh("commit .gitattributes '*.bin filter=x'")
    folder = repo.enter("w", "commit new.bin data")
    repo.wt("snapshot w")
    repo.git("config", "filter.x.smudge", "false")
    by_rebuild(repo, 1)
    assert repo.sh("cat new.bin; git status -s", cwd=folder) == "data"
