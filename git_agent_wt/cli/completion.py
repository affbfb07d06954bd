"""What may come next on a command line. The scripts of `install completion` ask this."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt import verbs
from git_agent_wt.errors import AgentwtError
from git_agent_wt.verbs.options import Parameter


def candidates(words: Sequence[str]) -> list[str]:
    """`words` follow `git agentwt`. The last is the one being typed, which may be empty."""
    *before, typed = words or [""]
    return [word for word in _possible(before, typed) if word.startswith(typed)]


def _possible(before: Sequence[str], typed: str) -> Sequence[str]:
    if not before or list(before) == ["help"]:
        return ["--version", "--help"] if typed.startswith("-") else list(verbs.VERBS)
    verb = verbs.ALIASES.get(before[0], before[0])
    if verb not in verbs.VERBS or "--" in before:
        return []
    parameters = verbs.request_type(verb).parameters().values()
    options = {flag: each for each in parameters for flag in each.flags}
    if (option := options.get(before[-1])) and option.value:
        return _values(option)
    if typed.startswith("-"):
        return [flag for flag in options if flag.startswith("--")]
    arguments = [each for each in parameters if not each.flags]
    found = _values(arguments[0]) if arguments else []
    if verb == "switch" and not any(word.startswith(typed) for word in found):
        return _from_repository_if_any("branches")
    return found


def _values(parameter: Parameter) -> Sequence[str]:
    if parameter.choices or not parameter.completes:
        return parameter.choices
    if parameter.completes == "findings":
        from git_agent_wt.guard.findings import OVERRIDABLE

        return sorted(OVERRIDABLE)
    return _from_repository_if_any(parameter.completes)


def _from_repository_if_any(kind: str) -> Sequence[str]:
    with suppress(AgentwtError, OSError):
        return _from_repository(kind)
    return []


def _from_repository(kind: str) -> Sequence[str]:
    from git_agent_wt.state import tables
    from git_agent_wt.state.repository import Repo
    from git_agent_wt.state.worktree import Worktree
    from git_agent_wt.system.reporter import Reporter
    from git_agent_wt.worktrees import select

    repo = Repo(None, Reporter(), from_files=True)
    if kind == "refs":
        places = ("refs/heads", "refs/remotes", "refs/tags")
        return repo.git("for-each-ref", "--format=%(refname:short)", *places).lines
    if kind == "branches":
        from git_agent_wt.worktrees import borrowing

        return borrowing.known(repo)
    if kind == "trash":
        removed = [Worktree(repo, each) for each in tables.removed(repo.database)]
        return sorted({each.name for each in removed if each.is_in_trash})
    if kind == "groups":
        return sorted({each.record.group for each in Worktree.load_all(repo) if each.record.group})
    return select.all_names(repo)
