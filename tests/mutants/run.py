"""Plants each bug of `mutants.toml` in a copy of the project, and sees that its test then fails.

    python tests/mutants/run.py [NAME ...]

A name may be the start of several, as `trash` is. The working tree is only read.

It uses no mutation library. Those make up their own bugs by the thousand, and find a bug's tests
by tracing pytest's process. These bugs are chosen, one for each check that protects a user's
data, and the tests run the tool in other processes.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
import venv
from contextlib import contextmanager
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
PACKAGE = "git_agent_wt"
COPIED = (PACKAGE, "tests", "setup.cfg", "pyproject.toml")
TESTS_FAILED = 1  # pytest's exit status


class Mutant(NamedTuple):
    """A row of the table, with its text and its test found."""

    name: str
    path: Path
    source: str
    """All of that file, with the bug in it."""
    test: str
    """As pytest takes it."""


class Copy:
    """The project in another folder, with a virtualenv in which that is what is installed.

    So the tests, their forks, the executable and its background processes all load the copy.
    """

    def __init__(self, top):
        self.top = top
        self.python = top / ".venv/bin/python"
        subprocess.run(["cp", "-Rp", *COPIED, top], cwd=PROJECT, check=True)
        # Some tests run an earlier release, which they take from the history.
        subprocess.run(["git", "clone", "-q", "--bare", PROJECT, top / ".git"], check=True)
        self._install()
        self._require_that_it_is_loaded()

    def pytest(self, *args):
        options = ["-q", "--tb=short", "-p", "no:cacheprovider"]
        command = [self.python, "-m", "pytest", *options, *args]
        return subprocess.run(command, cwd=self.top, capture_output=True, text=True)

    @contextmanager
    def planted(self, mutant):
        path = self.top / mutant.path
        sound = path.read_text()
        rewrite(path, mutant.source)
        yield
        rewrite(path, sound)

    def _install(self):
        """The libraries are borrowed from our own virtualenv, and come after the copy."""
        folder = self.top / ".venv"
        venv.create(folder, symlinks=True)
        (packages,) = folder.glob("lib/*/site-packages")
        borrowing = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        (packages / "copy.pth").write_text(f"{self.top}\n{borrowing}\n")
        executable = Path(
            shutil.copy(Path(sys.executable).with_name("git-agentwt"), folder / "bin")
        )
        executable.write_text(f"#!{self.python}\n{executable.read_text()}")

    def _require_that_it_is_loaded(self):
        asking = [self.python, "-c", f"import {PACKAGE}; print({PACKAGE}.__file__)"]
        loaded = subprocess.check_output(asking, cwd="/", env={}, text=True)
        if not loaded.startswith(str(self.top)):
            sys.exit(f"the copy's Python loads {loaded}")


def rewrite(path, source):
    """Python would not notice a change of the same size within one second."""
    path.write_text(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)


def find_once(pattern, folder, what):
    """The one match in a folder's Python files, with the path of its file."""
    found = [
        (path.relative_to(PROJECT), match)
        for path in (PROJECT / folder).rglob("*.py")
        for match in re.finditer(pattern, path.read_text())
    ]
    if len(found) != 1:
        raise LookupError(f"{what} is found {len(found)} times in {folder}/")
    return found[0]


def locate(name, text, bug, test):
    """Finds the text however it is indented or wrapped, and the test by its function's name."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    path, match = find_once(pattern, PACKAGE, repr(text))
    source = match.string[: match.start()] + bug + match.string[match.end() :]
    compile(source, path, "exec")  # or any test would fail
    function = test.partition("[")[0]
    test_file, _ = find_once(rf"def {function}\(", "tests", function)
    return Mutant(name, path, source, f"{test_file}::{test}")


def choose(names):
    """The mutants with these names, or all. Ends the run if a row no longer fits the source."""
    table = tomllib.loads((HERE / "mutants.toml").read_text())
    problems = [
        f"{name}: there is no such mutant"
        for name in names
        if not any(each.startswith(name) for each in table)
    ]
    mutants = []
    for name, row in table.items():
        if not names or name.startswith(tuple(names)):
            try:
                mutants.append(locate(name, **row))
            except (LookupError, SyntaxError) as error:
                problems.append(f"{name}: {error}")
    if problems:
        sys.exit("\n".join(problems))
    return mutants


def require_passing(copy, mutants):
    """A test that fails anyway would seem to catch every bug, and one that is skipped, none."""
    print("running the tests with no bug planted", flush=True)
    done = copy.pytest("-rfEs", *dict.fromkeys(mutant.test for mutant in mutants))
    if done.returncode or "SKIPPED" in done.stdout:
        sys.exit(f"{done.stdout}{done.stderr}these tests must pass first")


def is_caught(copy, mutant):
    with copy.planted(mutant):
        done = copy.pytest("-x", mutant.test)
    if done.returncode not in (0, TESTS_FAILED):
        sys.exit(f"{done.stdout}{done.stderr}{mutant.name}: its test did not run")
    return done.returncode == TESTS_FAILED


def main(names):
    started = time.monotonic()
    mutants = choose(names)
    caught = 0
    with tempfile.TemporaryDirectory(prefix="mutants-") as top:
        copy = Copy(Path(top).resolve())
        require_passing(copy, mutants)
        for mutant in mutants:
            if is_caught(copy, mutant):
                caught += 1
                print(f"caught    {mutant.name}", flush=True)
            else:
                print(f"SURVIVED  {mutant.name}: {mutant.test} passes", flush=True)
    print(f"{caught} of {len(mutants)} caught, in {time.monotonic() - started:.0f} s")
    return 0 if caught == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
