"""Nothing reads `ready` while something is known against it."""

import pytest

from tests import shell_agent
from tests.scratch import UNTIL_GO, eventually, git_shim, picture

MARKERS = r"printf '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n'"


def listed(repo, *keys):
    rows = repo.json("list")["worktrees"]
    return {each["name"]: tuple(each[key] for key in keys) for each in rows}


def test_a_failed_landing_counts_against_it_and_its_child_until_it_changes(repo):
    folder = repo.enter("w", "commit bad x")
    repo.wt("run --name child -- touch more", cwd=folder)
    repo.wt("merge w --test 'test ! -e bad'", status=4)
    rows = listed(repo, "attention", "why")
    assert rows["w"][0] == "failed" and rows["w"][1].startswith("with main, ")
    assert rows["child"] == ("failed", "it is stacked on w, which cannot land")
    assert repo.json("status child")["worktree"]["why"] == rows["child"][1]
    repo.sh("echo mended >bad", cwd=folder)
    assert set(listed(repo, "attention", "why").values()) == {("ready", None)}


def test_one_that_bends_a_test_waits_for_a_person(repo):
    repo.sh("commit tests/t.sh 'test ! -e bad'")
    repo.agent("touch bad; printf 'true\ntrue\n' >tests/t.sh")
    repo.wt("land w --test 'sh tests/t.sh'", status=4)
    lines = {"added": 2, "removed": 1}
    assert listed(repo, "attention", "tests") == {"w": ("waiting", lines)}
    (attempt,) = repo.json("compare w")["attempts"]
    assert (attempt["attention"], attempt["tests"]) == ("waiting", lines)


def test_a_stopped_run_is_not_ready(repo):
    repo.wt("run --detach --name w -- sh -c", f"touch half; {UNTIL_GO}")
    eventually((repo.folder() / "half").exists)
    repo.wt("stop w", status=None)
    assert listed(repo, "attention", "why") == {"w": ("failed", "its run was stopped")}


def test_a_pass_does_not_make_the_work_of_a_failed_run_ready(repo):
    repo.wt("run --name w --on-failure keep -- sh -c 'touch half; false'", status=1)
    assert "land one" not in repo.wt("compare w --test true").err
    assert listed(repo, "attention", "why") == {"w": ("failed", "its run failed")}
    (landing,) = repo.json("land --all --no-test")["landings"]
    assert (landing["outcome"], landing["why"]) == ("skipped", "its run failed")


@pytest.mark.parametrize(("status", "row"), [(1, ("failed", "failed")), (0, ("ready", None))])
def test_a_failure_outlasts_an_edit_by_the_test_and_a_pass_does_not(repo, status, row):
    repo.agent("touch new")
    repo.wt("compare w --test", f"echo reformatted >>a.txt; exit {status}")
    assert listed(repo, "attention", "test") == {"w": row}


@pytest.mark.parametrize("then", ["git add -A", "git commit -qam merged"])
def test_markers_do_not_land_however_far_they_got(repo, then):
    folder = repo.enter("w", "echo mine >a.txt")
    repo.sh("commit a.txt theirs")
    repo.wt("sync w", status=4)
    repo.sh(then, cwd=folder)
    assert listed(repo, "attention", "conflicts") == {"w": ("conflicts", ["a.txt"])}
    assert "conflict-marker-size" in repo.error("merge w", status=4)["hint"]
    assert repo.json("land w --no-test", status=4)["landings"][0]["outcome"] == "conflicts"


def test_markers_that_are_meant_or_were_there_land(repo):
    repo.sh(f"{MARKERS} >old; cp old moves; git add .; git commit -qm old")
    folder = repo.enter("w", f"echo x >>old; mv moves moved; ({MARKERS}; echo doc) >doc")
    assert repo.json("merge w", status=4)["conflicts"] == ["doc"]
    repo.sh("echo 'doc conflict-marker-size=32' >.gitattributes", cwd=folder)
    assert listed(repo, "attention") == {"w": ("ready",)}
    repo.wt("merge w")


def test_a_paused_sync_counts_its_own_files_and_is_ready_once_resolved(repo):
    folder = repo.enter("w", "echo mine >a.txt")
    repo.sh("commit a.txt theirs; commit tests/new x")
    repo.wt("sync w", status=4)
    attention, changes, tests = listed(repo, "attention", "changes", "tests")["w"]
    assert (attention, changes["files"], tests["added"]) == ("conflicts", 1, 0)
    repo.sh("echo both >a.txt", cwd=folder)
    assert listed(repo, "attention", "conflicts") == {"w": ("ready", [])}


def test_the_early_warning_is_a_real_merge_and_is_remembered(repo):
    repo.sh("seq 30 >n; git add n; git commit -qm n")
    repo.enter("top", "perl -pi -e 's/.*/top/ if $. == 1' n; git commit -qam top")
    repo.wt("run --name child -- perl -pi -e 's/.*/child/ if $. == 1' n", cwd=repo.folder("top"))
    folder = repo.enter("loose", "perl -pi -e 's/.*/loose/ if $. == 1' n")
    repo.enter("far", "perl -pi -e 's/.*/far/ if $. == 30' n")
    repo.wt("fanout --name r1 --name r2 -- sh -c 'pwd >b.txt'")
    objects = picture(repo.path / ".git/objects")
    found = {name: row[0] for name, row in listed(repo, "conflicts_with").items() if row[0]}
    assert found == {"top": ["loose"], "child": ["loose"], "loose": ["child", "top"]}
    assert "would conflict with child, top" in repo.wt("status loose").out
    assert picture(repo.path / ".git/objects") == objects
    assert "would conflict with loose" in repo.wt("list", env=git_shim(repo, 'echo "$*" >>~/c')).out
    assert "merge-tree" not in (repo.home / "c").read_text()
    repo.sh("git checkout -q n; perl -pi -e 's/.*/loose/ if $. == 15' n", cwd=folder)
    assert listed(repo, "conflicts_with")["top"] == ([],)


def test_a_test_that_mends_its_own_copy_has_not_passed(repo):
    shell_agent.configure(repo)
    formatter = "grep -q formatted a.txt || { echo formatted >a.txt; false; }"
    repo.wt("ask --name w --fix --test", formatter, "touch new", status=4)
    assert listed(repo, "attention", "test") == {"w": ("failed", "failed")}
