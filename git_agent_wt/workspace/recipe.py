"""Everything that decides what a JavaScript installer unpacks, as one key."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git.calls import Git, clean_environment
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.workspace.ecosystems import MODULES, Project, Reuse

_MANIFEST = "package.json"
_INPUTS = (_MANIFEST, "binding.gyp", ".npmrc", ".yarnrc", "*.patch")
_RUNTIME = "umask; node -p '[process.version, process.platform, process.arch].join()'"
_SETTINGS_FILES = (".npmrc", ".yarnrc")
_VARIABLES = ("node_env", "npm_config_", "yarn_")
_OWN_SCRIPTS = re.compile(rb'"(install|postinstall|prepublish|(pre|post)?prepare)"\s*:')
_DOUBTS = re.compile(
    rb"""
      (?<![\w-])file:(?!\s) | install-links   # packages that are copied from the checkout
    | git\+\w+: | git:// | codeload\.github   # packages that are built as they are fetched
    | "preinstall"\s*:                        # a script that must come first
    | ignore.scripts\W+[t1]                   # the user runs no scripts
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
    installer = shutil.which(project.ecosystem.program)
    with _ask(_RUNTIME, folder) as asking:
        inputs = _inputs(project, top, git)
        runtime = asking.communicate()[0]
    if asking.returncode or not installer:
        return None
    settings = _settings(folder)
    if any(map(_DOUBTS.search, [*settings, *map(_without_repository, inputs.values())])):
        return None
    manifests = [path for path in inputs if os.path.basename(path) == _MANIFEST]
    digests = {path: hashlib.sha256(data).hexdigest() for path, data in inputs.items()}
    version = files.signature(os.path.realpath(installer))
    facts = (str(project), reuse, runtime, version, settings, digests)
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


def _settings(folder: Path) -> list[bytes]:
    """The variables and files that the installer takes its settings from.

    Asking the installer would take as long as all the rest of making a worktree.
    """
    variables = {name.lower(): value for name, value in sorted(os.environ.items())}
    variables = {name: value for name, value in variables.items() if name.startswith(_VARIABLES)}
    places = (folder, *folder.parents, Path.home())
    paths = [place / name for place in places for name in _SETTINGS_FILES]
    paths += [Path(value) for name, value in variables.items() if name.endswith("config")]
    node_prefix = Path(os.path.realpath(shutil.which("node") or "")).parent.parent
    paths.append(Path(variables.get("npm_config_prefix", node_prefix), "etc/npmrc"))
    texts = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
    return texts + [path.read_bytes() for path in paths if path.is_file()]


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
