"""`agentwt.env`, what `init` proposes for ports and databases, and what `list` says of servers."""

import os
import sys

import pytest

from tests.clients.replay import stand_in
from tests.scratch import eventually, executable
from tests.setup.plans import commit, plan_and_remarks, planned

SERVE = f"{sys.executable} -m http.server -b 127.0.0.1"
URL = "postgres://me:hunter2@localhost:5433/shop-dev?sslmode=disable"


@pytest.fixture
def postgres_programs(home, monkeypatch):
    """`init` only asks whether they are installed."""
    for name in ("createdb", "dropdb", "psql"):
        executable(home / "bin" / name, "true")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")


def set_variables(repo, *pairs):
    for pair in pairs:
        repo.git("config", "--add", "agentwt.env", pair)


def test_variables_reach_commands_setup_tests_and_teardown(repo):
    set_variables(repo, "A={port}-{port+9}-{slug}-{other}", "GONE=", "CI=")
    noting = 'echo "$A ${GONE-unset} ${CI-unset}" >>~/seen'
    for key in ("setup", "teardown"):
        repo.git("config", f"agentwt.{key}", noting)
    env = {"GONE": "here", "CI": "1"}
    repo.wt("run --name Añadir/2 --test", noting, "--", "sh", "-c", f"touch x; {noting}", env=env)
    row = repo.json("rename Añadir/2 other")["worktree"]
    repo.wt("rm -f other", env=env)
    slug = f"a_adir_2_{row['git_dir'][-8:]}"
    line = f"{row['port']}-{row['port'] + 9}-{slug}-{{other}} unset unset"
    assert (repo.home / "seen").read_text().splitlines() == [line] * 4


@pytest.mark.parametrize("value", ["NO_VALUE", "1A=b", "A={port+10}", "A={port-1}"])
def test_a_bad_variable_is_named(repo, value):
    set_variables(repo, value)
    assert f"agentwt.env is '{value}'" in repo.error("run -- true", status=125)["message"]


def test_a_copied_env_file_changes_in_those_keys_alone(repo):
    before = b'\xef\xbb\xbfPORT=1\r\n\r\n# PORT=2\r\nexport DB = "a\r\nb"\r\n'
    before += b"X=\xff # c\r\n\r\nGONE=3\r\nif true; then\r\n"
    (repo.home / "shared").write_bytes(before)
    (repo.path / ".env").symlink_to(repo.home / "shared")
    repo.git("config", "agentwt.include", ".env")
    set_variables(repo, "PORT={port}", "DB=x y", "GONE=", "ABSENT=1")
    port = repo.json("enter w")["worktree"]["port"]

    def expected(port):
        return (
            b"\xef\xbb\xbfPORT=%d\r\n\r\n# PORT=2\r\nexport DB ='x y'\r\nX=\xff # c\r\n\r\nif true; then\r\n"
            % port
        )

    assert ((repo.folder() / ".env").read_bytes(), (repo.home / "shared").read_bytes()) == (
        expected(port),
        before,
    )
    repo.sh("touch .agentwt/w/work; git agentwt rm -f w; git agentwt enter other")
    row = repo.json("restore w")["worktree"]
    assert row["port"] != port and (repo.folder() / ".env").read_bytes() == expected(row["port"])
    assert repo.json("rm -f w")["results"][0]["ignored"] == []


@pytest.mark.parametrize(
    ("lines", "variables"),
    [
        (f"DATABASE_URL={URL}",
         ["DATABASE_URL=postgres://me:***@localhost:5433/shop_dev_{slug}?sslmode=disable", "PGPASSWORD=***"]),
        ("DB_CONNECTION=pgsql\nDB_DATABASE=shop", ["DB_DATABASE=shop_{slug}"]),
        ("POSTGRES_DB=shop\nURL=postgresql:///${POSTGRES_DB}",
         ["POSTGRES_DB=shop_{slug}", "URL=postgresql:///shop_{slug}"]),
        ("DATABASE_URL=postgres://db.example.com/shop\nCACHE=redis://localhost", ["CACHE=", "DATABASE_URL="]),
        ("URL=postgres:///shop?host=db.example.com\nDB_NAME=shop\nDB_PORT=3306", ["DB_NAME=", "URL="]),
        ("A=sqlite:////var/shop.db\nB=sqlite:///shop.db\nC=file:./dev.db\nDB_NAME=db.sqlite3", ["A="]),
        ("PORT=3000\nSITE=http://localhost:3000/a", ["PORT={port}", "SITE=http://localhost:{port}/a"]),
    ],
)  # fmt: skip
def test_by_the_plan_no_agent_gets_the_users_database(repo, postgres_programs, lines, variables):
    (repo.path / ".env").write_text(lines)
    plan, said = plan_and_remarks(repo)
    assert plan["env"] == variables and "hunter2" not in said + repo.wt("init").out
    assert ("teardown" in plan) == ("{slug}" in variables[0])
    repo.wt("init --yes")
    assert planned(repo) == {}


def test_the_team_gets_no_password(repo, postgres_programs):
    (repo.path / ".env").write_text(f"DATABASE_URL={URL}")
    commit(repo, {"compose.yaml": "", "manage.py": "django"})
    repo.sh("git config agentwt.setup mine; git agentwt init --yes --share")
    shared = (repo.path / ".agentwt.gitconfig").read_text()
    assert "COMPOSE_PROJECT_NAME" in shared and "hunter2" not in shared
    first, creating, migrating = repo.git("config", "--get-all", "agentwt.setup").splitlines()
    assert (first, migrating) == ("mine", ".venv/bin/python manage.py migrate --noinput")
    assert creating.endswith('--port=5433 --username=me "shop_dev_${AGENTWT_SLUG:?}"')


def test_a_client_is_told_its_ports(repo):
    port = repo.json("ask --name w --agent claude Go", env=stand_in(repo, "claude"))["worktree"][
        "port"
    ]
    assert f"use a port from {port} to {port + 9}" in (repo.home / "prompt").read_text()


def test_what_a_run_has_left_is_shown_and_named_if_the_target_fails(repo):
    port = repo.agent(f"touch made; nohup {SERVE} $AGENTWT_PORT >/dev/null 2>&1 &")["worktree"][
        "port"
    ]
    eventually(lambda: repo.json("status w")["worktree"]["listens"] == [port])
    assert f"serves http://localhost:{port}; left running: " in repo.wt("list").out
    error = repo.error("land w --test", f"echo {port} is taken; false", status=4)
    assert f"{repo.folder()} listens on port {port}" in error["message"]
    repo.wt("stop w")
    assert "serves" not in repo.wt("list").out
