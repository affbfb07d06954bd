"""What queued tasks cost while they wait, and how soon one starts when its turn has come."""

import os
import re
import time
from pathlib import Path

from tests.bench.measuring import figure, generate, quiet, sh
from tests.scratch import eventually, executable
from tests.supervisors import supervisors

TASKS = int(os.environ.get("BENCH_QUEUED", 100))
IDLE_SECONDS = 10
AGENT = """date +%s.%N >>~/starts
until [ -e ~/go ]; do sleep 0.2; done
touch made; date +%s.%N >>~/ends"""


def cpu_seconds(pids):
    """From the scheduler, since each uses less than the clock ticks of `stat` can show."""
    threads = [each for pid in pids for each in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def megabytes(pids):
    """Each shared page is counted once."""
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    return sum(int(re.search(r"Pss: +(\d+)", text)[1]) for text in texts) / 1024


def times(name):
    return list(map(float, (Path.home() / name).read_text().split()))


def all_waiting(repo):
    logs = repo.glob(".git/agentwt/logs/*")
    return sum("queued: waiting" in log.read_text() for log in logs) == TASKS


def waiting(what, options):
    """A repository whose one slot is taken, with the tasks queued."""
    repo = generate(100)
    agent = executable(Path.home() / "agent", AGENT)
    sh(repo, "rm -f ~/go ~/starts ~/ends; git config agentwt.jobs 1")
    sh(repo, f"git config agentwt.own.command {agent}; git config agentwt.agent own")
    sh(repo, "git agentwt ask --detach --name first go")
    sh(repo, f"seq -f 'task %03g' {TASKS} | git agentwt ask --tasks - --group g --detach {options}")
    eventually(lambda: all_waiting(repo), 600)
    pids = supervisors(" dispatch ")
    before = cpu_seconds(pids)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(pids) - before) / IDLE_SECONDS * 100
    figure(f"{TASKS} tasks that wait for {what}: share of a core", share, 5, "%")
    figure("their memory", megabytes(pids), None, "MB")
    return repo


def queued(rounds):
    repo = waiting("a slot", "")
    sh(repo, "echo new >new; git add new; git commit -m new; touch ~/go")
    eventually(lambda: len(times("starts")) > rounds)
    delays = [start - end for end, start in zip(times("ends"), times("starts")[1:], strict=False)]
    figure("from one agent's end to the next one's start, at worst", max(delays), 1, "s")
    sh(repo, "git agentwt stop --group g")
    quiet()
    repo = waiting("a landing", "--after first")
    sh(repo, "git agentwt stop --group g; git agentwt stop first")
    sh(repo, "touch ~/go; git agentwt run --name other -- touch made")
    sh(repo, "git agentwt ask --detach --name next --after other go")
    time.sleep(2)
    sh(repo, "git agentwt merge other; date +%s.%N >~/merged; git agentwt wait next")
    figure(
        "from a merge's end to the start of what waited for it",
        times("starts")[-1] - times("merged")[0],
        1,
        "s",
    )
    quiet()
