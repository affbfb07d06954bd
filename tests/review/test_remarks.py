"""Which points of a pull request the user has kept in the editor."""

import pytest

from git_agent_wt.review.remarks import Remark, kept


@pytest.mark.parametrize(
    ("left", "lines"),
    [
        (["ann on a.txt:1", "Rename it"], ["Rename it"]),
        (["ann on a.txt:1 and b.txt", "Rename it"], ["Rename it", "and b.txt"]),
        (["ann on a.txt:1"], None),
        (["Rename it"], None),
    ],
)
def test_what_is_typed_after_a_heading_stays_with_its_point(left, lines):
    found = kept([Remark("ann on a.txt:1", ["Rename it"])], {1: left})
    assert (found[1].lines if found else None) == lines
