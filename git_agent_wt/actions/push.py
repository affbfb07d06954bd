"""`commit` and `push`: a worktree's pending work onto its own branch, and that to a remote."""

from __future__ import annotations

from dataclasses import dataclass, replace

from git_agent_wt.changes import own_changes
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git.calls import Result
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, committing, pull_requests
from git_agent_wt.landing import work as works
from git_agent_wt.landing.committing import Committed
from git_agent_wt.landing.work import Work
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import CommitRequest, PushRequest
from git_agent_wt.wording import count, our_command, some
from git_agent_wt.worktrees import locking, select, stacks


def commit(repo: Repo, request: CommitRequest) -> Committed:
    """Commits everything that is uncommitted in the worktree."""
    works.check_message(request.message)
    with locking.held(select.one(repo, request.name)) as worktree:
        work = works.take(worktree, "committed", Caller(request.owner))
        result = committing.commit_all(work, request.message, request.owner)
    if carried := committing.carried_on_branch(worktree):
        warning = "the branch also holds what was carried, and a push would publish it"
        repo.reporter.tell("warning", f"{warning}: {some(carried)}")
    return result


@dataclass(frozen=True)
class Pushed:
    """What is now on the remote."""

    name: str
    branch: str
    remote: str
    commit: str
    files: int
    """How many had to be committed first."""
    operation: str | None
    """That of the commit."""
    url: str | None = None
    """The pull request's address, or the one at which to open it."""
    opened: bool = False


def push(repo: Repo, request: PushRequest) -> Pushed:
    """Checks, commits and pushes. If the push itself fails, the commit stays."""
    works.check_message(request.message)
    with locking.held(select.one(repo, request.name)) as worktree:
        work = works.take(worktree, "pushed", Caller(request.owner))
        remote = _remote_of(worktree)
        _require_own_branch(work, remote)
        _require_nothing_carried(work, remote)
        _require_nothing_discarded(work, remote)
        start = own_changes.live(repo.git, worktree, work.staged).start
        checks.require_no_bare_links(worktree, work.staged, start, "pushed")
        made = committing.commit_all(work, request.message, request.owner)
        if made.commit:
            repo.reporter.tell("note", f"committed {committing.describe(work)}")
        said = _push(worktree, remote).stderr
    head = made.commit or work.staged.head
    pushed = Pushed(worktree.name, worktree.branch, remote, head, made.files, made.operation)
    if not request.pr:
        return pushed
    pull = pull_requests.open_or_locate(worktree, remote, head, said)
    return replace(pushed, url=pull.url, opened=pull.opened)


def _remote_of(worktree: Worktree) -> str:
    """Chooses the remote: as git's own push does, then the target's remote, `origin`, or the only one."""
    config = worktree.repo.config
    remotes = config.remotes
    keys = (
        f"branch.{worktree.branch}.pushRemote",
        "remote.pushDefault",
        f"branch.{worktree.branch}.remote",
        f"branch.{worktree.target}.remote",
    )
    for remote in (*map(config.get, keys), "origin"):
        if remote in remotes:
            return str(remote)
    if len(remotes) == 1:
        return remotes[0]
    if not remotes:
        raise AgentwtError("no-remote", "the repository has no remote to push to")
    hint = "choose one: git config remote.pushDefault REMOTE"
    raise AgentwtError("no-remote", f"it could be pushed to {some(remotes)}", hint)


def _require_own_branch(work: Work, remote: str) -> None:
    worktree = work.worktree
    repo = worktree.repo
    failed = f"worktree '{worktree.name}' was not pushed"
    on = work.staged.status.branch
    if not on or on != worktree.branch:
        where = f"on {on}, not on {worktree.branch}" if on else "detached"
        by_hand = _by_hand(worktree, remote, on or "HEAD:refs/heads/NEW-BRANCH")
        hint = f"push that with git: {by_hand}"
        raise AgentwtError("unsupported", f"{failed}: its HEAD is {where}", hint)
    main_lines = {worktree.target, repo.default_branch}
    upstreams = {repo.config.get(f"branch.{branch}.merge") for branch in main_lines}
    if on in main_lines or worktree.ref in upstreams:
        hint = "push that with git itself, if you mean to"
        raise AgentwtError("unsupported", f"{failed}: {on} is a branch that work lands on", hint)


def _require_nothing_carried(work: Work, remote: str) -> None:
    """Refuses to publish work that nobody has chosen to commit."""
    worktree = work.worktree
    if carried := committing.carried_on_branch(worktree):
        raise ConflictError(
            f"worktree '{worktree.name}' was not pushed: it starts from uncommitted work",
            carried,
            f"commit that where it came from, then: {our_command('sync', worktree.name, '--rebase')}",
            f"or publish it too: {_by_hand(worktree, '-u', remote, 'HEAD')}",
        )


def _require_nothing_discarded(work: Work, remote: str) -> None:
    """Refuses to publish the commits of a worktree below it that was removed without landing."""
    worktree = work.worktree
    if discarded := stacks.discarded_commits(worktree, work.staged.head):
        had = f"it has {count(len(discarded), 'commit')} of a removed worktree that never landed"
        rebasing = ("git", "rebase", "--onto", worktree.target or "BRANCH", discarded[0][:12])
        raise ConflictError(
            f"worktree '{worktree.name}' was not pushed: {had}",
            [],
            f"leave that out: {our_command('exec', worktree.name, '--', *rebasing)}",
            f"or publish it too: {_by_hand(worktree, '-u', remote, 'HEAD')}",
        )


def _by_hand(worktree: Worktree, *arguments: str) -> str:
    return our_command("exec", worktree.name, "--", "git", "push", *arguments)


def _push(worktree: Worktree, remote: str) -> Result:
    """Runs the push. With both ends of the refspec given, no setting can force the push or lead it elsewhere."""
    git = git_hooks.with_users_hooks(worktree, worktree.git)
    flags = ["--porcelain", "--no-follow-tags"]
    tracks_its_namesake = (
        worktree.repo.config.get(f"branch.{worktree.branch}.merge") == worktree.ref
    )
    if not tracks_its_namesake:  # perhaps on another remote, as from a fork
        flags.append("--set-upstream")
    result = git("push", *flags, "--", remote, f"{worktree.ref}:{worktree.ref}", ok=None)
    if not result.status:
        worktree.repo.reporter.tell("output", result.stderr)
        return result
    failed = f"worktree '{worktree.name}' was not pushed"
    if "\t[rejected]" in result.text:
        pulling = ("git", "pull", "--no-rebase", remote, worktree.branch)
        hints = [f"take them in first: {our_command('exec', worktree.name, '--', *pulling)}"]
        if "(non-fast-forward)" in result.text:  # these flags replace only what it once had
            replacing = ("--force-with-lease", "--force-if-includes", remote, worktree.branch)
            hints.append(f"or, if it has rewritten its own: {_by_hand(worktree, *replacing)}")
        message = f"{failed}: {remote} has commits on that branch which it lacks"
        raise ConflictError(message, [], *hints)
    raise AgentwtError("git-failed", f"{failed}:\n{(result.stderr + result.text).strip()}")
