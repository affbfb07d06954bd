"""State that release 1.0.0 wrote. The archive never changes: every later release must open it."""

from pathlib import Path

from tests.scratch import Scratch


def test_format_1_opens_whole(repo, home):
    repo.run("tar", "-xpzf", Path(__file__).with_name("state-1.tar.gz"), "--no-same-owner", cwd=home)
    old = Scratch(home / "repo")
    assert old.states() == {"live": "preserved", "lost": "missing", "owned": "active"}
    live = old.json("status live")["worktree"]
    assert (live["changes"], live["group"], live["exit_code"]) == ({"commits": 1, "files": 2}, "g", 0)
    assert old.json("compare live")["attempts"][0]["test"] == "passed"
    assert old.json("check owned", status=3)["findings"][0]["message"] == "by someone"
    assert old.wt("logs live").out.startswith("hello\n")

    old.sh("git gc -q --prune=now")
    old.each("restore lost", "restore 旧")
    assert old.sh("cat a.txt new", cwd=old.folder("lost")) == "checkpoint\nnew"
    facts = "git log --format=%s; git status -s; git show :b.txt; cat b.txt .env link src/long.txt; test -x run.sh"
    expected = [
        "committed",
        "first",
        "MM b.txt",
        "?? link",
        "?? run.sh",
        "staged",
        "later",
        "secret",
        "committed",
        "long",
    ]
    assert old.sh(facts, cwd=old.folder("旧")).split("\n") == expected
    assert old.json("merge live")["files"] == 2
