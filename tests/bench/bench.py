"""The benchmark: whole processes against their baselines, on generated repositories.

The two sides of a row alternate. Between timings, background work finishes and the disk is flushed.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from git_agent_wt.runs.clients import hooks
from tests.bench.dependencies import dependencies
from tests.bench.landing import beside_mergetrain, early_warning, landing, test_runs
from tests.bench.many import listing, many, removed
from tests.bench.measuring import (
    AS_SPARE,
    CLEAR_FLOOR,
    FLOOR,
    HEADER,
    generate,
    measure,
    quiet,
    row,
    sh,
)
from tests.bench.queued import queued, working_off
from tests.bench.releases import against
from tests.bench.timelines import timelines

ADD = "git worktree add -b plain ../plain"
ADD_WITH_WORKERS = "git -c checkout.workers=0 worktree add -b plain ../plain"
REMOVE = "git worktree remove ../plain; git branch -d plain"
ENTER, EXIT = ("enter", "git agentwt enter w"), ("exit", "git agentwt rm w")
RUN = ("run", "git agentwt run -- true")
# Both kinds of worktree are used once before they are removed, so that neither has a racy index.
USE = "sleep 1; git -C {} status"
ADVANCE = (
    "for n in 1 2 3; do for f in p0/d$n/f*0.txt; do echo x >>$f; done; git commit -qam more; done"
)


def large(rounds):
    repo = generate(50_000)
    plain = [("add", ADD), USE.format("../plain"), ("remove", REMOVE)]
    with_workers = [("workers", ADD_WITH_WORKERS), REMOVE]
    t = measure(repo, rounds, [ENTER, USE.format(".agentwt/w"), EXIT], plain + with_workers)
    row("`enter`, 50,000 files", t["enter"], t["add"])
    row("the same, against git with workers", t["enter"], t["workers"], 1.15)
    row("`rm`, 50,000 files", t["exit"], t["remove"], 0.5)

    sh(repo, "git agentwt pool --size 1")
    baseline = [
        ("add", ADD),
        ("rest", f"git -C ../plain status; {REMOVE}"),
        f"{ADD_WITH_WORKERS}; {USE.format('../plain')}; {AS_SPARE}; git branch -d plain",
        ADVANCE,
        ("floor", f"{FLOOR} register claim fill"),
        f"{FLOOR} remove; {CLEAR_FLOOR}; git agentwt pool --size 0; git agentwt pool --size 1",
    ]
    t = measure(repo, rounds, [ADVANCE, ENTER, EXIT[1], ADVANCE, RUN], baseline)
    cycle = t["add"]._replace(seconds=t["add"].seconds + t["rest"].seconds)
    row("`enter` from the pool, 50,000 files", t["enter"], t["add"], 0.1)
    row("its floor", t["floor"], t["add"])
    row("`run -- true` from the pool, 50,000 files", t["run"], cycle, 0.25)


def unfavourable(rounds):
    """More folders, a pool that was made a moment ago, and a disk that has just been busy."""
    repo = generate(50_000, to_a_folder=15)
    again = f"{EXIT[1]}; git agentwt gc"
    pooled = [
        "git agentwt pool --size 1",
        ("pool", ENTER[1]),
        f"{again}; git agentwt pool --size 0",
    ]
    baseline = [("add", ADD), REMOVE, ("workers", ADD_WITH_WORKERS), REMOVE]
    t = measure(repo, rounds, [ENTER, again, *pooled], baseline, flush=False)
    what = "`enter`, 15 files to a folder, on a busy disk"
    row(f"{what}, against git with workers", t["enter"], t["workers"], 1.15)
    row(f"{what}, from a new pool", t["pool"], t["add"], 0.1)


def small(rounds):
    repo = generate(100)
    baseline = [
        ("python", f"{sys.executable} -c 'import click, sh, filelock'"),
        ("floor of enter", f"{FLOOR} register count fill"),
        ("floor of exit", f"{FLOOR} remove"),
        CLEAR_FLOOR,
        ("floor of run", f"{FLOOR} register count fill command remove"),
        CLEAR_FLOOR,
    ]
    t = measure(repo, rounds * 8, [ENTER, EXIT, RUN], baseline)
    limits = {"enter": ("enter", 1.3), "exit": ("rm", 1.3), "run": ("run -- true", 1.9)}
    for step, (line, most) in limits.items():
        row(f"`{line}`, 100 files", t[step], t["python"], most)
        row("its floor", t[f"floor of {step}"], t["python"])

    sh(repo, "git agentwt enter stays")
    event = '{"hook_event_name": "PostToolUse", "tool_name": "Read"}'
    quick = {
        "`path`": "git agentwt path stays",
        "`switch` to a worktree": "git agentwt switch stays",
        "completion of names": "git-agentwt __complete merge st",
        "a client's hook, with no snapshot to take": (
            f"cd .agentwt/stays; echo '{event}' | {{ {hooks.COMMAND}; }}"
        ),
        "`-h`": "git agentwt -h",
    }
    baseline = [("python", f"{sys.executable} -c 'import click'")]
    t = measure(repo, rounds * 8, quick.items(), baseline)
    for what in quick:
        row(what, t[what], t["python"], 1.4)

    sh(repo, "git agentwt install hooks")
    without = "git -c core.hooksPath=/dev/null checkout main"
    t = measure(repo, rounds * 8, [("with", "git checkout main")], [("without", without)])
    row("`git checkout` with our hook, nothing due", t["with"], t["without"], "10")


def crowded(rounds):
    empty, full = generate(100), generate(100)
    sh(full, "seq 200 | xargs -P 2 -n 1 git agentwt enter")
    steps = [
        ((verb, repo), f"cd {repo}; {script}")
        for verb, script in (ENTER, EXIT)
        for repo in (empty, full)
    ]
    t = measure(empty, rounds * 3, steps)
    for verb, what in (("enter", "`enter`"), ("exit", "`rm`")):
        row(f"{what} beside 200 worktrees, against none", t[verb, full], t[verb, empty], 1.3)


def tenfold(rounds):
    usual, huge = (measure(generate(files, 100), 1, [ENTER, EXIT]) for files in (50_000, 500_000))
    for verb, what in (("enter", "`enter`"), ("exit", "`rm`")):
        row(
            f"{what}, 500,000 small files against 50,000 ({usual[verb].megabytes:.0f} MB)",
            huge[verb],
            usual[verb],
            10,
        )

    def with_modules(files):
        fill = f"for n in $(seq {files // 100}); do mkdir -p $n; (cd $n; touch $(seq 100)); done"
        return measure(
            generate(100),
            1,
            [ENTER[1], f"cd .agentwt/w; mkdir node_modules; cd node_modules; {fill}", EXIT],
        )

    usual, huge = with_modules(30_000)["exit"], with_modules(300_000)["exit"]
    row(
        f"`rm`, `node_modules` of 300,000 against 30,000 ({usual.megabytes:.0f} MB)",
        huge,
        usual,
        10,
    )


def main():
    parts = {
        part.__name__: part
        for part in (
            landing,
            test_runs,
            beside_mergetrain,
            listing,
            early_warning,
            small,
            large,
            unfavourable,
            crowded,
            many,
            removed,
            queued,
            working_off,
            timelines,
            dependencies,
            tenfold,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", help=f"{', '.join(parts)}; all but tenfold by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", metavar="BIN", help="only compare with the release in BIN")
    given = parser.parse_args()
    if unknown := set(given.part) - parts.keys():
        parser.error(f"no such part: {unknown.pop()}")

    home = os.path.realpath(tempfile.mkdtemp(prefix="agentwt-bench-"))
    Path(home, ".gitconfig").write_text(
        "[user]\nname=B\nemail=b@example.com\n[init]\ndefaultBranch=main\n[gc]\nauto=0\n"
    )
    for name in [
        name for name in os.environ if name.startswith(("GIT_", "AGENTWT_", "XDG_", "PYTHON"))
    ]:
        del os.environ[name]
    os.environ.update(
        HOME=home,
        GIT_CONFIG_NOSYSTEM="1",
        PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
    )
    git = subprocess.check_output(["git", "version"], text=True).strip()
    print(
        f"{git}, Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores\n"
    )
    print(HEADER)
    try:
        if given.against:
            return against(given.against, given.rounds)
        for name in given.part or list(parts)[:-1]:
            parts[name](given.rounds)
    finally:
        quiet()
        shutil.rmtree(home)


if __name__ == "__main__":
    main()
