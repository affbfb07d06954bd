"""Reads a trashed worktree's files where they lie, as a tree, without restoring it."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.changes import staging
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.uncommitted import copy_index, looking
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.store import Entry


def tree_of(writing: Git, repo: Repo, entry: Entry, head: str) -> str:
    """What `git add -A` would have staged, without what was provided or is too large.

    New objects go where those of `writing` do.
    """
    with store.lock(repo, entry.id), files.scratch_folder() as scratch:
        top = entry.tree(repo)
        if not files.is_folder(top):
            raise AgentwtError("missing", f"the files of trash entry {entry.id} are not at {top}")
        git = looking(Git.at(top, repo.common, top)).with_env(**writing.env)
        git = git.with_config("core.safecrlf=false", "core.sparseCheckout=false")
        git = copy_index(git, entry.admin(repo), scratch, ())
        # Shrinking has deleted the files that equal HEAD's.
        shrunk = {row.path for row in manifest.read(repo, entry) if row.oid}
        paths = [path for path in _differing(repo, entry, git, scratch) if path not in shrunk]
        gone = {path for path in paths if not _is_file(top, path)}
        tree = staging.write_tree(git, gone, set(paths) - gone)
    only_staged = [
        change for change in trees.differences(writing, tree, head) if change.path in shrunk
    ]
    return trees.overlay(writing, tree, only_staged) if only_staged else tree


def _differing(repo: Repo, entry: Entry, git: Git, scratch: Path) -> list[str]:
    top = entry.tree(repo)
    (scratch / "ignored").write_bytes(line_joined(map(registry.literal_pattern, entry.ignored)))
    new = git("ls-files", "-z", "--others", f"--exclude-from={scratch}/ignored").fields
    new = [path for path in new if _is_file(top, path)]
    new = [path for path in new if (top / path).lstat().st_size <= repo.config.max_file_size]
    rows = [row.partition("\t") for row in git("ls-files", "-z", "--stage", "--modified").fields]
    edited = [path for header, _, path in rows if not header.startswith(trees.GITLINK)]
    known = provided.load(entry.admin(repo))
    return [path for path in {*new, *edited} if not known.is_unchanged(top, path)]


def _is_file(top: Path, path: str) -> bool:
    return (
        os.path.lexists(top / path)
        and not files.is_folder(top / path)
        and not files.obstacle(top, path)
    )
