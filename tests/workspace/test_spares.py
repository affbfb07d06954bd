import pytest

from tests.scratch import picture

# What happens between building a spare and claiming it, and whether it can still be used.
MEANWHILE = {
    "commits": ("commit a.txt new; commit d/e e; git rm -q b.txt; git commit -qm gone", True),
    "an edit": ("echo z >$SPARE/tree/a.txt; touch -r $SPARE/tree/b.txt $SPARE/tree/a.txt", True),
    "a mode": ("chmod 600 $SPARE/tree/a.txt", True),
    "an added file": ("echo s >$SPARE/tree/src/.env", False),
    "attributes": ("commit .gitattributes '*.txt eol=crlf'", False),
    "attributes of a folder": ("commit src/.gitattributes '* eol=crlf'", False),
    "private attributes": ("echo '*.txt eol=crlf' >.git/info/attributes", False),
    "line endings": ("git config core.autocrlf true", False),
    "half built": ("rm $SPARE/spare.json", False),
    "a broken index": ("echo junk >$SPARE/index", False),
}


def fill(repo):
    assert repo.json("pool --size 1")["ready"] == 1
    (spare,) = repo.state.glob("pool/*")
    return spare, (spare / "tree/src/long.txt").stat()


def is_from(spare, folder):
    now = (folder / "src/long.txt").stat()
    return (now.st_ino, now.st_mtime_ns) == (spare.st_ino, spare.st_mtime_ns)


@pytest.mark.parametrize("case", MEANWHILE)
def test_a_claim_equals_a_fresh_checkout(repo, home, case):
    script, usable = MEANWHILE[case]
    spare, built = fill(repo)
    repo.sh(f"SPARE={spare}; {script}; git worktree add -q ~/fresh")
    folder = repo.enter()
    assert (picture(folder), repo.git("status", "-s", cwd=folder)) == (picture(home / "fresh"), "")
    assert is_from(built, folder) == usable


def test_filters_run_at_the_claim(repo):
    repo.sh(
        "commit .gitattributes 'a.txt filter=f'; git config filter.f.smudge 'cat ~/now'; echo old >~/now"
    )
    fill(repo)
    repo.sh("echo new >~/now")
    assert (repo.enter() / "a.txt").read_text() == "new\n"


def test_one_of_two_claimants_gets_it_and_it_is_refilled(repo):
    _, built = fill(repo)
    assert repo.sh("git worktree list | wc -l; git branch | wc -l; git status -s").split() == [
        "1",
        "1",
    ]
    for entering in [repo.start(f"enter {name}") for name in "ab"]:
        entering.communicate()
    assert sorted(is_from(built, repo.folder(name)) for name in "ab") == [False, True]
    assert picture(repo.folder("a")) == picture(repo.folder("b")) == picture(repo.path)
    repo.settle()
    assert repo.wt("pool").out == "1 of 1 spare ready\n"
    assert repo.json("pool --size 0")["ready"] == 0
    assert not (repo.state / "pool").exists()
