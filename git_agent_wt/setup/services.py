"""The settings that give each worktree its own port, Compose project and database.

By these, no worktree gets the user's own database: it has one of its own, or none.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from git_agent_wt.git.calls import Git
from git_agent_wt.setup import recipes
from git_agent_wt.setup.guesses import Guess
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import env_files
from git_agent_wt.wording import shell

_ENV = "agentwt.env"
_FOR_DEVELOPMENT = (".env.local", ".env.development", ".env")
_LOCAL_HOSTS = ("", "localhost", "127.0.0.1", "::1")
_POSTGRES_URL = re.compile(r"(postgres(ql)?|postgis|psql)(\+\w+)?://")
_OTHER_URL = re.compile(
    r"(mysql|mariadb|mongodb|rediss?|mssql|sqlserver|libsql|cockroach|clickhouse|prisma|oracle)[\w+]*://"
    r"|jdbc:|sqlite\w*:////|file:(//)?/"
)
_NAME_KEY = re.compile(
    r"(?P<prefix>PG|(\w+_)?(POSTGRES(QL)?|DB|DATABASE|MYSQL|MONGO|SQL)_)"
    r"(DB|NAME|DATABASE|DB_NAME)"
)
_PASSWORD = re.compile(r"(?i)(://[^/:@]*:)[^/]+(?=@)|((?:pass|secret|token|key)\w*=)[^&]+")
_SAYS_POSTGRES = re.compile(r"(?i)postg|^pg|^5432$")
_HOW_TO = "set {key} with {{slug}} in agentwt.env, and make it in agentwt.setup"
_PROGRAMS = ("createdb", "dropdb", "psql")


class Database(NamedTuple):
    """A PostgreSQL database, as an env file names it."""

    name: str
    host: str
    port: str
    user: str
    password: str
    setting: str
    """The key's value, with `{name}` for the database's."""

    @property
    def stem(self) -> str:
        """The start of the names of its worktrees' databases."""
        return re.sub(r"[^a-z0-9]+", "_", self.name.lower())[:24]

    def command(self, program: str, *words: str, prefix: str = "") -> str:
        """A call of one of PostgreSQL's programs. The name has the slug, so it never means another's."""
        options = {"host": self.host, "port": self.port, "username": self.user}
        given = [f"--{option}={value}" for option, value in options.items() if value]
        return f'{shell(program, *given, *words)} "{prefix}{self.stem}_${{AGENTWT_SLUG:?}}"'


def masked(value: str) -> str:
    """A value of `agentwt.env` as it may be shown, or shared."""
    return _PASSWORD.sub(lambda match: f"{match[1] or match[2]}***", value)


def guess(repo: Repo, top: Path, taken: Sequence[str]) -> Iterator[Guess]:
    """Values of `agentwt.env` for the keys that are not `taken`, with any set-up and teardown."""
    files = {path: env_files.read(top / path, expands=True) for path in _env_files(top)}
    found = [*_of_servers(top, files), *_of_databases(repo, top, files, taken)]
    return (each for each in found if each.key != _ENV or each.value.partition("=")[0] not in taken)


def _env_files(top: Path) -> list[str]:
    """The project's env files, tracked or ignored. Those for development come first."""
    git = Git.at(top)
    ignored = git(
        "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    ).fields
    tracked = git("ls-files", "-z", "--", ".env*", ":(glob)*/.env*").fields
    ranks = {name: rank for rank, name in enumerate(_FOR_DEVELOPMENT)}
    return sorted(
        filter(env_files.is_one, (*ignored, *tracked)),
        key=lambda path: ranks.get(Path(path).name, len(ranks)),
    )


def _of_servers(top: Path, files: Mapping[str, Mapping[str, str]]) -> Iterator[Guess]:
    usual = next((values["PORT"] for values in files.values() if "PORT" in values), None)
    if usual or recipes.starts_a_server(top):
        yield Guess(_ENV, "PORT={port}", "each worktree's server gets a port of its own")
    address = re.compile(rf"^(https?://(?:localhost|127\.0\.0\.1)):{re.escape(usual or '-')}\b")
    for path, values in files.items():
        for key, value in values.items():
            if address.match(value):
                yield Guess(
                    _ENV, f"{key}=" + address.sub(r"\1:{port}", value), f"{path} has that port"
                )
    if any(top.glob("*compose.y*ml")):
        yield Guess(
            _ENV,
            "COMPOSE_PROJECT_NAME={slug}",
            "each worktree gets containers and volumes of its own",
        )


def _of_databases(
    repo: Repo, top: Path, files: Mapping[str, Mapping[str, str]], taken: Sequence[str]
) -> Iterator[Guess]:
    named = [
        (path, key, values) for path, values in files.items() for key in values if key not in taken
    ]
    local = [
        (path, key, found) for path, key, values in named if (found := _local_postgres(key, values))
    ]
    lacking = [program for program in _PROGRAMS if not shutil.which(program)]
    own: dict[str, Database] = {}
    for path, key, database in local if not lacking else ():
        # The programs get one password, through the environment.
        if key not in own and database.password == local[0][2].password:
            own[key] = database
            value = database.setting.replace("{name}", f"{database.stem}_{{slug}}")
            yield Guess(
                _ENV,
                f"{key}={value}",
                f"{path} names your own database; each worktree gets an empty one",
            )
    if own:
        yield from _set_up(repo, top, list(own.values()))
    others = {
        key: path for path, key, values in reversed(named) if _is_a_database(key, values[key])
    }
    for key in sorted(others.keys() - own.keys()):
        is_local = any(key == each for _, each, _ in local)
        how = (
            f"install {lacking[0]} before you save this"
            if is_local and lacking
            else _HOW_TO.format(key=key)
        )
        yield Guess(
            _ENV,
            f"{key}=",
            f"{others[key]} names a database that agents must not change; to give each its own, {how}",
        )


def _set_up(repo: Repo, top: Path, databases: Sequence[Database]) -> Iterator[Guess]:
    if password := databases[0].password:
        yield Guess(_ENV, f"PGPASSWORD={password}", "for createdb and dropdb")
    migration = recipes.migration(top)
    for each in databases:
        exists = f"{each.command('psql', '--no-psqlrc', '--command=')} >/dev/null 2>&1"
        yield Guess(
            "agentwt.setup", f"{exists} || {each.command('createdb')}", "make that database"
        )
        # Django's test makes a second one, which stays if the test is killed.
        for prefix in ("", "test_") if migration and "manage.py" in migration.code else ("",):
            dropping = each.command("dropdb", "--if-exists", "--force", prefix=prefix)
            yield Guess(
                "agentwt.teardown", dropping, "drop the test's" if prefix else "drop that database"
            )
    if migration:
        yield Guess(
            "agentwt.setup",
            migration.code,
            f"give it its tables, with the command in {migration.source.name}",
        )
    else:
        repo.reporter.tell(
            "note", "to give each database its tables: git config --add agentwt.setup CMD"
        )


def _is_a_database(key: str, value: str) -> bool:
    """Whether the key names a database outside the worktree."""
    if _NAME_KEY.fullmatch(key):
        is_a_file_in_it = re.search(r"\.(sqlite3?|db)$|^:memory:$", value) and not value.startswith(
            "/"
        )
        return bool(value) and not is_a_file_in_it
    return bool(_POSTGRES_URL.match(value) or _OTHER_URL.match(value))


def _local_postgres(key: str, values: Mapping[str, str]) -> Database | None:
    if match := _NAME_KEY.fullmatch(key):
        database = _from_keys(match["prefix"], values[key], values)
    else:
        database = _from_url(values[key]) if _POSTGRES_URL.match(values[key]) else None
    is_local = database and (database.host in _LOCAL_HOSTS or database.host.startswith("/"))
    return database if database and is_local and database.name else None


def _from_url(url: str) -> Database | None:
    try:
        parts = urlsplit(url)
        port = str(parts.port or "")
    except ValueError:
        return None
    query = {option: given[-1] for option, given in parse_qs(parts.query).items()}
    if query.keys() & {"dbname", "database", "service", "hostaddr"}:  # these would outweigh ours
        return None
    setting = f"{parts.scheme}://{parts.netloc}/{{name}}" + (
        f"?{parts.query}" if parts.query else ""
    )
    return Database(
        name=unquote(parts.path.lstrip("/")),
        host=query.get("host") or unquote(parts.hostname or ""),
        port=query.get("port") or port,
        user=query.get("user") or unquote(parts.username or ""),
        password=query.get("password") or unquote(parts.password or ""),
        setting=setting,
    )


def _from_keys(prefix: str, name: str, values: Mapping[str, str]) -> Database | None:
    def beside(*endings: str) -> str:
        return next((values[prefix + each] for each in endings if prefix + each in values), "")

    signs = (prefix, beside("CONNECTION", "ENGINE", "CLIENT", "DIALECT", "TYPE"), beside("PORT"))
    if not any(map(_SAYS_POSTGRES.search, signs)):
        return None
    host = beside("HOST") or "localhost"
    return Database(
        name, host, beside("PORT"), beside("USER", "USERNAME"), beside("PASSWORD", "PASS"), "{name}"
    )
