"""How soon a worktree has its dependencies. This part installs real packages from their registries."""

import json
import shutil
import sys

from tests.bench.measuring import generate, measure, row, sh

# With what they need, about 10,000 files.
PACKAGES = {
    "@babel/core": "7.26.0",
    "eslint": "9.17.0",
    "express": "4.21.2",
    "jest": "29.7.0",
    "lodash": "4.17.21",
    "prettier": "3.4.2",
    "react": "18.3.1",
    "react-dom": "18.3.1",
    "rxjs": "7.8.1",
    "typescript": "5.7.2",
}
WHEELS = ["django==5.1.4", "numpy==2.2.1", "pytest==8.3.4", "requests==2.32.3", "rich==13.9.4"]
MANIFEST = json.dumps({"name": "bench", "private": True, "dependencies": PACKAGES})
PYPROJECT = f"""
[project]
name = "bench"
version = "1"
requires-python = ">=3.11"
dependencies = {json.dumps(WHEELS)}
[tool.poetry]
package-mode = false
"""
VENV = f"{sys.executable} -m venv .venv; .venv/bin/pip install -r requirements.txt"
# For each: its program, a file with its text, the command that locks it, and its own install.
KINDS = {
    "npm": (
        "npm",
        "package.json",
        MANIFEST,
        "npm install --no-audit",
        "npm ci --prefer-offline --no-audit",
    ),
    "yarn": ("yarn", "package.json", MANIFEST, "yarn install", "yarn install --frozen-lockfile"),
    "pnpm": ("pnpm", "package.json", MANIFEST, "pnpm install", "pnpm install --frozen-lockfile"),
    "uv": ("uv", "pyproject.toml", PYPROJECT, "uv sync", "uv sync --frozen"),
    "poetry": (
        "poetry",
        "pyproject.toml",
        PYPROJECT,
        "poetry lock",
        "POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install",
    ),
    "pip": ("python3", "requirements.txt", "\n".join(WHEELS), "true", VENV),
}
ENTER = "git agentwt enter w"
REMOVE = "git agentwt rm w"


def dependencies(rounds):
    for kind, (program, name, text, locking, install) in KINDS.items():
        if not shutil.which(program):
            print(f"| `enter` with {kind} | {program} is not installed |")
            continue
        repo = generate(100)
        (repo / name).write_text(text)
        sh(repo, f"{locking}; rm -rf node_modules .venv; git add -A; git commit -qm dependencies")
        sh(repo, f"git config agentwt.deps {kind}; git config agentwt.root ../{{repo}}.agentwt")
        sh(repo, f"{ENTER}; {REMOVE}")  # fills the installer's cache
        plain = ("plain", f"git worktree add --detach ../plain; cd ../plain; {install}")
        if kind == "npm":
            reuse(repo, rounds, plain)
        else:
            baseline = [plain, "git worktree remove -f ../plain"]
            t = measure(repo, rounds, [("ours", ENTER), REMOVE], baseline)
            row(f"`enter` with {kind}", t["ours"], t["plain"], 1.15)


def reuse(repo, rounds, plain):
    first = ["rm -r .git/agentwt/deps", ("first", ENTER), REMOVE]
    later = [("later", ENTER), REMOVE]
    t = measure(repo, rounds, [*first, *later], [plain, "git worktree remove -f ../plain"])
    row("`enter` with npm, the first time", t["first"], t["plain"], 1.15)
    row("`enter` with npm, later", t["later"], t["plain"], 0.25)
