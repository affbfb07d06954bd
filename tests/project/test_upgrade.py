"""What release 1.0.0 started must finish, even if the tool is upgraded meanwhile."""

import fcntl
import json
import shutil
import subprocess
import sys

import pytest

from tests.forked import Forked
from tests.project.test_stored_state import unpack
from tests.scratch import PATIENCE, PROJECT, UNTIL_GO, eventually, require

RELEASE = "1a7f23d"

# How the release starts a detached process. The repository and the task follow.
BACKGROUND = [sys.executable, "-P", "-m", "git_agent_wt.cli.background"]

# What it tells the supervisor of `run --detach`, and of an attempt in `fanout --detach -j 1`.
RUN_ORDERS = """{"record": "detached", "lease": LEASE,
"options": {"test": null, "timeout": null, "on_failure": "clean", "keep": false, "confine": false},
"reused": true, "slots": [], "after": null, "stays_owned": false}"""
FANOUT_ORDERS = """{"record": "detached", "lease": LEASE,
"options": {"test": "test -e absent", "timeout": 600.0, "on_failure": "keep", "keep": false, "confine": false},
"reused": false, "slots": ["slot-0123456789ab-0"], "after": "upper", "stays_owned": false}"""


@pytest.mark.slow
def test_the_chores_are_done_under_their_old_names(repo):
    repo.agent("commit landed.txt landed", "--name landed")
    repo.git("merge", "-q", "worktree-landed")
    repo.enter("fresh")
    index = repo.admin("fresh") / "index"
    repo.sh("touch -t 200001010000 a.txt", cwd=repo.folder("fresh"))
    unsettled = index.read_bytes()
    repo.git("config", "agentwt.poolSize", "1")

    assert (
        repo.run(
            *BACKGROUND, repo.path, "chores", "shrink", "gc", "settle:fresh", "refill", cwd="/"
        ).err
        == ""
    )
    assert index.read_bytes() != unsettled
    assert repo.states() == {"fresh": "active"}
    assert repo.json("pool")["ready"] == 1


def test_the_trash_is_shrunk_under_the_old_name(repo):
    """Apart from the other chores, since `gc` shrinks it too."""
    repo.enter("w", "echo work >new.txt")
    repo.wt("rm w --force")
    [unchanged] = repo.state.glob("trash/*/tree/a.txt")
    assert repo.run(*BACKGROUND, repo.path, "chores", "shrink", cwd="/").err == ""
    assert not unchanged.exists()


@pytest.mark.parametrize(
    ("orders", "ending", "exit_code"),
    [(RUN_ORDERS, "succeeded", 0), (FANOUT_ORDERS, "test-failed", 4)],
    ids=["run", "fanout"],
)
@pytest.mark.slow
def test_a_supervisor_follows_the_old_orders(home, orders, ending, exit_code):
    old = Forked(unpack("state-1.0.0.tar.gz", home))
    # The record, as the release leaves it for a supervisor.
    path = old.state / "records/detached.json"
    record = json.loads(path.read_text())
    record.update(
        state="running", run="0123456789ab", command=["sh", "-c", "echo again | tee again.txt"]
    )
    record.update(
        started=None,
        seconds=None,
        exit_code=None,
        ending=None,
        changes=None,
        warnings=None,
        test=None,
    )
    path.write_text(json.dumps(record))

    with (old.state / "locks/run-0123456789ab").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        argv = [*BACKGROUND, old.path, "supervise", orders.replace("LEASE", str(lease.fileno()))]
        done = subprocess.run(
            argv, cwd="/", pass_fds=[lease.fileno()], capture_output=True, timeout=PATIENCE
        )
    assert (done.returncode, done.stdout) == (0, b"again\n"), done.stderr

    [run] = old.json("wait detached")["runs"]
    assert (run["outcome"], run["ending"], run["exit_code"]) == ("preserved", ending, exit_code)
    assert (old.folder("detached") / "again.txt").read_text() == "again\n"


class Installation:
    """A folder on PYTHONPATH that holds the release, until it is upgraded in place as pip would."""

    def __init__(self, repo):
        require("git", "-C", PROJECT, "cat-file", "-e", f"{RELEASE}^{{commit}}")
        self.repo = repo
        self.package = repo.home / "site" / "git_agent_wt"
        source = repo.home / "release"
        source.mkdir()
        repo.git("archive", "--output", source / "release.tar", RELEASE, cwd=PROJECT)
        repo.run("tar", "-xf", "release.tar", cwd=source)
        self.install(source)

    def install(self, source):
        shutil.copytree(
            source / "git_agent_wt", self.package, ignore=shutil.ignore_patterns("__pycache__")
        )
        for data in ("hooks", "man"):
            shutil.copytree(source / data, self.package / data)

    def upgrade(self):
        shutil.rmtree(self.package)
        self.install(PROJECT)

    def wt(self, *args):
        environment = {"PYTHONPATH": str(self.package.parent)}
        return self.repo.run(sys.executable, "-P", "-m", "git_agent_wt", *args, env=environment)


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("echo work >new.txt", ("preserved", "succeeded", 0)),
        ("echo work >new.txt; exit 7", ("auto-cleaned", "failed", 7)),
        ("true", ("auto-cleaned", "succeeded", 0)),
    ],
    ids=["changed", "failed", "unchanged"],
)
def test_a_detached_run_finishes_across_an_upgrade(repo, script, verdict):
    """The package is replaced while the command runs, and the new version reads the old supervisor's verdict."""
    installation = Installation(repo)
    command = f'touch "$HOME/started"; {UNTIL_GO}; {script}'
    installation.wt("run", "--name", "w", "--detach", "--test", "true", "--", "sh", "-c", command)
    eventually((repo.home / "started").exists)
    assert list(installation.package.glob("cli/__pycache__/background.*")), (
        "the supervisor is not the release's"
    )
    repo.settle()

    installation.upgrade()
    assert repo.states() == {"w": "running"}
    repo.go()
    [run] = repo.json("wait w")["runs"]
    log = repo.wt("logs w").out
    assert (run["outcome"], run["ending"], run["exit_code"]) == verdict, log
    assert log.endswith("]\n") and "Traceback" not in log, log

    if run["trash_id"]:
        repo.wt("restore w")
    assert (repo.folder() / "new.txt").exists() == ("new.txt" in script)


def test_a_spare_of_the_release_is_claimed(repo):
    Installation(repo).wt("pool", "--size", "1")
    [spare] = repo.state.glob("pool/*/tree")
    inode = spare.stat().st_ino
    folder = repo.enter()
    assert folder.stat().st_ino == inode
    assert repo.git("status", "--short", cwd=folder) == ""
