"""A repository on a forge: its address, and what can be asked of it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple

from git_agent_wt.forge import calls
from git_agent_wt.state.pull_request import PullRequest
from git_agent_wt.state.repository import Repo

MOST_LOGS = 10
"""How many failed checks an agent is told of."""


class Site(NamedTuple):
    """Where a remote is on the web. One on this machine has only a path."""

    scheme: str
    host: str
    path: str

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}" if self.host else self.path

    @property
    def owner(self) -> str:
        return self.path.rpartition("/")[0]


def site_of(repo: Repo, remote: str, *flags: str) -> Site:
    """The site of a remote, without any login. The flags are for `git remote get-url`."""
    url = repo.git("remote", "get-url", *flags, "--", remote).text
    if web := re.fullmatch(r"(https?)://(?:[^/]*@)?([^/]+)/(.+?)(?:\.git)?/?", url):
        return Site(*web.groups())
    with_scheme = r"(?:ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+?)(?:\.git)?/?"
    like_scp = r"(?:[^/]*@)?([^/:]+):(?!//)/?(.+?)(?:\.git)?/?"
    if shell := re.fullmatch(with_scheme, url) or re.fullmatch(like_scp, url):
        return Site("https", _behind_alias(repo, shell[1]), shell[2])
    return Site("", "", url)


def _behind_alias(repo: Repo, host: str) -> str:
    """The host that ssh's settings mean by that name. No connection is made."""
    with suppress(calls.NoAnswer):
        settings = calls.run(repo, "ssh", "-G", "--", host)
        if found := re.search(r"(?m)^hostname (?:(?:alt)?ssh\.)?(\S+)", settings):
            return found[1]
    return host


class ListedPr(NamedTuple):
    """A pull request, and where it comes from."""

    request: PullRequest
    branch: str
    fork: str | None
    """The path of the repository that has its branch, unless that is the project itself."""


class Proposal(NamedTuple):
    """A pull request that is to be opened."""

    branch: str
    fork: Site | None
    base: str | None
    title: str
    body: str


class PrComment(NamedTuple):
    """What a reviewer wrote. One about the whole has no path, and one on a line that has gone no line."""

    path: str | None
    line: int | None
    text: str
    author: str
    can_write: bool
    """Whether its author can write to the repository."""
    is_on_old_line: bool = False
    """Whether `line` counts in the file as it was before the work."""


class FailedCheck(NamedTuple):
    """A check that failed, with its log, which is empty if the forge has none."""

    name: str
    log: str


class Project(ABC):
    """Each method raises `NoAnswer` if its program fails."""

    program: ClassVar[str]
    host_word: ClassVar[str]
    """What the names of most of its hosts contain."""
    host_variable: ClassVar[str]
    """The variable that names a host to the program. Unlike `api --hostname`, it takes a port."""
    login_check: ClassVar[tuple[str, ...]]
    """The arguments that succeed if the program is logged in to a host."""

    def __init__(self, repo: Repo, site: Site) -> None:
        self.repo = repo
        self.site = site

    @cached_property
    def host(self) -> str:
        """The name that the program knows the site by. Its login may be stored without the port."""
        full = self.site.host
        bare = re.sub(r":\d+$", "", full)
        is_known_bare = bare != full and not self._has_login(full) and self._has_login(bare)
        return bare if is_known_bare else full

    def run(self, *arguments: str) -> str:
        variables = {self.host_variable: self.host} if ":" in self.host else {}
        return calls.run(self.repo, self.program, *arguments, **variables)

    def api(self, *arguments: str) -> str:
        flags = [] if ":" in self.host else ["--hostname", self.host]
        return self.run("api", *flags, *arguments)

    def is_logged_in(self) -> bool:
        return self._has_login(self.host)

    def _has_login(self, host: str) -> bool:
        with suppress(calls.NoAnswer):
            calls.run(self.repo, self.program, *self.login_check, "--hostname", host)
            return True
        return False

    def confirmed(self, request: PullRequest) -> PullRequest:
        """A listed request, with whatever the listing cannot tell put right."""
        return request

    @abstractmethod
    def listed(self, branches: Sequence[str]) -> Iterator[ListedPr]:
        """The requests from any branch with one of these names."""

    @abstractmethod
    def comments(self, number: int) -> Iterator[PrComment]:
        """A request's unresolved comments."""

    @abstractmethod
    def failed_checks(self, request: PullRequest) -> Iterator[FailedCheck]:
        """A request's failed checks, with their whole logs."""

    @abstractmethod
    def propose(self, proposal: Proposal) -> str:
        """Opens a request, and gives what the program printed."""

    @abstractmethod
    def form(self, proposal: Proposal) -> str:
        """The address at which a person can open it."""
