"""Everything that decides what a JavaScript installer unpacks, as one key."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.deps.ecosystems import MODULES, Project, Reuse
from git_agent_wt.repo.git import Git, clean_environment
from git_agent_wt.repo.spawning import SPAWNING

_MANIFEST = "package.json"
_INPUTS = (_MANIFEST, "binding.gyp", ".npmrc", ".yarnrc", "*.patch")
_RUNTIME = "node -p '[process.version, process.platform, process.arch].join()'"
_VARIABLES = ("NODE_ENV", "YARN_")
_OWN_SCRIPTS = re.compile(rb'"(install|postinstall|prepublish|(pre|post)?prepare)"\s*:')
_DOUBTS = re.compile(
    rb"""
      (?<![\w-])file:(?!\s) | install-links   # packages that are copied from the checkout
    | git\+\w+: | git:// | codeload\.github   # packages that are built as they are fetched
    | "preinstall"\s*:                        # a script that must come first
    | ignore-scripts\W+true                   # the user runs no scripts
    | __metadata: | pnp\W+true                # Yarn 2 and later keep state elsewhere too
    | modules-folder | install-strategy
    """,
    re.VERBOSE,
)


class Recipe(NamedTuple):
    """What an installation is made from."""

    key: str
    places: list[str]
    """The `node_modules` folders that it may consist of, relative to the checkout."""
    has_own_scripts: bool


def of(project: Project, reuse: Reuse, top: Path, git: Git) -> Recipe | None:
    """The recipe in that checkout, or None if more than it may decide the result."""
    folder = top / project.folder
    asking = [_ask(command, folder) for command in (_RUNTIME, *reuse.settings)]
    try:
        inputs = _inputs(project, top, git)
    finally:
        answers = [each.communicate()[0].replace(os.fsencode(top), b"") for each in asking]
    if any(each.returncode for each in asking):
        return None
    if any(map(_DOUBTS.search, [*answers, *map(_without_repository, inputs.values())])):
        return None
    manifests = {path: data for path, data in inputs.items() if os.path.basename(path) == _MANIFEST}
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    digests = {path: hashlib.sha256(data).hexdigest() for path, data in inputs.items()}
    facts = (str(project), reuse, answers, variables, digests, _umask())
    return Recipe(
        key=hashlib.sha256(ascii(facts).encode()).hexdigest()[:24],
        places=[os.path.join(os.path.dirname(path), MODULES) for path in manifests],
        has_own_scripts=any(_needs_finishing(project, *item) for item in inputs.items()),
    )


def _ask(command: str, folder: Path) -> subprocess.Popen[bytes]:
    with SPAWNING:
        return subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )


def _inputs(project: Project, top: Path, git: Git) -> dict[str, bytes]:
    """The bytes of the lock file, the manifests and the patches, by path."""
    patterns = [f":(glob)**/{name}" for name in _INPUTS]
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    folder = top / project.folder
    paths = {top / path for path in listed.fields}
    paths |= {folder / name for name in project.ecosystem.lock_files}
    return {
        str(path.relative_to(top)): path.read_bytes()
        for path in sorted(paths)
        if path.is_relative_to(folder) and path.is_file()
    }


def _without_repository(data: bytes) -> bytes:
    """A manifest gives its own repository's address, which is no dependency."""
    return re.sub(rb'"(url|repository)"\s*:\s*"[^"]*"', b"", data)


def _needs_finishing(project: Project, path: str, data: bytes) -> bool:
    """Whether this input makes the installer do something with the project's own files."""
    name = os.path.basename(path)
    if name != _MANIFEST:
        return name == "binding.gyp"
    is_a_member = (os.path.dirname(path) or ".") != project.folder
    has_programs = is_a_member and b'"bin"' in data
    return has_programs or bool(_OWN_SCRIPTS.search(data))


def _umask() -> bytes:
    """Asked of a shell: Python can only read it by setting it, which other threads would feel."""
    return _ask("umask", Path("/")).communicate()[0]
