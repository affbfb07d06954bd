"""Which processes count as using a worktree."""

import os

import pytest

from tests.scratch import UNTIL_GO, eventually, executable, kinds, require, with_constants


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


def test_the_commands_find_and_stop_processes_without_proc(real, spawn):
    require("lsof", "-v")
    env = with_constants(real, "system.process_table", _HAS_PROC=False)
    real.wt("run --name w --detach -- sh -c", f"touch made; {UNTIL_GO}", env=env)
    eventually((real.folder() / "made").exists)
    real.wt("stop w", env=env)
    assert real.states() == {"w": "preserved"}
    process = spawn("exec cat", real.folder())
    assert "in-use" in kinds(real.json("rm w -f", status=3, env=env))
    process.kill()
    process.wait()
    real.wt("rm w -f", env=env)


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_process_that_psutil_cannot_read_hides_no_other(repo, spawn, monkeypatch, error):
    import psutil

    from git_agent_wt.system import process_table

    unreadable = spawn("exec cat", repo.path).pid
    cmdline = psutil.Process.cmdline

    def failing(process):
        if process.pid == unreadable:
            raise error
        return cmdline(process)

    monkeypatch.setattr(process_table, "_HAS_PROC", False)
    monkeypatch.setattr(psutil.Process, "cmdline", failing)
    assert process_table.read().keys() & {unreadable, os.getpid()} == {os.getpid()}


def test_an_lsof_that_hangs_keeps_the_worktree(real):
    folder = real.enter()
    lsof = executable(real.home / "bin/lsof", "exec sleep 20")
    env = with_constants(real, "system.process_table", _HAS_PROC=False, _MOST_SECONDS_FOR_LSOF=1)
    env["PATH"] = f"{lsof.parent}:{os.environ['PATH']}"
    assert "lsof gave no answer" in real.wt("rm w", status=3, env=env).err
    assert folder.is_dir()


def test_a_process_counts_however_the_folder_is_spelled(mac, spawn):
    from git_agent_wt.guard import processes

    process = spawn("exec cat", mac.path / "src")
    assert processes.using(mac.path.with_name("REPO")) == [(process.pid, "cat")]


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
