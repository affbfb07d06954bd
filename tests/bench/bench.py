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
from tests.bench.landing import early_warning, landing
from tests.bench.many import listing, many
from tests.bench.measuring import generate, measure, quiet, row, sh
from tests.bench.queued import queued
from tests.bench.timelines import timelines

ADD, REMOVE = (
    "git worktree add -b plain ../plain",
    "git worktree remove ../plain; git branch -d plain",
)
ENTER, EXIT = ("enter", "git agentwt enter w"), ("exit", "git agentwt rm w")
# Both kinds of worktree are used once before they are removed, so that neither has a racy index.
USE = "sleep 1; git -C {} status"


def large(rounds):
    repo = generate(50_000)
    steps = [
        ENTER,
        USE.format(".agentwt/w"),
        EXIT,
        ("add", ADD),
        USE.format("../plain"),
        ("remove", REMOVE),
    ]
    t = measure(repo, rounds, steps)
    row("`enter`, 50,000 files", t["enter"], t["add"], 0.65)
    row("`rm`, 50,000 files", t["exit"], t["remove"], 0.5)

    sh(repo, "git agentwt pool --size 1")
    advance = "for n in 1 2 3; do for f in p0/d$n/f*0.txt; do echo x >>$f; done; git commit -qam more; done"
    steps = [
        advance,
        ENTER,
        EXIT[1],
        ("add", ADD),
        REMOVE,
        advance,
        ("run", "git agentwt run -- true"),
    ]
    t = measure(repo, rounds, [*steps, ("cycle", f"{ADD}; git -C ../plain status; {REMOVE}")])
    row("`enter` from the pool, 50,000 files", t["enter"], t["add"], 0.1)
    row("`run -- true` from the pool, 50,000 files", t["run"], t["cycle"], 0.25)


def unfavourable(rounds):
    """More folders, a pool that was made a moment ago, and a disk that has just been busy."""
    repo = generate(50_000, to_a_folder=15)
    again = f"{EXIT[1]}; git agentwt gc"
    steps = [ENTER, again, ("add", ADD), REMOVE]
    t = measure(repo, rounds, steps, flush=False)
    row("`enter`, 15 files to a folder, just after a removal", t["enter"], t["add"], 0.65)
    steps = ["git agentwt pool --size 1", ENTER, f"{again}; git agentwt pool --size 0", *steps[2:]]
    t = measure(repo, rounds, steps, flush=False)
    row("the same from a new pool", t["enter"], t["add"], 0.1)


def small(rounds):
    repo = generate(100)
    imports = ("python", f"{sys.executable} -c 'import click, sh, filelock'")
    t = measure(repo, rounds * 5, [ENTER, imports, EXIT, ("run", "git agentwt run -- true")])
    row("`enter`, 100 files", t["enter"], t["python"], 1.3)
    row("`rm`, 100 files", t["exit"], t["python"], 1.3)
    row("`run -- true`, 100 files", t["run"], t["python"], 1.9)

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
    t = measure(
        repo, rounds * 8, [*quick.items(), ("python", f"{sys.executable} -c 'import click'")]
    )
    for what in quick:
        row(what, t[what], t["python"], 1.4)

    sh(repo, "git agentwt install hooks")
    without = "git -c core.hooksPath=/dev/null checkout main"
    t = measure(repo, rounds * 8, [("with", "git checkout main"), ("without", without)])
    row("`git checkout` with our hook, nothing due", t["with"], t["without"], "10")


def crowded(rounds):
    empty, full = generate(100), generate(100)
    sh(full, "seq 200 | xargs -P 2 -n 1 git agentwt enter")
    steps = [
        ((verb, repo), f"cd {repo}; {script}")
        for verb, script in (ENTER, EXIT)
        for repo in (empty, full)
    ]
    t = measure(empty, rounds * 4, steps)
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
            large,
            unfavourable,
            listing,
            small,
            crowded,
            many,
            landing,
            early_warning,
            queued,
            timelines,
            dependencies,
            tenfold,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="*", help=f"{', '.join(parts)}; all but tenfold by default")
    parser.add_argument("--rounds", type=int, default=5)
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
    print(
        "| what | ours | baseline | ratio | at most | peak memory | background |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    try:
        for name in given.part or list(parts)[:-1]:
            parts[name](given.rounds)
    finally:
        quiet()
        shutil.rmtree(home)


if __name__ == "__main__":
    main()
