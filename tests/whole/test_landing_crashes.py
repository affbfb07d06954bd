"""A kill at every step of a command that writes in a checkout, and a disk that fills at every point.

`make stress` runs the whole sweeps, and `make test` a sample of each."""

import os
import shutil
import signal
from typing import NamedTuple

import pytest

from tests.forked import Forked
from tests.landing.oracle import attempt, state
from tests.scratch import BUMP, SUBMODULE, eventually, git_shim, picture, started_here
from tests.whole.test_crashes import on_disk, takes

WORK = """
commit kit/new.txt committed
echo staged >a.txt; git add a.txt; echo later >a.txt
rm -r src; echo folder no more >src; ln -s a.txt link; echo secret >.env
"""
USERS_EDITS = "echo staged >b.txt; git add b.txt; echo later >b.txt; echo mine >notes"
NEWS = "git mv b.txt moved.txt; commit docs/news.txt news"


class Scene(NamedTuple):
    users_script: str
    command: str
    status: int = 0
    earlier_command: str | None = None


SCENES = {
    "merge": Scene(f"commit c.txt c; {USERS_EDITS}", "merge w"),
    "squash": Scene(f"commit c.txt c; {USERS_EDITS}", "merge w --squash"),
    "apply": Scene(USERS_EDITS, "apply w"),
    "sync": Scene(NEWS, "sync w"),
    "sync with a conflict": Scene(f"{NEWS}; commit a.txt mine", "sync w", status=4),
    "commit": Scene("", "commit w -m Work"),
    "rewind": Scene("", "rewind w:0"),
    "undo of a merge": Scene(f"commit c.txt c; {USERS_EDITS}", "undo w", earlier_command="merge w"),
    "undo of a sync": Scene(f"{NEWS}; commit a.txt mine", "undo w", earlier_command="sync w"),
}


@pytest.fixture(autouse=True)
def same_commits_in_each_take(home, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "1700000000 +0000")


class Sweep:
    """A scene, with what an undisturbed run of it starts from and ends with."""

    def __init__(self, repo, scene):
        self.repo = repo
        self.scene = scene
        repo.enter("w", WORK)
        repo.sh(scene.users_script)
        if scene.earlier_command:
            repo.wt(scene.earlier_command, status=None)
        repo.settle()
        self.before = state(repo)
        saved = self.save()
        repo.wt(scene.command, status=scene.status)
        self.after = state(repo)
        self.go_back_to(saved)

    def assert_recovers(self):
        """The next command settles it. After that it can be undone, or else run again."""
        repo = self.repo
        assert "warning" not in repo.wt("list").err
        assert not [*repo.state.glob("underway/*")]
        repo.git("fsck", "--connectivity-only")
        found = state(repo)
        if found == self.after:
            repo.wt("undo", repo.json("undo --list")["operations"][0]["id"])
            assert state(repo) == self.before
            return
        if found != self.before:
            self.assert_only_the_trash_is_left(found)
        repo.wt(self.scene.command, status=self.scene.status)
        assert state(repo) == self.after

    def assert_only_the_trash_is_left(self, found):
        """The work has landed, and its worktree is still there, or back already."""
        gone, there = sorted([self.before, self.after], key=len)
        assert "w: files" not in gone, found
        assert found["w: files"] == there["w: files"]
        for part in ("repo: files", "repo: index", "repo: HEAD"):
            assert found[part] == gone[part]

    def assert_edits_survive(self):
        """The user saves every file that there is, before the next command."""
        saved = {}
        for top in (self.repo.path, self.repo.folder()):
            for path in (top / name for name in ("a.txt", "src", "kit/new.txt", "moved.txt")):
                if path.is_file():
                    saved[path] = path.read_text() + "saved meanwhile\n"
                    path.write_text(saved[path])
        self.repo.wt("list")
        assert {path: path.read_text() for path in saved} == saved

    def save(self):
        return shutil.copytree(self.repo.path, self.repo.home / "aside", symlinks=True)

    def go_back_to(self, saved):
        self.repo.settle()
        shutil.rmtree(self.repo.path)
        shutil.move(saved, self.repo.path)


def recover_from_kills(repo, scene, stride):
    """Kills the scene's command at every `stride`th step. Returns how many states that left."""
    sweep = Sweep(repo, SCENES[scene])
    seen = []
    for step in takes(repo, repo.home / "saved", stride):
        if repo.wt(sweep.scene.command, status=None, kill_at=step).status != -signal.SIGKILL:
            break
        indexes = [attempt(top, "ls-files", "--stage") for top in (repo.path, repo.folder())]
        if (left := [on_disk(repo), indexes]) not in seen:
            print("killed at step", step)
            seen.append(left)
            as_killed = sweep.save()
            sweep.assert_edits_survive()
            sweep.go_back_to(as_killed)
            sweep.assert_recovers()
    return len(seen)


@pytest.mark.stress
@pytest.mark.parametrize("scene", SCENES)
def test_a_kill_at_every_step(repo, scene):
    assert recover_from_kills(repo, scene, stride=1) > 3


@pytest.mark.parametrize("scene", ["merge", "sync with a conflict"])
def test_a_kill_at_some_steps(repo, scene):
    assert recover_from_kills(repo, scene, stride=37) > 1


def recover_from_killed_lands(repo, stride, is_remembered):
    """Kills a `land` of three, a culprit among them. Returns the tips that this left main at.

    If the verdicts are remembered, all its steps are those of planning and publishing.
    """
    for name, script in {"w": "commit one one", "bad": "touch bad", "last": "touch two"}.items():
        repo.agent(script, f"--name {name}")
    repo.sh(USERS_EDITS)
    command = "land w bad last --test 'test ! -e bad && git rev-parse HEAD^{tree} >>~/passed'"
    if is_remembered:
        repo.wt(command, "--dry-run", status=4)
    start = repo.git("rev-parse", "main")
    before = state(repo)
    tips = set()
    for step in takes(repo, repo.home / "saved", stride):
        if repo.wt(command, status=None, kill_at=step).status != -signal.SIGKILL:
            break
        print("killed at step", step)
        tip, tree = repo.git("rev-parse", "main", "main^{tree}").split()
        tips.add(tip)
        assert tip == start or tree in (repo.home / "passed").read_text()
        assert "warning" not in repo.wt("gc").err
        assert repo.git("rev-parse", "main") == tip
        if tip != start:
            repo.wt("undo")
        assert state(repo) == before
    return tips


@pytest.mark.stress
@pytest.mark.parametrize(("stride", "is_remembered"), [(3, True), (23, False)])
def test_a_kill_all_through_a_land(repo, stride, is_remembered):
    assert len(recover_from_killed_lands(repo, stride, is_remembered)) == 2


def test_a_kill_at_some_steps_of_a_land(repo):
    assert recover_from_killed_lands(repo, stride=47, is_remembered=True)


@pytest.mark.parametrize("sent", ["KILL", "INT"])
def test_a_commit_that_git_finished_is_rolled_back_with_its_merge(repo, sent):
    repo.enter("w", WORK)
    before = state(repo)
    stopping = f'case "$*" in *" commit "*) "$REAL" "$@"; kill -{sent} $PPID; exit; esac'
    repo.wt("merge w", status=None, env=git_shim(repo, stopping))
    eventually(lambda: not started_here())
    assert repo.json("undo --list")["operations"] == []
    assert state(repo) == before


def test_a_commit_of_the_users_after_a_kill_stays(repo):
    folder = repo.enter("w", WORK)
    stopping = 'case "$*" in *" commit "*) kill -KILL $PPID; exit; esac'
    repo.wt("merge w", status=-signal.SIGKILL, env=git_shim(repo, stopping))
    eventually(lambda: not started_here())
    repo.git("commit", "-qm", "Mine", cwd=folder)
    committed = state(repo)
    repo.wt("list")
    assert state(repo) == committed


def recover_from_full_disks(home, mount, scene, stride):
    """Runs the scene's command with `stride` more free pages each time. Returns how many were enough."""
    disk = mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", home / "disk")
    repo = Forked.create(disk / "repo")
    sweep = Sweep(repo, SCENES[scene])
    for pages in takes(repo, home / "saved", stride):
        free = os.statvfs(disk)
        (disk / "filler").write_bytes(b"x" * free.f_frsize * (free.f_bavail - pages))
        reply = repo.wt(sweep.scene.command, status=None)
        repo.settle()
        (disk / "filler").unlink()
        print(pages, "pages free:", reply)
        had_room = reply.status == sweep.scene.status and state(repo) == sweep.after
        sweep.assert_recovers()
        if had_room:
            break
    return pages


@pytest.mark.stress
@pytest.mark.parametrize("scene", SCENES)
def test_a_disk_that_fills_at_every_point(home, mount, scene):
    assert recover_from_full_disks(home, mount, scene, stride=1) > 0


def test_a_disk_that_fills_at_some_points(home, mount):
    assert recover_from_full_disks(home, mount, "apply", stride=7) > 0


@pytest.mark.parametrize("command", ["sync w", "undo", "rewind w:1"])
def test_a_command_that_is_killed_before_its_submodules_follow_is_finished(repo, command):
    repo.sh(SUBMODULE)
    folder = repo.enter("w", "echo work >new")
    repo.sh(BUMP)
    repo.wt("snapshot w")
    if command != "sync w":
        repo.wt("sync w")
    env = git_shim(repo, 'case "$*" in *" --detach "*) kill -9 "$(cat ~/pid)"; exit 1; esac')
    script = f"echo $$ >~/pid; exec git-agentwt {command}"
    repo.run("sh", "-c", script, env=env, status=-signal.SIGKILL)
    eventually(lambda: not started_here())
    repo.wt("list")
    assert repo.git("status", "--porcelain", "lib", cwd=folder) == ""
    before = picture(folder)
    shutil.rmtree(folder)
    repo.wt("restore w")
    assert picture(folder) == before
