import json

import pytest

from git_agent_wt.cli import text
from git_agent_wt.cli.render.listing import Row, fitted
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


@pytest.mark.slow
def test_the_cache_saves_calls_and_never_outlives_a_change(repo, real):
    folder = repo.enter("w", "commit f.txt one; echo mine >a.txt")
    repo.sh("commit a.txt theirs; git agentwt compare w --test true")
    counting = git_shim(real, "echo >>~/calls")
    assert attention(repo) == {"w": "conflicts"}
    real.wt("list", env=counting)
    assert len((repo.home / "calls").read_text()) <= 5
    repo.sh("echo theirs >a.txt", cwd=folder)
    (listed,) = repo.json("list")["worktrees"]
    assert (listed["attention"], listed["test"]) == ("ready", None)
    repo.sh("commit a.txt again")
    assert attention(repo) == {"w": "conflicts"}
    for junk in ("{", '{"version": 1, "measures": [1]}', '{"version": 1, "measures": {"k": 1}}'):
        (repo.state / "measures.json").write_text(junk)
        assert attention(repo) == {"w": "conflicts"}


@pytest.mark.slow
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
@pytest.mark.slow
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


@pytest.mark.slow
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
        "BRANCH": f"worktree-{name}",
        "TITLE": "\x1b[2J题" * 50,
    }
    titles, rows = fitted([Row(None, cells)], room)
    lines = text.table([titles, *rows], room)
    assert max(map(text.width, lines)) <= room and "\x1b" not in lines[1]
    assert "ATTENTION" in titles and (room < 80 or "TEST" in titles)
