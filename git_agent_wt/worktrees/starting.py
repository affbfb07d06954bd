"""A request for a worktree, checked before anything is written. Every way to get one starts here.

It says where the worktree starts: a commit, a branch, a pull request, or uncommitted work.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import config, names, trees
from git_agent_wt.git.calls import QUIET_FETCH
from git_agent_wt.state import admins, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.verbs.options import Starting
from git_agent_wt.wording import did_you_mean, shell

if TYPE_CHECKING:
    from git_agent_wt.worktrees.borrowing import Borrowed
    from git_agent_wt.worktrees.forks import Fork


class StartPoint(NamedTuple):
    """A new worktree's first commit, and the branch that it will land on."""

    base: str
    target: str | None
    carried: bool = False
    scratch: bool = False
    """The commit is a merge to be tested, and the worktree nobody's."""
    fork: Fork | None = None
    borrowed: Borrowed | None = None
    """The existing branch that it works on."""
    ref: str | None = None
    """The full name of the ref that was given as its base."""


def resolve(
    repo: Repo, base: str | None = None, pr: int | None = None, carry: bool = False
) -> StartPoint:
    """Turns `--base`, `--pr` or `--carry` into a commit. With none, `agentwt.base` or HEAD."""
    if sum([base is not None, pr is not None, carry]) > 1:
        message = "--base, --pr and --carry each say where to start; give only one"
        raise AgentwtError("usage", message)
    if pr is not None:
        return StartPoint(_fetch_pull_request(repo, pr), repo.branch)
    if base is not None:
        return _at_base(repo, base)
    if repo.config.base and not carry:
        return _at_commit(repo, repo.config.base, "agentwt.base")
    if not repo.head:
        raise AgentwtError("no-commit", "there is no commit to start from; make a first commit")
    if not carry:
        return StartPoint(repo.head, repo.branch)
    if not repo.caller:
        raise AgentwtError("usage", "--carry needs a checkout to carry from")
    return _with_uncommitted_work(repo, repo.caller, repo.caller_git_dir, repo.branch)


def _on_branch(repo: Repo, branch: str) -> StartPoint:
    """The start for `--on BRANCH`: the branch's tip, and no target."""
    from git_agent_wt.worktrees import borrowing

    borrowed = borrowing.require(repo, branch)
    borrowing.warn_if_behind(repo, borrowed)
    return StartPoint(borrowed.tip, None, borrowed=borrowed)


def _at_base(repo: Repo, base: str) -> StartPoint:
    """A revision, or where git knows none such, `NAME` or `NAME:WHEN`."""
    try:
        return _at_revision(repo, base)
    except AgentwtError as error:
        return _at_worktree(repo, base, error)


def _at_revision(repo: Repo, revision: str) -> StartPoint:
    """Git's meaning wins over a worktree that is named after its branch."""
    point = _at_commit(repo, revision, "the base")
    for checkout in admins.checkouts(repo)[1:]:
        if checkout.branch == revision and checkout.path != repo.caller:
            stacking = shell("--base", checkout.path)
            repo.reporter.tell(
                "note", f"to stack on its worktree, uncommitted work too: {stacking}"
            )
    return point


def _at_worktree(repo: Repo, base: str, not_a_commit: AgentwtError) -> StartPoint:
    """At another worktree's snapshot, or else on top of all that it has, with its branch as target."""
    from git_agent_wt.worktrees import borrowing, forks, select, versions

    below = select.live(repo, base)
    if not below and ":" in base and not base.startswith(":/"):
        source, given = versions.find(repo, base)
        fork = forks.Fork.at(source, given or "")
        return StartPoint(fork.base(), source.target, source.record.carried, fork=fork)
    if not below:
        message = not_a_commit.message + did_you_mean(base, select.all_names(repo))
        hints = [borrowing.hint(base)] if borrowing.find(repo, base) else []
        raise AgentwtError("bad-revision", message, *hints)
    registry.require_folder(below)
    return _with_uncommitted_work(repo, below.folder, below.admin, below.branch or None)


def _at_commit(repo: Repo, revision: str, source: str) -> StartPoint:
    return StartPoint(commit_of(repo, revision, source), repo.branch, ref=ref_of(repo, revision))


def ref_of(repo: Repo, revision: str) -> str | None:
    """The full name of the ref that a revision means to the caller, if it means one."""
    flags = ("--verify", "--quiet", "--symbolic-full-name", "--end-of-options")
    return repo.caller_git("rev-parse", *flags, revision, ok=None).text or None


def commit_of(repo: Repo, revision: str, source: str) -> str:
    """The commit that a revision means to the caller. `source` says where it was given."""
    git = repo.caller_git
    # In two steps, since `:/text` would swallow the suffix.
    found = git("rev-parse", "--verify", "--quiet", "--end-of-options", revision, ok=None).text
    if found.isalnum() and (commit := git.ids(f"{found}^{{commit}}")):
        return commit.popitem()[1]
    raise AgentwtError("bad-revision", f"{source} is '{revision}', which is not a commit")


def _with_uncommitted_work(
    repo: Repo, folder: Path, git_dir: Path, target: str | None
) -> StartPoint:
    """A checkout's HEAD, or if it has changes a private commit of its files on top of that."""
    from git_agent_wt.changes import provenance, staging

    staged = staging.of_checkout(repo, folder, git_dir)
    staging.warn_of_omissions(repo, staged, "of what is carried")
    if staged.tree == trees.tree_of(repo.git, staged.head):
        return StartPoint(staged.head, target)
    commit = repo.git.private_commit(staged.tree, [staged.head], provenance.CARRIED)
    return StartPoint(commit, target, carried=True)


def _fetch_pull_request(repo: Repo, number: int) -> str:
    remotes = _remotes_to_ask(repo)
    github, gitlab = f"refs/pull/{number}/head", f"refs/merge-requests/{number}/head"
    with repo.reporter.progress(f"fetching pull request {number}"):
        for remote in remotes:
            if listed := repo.git("ls-remote", "--", remote, github, gitlab).lines:
                commit, ref = listed[0].split("\t")
                repo.git("fetch", *QUIET_FETCH, "--", remote, ref)
                return commit_of(repo, commit, "the pull request")
    where = f"on {' or '.join(remotes)}" if remotes else "because the repository has no remote"
    raise AgentwtError("bad-revision", f"pull request {number} was not found {where}")


def _remotes_to_ask(repo: Repo) -> list[str]:
    remotes = repo.config.remotes
    tracked = repo.config.get(f"branch.{repo.branch}.remote") or ""
    # In a fork, pull requests are opened against the remote that is usually called upstream.
    in_order = dict.fromkeys(["upstream", tracked, "origin", *remotes])
    return [remote for remote in in_order if remote in remotes]


def point_of(repo: Repo, start: Starting) -> StartPoint:
    """The commit that these options start from."""
    if start.on is not None:
        return _on_branch(repo, start.on)
    return resolve(repo, start.base, start.pr, start.carry)


def point_for(repo: Repo, start: Starting, target: str | None) -> StartPoint:
    """The start, as if the caller were on the branch `target`. Carried work stays on the caller's own branch."""
    point = point_of(repo, start)
    is_the_callers = point.target == repo.branch and not (start.carry or point.borrowed)
    if not is_the_callers or target in (None, point.target):
        return point
    ref = f"refs/heads/{target}"
    if not (tip := repo.git.ids(ref).get(ref)):
        repo.reporter.tell("warning", f"its earlier target, {target}, is gone")
        return point
    is_at_head = not any((start.base, start.pr, repo.config.base))
    return StartPoint(tip, target) if is_at_head else point._replace(target=target)


def shapes_a_new_worktree(start: Starting) -> bool:
    """Whether any option was given that a resumed worktree cannot follow."""
    return any((start.base, start.pr, start.branch, start.carry, start.sparse, start.on))


class Request(NamedTuple):
    """A sound name and sound options."""

    name: str
    start: Starting
    point: StartPoint | None
    """The start point. None with `--resume`, where it may not be needed."""


def checked(
    repo: Repo, name: str | None, start: Starting, point: StartPoint | None = None
) -> Request:
    """Checks the name and options, makes up a name if need be, and finds the start point."""
    if name is not None:
        names.check(name)
    elif start.resume:
        raise AgentwtError(
            "usage",
            "--resume needs the worktree's name: enter NAME --resume, or run --name NAME --resume",
        )
    if start.branch is not None:
        names.check(start.branch, "branch")
    if start.on is not None and any((start.base, start.pr, start.branch, start.carry)):
        raise AgentwtError("usage", "--on takes none of --base, --pr, --branch and --carry")
    try:
        start = start.replace(sparse=[config.inner_path(folder) for folder in start.sparse])
    except ValueError as error:
        raise AgentwtError("usage", f"--sparse takes {error}") from None
    if not point and not start.resume:
        point = point_of(repo, start)
    if not name and point and point.borrowed:
        name = names.after_branch(point.borrowed.name)
    return Request(name or names.generate(), start, point)
