"""Finds new source files that an ignore rule hides, and that so would not land."""

from __future__ import annotations

from itertools import islice
from pathlib import PurePosixPath

from git_agent_wt.git.uncommitted import Status
from git_agent_wt.guard import caches
from git_agent_wt.state import provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import some

_SOURCES = """
    .c .cc .cpp .cs .css .dart .ex .go .h .hpp .java .js .jsx .kt .mjs .php .py .rb .rs .scala .sh
    .sql .svelte .swift .ts .tsx .vue
    """
_OUTPUT = ("build", "coverage", "dist", "htmlcov", "obj", "out", "site", "target", "vendor")
_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "composer.json",
    "Makefile",
    "pom.xml",
)
_MOST_FILES = 2000


def find(worktree: Worktree, status: Status) -> list[str]:
    """The ignored files that look like someone's source, and not like a build's output or our copy."""
    folder = worktree.folder
    ignored = [
        path.rstrip("/") for path in caches.outside_caches(worktree.repo, folder, status.ignored)
    ]
    leaves = (
        leaf
        for path in ignored
        if not _is_output(worktree, PurePosixPath(path))
        for leaf in islice(files.leaves(folder, path), _MOST_FILES)
    )
    sources = [path for path in leaves if PurePosixPath(path).suffix in _SOURCES.split()]
    given = provided.load(worktree.admin) if sources else None
    return sorted(path for path in sources if given and not given.is_unchanged(folder, path))


def _is_output(worktree: Worktree, path: PurePosixPath) -> bool:
    """`dist` is output at a project's top. Inside its sources, it may be a package of that name."""
    beside = worktree.folder / path.parent
    is_at_a_top = len(path.parts) == 1 or any((beside / name).exists() for name in _MANIFESTS)
    return path.parts[0].startswith(".") or (path.name in _OUTPUT and is_at_a_top)


def remark(paths: list[str]) -> str | None:
    """What is said of such files."""
    return f"an ignore rule keeps {some(paths, 3)} out" if paths else None
