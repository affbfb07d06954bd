"""Which attempts `--discard-others` spares."""

from tests.shell_agent import added


def test_an_attempt_that_was_named_to_land_is_not_discarded(repo):
    for name in ("good", "bad", "other"):
        repo.agent(f"touch {name}", f"--name {name} --group g")
    repo.wt("land good bad --discard-others --test 'test ! -e bad'", status=4)
    assert (added(repo), repo.states()) == ({"good"}, {"bad": "preserved"})


def test_an_attempt_that_someone_has_entered_is_not_discarded(repo):
    for name in "ab":
        repo.agent(f"touch {name}", f"--name {name} --group g")
    repo.wt("enter b --resume")
    repo.wt("merge a --discard-others")
    assert repo.states() == {"b": "active"}
