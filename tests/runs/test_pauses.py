"""A backlog pauses when something is in its way, and goes on without doing anything twice."""

import re

import pytest

from git_agent_wt import Repository
from tests import night_agent
from tests.night_agent import landed, tasks, write_backlog
from tests.scratch import eventually
from tests.supervisors import reboot, supervisors

THREE = ("one", "two", "three")


@pytest.fixture(autouse=True)
def claude(repo, monkeypatch):
    night_agent.install(repo, monkeypatch)
    repo.git("config", "agentwt.jobs", "1")


def pauses(repo):
    listed = repo.json("list")
    return {each["name"]: each["paused"] for each in listed["worktrees"] + listed["waiting"]}


def whys(repo):
    return {name: paused and paused["why"] for name, paused in pauses(repo).items()}


def prompt(repo, task):
    return (repo.home / f"prompt-{task}").read_text()


def test_a_detached_backlog_goes_on_by_itself_when_the_limit_ends(repo):
    repo.wt(f"{write_backlog(repo, 'limit', 'two')} --land --detach --group g")
    repo.wt("wait --group g")
    assert (tasks(repo, "start"), landed(repo)) == (["limit", "limit", "two"], ["limit", "two"])
    assert prompt(repo, "limit").startswith("Your turn was cut short.")


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [("limit", "3600", "is at its usage limit"), ("trouble", "API Error: 529", "has no service")],
)
@pytest.mark.parametrize("command", ["ask --resume --detach", "ask --name other Hello"])
def test_no_task_starts_during_an_outage_until_a_command_has_worked(repo, file, text, why, command):
    (repo.home / file).write_text(text)
    repo.wt(f"{write_backlog(repo, *THREE)} --detach --group g")
    eventually(lambda: all(each and each["until"] for each in pauses(repo).values()))
    assert re.search(rf"paused: claude {why}.*; it goes on at \d\d:\d\d", repo.wt("list").out)
    assert tasks(repo, "start") == ["one"]
    (repo.home / file).unlink()
    repo.each(command, "wait --group g --timeout 25")
    assert set(tasks(repo, "finished")) >= set(THREE)


@pytest.mark.parametrize(
    ("file", "text", "flags", "why"),
    [
        ("limit", "3600", "", "claude is at its usage limit until"),
        ("limit", "200000", "--detach", "claude is at its usage limit until"),
        ("trouble", "Failed to authenticate", "--detach", "claude is not logged in"),
    ],
)
def test_what_cannot_be_waited_out_pauses_all_until_resume(repo, file, text, flags, why):
    (repo.home / file).write_text(text)
    repo.wt(f"{write_backlog(repo, *THREE)} --land --group g {flags}", status=0 if flags else 4)
    assert "ask --resume" in repo.wt("wait --group g").err
    assert [each["why"][: len(why)] for each in pauses(repo).values()] == [why] * 3
    assert (tasks(repo, "start"), list(repo.path.glob(".agentwt/*"))) == (["one"], [])
    (repo.home / file).unlink()
    repo.each("trash --empty -f", "gc", "ask --resume")
    assert landed(repo) == list(THREE)


def test_three_failures_in_a_row_pause_the_rest_and_another_agent_can_go_on(repo):
    (repo.home / "trouble").write_text("No such model")
    repo.wt(write_backlog(repo, *THREE, "four", "five"), status=1)
    assert tasks(repo, "start") == list(THREE)
    assert set(whys(repo).values()) == {"three tasks in a row have failed with no change"}
    repo.wt("rm two")
    repo.git("config", "agentwt.own.command", "sh -c 'head -1 >>~/got; touch made'")
    repo.wt("ask --resume --agent own")
    assert (repo.home / "got").read_text() == "Do one\nDo three\nDo four\nDo five\n"


def test_after_a_reboot_two_callers_go_on_once(repo):
    asking = f"{write_backlog(repo, 'one', 'hangs', 'three')} --land --detach --group g"
    repo.wt(asking)
    eventually((repo.folder("hangs") / "hangs.half").exists)
    reboot(repo)
    assert whys(repo) == dict.fromkeys(["hangs", "three"], "its run was killed")
    repo.each("gc", "wait --group g")
    assert repo.json("land --all")["landings"][0]["outcome"] == "skipped"
    repo.go()
    for caller in [repo.start(asking), repo.start("ask --resume --detach"), repo.start(asking)]:
        caller.communicate()
        assert caller.returncode == 0
    repo.wt("wait --group g")
    assert tasks(repo, "finished") == landed(repo) == ["one", "hangs", "three"]


def test_a_turn_that_was_done_is_not_paid_for_again(repo):
    repo.git("config", "agentwt.test", "touch ~/testing; until [ -e ~/go ]; do sleep 0.1; done")
    repo.wt("ask --name one --land --detach 'Do one'")
    eventually((repo.home / "testing").exists)
    assert [(each["name"], each["attention"]) for each in repo.json("list")["worktrees"]] == [
        ("one", "working")
    ]
    reboot(repo)
    repo.go()
    repo.wt("ask --resume")
    assert tasks(repo, "start") == landed(repo) == ["one"]


def test_a_repair_that_was_killed_is_taken_back(repo):
    (repo.home / "slow-repair").touch()
    repo.wt("ask --name breaks --land --fix --detach 'Do breaks'")
    eventually(lambda: len(tasks(repo, "start")) == 2)
    eventually(lambda: (repo.folder("breaks") / "bin/breaks").read_text() == "true\n")
    reboot(repo)
    (repo.home / "slow-repair").unlink()
    repo.wt("ask --resume")
    assert tasks(repo, "finished") == tasks(repo, "mended") == landed(repo) == ["breaks"]


def test_what_was_stopped_by_name_needs_its_name(repo):
    asking = f"{write_backlog(repo, 'hangs', 'two', 'three')} --land --detach --group g"
    repo.wt(asking)
    eventually(lambda: tasks(repo, "start"))
    repo.each("stop two", "stop --all")
    repo.go()
    assert "1 item is in list already" in repo.wt(asking).err
    repo.each("wait --group g", "ask --resume")
    assert landed(repo) == ["hangs", "three"]
    repo.wt("ask --resume --name two")
    assert landed(repo) == ["hangs", "three", "two"]
    assert "is not paused" in repo.error("ask --resume --name two", status=125)["message"]
    assert "--land needs a prompt" in repo.error("ask --resume --land", status=125)["message"]


def test_a_blocked_landing_is_tried_again_with_the_next(repo):
    repo.sh("echo mine >>notes.txt")
    repo.wt(f"{write_backlog(repo, 'conflicts', 'hangs')} --land --detach --group g")
    repo.wt("wait conflicts")
    assert "it cannot land: it would overwrite your own files" in whys(repo)["conflicts"]
    repo.git("checkout", "notes.txt")
    repo.go()
    repo.wt("wait --group g")
    assert (landed(repo), tasks(repo, "start")) == (["hangs", "conflicts"], ["conflicts", "hangs"])


def test_a_red_target_pauses_and_no_repair_is_paid_for(repo):
    repo.sh("commit bin/first false")
    repo.wt("ask --name one --land --fix 'Do one'", status=4)
    assert whys(repo) == {"one": "it cannot land: main itself fails"}
    repo.sh("commit bin/first true")
    assert [each.name for each in Repository.open(repo.path).resume()] == ["one"]
    repo.wt("wait one")
    assert tasks(repo, "start") == landed(repo) == ["one"]


def test_a_task_whose_worktree_cannot_be_made_stays_stored(repo):
    repo.git("config", "agentwt.jobs", "1")
    repo.wt("ask --name hangs --detach 'Do hangs'")
    repo.wt("ask --name two --land --detach 'Do two'")
    repo.git("branch", "worktree-two")
    repo.go()
    repo.wt("wait two")
    assert "its worktree could not be made" in whys(repo)["two"]
    repo.git("branch", "-D", "worktree-two")
    repo.wt("ask --resume")
    assert landed(repo) == ["two"]


def test_an_answer_keeps_the_land_and_a_review_ends_it(repo):
    repo.wt("ask --name asks --land 'Do asks'", status=4)
    repo.wt("ask --name after --after asks --land --detach 'Do after'")
    repo.each("ask --name asks More", "wait after")
    assert landed(repo) == ["asks", "after"]
    repo.wt("ask --name quits --land 'Do quits'", status=4)
    assert "no longer lands by itself" in repo.wt("review quits -c ::Why").err
    assert "landings" not in repo.json("ask --name quits More")


def test_a_queued_task_has_no_folder_and_a_follow_up_joins_its_prompt(repo):
    repo.wt(f"{write_backlog(repo, 'hangs', 'two', 'three')} --land --detach --group g")
    eventually(lambda: tasks(repo, "start"))
    assert ([each.name for each in repo.path.glob(".agentwt/*")], len(supervisors())) == (
        ["hangs"],
        2,
    )
    assert re.search(r"(?m)^two +queued ", repo.wt("list").out)
    assert "has no worktree yet" in repo.error("path two")["message"]
    assert repo.error("enter two")["code"] == "name-taken"
    repo.each("ask --name two --detach More", "rm three", "undo")
    repo.go()
    repo.each("wait --group g", "ask --resume --name three")
    assert landed(repo) == ["hangs", "two", "three"]
    assert re.match(r"(?s)Do two\n.*\nMore\n", prompt(repo, "two"))


def test_a_task_that_was_killed_between_its_slot_and_its_folder_takes_a_follow_up(repo):
    repo.wt(f"{write_backlog(repo, 'hangs', 'two')} --land --detach")
    eventually(lambda: tasks(repo, "start"))
    reboot(repo)
    repo.sql("""UPDATE runs SET fields = replace(fields, '"queued"', '"started"')""")
    repo.wt("ask --name two More")
    assert landed(repo) == ["two"]


def test_a_queued_task_keeps_what_was_carried_and_follows_its_parent(repo):
    repo.sh("echo private >carried")
    repo.agent("commit below below", "--name parent")
    repo.wt("ask --name hangs --detach 'Do hangs'")
    repo.each(
        "ask --name carry --carry --detach 'Do carry'",
        "ask --name child --base parent --detach 'Do child'",
    )
    repo.sh("rm carried; git agentwt merge parent; git agentwt ask --name carry --detach More")
    repo.purge()
    repo.go()
    repo.wt("wait carry child")
    assert (repo.folder("carry") / "carried").exists() and (repo.folder("child") / "below").exists()
    assert repo.json("status child")["worktree"]["target"] == "main"
    assert repo.git("for-each-ref", "refs/agentwt/queued") == ""


def test_the_same_file_again_starts_what_is_new_or_was_removed(repo):
    repo.wt(f"{write_backlog(repo, 'one', 'quits', 'asks', 'skips')} --land", status=4)
    repo.each("rm -f quits", "trash --empty -f")
    (repo.home / "TODO.md").write_text(
        "".join(
            f"{n}. [ ] T00{n} Do {task}\r\n"
            for n, task in enumerate(["new", "skips", "asks", "quits", "one"])
        )
    )
    said = repo.wt(f"ask --tasks {repo.home}/TODO.md --land", status=4).err
    assert "2 tasks from" in said and "1 item has landed, 2 are in list already" in said
    assert (tasks(repo, "start")[4:], landed(repo)) == (["new", "quits"], ["one", "new"])


def test_a_headings_tasks_wait_for_those_before_and_are_told_who_stayed(repo):
    repo.git("config", "agentwt.jobs", "4")
    repo.wt(
        f"{write_backlog(repo, '# A', 'hangs', 'quits', '# B', 'next')} --land --detach --group g"
    )
    repo.wt("wait quits")
    assert repo.json("status next")["worktree"]["why"] == "queued: waiting for the tasks before it"
    repo.go()
    runs = repo.json("wait next")["runs"]
    assert runs[0]["worktree"]["base"] == repo.git("rev-parse", "main^")
    assert "so their work is not here:\n- Do quits\n" in prompt(repo, "next")


def test_no_variable_of_the_caller_is_stored(repo):
    repo.wt(f"{write_backlog(repo, 'hangs', 'two')} --detach", env={"API_KEY": "very-secret"})
    eventually(lambda: tasks(repo, "start"))
    assert repo.sh("grep -rl very-secret .git || true") == ""
