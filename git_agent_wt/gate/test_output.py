"""Reads what test runners print. These are guesses: none of them ever fails a run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PASSES = re.compile(r"\b[1-9]\d* pass(ed|ing)\b|^\W*pass [1-9]|^OK\b|^ok\s", re.MULTILINE)
_FAILURES = re.compile(
    r"\b[1-9]\d* (failed|failing|errors?)\b|^\W*(fail|cancelled) [1-9]|^FAILED\b|^--- FAIL|^FAIL\t",
    re.MULTILINE,
)
_COVERAGE_LIMIT = re.compile(r"(?i)coverage.*(not reached|not met|not meet|less than|below)")
_FAILED_TESTS = re.compile(
    r"^(?:FAILED \S+?::(?P<pytest>[\w:]+)|(?:FAIL|ERROR): (?P<unittest>\w+) \("
    r"|test (?P<cargo>\S+) \.\.\. FAILED|\s*--- FAIL: (?P<go>\S+)|\s*not ok \d+ - (?P<tap>.+)"
    r"|\s*● (?P<jest>.+)|\s*FAIL .+? > (?P<vitest>.+)|\s*✖ (?P<node>.+) \([\d.]+ms\))",
    re.MULTILINE,
)
_PROGRESS = re.compile(
    r"^(\S+ [.sxX]+( +\[ *\d+%\])?|\s*(PASS|ok|✓|✔) .*|.* PASSED.*)$", re.MULTILINE
)
_PATH = re.compile(r"[\w@+./-]+")
_LONGEST_NAME = 60


def fails_only_for_coverage(output: str) -> bool:
    """Whether the summary shows passes and no failure, and a coverage limit was missed."""
    text = _COLOUR.sub("", output)
    return bool(
        _PASSES.search(text) and _COVERAGE_LIMIT.search(text) and not _FAILURES.search(text)
    )


def failed_tests(output: str) -> list[str]:
    """The names of the tests that have failed, as far as the runner is a known one."""
    names = (
        match[str(match.lastgroup)] for match in _FAILED_TESTS.finditer(_COLOUR.sub("", output))
    )
    return list(dict.fromkeys(name.strip()[:_LONGEST_NAME] for name in names))


def mentions(output: str) -> Counter[str]:
    """How often each path is named, in lines other than those that report a pass.

    A path may start with any folder, so each of its tails is counted too.
    """
    found: Counter[str] = Counter()
    for word in _PATH.findall(_PROGRESS.sub("", _COLOUR.sub("", output))):
        parts = word.rstrip(".").split("/")[-20:]
        found.update("/".join(parts[start:]) for start in range(len(parts)))
    return found


def most_named(output: str, paths: Mapping[str, Collection[str]]) -> str | None:
    """Whose paths the output names most often. None if it names none, or for a tie."""
    named = mentions(output)
    scores = {whose: sum(named[path] for path in its_own) for whose, its_own in paths.items()}
    best = max(scores.values(), default=0)
    leaders = [whose for whose, score in scores.items() if score == best]
    return leaders[0] if best and len(leaders) == 1 else None
