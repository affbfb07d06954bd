import os
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from git_agent_wt import AgentwtError, ConflictError, RefusedError, Repository


def test_the_verbs(repo):
    api = Repository.open(repo.path)
    (api.enter("w").path / "a.txt").write_text("one\n")
    with pytest.raises(RefusedError) as refused:
        api.exit("w", remove=True, force=-1)
    sent = pickle.loads(pickle.dumps(refused.value))
    assert (type(sent), str(sent), sent.code) == (RefusedError, str(refused.value), "refused")
    assert [(each.kind, each.paths) for each in sent.findings] == [("uncommitted", ("a.txt",))]
    assert api.restore(api.exit("w", remove=True, force=1).trash_id).changes.files == 1

    assert (
        api.run(["sh", "-c", "echo two >a.txt"], name="x").marker
        == "[worktree preserved: x (branch worktree-x)]"
    )
    assert [each.overlaps for each in api.compare()] == [("x",), ("w",)]
    assert api.merge("w").commit == repo.git("rev-parse", "main")
    with pytest.raises(ConflictError) as conflict:
        api.merge("x")
    assert (conflict.value.paths, [each.name for each in api.list()]) == (("a.txt",), ["x"])


def test_the_context_manager_notices_a_change_outside(repo):
    with Repository.open(repo.path).worktree() as workspace:
        (repo.path / "a.txt").write_text("astray\n")
    [warning] = workspace.result.warnings
    assert "the main checkout changed during the run: a.txt." in warning


def test_a_folder_that_is_no_repository(home):
    with pytest.raises(AgentwtError) as error:
        Repository.open(home)
    assert error.value.code == "not-a-repository"


@pytest.mark.parametrize(
    ("writes", "raised", "outcome"),
    [
        (False, None, "auto-cleaned"),
        (True, None, "preserved"),
        (True, ValueError, "auto-cleaned"),
        (True, KeyboardInterrupt, "preserved"),
    ],
)
def test_the_context_manager_gives_runs_verdict(repo, writes, raised, outcome):
    caught = None
    try:
        with Repository.open(repo.path).worktree("w") as workspace:
            if writes:
                subprocess.run(
                    "touch $AGENTWT_NAME",
                    shell=True,
                    cwd=workspace.path,
                    env=workspace.env,
                    check=True,
                )
            if raised:
                raise raised
    except (ValueError, KeyboardInterrupt) as error:
        caught = type(error)
    assert (caught, workspace.result.outcome, bool(workspace.result.trash_id)) == (
        raised,
        outcome,
        raised is ValueError,
    )


def test_threads_share_one_object(repo):
    api, before = Repository.open(repo.path), (os.getcwd(), dict(os.environ))

    def attempt(name):
        assert (
            api.run(["touch", Path(name)], name=name, stdin=subprocess.DEVNULL).outcome
            == "preserved"
        )
        return api.merge(name).results[0].outcome

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(attempt, "wxyz")) == {"removed"}
    assert repo.sh("ls w x y z; git status -s").split() == list("wxyz")
    assert (os.getcwd(), dict(os.environ)) == before


def test_a_nul_character_is_misuse(repo):
    api = Repository.open(repo.path)
    for call in (
        lambda: api.enter(base="\0"),
        lambda: api.run(["true"], test="\0"),
        lambda: api.compare(test="\0"),
    ):
        with pytest.raises(AgentwtError, match="NUL"):
            call()
    assert repo.traces() == []


def test_exit_within_the_block_keeps_the_worktree(repo):
    api = Repository.open(repo.path)
    with api.worktree("w"):
        api.exit("w")
    assert repo.states() == {"w": "kept"}


def leave_block(api):
    with api.worktree("w", carry=True):
        pass


CARRYING = {
    "enter": lambda api: api.enter("w", carry=True),
    "run": lambda api: api.run(["true"], carry=True),
    "worktree": leave_block,
}


@pytest.mark.parametrize("method", CARRYING)
def test_a_warning_is_logged_once(repo, caplog, method):
    repo.sh("git config agentwt.maxFileSize 2k; head -c 4096 /dev/zero >100%s.bin")
    CARRYING[method](Repository.open(repo.path))
    [logged] = caplog.records
    assert (logged.name, logged.levelname) == ("git_agent_wt", "WARNING")
    assert "100%s.bin" in logged.getMessage()


def test_a_damaged_operation_is_logged(repo, caplog):
    repo.each("run --name a -- touch a", "run --name b -- touch b", "rm a -f", "rm b -f")
    (path, _) = repo.state.glob("journal/*/operation.json")
    path.write_text("{")
    assert len(Repository.open(repo.path).operations()) == 1
    assert f"{path} is damaged" in caplog.text


def test_notes_and_hints_are_not_logged(repo, caplog):
    repo.sh("commit package-lock.json {}; echo edit >a.txt")
    assert "stayed behind" in repo.wt("enter shown").err
    Repository.open(repo.path).enter("quiet")
    assert caplog.records == []
