"""The package managers that `agentwt.deps` knows, as rows of data."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.git.config import Setting, inner_path
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import shell

VIRTUALENV = ".venv"
MODULES = "node_modules"
# What decides an installation beside its lock file, by the folder that it goes into.
_INPUTS = {
    MODULES: (
        "package.json",
        "binding.gyp",
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        "pnpm-workspace.yaml",
        "*.patch",
    ),
    VIRTUALENV: ("pyproject.toml", "*requirements*.txt", "requirements/*.txt", "constraints*.txt"),
    "vendor": ("composer.json",),
}


class Reuse(NamedTuple):
    """How an install is taken apart, so that what no script has touched can be kept."""

    unpack: str
    """Installs the packages, and runs no script."""
    build: str | None
    """Runs the scripts of the packages that are named after it."""
    finish: str
    """Runs the project's own scripts."""


class Ecosystem(NamedTuple):
    """One package manager. Its commands are shell code, in which `{lock}` is the lock file."""

    name: str
    program: str
    lock_files: tuple[str, ...]
    install: str
    into: str | None = None
    """The folder that it installs into, unless it uses a cache in the user's home."""
    reuse: Reuse | None = None

    @property
    def relock(self) -> str | None:
        """The command that makes the lock file fit the manifests, with few changes and no scripts."""
        return _RELOCK.get(self.name)


# With one of these set, an installer would write into the main checkout's environment.
_OWN_PYTHON = "env -u VIRTUAL_ENV -u CONDA_PREFIX -u UV_PROJECT_ENVIRONMENT"
PNPM_COPIES = "--package-import-method=clone-or-copy --config.enable-global-virtual-store=false"

# Of two lock files in one folder that install into the same place, the earlier row wins.
# pnpm, bun and uv would make hard links, through which one worktree's edit reaches all others.
_ROWS = (
    Ecosystem(
        "pnpm",
        "pnpm",
        ("pnpm-lock.yaml",),
        f"pnpm install --frozen-lockfile {PNPM_COPIES}",
        MODULES,
    ),
    Ecosystem(
        "bun",
        "bun",
        ("bun.lock", "bun.lockb"),
        "bun install --frozen-lockfile --backend=copyfile",
        MODULES,
    ),
    Ecosystem(
        "yarn",
        "yarn",
        ("yarn.lock",),
        "yarn install --frozen-lockfile",
        MODULES,
        Reuse(
            unpack="yarn install --frozen-lockfile --ignore-scripts",
            build=None,
            finish="yarn install --frozen-lockfile",
        ),
    ),
    Ecosystem(
        "npm",
        "npm",
        ("npm-shrinkwrap.json", "package-lock.json"),
        "npm ci --prefer-offline --no-audit --no-fund",
        MODULES,
        Reuse(
            unpack="npm ci --prefer-offline --no-audit --no-fund --ignore-scripts",
            build="npm rebuild --",
            finish="npm install --prefer-offline --no-audit --no-fund --no-save",
        ),
    ),
    Ecosystem(
        "uv",
        "uv",
        ("uv.lock",),
        f"{_OWN_PYTHON} uv sync --frozen --all-packages --link-mode=copy",
        VIRTUALENV,
    ),
    Ecosystem(
        "poetry",
        "poetry",
        ("poetry.lock",),
        f"{_OWN_PYTHON} POETRY_VIRTUALENVS_CREATE=1 POETRY_VIRTUALENVS_IN_PROJECT=1 "
        "poetry install --no-interaction",
        VIRTUALENV,
    ),
    Ecosystem(
        "pipenv",
        "pipenv",
        ("Pipfile.lock",),
        f"{_OWN_PYTHON} PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
        VIRTUALENV,
    ),
    Ecosystem(
        "pip",
        "python3",
        (
            "requirements.txt",
            "requirements-dev.txt",
            "dev-requirements.txt",
            "requirements-test.txt",
        ),
        "{ test -x .venv/bin/pip || python3 -m venv .venv; } && "
        ".venv/bin/python -m pip install --quiet --requirement={lock}",
        VIRTUALENV,
    ),
    Ecosystem("cargo", "cargo", ("Cargo.lock",), "cargo fetch --locked"),
    Ecosystem("go", "go", ("go.sum",), "go mod download"),
    Ecosystem("bundler", "bundle", ("Gemfile.lock",), "BUNDLE_FROZEN=true bundle install"),
    Ecosystem(
        "composer", "composer", ("composer.lock",), "composer install --no-interaction", "vendor"
    ),
)
ECOSYSTEMS = {row.name: row for row in _ROWS}
_RELOCK = {
    "pnpm": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "bun": "bun install --lockfile-only --ignore-scripts",
    "yarn": "case $(yarn --version) in 1.*) yarn install --ignore-scripts ;; "
    "*) yarn install --mode=update-lockfile ;; esac",
    "npm": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "uv": f"{_OWN_PYTHON} uv lock",
    "poetry": f"{_OWN_PYTHON} poetry lock --no-interaction "
    "$(poetry --version | grep -q 'version 1[.]' && echo --no-update)",
    # Where `lock` takes the newest of everything, `upgrade` goes by what the Pipfile has changed.
    "pipenv": f"{_OWN_PYTHON} pipenv upgrade --dev",
    "cargo": "cargo update --workspace",
    "go": "go mod tidy",
    "bundler": "bundle lock",
}


def of_lock_file(name: str) -> Ecosystem | None:
    """The package manager whose lock file has that name."""
    return next((row for row in _ROWS if name in row.lock_files), None)


class ProjectFolder(NamedTuple):
    """A folder of the checkout with dependencies of its own: one value of `agentwt.deps`."""

    ecosystem: Ecosystem
    folder: str = "."
    requirements: str | None = None
    """For pip, the name of the file, if the value gives one."""

    def __str__(self) -> str:
        path = str(PurePosixPath(self.folder, self.requirements or ""))
        return self.ecosystem.name if path == "." else f"{self.ecosystem.name}:{path}"

    def lock_file(self, top: Path) -> Path | None:
        """The project's lock file in that checkout, if there is one."""
        names = [self.requirements] if self.requirements else self.ecosystem.lock_files
        paths = (top / self.folder / name for name in names)
        return next(filter(Path.is_file, paths), None)

    @property
    def place(self) -> str | None:
        """The folder that the dependencies are installed into, relative to the checkout."""
        into = self.ecosystem.into
        return str(PurePosixPath(self.folder, into)) if into else None

    def inputs(self, top: Path, git: Git) -> dict[str, bytes]:
        """The bytes of the lock file, the manifests and the patches in that checkout, by path."""
        folder = top / self.folder
        paths = set(filter(None, [self.lock_file(top)]))
        if into := self.ecosystem.into:
            patterns = [f":(glob)**/{name}" for name in _INPUTS[into]]
            patterns.append(f":(exclude,glob)**/{into}/**")
            flags = ("-z", "--cached", "--others", "--exclude-standard")
            paths |= {top / path for path in git("ls-files", *flags, "--", *patterns).fields}
        return {
            str(path.relative_to(top)): path.read_bytes()
            for path in sorted(paths)
            if path.is_relative_to(folder) and path.is_file()
        }

    def install_command(self, lock_file: Path) -> str:
        """The shell code of a fresh install."""
        return self.ecosystem.install.replace("{lock}", shell(lock_file.name))


def parse(text: str) -> ProjectFolder:
    """Parses `KIND`, `KIND:FOLDER` or `pip:FILE.txt`."""
    name, _, place = text.partition(":")
    if name not in ECOSYSTEMS:
        raise ValueError(f"KIND or KIND:FOLDER, where KIND is one of {', '.join(ECOSYSTEMS)}")
    path = PurePosixPath(inner_path(place) if place not in ("", ".") else ".")
    if name == "pip" and path.suffix == ".txt":
        return ProjectFolder(ECOSYSTEMS[name], str(path.parent), path.name)
    return ProjectFolder(ECOSYSTEMS[name], str(path))


def configured(repo: Repo) -> list[ProjectFolder]:
    """The values of `agentwt.deps`, outer folders first."""
    projects = map(Setting("deps", parse, "").checked, repo.config.deps)
    return sorted(dict.fromkeys(projects), key=lambda each: len(PurePosixPath(each.folder).parts))


def installation_paths(repo: Repo) -> set[str]:
    """What the package managers of `agentwt.deps` install into, from the checkout's top."""
    names = (*_INPUTS, ".bundle", ".yarn", ".pnp.cjs", ".pnp.loader.mjs")
    return {str(PurePosixPath(each.folder, name)) for each in configured(repo) for name in names}
