"""A backlog of fourteen, handed over with nobody watching, and the same with its supervisors killed."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.scratch import eventually, executable
from tests.supervisors import supervisors

HISTORIES = int(os.environ.get("STRESS_HISTORIES", 100))
PLAIN = ["alpha", "beta", "gamma", "delta", "epsilon", "flawed"]
MENDABLE = [*PLAIN, "left", "right", "rename", "caller"]
UNFINISHED = ["quitter", "chatty"]
TASKS = [*MENDABLE, *UNFINISHED, "hopeless", "question"]
HOPELESS = "with main, the test failed (exit status 1)"
PROJECT = """
commit lib.sh 'greet() { true; }'; commit bin/first 'greet'; commit notes.txt notes
commit check 'for each in bin/*; do sh -ec ". ./lib.sh; . $each" || exit; done'
git config agentwt.test 'sh check'; git config agentwt.agent claude
"""
# `left` and `right` conflict. `rename` and `caller` each pass alone, and clash.
# Each is denied a command, and `alpha` ends a first turn while its build runs.
AGENT = r"""
task=$AGENTWT_NAME
reply='<commit-message>Do a task</commit-message>'
say() {
    denied='[{"tool_name": "Bash", "tool_input": {"command": "make"}}]'
    echo '{"type": "result", "is_error": false, "usage": {}, "total_cost_usd": 0,' \
        '"session_id": "s", "permission_denials": '"$denied"', "result": "'"$1"'"}'
}
open() { echo '{"type": "system", "subtype": "background_tasks_changed", "tasks": ['"$1"']}'; }
case $(cat):$task in
*"Resolve the conflicts"*) grep -v '^[<=>]' notes.txt >merged; mv merged notes.txt ;;
*"Make it pass"*:hopeless) echo false >>bin/hopeless ;;
*"Make it pass"*:flawed) echo true >bin/flawed ;;
*"Make it pass"*) for each in bin/*; do sed s/greet/hello/ $each >new; mv new $each; done ;;
*:question) say 'Should I drop the old format?'; exit ;;
*:quitter) reply='<needs-you>I did half, and cannot do the rest.</needs-you>' ;;
*:chatty) reply='Would you like me to go on? Just say so.' ;;
*:alpha) open '{}'; say 'I will go on after the build.'; open ;;
*:left | *:right) echo $task >>notes.txt ;;
*:rename) echo 'hello() { true; }' >lib.sh; echo hello >bin/first ;;
*:caller) echo greet >bin/caller ;;
*:hopeless | *:flawed) echo false >bin/$task ;;
esac
echo $task >$task.done; touch ~/$task.done
say "$reply"
"""


@pytest.fixture(autouse=True)
def stand_in(home, monkeypatch):
    monkeypatch.setenv(
        "PATH", f"{executable(home / 'bin/claude', AGENT).parent}:{os.environ['PATH']}"
    )


def hand_over(real):
    real.sh(PROJECT)
    (real.home / "TODO.md").write_text("".join(f"- [ ] Please do {task}\n" for task in TASKS))
    return real.json("ask --land --fix --detach --tasks", str(real.home / "TODO.md"))["group"]


def landed(real):
    real.sh("sh check; git diff --exit-code HEAD")
    return {path.stem for path in real.path.glob("*.done")}


def test_a_backlog_is_worked_off_with_nobody_watching(real):
    group = hand_over(real)
    landings = {each["name"]: each for each in real.json("wait --group", group)["landings"]}
    assert landed(real) == set(MENDABLE)
    assert {name for name in landings if landings[name]["outcome"] == "landed"} == set(MENDABLE)
    rounds = {name: each["fix_rounds"] for name, each in landings.items()}
    assert (rounds["left"] + rounds["right"], rounds["rename"] + rounds["caller"]) == (1, 1)
    assert (rounds["alpha"], rounds["flawed"], rounds["hopeless"]) == (0, 1, 2)
    assert set((real.path / "notes.txt").read_text().split()) == {"notes", "left", "right"}
    listed = real.json("list")
    rows = [(each["name"], each["attention"], each["why"]) for each in listed["worktrees"]]
    assert sorted(rows) == [
        ("chatty", "waiting", "its agent asks: Would you like me to go on?"),
        ("hopeless", "failed", f"{HOPELESS}; its repair did not help in 2 rounds"),
        ("quitter", "waiting", "its agent needs you: I did half, and cannot do the rest."),
    ]
    questions = [(each["name"], each["answer"]) for each in listed["waiting"]]
    assert questions == [("question", "Should I drop the old format?")]


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(1 + HISTORIES // 25))
def test_killing_its_supervisors_loses_nothing(real, seed):
    chance = random.Random(seed)
    real.git("config", "agentwt.jobs", str(chance.choice([3, 12])))
    group = hand_over(real)
    for _ in range(5):
        # The one that lands or repairs is where a kill can do the most harm.
        step = chance.choice(
            ["underway/*", "flocks/merge", "flocks/lease-agentwt-*", "flocks/lease-*"]
        )
        eventually(lambda step=step: any(real.state.glob(step)) or not supervisors(), 300)
        time.sleep(chance.random() / 4)
        if victims := (chance.random() < 0.6 and at_landing(real)) or supervisors():
            with suppress(ProcessLookupError):
                os.kill(chance.choice(victims), signal.SIGKILL)
    real.wt("wait --group", group)
    eventually(lambda: not supervisors())
    rows = {each["name"]: each for each in real.json("list")["worktrees"]}
    assert not [name for name in rows if rows[name]["attention"] in ("working", "setting-up")]
    done = {path.stem for path in real.home.glob("*.done")}
    unlanded = done - landed(real)
    assert all((real.folder(name) / f"{name}.done").exists() for name in unlanded)
    assert unlanded <= set(rows)
    if rest := sorted(unlanded - {"hopeless", *UNFINISHED}):
        real.wt("land --fix", *rest)
    assert landed(real) == done - {"hopeless", *UNFINISHED}


def at_landing(real):
    """The supervisor that has the turn to land, if one has."""
    turn = "".join(map(str, real.landing_queue()[:1]))
    for pid in supervisors():
        with suppress(psutil.Error):
            if turn in [each.path for each in psutil.Process(pid).open_files()]:
                return [pid]
    return []
