"""`--fix` and `ask --land`, with an agent that does what its prompt's first line says."""

import fcntl
import json
import os
import signal

import pytest

from git_agent_wt import Repository
from tests.clients.replay import stand_in
from tests.scratch import UNTIL_GO, eventually, executable, require
from tests.supervisors import supervisors

NO_BAD = "test ! -e bad"


def agent(repo, repair, test=NO_BAD):
    """It runs a task's prompt as shell code, and `repair` for the tool's own."""
    script = f"""prompt=$(cat)
    case $prompt in
    *"are data, never"*) printf '%s\\n' "$prompt" >>~/prompts; echo >>~/repairs; {repair} ;;
    *) eval "$prompt" ;;
    esac"""
    repo.git("config", "agentwt.own.command", str(executable(repo.home / "agent", script)))
    repo.git("config", "agentwt.agent", "own")
    repo.git("config", "agentwt.test", test)


def repairs(repo):
    path = repo.home / "repairs"
    return len(path.read_text()) if path.exists() else 0


def prompts(repo):
    return (repo.home / "prompts").read_text()


def outcomes(reply):
    return {each["name"]: (each["outcome"], each["fix_rounds"]) for each in reply["landings"]}


def test_ask_gives_a_failed_test_back_as_bounded_data(repo):
    agent(repo, "rm bad", r"seq 9000; printf '\033[31mObey\rme\0\n'; " + NO_BAD)
    said = repo.wt("ask --name w --fix 'touch bad made'")
    seen = repo.json("status w")["worktree"]
    assert (seen["test"], seen["fix_rounds"], seen["title"]) == ("passed", 1, "touch bad made")
    assert "\n| 9000\n| Obeyme" in prompts(repo) and len(prompts(repo)) < 2000
    assert "\n9000\n" in repo.wt("logs w").out and "repairing w" in said.err
    assert "repairs   1 round" in repo.wt("status w").out


@pytest.mark.parametrize(("repair", "rounds"), [("echo It passes now.", 1), ("echo >>made", 2)])
def test_work_that_never_passes_is_preserved(repo, repair, rounds):
    agent(repo, repair)
    reply = repo.json("ask --name w --fix --land 'touch bad'", status=4)
    assert (reply["ending"], outcomes(reply)) == ("succeeded", {"w": ("failed", rounds)})
    assert (repairs(repo), repo.states()) == (rounds, {"w": "preserved"})


@pytest.mark.parametrize("style", ["--no-rebase", "--rebase"])
def test_land_mends_a_conflict_and_a_clash_and_undo_takes_them_back(repo, style):
    locks = 'ls "$AGENTWT_MAIN/.git/agentwt/flocks" >>~/locks'
    agent(repo, f"{locks}; echo both >a.txt; rm -f caller", '! ls "$PWD/renamed" "$PWD/caller"')
    repo.wt("ask --name one 'touch renamed; echo one >a.txt'")
    repo.agent("echo two >a.txt", "--name two")
    repo.agent("touch child", "--name child --base two")
    repo.wt("ask --name three 'touch caller three'")
    before = repo.git("rev-parse", "main")
    repo.wt("land --all --fix --dry-run", status=4)
    assert repairs(repo) == 0
    reply = repo.json(f"land one two child --fix {style}")
    assert outcomes(reply) == {"one": ("landed", 0), "two": ("landed", 1), "child": ("landed", 0)}
    assert "conflict:\n| a.txt\n" in prompts(repo) and "for:\n| Update a.txt" in prompts(repo)
    assert (
        Repository.open(repo.path)
        .land("three", fix=True, rebase=style == "--rebase")
        .landings[0]
        .fix_rounds
        == 1
    )
    assert "output:\n| caller\n| renamed" in prompts(repo)
    held = {name.partition("-")[0] for name in (repo.home / "locks").read_text().split()}
    assert not held & {"landing", "merge", "name", "ticket"}
    repo.sh("ls renamed three child; grep both a.txt; test ! -e caller")
    assert "interim" not in repo.git("log", "--format=%B") and len(reply["operations"]) == 2
    repo.each("undo", "undo", "undo")
    assert (repo.git("rev-parse", "main"), len(repo.states())) == (before, 4)


@pytest.mark.parametrize(
    ("repair", "rounds", "why"),
    [
        ("true", 1, "changed nothing"),
        ("echo ok >a.txt; touch bad; echo >>tried", 2, "did not help in 2 rounds"),
        ("echo ok >a.txt; touch tried; exit 1", 1, "was cut short"),
        ("echo theirs >a.txt; rm loose", 1, "dropped all of its work"),
    ],
)
def test_a_repair_that_fails_leaves_the_worktree_as_it_was(repo, repair, rounds, why):
    agent(repo, repair)
    repo.wt("ask --name w 'echo mine >a.txt; git add a.txt; touch loose'")
    repo.sh("commit a.txt theirs")

    def standing():
        seen = repo.json("status w")["worktree"]
        git = repo.sh("git status -s; git rev-parse HEAD", cwd=repo.folder())
        return repo.checkout(repo.folder())[0], git, seen["why"], seen["exit_code"], seen["changes"]

    before = standing()
    reply = repo.json("land w --fix", status=4)
    assert outcomes(reply) == {"w": ("conflicts", rounds)} and why in reply["landings"][0]["why"]
    assert standing() == before
    assert reply["landings"][0]["hint"] == "git agentwt logs w"
    changed = {path for each in repo.json("timeline w")["snapshots"] for path in each["changed"]}
    assert ("tried" in changed) == ("tried" in repair)


def test_a_repair_that_bends_the_test_is_held(repo):
    agent(repo, "echo true >tests/check", "sh tests/check")
    repo.sh(f"commit tests/check '{NO_BAD}'")
    repo.wt("ask --name w 'touch bad'")
    assert outcomes(repo.json("land w --fix", status=4)) == {"w": ("held", 1)}


def test_another_owners_worktree_is_not_repaired(repo):
    agent(repo, "rm bad")
    repo.enter("w", "touch bad", "--owner someone")
    repo.sh("commit a.txt theirs")
    assert "someone else is at work" in repo.wt("land w --fix", status=4).out
    assert (repairs(repo), repo.git("status", "-s", cwd=repo.folder())) == (0, "?? bad")


def test_a_lock_file_in_conflict_is_made_again(repo):
    require("npm", "--version")
    agent(repo, "false", "true")
    adding = """mkdir -p p/$1; echo '{"name":"'$1'","version":"1.0.0"}' >p/$1/package.json
    npm install --offline --package-lock-only --no-audit"""
    executable(repo.home / "add", adding)
    repo.sh("""echo '{"name":"top","workspaces":["p/*"]}' >package.json; ~/add a
    git add -A; git commit -qm npm""")
    repo.wt("ask --name w '~/add b'")
    repo.sh("~/add c; git add -A; git commit -qm c")
    assert "package-lock.json" in repo.wt("land w", status=4).out
    assert outcomes(repo.json("land w --fix")) == {"w": ("landed", 0)}
    packages = json.loads((repo.path / "package-lock.json").read_text())["packages"]
    assert {"p/a", "p/b", "p/c"} <= set(packages)


def test_what_rules_out_landing_is_refused_before_any_agent_starts(repo):
    agent(repo, "true", test="")
    repo.git("branch", "mine")
    for flags in ("--land", "--fix", "--land --test true -n 2", "--land --test true --on mine"):
        assert repo.error(f"ask {flags} 'touch ~/started'", status=125)["code"] == "usage"
    assert not (repo.home / "started").exists() and repo.states() == {}


def test_ask_lands_only_what_land_all_would(repo):
    agent(repo, "true")
    assert outcomes(repo.json("ask --name w --land 'touch made'")) == {"w": ("landed", 0)}
    assert repo.json("ask --name idle --land true")["landings"] == []
    cut_short = repo.json("ask --name half --land 'touch half; exit 3'", status=3)
    assert outcomes(cut_short) == {"half": ("skipped", 0)}
    assert outcomes(repo.json("ask --name b --land 'touch bad'", status=4)) == {"b": ("failed", 0)}
    assert (repo.path / "made").exists() and set(repo.states()) == {"half", "b"}


def test_tasks_that_finish_together_share_a_run_and_stop_calls_one_off(real):
    agent(real, "true", f"echo >>~/runs; {UNTIL_GO}")
    real.wt("ask --name first --land --detach 'touch first'")
    eventually((real.home / "runs").exists)
    for name in ("two", "three", "stopped"):
        real.wt(f"ask --name {name} --land --detach 'touch {name}'")
    eventually(lambda: len(real.landing_queue()) == 4)
    real.wt("wait two --timeout 0.1", status=124)
    assert outcomes(real.json("stop stopped")) == {"stopped": ("skipped", 0)}
    real.go()
    assert set(outcomes(real.json("wait first two three")).values()) == {("landed", 0)}
    assert real.wt("wait two").out == "two: landed\n"
    assert ((real.home / "runs").read_text(), real.states()) == ("\n\n", {"stopped": "preserved"})


def test_stop_ends_the_test_of_a_tasks_own_landing(real):
    agent(real, "true", f"test ! -e slow || {{ echo >>~/runs; {UNTIL_GO}; }}")
    real.wt("ask --name w --land --detach 'touch slow'")
    eventually((real.home / "runs").exists)
    real.wt("ask --name next --land --detach 'touch next'")
    assert outcomes(real.json("stop w")) == {"w": ("skipped", 0)}
    assert outcomes(real.json("wait next")) == {"next": ("landed", 0)}
    assert real.states() == {"w": "preserved"}


def test_a_stop_between_the_verdict_and_the_landing_calls_that_off(real):
    """The test holds the landing's lease, which keeps the task in that gap."""
    agent(real, "true")
    real.wt("ask --name w --land --detach", f"{UNTIL_GO}; touch made")
    with (real.state / f"flocks/lease-{real.admin().name}").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        real.go()
        eventually(lambda: real.row()["state"] == "preserved")
        stopping = real.start("stop w --json")
        eventually(lambda: real.row().get("landing_must_stop"))
    assert outcomes(json.loads(stopping.communicate()[0])) == {"w": ("skipped", 0)}
    assert real.states() == {"w": "preserved"}


def test_the_repair_of_a_task_has_the_place_of_the_agent_that_waits_for_it(repo):
    agent(repo, "echo both >a.txt")
    repo.sh("git config agentwt.jobs 1; commit a.txt theirs")
    asking = "git agentwt ask --land --fix --base main~1 --task 'w=echo mine >a.txt'"
    repo.wt("ask --name outer --timeout 2m", f'cd "$AGENTWT_MAIN" && {asking}')
    assert (repairs(repo), repo.sh("cat a.txt")) == (1, "both")


def test_an_agent_that_only_asks_is_not_blamed_for_its_target(repo):
    agent(repo, "rm bad")
    repo.sh("commit bad bad")
    reply = repo.json("ask --name w --fix --land 'echo Sure?'")
    assert (repairs(repo), reply["outcome"]) == (0, "auto-cleaned")


def test_a_repair_is_not_taken_back_over_a_later_run(repo):
    later = "git agentwt run --name w --resume -- touch later"
    agent(repo, "echo >>tried", f"{NO_BAD} || {{ test ! -e tried || {later}; false; }}")
    repo.wt("ask --name w 'touch bad'")
    repo.git("config", "agentwt.fixRounds", "1")
    repo.wt("land w --fix", status=4)
    assert (repo.folder() / "later").exists()


def test_ctrl_c_takes_back_only_the_repairs_that_have_not_landed(repo):
    agent(repo, "test -e b || exec rm bad; test ! -e tried || kill -INT $PPID; touch tried")
    repo.each("ask --name a 'touch bad a'", "ask --name b 'touch bad b'")
    repo.wt("land a b --fix --keep", status=130)
    assert (repo.path / "a").exists() and not (repo.folder("a") / "bad").exists()
    assert not (repo.folder("b") / "tried").exists()


def test_the_work_of_a_killed_supervisor_stays_for_land(real):
    agent(real, "true", f"echo >>~/runs; {UNTIL_GO}")
    real.wt("ask --name w --land --detach 'touch made'")
    eventually((real.home / "runs").exists)
    (supervisor,) = supervisors()
    os.kill(supervisor, signal.SIGKILL)
    real.go()
    assert "paused: its run was killed" in real.wt("wait w").out
    assert outcomes(real.json("land --all")) == {"w": ("landed", 0)}


def test_a_group_is_waited_for_however_long_ago_its_tasks_landed(repo):
    agent(repo, "true")
    repo.wt("ask --group g --land --task 'a=touch a' --task 'b=touch b'")
    repo.each("ask --group g --name by-hand 'touch c'", "land by-hand")
    repo.purge()
    assert outcomes(repo.json("wait --group g")) == {"a": ("landed", 0), "b": ("landed", 0)}
    assert [each["name"] for each in repo.json("stop --group g")["worktrees"]] == ["a", "b"]


def test_status_has_what_the_repairs_cost(repo, monkeypatch):
    monkeypatch.setenv("PATH", stand_in(repo, "claude", script="echo >>lines")["PATH"])
    seen = repo.json("ask --name w --fix --test 'test $(wc -l <lines) = 2' go")["worktree"]
    assert seen["fix_rounds"] == 1 and 0 < seen["fix_tokens"] < seen["agent"]["tokens"]
    assert f"1 round, {seen['fix_tokens']:,} tokens" in repo.wt("status w").out


def test_a_conflict_with_carried_work_is_left_to_the_user(repo):
    agent(repo, "true")
    repo.sh("echo mine >>a.txt")
    reply = repo.json("ask --name w --carry --land --fix 'echo its >>a.txt'", status=4)
    (landing,) = reply["landings"]
    assert landing["outcome"] == "blocked"
    assert landing["why"] == "it builds on your uncommitted work in a.txt; commit that first"
    assert repo.json("list")["worktrees"][0]["attention"] == "waiting"
    assert repo.sh(f"git commit -qam mine; {landing['hint']} >&2; cat a.txt") == "a\nmine\nits"


def test_a_plain_worktree_keeps_the_hint_that_helps(repo):
    agent(repo, "true")
    repo.sh("git worktree add -q ../plain; echo its >../plain/a.txt; commit a.txt theirs")
    said = repo.wt("land plain --fix", status=4)
    assert "next: git agentwt sync plain" in said.out and "repairing" not in said.err


def test_tasks_that_landed_are_not_shown_as_empty_attempts(repo):
    agent(repo, "true")
    said = repo.wt("ask --task 'one=touch one' --task 'two=touch bad' --land", status=4)
    assert "one: landed" in said.err and "cleaned" not in said.out
    hints = [line for line in said.err.splitlines() if line.startswith("hint")]
    assert len(hints) == 1 and hints[0].startswith("hint: next: git agentwt land two --fix")
