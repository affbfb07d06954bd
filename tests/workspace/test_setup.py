import socket

import pytest

from tests.scratch import SUBMODULE, UNTIL_GO, eventually, kinds, require


def test_setup_runs_first_and_again_after_restore(repo, home):
    repo.git(
        "config",
        "agentwt.setup",
        "echo noise; echo $AGENTWT_NAME >>~/log; echo made >generated; echo x >>b.txt",
    )
    assert repo.wt("run -- cat generated").out == "made\n"
    assert repo.traces() == []
    repo.agent("echo x >new; exit 1", status=1)
    assert repo.wt("restore w").out == f"{repo.folder()}\n"
    assert (home / "log").read_text().split()[1:] == ["w", "w"]


def test_what_setup_made_does_not_land(repo):
    repo.git("config", "agentwt.setup", "echo made >generated; echo x >>b.txt")
    repo.agent("echo x >new")
    assert repo.json("merge w")["results"][0]["outcome"] == "removed"
    assert repo.git("diff", "--name-only", "HEAD^") == "new"


def test_a_copy_that_setup_edits_leaves_no_trace(repo):
    repo.sh(
        "echo s >.env; commit .worktreeinclude .env; git config agentwt.setup 'echo $AGENTWT_PORT >>.env'"
    )
    repo.agent("grep $AGENTWT_PORT .env")
    assert repo.traces() == []


def test_a_failed_setup_goes_to_the_trash_and_the_command_never_starts(repo, home):
    repo.git("config", "agentwt.setup", "echo half >left; exit 3")
    assert repo.error("run --name w -- touch", home / "ran", status=125)["code"] == "setup-failed"
    assert (repo.states(), repo.trashed(), (home / "ran").exists()) == ({}, ["w"], False)


def test_teardown_runs_after_the_guard_and_can_veto(repo, home):
    repo.git("config", "agentwt.teardown", "pwd >>~/log; test -e ~/go")
    folder = repo.enter("w", "touch new")
    assert kinds(repo.json("rm w", status=3)) == {"untracked"}
    assert kinds(repo.json("rm w -f", status=3)) == {"vetoed"}
    repo.go()
    repo.wt("rm w -f")
    assert (home / "log").read_text() == f"{folder}\n" * 2


def test_a_lock_file_gets_one_hint(repo):
    repo.sh("commit package-lock.json {}")
    assert "in each new worktree: git agentwt init" in repo.wt("enter").err
    assert repo.wt("enter").err == ""


def test_ports_are_free_distinct_and_stable(repo):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        busy = server.getsockname()[1]
        repo.git("config", "agentwt.portBase", str(busy - 3))
        first, second = (repo.json(f"enter {name}")["worktree"]["port"] for name in "ab")
    assert busy < first <= second - 10
    assert repo.wt("run --name b --resume -- sh -c 'echo $AGENTWT_PORT'").out == f"{second}\n"


def test_warnings_of_what_will_not_work(repo):
    repo.hook("pre-commit", "true", ".husky/_")
    repo.git("config", "core.hooksPath", ".husky/_")
    env = {"VIRTUAL_ENV": str(repo.path / ".venv"), "PYTHONPATH": f"/usr/none:{repo.path}/src"}
    warnings = repo.json("enter", env=env)["warnings"]
    assert [each.split(" ")[:2] for each in warnings] == [
        ["git", "hooks"],
        ["VIRTUAL_ENV", "points"],
        ["PYTHONPATH", "points"],
    ]


def test_sparse_writes_nothing_outside_its_folders(repo):
    repo.sh(
        "commit docs/x x; commit .gitattributes 'src/* filter=f'; git config filter.f.smudge 'touch ~/written; cat'"
    )
    folder = repo.enter("w", "echo y >docs/x; mkdir other; echo z >other/new", "--sparse docs")
    assert ((folder / "src").exists(), (repo.home / "written").exists()) == (False, False)
    before = repo.checkout(folder)
    repo.each("rm w -f", "gc", "restore w")
    assert repo.checkout(folder) == before
    assert repo.json("merge w")["files"] == 2
    assert repo.sh("git status -s; ls src") == "long.txt"


def test_submodules_come_from_local_objects(repo, home):
    repo.sh(SUBMODULE + "mv ~/lib ~/unreachable")
    config = (repo.path / ".git/config").read_bytes()
    folder = repo.enter("w", "test -f lib/lib.txt")
    assert repo.git("remote", "get-url", "origin", cwd=folder / "lib") == str(home / "lib")
    assert (repo.path / ".git/config").read_bytes() == config
    repo.wt("rm w")
    assert repo.traces() == []
    repo.git("config", "agentwt.submodules", "false")
    repo.enter("w", "test ! -e lib/lib.txt")


FILTERS = {
    "git-lfs": "git lfs install; git lfs track '*.bin'; git agentwt install hooks",
    "git-crypt": "git-crypt init; echo '*.bin filter=git-crypt diff=git-crypt' >.gitattributes",
}


@pytest.mark.parametrize("program", FILTERS)
def test_real_filters(repo, program):
    require(program, "--version")
    repo.sh(f"{FILTERS[program]}; git add .gitattributes; commit data.bin readable")
    assert repo.wt("run -- cat data.bin").out == "readable\n"
    assert repo.traces() == []
    repo.agent("echo changed >new.bin")
    repo.each("rm w -f", "gc", "restore w", "merge w --squash")
    assert repo.sh("cat data.bin new.bin; git status -s") == "readable\nchanged"
    assert "changed" not in repo.git("cat-file", "blob", "HEAD:new.bin")


def test_setup_after_a_restore_neither_overwrites_work_nor_becomes_it(repo):
    repo.git(
        "config", "agentwt.setup", "echo template >.env; echo regenerated >b.txt; echo $$ >stamp"
    )
    folder = repo.enter("w", "echo secret >.env; echo mine >b.txt")
    repo.each("rm w -f", "restore w")
    assert repo.sh("cat .env b.txt", cwd=folder) == "secret\nmine"
    assert repo.wt("diff w --name-only").out == "b.txt\n"


def test_a_kill_during_that_setup_leaves_the_work_for_doctor(repo):
    folder = repo.enter("w", "echo secret >.env")
    repo.sh(
        "git agentwt rm w; git config agentwt.setup 'echo template >.env; kill -9 $PPID'; fails git agentwt restore w"
    )
    repo.sh(repo.json("doctor", status=1)["problems"][-1]["fix"])
    assert (folder / ".env").read_text() == "secret\n"


def test_a_repository_that_setup_cloned_is_work_only_once_it_changes(repo):
    repo.git("config", "agentwt.setup", 'git clone -q "$AGENTWT_MAIN" build/dep')
    assert (repo.agent("git -C build/dep status")["outcome"], repo.traces()) == ("auto-cleaned", [])
    reason = repo.agent("echo x >build/dep/src/long.txt")["reason"]
    assert reason == "it holds another repository: build/dep"


def test_a_submodule_whose_commit_is_not_here_is_left_empty(repo):
    repo.sh(
        SUBMODULE
        + """git config --global protocol.file.allow always; (cd ~/lib; commit lib.txt newer)
    git update-index --cacheinfo 160000,$(git -C ~/lib rev-parse HEAD),lib; git commit -qm bump"""
    )
    assert repo.agent("true")["outcome"] == "auto-cleaned"
    repo.sh(repo.wt("enter w").err.partition("to fetch it:")[2].split("\n")[0])
    assert (repo.folder() / "lib/lib.txt").read_text() == "newer\n"


@pytest.mark.parametrize(
    "setup", ["rm conf/mine; mkdir conf/mine", "rm -r conf; ln -s ~/shared conf"]
)
def test_restored_work_is_put_back_whatever_took_its_place(repo, home, setup):
    folder = repo.enter(
        "w", "mkdir conf ~/shared; echo work >conf/mine; echo shared >~/shared/mine"
    )
    repo.wt("rm w -f")
    repo.git("config", "agentwt.setup", setup)
    repo.wt("restore w")
    assert repo.sh("cat conf/mine ~/shared/mine", cwd=folder) == "work\nshared"
    assert repo.wt("diff w --name-only").out == "conf/mine\n"


def test_an_edit_made_while_setup_runs_outlives_the_putting_back(repo, home):
    folder = repo.enter("w", "mkdir conf; echo old >conf/notes")
    repo.wt("rm w -f")
    repo.git("config", "agentwt.setup", f"touch ~/busy; {UNTIL_GO}")
    restoring = repo.start("restore w")
    eventually((home / "busy").exists)
    (folder / "conf/notes").write_text("edited\n")
    repo.go()
    kept = restoring.communicate()[1].partition("the newer version is in ")[2].split("\n")[0]
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert repo.run("cat", "conf/notes", f"{kept}/conf/notes", cwd=folder).out == "old\nedited\n"


def test_what_is_written_in_a_queued_attempt_is_not_taken_for_setups(repo):
    repo.git("config", "agentwt.setup", "echo template >.env")
    repo.wt("fanout --detach -j 1 --name first --name w -- sh -c", UNTIL_GO)
    repo.sh("echo mine >notes; echo secret >.env", cwd=repo.folder())
    repo.go()
    assert [each["outcome"] for each in repo.json("wait first w")["runs"]] == [
        "auto-cleaned",
        "preserved",
    ]
    assert repo.sh("cat notes .env", cwd=repo.folder()) == "mine\nsecret"


def test_what_is_written_during_a_detached_setup_stays_in_the_trash(repo, home):
    repo.sh("echo s >.env; commit .worktreeinclude .env")
    repo.git(
        "config", "agentwt.setup", f"touch ~/$AGENTWT_NAME; echo $AGENTWT_PORT >>.env; {UNTIL_GO}"
    )
    repo.wt("fanout --detach --name w --name untouched -- true")
    eventually((home / "w").exists)
    repo.sh("echo mine | tee notes a.txt", cwd=repo.folder())
    repo.go()
    repo.wt("wait w untouched")
    repo.purge()
    assert repo.trashed() == ["w"]
    assert repo.sh('cd "$(git agentwt restore w)"; cat notes a.txt') == "mine\nmine"


@pytest.mark.parametrize(
    "how", ["run --detach --keep --name w -- true", "run --name w -- true", "restore w"]
)
def test_setup_that_never_succeeded_runs_before_a_resumed_command(repo, home, how):
    if how == "restore w":
        repo.agent("touch new; exit 1", status=1)
    repo.git("config", "agentwt.setup", "echo half >made; test -e ~/go && echo whole >made")
    repo.wt(how, status=None)
    repo.wt("wait w")
    assert (
        repo.error("run --name w --resume -- touch", home / "ran", status=125)["code"]
        == "setup-failed"
    )
    assert not (home / "ran").exists()
    repo.go()
    assert repo.wt("run --name w --resume -- cat made").out == "whole\n"
    assert "made" not in repo.wt("diff w --name-only").out
    assert "agentwt.setup" not in repo.wt("enter w --resume").err


# name: (set-up, work)
BESIDE_FILES = {
    "a nested repository": (
        'rm -rf build; git clone -q "$AGENTWT_MAIN" build',
        "cd build; commit a.txt mine",
    ),
    "a submodule's commit": ("git submodule -q update --init", "cd lib; commit lib.txt mine"),
    "the index": (
        "git checkout -q HEAD -- .",
        "echo staged >a.txt; git add a.txt; echo later >a.txt",
    ),
    "a committed file": ("echo generated >b.txt", "commit b.txt mine"),
}


@pytest.mark.parametrize("case", BESIDE_FILES)
def test_setup_after_a_restore_spares(repo, case):
    repo.sh(SUBMODULE)
    repo.git("config", "agentwt.setup", BESIDE_FILES[case][0])
    folder = repo.enter("w", BESIDE_FILES[case][1])
    before = repo.checkout(folder)
    repo.each("rm w -f", "restore w")
    assert repo.checkout(folder) == before
