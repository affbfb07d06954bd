"""The tool in a fork of a process that has already imported it. That skips its start-up, and lets
a test kill it at an exact step with no switch in the product.

Its background chores are held until the test calls `settle`, so the test decides which side of them it sees."""

import gc
import json
import os
import pkgutil
import shlex
import signal
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path

from tests.scratch import PROJECT, Reply, Scratch

# Starting git or a command, renaming, and deleting.
STEPS = ("os.fork", "subprocess.Popen", "os.rename", "os.remove", "os.rmdir")
HELD = "held-chores"


class Forked(Scratch):
    def wt(self, line, *args, status=0, cwd=None, kill_at=None, count_from="/", **options):
        """Steps are counted once the file `count_from` exists. Other options take the real executable."""
        if options:
            return super().wt(line, *args, status=status, cwd=cwd, **options)
        words = [*shlex.split(line), *map(str, args)]
        reply = in_a_fork("main", words, cwd or self.path, kill_at, count_from)
        assert status in (None, reply.status), (line, reply)
        return reply

    def settle(self):
        held = self.home.with_name(HELD)
        while held.exists():
            chores = held.read_text().splitlines()
            held.unlink()
            for args in chores:
                in_a_fork("background", json.loads(args), "/")
        super().settle()

    def attempt(self, line):
        """The JSON reply, whatever the exit status."""
        return json.loads(self.wt(line, "--json", status=None).out)


def in_a_fork(entry, args, cwd, kill_at=None, count_from="/"):
    request = [entry, args, str(cwd), dict(os.environ), kill_at, str(count_from)]
    print(json.dumps(request), file=server().stdin, flush=True)
    reply = Reply(*json.loads(server().stdout.readline()))
    assert reply.status != 99 and "is a bug" not in reply.err, (args, reply)
    return reply


@cache
def server():
    """It ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "tests.forked"], cwd=PROJECT, env={"LC_ALL": "C.UTF-8"}, **pipes)


def serve():
    import_module("filelock")
    for module in pkgutil.walk_packages(import_module("git_agent_wt").__path__, "git_agent_wt."):
        if not module.name.endswith(("__main__", "mcp_server")):
            import_module(module.name)
    hold_chores(import_module("git_agent_wt.actions.background"))
    gc.freeze()
    for request in sys.stdin:
        with open(os.devnull) as nothing, tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            if not (pid := os.fork()):
                try:
                    for number, file in enumerate((nothing, out, err)):
                        os.dup2(file.fileno(), number)
                    become_the_tool(*json.loads(request))
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(99)
            ended = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            out.seek(0)
            err.seek(0)
            print(json.dumps([ended, out.read(), err.read()]), flush=True)


def hold_chores(background):
    def spawn(repo, task, *args, start=background.spawn, **options):
        if task != "chores":
            return start(repo, task, *args, **options)
        with Path.home().with_name(HELD).open("a") as held:
            return print(json.dumps([str(repo.home), task, *args]), file=held)

    background.spawn = spawn


def become_the_tool(entry, args, cwd, environment, kill_at, count_from):
    os.chdir(cwd)
    os.environ.update(environment)
    os.setsid()
    sys.argv, steps, pid = ["git-agentwt", *args], count(), os.getpid()

    def watch(event, details):
        if event in STEPS and os.getpid() == pid and os.path.exists(count_from):
            is_scratch = event in ("os.remove", "os.rmdir") and not str(details[0]).startswith(cwd)
            if not is_scratch and next(steps) == kill_at:
                os.kill(pid, signal.SIGKILL)

    if kill_at is not None:
        sys.addaudithook(watch)
    import_module(f"git_agent_wt.cli.{entry}").main(*args if entry == "background" else ())
    os._exit(0)


if __name__ == "__main__":
    serve()
