"""The forking harness itself."""

import pytest

from tests.forked import server
from tests.scratch import started_here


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
