"""Settings, which are plain git config.

Each is checked when it is used, so a bad one stops only what depends on it. A parser's ValueError
completes the sentence "it must be ...".
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Generic, TypeVar

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.names import ref_problem
from git_agent_wt.wording import shell

T = TypeVar("T")
DAY = 86400
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_BYTES = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3}
_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0", "")


def duration(text: str) -> float:
    """Parses a time such as `90s` or `2h` into seconds."""
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+)([smhdw]?)", text.strip())):
        raise ValueError("a time such as 90s, 10m, 2h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def inner_path(text: str) -> str:
    """Parses a relative path that stays inside a checkout and out of its `.git`."""
    path = PurePosixPath(text)
    leads_outside = path.is_absolute() or ".." in path.parts or ".git" in path.parts
    if not path.parts or leads_outside or "\n" in text:
        raise ValueError("a relative path inside the project")
    return str(path)


def boolean(text: str) -> bool:
    """Parses git's words for true and false."""
    if text.lower() in _TRUE:
        return True
    if text.lower() in _FALSE:
        return False
    raise ValueError("true or false")


def _interval(text: str) -> float | None:
    try:
        return None if text == "never" else duration(text)
    except ValueError as error:
        raise ValueError(f"{error}, or never") from None


def _days(text: str) -> float:
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text):
        raise ValueError("a number of days")
    return float(text)


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+)([kmg]?)", text.lower())):
        raise ValueError("a size such as 500k, 100m or 2g")
    return int(match[1]) * _BYTES[match[2]]


def _between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ValueError(f"a whole number from {least} to {most}")
        return int(text)

    return parse


def _on_failure(text: str) -> str:
    if text not in ("clean", "keep"):
        raise ValueError("clean or keep")
    return text


def _merge_style(text: str) -> str:
    if text not in ("", "merge", "rebase", "squash"):
        raise ValueError("merge, rebase or squash")
    return text


def _access(text: str) -> str:
    if text not in ("edit", "full"):
        raise ValueError("edit or full")
    return text


def _variable(text: str) -> str:
    offsets = re.findall(r"\{port([^}]*)\}", text)
    if not re.match(r"[A-Za-z_]\w*=", text, re.ASCII) or "\n" in text:
        raise ValueError("KEY=VALUE, on one line")
    if not all(re.fullmatch(r"(\+[0-9])?", each) for each in offsets):
        raise ValueError("KEY=VALUE, with ports from {port} to {port+9}")
    return text


def _branch_prefix(text: str) -> str:
    if ref_problem(f"{text}x"):
        raise ValueError("the start of a branch name")
    return text


class Setting(Generic[T]):
    """An attribute of Config that gives the parsed last value of `agentwt.KEY`."""

    def __init__(self, key: str, parse: Callable[[str], T], default: str) -> None:
        self.key = f"agentwt.{key}"
        self.parse = parse
        self.default = default

    def __get__(self, config: Config, owner: type) -> T:
        value = config.get(self.key)
        return self.checked(self.default if value is None else value)

    def checked(self, value: str) -> T:
        """Parses the value, or raises an error that names the setting."""
        try:
            return self.parse(value)
        except ValueError as error:
            message = f"{self.key} is '{value}', but must be {error}"
            lookup = shell("git", "config", "--show-origin", "--get-all", self.key)
            raise AgentwtError("bad-config", message, f"see where it is set: {lookup}") from None


class ListSetting:
    """A key that may be given many times. As in git, an empty value forgets the earlier ones."""

    def __init__(self, key: str, parse: Callable[[str], str] = str) -> None:
        self.each = Setting(key, parse, "")
        self.key = self.each.key

    def __get__(self, config: Config, owner: type) -> tuple[str, ...]:
        values = _after_last_empty(config.values.get(self.key.lower(), []))
        return tuple(map(self.each.checked, values))


def _after_last_empty(values: list[str]) -> list[str]:
    return list(takewhile(bool, reversed(values)))[::-1]


class Config:
    """Git's config as it was read once, with our settings as attributes."""

    root = Setting("root", str, "")
    branch_prefix = Setting("branchPrefix", _branch_prefix, "worktree-")
    base = Setting("base", str, "")
    on_failure = Setting("onFailure", _on_failure, "clean")
    merge_style = Setting("mergeStyle", _merge_style, "")
    deps = ListSetting("deps")
    deps_size = Setting("depsSize", _size, "5g")
    include = ListSetting("include")
    env = ListSetting("env", _variable)
    setup = ListSetting("setup")
    setup_timeout = Setting("setupTimeout", _interval, "never")
    teardown = ListSetting("teardown")
    test = Setting("test", str, "")
    test_timeout = Setting("testTimeout", _interval, "30m")
    test_files = ListSetting("testFiles")
    fix_rounds = Setting("fixRounds", _between(1, 20), "2")
    agent = Setting("agent", str, "")
    access = Setting("access", _access, "edit")
    message_command = Setting("messageCommand", str, "")
    message_timeout = Setting("messageTimeout", _interval, "1m")
    fetch_timeout = Setting("fetchTimeout", duration, "30s")
    jobs = Setting("jobs", _between(0, 256), "4")
    link = ListSetting("link", inner_path)
    sparse = ListSetting("sparse", inner_path)
    submodules = Setting("submodules", boolean, "true")
    port_base = Setting("portBase", _between(1024, 65526), "20000")
    disposable = ListSetting("disposable")
    trash_days = Setting("trashDays", _days, "14")
    idle_days = Setting("idleDays", _days, "7")
    gc_interval = Setting("gcInterval", _interval, "10m")
    lock_timeout = Setting("lockTimeout", duration, "2m")
    pool_size = Setting("poolSize", _between(0, 64), "0")
    snapshot_file_size = Setting("snapshotFileSize", _size, "10m")
    timeline_size = Setting("timelineSize", _size, "1g")
    max_file_size = Setting("maxFileSize", _size, "100m")

    def __init__(self, listing: Iterable[str]) -> None:
        """Parses the fields of `git config --list -z`."""
        self.values: dict[str, list[str]] = {}
        for field in listing:
            key, has_value, value = field.partition("\n")
            self.values.setdefault(key, []).append(value if has_value else "true")

    def get(self, key: str) -> str | None:
        """The last value. As in git, letter case matters only in a subsection's name."""
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        values = self.values.get(f"{section.lower()}.{subsection}{dot}{name.lower()}")
        return values[-1] if values else None

    @property
    def remotes(self) -> list[str]:
        """The names of the remotes."""
        matches = (re.fullmatch(r"remote\.(.+)\.url", key) for key in self.values)
        return [match[1] for match in matches if match]

    def upstream_of(self, branch: str | None) -> str | None:
        """The ref that a branch tracks, if it has one."""
        remote = self.get(f"branch.{branch}.remote")
        tracked = self.get(f"branch.{branch}.merge")
        if not branch or not remote or not tracked:
            return None
        if remote == ".":
            return tracked
        return f"refs/remotes/{remote}/{tracked.removeprefix('refs/heads/')}"

    def is_on(self, key: str) -> bool:
        """Whether one of git's own boolean keys is set to true."""
        return (self.get(key) or "").lower() in _TRUE


def settings() -> dict[str, str]:
    """Each setting's key, with its attribute of Config."""
    return {
        each.key: name
        for name, each in vars(Config).items()
        if isinstance(each, Setting | ListSetting)
    }


def _definition(key: str) -> Setting[object] | ListSetting:
    definition: Setting[object] | ListSetting = vars(Config)[settings()[key]]
    return definition


def is_repeatable(key: str) -> bool:
    """Whether that setting may have several values."""
    return isinstance(_definition(key), ListSetting)


def in_effect(key: str, values: list[str]) -> list[str]:
    """The values of a setting that count, out of all its values in the order of the files."""
    return _after_last_empty(values) if is_repeatable(key) else values[-1:]


def check(key: str, value: str) -> None:
    """Raises a parser's ValueError if the setting cannot have that value."""
    definition = _definition(key)
    (definition.each if isinstance(definition, ListSetting) else definition).parse(value)
