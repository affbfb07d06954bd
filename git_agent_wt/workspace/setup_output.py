"""Tells what the tool and set-up put in a worktree from what its user made."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.guard import caches, contents, inspection
from git_agent_wt.state import provided, records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import some

ASIDE = "agentwt/before-setup"
_REPLACED = "agentwt/during-setup"


def remember(worktree: Worktree, copies: list[str], failed: bool) -> bool:
    """Records all that is in a new worktree beyond its checkout, before anyone has had it.

    The trash keeps what a set-up that `failed` has left. Returns whether there is any such thing.
    """
    repo = worktree.repo
    folder = worktree.folder
    source = repo.source or repo.home
    # A copy that set-up has edited counts as its output.
    copies = [
        path
        for path in copies
        if files.is_folder(folder / path) or files.same_content(folder / path, source / path)
    ]
    found = _survey(worktree)
    left = sorted(found.keys() - copies) if failed else []
    record = provided.Provided(
        records.stored_path(repo, source), copies, found, left, _edited_blobs(worktree, found)
    )
    provided.save(worktree.admin, record)
    return bool(left)


def remember_copies(worktree: Worktree, copies: list[str]) -> None:
    """Adds to the record what was copied into a worktree that someone has had."""
    if not copies:
        return
    folder = worktree.folder
    known = provided.load(worktree.admin)
    kept = caches.outside_caches(worktree.repo, folder, copies)
    paths = [path for copy in kept for path in files.leaves(folder, copy)]
    fingerprints = {path: provided.fingerprint(folder / path) for path in paths}
    provided.save(worktree.admin, known._replace(fingerprints=known.fingerprints | fingerprints))


def remember_test_output(worktree: Worktree, paths: list[str]) -> None:
    """Adds to the record what our own test wrote. The trash keeps it, as a person may have."""
    known = provided.load(worktree.admin)
    written = {path: provided.fingerprint(worktree.folder / path) for path in paths}
    doubtful = sorted({*(known.maybe_work or ()), *paths})
    provided.save(
        worktree.admin,
        known._replace(fingerprints=known.fingerprints | written, maybe_work=doubtful),
    )


@contextmanager
def protecting_work(worktree: Worktree) -> Iterator[None]:
    """Surrounds set-up in a worktree that someone has had, and puts back work that it changes."""
    folder = worktree.folder
    admin = worktree.admin
    known = provided.load(admin)
    status = Reading(folder, admin).wait()
    work = _work(worktree, known, status.head)
    protected = {path: before for path, before in work.items() if _can_be_copied(folder, path)}
    backup = admin / ASIDE / files.token()
    index_backup = admin / f"index.{backup.name}"
    _copy_out(folder, protected, backup)
    if any(change.staged for change in status.changes):
        files.copy_file(admin / "index", index_backup)
    failure = None
    try:
        yield
    except AgentwtError as error:
        failure = error  # what a command wrote before it failed is still its output
    finally:
        if index_backup.exists():
            index_backup.replace(admin / "index")
        _undo_changes(worktree, protected, backup)
        files.delete_tree(backup)
        files.remove_if_empty(backup.parent)
    _remember_output(worktree, known, work)
    if failure:
        raise failure


def _work(worktree: Worktree, known: provided.Provided, head: str | None) -> dict[str, str]:
    """The fingerprint of each path that someone has changed, committed or not."""
    folder = worktree.folder
    committed = trees.differences(worktree.repo.git, worktree.base, head or worktree.base)
    found = _survey(worktree)
    for each in committed:
        found[each.path] = provided.fingerprint(folder / each.path)
    return _beyond(known, found)


def _undo_changes(worktree: Worktree, protected: dict[str, str], backup: Path) -> None:
    """Puts back each protected path whose fingerprint has changed."""
    folder = worktree.folder
    tell = worktree.repo.reporter.tell
    changed = [
        path
        for path, before in protected.items()
        if files.obstacle(folder, path) or provided.fingerprint(folder / path) != before
    ]
    if not changed:
        return
    tell("note", f"set-up changed work, which was put back: {some(changed)}")
    # A person may have made the change, so that version is kept too.
    replaced = worktree.admin / _REPLACED / backup.name
    if _copy_out(folder, changed, replaced):
        tell("note", f"the newer version is in {replaced}")
    for path in changed:
        _put_back(backup, folder, path)


def _remember_output(worktree: Worktree, known: provided.Provided, work: dict[str, str]) -> None:
    """Adds to the record what has appeared or changed during set-up, apart from the work."""
    found = _beyond(known, _survey(worktree))
    output = {path: now for path, now in found.items() if path not in work}
    maybe_work = set(known.maybe_work or ())
    if output:
        # What git does not ignore may have been written by someone at work meanwhile.
        maybe_work |= output.keys() & Reading(worktree.folder, worktree.admin).wait().paths
    updated = known._replace(
        copies=[path for path in known.copies if path not in output],
        fingerprints=known.fingerprints | output,
        maybe_work=sorted(maybe_work),
        edited_blobs=(known.edited_blobs or {}) | _edited_blobs(worktree, output),
    )
    provided.save(worktree.admin, updated)


def _edited_blobs(worktree: Worktree, paths: dict[str, str]) -> dict[str, str]:
    """What the index has of those of these paths that are tracked."""
    if not paths:
        return {}
    edits = trees.parse_differences(worktree.git("diff-files", "-z").fields)
    return {edit.path: edit.old_id for edit in edits if edit.path in paths}


def unprotectable(worktree: Worktree) -> list[str]:
    """The repositories inside the worktree that hold work.

    Copies of files would not bring their history or HEAD back.
    """
    seen = inspection.inspect(worktree, inspection.Caller())
    found: set[str] = set()
    for finding in seen.findings:
        if finding.kind in ("nested-repo", "submodule"):
            found.update(finding.paths)
    changes = seen.status.changes if seen.status else []
    for change in changes:
        is_on_another_commit = change.unstaged and not change.inside_submodule
        if is_on_another_commit and files.linked_git_dir(worktree.folder / change.path):
            found.add(change.path)
    return sorted(found)


def _beyond(known: provided.Provided, found: dict[str, str]) -> dict[str, str]:
    """The fingerprints that are not in the record."""
    return {path: now for path, now in found.items() if known.fingerprints.get(path) != now}


def _can_be_copied(folder: Path, path: str) -> bool:
    """Whether the path is neither a folder, nor behind a link or file."""
    return not files.is_folder(folder / path) and not files.obstacle(folder, path)


def _copy_out(folder: Path, paths: Iterable[str], to: Path) -> bool:
    """Copies the paths that are files or links, and says whether there were any."""
    for path in paths:
        if os.path.lexists(folder / path) and _can_be_copied(folder, path):
            (to / path).parent.mkdir(parents=True, exist_ok=True)
            files.copy_file(folder / path, to / path)
    return to.exists()


def _put_back(backup: Path, folder: Path, path: str) -> None:
    place = folder / path
    in_the_way = files.obstacle(folder, path)
    if not in_the_way and files.is_folder(place):
        in_the_way = place
    if in_the_way:
        in_the_way.rename(f"{in_the_way}.from-setup-{files.token(4)}")
    place.unlink(missing_ok=True)
    if os.path.lexists(backup / path):
        place.parent.mkdir(parents=True, exist_ok=True)
        files.copy_file(backup / path, place)


def _survey(worktree: Worktree) -> dict[str, str]:
    """The fingerprint of each uncommitted or ignored path and nested repository, but no caches."""
    folder = worktree.folder
    inside = contents.survey(folder, worktree.admin)
    paths = list(_paths(worktree.repo, folder, "", worktree.admin))
    paths += [f"{path}/" for path in (*inside.repositories, *inside.bare)]
    return {path: provided.fingerprint(folder / path) for path in paths}


def _paths(repo: Repo, top: Path, prefix: str, git_dir: Path) -> Iterator[str]:
    status = Reading(top / prefix, git_dir).wait()
    for change in status.changes:
        if inner := files.linked_git_dir(top / prefix / change.path):
            yield from _paths(repo, top, f"{prefix}{change.path}/", inner)
    yield from (prefix + path for path in status.paths)
    for path in caches.outside_caches(repo, top / prefix, status.ignored):
        yield from files.leaves(top, prefix + path)
