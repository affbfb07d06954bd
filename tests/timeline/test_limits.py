"""What the timeline does at its limits, and that a look at it leaves nothing behind."""

import os
import shutil

import pytest


def numbers(repo, name):
    return [each["number"] for each in repo.json(f"timeline {name}")["snapshots"]]


def said_by_doctor(repo):
    return " ".join(each["message"] for each in repo.attempt("doctor")["problems"])


def test_thinning_keeps_just_the_commits_that_a_snapshot_needs(repo):
    repo.git("config", "agentwt.timelineSize", "130k")
    folder = repo.enter("w", "commit f.txt kept; echo staged >s; git add s; echo more >>s")
    for round in range(4):
        (folder / "data").write_bytes(os.urandom(30_000))
        repo.sh(f"git add data; git commit -qm data {'--amend' * bool(round)} data", cwd=folder)
        repo.wt("snapshot w")
    assert numbers(repo, "w") == [3, 4]
    assert sum(each.stat().st_size for each in repo.state.glob("timelines/*/packs/*")) < 70_000
    repo.git("reset", "-q", "--hard", "main", cwd=folder)
    repo.git("config", "--unset", "agentwt.timelineSize")
    repo.purge()
    repo.wt("rewind w:3")
    assert repo.sh("git show :s HEAD^:f.txt; git fsck --no-dangling", cwd=folder) == "staged\nkept"


def test_a_large_timeline_does_not_starve_a_small_one(repo):
    repo.git("config", "agentwt.timelineSize", "20k")
    small, large = repo.enter("small"), repo.enter("large")
    for text in ("good", "bad"):
        (small / "new").write_text(text)
        for name in "abcdefgh":
            (large / name).write_bytes(os.urandom(4_000))
        repo.each("snapshot small", "snapshot large")
    assert (numbers(repo, "small"), numbers(repo, "large")) == ([1, 2], [2])
    assert "'large' has no way back" in said_by_doctor(repo)


def test_doctor_says_what_no_timeline_protects(repo):
    repo.git("config", "agentwt.snapshotFileSize", "10")
    folder = repo.enter("w", "seq 99 >large")
    repo.wt("snapshot w")
    assert "does not protect large" in said_by_doctor(repo)
    (timeline,) = repo.state.glob("timelines/*")
    (timeline / "partial").mkdir()
    (folder / "large").write_text("x")
    repo.error("snapshot w")
    assert "protects no new work" in said_by_doctor(repo)
    (timeline / "partial").rmdir()
    repo.wt("snapshot w")
    assert "protect" not in said_by_doctor(repo)
    repo.git("config", "agentwt.timelineSize", "0")
    assert "no timeline protects" in said_by_doctor(repo)


@pytest.mark.parametrize("fate", ["live", "lost", "trashed"])
def test_looking_copies_nothing_into_the_repository(repo, fate):
    folder = repo.enter("w", "echo secret >key")
    blob = repo.git("hash-object", folder / "key")
    repo.wt("snapshot w")
    if fate == "lost":
        shutil.rmtree(folder)
    if fate == "trashed":
        repo.wt("rm w -f")
    assert "+secret" in repo.wt("diff w:1").out
    for line in ("diff w", "diff w:0 w:1", "compare w", "timeline w", "check w", "status w"):
        repo.attempt(line)
        assert not repo.sh(f"git cat-file -t {blob} 2>/dev/null || true"), line
