"""The forking harness itself."""

import os
import sys

import psutil
import pytest

from tests.forked import server
from tests.scratch import UNTIL_GO, eventually, started_here
from tests.supervisors import supervisors


def test_output_is_kept_byte_for_byte(repo):
    repo.enter()
    reply = repo.wt("exec w -- sh -c", r"printf 'caf\351\r\n'; printf '\377' >&2")
    assert reply == (0, "caf\udce9\r\n", "\udcff")


def test_a_call_with_input_and_an_environment_runs_in_a_fork(repo):
    script = "cat; echo $GREETING; ps -o ppid= -p $PPID"
    reply = repo.wt("run -- sh -c", script, env={"GREETING": "hello"}, input="typed\n")
    assert reply.out.split() == ["typed", "hello", str(server().pid)]
    assert repo.wt("run -- sh -c", "cat; echo $GREETING").out == "\n"


def test_a_hang_fails_and_leaves_nothing_but_a_working_server(repo, spawn):
    repo.enter()
    repo.settle()
    bystander = spawn("read line; echo; read line", repo.home)
    # With a session of its own, the first sleep is out of the reach of a signal to the group.
    script = "perl -MPOSIX -e 'setsid; exec qw(sleep 600)' & sleep 600"
    with pytest.raises(AssertionError, match="did not end within"):
        repo.wt("exec w -- sh -c", script, timeout=2, status=None)
    assert list(started_here()) == [bystander.pid]
    assert list(repo.states()) == ["w"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere they are started in full")
def test_a_supervisor_and_its_watcher_are_forks_that_look_like_the_real_ones(repo):
    repo.wt("run --name w --detach -- sh -c", f"echo said; touch new; {UNTIL_GO}")
    (supervisor,) = map(psutil.Process, supervisors())
    nursery = supervisor.parent()
    assert nursery.ppid() == server().pid
    assert (os.getsid(supervisor.pid), supervisor.cwd()) == (supervisor.pid, "/")

    def watchers():
        ours = [each for each in nursery.children() if each.pid in started_here()]
        return [each for each in ours if "watch" in each.cmdline()]

    assert eventually(watchers)[0].environ()["AGENTWT_LOOKING"] == "1"
    assert repo.states() == {"w": "running"}
    repo.go()
    repo.wt("wait w")
    assert "said" in repo.wt("logs w").out
