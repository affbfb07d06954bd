"""The pool's spare checkouts: a folder and an index each, unknown to git until one is claimed.

A claimed spare must equal a fresh checkout. Git rewrites every file whose inode, size or times
differ from the index; the folders' own times show files that were added. On any other doubt the
spare is not used.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, nul_joined
from git_agent_wt.git.config import Config
from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo, in_parallel
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored
from git_agent_wt.system.locks import Lock

_FORMAT = stored.Format(version=1)
_WAIT_SECONDS = 3600
_READY = "spare.json"
# The starts of the config keys that decide which bytes and modes a checkout writes.
_CHECKOUT_SETTINGS = (
    "attr.",
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.precompose",
    "core.sharedrepository",
    "core.sparse",
    "core.symlinks",
    "core.usereplacerefs",
    "filter.",
)


class _Description(stored.Value, frozen=True):
    commit: str
    recipe: str
    seals: dict[str, str | None]
    """The signatures of the spare's index and folders, by path."""


def _recipe(repo: Repo, git: Git) -> str:
    """A hash of everything outside the commit that decides which bytes a checkout writes."""
    config = Config(git("config", "--list", "-z").fields)
    xdg = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    personal = os.path.expanduser(config.get("core.attributesFile") or xdg / "git" / "attributes")
    places = (repo.common / "info" / "attributes", repo.home / personal, "/etc/gitattributes")
    attributes = [files.read_line(path) for path in places]
    settings = sorted(
        (key, values) for key, values in config.values.items() if key.startswith(_CHECKOUT_SETTINGS)
    )
    facts = (repo.git_version, os.getuid(), settings, attributes)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _description(spare: Path, recipe: str) -> _Description | None:
    """The spare's `spare.json`, or None unless it is complete and as it was left."""
    with suppress(AgentwtError, OSError):
        about = _FORMAT.load(spare / _READY, _Description)
        if about and about.recipe == recipe:
            seals = about.seals.items()
            if all(files.signature(f"{spare}/{path}") == seal for path, seal in seals):
                return about
    return None


def ready(repo: Repo) -> list[Path]:
    """The spares that are intact, and were made with the present settings."""
    spares = repo.stocked("pool")
    recipe = _recipe(repo, repo.git) if spares else ""
    return [spare for spare in spares if _description(spare, recipe)]


def claim(worktree: Worktree) -> None:
    """Moves a spare into the empty worktree, if one fits. A checkout then writes what differs."""
    repo = worktree.repo
    spares = [spare for spare in repo.stocked("pool") if (spare / _READY).exists()]
    if not spares:
        return
    recipe = _recipe(repo, worktree.git)
    for spare in spares:
        if held := repo.try_lock(f"spare-{spare.name}"):
            with held:
                about = _description(spare, recipe)
                fits = about and _fits(worktree, spare, about.commit)
                # Used or not, it is a spare no more. The next refill deletes what is left.
                (spare / _READY).unlink(missing_ok=True)
                if fits and _move_in(spare, worktree):
                    return


def _move_in(spare: Path, worktree: Worktree) -> bool:
    (worktree.folder / ".git").unlink()
    try:
        (spare / "tree").rename(worktree.folder)
    except OSError:
        return False
    finally:
        registry.link(worktree)
    shutil.move(spare / "index", worktree.admin / "index")
    files.remove_if_empty(spare)
    return True


def _fits(worktree: Worktree, spare: Path, commit: str) -> bool:
    """Whether the spare's files were written with the worktree's umask and attributes."""
    if (spare / _READY).stat().st_mode != (worktree.folder / ".git").stat().st_mode:
        return False
    try:
        return not trees.differences(worktree.git, commit, "HEAD", [":(glob)**/.gitattributes"])
    except AgentwtError:
        return False


def lock(repo: Repo) -> Lock:
    """Lets one caller at a time make or delete spares."""
    return repo.lock("pool", "the pool", _WAIT_SECONDS)


def store_size(repo: Repo, size: int) -> None:
    """Sets `agentwt.poolSize`."""
    repo.store_setting("agentwt.poolSize", [str(size)])


def turn_off(repo: Repo) -> None:
    """Deletes the spares, and makes sure that no setting asks for new ones."""
    if repo.config.get("agentwt.poolSize") is not None:
        store_size(repo, 0)
    with lock(repo):
        resize(repo, 0, None)


def resize(repo: Repo, size: int, commit: str | None) -> None:
    """Deletes all but `size` good spares, and with a commit makes any that are lacking.

    The caller holds the pool's lock.
    """
    staying = ready(repo)[:size]
    for spare in repo.stocked("pool"):
        if spare not in staying and (held := repo.try_lock(f"spare-{spare.name}")):
            with held, suppress(FileNotFoundError):
                (spare / _READY).unlink(missing_ok=True)
                files.delete_tree(spare)
    if commit:
        for number in range(len(staying), size):
            with repo.reporter.progress(f"checking out spare {number + 1} of {size}"):
                _build(repo, commit)
    if not size:
        files.remove_if_empty(repo.stock_folder("pool"))


def _build(repo: Repo, commit: str) -> None:
    spare = repo.stock_folder("pool") / files.token()
    tree = spare / "tree"
    tree.mkdir(parents=True)
    try:
        recipe = _recipe(repo, repo.git)
        git = in_parallel(repo, Git.at(tree, repo.common, tree).with_index(spare / "index"))
        git("read-tree", "--no-sparse-checkout", commit)
        # A filter's output may depend on the folder or the day, so the claim writes those files.
        git("checkout-index", "-u", "-z", "--stdin", input=nul_joined(_unfiltered_paths(git)))
        # Git compares times by the second. Once this one has passed, any change shows.
        time.sleep(1.05 - time.time() % 1)
        git("update-index", "-q", "--ignore-missing", "--refresh", ok=(0, 1))
        sealed = ["index", *(f"tree/{prefix}" for prefix, _ in files.walk(tree))]
        seals = {path: files.signature(f"{spare}/{path}") for path in sealed}
        _FORMAT.save(spare / _READY, _Description(commit, recipe, seals))
    except BaseException:
        files.delete_tree(spare)
        raise


def _unfiltered_paths(git: Git) -> list[str]:
    tracked = git("ls-files", "-z").raw
    # Three fields for each path: the path, the attribute and its value.
    fields = git("check-attr", "-z", "--cached", "--stdin", "filter", input=tracked).fields
    filters = zip(fields[::3], fields[2::3], strict=True)
    return [path for path, value in filters if value in ("unspecified", "unset")]
