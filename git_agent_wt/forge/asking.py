"""What `--fetch` does: fetches, finds each worktree's pull request, and reads what was said on it."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.forge import remotes
from git_agent_wt.forge.calls import NoAnswer
from git_agent_wt.forge.github import GitHub
from git_agent_wt.forge.gitlab import GitLab
from git_agent_wt.forge.project import (
    MOST_LOGS,
    FailedCheck,
    ListedPr,
    PrComment,
    Project,
    Site,
    site_of,
)
from git_agent_wt.forge.remotes import RemoteBranch
from git_agent_wt.state.pull_request import PullRequest
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored

_KINDS = (GitHub, GitLab)
_ODD_ANSWER = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a reply raises if it has another shape than the one that was asked for."""
_MOST_COMMENTS = 200
_LONGEST_TEXT = 4000
_LONGEST_NAME = 300
_LOG_LINES = 60
_LOG_NOISE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|section_(start|end):\d+:[^\r\n]*\r|^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ",
    re.MULTILINE,
)
_AFTER_THE_JOB = re.compile(r"^(Post job cleanup\.|Cleaning up orphan processes)$", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Route(NamedTuple):
    """The way that a worktree's work takes to a pull request."""

    worktree: Worktree
    to: RemoteBranch
    base_remote: str


class Feedback(NamedTuple):
    """What there is to answer on a pull request. Each text is bounded, and has no control characters."""

    comments: Sequence[PrComment] = ()
    failed_checks: Sequence[FailedCheck] = ()


def route_of(worktree: Worktree) -> Route:
    """Where the worktree is pushed, and which remote takes its pull request. Raises if there is no remote."""
    to = remotes.destination(worktree)
    return Route(worktree, to, remotes.remote_for_requests(worktree, to.remote))


def fetch(repo: Repo, worktrees: Sequence[Worktree], with_requests: bool = True) -> None:
    """Fetches, and stores each one's pull request. Whatever fails earns one warning in all."""
    problems: list[str] = []
    routes = []
    for worktree in worktrees:
        with _noting(problems):
            routes += [route_of(worktree)] if worktree.branch else []
    with repo.reporter.progress("fetching"):
        pushed = [route.to for route in routes]
        in_use = (remote for route in routes for remote in (route.to.remote, route.base_remote))
        for remote in dict.fromkeys(in_use):
            with _noting(problems):
                remotes.fetch(repo, remote, pushed)
        for remote in dict.fromkeys(route.base_remote for route in routes if with_requests):
            with _noting(problems):
                project = project_at(repo, site_for_requests(repo, remote))
                look_up(project, [route for route in routes if route.base_remote == remote])
    _warn(repo, problems)


def feedback(worktree: Worktree) -> Feedback:
    """The unresolved comments on the worktree's pull request, and the end of each failed check's log.

    What cannot be had is left out, with one warning.
    """
    repo = worktree.repo
    problems: list[str] = []
    comments: list[PrComment] = []
    checks: list[FailedCheck] = []
    with repo.reporter.progress("fetching"), _noting(problems):
        route = route_of(worktree)
        project = project_at(repo, site_for_requests(repo, route.base_remote))
        if not (request := look_up(project, [route])[0]):
            raise NoAnswer(f"worktree '{worktree.name}' has no pull request")
        comments = [_bounded(each) for each in project.comments(request.number)]
        if request.checks and request.commit == _tip(worktree):
            for name, log in islice(project.failed_checks(request), MOST_LOGS):
                checks.append(FailedCheck(_as_name(name), _end_of(log)))
    if len(comments) > _MOST_COMMENTS:
        problems.append(f"only {_MOST_COMMENTS} of {len(comments)} comments are taken")
        comments.sort(key=lambda comment: not comment.can_write)
    _warn(repo, problems)
    return Feedback(comments[:_MOST_COMMENTS], checks)


def site_for_requests(repo: Repo, remote: str) -> Site:
    """The site that takes a remote's requests: its own, or a parent that has no remote here."""
    site = site_of(repo, remote)
    chosen = remotes.chosen_repository(repo, remote)
    return site._replace(path=chosen) if chosen and site.host else site


def named_by_host(repo: Repo, site: Site) -> Project | None:
    """The project, if its host's name says which kind of forge that is."""
    return next((kind(repo, site) for kind in _KINDS if kind.host_word in site.host), None)


def project_at(repo: Repo, site: Site) -> Project:
    """The project at a site. A company's own host may be of either kind: that whose program is logged in there."""
    if named := named_by_host(repo, site):
        return named
    installed = [kind(repo, site) for kind in _KINDS if shutil.which(kind.program)]
    if not installed:
        raise NoAnswer("neither gh nor glab is installed")
    for project in installed:
        if not site.host or project.is_logged_in():
            return project
    raise NoAnswer(f"neither gh nor glab is logged in to {site.host}")


def fork_of(repo: Repo, site: Site, remote: str) -> Site | None:
    """Where pushes to that remote go, unless that is the same site."""
    pushed = site_of(repo, remote, "--push")
    is_fork = pushed.host and pushed.path.lower() != site.path.lower()
    return pushed if is_fork else None


def look_up(project: Project, routes: Sequence[Route]) -> list[PullRequest | None]:
    """Each one's pull request, from one listing. They are stored too."""
    if not project.site.host:
        raise NoAnswer(f"{project.site.path} is on no forge")
    pushed_to = {route.to.remote for route in routes}
    forks = {remote: fork_of(project.repo, project.site, remote) for remote in pushed_to}
    try:
        listed = list(project.listed(sorted({route.to.branch for route in routes})))
        found = [_its_request(route, forks[route.to.remote], listed) for route in routes]
        found = [project.confirmed(each) if each else None for each in found]
    except _ODD_ANSWER:
        raise NoAnswer(f"the answer of {project.program} was not understood") from None
    for route, request in zip(routes, found, strict=True):
        if route.worktree.admin.exists():
            route.worktree.note_pull_request(request)
    return found


def _its_request(route: Route, fork: Site | None, listed: Sequence[ListedPr]) -> PullRequest | None:
    """The open one, or else the latest. A stranger's fork may have a branch of the same name."""
    source = (route.to.branch, fork and fork.path.lower())
    requests = [
        each.request._replace(url=_as_name(each.request.url))
        for each in listed
        if (each.branch, each.fork and each.fork.lower()) == source
    ]
    requests.sort(key=lambda request: (request.state != "open", -request.number))
    return next((each for each in requests if _is_of_this_work(route.worktree, each)), None)


def _is_of_this_work(worktree: Worktree, request: PullRequest) -> bool:
    """Whether the pull request is this worktree's. One that has ended may be an earlier namesake's."""
    known = worktree.record.pull_request
    if request.state == "open" or (known and known.url == request.url):
        return True
    git, commit, tip = worktree.repo.git, request.commit, _tip(worktree)
    if not tip or not stored.are_ids(commit) or not git.ids(commit):
        return False
    is_inherited = not worktree.record.borrows_branch and git.is_ancestor(commit, worktree.base)
    return git.is_ancestor(commit, tip) and not is_inherited


def _tip(worktree: Worktree) -> str | None:
    return worktree.repo.git.ids(worktree.ref).get(worktree.ref)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    """Turns a failure to ask into a line of `problems`."""
    try:
        yield
    except (NoAnswer, OSError) as error:
        problems.append(str(error))
    except AgentwtError as error:
        if error.code != "no-remote":
            raise
        problems.append(error.message)
    except _ODD_ANSWER:
        problems.append("the forge's answer was not understood")


def _warn(repo: Repo, problems: Sequence[str]) -> None:
    if problems:
        said = "; ".join(dict.fromkeys(problems))
        repo.reporter.tell("warning", f"not everything was fetched: {_plain(said)}")


def _plain(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _as_name(text: str) -> str:
    return _plain(text[:_LONGEST_NAME]).replace("\n", "\\n")


def _bounded(comment: PrComment) -> PrComment:
    text = _plain(comment.text).strip()
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}…"
    path = comment.path and _as_name(comment.path)
    return comment._replace(path=path, text=text, author=_as_name(comment.author))


def _end_of(log: str) -> str:
    """A log's last lines, without times, colours, and what the runner says as it clears up."""
    text = _LOG_NOISE.sub("", log[-100 * _LONGEST_TEXT :].replace("\r\n", "\n"))
    lines = _AFTER_THE_JOB.split(text)[0].strip().splitlines()
    return _plain("\n".join(lines[-_LOG_LINES:]))[-_LONGEST_TEXT:]
