"""`doctor`: what is wrong with the installation, hooks, settings or state, and what mends it."""

from __future__ import annotations

import difflib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import config
from git_agent_wt.history import journal
from git_agent_wt.runs.clients import catalog
from git_agent_wt.setup import hook_scripts, settings_files
from git_agent_wt.state import admins, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system import files
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.trash import tidy
from git_agent_wt.wording import our_command, shell, some
from git_agent_wt.workspace import advice, ecosystems, places, setup_output
from git_agent_wt.worktrees import salvage, starting


@dataclass(frozen=True)
class Problem:
    """Something that is wrong, and the command or step that mends it."""

    area: Literal["installation", "hooks", "settings", "state"]
    severity: Literal["error", "advice"]
    message: str
    fix: str


def examine(repo: Repo) -> list[Problem]:
    """Looks at everything. All that it changes is a damaged database, which it rebuilds."""
    return [
        *_database(repo),
        *_installation(),
        *_hooks(repo),
        *_settings(repo),
        *_readiness(repo),
        *_worktrees(repo),
        *_trash(repo),
        *_journal(repo),
        *_timelines(repo),
        *_protection(repo),
    ]


def _database(repo: Repo) -> Iterator[Problem]:
    if not (damage := salvage.damage_of(repo.database)):
        return
    repo.require_writable()
    aside = salvage.rebuild(repo)
    message = f"{damage.message}; it has been rebuilt, and all worktrees are now kept"
    message += f". The old file is {aside}" if aside else ""
    yield Problem("state", "advice", message, f"check their targets: {our_command('list')}")


def _installation() -> Iterator[Problem]:
    if not shutil.which("git-agentwt"):
        folder = os.path.dirname(os.path.abspath(sys.argv[0]))
        message = "git-agentwt is not on PATH, where git, hooks and agents look for it"
        yield Problem("installation", "error", message, f'export PATH={shell(folder)}:"$PATH"')
    search_path = f"{os.environ.get('PATH')}:/usr/sbin"
    if sys.platform != "linux" and not shutil.which("lsof", path=search_path):
        message = "lsof is missing, so every removal is refused"
        yield Problem("installation", "error", message, "install lsof")
    if shutil.which("man") and not _man_finds_our_page():
        message = "man cannot find our page, which `git agentwt --help` shows"
        yield Problem("installation", "advice", message, our_command("install", "man"))


def _man_finds_our_page() -> bool:
    return subprocess.run(["man", "-w", "git-agentwt"], capture_output=True).returncode == 0


def _hooks(repo: Repo) -> Iterator[Problem]:
    fix = our_command("install", "hooks")
    paths = [hook_scripts.place_of(repo, name) for name in hook_scripts.NAMES]
    if not any(map(hook_scripts.is_ours, paths)):
        message = "our hooks are not installed, so a checkout starts no clean-up"
        yield Problem("hooks", "advice", message, fix)
        return
    for path in paths:
        if not hook_scripts.is_ours(path):
            message = f"{path} is missing, or another hook has replaced ours"
            yield Problem("hooks", "error", message, fix)
        elif not os.access(path, os.X_OK):
            yield Problem("hooks", "error", f"{path} is not executable", fix)
        elif path.read_bytes() != hook_scripts.script(path.name):
            yield Problem("hooks", "advice", f"{path} is from another version, or was edited", fix)
        elif not hook_scripts.is_called(repo, path.name):
            message = f"{repo.hooks / path.name} does not seem to call our hook"
            yield Problem("hooks", "advice", message, fix)


def _settings(repo: Repo) -> Iterator[Problem]:
    spellings = {key.lower(): key for key in config.settings()}
    for key in repo.config.values:
        if key.startswith("agentwt.") and (fault := _fault_of_setting(repo, key, spellings)):
            yield Problem("settings", "error", fault, _unsetting(repo, spellings.get(key, key)))
    if repo.main and repo.config.is_on("core.bare"):
        message = "core.bare is true in a repository with a checkout"
        yield Problem("settings", "error", message, "git config core.bare false")


def _readiness(repo: Repo) -> Iterator[Problem]:
    init = our_command("init")
    if reason := places.trouble_with_root(repo):
        yield Problem("settings", "advice", f"worktrees lie inside the checkout ({reason})", init)
    for path in advice.changed_since_adopted(repo):
        yield Problem("settings", "advice", f"{path} has changed since init read it", init)
    for path in repo.config.values.get("include.path", ()):
        if os.path.basename(path) == settings_files.NAME:
            message = f"include.path trusts every later edit of {settings_files.NAME}"
            unsetting = shell("git", "config", "--fixed-value", "--unset", "include.path", path)
            yield Problem("settings", "advice", message, f"{unsetting} && {init}")
    with suppress(AgentwtError):  # a bad value is a problem of its own
        for project in ecosystems.configured(repo):
            if not shutil.which(program := project.ecosystem.program):
                message = f"agentwt.deps names {project}, and {program} is not on PATH"
                yield Problem("settings", "error", message, f"install {program}")


def _fault_of_setting(repo: Repo, key: str, spellings: dict[str, str]) -> str | None:
    if agent := re.fullmatch(r"agentwt\.(.+)\.(command|args)", key):
        try:
            catalog.find(repo, agent[1])
            catalog.extra_words(repo, agent[1])
        except AgentwtError as error:
            return error.message
        return None
    if key not in spellings:
        if near := difflib.get_close_matches(key, spellings, n=1, cutoff=0.8):
            return f"{key} is not a setting; did you mean {spellings[near[0]]}?"
        return f"{key} is not a setting"
    try:
        getattr(repo.config, config.settings()[spellings[key]])
        if key == "agentwt.root":
            places.root_in_checkout(repo)
        elif key == "agentwt.deps":
            ecosystems.configured(repo)
        elif key == "agentwt.base" and repo.config.base:
            starting.resolve(repo)
    except AgentwtError as error:
        return error.message
    return None


def _unsetting(repo: Repo, key: str) -> str:
    """The command that takes a setting out of the file where it is set."""
    origin = repo.caller_git("config", "--show-origin", "-z", "--get", key, ok=None).fields
    if origin and origin[0].startswith("file:"):
        return shell("git", "config", "--file", origin[0].removeprefix("file:"), "--unset-all", key)
    return shell("git", "config", "--unset-all", key)


def _worktrees(repo: Repo) -> Iterator[Problem]:
    if not os.access(repo.common, os.W_OK):
        yield Problem("state", "error", f"{repo.common} cannot be written", "allow writing there")
    for worktree in Worktree.load_all(repo):
        if problem := _problem_of(worktree):
            yield problem


def _trash(repo: Repo) -> Iterator[Problem]:
    for found in tidy.find_damage(repo):
        yield _unreadable(found.error, found.fix, found.comfort)


def _journal(repo: Repo) -> Iterator[Problem]:
    consequences = {
        "journal": "that operation cannot be undone",
        "underway": "that operation cannot be rolled back",
    }
    for stage, consequence in consequences.items():
        for operation_id in files.names_in(repo.state / stage):
            folder = repo.state / stage / operation_id
            try:
                journal.read(folder)
            except AgentwtError as error:
                fix = shell("mv", folder, repo.home / f"operation-{operation_id}")
                yield _unreadable(error, fix, f"{consequence}; what it replaced is in files/")


def _timelines(repo: Repo) -> Iterator[Problem]:
    for timeline in Timeline.all(repo):
        if not (found := timeline.log.damage()):
            continue
        log = timeline.log.path
        aside = log.with_name("log.damaged")
        fix = shell("mv", log, aside)
        if found.sound_lines:
            fix += f" && head -n {found.sound_lines} {shell(aside)} > {shell(log)}"
        comfort = f"no snapshot can be taken until it is cut off at line {found.sound_lines + 1}"
        yield _unreadable(found.error, fix, comfort)


def _protection(repo: Repo) -> Iterator[Problem]:
    """Says where a timeline would not bring work back."""
    with suppress(AgentwtError):  # a bad value is a problem of its own
        if not repo.config.timeline_size:
            message = "agentwt.timelineSize is 0, so no timeline protects anything"
            yield Problem("settings", "advice", message, _unsetting(repo, "agentwt.timelineSize"))
            return
    for timeline in Timeline.all(repo):
        with suppress(AgentwtError):  # and so is damage
            if worktree := Worktree.with_id(repo, timeline.id):
                yield from _gaps_in(timeline, worktree.name)


def _gaps_in(timeline: Timeline, name: str) -> Iterator[Problem]:
    subject = f"the timeline of '{name}'"
    snapshots = timeline.log.records()
    if reason := timeline.failure():
        message = f"{subject} protects no new work, as its latest snapshot failed: {reason}"
        yield Problem("state", "error", message, our_command("snapshot", name))
    if not snapshots:
        return
    if len(snapshots) == 1 and snapshots[0].number > 1:
        message = f"{subject} has no way back: agentwt.timelineSize left room for one snapshot"
        size = 4 * max(timeline.size(), timeline.repo.config.timeline_size)
        yield Problem("state", "advice", message, f"git config agentwt.timelineSize {size}")
    if left_out := snapshots[-1].left_out:
        message = f"{subject} does not protect {some(left_out)}"
        fix = "raise agentwt.snapshotFileSize, make it readable, or commit or ignore it"
        yield Problem("state", "advice", message, fix)


def _unreadable(error: AgentwtError, fix: str, comfort: str) -> Problem:
    if error.code == "newer-format":
        return Problem("state", "error", error.message, error.hints[0])
    return Problem("state", "error", f"{error.message}; {comfort}", fix)


def _problem_of(worktree: Worktree) -> Problem | None:
    is_busy = worktree.repo.is_name_locked(worktree.name)
    if intent := worktree.record.intent:
        if is_busy:
            return None
        return _error(worktree, f"was interrupted while {intent}", our_command("gc"))
    if problem := _link_problem(worktree):
        return problem
    saved = files.names_in(worktree.admin / setup_output.ASIDE)
    if saved and not is_busy:
        return _killed_in_setup(worktree, worktree.admin / setup_output.ASIDE / saved[0])
    return _advice_on(worktree)


def _link_problem(worktree: Worktree) -> Problem | None:
    link = registry.link_state(worktree)
    if link == "missing":
        message = "has lost its folder, unless that is on a disk which is away"
        return _error(worktree, message, our_command("restore", worktree.name))
    if link == "moved":
        return _error(worktree, "is not where git believes", our_command("gc"))
    if link == "foreign":
        return _foreign_link(worktree)
    if link == "broken":
        return _error(worktree, "has a broken link to git", _fix_of_broken_link(worktree))
    return None


def _foreign_link(worktree: Worktree) -> Problem:
    folder, admin = worktree.folder, worktree.admin
    if not folder.exists():
        elsewhere = admins.registered_folder(admin)
        fix = shell("git", "worktree", "move", "-f", "-f", elsewhere, folder)
        return _error(worktree, "was moved by hand", fix)
    if files.is_within(folder, worktree.repo.home) and admin.is_dir():
        message = f"was copied, and still points at {files.linked_git_dir(folder)}"
        return _error(worktree, message, _relinking(worktree))
    fix = f"{shell('rm', '-r', admin)} && {our_command('gc')}"
    return _error(worktree, "belongs to the repository that this is a copy of", fix)


def _fix_of_broken_link(worktree: Worktree) -> str:
    has_both_ends = files.is_folder(worktree.folder) and worktree.admin.is_dir()
    if has_both_ends and not (worktree.folder / ".git").is_dir():
        return _relinking(worktree)
    return our_command("rm", worktree.name, "-f")


def _relinking(worktree: Worktree) -> str:
    line = shell(f"gitdir: {worktree.admin}")
    return f"echo {line} > {shell(worktree.folder / '.git')} && {our_command('gc')}"


def _killed_in_setup(worktree: Worktree, saved: Path) -> Problem:
    message = f"was killed during set-up, which may have overwritten work that is saved in {saved}"
    putting_back = shell("cp", "-pPR", f"{saved}/.", worktree.folder)
    return _error(worktree, message, f"{putting_back} && {shell('rm', '-r', saved)}")


def _advice_on(worktree: Worktree) -> Problem | None:
    if not (worktree.admin / "locked").exists():
        message = f"worktree '{worktree.name}' is unlocked, so plain git can remove it"
        reason = registry.lock_reason(worktree)
        fix = shell("git", "worktree", "lock", "--reason", reason, worktree.folder)
        return Problem("state", "advice", message, fix)
    if describe.state_of(worktree) == "crashed":
        message = f"the run in '{worktree.name}' was killed; its changes are kept"
        return Problem("state", "advice", message, our_command("diff", worktree.name))
    return None


def _error(worktree: Worktree, message: str, fix: str) -> Problem:
    return Problem("state", "error", f"worktree '{worktree.name}' {message}", fix)
