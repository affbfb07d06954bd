"""Commands at ten times the usual number of worktrees, snapshots and operations."""

import json
import shutil
import sys
import time

from git_agent_wt.timeline.log import Log
from tests.bench.measuring import figure, generate, measure, row, sh, usage_of

WORK = "for w in .agentwt/*; do cd $w; echo $w >>p0/d0/f0.txt; git commit -qam work; echo x >new; cd ../..; done"
MOVE_ON = "echo x >>p0/d1/f50.txt; git commit -qam moved; sleep 1"
DROP_CACHE = f"""{sys.executable} -c 'import sqlite3
sqlite3.connect(".git/agentwt/facts.db", isolation_level=None).execute("DELETE FROM notes")'"""


def with_worktrees(number, files=100):
    """Each has a commit and an untracked file, and the target has moved on."""
    repo = generate(files)
    sh(repo, f"seq {number} | xargs -P 2 -n 1 git agentwt enter; {WORK}; {MOVE_ON}")
    return repo


def with_snapshots(number):
    """Two real snapshots, repeated in turn."""
    repo = with_worktrees(1)
    sh(repo, "git agentwt snapshot 1; echo y >.agentwt/1/new; git agentwt snapshot 1")
    log = Log(next(repo.glob(".git/agentwt/timelines/*/log")))
    real = [log.snapshot(2), log.snapshot(1)]
    repeated = ((n, real[n % 2]) for n in range(1, number + 1))
    log.replace(each._replace(record=each.record._replace(number=n)) for n, each in repeated)
    return repo


def with_operations(number):
    """One real commit, repeated under other ids."""
    repo = with_worktrees(1)
    sh(repo, "git agentwt commit 1 -m work")
    (real,) = repo.glob(".git/agentwt/journal/*")
    entry = json.loads((real / "operation.json").read_text())
    for n in range(1, number):
        copy = shutil.copytree(real, real.with_name(f"{n:08x}"))
        earlier = {**entry, "id": copy.name, "time": entry["time"] - n}
        (copy / "operation.json").write_text(json.dumps(earlier))
    return repo


def idle_dashboard(repo):
    """Linux only. It runs in tmux, and its git's time counts too."""
    tmux = "tmux -f /dev/null -S ~/tmux"
    sh(repo, f"{tmux} new-session -d -x 160 -y 50 'exec git-agentwt ui'")
    time.sleep(15)
    before, _ = usage_of(b"git-agentwt ui $")
    time.sleep(60)
    after, megabytes = usage_of(b"git-agentwt ui $")
    sh(repo, f"{tmux} send-keys q")
    figure("`ui` with 20 idle worktrees, of a core", (after - before) / 60 * 100, 5, "%")
    figure("its memory", megabytes, None, "MB")


def listing(rounds):
    moved = ["git agentwt list", MOVE_ON, ("list", "git agentwt list")]
    loop = "for w in .agentwt/*; do git -C $w status; done"
    t = measure(with_worktrees(16), rounds * 2, moved, [("loop", loop)])
    row("`list`, 16 worktrees, after a commit on main", t["list"], t["loop"])

    repo = with_worktrees(20, files=5000)
    sh(repo, loop)
    steps = [DROP_CACHE, ("cold", "git agentwt list"), ("list", "git agentwt list")]
    t = measure(repo, rounds * 4, steps, [("loop", loop)])
    row("`list`, 20 worktrees of 5,000 files", t["list"], t["loop"], 1.5)
    row("the same with no cache", t["cold"], t["loop"])
    idle_dashboard(repo)


def removed(rounds):
    """Every removed worktree has really run a command, and left a file in the trash."""
    none, full = generate(10), generate(10)
    batch = "git agentwt fanout -n 50 -j 2 --group g$n -- touch made; git agentwt rm -f --group g$n"
    sh(full, f"for n in $(seq 28); do {batch}; done")
    for repo in (none, full):
        sh(repo, "git agentwt run --name w -- touch made; sleep 2; git agentwt list")
    lines = ("list", "logs w")
    steps = [
        ((line, repo), f"cd {repo}; git agentwt {line}") for line in lines for repo in (none, full)
    ]
    t = measure(none, rounds * 5, steps)
    for line in lines:
        what = f"`{line.split()[0]}` beside 1,400 removed worktrees, against none"
        row(what, t[line, full], t[line, none], 1.2)


def many(rounds):
    kinds = [
        (with_worktrees, 20, "worktrees", ["list", "switch 1", "merge 1 --dry-run"]),
        (with_snapshots, 1000, "snapshots", ["timeline 1", "snapshot 1", "rewind 1:1 --dry-run"]),
        (with_operations, 1000, "operations", ["undo --list", "undo --dry-run", "gc"]),
    ]
    for make, usual, what, lines in kinds:
        steps = [(line, f"git agentwt {line}") for line in lines]
        if "list" in lines:  # fills its cache
            steps.insert(0, "git agentwt list")
        few, more = (measure(make(number), max(rounds, 3), steps) for number in (usual, usual * 10))
        for line in lines:
            name = line.replace(" 1:1", "").replace(" 1", "")
            row(f"`{name}`, {usual * 10:,} {what} against {usual:,}", more[line], few[line], 10)
