"""What a release started must finish, even if the tool is upgraded meanwhile."""

import fcntl
import json
import shutil
import subprocess
import sys

import pytest

from tests.clients.replay import stand_in
from tests.forked import Forked
from tests.project.test_stored_state import unpack
from tests.scratch import PATIENCE, PROJECT, UNTIL_GO, Scratch, eventually

RELEASES = {"1.0": "1a7f23d", "1.1": "ad23391"}

# How a release starts a detached process. The repository and the task follow.
BACKGROUND = [sys.executable, "-P", "-m", "git_agent_wt.cli.background"]

# What 1.0 tells the supervisor of `run --detach`, and of an attempt in `fanout --detach -j 1`.
RUN_ORDERS = """{"record": "detached", "lease": LEASE,
"options": {"test": null, "timeout": null, "on_failure": "clean", "keep": false, "confine": false},
"reused": true, "slots": [], "after": null, "stays_owned": false}"""
FANOUT_ORDERS = """{"record": "detached", "lease": LEASE,
"options": {"test": "test -e absent", "timeout": 600.0, "on_failure": "keep", "keep": false, "confine": false},
"reused": false, "slots": ["slot-0123456789ab-0"], "after": "upper", "stays_owned": false}"""
# What 1.1 tells the supervisor of `run --detach --here`, and of `ask --detach`.
HERE_ORDERS = """{"record": "detached", "lease": LEASE, "options": {"test": null, "timeout": null,
"on_failure": "clean", "keep": false, "confine": false, "here": true}, "reused": true,
"stays_owned": false, "slots": [], "after": null, "subfolder": ".", "question": null}"""
ASK_ORDERS = HERE_ORDERS.replace(
    '"question": null',
    '"question": {"prompt": "", "agent": "own", "model": null, "full_access": false, "on_screen": false}',
)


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
    [
        (RUN_ORDERS, "succeeded", 0),
        (FANOUT_ORDERS, "test-failed", 4),
        (HERE_ORDERS, "succeeded", 0),
        (ASK_ORDERS, "succeeded", 0),
    ],
    ids=["run-1.0", "fanout-1.0", "run-1.1", "ask-1.1"],
)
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
    if orders == ASK_ORDERS:
        record.update(command=["own"])
        old.wt("list")  # which mends the links of the unpacked worktrees
        old.git("config", "agentwt.own.command", "tee again.txt")
        (old.admin("detached") / "agentwt").mkdir(exist_ok=True)
        (old.admin("detached") / "agentwt/prompt").write_text("again\n")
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

    def __init__(self, repo, release=None):
        """With no release, it holds today's source."""
        self.repo = repo
        self.package = repo.home / "site" / "git_agent_wt"
        self.install(self.unpacked(RELEASES[release]) if release else PROJECT)

    def unpacked(self, commit):
        if self.repo.run("git", "cat-file", "-e", commit, cwd=PROJECT, status=None).status:
            pytest.skip(f"this needs the release's commit {commit}, from the project's history")
        source = self.repo.home / "release"
        source.mkdir()
        archive = source / "release.tar"
        self.repo.git(
            "archive", "--output", archive, commit, "git_agent_wt", "hooks", "man", cwd=PROJECT
        )
        self.repo.run("tar", "-xf", archive, cwd=source)
        return source

    def install(self, source):
        bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source / "git_agent_wt", self.package, ignore=bytecode, dirs_exist_ok=True)
        for data in ("hooks", "man"):
            shutil.copytree(source / data, self.package / data)

    def upgrade(self):
        self.package.rename(self.repo.home / "replaced")  # a watcher may be writing bytecode there
        self.install(PROJECT)

    def wt(self, *args):
        environment = {"PYTHONPATH": str(self.package.parent)}
        return self.repo.run(sys.executable, "-P", "-m", "git_agent_wt", *args, env=environment)

    def each(self, *lines):
        """Runs these commands, none of which may warn, and waits for their chores."""
        for line in lines:
            assert "warning" not in (said := self.wt(*line.split()).err), f"{line}: {said}"
        Scratch(self.repo.path).settle()

    def start(self, *args):
        """Starts a detached run named w, and returns once its command has touched ~/started."""
        self.wt(args[0], "--name", "w", "--detach", *args[1:])
        eventually((self.repo.home / "started").exists)
        assert list(self.package.glob("cli/__pycache__/background.*")), "another's supervisor"
        self.repo.settle()


def waiting_to(script):
    return f'touch "$HOME/started"; {UNTIL_GO}; {script}'


def finished(repo):
    """Lets the command go on. Returns the run and its log."""
    assert repo.states()["w"] == "running"
    repo.go()
    [run] = repo.json("wait w")["runs"]
    log = repo.wt("logs w").out
    assert log.endswith("]\n") and "Traceback" not in log, log
    return run, log


WORK = "echo work >new.txt"
COMMIT = f"{WORK}; git add new.txt; git commit -qm work"
# After each of these, release 1.1 first loads another module of the upgrade.
ENDINGS = {
    "changed": (WORK, None, ("preserved", "succeeded", 0)),
    "tested": (WORK, "test -e new.txt", ("preserved", "succeeded", 0)),
    "test-failed": (WORK, "false", ("auto-cleaned", "test-failed", 4)),
    "failed": (f"{COMMIT}; exit 7", None, ("auto-cleaned", "failed", 7)),
    "unchanged": ("true", "true", ("auto-cleaned", "succeeded", 0)),
}


@pytest.mark.parametrize(
    ("release", "ending"),
    [("1.0", "tested"), ("1.0", "failed"), ("1.0", "unchanged")]
    + [("1.1", ending) for ending in ENDINGS],
)
def test_a_detached_run_finishes_across_an_upgrade(repo, release, ending):
    """The package is replaced while the command runs, and the new version reads the verdict."""
    script, test, verdict = ENDINGS[ending]
    installation = Installation(repo, release)
    testing = ["--test", test] if test else []
    installation.start("run", *testing, "--", "sh", "-c", waiting_to(f"echo ran; {script}"))
    installation.upgrade()

    run, log = finished(repo)
    assert (run["outcome"], run["ending"], run["exit_code"]) == verdict, log
    assert log.splitlines().count("ran") == 1
    if run["trash_id"]:
        repo.wt("restore w")
    assert (repo.folder() / "new.txt").exists() == ("new.txt" in script)


def test_a_run_that_deletes_its_folder_finishes_across_an_upgrade(repo):
    installation = Installation(repo, "1.1")
    installation.start("run", "--", "sh", "-c", waiting_to('rm -r "$PWD"'))
    installation.upgrade()

    run, log = finished(repo)
    assert run["ending"] == "succeeded" and "the run's folder is gone" in log, log


@pytest.mark.parametrize("testing", [(), ("--test", "true")], ids=["untested", "tested"])
def test_a_detached_ask_finishes_across_an_upgrade(repo, monkeypatch, testing):
    """Another worktree lands meanwhile, so that the supervisor reads the journal."""
    monkeypatch.setenv("PATH", stand_in(repo, "claude", script=waiting_to(WORK))["PATH"])
    repo.enter("other", "commit other.txt other")
    installation = Installation(repo, "1.1")
    installation.start("ask", "--agent", "claude", *testing, "Add a cache")
    installation.upgrade()
    repo.wt("merge other")

    run, log = finished(repo)
    assert (run["outcome"], run["ending"]) == ("preserved", "succeeded"), log
    assert log.count("I made it.") == 1
    assert [each for each in run["warnings"] if "was denied" in each]


def test_a_supervisor_and_its_watcher_need_no_module_once_the_command_has_started(repo):
    repo.enter("other", "commit other.txt other")
    installation = Installation(repo)
    command = waiting_to(COMMIT)
    installation.start("run", "--test", "false", "--", "sh", "-c", command)

    def write_and_await_snapshot(name):
        before = len(repo.json("timeline w")["snapshots"])
        (repo.folder() / name).write_text(name)
        eventually(lambda: len(repo.json("timeline w")["snapshots"]) > before)

    write_and_await_snapshot("before")
    shutil.rmtree(installation.package)
    write_and_await_snapshot("after")
    repo.wt("merge other")

    run, log = finished(repo)
    assert (run["outcome"], run["ending"]) == ("auto-cleaned", "test-failed"), log


@pytest.mark.parametrize("release", RELEASES)
def test_a_spare_of_a_release_is_claimed(repo, release):
    Installation(repo, release).wt("pool", "--size", "1")
    [spare] = repo.state.glob("pool/*/tree")
    inode = spare.stat().st_ino
    folder = repo.enter()
    assert folder.stat().st_ino == inode
    assert repo.git("status", "--short", cwd=folder) == ""
