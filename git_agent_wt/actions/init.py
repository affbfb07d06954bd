"""`init`: works out a project's settings, and writes them once the user has agreed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import config
from git_agent_wt.setup import guesses, settings_files
from git_agent_wt.setup.guesses import Guess
from git_agent_wt.state.repository import Repo
from git_agent_wt.verbs.setup import InitRequest
from git_agent_wt.wording import shell
from git_agent_wt.workspace import advice, ecosystems


class SettingsPlan(NamedTuple):
    """What `init` would write."""

    top: Path
    settings: list[Guess]
    """All the values of each setting that would change."""
    shared: dict[str, list[str]]
    """What would go into the team's file."""
    source: str | None
    """The file that settings were copied from."""


def plan(repo: Repo, request: InitRequest) -> SettingsPlan:
    """Looks at the project, and changes nothing.

    What a file spells out replaces the present setting. A guess never does.
    """
    top = repo.source
    if not top:
        raise AgentwtError("unsupported", "init looks at a checkout's files; run it in one")
    source, copied = _copied(repo, top, request.share)
    proposed = [*copied, *_guessed(repo, top, copied, request.inside)]
    _check(proposed)
    wanted = _by_key(proposed)
    changes = [each for each in proposed if wanted[each.key] != _present(repo, each.key)]
    changes = [_naming_what_goes(each, _present(repo, each.key), wanted) for each in changes]
    shared = {key: wanted.get(key) or _present(repo, key) for key in settings_files.SHARED}
    shared = {key: values for key, values in shared.items() if request.share and values}
    return SettingsPlan(top, changes, shared, source)


def _naming_what_goes(change: Guess, present: list[str], wanted: dict[str, list[str]]) -> Guess:
    """A setting's last line says which values it replaces, so that they can be set again."""
    dropped = [value for value in present if value not in wanted[change.key]]
    if not dropped or [change.value] != wanted[change.key][-1:]:
        return change
    return replace(change, why=f"{change.why}; it replaces {shell(*dropped)}")


def apply(repo: Repo, plan: SettingsPlan) -> None:
    """Writes the plan to the repository's own config, and to the team's file if that was asked for."""
    repo.require_writable()
    source = plan.source
    if plan.shared:
        settings_files.write_team_file(repo, plan.top, plan.shared)
        source = settings_files.NAME
    for key, values in _by_key(plan.settings).items():
        repo.store_setting(key, values)
    advice.remember_adopted(repo, plan.top, [source] if source else [])


def _copied(repo: Repo, top: Path, share: bool) -> tuple[str | None, list[Guess]]:
    """The settings that a file spells out, and that file's name."""
    if not (top / settings_files.NAME).is_file():
        return settings_files.of_other_tools(repo, top)
    proposals = list(settings_files.read_team_file(repo, top))
    if share:  # then the user's own settings are the newer ones
        proposals = [each for each in proposals if not _present(repo, each.key)]
    return settings_files.NAME, proposals


def _guessed(repo: Repo, top: Path, copied: list[Guess], inside: bool) -> list[Guess]:
    spelt_out = _by_key(copied)
    setup = spelt_out.get("agentwt.setup", repo.config.setup)
    found = guesses.find_projects(top)
    guessed = []
    if "agentwt.deps" not in spelt_out:
        guessed += _still_valid(repo, top, guesses.dependencies(repo, top, found, setup))
    guessed += _added(repo, "agentwt.include", guesses.included_files(top), spelt_out)
    if inside or "agentwt.root" not in spelt_out:
        guessed += guesses.place_for_worktrees(repo, inside)
    singles = [guesses.test_command(top, found), *guesses.agent()]
    if setup or found:
        singles.append(guesses.time_limit())
    for each in filter(None, singles):
        if each.key not in spelt_out and repo.config.get(each.key) is None:
            guessed.append(each)
    return guessed


def _still_valid(repo: Repo, top: Path, found: Iterable[Guess]) -> list[Guess]:
    """The values of `agentwt.deps`, without those whose lock file has gone."""
    gone = {str(each) for each in ecosystems.configured(repo) if not each.lock_file(top)}
    proposals = _added(repo, "agentwt.deps", found, {})
    return [each for each in proposals if each.value not in gone]


def _added(
    repo: Repo, key: str, found: Iterable[Guess], spelt_out: dict[str, list[str]]
) -> list[Guess]:
    """A repeatable setting's present values and these further ones, unless a file has them."""
    proposals = {value: Guess(key, value, "as it is set now") for value in _present(repo, key)}
    for each in found:
        proposals.setdefault(each.value, each)
    return [each for each in proposals.values() if each.value not in spelt_out.get(key, ())]


def _check(proposed: list[Guess]) -> None:
    """Raises for a value that would stop a later command."""
    for each in proposed:
        try:
            config.check(each.key, each.value)
            if each.key == "agentwt.deps":
                ecosystems.parse(each.value)
        except ValueError as error:
            message = f"{each.key} is '{each.value}' ({each.why}), but must be {error}"
            raise AgentwtError("bad-config", message) from None


def _present(repo: Repo, key: str) -> list[str]:
    return config.in_effect(key, repo.config.values.get(key.lower(), []))


def _by_key(proposals: Iterable[Guess]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for each in proposals:
        values[each.key] = config.in_effect(each.key, [*values.get(each.key, ()), each.value])
    return values
