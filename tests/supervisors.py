"""Finds the processes that look after a test's detached runs."""

import os
import re
import signal
from contextlib import suppress

import psutil

from tests.scratch import kill_marked, started_here

_ROLES = rb" (supervise|dispatch) "


def supervisors(*signs):
    """The ids of this test's supervisors and dispatchers whose command line has all of `signs`.

    A supervisor's child shows the same command line until it has become git, and is left out.
    """
    wanted = [os.fsencode(sign) for sign in signs]
    ours = {pid: line for pid, line in started_here().items() if re.search(_ROLES, line)}
    alike = [pid for pid, line in ours.items() if all(sign in line for sign in wanted)]
    found = []
    for pid in sorted(alike):
        with suppress(psutil.NoSuchProcess):
            if ours.get(psutil.Process(pid).ppid()) != ours[pid]:
                found.append(pid)
    return found


def reboot(repo):
    """Kills all that the test has started, at one moment."""
    for pid in started_here():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    kill_marked(f"HOME={repo.home}")
