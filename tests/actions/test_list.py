import json

import pytest

from git_agent_wt.cli import text
from git_agent_wt.cli.listing import ListRow, fitted
from tests.scratch import REMOTE, UNTIL_GO, eventually, git_shim, picture


def attention(repo):
    return {each["name"]: each["attention"] for each in repo.json("list")["worktrees"]}


def test_those_that_need_a_person_come_first(repo):
    repo.sh(REMOTE)
    repo.enter("idle")
    repo.enter("landed", "commit l.txt landed; git -C $MAIN merge -q worktree-landed")
    repo.enter("pushed", "commit p.txt pushed; git push -q origin HEAD")
    repo.wt("run --detach --name working -- sh -c", UNTIL_GO)
    repo.enter("ready", "touch new")
    repo.enter("conflicts", "echo mine >a.txt")
    repo.agent("touch new", "--name failed --test false --on-failure keep", status=4)
    repo.enter("broken", 'rm -rf "$PWD"')
    asks = json.dumps({"hook_event_name": "Notification"})
    repo.wt(
        "run --detach --name waiting -- sh -c",
        f"echo '{asks}' | git agentwt hook agent; {UNTIL_GO}",
    )
    repo.sh("commit a.txt theirs")
    eventually(lambda: attention(repo)["waiting"] == "waiting")
    objects = picture(repo.path / ".git/objects")
    assert all(name == value for name, value in attention(repo).items())
    shown = " ".join(line.split()[0] for line in repo.wt("list").out.splitlines()[1:-1])
    assert shown == "waiting broken failed conflicts ready working pushed landed idle"
    assert picture(repo.path / ".git/objects") == objects
    assert repo.json("status conflicts")["worktree"]["target_conflicts"] == ["a.txt"]
    assert [each["name"] for each in repo.json("rm --landed")["results"]] == ["landed"]


def test_the_cache_saves_calls_and_never_outlives_a_change(repo):
    folder = repo.enter("w", "commit f.txt one; echo mine >a.txt")
    repo.sh("commit a.txt theirs; git agentwt compare w --test true")
    counting = git_shim(repo, "echo >>~/calls")
    assert attention(repo) == {"w": "conflicts"}
    repo.wt("list", env=counting)
    assert len((repo.home / "calls").read_text()) <= 5
    repo.sh("echo theirs >a.txt", cwd=folder)
    (listed,) = repo.json("list")["worktrees"]
    assert (listed["attention"], listed["test"]) == ("ready", None)
    repo.sh("commit a.txt again")
    assert attention(repo) == {"w": "conflicts"}
    for junk in ("{", "[1]", '{"k": 1}'):
        repo.sql("UPDATE notes SET fields = ? WHERE key = 'measures'", junk)
        assert attention(repo) == {"w": "conflicts"}


def test_below_come_those_being_set_up_and_the_failed_runs(repo):
    repo.agent("touch new; exit 3", "--name flop", status=3)
    repo.each("run --detach --name empty -- false", "wait empty", "run -- true")
    repo.git("config", "agentwt.setup", UNTIL_GO)
    entering = repo.start("enter slow")
    (arriving,) = eventually(lambda: repo.json("list")["setting_up"])
    listed = repo.json("list --size")
    assert (arriving["attention"], listed["worktrees"]) == ("setting-up", [])
    failed = [(each["name"], each["exit_code"], each["restorable"]) for each in listed["failed"]]
    assert failed == [("empty", 1, False), ("flop", 3, True)]
    repo.go()
    entering.communicate()
    assert repo.json("list --size")["worktrees"][0]["bytes"] > 80


@pytest.mark.parametrize(("flags", "part"), [("--keep", "worktrees"), ("", "failed")])
def test_a_run_that_wiped_its_work_needs_a_person_until_it_is_rewound(repo, flags, part):
    repo.agent("echo good >new; git agentwt snapshot; git clean -fdq", f"--name w {flags}")
    assert [each["wiped"] for each in repo.json("list")[part]] == [True]
    shown = repo.wt("list")
    assert ["w", "failed", "wiped"] in [line.split()[:3] for line in shown.out.splitlines()]
    assert "git agentwt rewind w" in shown.err
    repo.wt("rewind w")
    assert (attention(repo), repo.json("list")["failed"]) == ({"w": "ready"}, [])
    repo.wt("merge w --keep")
    assert attention(repo) == {"w": "landed"}


def test_compare_all_goes_beyond_the_latest_group(repo):
    repo.each("enter alone", "fanout --name a --name b -- touch new")
    assert len(repo.json("compare")["attempts"]) == 2
    assert len(repo.json("compare --all")["attempts"]) == 3


@pytest.mark.parametrize("room", [20, 40, 60, 80, 100, 160])
@pytest.mark.parametrize("name", ["w", "n" * 64, "缓" * 64])
def test_a_row_never_wraps(room, name):
    cells = {"NAME": name, "ATTENTION": "setting-up", "CHANGES": "1234 files", "BEHIND": "12"}
    cells |= {
        "TEST": "passed",
        "LAST": "5m",
        "COST": "$12.34",
        "TITLE": "\x1b[2J题" * 50,
    }
    titles, rows = fitted([ListRow(None, cells)], room)
    lines = text.table([titles, *rows], room)
    assert max(map(text.width, lines)) <= room and "\x1b" not in lines[1]
    assert "ATTENTION" in titles and (room < 80 or "COST" in titles)


def test_a_commit_on_main_costs_few_calls_however_many_worktrees_there_are(repo):
    for number in range(20):
        repo.enter(f"w{number}", f"commit a.txt {number}; echo {number} >new")
    counting = git_shim(repo, "echo >>~/calls")
    stories = {
        "commit other theirs": [],
        "commit a.txt theirs": ["a.txt"],
        "commit new theirs": ["a.txt", "new"],
    }
    for script, conflicts in stories.items():
        repo.sh(f"{script}; : >~/calls")
        listed = repo.json("list", env=counting)["worktrees"]
        assert [each["target_conflicts"] for each in listed] == [conflicts] * 20
        assert 0 < len((repo.home / "calls").read_text()) <= 70, script


EDITS = {
    "elsewhere": "echo x >elsewhere",
    "same-file": "echo x >a.txt",
    "file-for-folder": "echo x >folder",
    "folder-for-file": "mkdir file; echo x >file/x",
    "into-renamed-folder": "echo x >old/added",
    "renames-folder": "git mv grows grown",
    "renames-file": "mv b.txt c.txt",
    "renames-in-two-steps": "git rm -q b.txt; git commit -qm gone; echo b >c.txt",
}


@pytest.mark.parametrize("then", ["", "git add -A; git commit -qm mine"])
def test_its_shortcuts_find_the_conflicts_that_a_whole_merge_finds(repo, then):
    repo.sh("commit old/x old; commit grows/x grows")
    for name, script in EDITS.items():
        repo.enter(name, f"{script}; {then}")
    repo.sh(
        """git mv old new; echo y >a.txt; echo y >>b.txt; git commit -qam theirs
        commit folder/y 1; commit file 2; commit grows/y 3"""
    )
    whole = {each["name"]: each["conflicts"] for each in repo.json("compare --all")["attempts"]}
    clean = [name for name, conflicts in whole.items() if not conflicts]
    assert sorted(clean) == ["elsewhere", "renames-file", "renames-in-two-steps"]
    without_stdin = git_shim(repo, 'case "$*" in *merge-tree*--stdin*) exit 129; esac')
    for env in ({}, without_stdin):
        repo.sql("DELETE FROM notes")
        listed = repo.json("list", env=env)["worktrees"]
        assert {each["name"]: each["target_conflicts"] for each in listed} == whole


def test_a_commit_that_it_only_took_from_main_is_no_conflict(repo):
    repo.enter("w")
    repo.sh("commit a.txt theirs; git -C .agentwt/w merge -q main; touch .agentwt/w/new")
    repo.sh("echo amended >a.txt; git commit -qa --amend --no-edit")
    assert repo.json("list")["worktrees"][0]["target_conflicts"] == []
