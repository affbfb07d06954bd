"""The benchmark: whole processes against their baselines, on generated repositories.

The two sides of a row alternate. Between timings, background work finishes and the disk is flushed.
"""

import argparse
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.scratch import eventually, started_here


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    background: float


def sh(repo, script):
    subprocess.run(
        ["sh", "-ec", script],
        cwd=repo,
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def quiet():
    started = time.perf_counter()
    eventually(lambda: not started_here(), 3600)
    return time.perf_counter() - started


def timed(repo, script):
    """The peak is that of the largest single process, git included."""
    quiet()
    os.sync()
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    process = subprocess.Popen(["sh", "-ec", script], cwd=repo, **silent)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"failed in {repo}: {script}")
    return Timing(
        seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), quiet()
    )


def generate(files, size=5000):
    """Text files, 50 to a folder, in one packed commit."""
    repo = Path(tempfile.mkdtemp(prefix=f"{files}-", dir=os.environ["HOME"]))
    sh(repo, "git init -q")
    chance = random.Random(files)
    lines = [" ".join(chance.randbytes(3).hex() for _ in range(7)) for _ in range(5000)]
    with subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=repo, stdin=subprocess.PIPE, text=True
    ) as git:
        git.stdin.write("commit refs/heads/main\ncommitter B <b@example.com> 0 +0000\ndata 0\n")
        git.stdin.write("M 644 inline .gitignore\ndata 14\nnode_modules/\n")
        for n in range(files - 1):
            text = "\n".join([str(n), *chance.choices(lines, k=size // 49)])
            git.stdin.write(
                f"M 644 inline p{n // 2500}/d{n // 50}/f{n}.txt\ndata {len(text)}\n{text}\n"
            )
    sh(repo, "git reset -q --hard; sleep 1; git status")
    return repo


def measure(repo, rounds, steps):
    """Plays the steps in order, again and again. One that is a pair is timed, under its name."""
    timings = defaultdict(list)
    for _ in range(rounds):
        for step in steps:
            if isinstance(step, str):
                quiet()
                sh(repo, step)
            else:
                timings[step[0]].append(timed(repo, step[1]))
    median = statistics.median
    return {
        name: Timing(
            median(t.seconds for t in each),
            max(t.megabytes for t in each),
            median(t.background for t in each),
        )
        for name, each in timings.items()
    }


def row(what, ours, baseline, most):
    """`most` is a ratio, or a string of milliseconds that may be added."""
    if isinstance(most, str):
        value, limit = (ours.seconds - baseline.seconds) * 1000, float(most)
        shown = f"{value:+.0f} ms | +{most} ms"
    else:
        value, limit = ours.seconds / baseline.seconds, most
        shown = f"{value:.3g}× | {most:g}×"
    times = f"{ours.seconds * 1000:,.0f} ms | {baseline.seconds * 1000:,.0f} ms"
    missed = " (missed)" * (value > limit)
    print(
        f"| {what} | {times} | {shown}{missed} | {ours.megabytes:.0f} MB | {ours.background:.1f} s |",
        flush=True,
    )


ADD, REMOVE = (
    "git worktree add -b plain ../plain",
    "git worktree remove ../plain; git branch -d plain",
)
ENTER, EXIT = ("enter", "git agentwt enter w"), ("exit", "git agentwt exit w --remove")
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
    row("`enter`, 50,000 files", t["enter"], t["add"], 0.7)
    row("`exit --remove`, 50,000 files", t["exit"], t["remove"], 0.5)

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
    row("`enter` from the pool, 50,000 files", t["enter"], t["add"], 0.125)
    row("`run -- true` from the pool, 50,000 files", t["run"], t["cycle"], 0.25)


def listing(rounds):
    repo = generate(5000)
    sh(repo, "for n in $(seq 20); do git agentwt enter w$n; done")
    sh(
        repo,
        "for w in .agentwt/*; do cd $w; echo $w >>p0/d0/f0.txt; git commit -qam work; echo x >new; cd ../..; done",
    )
    loop = "for w in .agentwt/*; do git -C $w status --porcelain; git -C $w rev-list --count main..HEAD; done"
    sh(repo, f"sleep 1; {loop}")
    t = measure(repo, rounds * 2, [("list", "git agentwt list"), ("loop", loop)])
    row("`list`, 20 worktrees of 5,000 files", t["list"], t["loop"], 1.5)


def small(rounds):
    repo = generate(100)
    t = measure(
        repo,
        rounds * 5,
        [ENTER, ("python", f"{sys.executable} -c 'import click, sh, filelock'"), EXIT],
    )
    row("`enter`, 100 files", t["enter"], t["python"], 1.6)
    row("`exit --remove`, 100 files", t["exit"], t["python"], 1.6)

    quick = {"`-h`": "git agentwt -h", "`--version`": "git agentwt --version"}
    quick["completion of a command"] = "git-agentwt __complete me"
    t = measure(
        repo, rounds * 8, [*quick.items(), ("python", f"{sys.executable} -c 'import click'")]
    )
    for what in quick:
        row(what, t[what], t["python"], 1.4)

    sh(repo, "git agentwt install hooks; git agentwt enter stays")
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
    for verb, what in (("enter", "`enter`"), ("exit", "`exit --remove`")):
        row(f"{what} beside 200 worktrees, against none", t[verb, full], t[verb, empty], 1.3)


def figure(what, value, most, unit):
    missed = " (missed)" if value > most else ""
    print(f"| {what} | {value:.3g} {unit}{missed} | {most:g} {unit} |", flush=True)


def watcher_usage():
    """The watcher's CPU seconds so far, with its git's, and its resident megabytes."""
    (pid,) = [pid for pid, line in started_here().items() if b" watch " in line]
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def lines_in_timelines(repo):
    return sum(log.read_bytes().count(b"\n") for log in repo.glob(".git/agentwt/timelines/*/log"))


def watching(repo, rounds):
    """Linux only: it reads the watcher's costs from /proc."""
    folder = repo / ".agentwt/w"
    agent = subprocess.Popen(
        ["git", "agentwt", "run", "--name", "w", "--", "sh", "-c", "echo; read -r _; true"],
        cwd=repo,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    agent.stdout.readline()
    time.sleep(15)
    delays = []
    for n in range(rounds * 2):
        seen = lines_in_timelines(repo)
        started = time.perf_counter()
        (folder / f"p0/d0/f{n}.txt").write_text("changed\n")
        eventually(lambda seen=seen: lines_in_timelines(repo) > seen)
        delays.append(time.perf_counter() - started)
        time.sleep(2)
    figure("from a change to its snapshot, slowest", max(delays), 2, "s")
    before, _ = watcher_usage()
    time.sleep(30)
    after, megabytes = watcher_usage()
    figure("watching an idle agent, of a core", (after - before) / 30 * 100, 1, "%")
    figure("watching an idle agent, memory", megabytes, 60, "MB")
    seen = lines_in_timelines(repo)
    fill = "for n in $(seq 100); do mkdir -p $n; (cd $n; touch $(seq 100)); done"
    sh(folder, f"mkdir node_modules; cd node_modules; {fill}; sleep 3")
    figure(
        "snapshots while 10,000 files appear in `node_modules`",
        lines_in_timelines(repo) - seen,
        0,
        "",
    )
    agent.communicate(b"\n")


# In one process, and told the path as a watcher is, since a thousand commands would take too long.
THOUSAND = """
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import snapshots

worktree = Worktree.load(Repo(None, Reporter()), "w")
for n in range(1000):
    path = f"p0/d{n % 200 // 50}/f{n % 200}.txt"
    with (worktree.folder / path).open("a") as file:
        print("edit", n, file=file)
    snapshots.take(worktree, "change", touched={path})
"""


def timelines(rounds):
    small_one, repo = generate(100), generate(50_000)
    sh(repo, "git agentwt pool --size 1")
    for what, place, times in (
        ("100 files", small_one, rounds * 5),
        ("50,000 files", repo, rounds),
    ):
        off = "git -c agentwt.timelineSize=0 agentwt run -- true"
        t = measure(place, times, [("on", "git agentwt run -- true"), ("off", off)])
        row(f"`run -- true`, {what}, against no timeline", t["on"], t["off"], 1.1)
    sh(repo, "git agentwt pool --size 0")
    print("\n| timeline, 50,000 files | measured | at most |\n|---|--:|--:|")
    watching(repo, rounds)
    subprocess.run([sys.executable, "-c", THOUSAND], cwd=repo, check=True)
    blocks = sum(path.lstat().st_blocks for path in repo.glob(".git/agentwt/timelines/**/*"))
    figure("1,000 snapshots of small edits, on disk", blocks * 512 / 2**20, 20, "MB")
    listed = measure(repo, rounds, [("list", "git agentwt timeline w")])["list"]
    figure("`timeline` of those", listed.seconds, 1, "s")


def tenfold(rounds):
    usual, huge = (measure(generate(files, 100), 1, [ENTER, EXIT]) for files in (50_000, 500_000))
    for verb, what in (("enter", "`enter`"), ("exit", "`exit --remove`")):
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
        f"`exit --remove`, `node_modules` of 300,000 against 30,000 ({usual.megabytes:.0f} MB)",
        huge,
        usual,
        10,
    )


def main():
    parts = {part.__name__: part for part in (large, listing, small, crowded, timelines, tenfold)}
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
