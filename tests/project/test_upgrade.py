"""The package is replaced while something of it runs, or has left a spare."""

import shutil
import sys

import pytest

from tests.scratch import PROJECT, UNTIL_GO, eventually

RELEASES = {"1.0": "1a7f23d", "1.1": "ad23391", "1.2": "885887a"}
COMMIT = "echo work >new.txt; git add new.txt; git commit -qm work"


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

    def wt(self, *args, **options):
        environment = {"PYTHONPATH": str(self.package.parent)}
        return self.repo.run(
            sys.executable, "-P", "-m", "git_agent_wt", *args, env=environment, **options
        )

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
