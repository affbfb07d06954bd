"""Git for merging into a branch, under that branch's own `.gitattributes`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.history.branches import Branch
from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git, nul_joined


@contextmanager
def of(branch: Branch) -> Iterator[Git]:
    """Git in the branch's checkout, or else in a folder that holds only its attribute files."""
    if branch.place:
        yield branch.git
        return
    rows = branch.git("ls-tree", "-r", "-z", branch.tip).fields
    rows = [row for row in rows if os.path.basename(row.partition("\t")[2]) == ".gitattributes"]
    with files.scratch_folder() as scratch:
        folder = scratch / "files"
        folder.mkdir()
        git = Git.at(folder, branch.repo.common, folder).with_index(scratch / "index")
        if rows:
            git("update-index", "-z", "--index-info", input=nul_joined(rows))
            git("checkout-index", "--all")
        yield git
