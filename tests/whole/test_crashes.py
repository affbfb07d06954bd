"""A kill at every step of a command, and a disk that fills at every point of it.

`make stress` runs the whole sweeps, and `make test` a sample of each."""

import os
import re
import shutil
import signal
import subprocess
from itertools import count

import pytest

from tests.forked import Forked
from tests.scratch import SUBMODULE, UNTIL_GO, eventually, git_shim, kinds, picture, started_here

WORK = "commit c.txt c; echo staged >a.txt; git add a.txt; echo later >a.txt; echo x >new; echo s >.env"
AGENT = "run --name w -- sh -c 'echo x >new; touch ~/ran; exit {}'"


def with_work(repo):
    return repo.checkout(repo.enter("w", WORK))


def trashed(repo):
    work = with_work(repo)
    repo.wt("rm w -f")
    return work


def trashed_whole(repo):
    """A process that holds a file keeps the entry from being shrunk."""
    work = with_work(repo)
    with (
        (repo.folder() / "new").open() as file,
        subprocess.Popen(["sleep", "60"], stdin=file) as holder,
    ):
        repo.wt("rm w -ff")
        repo.settle()
        holder.kill()
    return work


def untouched(repo):
    repo.enter("w")


SCENES = {
    "enter": (lambda repo: None, "enter w"),
    "exit": (with_work, "rm w -f"),
    "exit, untouched": (untouched, "rm w"),
    "a run that succeeds": (lambda repo: None, AGENT.format(0)),
    "a run that fails": (lambda repo: None, AGENT.format(1)),
    "restore": (trashed, "restore w"),
    "shrink": (trashed_whole, "gc"),
}


def takes(repo, saved, stride):
    """Counts from 0 by `stride`, and puts the repository back as it was before each take."""
    repo.settle()
    shutil.copytree(repo.path, saved, symlinks=True)
    for take in count(0, stride):
        yield take
        repo.settle()
        shutil.rmtree(repo.path)
        (repo.home / "ran").unlink(missing_ok=True)
        shutil.copytree(saved, repo.path, symlinks=True)


def on_disk(repo):
    """Every file but git's objects and indexes, without the ids and times that differ from take to take."""
    paths = (path for path in repo.path.rglob("*") if "objects" not in path.parts)
    paths = (path for path in paths if not path.name.startswith("facts.db"))
    rows = map(str, repo.sql("SELECT fields FROM worktrees UNION SELECT fields FROM runs"))
    facts = (
        f"{path} {path.is_file() and path.name != 'index' and path.read_bytes()}" for path in paths
    )
    return sorted(re.sub(r"[0-9a-f.]{8,}|\d+", "", fact) for fact in (*facts, *rows))


def assert_recovers(repo, work):
    assert "warning" not in repo.wt("gc").err
    repo.sh("git worktree list; git fsck --full; git prune")
    ran = (repo.home / "ran").exists()
    if (work or ran) and not repo.folder().exists():
        repo.wt("restore w")
    if work:
        assert repo.checkout(repo.folder()) == work
    elif ran:
        assert (repo.folder() / "new").exists()
    elif repo.folder().exists():
        assert repo.git("status", "-s", cwd=repo.folder()) == ""
    else:
        repo.wt("trash --empty -f")
        assert repo.traces() == []
    if repo.folder().exists():
        assert [path.name for path in repo.path.glob(".agentwt/*")] == ["w"]
        assert not [
            *repo.sql("SELECT id FROM worktrees WHERE intent NOT NULL"),
            *repo.state.glob("trash/*"),
        ]


def recover_from_kills(repo, scene, stride):
    """Kills the scene's command at every `stride`th step. Returns the step that it outran, and the states left."""
    home, (prepare, line) = repo.home, SCENES[scene]
    work = prepare(repo)
    # Until their commands start, the two runs are the same.
    count_from, seen = home / "ran" if "succeeds" in scene else home, []
    for step in takes(repo, home / "saved", stride):
        if (
            repo.wt(line, status=None, kill_at=step, count_from=count_from).status
            != -signal.SIGKILL
        ):
            break
        print("killed at step", step)
        # Most git calls only look, and a kill after one leaves what a kill before it did.
        if (state := on_disk(repo)) not in seen:
            seen.append(state)
            assert_recovers(repo, work)
    return step, seen


@pytest.mark.stress
@pytest.mark.parametrize("scene", SCENES)
def test_a_kill_at_every_step(repo, scene):
    steps, states = recover_from_kills(repo, scene, stride=1)
    assert steps > len(states) > 3


@pytest.mark.parametrize("scene", ["enter", "exit"])
def test_a_kill_at_some_steps(repo, scene):
    _, states = recover_from_kills(repo, scene, stride=5)
    assert len(states) > 1


def recover_from_full_disks(home, mount, scene, stride):
    """Runs the scene's command with `stride` more free pages each time. Returns how many were enough."""
    disk = mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", home / "disk")
    repo, (prepare, line) = Forked.create(disk / "repo"), SCENES[scene]
    work = prepare(repo)
    for pages in takes(repo, home / "saved", stride):
        free = os.statvfs(disk)
        (disk / "filler").write_bytes(b"x" * free.f_frsize * (free.f_bavail - pages))
        reply = repo.wt(line, status=None)
        repo.settle()
        (disk / "filler").unlink()
        print(pages, "pages free:", reply)
        if (disk / "repo/.agentwt/w/new").exists() and not (
            disk / "repo/.agentwt/w/new"
        ).stat().st_size:
            (home / "ran").unlink()
        assert_recovers(repo, work)
        if "space" not in reply.err.lower() and reply.status == ("fails" in scene):
            break
    return pages


@pytest.mark.stress
@pytest.mark.parametrize("scene", ["exit", "a run that fails", "restore", "shrink"])
def test_a_disk_that_fills_at_every_point(home, mount, scene):
    assert recover_from_full_disks(home, mount, scene, stride=1) > 0


def test_a_disk_that_fills_at_some_points(home, mount):
    assert recover_from_full_disks(home, mount, "exit", stride=7) > 0


@pytest.mark.parametrize("damage", [": >$admin/commondir", "printf '%040d\\n' 0 >$admin/HEAD"])
def test_a_half_written_admin_folder_is_cleared(repo, damage):
    killing = f'case "$*" in *"worktree add"*) "$REAL" "$@"; admin=$(echo {repo.path}/.git/worktrees/*); {damage}'
    repo.run(
        "git-agentwt",
        "enter",
        "w",
        status=-9,
        env=git_shim(repo, f"{killing}; kill -9 $PPID; exit; esac"),
    )
    eventually(lambda: not started_here())
    assert repo.states() == {}
    repo.sh("git worktree list; git gc -q")
    assert repo.traces() == []


def test_a_checkout_that_outlives_its_caller_is_not_raced(repo, home):
    slow = git_shim(repo, f'case "$*" in *read-tree*) kill -9 $PPID; {UNTIL_GO}; esac')
    repo.run("git-agentwt", "enter", "w", status=-9, env=slow)
    repo.wt("gc")
    assert repo.folder().exists()
    repo.go()
    eventually(lambda: not started_here())
    repo.wt("gc")
    assert repo.traces() == []


def test_a_guard_whose_git_dies_refuses(repo):
    repo.enter()
    dying = git_shim(repo, 'case "$*" in *--porcelain=v2*) kill -9 $$; esac')
    assert kinds(repo.json("rm w", status=3, env=dying)) == {"unknown"}


def test_an_interrupted_creation_keeps_commits_in_a_submodule(repo):
    repo.sh(SUBMODULE + "git config agentwt.setup 'kill -9 $PPID'; fails git agentwt enter w")
    repo.sh("commit lib.txt mine", cwd=repo.folder() / "lib")
    repo.sh("git config --unset agentwt.setup")
    repo.each("gc", "restore w")
    assert repo.git("log", "-1", "--format=%s", cwd=repo.folder() / "lib") == "mine"


def test_a_killed_restore_leaves_no_stray_file_beside_a_link_to_git(repo):
    repo.sh(SUBMODULE)
    before = picture(repo.enter("w", "echo work >new"))
    repo.wt("rm w -f")
    for step in takes(repo, repo.home / "saved", 1):
        repo.wt("restore w", status=-signal.SIGKILL, kill_at=step, count_from=repo.folder())
        if any(path.name != ".git" for path in repo.folder().glob("lib/.*")):
            break
    repo.wt("list")
    assert picture(repo.folder()) == before
