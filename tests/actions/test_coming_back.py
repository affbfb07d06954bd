"""What `list` and its kin say after a night, and how one task is taken back."""

import re

import pytest

from git_agent_wt import Repository
from tests import night_agent, shell_agent
from tests.night_agent import landed, write_backlog
from tests.scratch import eventually
from tests.shell_agent import added


@pytest.fixture
def night(repo, monkeypatch):
    night_agent.install(repo, monkeypatch)
    repo.wt(f"{write_backlog(repo, 'one', 'breaks', 'asks', 'skips')} --land --fix -j 1", status=4)


def test_list_adds_it_all_up(repo, night):
    said = repo.wt("list")
    commit = repo.git("rev-parse", "--short=7", "main")
    note = "new: bin/breaks, breaks.done; mended in 1 round"
    assert re.search(
        rf"(?m)^breaks +{commit} +2 files .* \$0.25 .*{note}",
        said.out,
    )
    assert said.out.endswith("4 tasks: 2 landed, 2 need you; $1.00\n")
    listed = repo.json("list")
    assert listed["landed"][0] | {"time": None} == {
        "name": "one",
        "title": "Do one",
        "target": "main",
        "commit": repo.git("rev-parse", "main^"),
        "files": 1,
        "new_files": ["one.done"],
        "fix_rounds": 0,
        "flaky": False,
        "cost_usd": 0.25,
        "time": None,
    }
    assert listed["cost_usd"] == 1
    assert [each.name for each in Repository.open(repo.path).landed()] == ["one", "breaks"]
    assert repo.json("status one")["worktree"]["attention"] == "landed"
    assert repo.json("diff one")["files"] == 1 and "> Do one" in repo.wt("logs one").out
    repo.sql("UPDATE worktrees SET removed = removed - 4 * 86400 WHERE name = 'one'")
    assert [each["name"] for each in repo.json("list")["landed"]] == ["breaks"]


def test_a_revert_takes_one_task_back_and_can_be_undone(repo, night):
    hint = repo.error("undo one", status=4)["hint"]
    assert hint == "take one back with a new commit: git agentwt undo one --revert"
    repo.wt("undo one --revert --dry-run")
    repo.wt("undo one --revert", cwd=repo.folder("skips"))
    assert [each.name for each in repo.path.glob("*.done")] == ["breaks.done"]
    row = repo.json("status one")["worktree"]
    assert (row["attention"], row["why"], row["changes"]["files"]) == (
        "waiting",
        "its landing was reverted",
        1,
    )
    assert "reverted already" in repo.error("undo one --revert")["message"]
    repo.wt("undo")
    assert landed(repo) == ["one", "breaks"]
    assert "one" in [each["name"] for each in repo.json("list")["landed"]]
    repo.each("undo one --revert", "ask --name one More")
    assert not (repo.path / "one.done").exists()
    repo.wt("land one")
    assert (repo.path / "one.done").exists()


def test_a_task_whose_landing_was_undone_has_lost_its_land(repo, night):
    repo.each("undo", "ask --name breaks More")
    assert landed(repo) == ["one"]


def finish(repo, name, script):
    repo.agent(script, f"--name {name}")


def test_a_revert_takes_one_of_a_batch_and_only_its_lines_of_a_changelog(repo):
    repo.sh(
        "commit CHANGELOG.md Changes; git config agentwt.test 'test ! -e needs || test -e base'"
    )
    for name in ("alpha", "beta", "base"):
        finish(repo, name, f"echo {name} | tee {name} >>CHANGELOG.md")
    repo.git("config", "agentwt.own.command", "false")
    repo.git("config", "agentwt.agent", "own")
    repo.wt("land alpha beta base --fix")
    finish(repo, "needs", "touch needs; echo edited >alpha")
    repo.wt("land needs")
    assert (
        "undo beta --revert" in (hint := repo.error("undo beta", status=4)["hint"])
        and "alpha" not in hint
    )
    repo.each("trash --empty -f", "undo beta --revert")
    assert (repo.path / "CHANGELOG.md").read_text().split() == ["Changes", "alpha", "base"]
    tip = repo.git("rev-parse", "main")
    assert repo.json("undo alpha --revert", status=4)["conflicts"] == ["alpha"]
    assert repo.error("undo base --revert", status=4)["code"] == "test-failed"
    assert repo.error("undo nobody --revert")["code"] == "not-found"
    assert repo.git("rev-parse", "main") == tip


def test_a_revert_spares_the_users_edit(repo):
    finish(repo, "w", "touch new")
    repo.sh("git agentwt merge w; echo mine >new")
    repo.wt("undo w --revert", status=4)
    assert (repo.path / "new").read_text() == "mine\n"


def test_a_landing_in_the_background_does_not_get_ahead_of_a_later_rm(repo):
    shell_agent.configure(repo)
    finish(repo, "other", "touch other")
    repo.wt("ask --name w --land --detach", f"{shell_agent.pause('w')}; touch new")
    repo.wt("rm -f other")
    repo.go()
    repo.wt("wait w")
    assert repo.json("undo")["restored"] == ["other"]
    assert (repo.json("undo")["restored"], added(repo)) == (["w"], set())


def test_a_change_in_the_main_checkout_is_told_once_and_not_of_a_client_that_cannot_reach_it(
    repo, monkeypatch
):
    night_agent.install(repo, monkeypatch)
    repo.git("config", "agentwt.own.command", "sh")
    waiting = "touch ~/$AGENTWT_NAME; until [ -e ~/go ]; do sleep 0.1; done"
    repo.wt("ask --agent own --group g --detach", f"--task=a={waiting}", f"--task=b={waiting}")
    repo.wt("ask --name hangs --detach 'Do hangs'")
    for sign in (repo.home / "a", repo.home / "b", repo.folder("hangs") / "hangs.half"):
        eventually(sign.exists)
    repo.sh("echo mine >a.txt")
    repo.go()
    assert repo.wt("wait a b hangs").err.count("the main checkout changed") == 1


def test_a_log_keeps_its_start_and_its_end(repo):
    repo.wt(
        "run --name w --detach -- sh -c",
        "echo first; yes | head -c 150000000; sleep 0.3; echo last",
    )
    repo.wt("wait w")
    (log,) = repo.state.glob("logs/*")
    text = log.read_bytes()
    assert len(text) < 64 << 20 and text.startswith(b"first\n") and b"y\nlast\n" in text[-200:]
