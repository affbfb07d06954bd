"""Which projects `init` installs, and what it says of the others."""

import pytest

from tests.setup.plans import commit, plan_and_remarks, programs  # noqa: F401

NPM = {"package.json": {}, "package-lock.json": ""}
CARGO = {"Cargo.toml": "[package]", "Cargo.lock": ""}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


CASES = {
    "a template's folder": (under("{{name}}", NPM), [], "{{name}}/package-lock.json"),
    "a template's name": (
        {"new/uv.lock": "", "new/pyproject.toml": '[project]\nname = "{{ name }}"'},
        [],
        "new/uv.lock is left out: pyproject.toml is a template",
    ),
    "a broken manifest": ({**NPM, "package.json": "{<% if %>}"}, [], "package.json cannot be read"),
    "one with no lock file": ({"pyproject.toml": "[project]\nname"}, [], "toml cannot be read"),
    "a stray lock file": ({"package-lock.json": "{}"}, [], "there is no package.json beside it"),
    "a second installer": (
        {**NPM, "yarn.lock": ""},
        ["yarn"],
        "package-lock.json is left out: yarn",
    ),
    "a member for npm": (
        {
            **NPM,
            "package.json": {"workspaces": ["./p/*"]},
            **under("p/a", NPM),
            **under("web", NPM),
        },
        ["npm", "npm:web"],
        "its workspace installs p/a",
    ),
    "a member for pnpm": (
        {
            "package.json": {},
            "pnpm-lock.yaml": "",
            "pnpm-workspace.yaml": "packages:\n  - 'p/**' # web\n  - \"!p/b\"\nother:\n  - web\n",
            **under("p/a", NPM),
            **under("p/b", NPM),
            **under("web", NPM),
        },
        ["pnpm", "npm:web", "npm:p/b"],
        "its workspace installs p/a",
    ),
    "a member for cargo": (
        {**CARGO, "Cargo.toml": '[workspace]\nmembers = ["a"]', **under("a", CARGO | NPM)},
        ["cargo", "npm:a"],
        "a/Cargo.lock is left out",
    ),
    "no lock file below": ({"web/package.json": {}}, [], "lack of a lock file: web/package.json"),
    "nothing to install": ({"Cargo.toml": "[package]"}, [], "Cargo.toml has no lock file"),
    "an unknown installer": ({"mix.exs": ""}, [], "no installer for mix.exs"),
    "odd shapes": (
        {
            **NPM,
            "package.json": {"name": 1, "workspaces": [1, ""], "scripts": 2},
            **under("a", NPM),
        },
        ["npm", "npm:a"],
        "no test was found",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_not_installed_is_named(repo, case):
    files, deps, remark = CASES[case]
    commit(repo, files)
    plan, said = plan_and_remarks(repo)
    assert plan.get("deps", []) == deps and "setup" not in plan
    assert remark in said
