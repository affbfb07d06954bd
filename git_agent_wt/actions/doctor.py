"""`doctor`: what is wrong with the installation, hooks, settings or state, and what mends it."""

from __future__ import annotations

import difflib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from git_agent_wt.actions import enter, hooks, origin, status
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import config, files, locks, names, records, registry
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.trash import store
from git_agent_wt.wording import our_command, shell
from git_agent_wt.workspace import setup_output


@dataclass(frozen=True)
class Problem:
    area: Literal["installation", "hooks", "settings", "state"]
    severity: Literal["error", "advice"]
    message: str
    fix: str


def examine(repo: Repo) -> list[Problem]:
    return [*_installation(), *_hooks(repo), *_settings(repo), *_state(repo)]


def _installation() -> Iterator[Problem]:
    if not shutil.which("git-agentwt"):
        folder = os.path.dirname(os.path.abspath(sys.argv[0]))
        message = "git-agentwt is not on PATH, where git, hooks and agents look for it"
        yield Problem("installation", "error", message, f'export PATH={shell(folder)}:"$PATH"')
    if sys.platform != "linux" and not shutil.which(
        "lsof", path=f"{os.environ.get('PATH')}:/usr/sbin"
    ):
        yield Problem(
            "installation", "error", "lsof is missing, so every removal is refused", "install lsof"
        )
    if (
        shutil.which("man")
        and subprocess.run(["man", "-w", "git-agentwt"], capture_output=True).returncode
    ):
        message = "man cannot find our page, which `git agentwt --help` shows"
        yield Problem("installation", "advice", message, our_command("install", "man"))


def _hooks(repo: Repo) -> Iterator[Problem]:
    fix, paths = (
        our_command("install", "hooks"),
        [hooks.place_of(repo, name) for name in hooks.NAMES],
    )
    if not any(map(hooks.is_ours, paths)):
        yield Problem(
            "hooks", "advice", "our hooks are not installed, so a checkout starts no clean-up", fix
        )
        return
    for path in paths:
        if not hooks.is_ours(path):
            yield Problem(
                "hooks", "error", f"{path} is missing, or another hook has replaced ours", fix
            )
        elif not os.access(path, os.X_OK):
            yield Problem("hooks", "error", f"{path} is not executable", fix)
        elif path.read_bytes() != hooks.script(path.name):
            yield Problem("hooks", "advice", f"{path} is from another version, or was edited", fix)
        elif not hooks.is_called(repo, path.name):
            yield Problem(
                "hooks", "advice", f"{repo.hooks / path.name} does not seem to call our hook", fix
            )


def _settings(repo: Repo) -> Iterator[Problem]:
    known = {key.lower(): (key, attribute) for key, attribute in config.settings().items()}
    for key in (key for key in repo.config.values if key.startswith("agentwt.")):
        source = repo.caller_git("config", "--show-origin", "-z", "--get", key, ok=None).fields[:1]
        where = (
            ["--file", source[0].removeprefix("file:")]
            if source and source[0].startswith("file:")
            else []
        )
        fix = shell("git", "config", *where, "--unset-all", known.get(key, (key,))[0])
        if key not in known:
            near = "".join(
                f"; did you mean {known[each][0]}?"
                for each in difflib.get_close_matches(key, known, 1, 0.8)
            )
            yield Problem("settings", "error", f"{key} is not a setting{near}", fix)
            continue
        try:
            getattr(repo.config, known[key][1])
            if key == "agentwt.root":
                enter.root_to_hide(repo)
            elif key == "agentwt.base" and repo.config.base:
                origin.resolve(repo, None, None, False)
        except AgentwtError as error:
            yield Problem("settings", "error", error.message, fix)
    if repo.main and repo.config.is_on("core.bare"):
        yield Problem(
            "settings",
            "error",
            "core.bare is true in a repository with a checkout",
            "git config core.bare false",
        )


def _state(repo: Repo) -> Iterator[Problem]:
    if not os.access(repo.common, os.W_OK):
        yield Problem("state", "error", f"{repo.common} cannot be written", "allow writing there")
    unreadable: dict[str, AgentwtError] = {}
    known = records.load_all(repo, unreadable)
    for name, error in unreadable.items():
        # Without its record it is an ordinary worktree, which the tool never touches.
        yield _unreadable(
            error,
            shell("rm", records.file_of(repo, name)),
            "its folder and branch stay, as a plain worktree",
        )
    for record in known:
        yield from _worktree(repo, record)
    unreadable = {}
    store.load_all(repo, errors=unreadable)
    for entry_id, error in unreadable.items():
        aside = shell("mv", store.folder_of(repo, entry_id), repo.home / f"trashed-{entry_id}")
        yield _unreadable(
            error, aside, f"its files are in tree/, its commits under {store.PINS}/{entry_id}"
        )


def _unreadable(error: AgentwtError, fix: str, comfort: str) -> Problem:
    if error.code == "newer-format":
        return Problem("state", "error", error.message, error.hints[0])
    return Problem("state", "error", f"{error.message}; {comfort}", fix)


def _worktree(repo: Repo, record: Record) -> Iterator[Problem]:
    name, folder, admin = record.name, record.folder(repo), record.admin(repo)
    link, is_busy = (
        registry.link_state(repo, record),
        locks.is_held(repo.lock_path(f"name-{names.key(name)}")),
    )
    relink = f"echo {shell(f'gitdir: {admin}')} > {shell(folder / '.git')} && {our_command('gc')}"

    def error(message: str, fix: str) -> Problem:
        return Problem("state", "error", f"worktree '{name}' {message}", fix)

    if record.intent:
        if not is_busy:
            yield error(f"was interrupted while {record.intent}", our_command("gc"))
    elif link == "missing":
        yield error("has lost its folder", our_command("restore", name))
    elif link == "moved":
        yield error("is not where git believes", our_command("gc"))
    elif link == "foreign" and not folder.exists():
        yield error(
            "was moved by hand",
            shell("git", "worktree", "move", "-f", "-f", registry.registered_folder(admin), folder),
        )
    elif link == "foreign" and files.is_within(folder, repo.home) and admin.is_dir():
        yield error(f"was copied, and still points at {linked_git_dir(folder)}", relink)
    elif link == "foreign":
        yield error(
            "belongs to the repository that this is a copy of",
            shell("rm", "-r", records.file_of(repo, name), admin),
        )
    elif link == "broken":
        mendable = files.is_folder(folder) and admin.is_dir() and not (folder / ".git").is_dir()
        yield error(
            "has a broken link to git", relink if mendable else our_command("rm", name, "--force")
        )
    elif (aside := files.names_in(admin / setup_output.ASIDE)) and not is_busy:
        saved = admin / setup_output.ASIDE / aside[0]
        put_back = f"{shell('cp', '-pPR', f'{saved}/.', folder)} && {shell('rm', '-r', saved)}"
        yield error(
            f"was killed during set-up, which may have overwritten work that is saved in {saved}",
            put_back,
        )
    elif not (admin / "locked").exists():
        lock = shell(
            "git", "worktree", "lock", "--reason", registry.lock_reason(repo, record), folder
        )
        yield Problem(
            "state", "advice", f"worktree '{name}' is unlocked, so plain git can remove it", lock
        )
    elif status.state_of(repo, record) == "crashed":
        yield Problem(
            "state",
            "advice",
            f"the run in '{name}' was killed; its changes are kept",
            our_command("diff", name),
        )
