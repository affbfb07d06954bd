"""An entered worktree's work moves only for its owner, or for a caller that names none."""

import pytest

from git_agent_wt import RefusedError, Repository
from tests.scratch import kinds

# Each command, with a script that succeeds only once the command has done its job.
COMMANDS = {
    "merge w": "git cat-file -e main:draft",
    "apply w": "test -e draft",
    "commit w -m done": "git cat-file -e worktree-w:draft",
    "sync w": "test -e .agentwt/w/later",
}


@pytest.fixture
def owned(repo):
    """Ada has uncommitted work in `w`, and main has moved on."""
    repo.enter("w", "echo unfinished >draft", "--owner ada")
    repo.sh("commit later later")
    return repo


def everything(repo):
    """Both checkouts, all refs and the record."""
    record = repo.row()
    return repo.checkout(), repo.checkout(repo.folder()), repo.git("for-each-ref"), record


@pytest.mark.parametrize("line", COMMANDS)
def test_another_owner_is_refused_and_nothing_changes(owned, line):
    before = everything(owned)
    by_option = owned.json(f"{line} --owner bob", status=3)
    by_environment = owned.json(line, status=3, env={"AGENTWT_OWNER": "bob"})
    assert kinds(by_option) == kinds(by_environment) == {"owned"}
    assert by_option["findings"][0]["message"] == "by ada"
    assert everything(owned) == before


@pytest.mark.parametrize("flags", ["--owner ada", ""], ids=["its owner", "no owner"])
@pytest.mark.parametrize("line", COMMANDS)
def test_its_owner_and_a_caller_with_none_go_ahead(owned, line, flags):
    assert owned.sh(f"{COMMANDS[line]} || echo not yet") == "not yet"
    owned.wt(f"{line} {flags}")
    assert owned.sh(f"{COMMANDS[line]} && echo done") == "done"


def test_a_merge_with_no_owner_leaves_the_worktree_to_its_owner(owned):
    owned.wt("merge w")
    assert owned.git("show", "main:draft") == "unfinished"
    worktree = owned.json("status w")["worktree"]
    assert (worktree["state"], worktree["owner"]) == ("active", "ada")


def test_anyone_may_land_it_once_its_owner_has_let_go(owned):
    owned.each("exit w --owner ada", "merge w --owner bob")
    assert owned.git("show", "main:draft") == "unfinished"


@pytest.mark.parametrize("line", ["enter w --resume {}", "run --name w --resume {} -- touch ran"])
def test_another_owner_cannot_resume_it(owned, line):
    before = everything(owned)
    reply = owned.json(line.format("--owner bob"), status=None)
    assert (reply["error"]["code"], kinds(reply)) == ("refused", {"owned"})
    assert everything(owned) == before


def test_python_refuses_another_owner(owned):
    before = everything(owned)
    with pytest.raises(RefusedError) as refused:
        Repository.open(owned.path, owner="bob").merge("w")
    assert refused.value.status == 3
    assert [finding.kind for finding in refused.value.findings] == ["owned"]
    assert everything(owned) == before


@pytest.mark.parametrize("owner", ["ada", None])
def test_python_lands_for_its_owner_and_for_a_caller_with_none(owned, owner):
    result = Repository.open(owned.path, owner=owner).merge("w")
    assert result.commit == owned.git("rev-parse", "main")
    assert owned.git("show", "main:draft") == "unfinished"
