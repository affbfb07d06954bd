"""Comments that no agent has had stay until one has, however many reviews come between."""

from tests import shell_agent


def test_the_comments_of_several_failed_turns_add_up(repo):
    shell_agent.configure(repo, repair="test -e ~/works")
    repo.agent("echo code >new")
    for text in ("One", "Two"):
        assert not repo.json(f"review w -c ::{text}", status=None)["sent"]
    (repo.home / "works").touch()
    reply = repo.json("review w", env={"GIT_EDITOR": "touch"})
    assert reply["sent"] and "One" in reply["prompt"] and "Two" in reply["prompt"]
