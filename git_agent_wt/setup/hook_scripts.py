"""`install hooks`: puts our two hooks in a repository, beside whatever is there."""

from __future__ import annotations

import os
from importlib import resources
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.setup.result import Installed
from git_agent_wt.state.git_hooks import CONFIG_HOOKS_SINCE
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.wording import shell

NAMES = ("pre-remove", "post-checkout")
_MARK = b"# Installed by git agentwt"


def script(name: str) -> bytes:
    """The hook as this version ships it."""
    return resources.files("git_agent_wt.hooks").joinpath(name).read_bytes()


def is_ours(path: Path) -> bool:
    """Whether the file is one of our hooks, of any version."""
    return path.is_file() and _MARK in path.read_bytes()[:200]


def _is_private(repo: Repo) -> bool:
    """Whether the hook folder is this clone's alone: neither tracked nor shared."""
    return files.is_within(repo.hooks.resolve(), repo.common)


def place_of(repo: Repo, name: str) -> Path:
    """Where our script goes: in the hook folder if that is private, else with our state."""
    return (repo.hooks if _is_private(repo) else repo.state / "hooks") / name


def is_called(repo: Repo, name: str) -> bool:
    """Whether git will reach our script, as far as can be seen.

    A hook manager may reach it through scripts of its own.
    """
    if _is_private(repo) or repo.config.get(f"hook.agentwt-{name}.command"):
        return True
    return f"agentwt/hooks/{name}" in (files.read_line(repo.hooks / name) or "")


def install(repo: Repo) -> list[Installed]:
    """Installs or updates both hooks. Hooks that were there keep running."""
    with repo.lock("hooks", "the hooks"):
        install_one = _into_folder if _is_private(repo) else _beside_folder
        return [install_one(repo, name) for name in NAMES]


def uninstall(repo: Repo) -> list[Installed]:
    """Removes both hooks from wherever they may be, and puts back those they replaced."""
    results = []
    with repo.lock("hooks", "the hooks"):
        for name in NAMES:
            folders = {repo.common / "hooks", repo.state / "hooks", place_of(repo, name).parent}
            for folder in {each.resolve() for each in folders}:
                note = _save_edits(folder / name)
                if _take_out(folder, name):
                    results.append(Installed("hooks", "removed", folder / name, note))
            if repo.config.get(f"hook.agentwt-{name}.command"):
                repo.git("config", "--local", "--remove-section", f"hook.agentwt-{name}")
    return results or [Installed("hooks", "unchanged", repo.hooks)]


def _shelf(folder: Path) -> Path:
    """The folder that an earlier hook is moved to.

    Hook managers' scripts depend on their own name, their depth and their neighbours. There a
    script keeps the first two, and gets links to the third.
    """
    return folder.resolve().with_name(f"{folder.resolve().name}.before-agentwt")


def _into_folder(repo: Repo, name: str) -> Installed:
    path = repo.hooks / name
    if is_ours(path) and path.read_bytes() == script(name) and os.access(path, os.X_OK):
        return Installed("hooks", "unchanged", path)
    note = _save_edits(path)
    if os.path.lexists(path) and not is_ours(path):
        _shelve(repo.hooks, name)
        note = "the hook that was there keeps running"
    files.write_atomically(path, script(name), mode=0o755)
    return Installed("hooks", "installed", path, note)


def _shelve(folder: Path, name: str) -> None:
    """Moves someone else's hook to the shelf, where ours calls it."""
    path = folder / name
    shelf = _shelf(folder)
    if os.path.lexists(shelf / name) and not files.same_content(path, shelf / name):
        raise AgentwtError(
            "name-taken",
            f"{path} has replaced our hook, and {shelf / name} holds the one before that",
            "delete whichever of the two you no longer want, and install again",
        )
    shelf.mkdir(exist_ok=True)
    for neighbour in set(files.names_in(folder)) - {*NAMES, *files.names_in(shelf)}:
        if not neighbour.endswith(".sample"):
            (shelf / neighbour).symlink_to(f"../{folder.resolve().name}/{neighbour}")
    path.replace(shelf / name)


def _save_edits(path: Path) -> str | None:
    """Keeps a copy of our script if someone may have added to it. Returns a note on that."""
    if not is_ours(path) or path.read_bytes() == script(path.name):
        return None
    copy = path.with_name(f"{path.name}.edited-{files.token(4)}")
    files.copy_file(path, copy)
    return f"it was not as this version ships it, so it was saved as {copy.name}"


def _beside_folder(repo: Repo, name: str) -> Installed:
    """Installs a hook without writing to the hook folder, which is not ours alone."""
    path = place_of(repo, name)
    if saved := _save_edits(path):
        repo.reporter.tell("warning", f"{path}: {saved}")
    files.write_atomically(path, script(name), mode=0o755)
    # Found from the git dir, so that the line holds in every clone and after a move.
    ours = f'"$(git rev-parse --git-common-dir)/agentwt/hooks/{name}"'
    if repo.git_version < CONFIG_HOOKS_SINCE:
        line = f'hook={ours}; if [ -x "$hook" ]; then "$hook" "$@" || exit; fi'
        note = f"that folder is shared, so add this line to it:\n{line}"
        return Installed("hooks", "manual", repo.hooks / name, note)
    repo.git("config", "--local", "--replace-all", f"hook.agentwt-{name}.command", ours)
    repo.git("config", "--local", "--replace-all", f"hook.agentwt-{name}.event", name)
    note = f"declared in git's config: {shell('git', 'hook', 'list', name)}"
    return Installed("hooks", "installed", path, note)


def _take_out(folder: Path, name: str) -> bool:
    """Removes our hook and puts back the earlier one. Says whether there was anything to do."""
    path = folder / name
    shelf = _shelf(folder)
    if os.path.lexists(path) and not is_ours(path):
        return False
    if os.path.lexists(shelf / name):
        (shelf / name).replace(path)
    elif is_ours(path):
        path.unlink()
    else:
        return False
    _clear_if_unused(shelf)
    return True


def _clear_if_unused(shelf: Path) -> None:
    names = files.names_in(shelf)
    if set(NAMES).isdisjoint(names):
        for neighbour in names:
            if (shelf / neighbour).is_symlink():
                (shelf / neighbour).unlink()
        files.remove_if_empty(shelf)
