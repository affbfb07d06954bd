"""`uninstall` adds nothing of its own."""

import pytest

from tests.scratch import picture


@pytest.mark.parametrize("target", ["all", "hooks", "cursor"])
def test_a_repository_that_never_had_the_tool_stays_as_it_was(repo, target):
    before = picture(repo.path / ".git"), picture(repo.path)
    repo.wt("uninstall", target)
    repo.settle()
    assert (picture(repo.path / ".git"), picture(repo.path)) == before
