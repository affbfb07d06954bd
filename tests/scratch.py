"""Scratch repositories, and the real executable to run in them."""

import json
import os
import re
import shlex
import signal
import sqlite3
import stat
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
GIT_VERSION = tuple(
    map(int, subprocess.check_output(["git", "version"], text=True).split()[2].split(".")[:2])
)

PRELUDE = """set -e
commit() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add -f "$1"; git commit -qm "$2"; }
fails() { if "$@"; then exit 99; fi; }
"""
FIRST_COMMIT = """
mkdir -p src; seq 1 30 >src/long.txt; echo a >a.txt; echo b >b.txt
printf '.env\\nnode_modules/\\n__pycache__/\\nbuild/\\n' >.gitignore
git add -A; git commit -qm first
"""
SUBMODULE = """
git init -q "$HOME/lib"; (cd "$HOME/lib"; commit lib.txt lib)
git -c protocol.file.allow=always submodule -q add "$HOME/lib" lib; git commit -qm lib
"""
BUMP = "(cd ~/lib; commit lib.txt newer); git -C lib pull -q; git commit -qam bump\n"
REMOTE = 'git init -q --bare "$HOME/origin"; git remote add origin "$HOME/origin"; git push -qu origin main\n'
UNTIL_GO = 'until [ -e "$HOME/go" ]; do sleep 0.05; done'
PATIENCE = 180


def _odd_letter():
    with suppress(OSError), tempfile.NamedTemporaryFile(prefix=b"\351"):
        return r"\351"
    return r"\303\251"


ODD_LETTER = _odd_letter()
"""An é for `printf`, which is not UTF-8 unless the disk demands that, as a Mac's does."""


class Reply(NamedTuple):
    status: int
    out: str
    err: str

    @classmethod
    def of(cls, status, out, err):
        return cls(status, out, without_progress(err))


def without_progress(said):
    """Leaves out the line that a slow step writes to a pipe. On a busy machine, any step is slow."""
    return re.sub(r"(?m)^.*…\n", "", said)


class Started(subprocess.Popen):
    def communicate(self, input=None, timeout=PATIENCE):
        """A process that hangs fails its test, and not the whole run."""
        return super().communicate(input, timeout)


class Scratch:
    def __init__(self, path):
        self.path = Path(path)
        self.home = Path(os.environ["HOME"])
        self.state = self.path / ".git" / "agentwt"

    @classmethod
    def create(cls, path, *flags):
        subprocess.run(["git", "init", "-q", "--template=", *flags, path], check=True)
        repo = cls(path)
        repo.sh(f'mkdir -p "$(git rev-parse --git-dir)/hooks"; {FIRST_COMMIT}')
        return repo

    def run(self, *argv, status=0, cwd=None, env=None, input=""):
        done = subprocess.run(
            argv,
            cwd=cwd or self.path,
            env={**os.environ, **(env or {})},
            input=input.encode(),
            capture_output=True,
            timeout=PATIENCE,
        )
        reply = Reply.of(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr))
        assert status in (None, reply.status), (
            f"{argv} exited {reply.status}\n{reply.out}\n{reply.err}"
        )
        assert "Traceback" not in reply.err, reply.err
        return reply

    def sh(self, script, cwd=None, **options):
        env = {"MAIN": str(self.path)}
        return self.run("sh", "-c", PRELUDE + script, cwd=cwd, env=env, **options).out.rstrip("\n")

    def git(self, *args, **options):
        return self.run("git", *args, **options).out.rstrip("\n")

    def wt(self, line, *args, **options):
        """`line` is split as a shell would; further arguments go as they are."""
        return self.run("git", "agentwt", *shlex.split(line), *args, **options)

    def each(self, *lines):
        for line in lines:
            self.wt(line)

    def json(self, line, *args, **options):
        verb, _, rest = line.partition(" ")
        reply = self.wt(f"{verb} --json {rest}", *args, **options)
        parsed = json.loads(reply.out)
        assert (parsed["schema"], parsed["ok"]) == (1, reply.status == 0)
        return parsed

    def error(self, line, *args, status=1, **options):
        return self.json(line, *args, status=status, **options)["error"]

    def start(self, line, *args, through=(), **options):
        """In a process group of its own, as a shell would start it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*through, "git-agentwt", *shlex.split(line), *args]
        return Started(
            argv, **{"cwd": self.path, "text": True, "process_group": 0, **pipes, **options}
        )

    def enter(self, name="w", script="", flags=""):
        folder = Path(self.wt(f"enter {flags}", name).out.removesuffix("\n"))
        if script:
            self.sh(script, cwd=folder)
        return folder

    def agent(self, script, flags="--name w", status=0):
        return self.json(f"run {flags} -- sh -c", PRELUDE + script, status=status)

    def folder(self, name="w"):
        return self.path / ".agentwt" / name

    def admin(self, name="w"):
        return Path(self.git("rev-parse", "--absolute-git-dir", cwd=self.folder(name)))

    def states(self):
        return {each["name"]: each["state"] for each in self.json("list")["worktrees"]}

    def trashed(self):
        return [each["name"] for each in self.json("trash")["entries"]]

    def hook(self, name, script, folder=".git/hooks"):
        return executable(self.path / folder / name, script)

    def go(self):
        (self.home / "go").touch()

    def settle(self):
        """Waits for the tool's background work."""

        def is_quiet():
            # What the hook starts is a copy of its shell at first.
            signs = (b" housekeeping ", b"gc --auto", b"/post-checkout ")
            return all(
                line and not any(sign in line for sign in signs) for line in started_here().values()
            )

        # Twice, since a process shows no environment for the moment in which it starts.
        eventually(lambda: is_quiet() and not time.sleep(0.01) and is_quiet())

    def purge(self):
        """Everything that could destroy what a removal left behind."""
        self.wt("gc")
        self.sh("git reflog expire --expire=now --all; git gc -q --prune=now")

    def traces(self):
        """Whatever there is of worktrees that are gone."""
        self.settle()
        refs = self.git(
            "for-each-ref", "--format=%(refname)", "refs/agentwt", "refs/heads/worktree-*"
        ).split()
        folders = [self.state / name for name in ("logs", "flocks", "trash")]
        found = [
            path
            for folder in (*folders, self.path / ".git/worktrees")
            for path in folder.glob("[!.]*")
        ]
        return (
            refs
            + found
            + self.sql("SELECT name FROM worktrees WHERE NOT is_forgotten")
            + list(self.path.glob(".agentwt"))
        )

    def sql(self, statement, *values):
        """Carries a statement out in the tool's database, if there is one, and returns its rows."""
        if not (self.state / "facts.db").exists():
            return []
        with (
            closing(sqlite3.connect(self.state / "facts.db", timeout=PATIENCE)) as database,
            database,
        ):
            return database.execute(statement, values).fetchall()

    def row(self, name="w"):
        """The stored fields of a live worktree."""
        [(fields,)] = self.sql(
            "SELECT fields FROM worktrees WHERE name = ? AND removed IS NULL", name
        )
        return json.loads(fields)

    def rewrite_row(self, name, fields):
        self.sql("UPDATE worktrees SET fields = ? WHERE name = ?", json.dumps(fields), name)

    def landing_queue(self):
        """The leases of those who have the turn to land or wait for it, in their order."""
        leases = self.sql("SELECT lease FROM landing_queue ORDER BY position")
        paths = [self.state / "flocks" / f"lease-{lease}" for (lease,) in leases]
        return [path for path in paths if path.exists()]

    def checkout(self, folder=None):
        """All that a checkout's user could see: files, index, HEAD, reflog and any paused operation."""
        script = """
        git ls-files --stage -v -z; git rev-parse HEAD --symbolic-full-name HEAD; git reflog --format='%H %gs'
        git for-each-ref refs/worktree refs/bisect; git stash list; git ls-files --resolve-undo
        git --no-optional-locks -c core.fsmonitor= status -uall --ignore-submodules=none
        """
        return picture(folder or self.path), self.sh(script, cwd=folder)


def picture(top):
    """Every file, link and folder with its mode and content, leaving out git's own and our root."""
    found = {}
    for folder, folders, names in os.walk(top):
        if folder == str(top):
            folders[:] = set(folders) - {".git", ".agentwt"}
        for path in (
            Path(folder, name) for name in folders + [name for name in names if name != ".git"]
        ):
            mode = path.lstat().st_mode
            content = (
                os.readlink(path)
                if stat.S_ISLNK(mode)
                else path.read_bytes()
                if stat.S_ISREG(mode)
                else None
            )
            found[str(path.relative_to(top))] = (stat.filemode(mode), content)
    return found


def executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def git_shim(repo, script):
    """An environment in which `script` runs before each call of the real git, which is "$REAL"."""
    # The real git would put its own folder first on our PATH.
    start = f'REAL={shlex.quote(repo.sh("command -v git"))}; [ "$1" != agentwt ] || {{ shift; exec git-agentwt "$@"; }}'
    shim = executable(repo.home / "shim" / "git", f'{start}\n{script}\nexec "$REAL" "$@"')
    return {"PATH": f"{shim.parent}:{os.environ['PATH']}"}


def just_before(repo, words, script, when="true"):
    """An environment in which `script` runs once, before the first git that has these words.

    With `when`, a shell's condition, calls are let by until that holds.
    """
    once = f'{when} && mkdir "$HOME/raced" 2>/dev/null'
    # It acts as a user would: in the main checkout, and with none of the variables of that call.
    as_a_user = f'cd {repo.path} && env -i HOME="$HOME" PATH={shlex.quote(os.environ["PATH"])}'
    racing = f"{as_a_user} sh -c {shlex.quote(PRELUDE + script)} </dev/null >&2"
    return git_shim(repo, f'case "$*" in *"{words}"*) {once} && ({racing}); esac')


def with_constants(repo, module, **values):
    """An environment in which the real executable has these constants, as it would on another system."""
    script = f"import git_agent_wt.{module} as module\nvars(module).update({values!r})\n"
    (repo.home / "sitecustomize.py").write_text(script)
    return {"PYTHONPATH": str(repo.home)}


def kinds(reply):
    return {finding["kind"] for finding in reply["findings"]}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def started_here():
    """The command line of each process that this test started, known by its HOME."""
    return marked(f"HOME={os.environ['HOME']}")


def marked(variable):
    """The command line of each process that has `variable`, given as NAME=VALUE, in its environment."""
    mark, found = variable.encode(), {}
    if not os.path.exists("/proc/self"):
        listing = subprocess.check_output(
            ["ps", "axwwE", "-o", "pid=,command="], env={"PATH": os.defpath}
        )
        return {int(row.split()[0]): row for row in listing.splitlines() if mark in row.split()}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environ:
            if mark in environ.read().split(b"\0"):
                found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ")
    return found


def kill_marked(variable):
    """Kills the processes that `marked` finds, and any that they start meanwhile."""
    while found := marked(variable):
        for pid in found:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.03)


def require_any_bytes_in_names():
    """Skips the test on a disk that takes only names in UTF-8."""
    require("test", ODD_LETTER, "=", r"\351")


def require(*command):
    """Skips the test unless this machine can run the command.

    The file that NEEDY_TESTS names gets a line for the test, so that CI can try it on a barer machine.
    """
    if listing := os.environ.get("NEEDY_TESTS"):
        with open(listing, "a") as needy:
            print(re.match(r"[^[ ]+", os.environ["PYTEST_CURRENT_TEST"])[0], file=needy)
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        import pytest  # not at the top, where it would add to the benchmark's memory

        pytest.skip(f"this machine cannot run {' '.join(map(str, command))}")
