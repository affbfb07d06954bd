"""How each project is tested, and what must be installed for that beyond its lock file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.setup.projects import Found, lookup, manifest_of, settings_in
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.wording import shell
from git_agent_wt.workspace.ecosystems import MODULES, PNPM_COPIES, VIRTUALENV, ProjectFolder

# With no lock file. Cargo and go fetch what they need as they test.
_INSTALLS = {
    "npm": "npm install --no-package-lock --no-audit --no-fund",
    "pnpm": f"pnpm install --no-lockfile {PNPM_COPIES}",
    "yarn": "yarn install --no-lockfile",
    "bun": "bun install --no-save --backend=copyfile",
    "bundler": "bundle install",
    "composer": "composer install --no-interaction",
}
_SCRIPTS = ("test", "test:ci", "test:run", "test:once", "test:unit")
_WATCHES = re.compile(r"--watch(All)?(?![\w-]|[= ]false)|\bnodemon\b|\bvitest (watch|dev)\b")
_WATCHES_OUTSIDE_CI = re.compile(r"\b(react-scripts|react-app-rewired|craco) test\b")
_PYTHON = f"{VIRTUALENV}/bin/python"
_PYTEST = f"{_PYTHON} -m pytest"
# Made anew each time, since pip would keep a package that is no longer listed. `venv --clear` would
# empty another checkout's through a link.
_NEW_VIRTUALENV = "rm -rf .venv && python3 -m venv .venv && echo '*' >.venv/.gitignore"
_REQUIREMENTS = ("test*/requirements*.txt", "requirements/*.txt", "*requirements*.txt")


class _Rule(NamedTuple):
    """A test command, and the text in one of the project's files that calls for it."""

    file: str
    pattern: str
    command: str


_RULES = {
    "cargo": [_Rule("Cargo.toml", "", "cargo test --workspace")],
    "go": [_Rule("go.mod", "", "go test ./...")],
    "bundler": [
        _Rule("Gemfile.lock", "rspec", "bundle exec rspec"),
        _Rule(".rspec", "", "bundle exec rspec"),
        _Rule("bin/rails", "", "bin/rails test"),
        _Rule("Rakefile", "(?i)test", "bundle exec rake test"),
    ],
    "composer": [
        _Rule("composer.json", r'"test"\s*:\s*["\[]', "composer test"),
        _Rule("phpunit.xml", "", "vendor/bin/phpunit"),
        _Rule("phpunit.xml.dist", "", "vendor/bin/phpunit"),
    ],
}
_MIGRATION_SCRIPTS = ("migrate", "db:migrate")
_MIGRATIONS = (
    _Rule("prisma/schema.prisma", "", "npx --no prisma migrate deploy"),
    _Rule("bin/rails", "", "bin/rails db:prepare"),
    _Rule("alembic.ini", "", f"{_PYTHON} -m alembic upgrade head"),
    _Rule("artisan", "", "php artisan migrate --no-interaction"),
)
_MAKE = _Rule("Makefile", r"(?m)^test\s*:", "make test")
_LAST_RULES = (_MAKE, _Rule("gradlew", "", "./gradlew test"), _Rule("pom.xml", "", "mvn test"))


class ShellCommand(NamedTuple):
    """Shell code, and the file that calls for it."""

    code: str
    source: Path


class Recipe(NamedTuple):
    """One project's commands, as they are run in its folder."""

    install: ShellCommand | None
    test: ShellCommand | None


class Recipes(NamedTuple):
    """The commands of all projects, as they are run from the top."""

    installs: dict[ProjectFolder, ShellCommand]
    tests: list[ShellCommand]


def of(top: Path, found: Found, reporter: Reporter) -> Recipes:
    """What `agentwt.setup` and `agentwt.test` should run."""
    installs = {}
    tests = []
    for project in dict.fromkeys(
        ProjectFolder(*each[:2]) for each in (*found.locked, *found.unlocked)
    ):
        install, test = _recipe(top, project, project not in found.unlocked, reporter)
        if install:
            installs[project] = _from_top(project, install)
        elif project in found.unlocked:
            name = manifest_of(top, project).name
            reporter.tell("note", f"{name} has no lock file, so nothing is installed for it")
        if test:
            tests.append(_from_top(project, test))
    # Where nothing is installed, the project's own `make test` knows best what to prepare.
    if not (found.locked or installs) and (make := _first_that_applies(top, [_MAKE])):
        tests = [make]
    if not tests and (last := _first_that_applies(top, _LAST_RULES)):
        tests = [last]
    return Recipes(installs, tests)


def _from_top(project: ProjectFolder, command: ShellCommand) -> ShellCommand:
    if project.folder == ".":
        return command
    return command._replace(code=f"(cd {shell(f'./{project.folder}')} && {command.code})")


def _recipe(top: Path, project: ProjectFolder, has_lock_file: bool, reporter: Reporter) -> Recipe:
    row = project.ecosystem
    if row.into == VIRTUALENV:
        return _python(top, project, has_lock_file)
    manifest = manifest_of(top, project)
    needs_install = not has_lock_file and row.name in _INSTALLS
    if row.into == MODULES:
        needs_install &= _mentions(manifest, r'(?i)"(\w*dependencies|workspaces)"')
        test = _javascript_test(top, project, reporter)
    else:
        test = _first_that_applies(manifest.parent, _RULES[row.name])
    return Recipe(ShellCommand(_INSTALLS[row.name], manifest) if needs_install else None, test)


def _first_that_applies(folder: Path, rules: Sequence[_Rule]) -> ShellCommand | None:
    for rule in rules:
        if _mentions(folder / rule.file, rule.pattern):
            return ShellCommand(rule.command, folder / rule.file)
    return None


def _mentions(path: Path, pattern: str) -> bool:
    return path.is_file() and bool(re.search(pattern.encode(), path.read_bytes()))


def _javascript_test(top: Path, project: ProjectFolder, reporter: Reporter) -> ShellCommand | None:
    """The first of the usual scripts that ends by itself."""
    manifest = manifest_of(top, project)
    scripts = lookup(settings_in(manifest), "scripts", dict)
    program = project.ecosystem.program
    for name in _SCRIPTS:
        code = " ".join(_with_what_it_calls(scripts, name))
        if _WATCHES.search(code):
            where = os.path.relpath(manifest, top)
            reporter.tell("warning", f"'{name}' in {where} is left out: it watches, and never ends")
        elif code and not code.startswith('echo "Error'):
            words = [name] if name == "test" and program != "bun" else ["run", name]
            in_ci = "CI=true " if _WATCHES_OUTSIDE_CI.search(code) else ""
            return ShellCommand(in_ci + shell(program, *words), manifest)
    return None


def _with_what_it_calls(scripts: dict[str, Any], name: str) -> Iterator[str]:
    names = [name]
    for each in names:
        yield (code := str(scripts.get(each, "")))
        called = re.findall(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)", code)
        names += [other for other in called if other not in names]


class _OptionalDependencies(NamedTuple):
    """Dependencies that an installer may leave out unless it is asked."""

    kind: str
    """`extra` or `group`."""
    name: str


def _python(top: Path, project: ProjectFolder, has_lock_file: bool) -> Recipe:
    folder = top / project.folder
    row = project.ecosystem
    manifest = manifest_of(top, project)
    lock_files = [folder / name for name in row.lock_files if has_lock_file]
    listed = next((path for path in lock_files if _mentions(path, "pytest")), None)
    if row.name == "pip":
        return _pip(folder, has_lock_file, listed)
    if not listed:
        return Recipe(None, _django(folder))
    settings = settings_in(manifest)
    part = _part_with_pytest(settings)
    if row.name == "uv":
        running = shell("uv", "run", "--frozen", *_asking_uv_for(part, settings), "pytest")
        return Recipe(None, ShellCommand(running, listed))
    install = None
    if row.name == "poetry" and part and part.kind == "extra":
        install = ShellCommand(f"{row.install} {shell('--extras', part.name)}", manifest)
    return Recipe(install, ShellCommand(_PYTEST, listed))


def _part_with_pytest(settings: dict[str, Any]) -> _OptionalDependencies | None:
    """The group or extra that has pytest or a plugin of it. Of several, one that is named for tests."""
    parts = [
        _OptionalDependencies(kind, name)
        for kind, key in (
            ("group", "dependency-groups"),
            ("extra", "project.optional-dependencies"),
        )
        for name, requirements in lookup(settings, key, dict).items()
        if "'pytest" in repr(requirements)
    ]
    return min(parts, key=lambda part: ("test" not in part.name, part.name != "dev"), default=None)


def _asking_uv_for(part: _OptionalDependencies | None, settings: dict[str, Any]) -> list[str]:
    groups = lookup(settings, "tool.uv.default-groups", list) or ["dev"]
    if not part or (part.kind == "group" and part.name in groups):
        return []
    return ["--link-mode=copy", f"--{part.kind}", part.name]


def _pip(folder: Path, has_requirements: bool, listed: Path | None) -> Recipe:
    """Installs the project itself, and a test runner unless pytest is `listed` in its requirements."""
    manifest = folder / "pyproject.toml"
    wanted, test = ([], ShellCommand(_PYTEST, listed)) if listed else _runner_for_pip(folder)
    is_package = "build-system" in settings_in(manifest) or (folder / "setup.py").is_file()
    if (is_package or not has_requirements) and "-e" not in wanted:
        wanted = ["-e", ".", *wanted]
    if not wanted:
        return Recipe(None, test)
    installing = f"{_PYTHON} -m pip install --quiet"
    steps = [] if has_requirements else [_NEW_VIRTUALENV]
    if "--group" in wanted:
        steps.append(f"{installing} 'pip>=25.1'")
    steps.append(f"{installing} {shell(*wanted)}")
    sources = [path for path in (manifest, folder / "setup.py") if path.is_file()]
    return Recipe(ShellCommand(" && ".join(steps), test.source if test else sources[0]), test)


def _runner_for_pip(folder: Path) -> tuple[list[str], ShellCommand | None]:
    """The words for `pip install` that bring a test runner, and its command."""
    manifest = folder / "pyproject.toml"
    if part := _part_with_pytest(settings_in(manifest)):
        words = ["--group", part.name] if part.kind == "group" else ["-e", f".[{part.name}]"]
        return words, ShellCommand(_PYTEST, manifest)
    for path in _matching(folder, _REQUIREMENTS):
        if _mentions(path, r"(?m)^pytest"):
            return ["-r", str(path.relative_to(folder))], ShellCommand(_PYTEST, path)
    if django := _django(folder):
        return [], django
    if tests := _matching(folder, ("test_*.py", "test*/test_*.py")):
        return ["pytest"], ShellCommand(_PYTEST, tests[0])  # it runs those of unittest too
    return [], None


def _django(folder: Path) -> ShellCommand | None:
    """Django looks for tests in the current folder, unless it is given another."""
    scripts = _matching(folder, ("manage.py", "[!.-]*/manage.py"))
    if not (path := next((each for each in scripts if _mentions(each, "(?i)django")), None)):
        return None
    script = path.relative_to(folder)
    where = [script.parent] if path.parent != folder else []
    steps = [shell(_PYTHON, script, "test", *where)]
    # With that storage, no page renders until the static files have been collected.
    settings = path.parent.glob("*/settings.py")
    if any(_mentions(each, r"(?m)^[^#\n]*ManifestStaticFilesStorage") for each in settings):
        steps.insert(0, shell(_PYTHON, script, "collectstatic", "--noinput"))
    return ShellCommand(" && ".join(steps), path)


def migration(top: Path) -> ShellCommand | None:
    """The command that gives an empty database the project's tables."""
    for path in _matching(top, ("manage.py", "[!.-]*/manage.py")):
        return ShellCommand(shell(_PYTHON, path.relative_to(top), "migrate", "--noinput"), path)
    scripts = lookup(settings_in(top / "package.json"), "scripts", dict)
    for name in (each for each in _MIGRATION_SCRIPTS if each in scripts):
        if "migrate dev" not in str(scripts[name]):  # which asks, and writes new migrations
            return ShellCommand(f"npm run {name}", top / "package.json")
    return _first_that_applies(top, _MIGRATIONS)


def starts_a_server(top: Path) -> bool:
    """Whether the project has a server of a kind that reads `PORT`."""
    scripts = lookup(settings_in(top / "package.json"), "scripts", dict)
    return bool(
        scripts.keys() & {"start", "dev", "serve"} or _matching(top, ("Procfile", "bin/rails"))
    )


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]
