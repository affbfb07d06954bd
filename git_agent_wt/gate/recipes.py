"""Finds changes to what the test command does, inside files that have other jobs too.

A *recipe* is a named piece of shell code: a script in `package.json`, or a rule or variable of a
Makefile. The command's words name some recipes, whose words name others. A change to any of those
counts, and so does one to a test runner's section of a file such as `pyproject.toml`.
"""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join, normpath
from typing import Any, NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git

_WORD = re.compile(r"[\w.*/%][\w:.*/%-]*")
_PACKAGE_MANAGERS = frozenset({"npm", "npx", "yarn", "pnpm", "bun", "node", "turbo", "lerna"})
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_STEERS_MAKE = re.compile(
    r"\.(IGNORE|ONESHELL|SHELLFLAGS|DEFAULT_GOAL)|SHELL|MAKEFLAGS|-?include|export \w+"
)
_VARIABLE = re.compile(r"(?:override\s+)?(?P<export>export\s+)?(?P<name>[\w.-]+)\s*[:?+!]*=(.*)")
_RULE = re.compile(r"(?P<targets>[^\s:#][^:#]*)::?(.*)")
_FILE_NAME = re.compile(r"\w[\w/.-]*\.\w+")
_LISTS_ONLY_NAMES = ("markers", "minversion")
_CARGO_KEYS = ("test", "doctest", "harness", "autotests", "default-members")


class Part(NamedTuple):
    """A recipe, or a runner's section, of one file."""

    title: str
    """Such as "the script test"."""
    value: object
    name: str | None = None
    """The word that calls it. With none, it counts whenever its program runs."""
    programs: frozenset[str] = frozenset()
    """The programs that read it. With none, it counts for any test command."""


class RecipeChange(NamedTuple):
    """A part of a file that decides how the tests are run, and has changed."""

    path: str
    title: str


def changed(git: Git, old: str, new: str, command: str) -> list[RecipeChange]:
    """What the tree `new` changes of the way that the command runs the tests of `old`."""
    paths = [each.path for each in trees.differences(git, old, new) if _reader_of(each.path)]
    paths = [path for path in paths if trees.id_at(git, old, dirname(path))]  # not a new package's
    if not paths:
        return []
    words = _words_reached(git, old, command, {"", *map(dirname, paths)})
    found = []
    for path in paths:
        before, after = (_called(_parts(git, tree, path), words) for tree in (old, new))
        titles = dict.fromkeys([*before, *after])
        found += [
            RecipeChange(path, title)
            for title in titles
            if not _is_the_same(before.get(title), after.get(title))
        ]
    return found


def _words_reached(git: Git, tree: str, command: str, folders: set[str]) -> set[str]:
    """The words of the command, of the scripts that it names, and of all recipes that those call."""
    words = set(_WORD.findall(command))
    named = git.objects(f"{tree}:{normpath(word)}" for word in words if _is_a_path(word))
    folders = folders | {key.partition(":")[2] for key in named if named[key].type == "tree"}
    scripts = [each.id for each in named.values() if each.type == "blob"]
    for script in trees.blobs(git, scripts).values():
        words.update(_WORD.findall(script.decode(errors="replace")))
    names = ("package.json", "pyproject.toml", "Makefile", "justfile")
    parts = [
        part for each in folders for name in names for part in _parts(git, tree, join(each, name))
    ]
    while True:
        recipes = _called([part for part in parts if part.programs], words)
        more = set(_WORD.findall(" ".join(map(str, recipes.values())))) - words
        if not more:
            return words
        words |= more


def _is_a_path(word: str) -> bool:
    return not normpath(word).startswith(("/", "..")) and normpath(word) != "."


def _called(parts: list[Part], words: set[str]) -> dict[str, object]:
    """The value of each part that these words bring into play, by its title."""
    programs = {basename(word).lower() for word in words}

    def is_named(name: str) -> bool:
        around = name.removeprefix("pre").removeprefix("post")  # npm runs `pretest` with `test`
        patterns = (word for word in words if "*" in word and ":" in word)
        return bool({name, around} & words) or any(fnmatchcase(name, each) for each in patterns)

    return {
        part.title: part.value
        for part in parts
        if (not part.programs or part.programs & programs)
        and (not part.name or is_named(part.name))
    }


def _is_the_same(before: object, after: object) -> bool:
    """A list of sources or objects that has only gained some is the same recipe."""
    if not isinstance(before, str) or not isinstance(after, str) or "\n" in before:
        return before == after
    old, new = before.split(), after.split()
    is_a_list = bool(old) and all(map(_FILE_NAME.fullmatch, new))
    return old == new or (is_a_list and set(old) <= set(new))


def _parts(git: Git, tree: str, path: str) -> list[Part]:
    """The parts of that file, or of the one that its program would read in its place."""
    reader = _reader_of(path)
    rivals = next((each for each in (_MAKEFILES, _JUSTFILES) if basename(path) in each), None)
    paths = [join(dirname(path), name) for name in rivals] if rivals else [path]
    ids = list(filter(None, (trees.id_at(git, tree, each) for each in paths)))
    for blob in trees.blobs(git, ids[:1]).values():
        # A file that does not parse has no parts, which differs from any that had some.
        with suppress(ValueError, configparser.Error, RecursionError):
            return list(reader(blob.decode("utf-8-sig", "replace"))) if reader else []
    return []


def _reader_of(path: str) -> Callable[[str], Iterator[Part]] | None:
    name = basename(path)
    if name in (*_MAKEFILES, *_JUSTFILES) or name.endswith(".mk"):
        return _of_makefile
    if name.startswith("vite.config."):
        return _of_vite_config
    return {
        "package.json": _of_package,
        "pyproject.toml": _of_pyproject,
        "setup.cfg": _of_ini,
        "tox.ini": _of_ini,
        "Cargo.toml": _of_cargo,
    }.get(name)


def _of_package(text: str) -> Iterator[Part]:
    package = json.loads(text)
    for name, script in _table(package, "scripts").items():
        yield Part(f"the script {name}", [script], name, _PACKAGE_MANAGERS)
    for runner in ("jest", "mocha", "ava", "tap"):
        if section := _table(package, runner):
            yield Part(f"the section {runner}", section)


def _of_pyproject(text: str) -> Iterator[Part]:
    settings = tomllib.loads(text)
    pytest = _table(settings, "tool", "pytest")
    if section := _without_names(_table(pytest, "ini_options") or pytest):
        yield Part("pytest's settings", section)
    if plugins := _table(settings, "project", "entry-points", "pytest11"):
        yield Part("pytest's plugins", plugins)
    if commands := _table(settings, "tool", "tox", "env_run_base").get("commands"):
        yield Part("tox's commands", commands, programs=frozenset({"tox"}))
    for program, key in (("poe", "tasks"), ("pdm", "scripts")):
        for name, script in _table(settings, "tool", program, key).items():
            yield Part(f"the script {name}", [script], name, frozenset({program}))


def _of_ini(text: str) -> Iterator[Part]:
    settings = configparser.RawConfigParser(strict=False)
    settings.read_string(text)
    for name in {"pytest", "tool:pytest"}.intersection(settings):
        if section := _without_names(settings[name]):
            yield Part("pytest's settings", section)
    if commands := settings.get("testenv", "commands", fallback=None):
        yield Part("tox's commands", commands.split(), programs=frozenset({"tox"}))


def _of_cargo(text: str) -> Iterator[Part]:
    """Cargo runs all tests unless a key says otherwise, so only those keys are parts."""
    manifest = tomllib.loads(text)
    for kind in ("package", "workspace", "lib", "bin", "test"):
        listed = manifest.get(kind)
        for target in listed if isinstance(listed, list) else [listed]:
            for key, value in _table(target).items():
                if key in _CARGO_KEYS and value is not True:
                    yield Part(f"{kind}.{key}", [value], programs=frozenset({"cargo"}))


def _of_vite_config(text: str) -> Iterator[Part]:
    """The file is code, so its section `test` is found by counting braces."""
    if start := re.search(r"\btest\s*:\s*(?=\{)", text):
        depth = 0
        for brace in re.compile("[{}]").finditer(text, start.end()):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                yield Part("the section test", text[start.end() : brace.end()].split())
                return


def _of_makefile(text: str) -> Iterator[Part]:
    """Reads rules and variables. A justfile has the same shape."""
    rules: defaultdict[str, list[str]] = defaultdict(list)
    variables: defaultdict[str, list[str]] = defaultdict(list)
    targets: list[str] = []
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line[0] in " \t" and targets:
            for target in targets:
                rules[target].append(line.strip())
        elif assignment := _VARIABLE.fullmatch(line.strip()):
            name = f"export {assignment['name']}" if assignment["export"] else assignment["name"]
            variables[name].append(assignment[3].partition("#")[0])
            targets = []
        elif rule := _RULE.fullmatch(line):
            targets = rule["targets"].split()
            for target in targets:
                rules[target].append(rule[2].partition("#")[0].strip())
        elif line.startswith(("include ", "-include ")):
            variables["include"].append(line)
    programs = frozenset({"make", "gmake", "just"})
    for kind, recipes, glue in (("rule", rules, "\n"), ("variable", variables, " ")):
        for name, lines in recipes.items():
            word = None if _STEERS_MAKE.fullmatch(name) else name
            yield Part(f"the {kind} {name}", glue.join(lines), word, programs)


def _table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if there is none, or something else in its place."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _without_names(section: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in section.items() if key not in _LISTS_ONLY_NAMES}
