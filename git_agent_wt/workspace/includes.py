"""Gives a worktree the ignored files that it needs: copies of what `.worktreeinclude` matches, and links
to the folders in `agentwt.link`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


def link(worktree: Worktree) -> list[str]:
    repo = worktree.repo
    made = []
    for path in repo.config.link:
        if not repo.source or not (repo.source / path).exists():
            repo.reporter.tell(
                "warning", f"agentwt.link names {path}, which the main checkout lacks"
            )
        elif files.is_within(worktree.folder, repo.source / path) or not _make_room(
            worktree.folder, path
        ):
            repo.reporter.tell("warning", f"{path} was not linked: the worktree has its own")
        else:
            (worktree.folder / path).symlink_to(repo.source / path)
            made.append(path)
    # The rule `node_modules/` does not match a link, which `git add -A` would then commit. A rule for
    # what the main checkout ignores anyway changes nothing there.
    if made and repo.source and (ignored := _ignored(Git.at(repo.source), made)):
        with repo.lock_registry():
            for path in ignored:
                registry.exclude(repo, registry.literal_pattern(path))
    return made


def copy(worktree: Worktree) -> list[str]:
    repo = worktree.repo
    source, folder, made = repo.source, worktree.folder, []
    if not source or not (source / ".worktreeinclude").is_file():
        return []
    copied = count(1)
    with repo.reporter.progress("copying ignored files") as reword:
        for path in _wanted(repo, source, folder):
            if _make_room(folder, path):
                files.copy_tree(
                    source / path,
                    folder / path,
                    lambda: reword(f"copied {next(copied)} ignored files"),
                )
                made.append(path)
    return made


def _wanted(repo: Repo, source: Path, folder: Path) -> list[str]:
    """What both matches the patterns and is ignored: whole folders where they can be, else files."""
    git = Git.at(source)
    with files.scratch_folder() as scratch:
        (scratch / "patterns").write_bytes(_patterns(source / ".worktreeinclude"))
        flags = ("--others", "--ignored", "--directory", f"--exclude-from={scratch}/patterns")
        listed = [path.rstrip("/") for path in git("ls-files", "-z", *flags).fields]
    # Git lists a folder whose every file matches, and may list those files too.
    seen = set(listed)
    matched = [path for path in listed if seen.isdisjoint(files.ancestors(path))]
    root = os.path.relpath(repo.root, source)
    whole = [
        path
        for path in _ignored(git, matched)
        if not files.is_within(root, path) and not files.is_folder(folder / path)
    ]
    rest = [
        file
        for path in set(matched).difference(whole)
        if path != root
        for file in files.leaves(source, path)
    ]
    ignored = _ignored(git, rest)
    if skipped := sorted(set(rest).difference(ignored)):
        repo.hint_once(
            "include", f".worktreeinclude copies only what git ignores, and so not {some(skipped)}"
        )
    return [path for path in (*whole, *ignored) if not files.is_within(path, root)]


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
    found = (
        git("check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1)).fields
        if asked
        else []
    )
    return [path.removeprefix("./") for path in found]


def _make_room(folder: Path, path: str) -> bool:
    """False if the place is taken, or lies behind a link and so perhaps outside the worktree."""
    if os.path.lexists(folder / path) or files.obstacle(folder, path):
        return False
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return True
