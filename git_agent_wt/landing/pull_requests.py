"""Opens a pull request through the host's own command, or says where one can be opened."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.forge import asking, calls, remotes
from git_agent_wt.forge.asking import Route
from git_agent_wt.forge.calls import NoAnswer
from git_agent_wt.forge.project import Project, Proposal, Site, site_of
from git_agent_wt.forge.remotes import RemoteBranch
from git_agent_wt.git import commits
from git_agent_wt.landing import messages
from git_agent_wt.state import lineage
from git_agent_wt.state.pull_request import PullRequest
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import count

_LONGEST_TITLE = 100
_LONGEST_BODY = 30_000
_MOST_COMMITS = 50
_ADDRESS = r"https?://\S+"
_INVITATION = rf"(?im)^remote: .*\b(?:pull|merge) request.*\s+remote: +({_ADDRESS})"


class Address(NamedTuple):
    """A pull request's address, or if it is not `opened` the address at which to do that."""

    url: str
    opened: bool


def open_or_locate(worktree: Worktree, head: str, push_output: str) -> Address:
    """The open request of the pushed branch, or a new one. A failure only earns a warning."""
    repo = worktree.repo
    route = asking.route_of(worktree)
    site = asking.site_for_requests(repo, route.base_remote)
    proposal = None
    try:
        project = asking.project_at(repo, site)
        if known := _open_already(project, route):
            return Address(known.url, opened=True)
        proposal = _proposal(route, site, head)
        return Address(_open(project, proposal, worktree, head), opened=True)
    except NoAnswer as error:
        repo.reporter.tell("warning", f"no pull request was opened: {error}")
    if named := asking.named_by_host(repo, site):
        return Address(named.form(proposal or _proposal(route, site, head)), opened=False)
    offered = re.search(_INVITATION, push_output)
    return Address(offered[1] if offered else site.url, opened=False)


def _open_already(project: Project, route: Route) -> PullRequest | None:
    with suppress(NoAnswer):
        (known,) = asking.look_up(project, [route])
        return known if known and known.state == "open" else None
    return None


def _open(project: Project, proposal: Proposal, worktree: Worktree, head: str) -> str:
    addresses = re.findall(_ADDRESS, project.propose(proposal))
    url: str = addresses[-1] if addresses else project.site.url
    if number := re.search(r"/(\d+)$", url):
        opened = PullRequest(int(number[1]), url, "open", head, None, None, time.time())
        worktree.note_pull_request(opened)
    return url


def _proposal(route: Route, site: Site, head: str) -> Proposal:
    worktree = route.worktree
    git = worktree.repo.git
    target = worktree.target_ref or f"refs/heads/{worktree.repo.default_branch}"
    span = own_changes.span(git, worktree, head, git.ids(target).get(target))
    fork = asking.fork_of(worktree.repo, site, route.to.remote)
    base = _base(route, site)
    if base:
        _warn_of_other_commits(worktree, span, head, base)
    return Proposal(route.to.branch, fork, base and base.branch, *_text(worktree, span))


def _base(route: Route, site: Site) -> RemoteBranch | None:
    """The nearest branch below the work that the site has. With none, the forge chooses."""
    repo, remote = route.worktree.repo, route.base_remote
    below = [RemoteBranch(remote, branch) for branch in _branches_below(route)]
    below = [each for each in below if each.name != route.to.name]
    if below:
        with suppress(NoAnswer):
            listing = (
                "ls-remote",
                "--",
                _git_address(repo, remote, site),
                *(each.ref for each in below),
            )
            present = calls.run(repo, "git", *repo.git.prefix, *listing).split()
            below = [each for each in below if each.ref in present]
    return below[0] if below else None


def _git_address(repo: Repo, remote: str, site: Site) -> str:
    """How git reaches a site on a remote's host."""
    own = site_of(repo, remote)
    if own == site:
        return remote
    before, _, after = repo.git("remote", "get-url", "--", remote).text.rpartition(own.path)
    return f"{before}{site.path}{after}"


def _branches_below(route: Route) -> list[str]:
    """The remote names of the branches below a worktree: its stack's, the one it started from, the target."""
    worktree = route.worktree
    repo = worktree.repo
    parents = lineage.live_parents(worktree)
    found = [remotes.destination(parent).branch for parent in parents]
    start = worktree.record.lineage.start or ""
    for remote in repo.config.remotes:
        if start.startswith(prefix := f"refs/remotes/{remote}/"):
            found.append(start.removeprefix(prefix))
    local = [start.removeprefix("refs/heads/")] if start.startswith("refs/heads/") else []
    if target := (worktree, *parents)[-1].target:
        local += filter(None, (target, repo.default_branch))
    return found + [remotes.on_remote(repo, each, route.base_remote).branch for each in local]


def _warn_of_other_commits(worktree: Worktree, span: Span, head: str, base: RemoteBranch) -> None:
    git = worktree.repo.git
    if not (tip := git.ids(base.tracking_ref).get(base.tracking_ref)):
        return
    if others := set(git("rev-list", head, "--not", tip, "--").lines) - set(span.commits):
        also = f"also has {count(len(others), 'commit')} that the worktree did not make"
        worktree.repo.reporter.tell("warning", f"against {base.name}, the pull request {also}")


def _text(worktree: Worktree, span: Span) -> tuple[str, str]:
    """The title and the body: the agent's message or else the first commit's, and never a prompt."""
    made = [
        commit
        for commit in commits.read(worktree.repo.git, span.commits)
        if len(commit.parents) == 1
    ]
    written = [
        commit
        for commit in made
        if commit.subject != worktree.record.title
        and not messages.is_made_up(worktree, commit.message)
    ]
    message = messages.of_the_whole(worktree, made)
    message = message or (written[0].message if written else "").strip()
    title, _, about = (message or f"Work from worktree {worktree.name}").partition("\n")
    subjects = [commit.subject for commit in written[:_MOST_COMMITS]]
    listing = "" if subjects == [title] else "\n".join(f"- {subject}" for subject in subjects)
    body = f"{about.strip()}\n\n{listing}".strip()
    return title[:_LONGEST_TITLE].replace("\0", ""), body[:_LONGEST_BODY].replace("\0", "")
