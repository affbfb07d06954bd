"""Works out what a checkout's files and index would be if git checked some changes out.

Git writes the files into the operation's own folder, so a filter that fails has changed nothing.
"""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from pathlib import Path

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, nul_joined
from git_agent_wt.git.trees import Difference
from git_agent_wt.history import contents, twins
from git_agent_wt.history.edits import Place, Side
from git_agent_wt.system import files


def checked_out(
    place: Place, tree: str, changes: Sequence[Difference], store: Path, needed: Container[str] = ()
) -> Side:
    """The files, folders and index entries that the changed paths have once the checkout is at `tree`.

    A path that its sparse checkout leaves out gets no file, unless it is `needed`.
    """
    twins.require_none(place.git, place.folder, tree, changes)
    return as_it_was(place, tree, changes, store, needed)


def as_it_was(
    place: Place, tree: str, changes: Sequence[Difference], store: Path, needed: Container[str]
) -> Side:
    """`checked_out` for a tree that the checkout has had before, and so may have again."""
    arriving = [change for change in changes if change.new_mode != trees.ABSENT]
    optional = [change for change in arriving if change.path not in needed]
    left_out = outside_sparse_checkout(place, optional)
    shown = [change for change in arriving if change.path not in left_out]
    attributes_from = tree if _changes_attributes(changes) else None
    made: dict[str, str | None] = dict.fromkeys(change.path for change in changes)
    made |= _write_into_store(place, attributes_from, shown, store)
    return Side(made, _folders_for(shown), entries_of(changes, left_out))


def _folders_for(changes: Sequence[Difference]) -> dict[str, int]:
    """The folders that the files lie in, and an empty one for each submodule."""
    folders: list[str] = []
    for change in changes:
        folders += files.ancestors(change.path)
        if change.new_mode == trees.GITLINK:
            folders.append(change.path)
    return dict.fromkeys(folders, 0)


def entries_of(changes: Sequence[Difference], left_out: Container[str]) -> dict[str, list[str]]:
    """The index entries after these changes, flagged where a sparse checkout has `left_out` the file."""
    entries = {}
    for change in changes:
        flag = index.OUTSIDE_SPARSE if change.path in left_out else index.PLAIN
        entries[change.path] = index.entry(change.new_mode, change.new_id, flag)
    return entries


def _changes_attributes(changes: Sequence[Difference]) -> bool:
    return any(os.path.basename(change.path) == ".gitattributes" for change in changes)


def _write_into_store(
    place: Place, attributes_from: str | None, changes: Sequence[Difference], store: Path
) -> dict[str, str | None]:
    """Filters run in the checkout, unless its attributes are about to be replaced by a tree's."""
    changes = [change for change in changes if change.new_mode != trees.GITLINK]
    if not changes:
        return {}
    work = store / "work"
    new = work / "files"
    new.mkdir(parents=True)
    paths = [change.path for change in changes]
    if attributes_from:
        git = Git.at(new, place.git_dir, new).with_index(work / "index")
        git("read-tree", "--no-sparse-checkout", attributes_from)
    else:
        git = place.git.with_index(work / "index")
        _fill_index(git, changes)
    git("checkout-index", f"--prefix={new}/", "-z", "--stdin", input=nul_joined(paths))
    made = {path: contents.move_into(new, path, store) for path in paths}
    files.delete_tree(work)
    return made


def outside_sparse_checkout(place: Place, changes: Sequence[Difference]) -> set[str]:
    """Asks git, by checking just these paths out in an empty folder."""
    if not changes or not (place.git_dir / "info" / "sparse-checkout").exists():
        return set()
    with files.scratch_folder() as scratch:
        (scratch / "files").mkdir()
        git = Git.at(scratch / "files", place.git_dir, scratch / "files")
        git = git.with_index(scratch / "index").with_config("index.sparse=false")
        _fill_index(git, changes)
        git("read-tree", "-u", "--reset", "--no-recurse-submodules", git("write-tree").text)
        rows = git("ls-files", "-t", "-z").fields
    return {row[2:] for row in rows if row.startswith(index.OUTSIDE_SPARSE)}


def _fill_index(git: Git, changes: Sequence[Difference]) -> None:
    rows = (f"{change.new_mode} {change.new_id}\t{change.path}" for change in changes)
    git("update-index", "-z", "--index-info", input=nul_joined(rows))
