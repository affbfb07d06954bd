"""Versioned files, and the check of their fields."""

from __future__ import annotations

import json
from typing import Literal

import pytest

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system.stored import Format, Time, Value, convert


class Sample(Value, frozen=True):
    name: str
    seconds: Time
    colour: Literal["red", "green"] = "red"
    paths: list[str] | None = None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sample.json"


def test_each_kind_writes_its_own_version(tmp_path):
    Format(3).write(tmp_path / "changed", {})
    Format(1).write(tmp_path / "unchanged", {"name": "caf\udce9"})
    assert json.loads((tmp_path / "changed").read_text()) == {"version": 3, "encoding": "utf-8"}
    assert Format(1).read(tmp_path / "unchanged") == {"version": 1, "name": "caf\udce9"}


def test_an_older_version_is_read_and_says_which_it_is(path):
    Format(1).write(path, {"name": "w"})
    assert Format(2).read(path) == {"version": 1, "name": "w"}


def test_a_newer_version_asks_for_an_upgrade(path):
    Format(2).write(path, {"name": "w"})
    with pytest.raises(AgentwtError) as error:
        Format(1).read(path)
    assert (error.value.code, error.value.hints) == ("newer-format", ("upgrade git agentwt",))
    assert str(path) in error.value.message


def test_names_keep_their_bytes_when_they_come_from_another_locale(path):
    name = "é".encode().decode("latin-1")
    path.write_text(json.dumps({"version": 1, "encoding": "iso8859-1", "paths": {name: [name]}}))
    assert Format(1).read(path) == {"version": 1, "paths": {"é": ["é"]}}


def test_a_value_comes_back_with_a_name_that_is_not_utf_8(path):
    assert Format(1).load(path, Sample) is None
    Format(1).save(path, Sample("caf\udce9", 2))
    assert Format(1).load(path, Sample) == Sample("caf\udce9", 2)


def test_an_absent_file_is_no_error(path):
    assert Format(1).read(path) is None
    path.touch()
    assert Format(1).read(path / "below-a-file") is None


@pytest.mark.parametrize(
    "content", [b"", b'{"version": 1', b"[]", b"{}", b'{"version": "1"}', b"\xff"]
)
def test_anything_else_is_damaged(path, content):
    path.write_bytes(content)
    with pytest.raises(AgentwtError) as error:
        Format(1).read(path)
    assert error.value.code == "damaged"
    assert str(path) in error.value.message


def test_unknown_keys_are_ignored_and_defaults_may_be_absent(path):
    fields = {"version": 1, "name": "w", "seconds": 2, "added_later": True}
    assert convert(path, fields, Sample) == Sample("w", 2, "red", None)


@pytest.mark.parametrize("paths", [None, ["a"]])
def test_an_optional_field_takes_either_type(path, paths):
    fields = {"name": "w", "seconds": 0.5, "colour": "green", "paths": paths}
    assert convert(path, fields, Sample) == Sample(**fields)


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"name": "w"}, "seconds"),
        ({"name": None, "seconds": 1}, "name"),
        ({"name": "w", "seconds": "1"}, "seconds"),
        ({"name": "w", "seconds": 1, "colour": 1}, "colour"),
        ({"name": "w", "seconds": 1, "paths": "a"}, "paths"),
        ({"name": "w", "seconds": 1, "paths": ["a", 1]}, "paths"),
        ({"name": "w", "seconds": 1, "colour": "blue"}, "colour"),
        ({"name": "w", "seconds": True}, "seconds"),
        ({"name": "w", "seconds": float("nan")}, "seconds"),
        ({"name": "w", "seconds": 1e300}, "seconds"),
    ],
)
def test_a_missing_or_wrong_field_is_named(path, fields, culprit):
    with pytest.raises(AgentwtError, match=f"is damaged: .*{culprit}"):
        convert(path, fields, Sample)
