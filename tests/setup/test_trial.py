"""`init --check`."""

import os
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually, executable, started_here
from tests.setup.plans import commit, programs  # noqa: F401

KEYS = ["agentwt.deps", "agentwt.setup", "agentwt.test"]


@pytest.fixture
def project(repo):
    commit(repo, {"Cargo.toml": "[package]", "Cargo.lock": ""})
    repo.sh("""
        git config agentwt.deps cargo; git config agentwt.setup 'touch built'
        git config agentwt.test 'test -e built && test -e .env && touch report'
        git config agentwt.teardown 'touch ~/down'; touch .env
    """)
    return repo


def test_it_saves_sets_up_and_tests_and_leaves_no_trace(project):
    before = project.checkout()
    reply = project.json("init --check --yes")
    head = project.git("rev-parse", "HEAD")
    assert reply["check"] == {"commit": head, "passed": KEYS, "failed": None, "output": None}
    assert project.traces() == [] and project.checkout() == before
    assert (project.home / "down").exists()
    assert "passed  agentwt.test" in project.wt("init --check").out


@pytest.mark.parametrize("key", KEYS)
def test_a_failure_names_its_setting_and_shows_the_end_of_the_output(project, key):
    failing = "touch left; seq 101 200; exit 3"
    if key == "agentwt.deps":
        executable(project.home / "bin/cargo", failing)
    else:
        project.git("config", key, failing)
    reply = project.json("init --check --yes", status=4 if key == "agentwt.test" else 1)
    check = reply["check"]
    assert (check["passed"], check["failed"]) == (KEYS[: KEYS.index(key)], key)
    assert key in reply["error"]["hint"]
    assert "\n200" in check["output"] and "101\n" not in check["output"]
    assert "  200\n" in project.wt("init --check", status=None).err
    assert project.traces() == []


def test_a_test_that_hangs_is_ended(project):
    project.sh("git config agentwt.test 'sleep 999'; git config agentwt.testTimeout 0.2s")
    assert "agentwt.testTimeout" in project.error("init --check", status=4)["hint"]
    assert project.traces() == []


def test_a_plan_that_was_not_agreed_to_does_not_run(repo):
    commit(repo, {".agentwt.gitconfig": "[agentwt]\nsetup = touch ~/ran\ntest = touch ~/ran"})
    assert "no test to check" in repo.error("init --check", status=2)["message"]
    repo.git("config", "agentwt.test", "true")
    assert "without those changes" in repo.wt("init --check").err
    assert not (repo.home / "ran").exists()
    repo.wt("init --check --yes")
    assert (repo.home / "ran").exists()


@pytest.mark.parametrize("key", KEYS[1:])
def test_ctrl_c_leaves_no_trace(real, key):
    real.git("config", "agentwt.test", "true")
    real.git("config", key, f"touch left ~/begun; {UNTIL_GO}")
    checking = real.start("init --check")
    eventually((real.home / "begun").exists)
    os.killpg(checking.pid, signal.SIGINT)
    checking.communicate()
    assert checking.returncode == 130
    assert real.traces() == []
    eventually(lambda: not started_here())
