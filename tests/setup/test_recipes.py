"""The test command that `init` finds, and what it installs beyond the lock files."""

import pytest

from tests.setup.plans import commit, plan_and_remarks, programs  # noqa: F401

PYTEST = ".venv/bin/python -m pytest"
MANAGE = "import django"
EXTRA = '[project]\n[project.optional-dependencies]\ndocs = ["x"]\nqa = ["pytest-cov"]'
GROUP = '[project]\n[dependency-groups]\n{} = ["pytest>=8"]'
UNLOCKED = {"package.json": {"scripts": {"test": "ava"}, "devDependencies": {"ava": "*"}}}


def scripts(**scripts):
    return {"package.json": {"scripts": {k.replace("_", ":"): v for k, v in scripts.items()}}}


# The files, the test, and the end of the set-up command.
CASES = {
    "a watcher": (scripts(test="jest --watchAll", test_ci="jest"), "npm run test:ci", None),
    "a watcher within": (scripts(test="npm run a", a="yarn b", b="nodemon a"), None, None),
    "no watcher": (scripts(test="jest --watchAll=false --watchman; npm test"), "npm test", None),
    "a watcher outside CI": (scripts(test="react-scripts test"), "CI=true npm test", None),
    "npm's placeholder": (scripts(test='echo "Error: no test specified"'), None, None),
    "a package named test": ({"package.json": {"directories": {"test": "t"}}}, None, None),
    "npm with no lock file": (UNLOCKED, "npm test", "--no-package-lock --no-audit --no-fund"),
    "composer's list": (
        {"composer.json": {"scripts": {"test": ["a", "b"]}}},
        "composer test",
        "composer install --no-interaction",
    ),
    "a gem": ({"Gemfile": "", ".rspec": ""}, "bundle exec rspec", "bundle install"),
    "make": ({"Cargo.toml": "", "Makefile": "test:"}, "make test", None),
    "maven": ({"pom.xml": ""}, "mvn test", None),
    "uv's extra": (
        {"pyproject.toml": EXTRA, "uv.lock": "pytest"},
        "uv run --frozen --link-mode=copy --extra qa pytest",
        None,
    ),
    "uv's group": (
        {"pyproject.toml": GROUP.format("tests"), "uv.lock": "pytest"},
        "uv run --frozen --link-mode=copy --group tests pytest",
        None,
    ),
    "uv's default group": (
        {"pyproject.toml": GROUP.format("dev"), "uv.lock": "pytest"},
        "uv run --frozen pytest",
        None,
    ),
    "poetry's extra": ({"pyproject.toml": EXTRA, "poetry.lock": "pytest"}, PYTEST, "--extras qa"),
    "pip's extra": ({"pyproject.toml": EXTRA}, PYTEST, "--quiet -e '.[qa]'"),
    "pip's group": ({"pyproject.toml": GROUP.format("dev")}, PYTEST, "-e . --group dev"),
    "the tests' requirements": (
        {"setup.py": "", "tests/requirements.txt": "pytest"},
        PYTEST,
        "-e . -r tests/requirements.txt",
    ),
    "no runner": ({"requirements.txt": "", "tests/test_a.py": ""}, PYTEST, "--quiet pytest"),
    "only tools' settings": ({"pyproject.toml": "[tool.ruff]"}, None, None),
    "Django": (
        {"requirements.txt": "", "manage.py": MANAGE},
        ".venv/bin/python manage.py test",
        None,
    ),
    "Django with pytest": (
        {"requirements.txt": "pytest-django", "manage.py": MANAGE},
        PYTEST,
        None,
    ),
    "Django below": (
        {"pyproject.toml": "", "uv.lock": "", "src/manage.py": MANAGE},
        ".venv/bin/python src/manage.py test src",
        None,
    ),
    "Django's static files": (
        {
            "requirements.txt": "",
            "manage.py": MANAGE,
            "a/settings.py": "ManifestStaticFilesStorage",
        },
        ".venv/bin/python manage.py collectstatic --noinput && .venv/bin/python manage.py test",
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_test_and_what_it_needs(repo, case):
    files, test, install = CASES[case]
    commit(repo, files)
    plan, said = plan_and_remarks(repo)
    assert plan.get("test") == ([test] if test else None)
    assert [each.endswith(install or "") for each in plan.get("setup", [])] == [True] * bool(
        install
    )
    assert ("no test was found" in said) == (not test)
    assert ("never ends" in said) == (case in ("a watcher", "a watcher within"))


def test_an_install_is_proposed_once_and_never_replaces_the_users_set_up(repo):
    commit(repo, UNLOCKED)
    repo.wt("init --yes")
    assert plan_and_remarks(repo) == (
        {},
        "hint: to see that the settings work: git agentwt init --check\n",
    )
    repo.git("config", "agentwt.setup", "touch mine")
    plan, said = plan_and_remarks(repo)
    assert plan == {} and "git config --add agentwt.setup 'npm install" in said


def test_nothing_is_installed_through_a_link(repo):
    commit(repo, UNLOCKED)
    repo.git("config", "agentwt.link", "node_modules")
    plan, said = plan_and_remarks(repo)
    assert "setup" not in plan and "agentwt.link has node_modules" in said
