"""What a long backlog costs: to hand over, while it waits, and to work off."""

import time
from pathlib import Path

import psutil

from tests.bench.measuring import figure, generate, quiet, sh
from tests.scratch import eventually, executable
from tests.supervisors import supervisors

IDLE_SECONDS = 10
AGENT = """date +%s.%N >>~/starts
until [ -e ~/go ]; do sleep 0.2; done
touch $AGENTWT_NAME; date +%s.%N >>~/ends"""


def times(name):
    return list(map(float, (Path.home() / name).read_text().split()))


def with_an_agent(jobs):
    repo = generate(100)
    agent = executable(Path.home() / "agent", AGENT)
    sh(repo, f"rm -f ~/go ~/starts ~/ends; git config agentwt.jobs {jobs}")
    sh(repo, f"git config agentwt.own.command {agent}; git config agentwt.agent own")
    sh(repo, "git config agentwt.test true")
    return repo


def asking(tasks, options=""):
    return f"seq -f 'Do part%03g' {tasks} | git agentwt ask --tasks - --group g --detach {options}"


def handing_over(rounds):
    """Timed by hand, since the work that follows must not count."""
    seconds = {1: [], 250: []}
    for tasks in [*seconds] * rounds:
        repo = with_an_agent(jobs=4)
        started = time.perf_counter()
        sh(repo, asking(tasks, "--land"))
        seconds[tasks].append(time.perf_counter() - started)
        sh(repo, "git agentwt stop --all")
        quiet()
    figure("handing over one task", min(seconds[1]), None, "s")
    figure("250 tasks, against one", min(seconds[250]) / min(seconds[1]), 2, "×")


def waiting():
    repo = with_an_agent(jobs=1)
    sh(repo, f"git agentwt ask --detach --name first go; {asking(250)}; sleep 3")
    (pid,) = supervisors(" dispatch ")
    before = sum(psutil.Process(pid).cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    share = (sum(psutil.Process(pid).cpu_times()[:2]) - before) / IDLE_SECONDS * 100
    figure("250 queued tasks: processes", len(supervisors()) - 1, 1, "")
    figure("their share of a core", share, 1, "%")
    figure("their memory", psutil.Process(pid).memory_info().rss / 2**20, 60, "MB")
    sh(repo, "touch ~/go")
    eventually(lambda: len(times("starts")) > 3)
    delays = [start - end for end, start in zip(times("ends"), times("starts")[1:], strict=False)]
    figure("from one agent's end to the next one's start, at worst", max(delays), 1, "s")
    sh(repo, "git agentwt stop --all")
    quiet()


def long_log():
    repo = generate(10)
    sh(
        repo,
        "git agentwt run --name w --detach -- sh -c 'yes | head -c 1000000000'; git agentwt wait w",
    )
    figure(
        "the log of 1 GB of output",
        next(repo.glob(".git/agentwt/logs/*")).stat().st_size / 2**20,
        64,
        "MB",
    )


def queued(rounds):
    handing_over(rounds)
    waiting()
    long_log()


def working_off(rounds):
    """The whole machine's time, as the tasks' processes are nobody's children."""

    def seconds(tasks):
        repo = with_an_agent(jobs=4)
        before = psutil.cpu_times()
        sh(repo, f"touch ~/go; {asking(tasks, '--land')}; git agentwt wait --group g")
        sh(repo, f"test $(ls | grep -c part) = {tasks}")
        quiet()
        after = psutil.cpu_times()
        return sum(
            getattr(after, each) - getattr(before, each) for each in ("user", "nice", "system")
        )

    few = seconds(25)
    figure("processor time to work off and land 25 tasks", few, None, "s")
    figure("250 tasks, against 25", seconds(250) / few, 12, "×")
