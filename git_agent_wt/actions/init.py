"""`init`: works out a project's settings, and writes them once the user has agreed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import config
from git_agent_wt.setup import guesses, projects, recipes, services, settings_files
from git_agent_wt.setup.guesses import Guess
from git_agent_wt.state.repository import Repo
from git_agent_wt.verbs.setup import InitRequest
from git_agent_wt.wording import shell
from git_agent_wt.workspace import advice, ecosystems

_INCLUDE = "agentwt.include"
_ENV = "agentwt.env"


class SettingsPlan(NamedTuple):
    """What `init` would write."""

    top: Path
    settings: list[Guess]
    """All the values of each setting that would change."""
    shared: dict[str, list[str]]
    """What would go into the team's file."""
    source: str | None
    """The file that settings were copied from."""

    @property
    def shown(self) -> list[Guess]:
        """The settings without their passwords."""
        return [
            replace(each, value=services.masked(each.value)) if each.key == _ENV else each
            for each in self.settings
        ]


def plan(repo: Repo, request: InitRequest) -> SettingsPlan:
    """Looks at the project, and changes nothing.

    What a file spells out replaces the present setting. A guess never does.
    """
    top = repo.source
    if not top:
        raise AgentwtError("unsupported", "init looks at a checkout's files; run it in one")
    source, copied = _copied(repo, top, request.share)
    settings_files.name_those_not_read(repo, top, source)
    proposed = [each for each in copied if each.key != _INCLUDE]
    proposed += _guessed(repo, top, copied, request.inside)
    proposed += _includes(repo, top, [each for each in copied if each.key == _INCLUDE])
    proposed += _for_services(repo, top, proposed)
    _require_valid(proposed)
    wanted = _by_key(proposed)
    changes = [each for each in proposed if wanted[each.key] != _present(repo, each.key)]
    changes = [_naming_what_goes(each, _present(repo, each.key), wanted) for each in changes]
    return SettingsPlan(top, changes, _shared(repo, top, wanted) if request.share else {}, source)


def _naming_what_goes(change: Guess, present: list[str], wanted: dict[str, list[str]]) -> Guess:
    """A setting's last line says which values it replaces, so that they can be set again."""
    dropped = [value for value in present if value not in wanted[change.key]]
    dropped = list(map(services.masked, dropped)) if change.key == _ENV else dropped
    if not dropped or [change.value] != wanted[change.key][-1:]:
        return change
    return replace(change, why=f"{change.why}; it replaces {shell(*dropped)}")


def _shared(repo: Repo, top: Path, wanted: dict[str, list[str]]) -> dict[str, list[str]]:
    """What `--share` writes. It says which values in the team's file that replaces."""
    shared = {}
    for key, before in settings_files.in_team_file(top).items():
        values = wanted.get(key) or _present(repo, key)
        if key == _ENV:  # each colleague's `init` finds those with a password anew
            values = [each for each in values if services.masked(each) == each]
        if values:
            shared[key] = values
            if dropped := [value for value in before if value not in values]:
                change = f"{key} = {shell(*values)} replaces {shell(*dropped)}"
                repo.reporter.tell("note", f"in {settings_files.NAME}, {change}")
    return shared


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
        proposals = [
            each for each in proposals if _is_exclusion(each) or not _present(repo, each.key)
        ]
    return settings_files.NAME, proposals


def _guessed(repo: Repo, top: Path, copied: list[Guess], inside: bool) -> list[Guess]:
    spelt_out = _by_key(copied)

    def is_open(key: str) -> bool:
        return key not in spelt_out and repo.config.get(key) is None

    setup = spelt_out.get("agentwt.setup", repo.config.setup)
    found = projects.find(top, repo.reporter)
    commands = recipes.of(top, found, repo.reporter)
    guessed = []
    if "agentwt.deps" not in spelt_out:
        guessed += _still_valid(repo, top, guesses.dependencies(repo, top, found.locked, setup))
    guessed += guesses.installs(repo, top, commands.installs, setup)
    if inside or "agentwt.root" not in spelt_out:
        guessed += guesses.place_for_worktrees(repo, inside)
    if is_open("agentwt.test"):
        guessed += guesses.test_command(repo, top, commands.tests)
    if is_open("agentwt.agent"):
        guessed += guesses.agent()
    if is_open("agentwt.setupTimeout") and (setup or found.locked or commands.installs):
        guessed.append(guesses.time_limit())
    return guessed


def _for_services(repo: Repo, top: Path, proposed: list[Guess]) -> list[Guess]:
    """The values for ports and databases. They come after those that their settings have, or are about to get."""
    wanted = _by_key(proposed)

    def values(key: str) -> list[str]:
        return wanted.get(key) or _present(repo, key)

    taken = [each.partition("=")[0] for each in values(_ENV)]
    guessed = {(each.key, each.value): each for each in services.guess(repo, top, taken)}
    new = [each for each in guessed.values() if each.value not in values(each.key)]
    extended = dict.fromkeys(each.key for each in new if each.key not in wanted)
    has_no_limit = "agentwt.setupTimeout" not in wanted and not _present(
        repo, "agentwt.setupTimeout"
    )
    if has_no_limit and "agentwt.setup" in extended:
        new.append(guesses.time_limit())
    return [*(each for key in extended for each in _as_set(repo, key)), *new]


def _still_valid(repo: Repo, top: Path, found: Iterable[Guess]) -> list[Guess]:
    """The values of `agentwt.deps` and these new ones, without those whose lock file has gone."""
    gone = {str(each) for each in ecosystems.configured(repo) if not each.lock_file(top)}
    return [each for each in (*_as_set(repo, "agentwt.deps"), *found) if each.value not in gone]


def _includes(repo: Repo, top: Path, copied: list[Guess]) -> list[Guess]:
    """The present patterns, between new ones and new exclusions: the last that matches decides."""
    present = _as_set(repo, _INCLUDE)
    try:
        copied = [*copied, *settings_files.exclusions(repo, top)]
    except AgentwtError as error:
        warning = f"{error.message}; as it may exclude some, no files to copy are proposed"
        repo.reporter.tell("warning", warning)
        return present
    guessed = guesses.included_files(repo, top, [each.value for each in (*present, *copied)])
    known = {each.value for each in present}
    new = list(
        {each.value: each for each in (*guessed, *copied) if each.value not in known}.values()
    )
    end = len(new)
    while end and _is_exclusion(new[end - 1]):
        end -= 1
    return [*new[:end], *present, *new[end:]]


def _is_exclusion(proposal: Guess) -> bool:
    return proposal.key == _INCLUDE and proposal.value.startswith("!")


def _as_set(repo: Repo, key: str) -> list[Guess]:
    return [Guess(key, value, "as it is set now") for value in _present(repo, key)]


def _require_valid(proposed: list[Guess]) -> None:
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
