"""Running the repository's git hooks, and the environment that everything we start gets."""

from __future__ import annotations

import os
import re
from pathlib import Path

from git_agent_wt.git.calls import Git, Result, clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files

CONFIG_HOOKS_SINCE = (2, 54)
_PLACEHOLDER = re.compile(r"\{(?:(?P<slug>slug)|port(?P<offset>\+\d)?)\}")


def variables(worktree: Worktree) -> dict[str, str]:
    """The `AGENTWT_*` variables that describe the worktree to hooks and commands."""
    return {
        "AGENTWT_NAME": worktree.name,
        "AGENTWT_PATH": str(worktree.folder),
        "AGENTWT_BRANCH": worktree.branch,
        "AGENTWT_BASE": worktree.base,
        "AGENTWT_MAIN": str(worktree.repo.home),
        "AGENTWT_PORT": str(worktree.record.port or ""),
        "AGENTWT_SLUG": worktree.record.slug,
    }


def configured(worktree: Worktree) -> dict[str, str]:
    """`agentwt.env`, filled in. An empty value unsets its key.

    A worktree that the tool did not set up has no ports and no database, so it gets no placeholder.
    """
    port = worktree.record.port

    def fill(match: re.Match[str]) -> str:
        return (
            worktree.record.slug if match["slug"] else str((port or 0) + int(match["offset"] or 0))
        )

    pairs = (each.split("=", 1) for each in worktree.repo.config.env)
    return {
        key: _PLACEHOLDER.sub(fill, value)
        for key, value in pairs
        if port or not _PLACEHOLDER.search(value)
    }


def environment(worktree: Worktree) -> dict[str, str]:
    """The whole environment of a command in the worktree."""
    inherited = clean_environment()
    # If the worktree loses its `.git` file, git must not answer for the checkout around it.
    ceilings = [str(worktree.folder.parent)]
    if inherited_ceilings := inherited.get("GIT_CEILING_DIRECTORIES"):
        ceilings.append(inherited_ceilings)
    own = configured(worktree)
    return {
        **{key: value for key, value in (inherited | own).items() if value or key not in own},
        **variables(worktree),
        "PWD": str(worktree.folder),
        "GIT_CEILING_DIRECTORIES": os.pathsep.join(ceilings),
    }


def with_users_hooks(worktree: Worktree, git: Git) -> Git:
    """Git that runs the main checkout's hooks, and tells them about the worktree.

    A relative `core.hooksPath` is often untracked, and so missing from the worktree. So may be the
    programs that husky's hooks expect in `node_modules/.bin`.
    """
    programs = worktree.repo.home / "node_modules" / ".bin"
    if programs.is_dir():
        git = git.with_env(PATH=os.pathsep.join([*os.get_exec_path(), str(programs)]))
    return git.with_config(f"core.hooksPath={worktree.repo.hooks}").with_env(**variables(worktree))


def exists(repo: Repo, name: str) -> bool:
    """Whether there is such a hook, as a script or declared in git's config."""
    *earlier, latest = repo.config.values.get("core.hookspath", [""])
    if not latest and any(earlier):  # as in the shell of Gemini CLI
        repo.reporter.warn_once(f"the hooks in {earlier[-1]} do not run: core.hooksPath is blanked")
    if os.access(repo.hooks / name, os.X_OK):
        return True
    declared = (values for key, values in repo.config.values.items() if key.startswith("hook."))
    return any(name in values for values in declared) and repo.git_version >= CONFIG_HOOKS_SINCE


def naming(repo: Repo, folder: Path) -> list[str]:
    """The shared hooks that lie in the folder, lead there, or mention it."""
    mention = re.compile(re.escape(str(folder)) + r"(?![\w.+-])")
    texts = {"core.hooksPath": str(repo.hooks)}
    for name in files.names_in(repo.hooks):
        path = repo.hooks / name
        if path.is_symlink():
            texts[name] = os.path.realpath(path)
        elif not name.endswith(".sample") and os.access(path, os.R_OK):
            texts[name] = files.read_line(path) or ""
    return [name for name, text in texts.items() if mention.search(text)]


def run(worktree: Worktree, git: Git, name: str, *args: str | Path) -> Result | None:
    """Runs a hook, or gives None if there is none. Its output is in the result's stderr."""
    if not exists(worktree.repo, name):
        return None
    flags = ["--ignore-missing"]
    if worktree.repo.git_version >= CONFIG_HOOKS_SINCE:
        flags.append("--allow-unknown-hook-name")
    git = with_users_hooks(worktree, git)
    return git("hook", "run", *flags, name, "--", *args, ok=None)


def notify(worktree: Worktree, git: Git, name: str, *args: str) -> None:
    """Runs a hook that has no say, such as `post-merge`, and passes its output on."""
    if result := run(worktree, git, name, *args):
        worktree.repo.reporter.tell("output", result.stderr)
