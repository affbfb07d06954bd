"""The nursery starts the supervisors and watchers of a forked tool, as forks of its own.

It is a copy of the fork server that has made no call, so they inherit nothing from their caller but
what a new Python would. The tool and the tests know processes by the command line and environment
in /proc, so each fork writes its own over those of the server. That works on Linux only.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

ROOM = " " * 16_000
"""What the server carries in its command line and its environment, for a fork to write over."""
MOST_DESCRIPTORS = 16
ABOVE_THE_LOCKS = 200


class Order(NamedTuple):
    """One background process, as its caller asks for it."""

    argv: list[str]
    environment: dict[str, str]
    numbers: list[int]
    """Where it is to have the descriptors that come with the order."""
    delay: float

    @property
    def variables(self):
        return [f"{name}={value}" for name, value in self.environment.items()]


def install(spawner, background):
    """Forks the nursery, and has `spawner` turn to it. It ends when nobody is left who could."""
    callers_end, own_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    # Every fork keeps the line under this number, which no descriptor that is handed over has.
    with callers_end:
        line = socket.socket(
            fileno=fcntl.fcntl(callers_end, fcntl.F_DUPFD_CLOEXEC, ABOVE_THE_LOCKS)
        )
    spawner._start_python = partial(ask, line, background, spawner._start_python)
    if os.fork():
        own_end.close()
        return
    try:
        # Were this end open here, the nursery would never see the last caller go.
        with open(os.devnull) as nothing:
            for number in (0, 1, line.fileno()):
                os.dup2(nothing.fileno(), number)
        serve(own_end, background)
    finally:
        os._exit(0)


def ask(line, background, start_in_full, args, environment, output, keep, delay):
    """Stands in for the tool's start of a Python, and returns the new process's id."""
    argv = [sys.executable, "-P", "-m", background.__name__, *args]
    order = Order(argv, environment, [0, 1, 2, line.fileno(), *keep], delay)
    fits = all(len(joined(words)) < len(ROOM) for words in (order.argv, order.variables))
    if not fits or any(name.startswith("PYTHON") for name in environment):
        return start_in_full(args, environment, output, keep, delay)
    answer, answering = os.pipe()
    with open(answer) as answer, open(os.devnull, "r+") as nothing:
        log = nothing.fileno() if output == subprocess.DEVNULL else output
        descriptors = [answering, nothing.fileno(), log, log, line.fileno(), *keep]
        socket.send_fds(line, [json.dumps(order).encode()], descriptors)
        os.close(answering)
        return int(answer.read())


def serve(orders, background):
    import_module("watchfiles")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no zombie stays
    while True:
        message, descriptors, *_ = socket.recv_fds(orders, 16 * len(ROOM), MOST_DESCRIPTORS)
        if not message:
            return
        if not os.fork():
            orders.close()
            run(Order(*json.loads(message)), descriptors, background)
        for descriptor in descriptors:
            os.close(descriptor)


def run(order, descriptors, background):
    """Becomes the background process, and never returns."""
    status = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        os.chdir("/")
        take_on_looks(order)
        answering, *handed = descriptors
        place(handed, order.numbers)
        os.write(answering, str(os.getpid()).encode())
        os.close(answering)
        time.sleep(order.delay)
        background.main(*order.argv[order.argv.index(background.__name__) + 1 :])
        status = 0
    except SystemExit as leaving:
        status = leaving.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def place(descriptors, numbers):
    """Gives each descriptor its number. All but the line to the nursery are inheritable."""
    for descriptor, number in zip(descriptors, numbers, strict=True):
        os.dup2(descriptor, number, inheritable=number < ABOVE_THE_LOCKS)
        os.close(descriptor)


def take_on_looks(order):
    """Gives this process the order's command line and environment, also in /proc."""
    os.environ.clear()  # the C library must not point into what is overwritten
    os.environ.update(order.environment)
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    arg_start, arg_end, env_start, env_end = map(int, fields[45:49])  # 48 to 51 in proc(5)
    overwrite(arg_start, arg_end, order.argv)
    overwrite(env_start, env_end, order.variables)


def overwrite(start, end, words):
    ctypes.memmove(start, joined(words).ljust(end - start, b"\0"), end - start)


def joined(words):
    return os.fsencode("\0".join(words))
