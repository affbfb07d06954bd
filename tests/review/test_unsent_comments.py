"""Comments that no agent has had stay until one has, however many reviews come between."""

from tests import shell_agent
from tests.scratch import executable


def test_the_comments_of_several_failed_turns_add_up(repo):
    shell_agent.configure(repo, repair="test -e ~/works")
    repo.agent("echo code >new")
    for text in ("One", "Two"):
        assert not repo.json(f"review w -c ::{text}", status=None)["sent"]
    (repo.home / "works").touch()
    reply = repo.json("review w", env={"GIT_EDITOR": "touch"})
    assert reply["sent"] and "One" in reply["prompt"] and "Two" in reply["prompt"]


def test_a_second_review_is_refused_while_the_editor_is_open(repo):
    shell_agent.configure(repo)
    repo.agent("echo code >new")
    second = "GIT_EDITOR=true git agentwt review w --json >~/second"
    editor = f'echo "Mend it." >>"$1"; {second}; true'
    reply = repo.json("review w", env={"GIT_EDITOR": str(executable(repo.home / "ed", editor))})
    assert "another review" in (repo.home / "second").read_text()
    assert "Mend it." in reply["prompt"] and shell_agent.noted(repo, "repairs") == ["w"]
