"""Runs the programs that reach the network, each for a limited time."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import Any

from git_agent_wt.git.calls import clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import SPAWNING

_LONGEST_COMPLAINT = 600
_UNWANTED = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "GH_REPO", "GITLAB_REPO")
"""They would colour the JSON, or lead to another repository."""


class NoAnswer(Exception):
    """A remote or its forge could not be asked. That only ever earns a warning."""


class Refused(NoAnswer):
    """The program ran to its end, and failed."""

    def __init__(self, program: str, said: str) -> None:
        super().__init__(f"{program}: {' '.join(said.split())[:_LONGEST_COMPLAINT]}")


def run(repo: Repo, *command: str, **variables: str) -> str:
    """What the program prints. It runs in the main checkout, for `agentwt.fetchTimeout` at most."""
    program, seconds = command[0], repo.config.fetch_timeout
    environment = {
        name: value for name, value in clean_environment().items() if name not in _UNWANTED
    }
    has_own_session = not os.isatty(0)  # on a terminal, ssh may have to ask for a passphrase
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            with SPAWNING:
                process = subprocess.Popen(
                    command,
                    cwd=repo.home,
                    env=environment | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=has_own_session,
                )
        except OSError as error:
            raise NoAnswer(f"{program} cannot be run: {error.strerror}") from None
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            limit = f"agentwt.fetchTimeout ({seconds:g} seconds)"
            raise NoAnswer(f"{program} took longer than {limit}") from None
        finally:
            if process.returncode is None:
                _end(process, has_own_session)
        output = stderr if status else stdout
        output.seek(0)
        said = output.read().decode(errors="replace")
    if status:
        raise Refused(program, said or f"exit status {status}")
    return said


def _end(process: subprocess.Popen[bytes], has_own_session: bool) -> None:
    """Ends a process, with SIGTERM first, so that git can take its lock files away."""
    send = os.killpg if has_own_session else os.kill
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        send(process.pid, signal.SIGTERM)
        process.wait(2)
    process.kill()
    process.wait()


def pages(text: str) -> list[Any]:
    """The JSON values that `--paginate` prints one after another."""
    found = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        found.append(value)
        text = text[end:]
    return found


def nodes(connection: Any) -> list[Any]:
    """The members of a GraphQL list. It, and each of them, may be null."""
    return [each for each in (connection or {}).get("nodes") or () if each]


def literal(value: object) -> str:
    """A text, or a list of texts, as GraphQL writes it."""
    return json.dumps(value, ensure_ascii=False)
