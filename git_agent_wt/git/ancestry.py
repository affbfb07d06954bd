"""A piece of history that is read once, and walked without git."""

from __future__ import annotations

from collections.abc import Iterable

from git_agent_wt.git.calls import Git, line_joined

Graph = dict[str, list[str]]
"""Each commit's parents. Parents come before their children."""


def read(git: Git, tips: Iterable[str], known: Iterable[str]) -> Graph:
    """The commits that the tips have and the known commits lack. One that is gone is skipped."""
    asked = line_joined([*tips, *(f"^{commit}" for commit in known)])
    flags = ("--ignore-missing", "--parents", "--topo-order", "--reverse")
    rows = map(str.split, git("rev-list", *flags, "--stdin", input=asked).lines)
    return {commit: parents for commit, *parents in rows}


def reached(graph: Graph, tip: str) -> set[str]:
    """The commits of the graph that are the tip or its ancestors."""
    found: set[str] = set()
    waiting = [tip]
    while waiting:
        commit = waiting.pop()
        if commit in graph and commit not in found:
            found.add(commit)
            waiting += graph[commit]
    return found


def boundary(graph: Graph) -> list[str]:
    """The parents that lie outside the graph."""
    parents = (parent for parents in graph.values() for parent in parents)
    return list(dict.fromkeys(parent for parent in parents if parent not in graph))
