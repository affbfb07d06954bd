"""Gives a worktree the ignored files that it needs, and warns of copies that will not work there.

Those are copies of what `.worktreeinclude` and `agentwt.include` match, and links to the folders in
`agentwt.link`.
"""

from __future__ import annotations

import codecs
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git, line_joined, nul_joined
from git_agent_wt.state import git_hooks, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import env_files, files
from git_agent_wt.wording import some

_REPOSITORY = "a repository inside what is included was not copied"
_VIRTUALENV = "a copied virtualenv still runs, and installs into, the original; use agentwt.deps"
_PNPM = "a copy of pnpm's installation still names the original; use agentwt.deps"
_SHARED_LINK = "a copied link leads out of the worktree, so what is written through it is shared"
_DEAD_LINK = "a copied link leads nowhere from the worktree"
# The file by which a folder is known to hold its own path.
_UNMOVABLE = {"pyvenv.cfg": _VIRTUALENV, ".modules.yaml": _PNPM}


def link(worktree: Worktree) -> list[str]:
    """Links each path in `agentwt.link` to the main checkout's. Returns those that were linked."""
    repo = worktree.repo
    made = [path for path in repo.config.link if _link_one(worktree, path)]
    # The rule `node_modules/` does not match a link, which `git add -A` would then commit. A rule
    # for what the main checkout ignores anyway changes nothing there.
    if made and repo.source and (ignored := _ignored(Git.at(repo.source), made)):
        with repo.lock_registry():
            for path in ignored:
                registry.exclude(repo, registry.literal_pattern(path))
    return made


def _link_one(worktree: Worktree, path: str) -> bool:
    source = worktree.repo.source
    tell = worktree.repo.reporter.tell
    if not source or not (source / path).exists():
        tell("warning", f"agentwt.link names {path}, which the main checkout lacks")
        return False
    would_loop = files.is_within(worktree.folder, source / path)
    if would_loop or not _make_room(worktree.folder, path):
        tell("warning", f"{path} was not linked: the worktree has its own")
        return False
    (worktree.folder / path).symlink_to(source / path)
    if os.path.basename(path) == "node_modules" or (source / path / "pyvenv.cfg").exists():
        tell("warning", f"{path} is a link: an install in the worktree changes the main checkout's")
    return True


def copy(worktree: Worktree, only_absent: bool = False) -> list[str]:
    """Copies what the patterns ask for. Returns the files and folders that were copied.

    With `only_absent`, nothing is added to a matching folder that the worktree has.
    """
    repo = worktree.repo
    source = repo.source
    if not source or not (matched := _matching(repo, source)):
        return []
    folder = worktree.folder
    if only_absent:
        matched = [path for path in matched if not os.path.lexists(folder / path)]
    made = []
    counter = count(1)
    with repo.reporter.progress("copying ignored files") as reword:

        def on_file() -> None:
            reword(f"copied {next(counter)} ignored files")

        for path in _wanted(repo, source, folder, matched):
            if _make_room(folder, path):
                files.copy_tree(source / path, folder / path, on_file)
                made.append(path)
    left_out = [path for path in matched if (source / path / ".git").exists()]
    set_variables(worktree, made)
    _warn_of_copies(worktree, source, sorted({*made, *left_out}))
    return made


def set_variables(worktree: Worktree, copies: Iterable[str]) -> None:
    """Gives the env files among these copies the values of `agentwt.env`."""
    folder = worktree.folder
    if values := git_hooks.configured(worktree):
        for path in (each for copy in copies for each in files.leaves(folder, copy)):
            if (
                env_files.is_one(path)
                and (folder / path).is_file()
                and not files.obstacle(folder, path)
            ):
                env_files.replace(folder / path, values)


def _wanted(repo: Repo, source: Path, folder: Path, matched: list[str]) -> list[str]:
    """What matches the patterns and is ignored: whole folders where possible, and else files."""
    git = Git.at(source)
    root = os.path.relpath(repo.root, source)
    whole = [
        path
        for path in _ignored(git, matched)
        if not files.is_within(root, path) and not files.is_folder(folder / path)
    ]
    single_files: list[str] = []
    for path in set(matched).difference(whole, [root]):
        single_files += files.leaves(source, path)
    ignored = _ignored(git, single_files)
    if skipped := sorted(set(single_files).difference(ignored)):
        hint = f"only what git ignores is included, and so not {some(skipped)}"
        repo.suggest_once("include", hint)
    return [path for path in whole + ignored if not files.is_within(path, root)]


def _matching(repo: Repo, source: Path) -> list[str]:
    """The untracked files and folders that the patterns match, none of them inside another."""
    pattern_file = source / ".worktreeinclude"
    patterns = line_joined(repo.config.include)
    if pattern_file.is_file():
        patterns += _patterns(pattern_file)
    if not patterns:
        return []
    last_exclusions = takewhile(lambda each: each.startswith("!"), reversed(repo.config.include))
    return without_excluded(source, _matched_by(source, patterns), list(last_exclusions))


def _matched_by(source: Path, patterns: bytes) -> list[str]:
    git = Git.at(source)
    with files.scratch_folder() as scratch:
        (scratch / "patterns").write_bytes(patterns)
        flags = ("--others", "--ignored", "--directory", f"--exclude-from={scratch}/patterns")
        listed = [path.rstrip("/") for path in git("ls-files", "-z", *flags).fields]
    # Git lists a folder whose every file matches, and may list those files too.
    seen = set(listed)
    return [path for path in listed if seen.isdisjoint(files.ancestors(path))]


def without_excluded(source: Path, paths: list[str], exclusions: Sequence[str]) -> list[str]:
    """The paths, less what these `!` patterns match. Git would not look inside a matching folder."""
    if not paths or not exclusions:
        return paths
    excluded = set(_matched_by(source, line_joined(each[1:] for each in exclusions)))
    holders = {folder for path in excluded for folder in files.ancestors(path)}

    def allowed(path: str) -> Iterator[str]:
        if path in holders:
            for name in files.names_in(source / path):
                yield from allowed(f"{path}/{name}")
        elif excluded.isdisjoint([path, *files.ancestors(path)]):
            yield path

    return [each for path in paths for each in allowed(path)]


def _patterns(path: Path) -> bytes:
    """Git copes with a UTF-8 BOM and CRLF, but not with the UTF-16 that PowerShell writes."""
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    if b"\0" in data:
        raise AgentwtError("bad-config", f"{path} is not a text file; save it as UTF-8")
    return b"\n".join(data.splitlines()) + b"\n"


def _ignored(git: Git, paths: Iterable[str]) -> list[str]:
    # The `./` keeps a leading colon from being read as pathspec magic.
    asked = nul_joined(f"./{path}" for path in paths)
    if not asked:
        return []
    found = git("check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1)).fields
    return [path.removeprefix("./") for path in found]


def _make_room(folder: Path, path: str) -> bool:
    """Makes the path's folders, and says whether the place is free.

    A place behind a link is not: it may lie outside the worktree.
    """
    if os.path.lexists(folder / path) or files.obstacle(folder, path):
        return False
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return True


def _warn_of_copies(worktree: Worktree, source: Path, copies: Sequence[str]) -> None:
    """Gives one warning for each kind of fault in these copies from `source`."""
    faults: dict[str, list[str]] = defaultdict(list)
    for copy in copies:
        for fault, path in _faults(worktree, source, copy):
            faults[fault].append(path)
    for fault, paths in faults.items():
        worktree.repo.reporter.tell("warning", f"{some(sorted(paths))}: {fault}")


def _faults(worktree: Worktree, source: Path, copy: str) -> Iterator[tuple[str, str]]:
    if not files.is_folder(source / copy):
        yield from _link_faults(worktree, source, copy)
        return
    for prefix, entries in files.walk(source / copy, on_error=lambda prefix: None):
        path = f"{copy}/{prefix}".rstrip("/")
        names = {entry.name for entry in entries}
        if ".git" in names and not (worktree.folder / path).exists():
            entries.clear()
            if not _is_a_worktree(worktree, source / path):
                yield _REPOSITORY, path
        for sign in names & _UNMOVABLE.keys():
            entries.clear()
            yield _UNMOVABLE[sign], path
        for entry in entries:
            if entry.is_symlink():
                yield from _link_faults(worktree, source, f"{path}/{entry.name}")


def _link_faults(worktree: Worktree, source: Path, path: str) -> Iterator[tuple[str, str]]:
    copied = worktree.folder / path
    if not copied.is_symlink():
        return
    target = os.path.realpath(copied)
    if files.is_within(target, worktree.folder.resolve()):
        return
    if os.path.exists(target):
        yield _SHARED_LINK, path
    elif (source / path).exists():
        yield _DEAD_LINK, path


def _is_a_worktree(worktree: Worktree, folder: Path) -> bool:
    git_dir = files.linked_git_dir(folder)
    return bool(git_dir and git_dir.parent == worktree.admin.parent)
