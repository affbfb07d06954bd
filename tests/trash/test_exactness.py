"""The trash drops only what a restore, or a new worktree, gives back exactly."""

import json
import os

import pytest

from tests.scratch import REMOTE, picture, require

TO_CRLF = r"printf 'a\r\n' >a.txt; git add a.txt"
TO_LF = "echo a >a.txt; git add a.txt"
DEEP = """python -c "
import os
for _ in range(60):
    os.mkdir('d' * 100)
    os.chdir('d' * 100)
open('secret', 'w').close()"
"""


def through_the_trash(repo):
    repo.each("rm w -f", "gc", "restore w")


def test_hard_links_and_the_times_of_folders_come_back(repo):
    folder = repo.enter("w", "ln a.txt twin; touch -t 200001010000 src")
    time = (folder / "src").stat().st_mtime_ns
    through_the_trash(repo)
    assert (folder / "a.txt").samefile(folder / "twin")
    assert (folder / "src").stat().st_mtime_ns == time


@pytest.mark.parametrize("path", ["a.txt", "src"])
def test_extended_attributes_come_back(repo, path):
    place = repo.enter() / path
    try:
        os.setxattr(place, "user.note", b"mine")
    except (AttributeError, OSError):
        pytest.skip("extended attributes cannot be set here")
    through_the_trash(repo)
    assert os.getxattr(place, "user.note") == b"mine"


@pytest.mark.parametrize("changed", ["12345 a.txt src", "-R 12345 ."])
def test_owners_come_back(repo, changed):
    def owners():
        return {path: (folder / path).stat().st_gid for path in picture(folder)}

    folder = repo.enter("w", "echo x >new")
    require("chgrp", "12345", folder / "new")
    repo.sh(f"chgrp {changed}", cwd=folder)
    before = owners()
    through_the_trash(repo)
    assert owners() == before


def test_a_copy_comes_back_as_it_was_after_its_original_has_changed(repo):
    repo.sh("echo old >.env; commit .worktreeinclude .env")
    folder = repo.enter("w", "echo x >new")
    repo.each("rm w -f", "gc")
    repo.sh("echo new >.env")
    repo.wt("restore w")
    assert (folder / ".env").read_text() == "old\n"


@pytest.mark.parametrize(
    ("before", "inside"),
    [
        ("git config core.autocrlf input", TO_CRLF),
        ("git config core.autocrlf true", TO_LF),
        ("commit .gitattributes 'a.txt eol=crlf'", TO_LF),
        ("", "chmod 700 src"),
        ("git config core.autocrlf true", "chmod 700 src"),
        ("", "chmod g+x a.txt"),
    ],
)
def test_what_git_cannot_see_keeps_an_entry(repo, before, inside):
    repo.sh(before)
    folder = repo.enter("w", inside)
    repo.enter("untouched")
    files = picture(folder)
    repo.each("rm w untouched", "gc")
    assert repo.trashed() == ["w"]
    repo.wt("restore w")
    assert picture(folder) == files


@pytest.mark.parametrize("latin_1_first", [False, True])
def test_names_come_back_in_another_locale(real, home, latin_1_first):
    require("localedef", "-i", "de_DE", "-f", "ISO-8859-1", home / "latin")
    locales = [{}, {"LOCPATH": str(home), "LC_ALL": "latin"}]
    if latin_1_first:
        locales.reverse()
    real.sh("commit é/旧.txt x")
    before = picture(real.enter("w", "echo x >new"))
    real.wt("rm w -f", env=locales[0])
    real.settle()
    real.wt("restore w", env=locales[1])
    assert picture(real.folder()) == before


def test_lfs_objects_outlive_a_prune(repo):
    require("git", "lfs", "version")
    repo.sh("git lfs install --local; git lfs track '*.bin'; git add -A; git commit -qm lfs")
    repo.sh(REMOTE)
    work = "commit m.bin one; commit m.bin two; echo staged >m.bin; git add m.bin; echo last >m.bin"
    folder = repo.enter("w", work)
    repo.each("rm w -f", "gc")
    repo.git("lfs", "prune")
    repo.wt("restore w")
    versions = "for at in HEAD~ HEAD ''; do git cat-file --filters $at:m.bin; done"
    assert repo.sh(versions, cwd=folder) == "one\ntwo\nstaged"


def test_gc_leaves_alone_what_is_on_a_disk_that_is_away(repo, home):
    repo.git("config", "agentwt.root", home / "disk")
    repo.git("config", "agentwt.idleDays", "0")
    folder = repo.enter("w", "echo mine >a.txt")
    repo.sh("mv ~/disk ~/away; mkdir ~/disk; git agentwt gc; rmdir ~/disk; mv ~/away ~/disk")
    assert repo.git("status", "-s", cwd=folder) == " M a.txt"


def test_a_path_that_is_too_long_to_name_is_shrunk_around_and_deleted(repo):
    repo.enter("w", DEEP)
    repo.wt("rm w -f")
    assert "warning" not in repo.wt("gc").err
    repo.wt("trash --empty -f")
    assert repo.traces() == []


def test_a_file_with_crlf_stays_whole_and_an_older_row_for_one_is_rebuilt(repo):
    repo.git("config", "core.autocrlf", "true")
    before = picture(repo.enter("w", "echo x >new"))
    repo.each("rm w -f", "gc")
    (entry,) = repo.state.glob("trash/*")
    status = (entry / "tree/a.txt").stat()
    blob = repo.git("rev-parse", "main:a.txt")
    row = ["crlf", "a.txt", status.st_mode & 0o777, status.st_mtime_ns, blob, status.st_size, ""]
    (entry / "tree/a.txt").unlink()
    (entry / "manifest").write_text(f'{{"version":1,"rows":1}}\n{json.dumps(row)}\n')
    repo.wt("restore w")
    assert picture(repo.folder()) == before


def test_a_tracked_link_keeps_no_entry(repo):
    repo.sh("ln -s a.txt link; git add link; git commit -qm link")
    repo.enter()
    repo.each("rm w", "gc")
    assert repo.trashed() == []
