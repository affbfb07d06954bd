"""Git for merging into a branch, under that branch's own `.gitattributes`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from git_agent_wt.history.branches import Branch
from git_agent_wt.history.edits import Place, head_ref
from git_agent_wt.repo import admins, files
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.repository import Repo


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


def of_revision(repo: Repo, ref: str | None, tip: str) -> AbstractContextManager[Git]:
    """The same for any commit, which may be the tip of `ref`. A broken checkout counts as none."""
    place = None
    for each in admins.checkouts(repo):
        git_dir = repo.common if each.path == repo.main else files.linked_git_dir(each.path)
        if git_dir and each.branch and head_ref(each.branch) == ref:
            place = Place(each.path, git_dir)
    return of(Branch(repo, ref or tip, tip, place))
