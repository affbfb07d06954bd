"""The move of release 1.x's files into the database. `test_stored_state.py` uses what it yields."""

import json
import re
import signal

import pytest

from tests.forked import Forked
from tests.project.test_stored_state import unpack
from tests.project.test_upgrade import RELEASES, Installation
from tests.scratch import UNTIL_GO, eventually, started_here
from tests.whole.test_crashes import takes

ARCHIVES = ["state-1.tar.gz", "state-1.0.0.tar.gz", "state-1.1.0.tar.gz", "state-1.2.0.tar.gz"]
OLD_FILES = """
agentwt/records/[!n]* agentwt/others agentwt/pending agentwt/discarded agentwt/verdicts
agentwt/*.json agentwt/trash/*/receipt.json worktrees/*/agentwt/last-turn.json worktrees/*/agentwt/log
"""


def facts(repo):
    """All that the migration has made, once a command has finished it."""
    repo.wt("trash")
    assert not [path for each in OLD_FILES.split() for path in repo.path.glob(f".git/{each}")]
    rows = repo.sql(
        "SELECT fields FROM worktrees UNION SELECT fields || ifnull(task, '') FROM runs"
    )
    logs = {path.name: path.read_bytes() for path in repo.state.glob("logs/*")}
    entries = {path.parent.name: path.name for path in repo.state.glob("trash/*/*.json")}
    # Recovery, which follows the migration, notes the time and makes up ids.
    return (
        sorted(re.sub(r"[\d.]{12,}|\b[0-9a-f]{8}\b", "", row) for (row,) in rows),
        logs,
        len(entries),
        {path.parent.name: path.read_bytes() for path in repo.state.glob("timelines/*/log")},
        repo.git("for-each-ref", "refs/agentwt/checkpoint"),
    )


def survive_kills(home, archive, stride):
    repo = Forked(unpack(archive, home))
    seen = []
    for step in takes(repo, home / "saved", stride):
        is_over = repo.wt("trash", status=None, kill_at=step).status != -signal.SIGKILL
        is_over = is_over or not list(repo.state.glob("records/[!n]*"))
        seen.append(facts(repo))
        if is_over:
            break
    assert len(seen) > 2 and all(each == seen[-1] for each in seen)


@pytest.mark.stress
@pytest.mark.parametrize("archive", ARCHIVES)
def test_a_kill_at_every_step(home, archive):
    survive_kills(home, archive, stride=1)


def test_a_kill_at_some_steps(home):
    survive_kills(home, ARCHIVES[-1], stride=9)


def survive_a_full_disk(home, mount, archive, stride):
    disk = mount("-t", "tmpfs", "-o", "size=16m", "tmpfs", home / "disk")
    repo = Forked(unpack(archive, disk))
    seen = []
    for pages in takes(repo, home / "saved", stride):
        repo.sh(f"cat /dev/zero >../filler 2>/dev/null || truncate -s -{4 * pages}K ../filler")
        reply = json.loads(repo.wt("trash --json", status=None).out)
        (disk / "filler").unlink()
        assert reply["ok"] or reply["error"]["code"] == "io"
        seen.append(facts(repo))
        if reply["ok"]:
            break
    assert len(seen) > 2 and all(each == seen[-1] for each in seen)


@pytest.mark.stress
@pytest.mark.parametrize("archive", ARCHIVES)
def test_a_disk_that_fills_at_every_page(home, mount, archive):
    survive_a_full_disk(home, mount, archive, stride=1)


def test_a_disk_that_fills_at_some_pages(home, mount):
    survive_a_full_disk(home, mount, ARCHIVES[-1], stride=7)


def test_eight_first_commands_at_once(home):
    repo = Forked(unpack(ARCHIVES[-1], home))
    callers = [repo.start(f"enter new-{number}") for number in range(8)]
    said = [caller.communicate()[1] for caller in callers]
    assert [caller.returncode for caller in callers] == [0] * 8, said
    assert len(repo.states()) == 14 + 8 and facts(repo)


@pytest.mark.usefixtures("permissions")
def test_it_is_listed_unmigrated_where_nothing_can_be_written(home):
    repo = Forked(unpack(ARCHIVES[-1], home))
    repo.sh("chmod -R a-w .git")
    try:
        assert len(repo.states()) == 14 and repo.wt("path held").out.endswith("/held\n")
    finally:
        repo.sh("chmod -R u+w .git")
    assert not (repo.state / "facts.db").exists()


def test_a_damaged_record_comes_back_from_git(home):
    repo = Forked(unpack(ARCHIVES[-1], home))
    (repo.state / "records/heir.json").write_text("{")
    listed = repo.json("list")
    assert "heir.json is damaged" in listed["warnings"][0]
    assert "heir" in [each["name"] for each in listed["worktrees"]]


@pytest.mark.parametrize("release", RELEASES)
def test_it_waits_for_a_run_of_an_old_release_which_can_then_change_nothing(repo, release):
    old = Installation(repo, release)
    old.start("run", "--", "sh", "-c", f"echo $$ >~/pid; touch ~/started; {UNTIL_GO}; touch made")
    refusal = repo.error("list", status=3)
    assert (repo.home / "pid").read_text().strip() in refusal["hint"].split()
    repo.go()
    eventually(lambda: not started_here())
    assert repo.states() == {"w": "preserved"}
    assert "written by a newer git agentwt" in old.wt("list").err
    for line in (["enter", "other"], ["exit", "w", "--remove", "--force"]):
        assert old.wt(*line, status=None).status
    old.wt("gc", status=None)
    repo.wt("merge w")
    assert (repo.path / "made").exists()
