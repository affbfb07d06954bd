"""Versioned JSON files, read into named tuples and checked on the way."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import files
from git_agent_wt.wording import our_command

_MOST_SECONDS = 1e11  # every stored float is a time, and a date must be able to hold it

Test = Callable[[Any], bool]


class Format(NamedTuple):
    """The format of one kind of stored file.

    Each kind has its own version, so that a change to one leaves the others readable by
    older releases. A new key that those may ignore needs no new version.
    """

    version: int

    def header(self) -> dict[str, object]:
        """What a file says of itself: its version, and the encoding of the writer's file names."""
        return {"version": self.version, "encoding": sys.getfilesystemencoding()}

    def write(self, path: Path, fields: Mapping[str, object]) -> None:
        """Replaces the file in one step."""
        files.write_json(path, {**self.header(), **fields})

    def read(self, path: Path) -> dict[str, Any] | None:
        """The file's fields, or None if there is no such file."""
        try:
            with open(path, "rb") as file:
                fields = json.loads(file.read())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, OSError, RecursionError) as error:
            raise damaged(path, error) from None
        return self.checked(path, fields)

    def checked(self, path: Path, fields: object) -> dict[str, Any]:
        """The fields, if their version is one that this release can read.

        Each text in them stands for the same bytes as it did in the writer's locale.
        """
        if not isinstance(fields, dict) or not isinstance(fields.get("version"), int):
            raise damaged(path, "it has no format version")
        if fields["version"] > self.version:
            message = f"{path} was written by a newer git agentwt"
            raise AgentwtError("newer-format", message, "upgrade git agentwt")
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


def damaged(path: Path, reason: object) -> AgentwtError:
    """The error for a stored file that cannot be used."""
    hint = f"see how to mend it: {our_command('doctor')}"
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


class Schema:
    """How a named tuple is stored: the key and the JSON type of each field, at every depth.

    `keys` gives the key of each field that is not stored under its own name.
    """

    def __init__(self, shape: Any, keys: Mapping[str, str] | None = None) -> None:
        self._shape = shape
        self._keys = {field: field for field in shape._fields} | dict(keys or {})

    @cached_property
    def _tests(self) -> dict[str, Test]:
        return {field: _test_for(hint) for field, hint in get_type_hints(self._shape).items()}

    def as_json(self, value: Any) -> dict[str, Any]:
        """The tuple's fields, under their keys."""
        return {key: getattr(value, field) for field, key in self._keys.items()}

    def check(self, path: Path, found: Mapping[str, Any]) -> dict[str, Any]:
        """The tuple's fields, by name. Raises if one is missing or of the wrong type."""
        fields = {}
        for field, key in self._keys.items():
            if key in found and self._tests[field](found[key]):
                fields[field] = found[key]
            elif key in found or field not in self._shape._field_defaults:
                raise damaged(path, f"'{key}' is missing or wrong")
        return fields


def _test_for(hint: Any) -> Test:
    """Tells whether a JSON value fits an annotation such as `list[str] | None`."""
    outer = get_origin(hint)
    if outer is None:
        return _test_for_plain(hint)
    if outer is Literal:
        choices = get_args(hint)
        return lambda value: value in choices
    inner = [_test_for(each) for each in get_args(hint)]
    if outer in (Union, UnionType):
        return lambda value: any(test(value) for test in inner)
    if outer in (list, Sequence):
        return lambda value: isinstance(value, list) and all(map(inner[0], value))
    if outer in (dict, Mapping):
        return lambda value: isinstance(value, dict) and all(map(inner[1], value.values()))
    raise TypeError(f"{hint} has no JSON form")


def _test_for_plain(hint: Any) -> Test:
    if hint is Any:
        return lambda value: True
    if hint is float:
        return lambda value: type(value) in (int, float) and abs(value) < _MOST_SECONDS
    return lambda value: type(value) is hint
