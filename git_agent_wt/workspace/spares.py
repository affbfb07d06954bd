"""The pool's spare checkouts: a folder and an index each, unknown to git until one is claimed.

A claimed spare must equal a fresh checkout. Git rewrites every file whose inode, size or times differ
from the index; the folders' own times show files that were added. On any other doubt it is not used.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, registry, stored, trees
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.locks import Lock
from git_agent_wt.repo.parallel import in_parallel
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree

_FORMAT = stored.Format(version=1)
_WAIT_SECONDS = 3600
_READY = "spare.json"
_SHAPING = (
    *(
        "core.autocrlf",
        "core.eol",
        "core.symlinks",
        "core.filemode",
        "core.ignorecase",
        "core.precompose",
    ),
    *(
        "core.attributesfile",
        "core.sparse",
        "core.sharedrepository",
        "core.usereplacerefs",
        "filter.",
        "attr.",
    ),
)


def _home(repo: Repo) -> Path:
    """A spare is renamed into the root, so it must be on the same file system."""
    nearest = next(folder for folder in (repo.root, *repo.root.parents) if folder.exists())
    if nearest.stat().st_dev == repo.common.stat().st_dev:
        return repo.state / "pool"
    return repo.root / f".pool-{hashlib.sha256(os.fsencode(repo.common)).hexdigest()[:8]}"


def _spares(repo: Repo) -> list[Path]:
    return [
        home / name for home in {_home(repo), repo.state / "pool"} for name in files.names_in(home)
    ]


def _recipe(repo: Repo, git: Git) -> str:
    """Everything outside the commit that decides which bytes a checkout writes."""
    config = Config(git("config", "--list", "-z").fields)
    xdg = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    personal = os.path.expanduser(config.get("core.attributesFile") or xdg / "git" / "attributes")
    attributes = (repo.common / "info" / "attributes", repo.home / personal, "/etc/gitattributes")
    settings = sorted(item for item in config.values.items() if item[0].startswith(_SHAPING))
    facts = (
        repo.git_version,
        os.getuid(),
        settings,
        [files.read_line(path) for path in attributes],
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _description(spare: Path, recipe: str) -> dict[str, Any] | None:
    """None unless the spare is complete and as it was left."""
    with suppress(AgentwtError, OSError, LookupError, TypeError, AttributeError):
        about = _FORMAT.read(spare / _READY)
        if about and about["recipe"] == recipe:
            seals = about["seals"].items()
            return (
                about
                if all(files.signature(f"{spare}/{path}") == seal for path, seal in seals)
                else None
            )
    return None


def ready(repo: Repo) -> list[Path]:
    spares = _spares(repo)
    recipe = _recipe(repo, repo.git) if spares else ""
    return [spare for spare in spares if _description(spare, recipe)]


def claim(worktree: Worktree) -> None:
    """Moves a spare into the empty worktree, if one fits. The checkout that follows writes what differs."""
    repo = worktree.repo
    folder, git = worktree.folder, worktree.git
    spares = [spare for spare in _spares(repo) if (spare / _READY).exists()]
    recipe = _recipe(repo, git) if spares else ""
    for spare in spares:
        if not (held := repo.try_lock(f"spare-{spare.name}")):
            continue
        with held:
            about = _description(spare, recipe)
            fits = about and _fits(git, spare, about["commit"], folder)
            (spare / _READY).unlink(missing_ok=True)
            if not fits:
                continue
            (folder / ".git").unlink()
            try:
                (spare / "tree").rename(folder)
            except OSError:
                continue
            finally:
                registry.link(worktree)
            shutil.move(spare / "index", worktree.admin / "index")
            files.remove_if_empty(spare)
            return


def _fits(git: Git, spare: Path, commit: str, folder: Path) -> bool:
    if (spare / _READY).stat().st_mode != (folder / ".git").stat().st_mode:  # another umask
        return False
    with suppress(AgentwtError):
        changed = trees.differences(git, commit, "HEAD")
        return not any(os.path.basename(each.path) == ".gitattributes" for each in changed)
    return False


def lock(repo: Repo) -> Lock:
    """Lets one caller at a time make or delete spares."""
    return repo.lock("pool", "the pool", _WAIT_SECONDS)


def store_size(repo: Repo, size: int) -> None:
    """Sets `agentwt.poolSize`."""
    repo.git("config", "--local", "--replace-all", "agentwt.poolSize", str(size))


def turn_off(repo: Repo) -> None:
    """Deletes the spares, and makes sure that no setting asks for new ones."""
    if repo.config.get("agentwt.poolSize") is not None:
        store_size(repo, 0)
    with lock(repo):
        resize(repo, 0, None)


def resize(repo: Repo, size: int, commit: str | None) -> None:
    """The caller holds the pool's lock."""
    kept = ready(repo)[:size]
    for spare in _spares(repo):
        if spare not in kept and (held := repo.try_lock(f"spare-{spare.name}")):
            with held, suppress(FileNotFoundError):
                (spare / _READY).unlink(missing_ok=True)
                files.delete_tree(spare)
    for number in range(len(kept), size if commit else 0):
        with repo.reporter.progress(f"checking out spare {number + 1} of {size}"):
            _build(repo, str(commit))
    if not size:
        files.remove_if_empty(_home(repo))


def _build(repo: Repo, commit: str) -> None:
    spare = _home(repo) / files.token()
    tree = spare / "tree"
    tree.mkdir(parents=True)
    try:
        recipe = _recipe(repo, repo.git)
        git = in_parallel(repo, Git.at(tree, repo.common, tree).with_index(spare / "index"))
        git("read-tree", "--no-sparse-checkout", commit)
        # A filter's output may depend on the folder or the day, so the claim writes those files.
        facts = git(
            "check-attr", "-z", "--cached", "--stdin", "filter", input=git("ls-files", "-z").raw
        ).fields
        plain = (
            path
            for path, value in zip(facts[::3], facts[2::3], strict=True)
            if value in ("unspecified", "unset")
        )
        git("checkout-index", "-u", "-z", "--stdin", input=nul_joined(plain))
        # Git compares times by the second. Once that has passed, any change shows and no entry is racy.
        time.sleep(1.05 - time.time() % 1)
        git("update-index", "-q", "--ignore-missing", "--refresh", ok=(0, 1))
        sealed = ["index", *(f"tree/{prefix}" for prefix, _ in files.walk(tree))]
        seals = {path: files.signature(f"{spare}/{path}") for path in sealed}
        _FORMAT.write(spare / _READY, {"commit": commit, "recipe": recipe, "seals": seals})
    except BaseException:
        files.delete_tree(spare)
        raise
