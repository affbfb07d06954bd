"""Chooses among attempts by their tests. It knows only names and verdicts, and nothing of git.

An attempt is in the running if it passes its own tests and the target's. Each attempt's tests then
have one vote, unless they pass on the base. The attempt that passes the most wins, and a tie has no
winner. Its own tests count too, or one that wrote none would have more votes to win.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from git_agent_wt.wording import some

BASE = "base"
"""Stands for the code that the attempts change, and for its tests."""

Passes = Callable[[str, str], bool]
"""Whether the tests of the first pass on the code of the second."""


class Entrant(NamedTuple):
    """An attempt, and what it does to test files."""

    name: str
    has_tests: bool
    """Whether the attempt's test files are not those of the base."""
    edits_tests: bool
    """Whether the attempt could have silenced a test that the base has."""
    held: str | None = None
    """Why `land` would hold it, whatever its tests say."""

    @property
    def own_tests(self) -> str:
        return self.name if self.has_tests else BASE


class Winner(NamedTuple):
    """Who is recommended, if anyone is."""

    name: str | None
    why: str
    remarks: tuple[str, ...]
    """Who is out of the running, and whose tests have no vote."""


def possible_runs(entrants: Sequence[Entrant]) -> Iterator[tuple[str, str]]:
    """All that `choose` may ask of `Passes`."""
    for each in entrants:
        if each.edits_tests or not each.has_tests:
            yield BASE, each.name
        if each.has_tests:
            yield each.name, BASE
            yield from ((each.name, other.name) for other in entrants)


def choose(entrants: Sequence[Entrant], passes: Passes) -> Winner:
    """Asks only what can still change the answer."""
    faults = {each.name: _fault(each, passes) for each in entrants}
    remarks = [f"{name} is out: {fault}" for name, fault in faults.items() if fault]
    running = [name for name, fault in faults.items() if not fault]
    if not running:
        return Winner(None, "none passes both its own tests and the target's", tuple(remarks))
    authors = [each.name for each in entrants if each.has_tests]
    voters = [name for name in authors if not passes(name, BASE)]
    idle = [name for name in authors if name not in voters]
    remarks += [f"the tests of {name} pass on the base, so they prove nothing" for name in idle]
    leaders = _leaders(running, voters, passes)
    if len(leaders) > 1:
        return Winner(None, f"the tests cannot tell {some(leaders, 8)} apart", tuple(remarks))
    return Winner(*_judge(leaders[0], len(running) == 1, voters, passes), tuple(remarks))


def _fault(entrant: Entrant, passes: Passes) -> str | None:
    if entrant.held:
        return entrant.held
    if not passes(entrant.own_tests, entrant.name):
        return "it fails its own tests" if entrant.has_tests else "it fails the target's tests"
    if entrant.edits_tests and not passes(BASE, entrant.name):
        return "it passes only with its changes to the target's tests"
    return None


def _leaders(running: Sequence[str], voters: Sequence[str], passes: Passes) -> list[str]:
    """The attempts that fail the fewest votes. One that has fallen behind is tested no further."""
    fewest = len(voters)
    failures = dict.fromkeys(running, 0)
    for name in running:
        for voter in voters:
            if failures[name] <= fewest and not passes(voter, name):
                failures[name] += 1
        fewest = min(fewest, failures[name])
    return [name for name in running if failures[name] == fewest]


def _judge(
    leader: str, is_alone: bool, voters: Sequence[str], passes: Passes
) -> tuple[str | None, str]:
    """Breaking nothing is not enough where tests show what there was to do."""
    won = [voter for voter in voters if passes(voter, leader)]
    if voters and not won:
        return None, f"only {leader} keeps the target's tests passing, and it fails all new ones"
    if is_alone:
        return leader, "it alone passes both its own tests and the target's"
    tests = f"passes those of {some(won, 8)}"
    return leader, f"it keeps the target's tests passing, and {tests}; no other passes as many"
