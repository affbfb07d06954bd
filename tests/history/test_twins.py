"""Paths that differ only in case or Unicode form, on a disk that takes them for one."""

import pytest

from tests.scratch import picture

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
BEFORE = f"""
commit Readme.md text; commit Docs/Deep/page page; commit {COMPOSED} coffee
commit Tool file; commit Kit/part part; commit Été/day day
"""
RENAMES = f"""
move() {{ git mv "$1" via; mkdir -p "$(dirname "$2")"; git mv via "$2"; }}
move Readme.md README.md; echo more >>README.md
move Docs docs; move docs/Deep docs/deep; move {COMPOSED} {DECOMPOSED}; move Été été
move Tool tool/main; git mv Kit/part part; rmdir Kit; move part kit
"""


def files_of(folder):
    return {path: content for path, (_, content) in picture(folder).items()}


def state_of(repo, folder=None):
    script = "git ls-files --stage; git status --short"
    return files_of(folder or repo.path), repo.sh(script, cwd=folder)


@pytest.fixture
def renamed(mac):
    """The files of worktree `w`, which has renamed files and folders to their twins."""
    mac.sh(BEFORE)
    mac.agent(RENAMES)
    return files_of(mac.folder())


def test_renames_land_and_are_undone_and_reverted(mac, renamed):
    before = state_of(mac)
    mac.wt("land w --test true")
    assert files_of(mac.path) == renamed and not mac.git("status", "--short")
    mac.wt("undo")
    assert state_of(mac) == before and files_of(mac.folder()) == renamed
    mac.each("merge w", "undo w --revert")
    assert state_of(mac) == before and files_of(mac.folder()) == renamed


def test_renames_are_applied_and_undone(mac, renamed):
    before = state_of(mac)
    mac.wt("apply w")
    assert files_of(mac.path) == renamed
    mac.wt("undo")
    assert state_of(mac) == before


def test_renames_are_synced_and_undone(mac):
    mac.sh(BEFORE)
    folder = mac.enter()
    before = state_of(mac, folder)
    mac.sh(f"{RENAMES} git commit -qam Rename")
    mac.wt("sync w")
    assert state_of(mac, folder) == state_of(mac)
    mac.wt("undo")
    assert state_of(mac, folder) == before


@pytest.mark.parametrize("then", ["", "git commit -qam Rename"], ids=["staged", "committed"])
def test_a_rewind_across_renames_keeps_the_files(mac, then):
    mac.sh(BEFORE)
    folder = mac.enter(script="echo work >>Readme.md; echo draft >Draft; git agentwt snapshot")
    before = state_of(mac, folder)
    mac.sh(f"{RENAMES} mv Draft via; mv via draft; {then}", cwd=folder)
    after = state_of(mac, folder)
    mac.wt("rewind w:1")
    assert state_of(mac, folder) == before
    mac.wt("rewind w:2")
    assert state_of(mac, folder) == after
    mac.wt("undo")
    assert state_of(mac, folder) == before


def test_renames_come_back_from_the_trash_and_from_the_timeline(mac, renamed):
    before = state_of(mac, mac.folder())
    mac.wt("rm w -f")
    mac.settle()
    mac.wt("restore w")
    assert state_of(mac, mac.folder()) == before
    mac.sh("rm -r .agentwt/w")
    mac.wt("restore w")
    assert state_of(mac, mac.folder()) == before


def test_a_renamed_folder_keeps_the_users_ignored_file(mac):
    mac.sh("commit Docs/page page; echo mine >Docs/.env")
    before = state_of(mac)
    mac.agent("git mv Docs via; git mv via docs; echo more >>docs/page")
    mac.wt("merge w")
    assert files_of(mac.path)["docs/.env"] == b"mine\n"
    mac.wt("undo")
    assert state_of(mac) == before


def test_a_rename_that_git_takes_for_a_copy_lands_as_a_rename(mac):
    mac.sh("commit Été summer")
    mac.agent("mv Été via; mv via été")
    mac.wt("merge w")
    assert mac.git("ls-files", "-z", "*t\u00e9") == "été\0"
    assert files_of(mac.path)["été"] == b"summer\n"


@pytest.mark.parametrize(
    ("work", "mine"), [("git mv a.txt A.txt", "a.txt"), ("echo 1 >New", "new")]
)
def test_the_users_file_is_not_overwritten_through_its_twin(mac, work, mine):
    mac.agent(work)
    mac.sh(f"echo mine >{mine}")
    before = state_of(mac)
    assert mac.json("merge w", status=None)["error"]["code"] == "conflict"
    assert state_of(mac) == before


def test_where_twins_are_two_files_the_users_is_in_the_way(repo):
    repo.agent("git mv a.txt A.txt")
    if (repo.path / "A.txt").exists():
        pytest.skip("this disk ignores case")
    repo.sh("echo mine >A.txt")
    assert repo.json("merge w", status=None)["error"]["code"] == "conflict"
    assert repo.sh("cat a.txt A.txt") == "a\nmine"


def test_the_second_to_add_a_twin_stays_and_the_others_land(mac):
    work = {"a": "New.txt", "b": "new.txt", "c": "NEW.TXT/inner", "d": "SRC.d/x", "e": "src.d/y"}
    for name, path in work.items():
        mac.agent(f"commit {path} {name}", f"--name {name}")
    landings = mac.json("land a b c d e --test true", status=None)["landings"]
    assert {each["name"]: each["why"] for each in landings if each["outcome"] != "landed"} == {
        "b": "new.txt and New.txt are one name to this disk; rename one of them first",
        "c": "NEW.TXT and New.txt are one name to this disk; rename one of them first",
    }
    assert mac.sh("cat New.txt src.d/x src.d/y") == "a\nd\ne"
    for verb in ("merge", "sync"):
        assert "one name to this disk" in mac.wt(f"{verb} b", status=None).err
    mac.sh("git mv new.txt other.txt", cwd=mac.folder("b"))
    mac.wt("land b --test true")
    assert mac.sh("cat New.txt other.txt") == "a\nb"


def test_a_project_that_has_twins_already_can_rewind_and_land(mac):
    adding = "update-index --add --cacheinfo 100644,$(git rev-parse :a.txt),A.txt"
    mac.sh(f"git -c core.ignorecase=false {adding}; git commit -qm Twins")
    folder = mac.enter(script="echo new >new; git agentwt snapshot")
    _, known_to_git = state_of(mac, folder)
    mac.sh("echo edit >a.txt", cwd=folder)
    mac.wt("rewind w:1")
    # The one file may come back under either of its two names.
    assert (mac.sh("cat a.txt new", cwd=folder), state_of(mac, folder)[1]) == (
        "a\nnew",
        known_to_git,
    )
    mac.wt("merge w")
    assert mac.sh("cat new a.txt; git ls-files A.txt a.txt") == "new\na\nA.txt\na.txt"


def test_putting_back_an_edit_never_deletes_a_file_through_its_twin(mac, home):
    from git_agent_wt.history import contents
    from git_agent_wt.history.edits import Side

    content = contents.fingerprint(mac.path, "a.txt")
    both = Side({"a.txt": content, "A.txt": content})
    assert contents.replace(mac.path, both, Side({"a.txt": content, "A.txt": None}), home) == []
    assert files_of(mac.path)["a.txt"] == b"a\n"
