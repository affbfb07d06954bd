"""An Express application with a real PostgreSQL and the real Playwright, after a plain `init --yes`."""

import glob
import os
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests import shell_agent
from tests.scratch import eventually, require
from tests.setup.plans import commit
from tests.shell_agent import outcomes

APPLICATION = {
    "package.json": {
        "scripts": {"start": "node app.js", "migrate": "node migrate.js", "test": "playwright test"}
    },
    ".gitignore": ".env\ntest-results/\n",
    "db.js": """require("dotenv").config({quiet: true})
module.exports = new (require("pg").Pool)({connectionString: process.env.DATABASE_URL})""",
    "migrate.js": """const db = require("./db"), fs = require("fs");
(async () => {
  await db.query("create table if not exists done (name text primary key)")
  for (const name of fs.readdirSync("migrations")) {
    const {rowCount} = await db.query("insert into done values ($1) on conflict do nothing", [name])
    if (rowCount) await db.query(fs.readFileSync("migrations/" + name, "utf8"))
  }
  await db.end()
})()""",
    "migrations/1.sql": "create table orders (id serial)",
    "app.js": """const db = require("./db")
require("express")().get("/", async (_, reply) => {
  reply.json((await db.query("select * from orders")).fields.map(each => each.name))
}).listen(process.env.PORT, "127.0.0.1")""",
    "playwright.config.js": """require("dotenv").config({quiet: true})
const url = "http://127.0.0.1:" + process.env.PORT
module.exports = {use: {baseURL: url},
  webServer: {command: "node app.js", url, reuseExistingServer: !process.env.CI}}""",
    "tests/orders.spec.js": """const {test, expect} = require("@playwright/test")
test("has ids", async ({request}) => expect(await (await request.get("/")).json()).toContain("id"))""",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"postgres://me:hunter22@127.0.0.1:{self.port}/shop"
        # It refuses to run as root.
        as_a_user = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []
        require(*as_a_user, "initdb", "--version")
        (folder / "password").write_text("hunter22")
        options = ["--no-sync", "--username=me", "--auth=password", f"--pwfile={folder}/password"]
        subprocess.run(
            [*as_a_user, "initdb", *options, folder / "data"], check=True, capture_output=True
        )
        serving = ["-D", folder / "data", "-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(
            [*as_a_user, "postgres", *serving], stderr=subprocess.DEVNULL
        )
        eventually(lambda: self.ask("create database shop", "postgres"))

    def ask(self, query, database="shop"):
        address = self.url.replace("/shop", f"/{database}")
        return subprocess.run(
            ["psql", "-XAt", address, "-c", query], capture_output=True, text=True
        ).stdout.split()

    def databases(self):
        return self.ask("select datname from pg_database where datname like 'shop%'")

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture
def postgres(repo, monkeypatch):
    """The application finds its libraries beside Playwright, through a link above the checkout."""
    require("playwright", "--version")
    require("psql", "--version")
    libraries = Path(shutil.which("playwright")).parent.parent
    require("test", "-d", libraries / "express", "-a", "-d", libraries / "pg")
    (repo.path.parent / "node_modules").symlink_to(libraries)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
    )
    server = Postgres(repo.home)
    commit(repo, APPLICATION)
    (repo.path / ".env").write_text(f"PORT={free_port()}\nDATABASE_URL={server.url}\n")
    repo.sh("node migrate.js; git agentwt init --yes")
    repo.git("config", "agentwt.portBase", str(min(free_port(), 60000)))
    shell_agent.configure(repo, test=repo.git("config", "agentwt.test"))
    yield server
    server.stop()


def columns_at(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://127.0.0.1:{port}/").read().decode()


def test_three_agents_migrate_test_and_serve_at_once(repo, postgres):
    def task(name, column):
        adding = f"echo 'alter table orders add {column} text' >migrations/2-{name}.sql"
        serving = "{ nohup node app.js >/dev/null 2>&1 & }"
        return f"--task={name}={adding} && node migrate.js && npm test && {serving}"

    def addresses():
        found = {each["name"]: each["listens"] for each in repo.json("list")["worktrees"]}
        return all(found.values()) and found

    repo.wt("ask --group g", task("a", "note"), task("b", "size"), task("c", "note"))
    served = {name: columns_at(port) for name, (port,) in eventually(addresses).items()}
    assert served == {"a": '["id","note"]', "b": '["id","size"]', "c": '["id","note"]'}
    repo.wt("stop --group g")
    assert outcomes(repo.json("land --all", status=4)) == {
        "a": "landed",
        "b": "landed",
        "c": "failed",
    }
    assert "already exists" in repo.wt("logs c").out
    repo.wt("rm -f c")
    assert (postgres.databases(), postgres.ask("select name from done")) == (["shop"], ["1.sql"])
    repo.wt("restore c")
    listing = repo.wt("exec c -- sh -c", 'psql -XAt "$DATABASE_URL" -c "select name from done"')
    assert listing.out.split() == ["1.sql", "2-c.sql"]


def test_the_users_own_server_passes_no_broken_work(repo, postgres):
    with subprocess.Popen(["node", "app.js"], cwd=repo.path) as server:
        try:
            repo.agent("echo 'throw 1' >app.js")
            assert outcomes(repo.json("land w", status=4)) == {"w": "failed"}
        finally:
            server.kill()


def test_no_agent_starts_while_the_server_is_down(repo, postgres):
    postgres.stop()
    said = repo.wt("ask --name w true", status=125).err
    assert "Connection refused" in said and "agentwt.setup failed" in said
    assert (shell_agent.noted(repo, "started"), repo.states()) == ([], {})
