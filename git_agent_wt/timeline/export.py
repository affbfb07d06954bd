"""Gets a snapshot's content back out: as exact files, or as a commit for diffs and merges."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection
from pathlib import Path

from git_agent_wt.changes import staging
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import survey
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import Content, Timeline


def write_files(
    worktree: Worktree, snapshot: FullSnapshot, paths: Collection[str], top: Path
) -> None:
    """Makes these paths under `top`, a folder that nobody else has yet, as the snapshot has them."""
    timeline = Timeline(worktree.repo, worktree.id)
    contents = {
        path: Content.parse(each) for path in paths if (each := snapshot.state.files.get(path))
    }
    for path in paths:
        if not files.obstacle(top, path) and not files.is_folder(top / path):
            (top / path).unlink(missing_ok=True)
    _remove_emptied_folders(top, set(paths).difference(contents))
    blobs = _base_blobs(worktree, {path for path in contents if not contents[path].is_stored})
    for path, content in contents.items():
        place = top / path
        if obstacle := files.obstacle(top, path):
            obstacle.unlink()
        files.delete_tree(place)
        place.parent.mkdir(parents=True, exist_ok=True)
        if path in blobs:
            place.write_bytes(blobs[path])
        else:
            timeline.copy_out(content.digest, place)
        _give_mode(place, content.mode)


def uncommitted_paths(snapshot: FullSnapshot) -> list[str]:
    """The paths where the snapshot has uncommitted work, and holds it."""
    paths = (path for path, is_uncommitted in snapshot.state.uncommitted.items() if is_uncommitted)
    return [path for path in paths if path not in snapshot.record.left_out]


def as_commit(worktree: Worktree, snapshot: FullSnapshot) -> str:
    """A private commit of the uncommitted work on the snapshot's HEAD, as `git add` would take it."""
    repo = worktree.repo
    head = snapshot.record.head
    Timeline(repo, worktree.id).bring_back_objects(snapshot, worktree.base)
    paths = uncommitted_paths(snapshot)
    with files.scratch_folder() as scratch:
        top = scratch / "files"
        top.mkdir()
        write_files(worktree, snapshot, paths, top)
        git = Git.at(top, repo.common, top).with_env(**repo.git.env).with_index(scratch / "index")
        git = git.with_config("core.sparseCheckout=false")
        git("read-tree", head)
        index.write(git, _staged_submodules(snapshot))
        present = [path for path in paths if snapshot.state.files.get(path)]
        gone = _without_submodules(git, set(paths).difference(present))
        tree = staging.write_tree(git, gone, present)
    message = f"agentwt: snapshot {snapshot.record.number} of {worktree.name}"
    return repo.git.private_commit(tree, [head], message)


def latest_work(worktree: Worktree) -> FullSnapshot | None:
    """The newest snapshot that holds work, from which a missing folder is rebuilt."""
    log = Timeline(worktree.repo, worktree.id).log
    for record in reversed(log.records()):
        if record.files and not record.may_be_half_deleted:
            return log.snapshot(record.number)
    return None


def commit_on(git: Git, commit: str, head: str) -> trees.Merged:
    """The uncommitted work in a commit from `as_commit`, on top of `head`, which may have moved on since."""
    return trees.three_way(git, git("rev-parse", f"{commit}^").text, head, commit)


def _remove_emptied_folders(top: Path, deleted: Collection[str]) -> None:
    """A folder that stayed would keep its spelling for the files of its twin."""
    folders = {folder for path in deleted for folder in files.ancestors(path)}
    for folder in sorted(folders, reverse=True):
        if not files.obstacle(top, folder):
            files.remove_if_empty(top / folder)


def _staged_submodules(snapshot: FullSnapshot) -> index.Entries:
    staged = snapshot.state.staged
    settled = [path for path in staged if len(staged[path]) == 1 and staged[path][0].endswith(" 0")]
    return {path: staged[path] for path in settled if index.is_submodule(staged[path])}


def _without_submodules(git: Git, paths: set[str]) -> list[str]:
    entries = index.read(git, paths)
    return [path for path in paths if not index.is_submodule(entries[path])]


def _base_blobs(worktree: Worktree, paths: Collection[str]) -> dict[str, bytes]:
    in_base = survey.base_files(worktree, paths)
    if not in_base:
        return {}
    asked = line_joined(each.blob for each in in_base.values())
    output = worktree.repo.git("cat-file", "--batch=%(objectsize)", input=asked).raw
    blobs = {}
    position = 0
    for path in in_base:
        start = output.index(b"\n", position) + 1
        end = start + int(output[position:start])
        blobs[path] = output[start:end]
        position = end + 1
    return blobs


def _give_mode(place: Path, mode: int) -> None:
    if stat.S_ISLNK(mode):
        target = place.read_bytes()
        place.unlink()
        os.symlink(target, place)
    else:
        place.chmod(stat.S_IMODE(mode))
