"""Brings a trash entry back, in steps that can be repeated after a kill.

First what shrinking deleted is made again. Each file is written under a scratch name and then
renamed, so one that is there is complete. Once the record is written, an interrupted restore is
finished, never undone. The caller holds the locks of the entry and of the name.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.state import admins, provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import manifest, move_in, pins
from git_agent_wt.trash.manifest import ManifestRow
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import our_command, some

_REFLOG_MESSAGE = "agentwt: restore"
_BATCH_BYTES = 64 << 20


def move_back(worktree: Worktree, entry: Entry) -> None:
    """Moves the entry back. The worktree is stored already, with the intent `restoring`."""
    repo = worktree.repo
    pins.put_lfs_objects_back(repo, entry)
    with repo.lock_registry():
        _bring_back_refs(worktree, entry)
        _move_files_back(worktree, entry)
        _move_admin_back(worktree, entry)
    if worktree.admin.is_dir():
        _mend_head(worktree, entry)
        registry.link_submodules(worktree)


def _bring_back_refs(worktree: Worktree, entry: Entry) -> None:
    git = worktree.repo.git
    ids = git.ids(worktree.ref, worktree.base)
    updates = []
    if base := ids.get(worktree.base):
        updates.append(f"update {worktree.base_ref} {base}")
    if entry.checkpoint:
        updates.append(f"update {worktree.checkpoint_ref} {entry.checkpoint}")
    git.update_refs("restore", *updates)
    _bring_back_branch(worktree, entry, current=ids.get(worktree.ref, ""))


def _bring_back_branch(worktree: Worktree, entry: Entry, current: str) -> None:
    """Makes the branch again by replaying its reflog. `current` is its tip, if it exists."""
    if not entry.tip or current == entry.tip:
        return
    logged = [commit for commit, _, _ in entry.reflog]
    # A branch that is there was kept and has moved on, unless a killed restore half replayed it.
    if current and (entry.keeps_branch or current not in logged):
        return
    for commit, date, message in _steps_to(entry.tip, entry.reflog, worktree.repo.git):
        git = worktree.repo.git
        if date:
            git = git.with_env(GIT_COMMITTER_DATE=date)
        flags = ("--create-reflog", "-m", message or _REFLOG_MESSAGE)
        git("update-ref", *flags, worktree.ref, commit, current, uninterruptible=True)
        current = commit


def _steps_to(tip: str, reflog: list[list[str]], git: Git) -> list[list[str]]:
    """The lines of the reflog whose commits git still has, with a last one at the tip."""
    present = git.ids(*(commit for commit, _, _ in reflog))
    steps = [line for line in reflog if line[0] in present]
    if not steps or steps[-1][0] != tip:
        steps.append([tip, "", _REFLOG_MESSAGE])
    return steps


def _move_files_back(worktree: Worktree, entry: Entry) -> None:
    tree = entry.tree(worktree.repo)
    folder = worktree.folder
    if not os.path.lexists(tree):
        return
    if os.path.lexists(folder):
        message = f"cannot finish restoring '{worktree.name}': {folder} is in the way"
        raise AgentwtError("name-taken", message, f"move it aside, then run: {our_command('gc')}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        move_in.move_folder(tree, folder)
    except OSError:
        registry.drop_empty_root(worktree)
        raise


def _move_admin_back(worktree: Worktree, entry: Entry) -> None:
    saved = entry.admin(worktree.repo)
    if not worktree.is_ours and worktree.admin.exists() and not registry.has_its_admin(worktree):
        worktree.take_own_admin()
    if saved.is_dir():
        # Locked first, or a `git worktree prune` could take it before it is linked.
        registry.lock(worktree, saved)
        worktree.admin.parent.mkdir(exist_ok=True)
        saved.rename(worktree.admin)
    if worktree.admin.is_dir():
        registry.link(worktree)
    if not worktree.is_ours:
        registry.unlock(worktree.admin)


def _mend_head(worktree: Worktree, entry: Entry) -> None:
    """Makes HEAD name the commit that it did, even if its branch has moved or has a new name."""
    git = worktree.admin_git
    before = Worktree(worktree.repo, entry.record)
    head_ref = git("symbolic-ref", "--quiet", "HEAD", ok=None).text
    if before.branch != worktree.branch:
        _rename_branch_in_state_files(worktree, before)
        if head_ref == before.ref:
            head_ref = worktree.ref
            git("symbolic-ref", "HEAD", head_ref)
    if head_ref and entry.head:
        _detach_if_moved_or_taken(worktree, head_ref, entry.head)


def _rename_branch_in_state_files(worktree: Worktree, before: Worktree) -> None:
    """A paused rebase or bisect has noted the branch to which it will return."""
    new_names = {before.ref: worktree.ref, before.branch: worktree.branch}
    for name in admins.BRANCH_NOTES:
        path = worktree.admin / name
        if new_name := new_names.get(files.read_line(path) or ""):
            files.write_atomically(path, f"{new_name}\n")


def _detach_if_moved_or_taken(worktree: Worktree, ref: str, commit: str) -> None:
    git = worktree.admin_git
    branch = ref.removeprefix("refs/heads/")
    on_the_branch = admins.holders(worktree.repo, branch)
    if len(on_the_branch) <= 1 and git.ids(ref).get(ref) == commit:
        return
    git("update-ref", "--no-deref", "-m", _REFLOG_MESSAGE, "HEAD", commit, uninterruptible=True)
    warning = f"HEAD is detached: branch {branch} has moved, or is checked out elsewhere"
    worktree.repo.reporter.tell("warning", warning)


def unshrink(repo: Repo, entry: Entry) -> None:
    """Makes the entry whole again, where it lies. It can be cut short and repeated."""
    tree = entry.tree(repo)
    rows = manifest.read(repo, entry)
    if not rows:
        return
    # From here on the entry may be shrunk anew.
    entry.shrunk_marker(repo).unlink(missing_ok=True)
    folders = sorted(row for row in rows if row.kind == "folder")
    _make_writable_folders(tree, folders)
    absent = [row for row in rows if not os.path.lexists(f"{tree}/{row.path}")]
    _write_blobs(repo, entry, [row for row in absent if row.oid])
    _copy_again(repo, entry, [row.path for row in absent if row.kind == "copy"])
    for row in reversed(folders):
        _finish_folder(tree / row.path, row)


def _finish_folder(folder: Path, row: ManifestRow) -> None:
    """Another user's folder cannot be changed, but neither could shrinking change it."""
    with suppress(PermissionError):
        os.chmod(folder, row.mode)
        if row.mtime_ns:  # release 1.0 notes none
            os.utime(folder, ns=(row.mtime_ns, row.mtime_ns))


def _make_writable_folders(tree: Path, folders: Iterable[ManifestRow]) -> None:
    files.make_writable(tree)
    for row in folders:
        folder = tree / row.path
        if not folder.is_dir():
            folder.mkdir()
            manifest.give_owner(folder, like=folder.parent)
        with suppress(PermissionError):  # then shrinking could delete nothing in it either
            files.make_writable(folder)


def _write_blobs(repo: Repo, entry: Entry, rows: Iterable[ManifestRow]) -> None:
    by_submodule = attrgetter("submodule")
    for submodule, group in groupby(sorted(rows, key=by_submodule), key=by_submodule):
        for batch in _batches(group):
            _write_batch(repo, entry, submodule, batch)


def _batches(rows: Iterable[ManifestRow]) -> Iterator[list[ManifestRow]]:
    """Git's output passes through a temporary file, whose size this bounds."""
    batch = []
    total = 0
    for row in rows:
        batch.append(row)
        total += row.size
        if total > _BATCH_BYTES:
            yield batch
            batch = []
            total = 0
    yield batch


def _write_batch(repo: Repo, entry: Entry, submodule: str, rows: Sequence[ManifestRow]) -> None:
    git = manifest.blob_git(repo, entry, submodule)
    tree = entry.tree(repo)
    scratch = entry.scratch(repo)
    files.delete_tree(scratch)
    with tempfile.TemporaryFile(dir=scratch.parent) as stream:
        oids = line_joined(row.oid for row in rows)
        git("cat-file", "--batch", "--buffer", input=oids, stdout=stream)
        stream.seek(0)
        for row in rows:
            with open(scratch, "wb") as file:
                _copy_blob(stream, file, row)
            manifest.give_owner(scratch, like=tree)
            os.chmod(scratch, row.mode)
            os.utime(scratch, ns=(row.mtime_ns, row.mtime_ns))
            os.rename(scratch, f"{tree}/{row.path}")


def _copy_blob(stream: IO[bytes], file: IO[bytes], row: ManifestRow) -> None:
    """Copies the next object in the output of `cat-file --batch`, which must be the row's blob."""
    header = stream.readline().split()  # the id, and then either type and size, or "missing"
    left = int(header[2]) if header[1:2] == [b"blob"] else 0
    digest = trees.blob_hasher(row.oid, left)
    while block := stream.read(min(left, manifest.BLOCK_BYTES)):
        digest.update(block)
        file.write(block.replace(b"\n", b"\r\n") if row.kind == "crlf" else block)
        left -= len(block)
    stream.read(1)  # the line end after each object
    if len(header) != 3 or digest.hexdigest() != row.oid:
        message = f"cannot rebuild {row.path}: the repository has lost object {row.oid}"
        raise AgentwtError("damaged", message)


def _copy_again(repo: Repo, entry: Entry, paths: Sequence[str]) -> None:
    """Copies included caches from their checkout once more, and warns of those that have gone.

    Release 1.0 left such a row for every unchanged copy.
    """
    tree = entry.tree(repo)
    scratch = entry.scratch(repo)
    source = repo.home / provided.load(entry.admin(repo)).source
    gone = [path for path in paths if not os.path.lexists(source / path)]
    for path in set(paths).difference(gone):
        files.delete_tree(scratch)
        files.copy_tree(source / path, scratch)
        scratch.rename(tree / path)
    if gone:
        warning = f"not copied again, since {source} no longer has them: {some(gone)}"
        repo.reporter.tell("warning", warning)
