"""Reads commits, and makes new ones under the user's identity, signing and encoding."""

from __future__ import annotations

import os
import re
import sys
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.config import Config

_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%B")
_LONGEST_SUBJECT = 200
_LONGEST_BODY = 10_000
_CONTROLS = r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


class Commit(NamedTuple):
    """What a replay needs of a commit."""

    id: str
    tree: str
    parents: list[str]
    author: tuple[str, str, str]
    """Name, address and date."""
    message: str

    @property
    def subject(self) -> str:
        return subject_of(self.message)


def subject_of(message: str) -> str:
    """A commit message's first line."""
    return message.partition("\n")[0]


def as_message(text: str) -> str | None:
    """A program's text as a bounded subject and body, without control characters or colours."""
    encodable = text.encode(sys.getfilesystemencoding(), "replace")
    plain = textwrap.dedent(re.sub(_CONTROLS, "", os.fsdecode(encodable)))
    subject, _, body = plain.lstrip("# \t\n").partition("\n")  # git may drop a line with a #
    parts = (subject[:_LONGEST_SUBJECT].rstrip(), body.strip("\n")[:_LONGEST_BODY])
    return "\n\n".join(parts).strip() or None


def read(git: Git, ids: Sequence[str], encoding: str = "UTF-8") -> list[Commit]:
    """Reads commits in the order given, with their text in `encoding` whatever `git log` would use."""
    if not ids:
        return []
    flags = ("--no-walk=unsorted", "--no-commit-header", "--date=raw")
    shown = (f"--encoding={encoding}", f"--format={'%x00'.join(_FIELDS)}%x00")
    fields = git.about(ids, "rev-list", *flags, *shown, "--stdin", input=line_joined(ids)).fields
    commits = []
    for first in range(0, len(fields), len(_FIELDS)):
        oid, tree, parents, name, email, date, message = fields[first : first + len(_FIELDS)]
        commits.append(Commit(oid.strip(), tree, parents.split(), (name, email, date), message))
    return commits


class Committer:
    """Makes commits as git would in one checkout, whose config may differ from the caller's."""

    def __init__(self, git: Git, config: Config) -> None:
        self.git = git
        self.config = config
        self.encoding = self.config.get("i18n.commitEncoding") or "UTF-8"

    def commit(
        self, tree: str, parents: Sequence[str], message: str, like: Commit | None = None
    ) -> str:
        """A new commit, with the author of `like` if that is given."""
        git = self.git
        if like:
            name, email, date = like.author
            git = git.with_env(
                GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}"
            )
        flags = [word for parent in parents for word in ("-p", parent)]
        if self.config.is_on("commit.gpgSign"):
            flags.append("-S")
        made = git("commit-tree", *flags, tree, input=os.fsencode(message), ok=None)
        if made.status:
            reason = made.stderr.strip()
            raise AgentwtError("commit-failed", f"git could not make a commit:\n{reason}")
        return made.text

    def cleaned(self, message: str) -> str:
        """A message as `git commit -m` would store it."""
        cleanup = self.config.get("commit.cleanup")
        if cleanup == "verbatim":
            return message
        if re.fullmatch(r"\w[^\n]*\S", message) and cleanup != "strip":  # one clean line
            return f"{message}\n"
        flags = ["--strip-comments"] if cleanup == "strip" else []
        return os.fsdecode(self.git("stripspace", *flags, input=os.fsencode(message)).raw)
