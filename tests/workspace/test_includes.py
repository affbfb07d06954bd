import os
import shutil

import pytest

from tests.scratch import Scratch, picture, require

IGNORED = """
echo secret >.env; chmod 600 .env; echo x >unignored; mkdir -p node_modules/p build/deep; echo x >build/deep/out
echo js >node_modules/p/run; chmod 755 node_modules/p/run; ln -s p/run node_modules/link; echo e >build/deep/.env
"""
PATTERNS = "# wanted\n.env\n\nnode_modules/\nunignored\n"
COPIED = {".env", "build", "build/deep", "build/deep/.env"} | {
    f"node_modules{x}" for x in ("", "/p", "/p/run", "/link")
}


@pytest.mark.parametrize(
    "saved",
    [
        PATTERNS.encode(),
        PATTERNS[9:].replace("\n", "\r\n").encode("utf-8-sig"),
        PATTERNS.strip().encode("utf-16"),
    ],
    ids=["clean", "BOM and CRLF", "UTF-16"],
)
def test_what_matches_and_is_ignored_is_copied(repo, saved):
    tracked = set(picture(repo.path))
    repo.sh(IGNORED)
    (repo.path / ".worktreeinclude").write_bytes(saved)
    folder = repo.enter()
    assert picture(folder) == {
        path: each for path, each in picture(repo.path).items() if path in tracked | COPIED
    }
    assert not os.path.samefile(folder / ".env", repo.path / ".env")
    repo.wt("rm w")
    assert repo.traces() == []


def test_other_worktrees_are_never_taken_in(repo):
    repo.sh(
        "echo s >.env; echo '*' >.worktreeinclude; git worktree add -q build/plain; touch build/out"
    )
    repo.enter("one")
    extra = set(picture(repo.enter("two"))) - {
        ".gitignore",
        "a.txt",
        "b.txt",
        "src",
        "src/long.txt",
    }
    assert (extra, (repo.folder("two") / ".agentwt").exists()) == (
        {".env", "build", "build/out"},
        False,
    )


def test_nothing_is_written_through_a_link(repo, home):
    repo.sh("""mkdir ~/outside; ln -s ~/outside conf; git add conf; git commit -qm link; git rm -q conf
    mkdir conf; echo s >conf/.env; commit .worktreeinclude .env""")
    repo.enter("w", flags="--base HEAD^")
    assert os.listdir(home / "outside") == []


def test_copies_are_kept_and_only_an_edited_one_is_named(repo):
    repo.sh(
        "echo secret >.env; mkdir build; seq 100000 >build/data; printf '.env\\nbuild\\n' >.worktreeinclude"
    )
    before = picture(repo.enter("w", "echo edited >.env"))
    assert repo.json("rm w")["results"][0]["ignored"] == [".env"]
    repo.settle()
    repo.wt("restore w")
    assert picture(repo.folder()) == before


def test_a_link_is_in_no_change_diff_or_commit(repo):
    repo.sh("mkdir node_modules; touch node_modules/x; git config agentwt.link node_modules/")
    folder = repo.enter("w", "test -f node_modules/x; echo x >a.txt; git add -A")
    assert (folder / "node_modules").is_symlink()
    assert repo.wt("diff w --name-only").out == "a.txt\n"
    assert repo.json("merge w")["files"] == 1
    repo.settle()
    repo.wt("trash --empty -f")
    assert (repo.path / "node_modules/x").exists()


def test_copies_are_clones_where_the_file_system_can(home, mount):
    with open(home / "image", "wb") as image:
        image.truncate(320 << 20)
    require("mkfs.xfs", "-q", "-m", "reflink=1", home / "image")
    disk = mount("-o", "loop", home / "image", home / "disk")
    repo = Scratch.create(disk / "repo")
    repo.sh("head -c 40000000 /dev/zero >.env; echo .env >.worktreeinclude; sync .env")
    before = shutil.disk_usage(disk).used
    assert (repo.enter() / ".env").stat().st_size == 40_000_000
    assert shutil.disk_usage(disk).used - before < 4_000_000


def test_an_edited_copy_is_kept_though_the_original_followed_it(repo):
    repo.sh("echo old >.env; commit .worktreeinclude .env")
    repo.enter("w", 'echo agent >.env; cp .env "$MAIN"')
    repo.each("rm w", "gc")
    repo.sh("echo other >.env")
    assert repo.sh('cat "$(git agentwt restore w)/.env"') == "agent"
