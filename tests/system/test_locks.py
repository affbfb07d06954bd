"""Locks under the limits that a sandbox may set."""

import pytest


@pytest.mark.parametrize("limit", [48, 100])
def test_a_low_limit_on_open_files(repo, limit):
    repo.sh(f"ulimit -n {limit}; git agentwt run --name w -- touch made; git agentwt merge w")
    assert repo.git("ls-files", "made") == "made"
