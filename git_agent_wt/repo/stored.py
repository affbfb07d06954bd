"""Versioned JSON files, read into named tuples and checked on the way."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files
from git_agent_wt.wording import our_command

_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "None": (type(None),),
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "str": (str,),
    "list": (list,),
    "dict": (dict,),
}


class Format(NamedTuple):
    """The format of one kind of stored file.

    Each kind has its own version, so that a change to one leaves the others readable by
    older releases. A new key that those may ignore needs no new version.
    """

    version: int

    def write(self, path: Path, fields: Mapping[str, object]) -> None:
        """Replaces the file in one step."""
        files.write_json(path, {"version": self.version, **fields})

    def read(self, path: Path) -> dict[str, Any] | None:
        """The file's fields, or None if there is no such file."""
        try:
            with open(path, "rb") as file:
                fields = json.loads(file.read())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, OSError) as error:
            raise damaged(path, error) from None
        return self.checked(path, fields)

    def checked(self, path: Path, fields: object) -> dict[str, Any]:
        """The fields, if their version is one that this release can read."""
        if not isinstance(fields, dict) or not isinstance(fields.get("version"), int):
            raise damaged(path, "it has no format version")
        if fields["version"] > self.version:
            message = f"{path} was written by a newer git agentwt"
            raise AgentwtError("newer-format", message, "upgrade git agentwt")
        return fields


def damaged(path: Path, reason: object) -> AgentwtError:
    """The error for a stored file that cannot be used."""
    hint = f"see how to mend it: {our_command('doctor')}"
    return AgentwtError("damaged", f"{path} is damaged: {reason}", hint)


class Schema:
    """The JSON types of a named tuple's fields."""

    def __init__(self, shape: Any) -> None:
        self.required = set(shape._fields) - set(shape._field_defaults)
        self.types = {field: _json_types(hint) for field, hint in shape.__annotations__.items()}

    def check(self, path: Path, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that the tuple has. Raises if one is missing or of the wrong type."""
        known = {field: value for field, value in fields.items() if field in self.types}
        wrong = [field for field in known if not isinstance(known[field], self.types[field])]
        wrong += sorted(self.required - known.keys())
        if wrong:
            raise damaged(path, f"'{wrong[0]}' is missing or wrong")
        return known


def _json_types(hint: Any) -> tuple[type, ...]:
    """Reads an annotation such as `list[str] | None`. An unknown name is a Literal of strings."""
    types: tuple[type, ...] = ()
    for alternative in getattr(hint, "__forward_arg__", hint).split(" | "):
        outer_name = alternative.partition("[")[0]
        types += _JSON_TYPES.get(outer_name, (str,))
    return types
