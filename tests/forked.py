"""The tool in a fork of a process that has already imported it. That skips its start-up, and lets
a test kill it at an exact step with no switch in the product.

Its background tasks are held until the test calls `settle`, so the test decides which side of them it sees.
Its supervisors and watchers are forks too (`tests/nursery.py`).
A test of Python's start-up, or of background tasks that run beside it, needs the fixture `real`."""

import gc
import json
import os
import pkgutil
import shlex
import signal
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tests import nursery
from tests.scratch import PATIENCE, PROJECT, Reply, Scratch, eventually, kill_marked, started_here

PACKAGE = "git_agent_wt"
MODULES = {
    "main": f"{PACKAGE}.cli.main",  # its `main()` is the executable
    "background": f"{PACKAGE}.cli.background",  # its `main(*args)` is a detached process
    "spawner": f"{PACKAGE}.worktrees.session",  # its `spawn` starts a detached process
}

# Starting git or a command, renaming, deleting, and committing to the database.
STEPS = ("os.fork", "subprocess.Popen", "os.rename", "os.remove", "os.rmdir", "commit")
HELD = "held-tasks"
CRASHED = 99


class Call(NamedTuple):
    """One run of the tool, as a test sends it to the server."""

    entry: str
    args: list[str]
    cwd: str
    env: dict[str, str]
    input: str = ""
    timeout: float = PATIENCE
    kill_at: int | None = None
    count_from: str = "/"


class Forked(Scratch):
    def wt(
        self,
        line,
        *args,
        status=0,
        cwd=None,
        env=None,
        input="",
        timeout=PATIENCE,
        kill_at=None,
        count_from="/",
    ):
        """Kills the tool at step `kill_at`, if given. Steps are counted once the file `count_from` exists.

        It then waits for any git that has outlived the tool, whose locks would keep recovery away.
        """
        words = [*shlex.split(line), *map(str, args)]
        call = Call(
            "main",
            words,
            str(cwd or self.path),
            env or {},
            input,
            timeout,
            kill_at,
            str(count_from),
        )
        reply = in_a_fork(call)
        assert status in (None, reply.status), (line, reply)
        if kill_at is not None and reply.status == -signal.SIGKILL:
            eventually(lambda: not started_here())
        return reply

    def settle(self):
        held = self.home.with_name(HELD)
        while held.exists():
            tasks = held.read_text().splitlines()
            held.unlink()
            for args in tasks:
                in_a_fork(Call("background", json.loads(args), cwd="/", env={}))
        super().settle()

    def attempt(self, line):
        """The JSON reply, whatever the exit status."""
        return json.loads(self.wt(line, "--json", status=None).out)


def in_a_fork(call):
    """Has the server make the call. One that hangs fails the test, and is killed with all that it started."""
    mark = os.urandom(8).hex()
    environment = {**os.environ, **call.env, "FORKED_CALL": mark}
    print(
        json.dumps(call._replace(env=environment), default=os.fspath),
        file=server().stdin,
        flush=True,
    )
    hung, *ended = json.loads(server().stdout.readline())
    reply = Reply.of(*ended)
    if hung:
        kill_marked(f"FORKED_CALL={mark}")
    assert not hung, f"{call.args} did not end within {call.timeout} s\n{reply.out}\n{reply.err}"
    assert reply.status != CRASHED, (call.args, reply)
    assert "is a bug" not in reply.err and "Traceback" not in reply.err, (call.args, reply)
    return reply


@cache
def server():
    """It ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "tests.forked", nursery.ROOM]
    environment = {"LC_ALL": "C.UTF-8", "ROOM": nursery.ROOM}
    return subprocess.Popen(command, cwd=PROJECT, env=environment, **pipes)


def serve():
    import_module("filelock")
    import_module("sh")
    for module in pkgutil.walk_packages(import_module(PACKAGE).__path__, f"{PACKAGE}."):
        # The MCP SDK or Textual would double the size of this process, and so slow each of its forks.
        if not any(part in module.name for part in ("__main__", ".mcp_", ".dashboard.")):
            import_module(module.name)
    spawner = import_module(MODULES["spawner"])
    hold_tasks(spawner)
    gc.freeze()
    if sys.platform == "linux":
        nursery.install(spawner, import_module(MODULES["background"]))
    for request in sys.stdin:
        print(json.dumps(answer(Call(*json.loads(request)))), flush=True)


def answer(call):
    """Makes the call in a fork, and returns whether it hung, its exit status and its two outputs."""
    with (
        tempfile.TemporaryFile() as typed,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        typed.write(os.fsencode(call.input))
        typed.seek(0)
        if not (pid := os.fork()):
            try:
                for number, file in enumerate((typed, out, err)):
                    os.dup2(file.fileno(), number)
                become_the_tool(call)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(CRASHED)
        hung, status = wait_or_kill(pid, call.timeout)
        out.seek(0)
        err.seek(0)
        return hung, status, os.fsdecode(out.read()), os.fsdecode(err.read())


def wait_or_kill(pid, seconds):
    """Waits for a fork, and kills its process group if time runs out. Returns whether it did, and the exit status."""
    hung = False

    def give_up(*_):
        nonlocal hung
        hung = True
        with suppress(ProcessLookupError):  # it has just ended, or has no group of its own yet
            os.kill(pid, signal.SIGKILL)
            os.killpg(pid, signal.SIGKILL)

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    _, status = os.waitpid(pid, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    return hung, os.waitstatus_to_exitcode(status)


def hold_tasks(spawner):
    def spawn(repo, task, *args, start=spawner.spawn, **options):
        if task != "housekeeping":
            return start(repo, task, *args, **options)
        with Path.home().with_name(HELD).open("a") as held:
            return print(json.dumps([str(repo.home), task, *args]), file=held)

    spawner.spawn = spawn


class Audited(sqlite3.Connection):
    """A connection whose commits are steps, at which the tool can be killed."""

    def execute(self, statement, *values):
        if statement == "COMMIT":
            sys.audit("commit")
        return super().execute(statement, *values)


def become_the_tool(call):
    os.setsid()
    os.chdir(call.cwd)
    del os.environ["ROOM"]
    os.environ.update(call.env)
    sys.argv, steps, pid = ["git-agentwt", *call.args], count(), os.getpid()

    def watch(event, details):
        if event in STEPS and os.getpid() == pid and os.path.exists(call.count_from):
            is_scratch = event in ("os.remove", "os.rmdir") and not str(details[0]).startswith(
                call.cwd
            )
            if not is_scratch and next(steps) == call.kill_at:
                os.kill(pid, signal.SIGKILL)

    if call.kill_at is not None:
        sys.addaudithook(watch)
        sqlite3.connect = partial(sqlite3.connect, factory=Audited)
    import_module(MODULES[call.entry]).main(*call.args if call.entry == "background" else ())
    os._exit(0)


if __name__ == "__main__":
    serve()
