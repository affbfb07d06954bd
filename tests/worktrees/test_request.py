"""Every way to make a worktree checks its name and branch before anything is written."""

import json

import pytest

from git_agent_wt import AgentwtError, Repository

BAD_NAMES = ["HEAD", "up/../out", "x" * 65]
BAD_BRANCHES = ["HEAD", "@", "refs/heads/x", "-x", "x.lock", ""]

NAMING = [
    "enter {}",
    "enter {} --resume",
    "run --name {} -- touch ran",
    "run --name {} --detach -- touch ran",
    "run --group {} -- touch ran",
    "fanout --name fine --name {} -- touch ran",
    "fanout --task fine=true --task {}=true",
    "fanout -n 2 --group {} -- touch ran",
]
BRANCHING = [
    "enter w --branch={}",
    "enter w --resume --branch={}",
    "run --branch={} -- touch ran",
    "run --detach --branch={} -- touch ran",
    "fanout --name w --branch={} -- touch ran",
]


def enter_block(api, name):
    with api.worktree(name):
        pytest.fail("the block ran")


PYTHON = {
    "enter": lambda api, name: api.enter(name),
    "enter's branch": lambda api, name: api.enter("w", branch=name),
    "run": lambda api, name: api.run(["true"], name=name),
    "worktree": enter_block,
}


def assert_nothing_was_made(repo):
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert repo.traces() == []


@pytest.mark.parametrize("line", NAMING)
def test_a_bad_name(repo, line):
    for name in BAD_NAMES:
        assert repo.error(line.format(name), status=None)["code"] == "bad-name", name
    assert_nothing_was_made(repo)


@pytest.mark.parametrize("line", BRANCHING)
def test_a_bad_branch(repo, line):
    for branch in BAD_BRANCHES:
        assert repo.error(line.format(branch), status=None)["code"] == "bad-name", branch
    assert_nothing_was_made(repo)


def test_a_branch_pattern_is_checked_for_each_attempt(repo):
    line = "fanout --name fine --name lock --branch try.{name} -- touch ran"
    assert "'try.lock' is not a valid branch" in repo.error(line)["message"]
    assert_nothing_was_made(repo)


@pytest.mark.parametrize(("prefix", "name"), [("try.", "lock"), ("HE", "AD")])
def test_a_prefix_and_a_name_that_are_bad_only_together(repo, prefix, name):
    repo.git("config", "agentwt.branchPrefix", prefix)
    assert repo.error("enter", name)["code"] == "bad-name"
    assert_nothing_was_made(repo)

    repo.enter("old", "touch draft")
    repo.wt("rm old -f")
    assert repo.error("restore old --as", name)["code"] == "bad-name"
    assert (repo.states(), repo.trashed()) == ({}, ["old"])


def test_restoring_under_a_bad_name_leaves_the_entry(repo):
    repo.enter("old", "touch draft")
    repo.wt("rm old -f")
    for name in BAD_NAMES:
        assert repo.error("restore old --as", name)["code"] == "bad-name", name
    assert (repo.states(), repo.trashed()) == ({}, ["old"])


def test_claude_codes_hook(repo):
    for name in BAD_NAMES:
        request = json.dumps({"hook_event_name": "WorktreeCreate", "name": name})
        assert "not a valid name" in repo.wt("hook claude-code", input=request, status=1).err
    assert_nothing_was_made(repo)


@pytest.mark.parametrize("way", PYTHON)
def test_python(repo, way):
    with pytest.raises(AgentwtError) as error:
        PYTHON[way](Repository.open(repo.path), "HEAD")
    assert error.value.code == "bad-name"
    assert_nothing_was_made(repo)
