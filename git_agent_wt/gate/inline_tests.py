"""Finds tests inside source files that a change skips or takes away: Rust's, and doctests.

They cannot be put back for a second run, as test files can, so they are counted.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.wording import count, some

_RUST_ITEM = re.compile(
    r"^[ \t]*(?P<attributes>(?:#\[[^\n]*?\]\s*(?://[^\n]*\s*)*)+)"
    r"(?:pub(?:\(\w+\))?\s+)?(?:async\s+)?(?P<kind>fn|mod)\s+(?P<name>\w+)",
    re.MULTILINE,
)
_RUST_TEST = re.compile(r"#\[(\w+::)*\w*test\b")
_RUST_SKIP = re.compile(r"#\[(ignore|should_panic|cfg_attr\(.*\bignore|cfg\((any\(\)|false|never))")
_BLOCK_COMMENT = re.compile(r"^\s*/\*.*?\*/", re.MULTILINE | re.DOTALL)
_EXAMPLE = re.compile(r"^[ \t]*>>> (?P<code>[^#\n]*)(?P<comment>.*)", re.MULTILINE)


class InlineTest(NamedTuple):
    """One test in a source file."""

    name: str
    is_skipped: bool


def loss(git: Git, old: str, new: str, command: str) -> str | None:
    """What the tree `new` does to the inline tests of `old`, in words. None if all still run."""
    changes = trees.differences(git, old, new)
    of_rust = _loss(git, [each for each in changes if each.path.endswith(".rs")])
    of_python = _loss(git, [each for each in changes if each.path.endswith(".py")])
    if of_python and ("doctest" in command or _runs_doctests(git, old)):
        return of_python
    return of_rust


def _runs_doctests(git: Git, tree: str) -> bool:
    signs = r"--doctest-modules|-m doctest|doctest\.(testmod|DocTest)|import .*(testmod|DocTest)"
    return not git("grep", "-qIE", "-e", signs, tree, "--", ok=(0, 1)).status


def _loss(git: Git, changes: Sequence[Difference]) -> str | None:
    if all(each.old_mode == trees.ABSENT for each in changes):
        return None
    blobs = trees.blobs(git, [oid for each in changes for oid in (each.old_id, each.new_id)])
    before = {each.path: _tests_in(each.path, blobs.get(each.old_id, b"")) for each in changes}
    after = {each.path: _tests_in(each.path, blobs.get(each.new_id, b"")) for each in changes}
    gone = sum(before.values(), Counter()) - sum(after.values(), Counter())
    come = sum(after.values(), Counter()) - sum(before.values(), Counter())
    stopped = [test for test in gone.elements() if not test.is_skipped]
    started = [test for test in come.elements() if not test.is_skipped]
    where = some([path for path in before if any(test in before[path] for test in stopped)], 3)
    if skipped := [test.name for test in stopped if InlineTest(test.name, True) in come]:
        return f"it skips the test {some(skipped, 3)} in {where}"
    if len(stopped) > len(started):
        names = some([test.name for test in stopped], 3)
        return f"it leaves {count(len(stopped) - len(started), 'test')} fewer in {where}: {names}"
    return None


def _tests_in(path: str, blob: bytes) -> Counter[InlineTest]:
    text = blob.decode(errors="replace")
    return Counter(_of_rust(text) if path.endswith(".rs") else _of_python(text))


def _of_rust(text: str) -> Iterator[InlineTest]:
    """A module of tests counts as one more, since its declaration alone can switch them all off."""
    for item in _RUST_ITEM.finditer(_BLOCK_COMMENT.sub("", text)):
        attributes = item["attributes"]
        is_a_module_of_tests = item["kind"] == "mod" and "cfg(test)" in attributes
        if is_a_module_of_tests or _RUST_TEST.search(attributes):
            yield InlineTest(item["name"], bool(_RUST_SKIP.search(attributes)))


def _of_python(text: str) -> Iterator[InlineTest]:
    for example in _EXAMPLE.finditer(text):
        yield InlineTest(example["code"].strip(), "+SKIP" in example["comment"])
