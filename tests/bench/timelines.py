"""What the timeline costs."""

import subprocess
import sys
import time

from tests.bench.measuring import figure, generate, measure, row, sh, usage_of
from tests.scratch import eventually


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
    before, _ = usage_of(b" watch ")
    time.sleep(30)
    after, megabytes = usage_of(b" watch ")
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
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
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
    watching(repo, rounds)
    subprocess.run([sys.executable, "-c", THOUSAND], cwd=repo, check=True)
    blocks = sum(path.lstat().st_blocks for path in repo.glob(".git/agentwt/timelines/**/*"))
    figure("1,000 snapshots of small edits, on disk", blocks * 512 / 2**20, 20, "MB")
    listed = measure(repo, rounds, [("list", "git agentwt timeline w")])["list"]
    figure("`timeline` of those", listed.seconds, 1, "s")
