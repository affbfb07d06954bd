"""What the tests of `init` share."""

import json
import os

import pytest

from tests.scratch import executable


@pytest.fixture(autouse=True)
def programs(home, monkeypatch):
    """`init` only asks whether they are installed."""
    for name in ("npm", "pnpm", "yarn", "uv", "poetry", "cargo", "bundle", "composer", "claude"):
        executable(home / "bin" / name, "true")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")


def planned(repo, flags=""):
    return plan_and_remarks(repo, flags)[0]


def plan_and_remarks(repo, flags=""):
    reply = repo.wt(f"init --json {flags}")
    values = {}
    for each in json.loads(reply.out)["settings"]:
        assert each["why"]
        values.setdefault(each["key"].removeprefix("agentwt."), []).append(each["value"])
    return values, reply.err


def commit(repo, files):
    """A dict is written as JSON."""
    for name, content in files.items():
        path = repo.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    repo.sh("git add -A; git commit -qm project")
