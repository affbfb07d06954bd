"""A piece of history that is read once, and walked without git."""

from __future__ import annotations

from collections.abc import Iterable

from git_agent_wt.git.calls import Git, GitError, line_joined

Graph = dict[str, list[str]]
"""Each commit's parents. Parents come before their children."""


def read(git: Git, tips: Iterable[str], known: Iterable[str]) -> Graph:
    """The commits that the tips have and the known commits lack. One that is gone is skipped."""
    tips, known = list(tips), list(dict.fromkeys(known))
    asked = line_joined([*tips, *(f"^{commit}" for commit in known)])
    listing = ("rev-list", "--parents", "--topo-order", "--reverse")
    try:
        found = git.about([*tips, *known], *listing, "--stdin", input=asked)
    except GitError:  # what is gone may come back, so this answer is not remembered
        found = git(*listing, "--ignore-missing", "--stdin", input=asked)
    rows = map(str.split, found.lines)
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
