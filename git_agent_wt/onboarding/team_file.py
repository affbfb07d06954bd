"""`.agentwt.gitconfig`: the settings that a team shares. Only `init` reads it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.onboarding import config_files
from git_agent_wt.onboarding.proposal import Proposal
from git_agent_wt.repo import config
from git_agent_wt.repo.repository import Repo

NAME = ".agentwt.gitconfig"
# The settings that belong to a project, and not to a person or a machine.
SHARED = tuple(
    f"agentwt.{name}"
    for name in (
        *("deps", "include", "link", "sparse", "submodules", "disposable"),
        *("setup", "teardown", "setupTimeout", "test", "mergeStyle"),
    )
)


def read(repo: Repo, top: Path) -> Iterator[Proposal]:
    """Each value of our settings in it. Any other key is ignored."""
    spellings = {key.lower(): key for key in config.settings()}
    for key, values in config_files.git_config(top / NAME).values.items():
        if key not in spellings:
            repo.reporter.tell("note", f"{key} in {NAME} is none of our settings, and is ignored")
            continue
        for value in config.in_effect(spellings[key], values):
            yield Proposal(spellings[key], value, f"from {NAME}")


def write(repo: Repo, top: Path, settings: Mapping[str, Sequence[str]]) -> None:
    """Sets these keys in it, and leaves the rest of it alone."""
    if (top / NAME).is_symlink():
        raise AgentwtError("bad-config", f"{top / NAME} is a link, so it was not written")
    for key, values in settings.items():
        repo.store_setting(key, values, top / NAME)
