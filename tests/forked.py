"""The tool in a fork of a process that has already imported it. That skips its start-up, and lets
a test kill it at an exact step with no switch in the product."""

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

from tests.scratch import PROJECT, Reply, Scratch

# Starting git or a command, renaming, and deleting.
STEPS = ("os.fork", "subprocess.Popen", "os.rename", "os.remove", "os.rmdir")


class Forked(Scratch):
    def wt(self, line, *args, status=0, cwd=None, kill_at=None, count_from="/", **options):
        """Steps are counted once the file `count_from` exists. Other options take the real executable."""
        if options:
            return super().wt(line, *args, status=status, cwd=cwd, **options)
        words = [*shlex.split(line), *map(str, args)]
        request = [words, str(cwd or self.path), dict(os.environ), kill_at, str(count_from)]
        print(json.dumps(request), file=server().stdin, flush=True)
        reply = Reply(*json.loads(server().stdout.readline()))
        assert status in (None, reply.status) and reply.status != 99 and "is a bug" not in reply.err, (line, reply)
        return reply

    def attempt(self, line):
        """The JSON reply, whatever the exit status."""
        return json.loads(self.wt(line, "--json", status=None).out)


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


def become_the_tool(args, cwd, environment, kill_at, count_from):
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
    import_module("git_agent_wt.cli.main").main()


if __name__ == "__main__":
    serve()
