"""Which processes count as using a worktree."""

import os

import pytest

from tests.scratch import require


@pytest.mark.parametrize("script", ["cd src; exec cat", "exec 7<a.txt; cd /; exec cat"])
def test_a_process_there_needs_two_forces_and_is_not_signalled(repo, spawn, script):
    process = spawn(script, repo.enter())
    (finding,) = repo.json("rm w -f", status=3)["findings"]
    assert (finding["kind"], finding["processes"]) == (
        "in-use",
        [{"pid": process.pid, "command": "cat"}],
    )
    repo.wt("rm w -ff")
    assert process.poll() is None


def test_the_callers_own_shell_and_pipeline_do_not_count(repo):
    said = repo.sh("git agentwt rm 2>&1 | cat | cat", cwd=repo.enter() / "src")
    assert said == f"removed w\nyour shell's folder has gone: cd {repo.path}"


def test_the_callers_background_job_counts(repo):
    said = repo.sh(
        "sleep 60 >/dev/null 2>&1 & git agentwt rm 2>&1 || true; kill $!", cwd=repo.enter()
    )
    assert "in-use  by sleep 60" in said


def test_an_fsmonitor_daemon_does_not_count(repo, spawn):
    spawn("exec bash -c 'exec -a \"git fsmonitor--daemon run\" cat'", repo.enter())
    assert repo.json("check w")["findings"] == []


def test_lsof_and_psutil_see_what_proc_sees(repo, spawn, monkeypatch):
    from git_agent_wt.guard import processes
    from git_agent_wt.system import process_table

    require("lsof", "-v")
    folder = repo.path / "with space"
    folder.mkdir()
    process = spawn("exec env AGENTWT_RUN=mark cat", folder)
    assert processes.using(folder) == [(process.pid, "cat")]
    monkeypatch.setattr(process_table, "_HAS_PROC", False)
    assert processes.using(folder) == [(process.pid, "cat")]
    assert processes.of_runs(["mark"]) == {process.pid}
    assert os.getpid() not in processes.of_runs(["other"])


def test_one_that_leaves_during_a_slow_look_does_not_count(repo, spawn, monkeypatch):
    from git_agent_wt.guard import processes

    leaving = spawn("exec cat", repo.path / "src")
    look = processes.using

    def look_slowly(*args):
        found = look(*args)
        leaving.kill()
        leaving.wait()
        return found

    monkeypatch.setattr(processes, "using", look_slowly)
    monkeypatch.setattr(processes, "_SECONDS_TO_LEAVE", 0)  # so that any look takes longer
    assert look(repo.path / "src")
    assert processes.staying_in(repo.path / "src", False, None) == []
