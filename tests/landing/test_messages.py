"""Commit messages that come from an agent, or from `agentwt.messageCommand`."""

import pytest

from git_agent_wt.runs.reply import parse
from tests.clients.replay import SUCCESSES, answering, stand_in
from tests.scratch import REMOTE

MESSAGE = "Add a cache\n\nIt was slow."


def ask(repo, prompt, message=MESSAGE, client="claude", script="echo made >>made"):
    reply = f"Done.\n\n<commit-message>\n{message}\n</commit-message>" if message else "Which?"
    env = stand_in(repo, client, answering(client, reply), script)
    return repo.wt(f"ask --name w --agent {client}", prompt, env=env)


def named(path):
    return f"Add {path}\n\nCommitted by git agentwt, which was given no message."


def message_of(repo, revision="main"):
    return repo.git("log", "-1", "--format=%B", revision).strip()


@pytest.mark.parametrize("client", list(SUCCESSES))
def test_the_agents_message_lands_and_is_no_part_of_its_answer(repo, client):
    assert ask(repo, "please, a cache", client=client).out == "Done.\n"
    assert "<commit-message>" in (repo.home / "prompt").read_text()
    repo.wt("merge w")
    assert message_of(repo) == MESSAGE


@pytest.mark.parametrize(
    ("reply", "answer", "message"),
    [
        ("Use <commit-message>x</commit-message> tags.", None, None),
        ("Cut\n<commit-message>\nshort", None, None),
        ("A\n<commit-message>\n \n</commit-message>", "A", None),
        ("A\n```\n<commit-message>\n  S\n  B\n</commit-message>\n```\nZ", "A\nZ", "S\n\nB"),
        ("<commit-message># -S \x1b[31m\0\ud800\r\n</commit-message>", "", "-S ?"),
    ],
)
def test_what_counts_as_a_message(reply, answer, message):
    assert parse(reply)[:2] == (reply if answer is None else answer, message)


def test_a_message_serves_one_commit_and_outlasts_a_question(repo):
    ask(repo, "first")
    ask(repo, "a secret", message=None, script="true")
    repo.wt("commit w")
    repo.wt("undo")
    repo.sh("commit other x")
    repo.wt("sync w")
    assert message_of(repo, "worktree-w^") == MESSAGE
    (repo.folder() / "mine").write_text("by hand")
    assert "-m MSG" in repo.error("commit w", status=2)["message"]
    repo.wt("merge w")
    assert message_of(repo, "main^2") == named("mine")


def test_a_squash_has_the_latest_message_in_place_of_the_earlier(repo):
    ask(repo, "first")
    repo.wt("commit w")
    repo.sh("commit mine x", cwd=repo.folder())
    mine = message_of(repo, "worktree-w")
    ask(repo, "a secret", "Add a cache that expires")
    repo.wt("land w --no-test --squash --keep")
    assert message_of(repo) == f"Add a cache that expires\n\n{mine}"
    (repo.folder() / "later").write_text("by hand")
    repo.wt("merge w --squash")
    assert "cache" not in message_of(repo)


def test_the_message_of_an_agent_that_has_committed_is_not_given_to_later_work(repo):
    ask(repo, "first", script="touch made; git add made; git commit -qm Mine")
    (repo.folder() / "later").write_text("by hand")
    repo.wt("merge w")
    assert message_of(repo) == named("later")


@pytest.mark.parametrize(
    ("message", "text"),
    [(MESSAGE, tuple(MESSAGE.split("\n\n"))), (None, ("Work from worktree w", ""))],
)
def test_a_pull_request_has_the_message_and_no_prompt(repo, forge, message, text):
    ask(repo, "first", message)
    ask(repo, "a secret", message)
    repo.wt("push w --pr")
    assert [(each.title, each.body) for each in forge.requests] == [text]


@pytest.mark.parametrize(
    ("command", "message"),
    [("", named("made")), ("false", named("made")), ("echo Said", "Said")],
)
def test_push_commits_nothing_under_the_prompt(repo, command, message):
    repo.sh(REMOTE)
    repo.git("config", "agentwt.messageCommand", command)
    ask(repo, "a secret", message=None)
    repo.wt("push w")
    assert message_of(repo, "origin/worktree-w") == message


def test_a_sync_leaves_no_prompt_for_a_later_push(repo):
    repo.sh(REMOTE)
    ask(repo, "a secret", message=None)
    repo.sh("commit other x")
    repo.each("sync w", "push w")
    assert message_of(repo, "origin/worktree-w^") == named("made")


@pytest.mark.parametrize("verb", ["merge --squash", "land --no-test", "commit", "sync"])
def test_the_command_describes_work_that_has_no_message(repo, verb):
    locking = 'open F, ">>", shift; exit !flock F, LOCK_EX | LOCK_NB'
    is_queue_free = f"perl -MFcntl=:flock -e '{locking}' {repo.state}/flocks/merge"
    command = f"echo >>~/calls; {is_queue_free} && sed -n 's/^+n/N/p'"
    repo.git("config", "agentwt.messageCommand", command)
    repo.enter("w", "echo new line >new")
    repo.wt("merge w --dry-run")
    repo.wt("land w --no-test --dry-run")
    repo.wt(f"{verb} w")
    assert message_of(repo, "worktree-w" if verb in ("commit", "sync") else "main") == "New line"
    assert (repo.home / "calls").read_text() == "\n"


@pytest.mark.parametrize(
    ("command", "said"),
    [("echo A; false", "status 1"), ("true", "nothing"), ("sleep 600", "longer")],
)
def test_a_command_that_fails_gives_way_to_the_files(repo, command, said):
    repo.git("config", "agentwt.messageCommand", command)
    if said == "longer":
        repo.git("config", "agentwt.messageTimeout", "1s")
    ask(repo, "The title", message=None)
    assert said in repo.json("merge w")["warnings"][0]
    assert message_of(repo) == named("made")
