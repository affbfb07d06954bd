"""`commit` and `push`: a worktree's pending work onto its own branch, and that to a remote."""

from __future__ import annotations

from dataclasses import dataclass, replace

from git_agent_wt.changes import foreign_commits, own_changes, provenance
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.changes.provenance import Kind, Provenance
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.forge import remotes
from git_agent_wt.forge.remotes import RemoteBranch
from git_agent_wt.gate import outgoing
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Result, line_joined
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, committing, pull_requests
from git_agent_wt.landing import work as works
from git_agent_wt.landing.committing import Committed
from git_agent_wt.landing.work import Work
from git_agent_wt.state import git_hooks, lineage
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import CommitRequest, PushRequest
from git_agent_wt.wording import Hint, count, our_command, some
from git_agent_wt.worktrees import locking, select


def commit(repo: Repo, request: CommitRequest) -> Committed:
    """Commits everything that is uncommitted in the worktree."""
    works.check_message(request.message)
    with locking.held(select.one(repo, request.name)) as worktree:
        work = works.take(worktree, "committed", Caller(request.owner))
        has_message = request.message or work.message or repo.config.message_command
        if work.needs_commit and not has_message:
            raise AgentwtError("usage", "a commit message is needed: -m MSG")
        result = committing.commit_all(work, request.message, request.owner)
        changes = own_changes.live(repo.git, worktree, work.staged)
        carried = provenance.paths_of(provenance.of(changes).held("carried"))
    if carried:
        warning = "the branch also holds what was carried, and a push would publish it"
        repo.reporter.tell("warning", f"{warning}: {some(carried)}")
    return result


@dataclass(frozen=True)
class Outgoing:
    """A commit that the remote lacked."""

    commit: str
    subject: str
    whose: Kind


@dataclass(frozen=True)
class Pushed:
    """What is now on the remote, or after a dry run would be."""

    name: str
    branch: str
    remote: str
    commit: str
    files: int
    """How many had to be committed first."""
    operation: str | None
    """The operation that made the commit."""
    remote_branch: str
    commits: list[Outgoing]
    """Newest first. After a dry run, the commit of the uncommitted files is not among them."""
    url: str | None = None
    """The pull request's address, or the one at which to open it."""
    opened: bool = False
    """Whether the request is open, be it since this push or an earlier one."""


def push(repo: Repo, request: PushRequest) -> Pushed:
    """Checks, commits and pushes. If the push itself fails, the commit stays."""
    works.check_message(request.message)
    with locking.held(select.one(repo, request.name)) as worktree:
        work = works.take(worktree, "pushed", Caller(request.owner), request.accept)
        to = remotes.destination(worktree)
        _require_own_branch(work, to.remote)
        changes = own_changes.live(repo.git, worktree, work.staged)
        found = _publishable(changes, to)
        checks.require_no_bare_links(worktree, work.staged, changes.start, "pushed")
        if not request.accept:
            _require_no_secret(work, found, changes.target)
        _say_what_goes_along(repo, found)
        if request.dry_run:
            planned = Committed(None, len(work.uncommitted), worktree.name)
            return _result(work, to, found, planned)
        made = committing.commit_all(work, request.message, request.owner)
        if made.commit:
            repo.reporter.tell("note", f"committed {committing.describe(work)}")
            tree = trees.tree_of(repo.git, made.commit)  # a hook may have added to it
            found = _publishable(own_changes.at(repo.git, worktree, made.commit, tree), to)
        pushed = _result(work, to, found, made)
        said = _push(worktree, to, pushed.commit).stderr
    if not request.pr:
        return pushed
    pull = pull_requests.open_or_locate(worktree, pushed.commit, said)
    return replace(pushed, url=pull.url, opened=pull.opened)


def _result(work: Work, to: RemoteBranch, found: Provenance, made: Committed) -> Pushed:
    return Pushed(
        name=work.worktree.name,
        branch=work.worktree.branch,
        remote=to.remote,
        commit=made.commit or work.staged.head,
        files=made.files,
        operation=made.operation,
        remote_branch=to.branch,
        commits=[
            Outgoing(each.commit.id, each.commit.subject, each.kind) for each in found.commits
        ],
    )


def _require_own_branch(work: Work, remote: str) -> None:
    worktree = work.worktree
    failed = f"worktree '{worktree.name}' was not pushed"
    on = work.staged.status.branch
    if not on or on != worktree.branch:
        where = f"on {on}, not on {worktree.branch}" if on else "detached"
        by_hand = _by_hand(worktree, remote, on or "HEAD:refs/heads/NEW-BRANCH")
        hint = f"push that with git: {by_hand}"
        raise AgentwtError("unsupported", f"{failed}: its HEAD is {where}", hint)
    if worktree.ref in remotes.landing_refs(worktree):
        hint = "push that with git itself, if you mean to"
        raise AgentwtError("unsupported", f"{failed}: {on} is a branch that work lands on", hint)


def _publishable(changes: OwnChanges, to: RemoteBranch) -> Provenance:
    """What would go out. Raises if any of it is work that nobody has chosen to publish."""
    worktree = changes.worktree
    found = provenance.of(changes, to.remote)
    failed = f"worktree '{worktree.name}' was not pushed"
    tracking = ["-u"] if to.becomes_upstream else []
    anyway = f"or publish it too: {_by_hand(worktree, to.remote, f'HEAD:{to.ref}', *tracking)}"
    if carried := found.held("carried"):
        raise ConflictError(
            f"{failed}: it starts from uncommitted work",
            provenance.paths_of(carried),
            Hint("commit that where it came from, then", "sync", [worktree.name, "--rebase"]),
            anyway,
        )
    if discarded := found.held("discarded"):
        had = f"{count(len(discarded), 'commit')} of a removed worktree that never landed"
        if names := sorted({each.origin.worktree for each in discarded if each.origin.worktree}):
            had += f" ({some(names)})"
        if not discarded[0].is_commit:
            message = f"{failed}: it has the content of {had}"
            hint = "take that out of its files and its commits"
            raise ConflictError(message, provenance.paths_of(discarded), hint, anyway)
        newest = discarded[0].origin.commit.id[:12]
        onto = (worktree, *lineage.live_parents(worktree))[-1].target or "BRANCH"
        leaving = our_command("exec", worktree.name, "--", "git", "rebase", "--onto", onto, newest)
        raise ConflictError(f"{failed}: it has {had}", [], f"leave that out: {leaving}", anyway)
    return found


def _require_no_secret(work: Work, found: Provenance, target: str | None) -> None:
    worktree = work.worktree
    commits = [each.commit for each in found.commits]
    written = outgoing.written_by(worktree.repo.git, [commit.id for commit in commits])
    said = [*(commit.message for commit in commits), work.message or ""]
    going_out = outgoing.Outgoing([*written, *work.uncommitted], said, target or worktree.base)
    if why := outgoing.leak(worktree, going_out):
        hint = Hint("take that out; or if it is meant", "push", [worktree.name, "--accept"])
        raise AgentwtError("held", f"worktree '{worktree.name}' was not pushed: {why}", hint)


def _say_what_goes_along(repo: Repo, found: Provenance) -> None:
    """Warns of the commits that are not the worktree's own, and that no remote has yet."""
    others = [each for each in found.commits if each.kind != "own"]
    if not others:
        return
    asked = line_joined(each.commit.id for each in others)
    unpushed = set(repo.git("rev-list", "--stdin", "--not", "--remotes", input=asked).lines)
    subjects: dict[str, list[str]] = {}
    for each in others:
        if each.commit.id in unpushed:
            whose = f"of worktree '{each.worktree}'" if each.worktree else "from outside it"
            subjects.setdefault(whose, []).append(each.commit.subject)
    for whose, listed in subjects.items():
        along = f"the push also publishes {count(len(listed), 'commit')} {whose}"
        repo.reporter.tell("warning", f"{along}: {some(listed)}")


def _with_remote(worktree: Worktree, command: str, remote: str, *arguments: str) -> str:
    """The command line of a git in the worktree that reaches the remote."""
    settings = [word for each in remotes.settings(worktree.repo, remote) for word in ("-c", each)]
    return our_command("exec", worktree.name, "--", "git", *settings, command, remote, *arguments)


def _by_hand(worktree: Worktree, remote: str, *arguments: str) -> str:
    return _with_remote(worktree, "push", remote, *arguments)


def _push(worktree: Worktree, to: RemoteBranch, head: str) -> Result:
    """Pushes the commit that was checked, and not the branch, which may have moved since.

    With both ends of the refspec given, no setting can force the push or lead it elsewhere.
    """
    git = git_hooks.with_users_hooks(worktree, worktree.git)
    git = git.with_config(*remotes.settings(worktree.repo, to.remote))
    flags = ("--porcelain", "--no-follow-tags")
    result = git("push", *flags, "--", to.remote, f"{head}:{to.ref}", ok=None)
    if not result.status:
        worktree.repo.reporter.tell("output", result.stderr)
        if to.becomes_upstream:
            _set_upstream(worktree, to)
        return result
    failed = f"worktree '{worktree.name}' was not pushed"
    if "\t[rejected]" in result.text:
        hints = _ways_to_catch_up(worktree, to, head, is_fetched="(fetch first)" not in result.text)
        message = f"{failed}: {to.remote} has commits on that branch which it lacks"
        raise ConflictError(message, [], *hints)
    raise AgentwtError("git-failed", f"{failed}:\n{(result.stderr + result.text).strip()}")


def _set_upstream(worktree: Worktree, to: RemoteBranch) -> None:
    """As `push --set-upstream` does for a branch. The push stands even if this fails."""
    repo = worktree.repo
    try:
        with repo.lock_registry():  # git gives up at once if another is writing its config
            for key, value in (("remote", to.remote), ("merge", to.ref)):
                repo.git("config", "--replace-all", "--", f"branch.{worktree.branch}.{key}", value)
    except AgentwtError as error:
        repo.reporter.tell("warning", f"{to.name} was not made the upstream: {error.message}")


def _ways_to_catch_up(
    worktree: Worktree, to: RemoteBranch, head: str, is_fetched: bool
) -> list[str | Hint]:
    """Hints after a rejection. A pull would bring back the commits that it has since rewritten."""
    git = worktree.repo.git
    tracking = to.tracking_ref
    theirs = git.ids(tracking).get(tracking)
    once_had = foreign_commits.former_tips(git, worktree, worktree.ref)
    shared = git.merge_base(theirs, head, *once_had) if theirs else ""
    if not shared or git.is_ancestor(shared, head):
        return [Hint("take them in first", "sync", [worktree.name, "--fetch"])]
    refspec = f"HEAD:{to.ref}"
    if shared == theirs and is_fetched:
        replacing = _by_hand(worktree, to.remote, refspec, f"--force-with-lease={to.ref}:{theirs}")
        return [f"replace them, since it has rewritten its own: {replacing}"]
    fetching = _with_remote(worktree, "fetch", to.remote, to.branch)
    picking = our_command(
        "exec", worktree.name, "--", "git", "cherry-pick", f"{shared}..{tracking}"
    )
    replacing = _by_hand(worktree, to.remote, refspec, "--force-with-lease")
    return [
        f"it has rewritten its own, so copy only the new ones: {fetching} && {picking} && {replacing}"
    ]
