"""`land` against `merge --test` and a peer, its test runs, and what the early warning adds to `list`."""

import json
import shutil
from pathlib import Path

from tests.bench.measuring import figure, generate, measure, row, sh

NAMES = " ".join(f"w{number}" for number in range(1, 17))
TEST = "--test 'echo >>~/runs; sleep 1; test ! -e bad'"


# 16 agents each commit a file of their own.
WORK = "sh -c 'echo $0 >>$0; git add $0; git commit -qm $0' $w"
FINISH = f"for w in {NAMES}; do git agentwt run --name $w -- {WORK}; done; : >~/runs"
LAND = f"git agentwt land --all {TEST}"


def runs():
    return (Path.home() / "runs").read_text().count("\n")


def landing(rounds):
    theirs, repo = generate(100), generate(100)
    there = f"cd {theirs}"
    steps = [
        f"{there}; {FINISH}",
        ("merge", f"{there}; git agentwt merge {NAMES} {TEST}"),
        FINISH,
        ("land", LAND),
    ]
    t = measure(repo, rounds, steps)
    row("`land`, 16 green worktrees, against `merge --test`", t["land"], t["merge"], 0.2)
    figure("its test runs", runs(), 1, "")


def runs_for(work, test):
    """The test runs of one `land` of 16 new worktrees, after `work` was done to them."""
    repo = generate(10)
    sh(repo, f"mkdir tests; echo true >tests/old; git add tests; git commit -qm tests; {FINISH}")
    sh(repo, f"{work}; git agentwt land --all --test 'echo >>~/runs; {test}' || [ $? = 4 ]")
    return runs()


def test_runs(rounds):
    bad = "touch .agentwt/w11/bad.py"
    cases = {
        "16 green worktrees that change a test": ("echo : >>.agentwt/w3/tests/old", "true", 2),
        "one culprit among 16, which the failure names": (bad, "! ls bad.py", 4),
        "the same if it names no file": (bad, "test ! -e bad.py", 8),
        "the same if it names another's": (
            f"{bad} .agentwt/w2/good.py",
            "test ! -e bad.py || ! echo good.py",
            9,
        ),
    }
    for what, (work, test, most) in cases.items():
        figure(f"test runs for {what}", runs_for(work, test), most, "")
    repo = generate(10)
    sh(repo, "git config agentwt.own.command sh; git config agentwt.agent own; : >~/runs")
    tasks = " ".join(f"--task 't{n}=sleep {2 * n}; touch t{n}'" for n in range(12))
    sh(repo, "git config agentwt.jobs 12; git config agentwt.test 'echo >>~/runs; sleep 5'")
    sh(repo, f"git agentwt ask --land --fix {tasks}")
    figure("test runs for twelve tasks that end 2 s apart, under a 5 s test", runs(), 8, "")


def with_pairs(number, share_a_file):
    """Each worktree changes one file. If they share, every two change the same one."""
    repo = generate(300, size=100, to_a_folder=300)
    edit = f"echo $n >>.agentwt/$n/p0/d0/f$((n / {2 if share_a_file else 1})).txt"
    sh(repo, f"seq {number} | xargs -P 2 -n 1 git agentwt enter")
    sh(repo, f"for n in $(seq {number}); do {edit}; done; sleep 2; git agentwt list")
    return repo


def early_warning(rounds):
    repos = {
        "apart": with_pairs(20, share_a_file=False),
        "pairs": with_pairs(20, share_a_file=True),
        "many": with_pairs(200, share_a_file=True),
    }
    steps = [(name, f"cd {repo}; git agentwt list") for name, repo in repos.items()]
    t = measure(Path.home(), rounds * 3, steps)
    row(
        "a cached `list`, 20 worktrees that conflict in pairs, against none",
        t["pairs"],
        t["apart"],
        1.1,
    )
    row("the same, 200 worktrees against 20", t["many"], t["pairs"], 10)


def beside_mergetrain(rounds):
    """It only validates, where we also publish and clean up."""
    if not shutil.which("mergetrain"):
        print("| `mergetrain` is not installed |")
        return
    theirs, repo = generate(100), generate(100)
    gate = {"name": "test", "run": "echo >>~/runs; sleep 1; test ! -e bad"}
    settings = {"version": 2, "project": {"name": "bench"}, "gates": [gate]}
    (theirs / ".mergetrain.yaml").write_text(json.dumps(settings))
    sh(theirs, "git add .; git commit -qm settings; echo .mergetrain/ >>.git/info/exclude")
    sh(theirs, "git clone -q --bare . $PWD.git; git remote add origin $PWD.git; git fetch -q")
    enqueue = f"""cd {theirs}; rm -rf .mergetrain $PWD.*/w*; git worktree prune
    for w in {NAMES}; do
        git worktree add -q -B $w $PWD.trees/$w main; (cd $PWD.trees/$w; {WORK})
        mergetrain enqueue --task $w --branch $w --worktree $PWD.trees/$w
    done; : >~/runs"""
    validate = f"cd {theirs}; mergetrain validate"
    t = measure(repo, rounds, [FINISH, ("land", LAND)], [enqueue, ("validate", validate)])
    row("`land`, 16 green worktrees, against `mergetrain validate`", t["land"], t["validate"], 1)
    figure("the test runs of `mergetrain`", runs(), None, "")
    culprit = f"cd {theirs}.trees/w11; touch bad; git add bad; git commit -qm bad"
    sh(theirs, enqueue.replace("mergetrain enq", f"[ $w != w11 ] || ({culprit}); mergetrain enq"))
    sh(theirs, "mergetrain validate || true")
    figure("the same with one culprit, whom the failure does not name", runs(), None, "")
