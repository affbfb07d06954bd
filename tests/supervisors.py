"""Finds the processes that look after a test's detached runs."""

import os
from contextlib import suppress

import psutil

from tests.scratch import started_here


def supervisors(*signs):
    """The ids of this test's supervisors whose command line has all of `signs`.

    A supervisor's child shows the same command line until it has become git, and is left out.
    """
    wanted = [os.fsencode(sign) for sign in (" supervise ", *signs)]
    alike = [pid for pid, line in started_here().items() if all(sign in line for sign in wanted)]
    found = []
    for pid in sorted(alike):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).ppid() not in alike:
                found.append(pid)
    return found
