"""Tells what the tool and set-up put in a worktree from what its user made."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_agent_wt.guard import caches, contents, inspection
from git_agent_wt.repo import files, provided, records, trees
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.repo.uncommitted import Reading
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some

ASIDE = "agentwt/before-setup"
_REPLACED = "agentwt/during-setup"


def remember(worktree: Worktree, copies: list[str], failed: bool) -> bool:
    """Records everything that is in the worktree beyond its checkout, before anyone has had it. The trash keeps
    what a set-up that `failed` has left. Says whether there is any such thing."""
    repo = worktree.repo
    folder, source = worktree.folder, repo.source or repo.home
    # A copy that set-up has edited is its output now.
    copies = [
        path
        for path in copies
        if files.is_folder(folder / path) or files.same_content(folder / path, source / path)
    ]
    found = _survey(worktree)
    left = sorted(found.keys() - copies) if failed else []
    provided.save(
        worktree.admin,
        provided.Provided(records.stored_path(repo, source), copies, found, left),
    )
    return bool(left)


@contextmanager
def protecting_work(worktree: Worktree) -> Iterator[None]:
    """For set-up in a worktree that someone has had: whatever it overwrites of their work is put back."""
    repo = worktree.repo
    folder, admin = worktree.folder, worktree.admin
    known, aside = provided.load(admin), admin / ASIDE / files.token()
    status, index = Reading(folder, admin).wait(), admin / f"index.{aside.name}"
    committed = trees.differences(repo.git, worktree.base, status.head or worktree.base)
    work = _beyond(
        known,
        _survey(worktree)
        | {each.path: provided.fingerprint(folder / each.path) for each in committed},
    )
    shield = [
        path
        for path in work
        if not files.is_folder(folder / path) and not files.obstacle(folder, path)
    ]
    _copy_out(folder, shield, aside)
    if any(change.staged for change in status.changes):
        files.copy_file(admin / "index", index)
    try:
        yield
    finally:
        if index.exists():
            index.replace(admin / "index")
        hit = [
            path
            for path in shield
            if files.obstacle(folder, path) or provided.fingerprint(folder / path) != work[path]
        ]
        if hit:
            repo.reporter.tell("note", f"set-up changed work, which was put back: {some(hit)}")
        # A person may have made the change.
        if _copy_out(folder, hit, replaced := admin / _REPLACED / aside.name):
            repo.reporter.tell("note", f"the newer version is in {replaced}")
        for path in hit:
            _put_back(aside, folder, path)
        files.delete_tree(aside)
        files.remove_if_empty(aside.parent)
    output = {
        path: now for path, now in _beyond(known, _survey(worktree)).items() if path not in work
    }
    visible = output.keys() & Reading(folder, admin).wait().paths if output else ()
    copies = [path for path in known.copies if path not in output]
    doubtful = sorted({*(known.maybe_work or ()), *visible})
    provided.save(
        admin, provided.Provided(known.source, copies, known.fingerprints | output, doubtful)
    )


def unprotectable(worktree: Worktree) -> list[str]:
    """The repositories inside that hold work. Copies of files would not bring their history or HEAD back."""
    seen, folder = inspection.inspect(worktree, inspection.Caller()), worktree.folder
    found = {
        path
        for each in seen.findings
        if each.kind in ("nested-repo", "submodule")
        for path in each.paths
    }
    changes = seen.status.changes if seen.status else []
    return sorted(
        found
        | {
            each.path
            for each in changes
            if each.unstaged and linked_git_dir(folder / each.path) and not each.inside_submodule
        }
    )


def _beyond(known: provided.Provided, found: dict[str, str]) -> dict[str, str]:
    return {path: now for path, now in found.items() if known.fingerprints.get(path) != now}


def _copy_out(folder: Path, paths: list[str], to: Path) -> bool:
    """Copies those that are files or links, and says whether there were any."""
    for path in paths:
        if (
            os.path.lexists(folder / path)
            and not files.is_folder(folder / path)
            and not files.obstacle(folder, path)
        ):
            (to / path).parent.mkdir(parents=True, exist_ok=True)
            files.copy_file(folder / path, to / path)
    return to.exists()


def _put_back(aside: Path, folder: Path, path: str) -> None:
    place = folder / path
    if in_the_way := files.obstacle(folder, path) or (files.is_folder(place) and place):
        in_the_way.rename(f"{in_the_way}.from-setup-{files.token(4)}")
    place.unlink(missing_ok=True)
    if os.path.lexists(aside / path):
        place.parent.mkdir(parents=True, exist_ok=True)
        files.copy_file(aside / path, place)


def _survey(worktree: Worktree) -> dict[str, str]:
    repo = worktree.repo
    folder, admin = worktree.folder, worktree.admin
    inside = contents.survey(folder, admin)
    paths = [
        *_paths(repo, folder, "", admin),
        *(f"{path}/" for path in (*inside.repositories, *inside.bare)),
    ]
    return {path: provided.fingerprint(folder / path) for path in paths}


def _paths(repo: Repo, top: Path, prefix: str, git_dir: Path) -> Iterator[str]:
    status = Reading(top / prefix, git_dir).wait()
    for change in status.changes:
        if inner := linked_git_dir(top / prefix / change.path):
            yield from _paths(repo, top, f"{prefix}{change.path}/", inner)
    yield from (prefix + path for path in status.paths)
    for path in caches.outside_caches(top / prefix, status.ignored, repo.config.disposable):
        yield from files.leaves(top, prefix + path)
