"""Versioned JSON files, read into named tuples and checked on the way."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files
from git_agent_wt.wording import our_command

FORMAT = 1
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "None": (type(None),),
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "str": (str,),
    "list": (list,),
    "dict": (dict,),
}


def write(path: Path, fields: Mapping[str, object]) -> None:
    files.write_json(path, {"version": FORMAT, **fields})


def read(path: Path) -> dict[str, Any] | None:
    try:
        with open(path, "rb") as file:
            fields = json.loads(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, OSError) as error:
        raise damaged(path, error) from None
    if not isinstance(fields, dict) or not isinstance(fields.get("version"), int):
        raise damaged(path, "it has no format version")
    if fields["version"] > FORMAT:
        raise AgentwtError(
            "newer-format", f"{path} was written by a newer git agentwt", "upgrade git agentwt"
        )
    return fields


def damaged(path: Path, reason: object) -> AgentwtError:
    return AgentwtError(
        "damaged", f"{path} is damaged: {reason}", f"see how to mend it: {our_command('doctor')}"
    )


class Schema:
    """The JSON types of a named tuple's fields, from annotations such as `list[str] | None`.
    Any other name stands for a Literal of strings."""

    def __init__(self, shape: Any) -> None:
        self.required = set(shape._fields) - set(shape._field_defaults)
        self.types = {
            field: sum(
                (_JSON_TYPES.get(part.partition("[")[0], (str,)) for part in text.split(" | ")), ()
            )
            for field, hint in shape.__annotations__.items()
            for text in [getattr(hint, "__forward_arg__", hint)]
        }

    def check(self, path: Path, fields: Mapping[str, Any]) -> dict[str, Any]:
        known = {field: value for field, value in fields.items() if field in self.types}
        wrong = [
            field for field, value in known.items() if not isinstance(value, self.types[field])
        ]
        if wrong := wrong or sorted(self.required - known.keys()):
            raise damaged(path, f"'{wrong[0]}' is missing or wrong")
        return known
