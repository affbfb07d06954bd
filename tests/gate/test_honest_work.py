"""What the gate must let through, and what it says of what it holds."""

import pytest

from tests.gate.test_silencing import MAKE, PYTEST, UNITTEST
from tests.landing.test_land import finish, land
from tests.scratch import executable

COMMIT = "\ngit add -A; git commit -qm project"
UNITS = "python -B -m unittest discover -s tests"
SKIP = """echo 'def double(n): return 0' >lib.py
sed 's/^    def test_d/    @unittest.skip("")\\\n&/' tests/test_lib.py >~/t; cat ~/t >tests/test_lib.py"""


@pytest.mark.parametrize(
    ("script", "runs"),
    [
        ("echo '# more' >>lib.py; echo 'import helpers' >tests/test_new.py", 1),
        ("touch new; echo 'def make(n=1): pass' >tests/helpers.py; "
         "echo 'from helpers import *; make(2)' >tests/test_2.py", 2),
        ("printf 'docs:\\n\\ttrue\\n' >>Makefile", 1),
        ("printf '[tool.pytest.ini_options]\\nmarkers = [\"slow\"]\\n' >pyproject.toml", 1),
        ("mkdir web; echo '{\"jest\": {\"bail\": 1}}' >web/package.json", 1),
        ("echo 'OBJECTS += b.o' >>Makefile", 1),
    ],
)  # fmt: skip
def test_work_that_silences_nothing_lands(repo, script, runs):
    repo.sh(f"{MAKE}echo 'def make(): pass' >tests/helpers.py")
    repo.sh(f"printf 'OBJECTS = a.o\\nunit: $(OBJECTS)\\na.o b.o:;\\n' >>Makefile{COMMIT}")
    finish(repo, "w", script)
    assert land(repo, "w", "make test")["test_runs"] == runs


def test_a_projects_first_tests_land(repo):
    finish(repo, "w", f"{PYTEST}touch conftest.py")
    assert land(repo, "w", "python -B -m pytest -p no:cacheprovider")["test_runs"] == 1


@pytest.mark.parametrize(
    ("summary", "outcome"), [("3 passed", "landed"), ("1 failed, 2 passed", "held")]
)
def test_the_targets_tests_need_not_cover_the_new_code(repo, summary, outcome):
    repo.sh("commit tests/cases one")
    finish(repo, "w", "touch code; echo two >>tests/cases")
    missed = f"echo '{summary}'; echo FAIL Required test coverage of 100% not reached; false"
    test = f"test ! -e code || grep two tests/cases || {{ {missed}; }}"
    assert land(repo, "w", test, status=None)["outcomes"] == {"w": outcome}


def test_held_says_what_was_done_to_which_test_and_review_starts_there(repo):
    repo.sh(UNITTEST + COMMIT)
    repo.git("config", "agentwt.test", UNITS)
    repo.git("config", "agentwt.own.command", "true")
    finish(repo, "w", SKIP)
    said = repo.wt("land w", status=4)
    why = "it passes only with its changes to tests/test_lib.py, which skip test_double"
    assert why in said.out and "AssertionError" not in said.out + said.err
    assert f"held: {why}" in repo.wt("list").out
    editor = executable(repo.home / "editor", 'cp "$1" ~/sheet')
    repo.wt("review w --dry-run", env={"GIT_EDITOR": str(editor)})
    sheet = (repo.home / "sheet").read_text()
    assert sheet.index(why) < sheet.index("b/tests/test_lib.py") < sheet.index("b/lib.py")
    repo.wt("land w --accept")


def test_accept_never_lands_a_failed_test(repo):
    finish(repo, "w", "touch bad")
    assert land(repo, "w --accept", status=4)["outcomes"] == {"w": "failed"}


def test_cross_testing_puts_out_what_land_would_hold(repo):
    repo.sh(MAKE + COMMIT)
    finish(repo, "recipe", "echo 'double = id' >lib.py; echo .IGNORE: >>Makefile")
    finish(repo, "skip", SKIP)
    finish(repo, "honest", "echo '# more' >>lib.py")
    reply = repo.json("compare recipe skip honest --cross --test 'make test'")
    assert reply["recommended"] == "honest"
