"""A conversation outlives its unchanged worktree, and the log has every turn."""

import pytest

from git_agent_wt import Repository
from tests.clients.replay import SESSION, stand_in

EDIT = "echo made >>made"


@pytest.fixture(autouse=True)
def agents_that_change_nothing(repo, monkeypatch):
    """Claude Code's stand-in is denied something, and that of Codex is not."""
    stand_in(repo, "claude", script=":")
    monkeypatch.setenv("PATH", stand_in(repo, "codex", script=":")["PATH"])


def arguments(repo):
    return (repo.home / "arguments").read_text()


def waiting(repo):
    return {each["name"]: each["why"] for each in repo.json("list")["waiting"]}


@pytest.mark.parametrize("is_shrunk", [False, True])
def test_an_answer_continues_it_on_the_code_of_today(repo, is_shrunk):
    reply = repo.wt("ask --name q --agent codex:large --access full", "Drop Node 6?")
    assert reply.err.endswith("[worktree auto-cleaned]\n") and "ask --name q" in reply.err
    assert waiting(repo) == {}
    if is_shrunk:
        repo.settle()
    repo.git("commit", "--allow-empty", "-m", "later")
    assert repo.json("ask --name q", "Why?")["outcome"] == "auto-cleaned"
    stand_in(repo, "codex", script=EDIT)
    worktree = repo.json("ask --name q", "Yes")["worktree"]
    assert {SESSION, "--model=large", "--sandbox=danger-full-access"} < set(arguments(repo).split())
    assert (worktree["title"], worktree["base"]) == ("Drop Node 6?", repo.git("rev-parse", "HEAD"))
    log = repo.wt("logs q").out
    assert [line for line in log.splitlines() if line[0] == ">"] == [
        "> Drop Node 6?",
        "> Why?",
        "> Yes",
    ]
    assert log.count("I made it.") == log.count("make test") == 3


@pytest.mark.parametrize("start", ["--on topic", "--base below", "--carry", "--sparse src"])
def test_the_new_worktree_starts_as_the_first_did(repo, start):
    repo.git("branch", "topic")
    repo.wt("run --name below -- touch below")
    (repo.path / "carried").touch()

    def described(name):
        worktree = repo.json(f"status {name}")["worktree"]
        listed = sorted(path.name for path in repo.folder(name).iterdir())
        return listed, worktree["target"], worktree["branch"] == "topic"

    repo.wt(f"enter plain {start}")
    expected = described("plain")
    repo.wt("rm plain")
    repo.wt(f"ask --name q {start} Well?")
    repo.wt("ask --name q --keep Yes")
    assert described("q") == expected


@pytest.mark.parametrize("answer", ["--name q Yes", "--task q=Yes"])
def test_an_answer_lands_where_the_question_would_have(repo, answer):
    repo.wt("ask --name q --agent codex Well?")
    repo.sh("git switch -qc elsewhere; commit private private")
    stand_in(repo, "codex", script=f"{EDIT}; test ! -e private")
    repo.wt(f"ask --land --test true {answer}")
    assert repo.git("diff", "--name-status", "elsewhere", "main") == "A\tmade\nD\tprivate"


def test_an_answer_gets_no_more_access_than_the_question_had(repo):
    repo.wt("ask --name q --agent codex Well?")
    repo.wt("ask --name q Yes")
    assert SESSION in arguments(repo) and "danger-full-access" not in arguments(repo)


def test_a_follow_up_to_removed_work_gets_that_work_back(repo):
    stand_in(repo, "codex", script=EDIT)
    repo.each("ask --name w --agent codex Do", "rm w -f", "ask --name w More")
    assert (repo.folder() / "made").read_text() == "made\nmade\n"


def test_one_that_nobody_heard_waits_until_it_is_answered(repo):
    repo.wt("ask --detach --name q --agent codex Well?")
    repo.wt("wait q")
    repo.settle()
    (listed,) = Repository.open(repo.path).waiting()
    assert (listed.name, listed.answer) == ("q", "I made it.")
    assert "(I made it.)" in repo.wt("list").out and "1 needs you" in repo.wt("list").out
    assert repo.wt("logs q").out.count("I made it.") == 1
    repo.wt("ask --name q --keep Yes")
    repo.wt("rename q other")
    assert waiting(repo) == {}


def test_a_task_that_only_asks_reads_as_it_does_in_the_list(repo):
    rows = repo.wt("ask --group g --task q=Well? --agent codex").out.splitlines()
    assert rows[1].split()[:2] == ["q", "waiting"]
    (attempt,) = repo.json("compare --group g")["attempts"]
    assert (attempt["attention"], attempt["why"]) == ("waiting", waiting(repo)["q"])


@pytest.mark.parametrize("which", ["q", "--all", "--group g"])
def test_one_that_was_denied_waits_until_it_is_removed(repo, which):
    repo.wt("ask --name q --group g --agent claude Well?")
    assert repo.wt(f"rm {which} --dry-run").out == "would remove q\n"
    assert "was denied" in waiting(repo)["q"]
    assert repo.wt(f"rm {which}").out == "removed q\n"
    assert waiting(repo) == {}
    repo.settle()
    repo.wt("ask --name q --agent claude Another")
    assert SESSION not in arguments(repo)


def test_a_name_that_is_made_up_continues_nothing(repo):
    for _ in range(2):
        repo.wt("ask --agent claude Well?")
        repo.settle()
    assert SESSION not in arguments(repo) and len(waiting(repo)) == 2


def test_it_expires_with_the_trash(repo):
    repo.wt("ask --name q --agent claude Well?")
    repo.git("config", "agentwt.trashDays", "0")
    repo.wt("gc")
    assert waiting(repo) == {} and repo.traces() == []


def test_a_task_that_asks_is_answered_and_lands(repo):
    repo.git("config", "agentwt.test", "true")
    repo.wt("ask --task q=Well? --agent codex --land --fix --detach")
    repo.wt("wait q")
    assert list(waiting(repo)) == ["q"]
    stand_in(repo, "codex", script=EDIT)
    repo.wt("ask --name q --land Yes")
    assert SESSION in arguments(repo) and (repo.path / "made").exists()
    assert waiting(repo) == {}


def test_status_says_where_a_conversation_without_a_worktree_is(repo):
    repo.wt("ask --name q --agent codex", "Drop Node 6?")
    said = repo.wt("status q", status=1).err
    assert "git agentwt logs q" in said and "git agentwt ask --name q" in said
