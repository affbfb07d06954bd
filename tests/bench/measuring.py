"""How the benchmark makes repositories, times commands and prints its rows."""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.scratch import eventually, started_here

FLOOR = f"{sys.executable} -P {Path(__file__).with_name('floor.py')}"
CLEAR_FLOOR = "rm -rf ../floor.trash; git worktree prune"
AS_SPARE = "mv ../plain ../spare; mv .git/worktrees/plain/index ../spare.index; git worktree prune"
"""Turns the worktree `../plain` into what the floor claims."""
HEADER = """| what | ours | baseline | ratio | at most | peak memory | background |
|---|--:|--:|--:|--:|--:|--:|"""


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


def timed(repo, script, flush):
    """The peak is that of the largest single process, git included."""
    quiet()
    if flush:
        os.sync()
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    process = subprocess.Popen(["sh", "-ec", script], cwd=repo, **silent)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"failed in {repo}: {script}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(seconds, megabytes, quiet())


def generate(files, size=5000, to_a_folder=50):
    """Text files in one packed commit."""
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
                f"M 644 inline p{n // 2500}/d{n // to_a_folder}/f{n}.txt\ndata {len(text)}\n{text}\n"
            )
    sh(repo, "git reset -q --hard; sleep 1; git status")
    return repo


def measure(repo, rounds, steps, baseline=(), flush=True):
    """Plays the steps and the baseline's, again and again. A pair is timed, under its name."""
    timings = defaultdict(list)
    for step in [*steps, *baseline] * rounds:
        if isinstance(step, str):
            quiet()
            sh(repo, step)
        else:
            timings[step[0]].append(timed(repo, step[1], flush))
    return {name: summary(each) for name, each in timings.items()}


def summary(timings):
    return Timing(
        lower_quartile(t.seconds for t in timings),
        max(t.megabytes for t in timings),
        statistics.median(t.background for t in timings),
    )


def lower_quartile(times):
    """A shared machine only ever adds time, often to half of the rounds."""
    ordered = sorted(times)
    return ordered[len(ordered) // 4]


def row(what, ours, baseline, most=None):
    """`most` is a ratio, or a string of milliseconds that may be added."""
    if isinstance(most, str):
        value, limit = (ours.seconds - baseline.seconds) * 1000, float(most)
        shown = [f"{value:+.0f} ms", f"+{most} ms"]
    else:
        value, limit = ours.seconds / baseline.seconds, most
        shown = [f"{value:.3g}×", f"{most:g}×" if most else ""]
    if limit and value > limit:
        shown[1] += " (missed)"
    cells = [
        what,
        f"{ours.seconds * 1000:,.0f} ms",
        f"{baseline.seconds * 1000:,.0f} ms",
        *shown,
        f"{ours.megabytes:.0f} MB",
        f"{ours.background:.1f} s",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(what, value, most, unit):
    missed = " (missed)" if most is not None and value > most else ""
    limit = "" if most is None else f"{most:g} {unit}"
    print(f"| {what} | {value:.3g} {unit} | {limit}{missed} |", flush=True)


def usage_of(pattern):
    """The CPU seconds so far, with its children's, and the megabytes of our one process like that."""
    (pid,) = [
        pid
        for pid, line in started_here().items()
        if re.search(pattern, line) and b"python" in line
    ]
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20
