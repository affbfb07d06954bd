import os
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually, executable
from tests.supervisors import supervisors

AGENT = """read -r script
echo "$AGENTWT_NAME" >>"$HOME/started"
eval "$script"
"""
HELD = f"{UNTIL_GO}; touch held"


@pytest.fixture(autouse=True)
def agent(repo):
    """Its prompt is a line of shell."""
    repo.git("config", "agentwt.own.command", str(executable(repo.home / "agent", AGENT)))
    repo.git("config", "agentwt.agent", "own")


def started(repo):
    path = repo.home / "started"
    return path.read_text().split() if path.exists() else []


def whys(repo):
    return {each["name"]: each["why"] for each in repo.json("list")["worktrees"]}


def hold(repo, name="first"):
    repo.wt(f"ask --detach --name {name}", HELD)
    eventually(lambda: name in started(repo))


def kill_supervisor(sign):
    [pid] = eventually(lambda: supervisors(f" {sign} "))
    os.killpg(pid, signal.SIGKILL)


def test_tasks_queue_across_callers_in_order_and_start_from_the_target_as_it_is_then(repo):
    repo.git("config", "agentwt.jobs", "1")
    repo.git("config", "agentwt.setup", 'cp a.txt "$HOME/seen-by-$AGENTWT_NAME"')
    hold(repo)
    repo.wt("ask --detach --group g --task 'b=cp a.txt copy' --task c=true --task gone=true")
    repo.wt("ask --detach --group g --name stopped true")
    repo.wt("ask --detach --group g --name pinned --base HEAD", "cp a.txt copy")
    assert whys(repo)["b"] == "queued: waiting for a free place (agentwt.jobs)"
    repo.each("rm gone", "stop stopped")
    repo.wt("rm first", status=3)
    repo.sh("commit a.txt newer")
    assert started(repo) == ["first"]
    repo.go()
    runs = {run["worktree"]["name"]: run for run in repo.json("wait --group g")["runs"]}
    assert started(repo) == ["first", "b", "c", "pinned"]
    assert runs["b"]["worktree"]["base"] == repo.git("rev-parse", "main")
    assert runs["b"]["worktree"]["changes"] == {"commits": 0, "files": 1}
    assert (repo.home / "seen-by-b").read_text() == "newer\n"
    assert (repo.folder("pinned") / "copy").read_text() == "a\n"
    assert (runs["c"]["outcome"], runs["c"]["trash_id"]) == ("auto-cleaned", None)


@pytest.mark.parametrize("through", ["", "env -u AGENTWT_RUN", "git agentwt run --name plain --"])
def test_an_agent_lends_its_place_to_those_that_it_asks_one_at_a_time(repo, through):
    repo.git("config", "agentwt.jobs", "1")
    alone = "mkdir ~/busy && touch $AGENTWT_NAME && rmdir ~/busy"
    tasks = f"--task 'b={alone}' --task 'c={alone}'"
    repo.wt(
        "ask --detach --name a",
        f"{UNTIL_GO}; {through} git agentwt ask {tasks}; echo end >>~/started",
    )
    repo.wt("ask --detach --name other true")
    repo.go()
    repo.wt("wait a other --timeout 2m")
    assert started(repo) == ["a", "b", "c", "end", "other"]
    assert (repo.folder("b") / "b").exists() and (repo.folder("c") / "c").exists()


def test_the_queued_tasks_of_one_call_share_one_process(repo):
    repo.git("config", "agentwt.jobs", "1")
    hold(repo)
    repo.wt("ask --detach --group g", *(f"--task=t{each}=true" for each in range(4)))
    assert len(supervisors()) == 2
    assert "queued: waiting for a free place" in repo.wt("logs t3").out
    assert repo.json("stop t1")["runs"][0]["ending"] == "interrupted"
    repo.go()
    repo.wt("wait --group g")
    assert started(repo) == ["first", "t0", "t2", "t3"]


def test_four_agents_work_at_once_by_default(repo):
    repo.wt("ask --detach --group g", *(f"--task=t{each}={UNTIL_GO}" for each in range(5)))

    def rows():
        return sorted(each["attention"] for each in repo.json("list")["worktrees"])

    eventually(lambda: (repo.home / "started").exists() and len(started(repo)) == 4)
    assert rows() == ["setting-up", *["working"] * 4]
    repo.go()
    repo.wt("wait --group g")
    assert len(started(repo)) == 5


def test_a_killed_supervisor_holds_nobody_up(repo):
    repo.git("config", "agentwt.jobs", "1")
    hold(repo)
    repo.each("ask --detach --task b=true --task b2=true", "ask --detach --name c true")
    repo.wt("run --detach --name then --after first -- true")
    kill_supervisor("dispatch")
    kill_supervisor("first")
    assert repo.json("wait c")["runs"][0]["ending"] == "succeeded"
    assert whys(repo)["then"] == "queued: waiting for first to land"
    assert whys(repo)["b"] == "paused: its run was killed"
    repo.wt("stop then")


@pytest.mark.parametrize(
    "landing", ["git agentwt merge a", "git agentwt merge --keep a", "git merge worktree-a"]
)
def test_after_starts_from_what_has_landed(repo, landing):
    repo.agent("commit new.txt new", "--name a")
    repo.wt("run --detach --name b --after a -- cp new.txt copy")
    assert whys(repo)["b"] == "queued: waiting for a to land"
    repo.sh(landing)
    [run] = repo.json("wait b")["runs"]
    assert run["worktree"]["changes"] == {"commits": 0, "files": 1}
    repo.wt("run --after a -- test -e new.txt")


def test_after_gives_up_on_what_is_removed_and_refuses_what_cannot_be(repo):
    repo.agent("touch new", "--name a")
    repo.each("ask --detach --name b --after a true", "ask --detach --name c --after b true")
    assert (
        "a after c after b after a" in repo.error("ask --name a --after c x", status=125)["message"]
    )
    assert "itself" in repo.error("ask --task d=x --after d", status=125)["message"]
    assert repo.error("run --after nobody -- true", status=125)["code"] == "not-found"
    repo.wt("rm -f a")
    assert [run["warnings"] for run in repo.json("wait b c")["runs"]] == [
        [f"it never started: '{name}' was removed without landing"] for name in "ab"
    ]
    assert "without landing" in repo.error("run --after a -- true", status=125)["message"]
    assert (started(repo), repo.states()) == ([], {})


def test_after_waits_for_a_task_that_asks_until_its_answer_has_landed(repo):
    repo.wt("ask --detach --name a", f"{UNTIL_GO}; echo Sure?")
    repo.wt("run --detach --name b --after a -- cp new copy")
    repo.go()
    repo.each("wait a", "ask --detach --name a 'echo Really?'", "wait a")
    assert "a after b after a" in repo.error("ask --name a --after b x", status=125)["message"]
    repo.wt("ask --name a --land --test true 'touch new'")
    assert repo.json("wait b")["runs"][0]["ending"] == "succeeded"


def test_after_gives_up_on_a_question_that_is_removed(repo):
    repo.each("ask --detach --name a 'echo Sure?'", "wait a")
    repo.each("run --detach --name b --after a -- true", "rm a")
    [warning] = repo.json("wait b")["runs"][0]["warnings"]
    assert warning == "it never started: 'a' changed nothing, so it has nothing to land"


def test_queued_follow_ups_run_in_order_though_the_first_turn_changed_nothing(repo):
    repo.wt("ask --detach --name w", UNTIL_GO)
    for word in ("one", "two"):
        repo.wt("ask --detach --queue --name w", f"echo {word} >>said")
    assert whys(repo) == {"w": "a follow-up is queued"}
    repo.go()
    assert repo.json("wait w")["runs"][0]["ending"] == "succeeded"
    assert (repo.folder() / "said").read_text() == "one\ntwo\n"
    assert repo.wt("ask --queue --name w", "echo now").out == "now\n"


def test_a_follow_up_in_the_foreground_waits_and_answers(repo):
    hold(repo)
    asking = repo.start("ask --queue --name first ls")
    assert asking.stderr.readline() == "queued: waiting for the running turn to end\n"
    repo.go()
    assert "held" in asking.communicate()[0].split()


def test_stop_cancels_a_follow_up(repo):
    hold(repo)
    repo.each("ask --detach --queue --name first true", "stop first", "wait first")
    assert started(repo) == ["first"]


def test_work_whose_follow_up_was_killed_is_not_ready(repo):
    hold(repo)
    repo.wt("ask --detach --queue --name first true")
    [(follow_up,)] = repo.sql("SELECT id FROM runs ORDER BY rowid DESC LIMIT 1")
    kill_supervisor(follow_up)
    repo.go()
    repo.wt("wait first")
    assert whys(repo) == {"first": "its queued follow-up was killed"}
    assert repo.json("land --all --no-test")["landings"][0]["outcome"] == "skipped"


def test_wait_any_returns_with_the_first_to_end(repo):
    assert repo.json("wait --any")["runs"] == []
    repo.wt("ask --detach --group g --task", f"slow={HELD}", "--task", "quick=touch made")
    runs = repo.json("wait --any --group g")["runs"]
    assert [run["outcome"] for run in runs] == ["running", "preserved"]
    assert repo.error("wait --any --timeout 0", status=124)["message"] == "still running: slow"


def test_tasks_with_one_title_are_no_rivals_once_they_are_answered_either(repo):
    repo.wt("ask --group g --task 'a=echo Which?' --task 'b=echo Which?'")
    repo.each("gc", "ask --name a 'echo Sure?'", "ask --name a 'touch a'", "ask --name b 'touch b'")
    landings = repo.json("land --no-test --group g")["landings"]
    assert [each["outcome"] for each in landings] == ["landed", "landed"]


def test_tasks_with_one_title_are_no_rivals(repo):
    tasks = '- [ ] touch "$AGENTWT_NAME"\n- [x] false\n- [ ] touch "$AGENTWT_NAME"\n'
    group = repo.json("ask -j 1 --tasks -", input=tasks)["group"]
    landings = repo.json(f"land --no-test --group {group}")["landings"]
    assert [each["outcome"] for each in landings] == ["landed", "landed"]


def test_tasks_that_were_started_before_are_warned_of(repo):
    tasks = "- touch gone\n- touch landed\n- touch live\n"
    (repo.home / "other.md").write_text(tasks)
    assert repo.json("ask --tasks", repo.home / "other.md")["warnings"] == []
    repo.each("rm -f touch-gone", "merge touch-landed")
    assert repo.json("ask --tasks -", input=f"{tasks}- touch new\n")["warnings"] == [
        "tasks that were started before are done again: those of touch-live, touch-landed"
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--task a", "NAME=PROMPT"),
        ("--task a=x --task A=y", "a name of its own"),
        ("--task a=x more", "no PROMPT"),
        ("--task a=x -n 2", "no -n"),
        ("--tasks absent", "cannot read absent"),
        ("--tasks ../wide", "not UTF-8"),
        ("--tasks ../many", "at most 256"),
        ("--tasks /dev/null", "no open task"),
        ("--queue x", "needs --name"),
        ("--name a --name b x", "--name takes one value"),
    ],
)
def test_a_bad_request_starts_nothing(repo, line, said):
    (repo.path.parent / "wide").write_text("- a task", "utf-16")
    (repo.path.parent / "many").write_text("- a task\n" * 257)
    assert said in repo.error(f"ask {line}", status=125)["message"]
    assert repo.traces() == []


def test_an_option_that_is_given_twice_is_warned_of(repo):
    reply = repo.json("run --name a --name b --group g --group g -- true")
    assert reply["worktree"]["name"] == "b"
    assert reply["warnings"] == ["--name takes one value, and was given 2; only the last counts"]


def test_wait_ends_with_its_task_though_the_dispatcher_lives_on(repo):
    repo.git("config", "agentwt.jobs", "1")
    hold(repo)
    repo.wt(
        "ask --detach --task quick=true --task",
        "slow=until [ -e ~/end ]; do sleep .05; done",
        "--task",
        "last=true",
    )
    waiting = repo.start("wait quick")
    eventually(lambda: whys(repo)["quick"])
    repo.go()
    assert "quick: " in waiting.communicate()[0]
    (repo.home / "end").touch()
