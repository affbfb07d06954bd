"""Worktrees that are only a record, for tests of code that needs no checkout."""

import time

from git_agent_wt.git import names
from git_agent_wt.state import records, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.reporter import Reporter


def opened(place):
    """The repository as a caller in that folder sees it."""
    return Repo(place, Reporter())


def store(repo, name, **fields):
    """Writes the record of a worktree, in place of any of that name."""
    record = records.Record(
        id=f"agentwt-{files.token()}",
        name=name,
        path=f".agentwt/{names.folder(name)}",
        branch=f"worktree-{name}",
        base=repo.head,
        created=time.time(),
        used=0,
    )._replace(**fields)
    if earlier := Worktree.load(repo, name):
        earlier.delete()
    tables.write(repo.database, record)
    return Worktree(repo, record)
