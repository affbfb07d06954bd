"""What is stored as JSON: its versions, and how msgspec checks its types on the way back."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import msgspec

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import files
from git_agent_wt.wording import Hint

T = TypeVar("T")
Time = Annotated[float, msgspec.Meta(gt=-1e11, lt=1e11)]
"""Seconds, within what a date can hold."""
CommitId = Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
FIRST_UNKNOWN_TO_1X = 3
"""The lowest format version that release 1.x refuses in a record or a trash entry."""


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """A value that is stored as a JSON object. It is changed as a named tuple is."""

    def _replace(self, **fields: Any) -> Self:
        return msgspec.structs.replace(self, **fields)


def as_json(value: object) -> Any:
    """A value in JSON's own types. msgspec's encoder would reject a name that is not UTF-8."""
    return msgspec.to_builtins(value)


def convert(path: Path, found: object, shape: type[T]) -> T:
    """What was read at `path`, as that type. Raises if it does not fit."""
    try:
        return msgspec.convert(found, shape)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise damaged(path, error) from None


class Format(NamedTuple):
    """The format of one kind of stored file or row. A new key with a default needs no new version."""

    version: int

    def header(self) -> dict[str, object]:
        """What a file says of itself: its version, and the encoding of the writer's file names."""
        return {"version": self.version, "encoding": sys.getfilesystemencoding()}

    def write(self, path: Path, fields: Mapping[str, object]) -> None:
        """Replaces the file in one step."""
        files.write_json(path, {**self.header(), **fields})

    def save(self, path: Path, value: Value) -> None:
        """Replaces the file in one step with the value."""
        self.write(path, as_json(value))

    def load(self, path: Path, shape: type[T]) -> T | None:
        """The file's value, or None if there is no such file. Raises if it is damaged."""
        fields = self.read(path)
        return None if fields is None else convert(path, fields, shape)

    def dumps(self, value: object) -> str:
        """The text of a database row that holds the value."""
        return json.dumps({**self.header(), **as_json(value)}, separators=(",", ":"))

    def read(self, path: Path) -> dict[str, Any] | None:
        """The file's fields, or None if there is no such file."""
        try:
            return self.loads(path, path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise damaged(path, error) from None

    def loads(self, path: Path, text: str | bytes) -> dict[str, Any]:
        """The fields in a text that was read at `path`."""
        try:
            return self.checked(path, json.loads(text))
        except (ValueError, TypeError, RecursionError) as error:
            raise damaged(path, error) from None

    def checked(self, path: Path, fields: object) -> dict[str, Any]:
        """The fields, if their version is one that this release can read.

        Each text in them stands for the same bytes as it did in the writer's locale.
        """
        if not isinstance(fields, dict) or not isinstance(fields.get("version"), int):
            raise damaged(path, "it has no format version")
        if fields["version"] > self.version:
            raise newer(path)
        fields = dict(fields)
        encoding = fields.pop("encoding", sys.getfilesystemencoding())
        if encoding == sys.getfilesystemencoding():
            return fields
        try:
            return dict(_in_our_locale(fields, encoding))
        except (LookupError, TypeError, ValueError, RecursionError):
            raise damaged(path, "'encoding' is wrong") from None


def _in_our_locale(value: Any, encoding: str) -> Any:
    if isinstance(value, list):
        return [_in_our_locale(each, encoding) for each in value]
    if isinstance(value, dict):
        return dict(_in_our_locale([list(item) for item in value.items()], encoding))
    if not isinstance(value, str):
        return value
    try:
        return os.fsdecode(value.encode(encoding, "surrogateescape"))
    except UnicodeEncodeError:  # then it never was a file's name
        return value


def newer(path: Path) -> AgentwtError:
    """The error for a stored file whose format this release does not know."""
    message = f"{path} was written by a newer git agentwt"
    return AgentwtError("newer-format", message, "upgrade git agentwt")


def damaged(path: Path, reason: object) -> AgentwtError:
    """The error for a stored file that cannot be used."""
    hint = Hint("see how to mend it", "doctor")
    return AgentwtError("damaged", f"{path} is damaged: {reason}", hint)


def are_ids(*texts: str | None) -> bool:
    """Whether each text, other than None, is a full object id."""
    return all(text is None or re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) for text in texts)


def are_arguments(*texts: str | None) -> bool:
    """Whether each text, other than None, can be given to the system as a path or an argument."""
    try:
        return all(b"\0" not in os.fsencode(text or "") for text in texts)
    except UnicodeEncodeError:
        return False


def are_inner_paths(*paths: str) -> bool:
    """Whether each is a relative path that stays below the folder in which it starts."""
    stay_inside = all({"", ".", ".."}.isdisjoint(path.split("/")) for path in paths)
    return stay_inside and are_arguments(*paths)
