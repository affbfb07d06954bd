"""`--on BRANCH`: finds an existing branch, local or remote, for a worktree to work on."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import names
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import Hint, count, did_you_mean, some


class Borrowed(NamedTuple):
    """A branch of the user's, or of a colleague's."""

    name: str
    tip: str
    remote_ref: str | None = None
    """The branch to track, if there is no local one yet."""
    older_tip: str | None = None
    """Where the local one is, if it has yet to be fast-forwarded to the remote's."""

    def take(self, repo: Repo) -> None:
        """Makes or advances the local branch if need be. The caller holds the registry lock.

        Another caller may have come first, since the branch was looked up.
        """
        _require_no_checkout(repo, self.name)
        ref = f"refs/heads/{self.name}"
        tip = repo.git.ids(ref).get(ref)
        if not tip and self.remote_ref:
            repo.git("branch", "--track", "--", self.name, self.remote_ref, uninterruptible=True)
        elif tip and tip == self.older_tip:
            repo.git.update_refs("fast-forward", f"update {ref} {self.tip} {tip}")
            repo.reporter.tell("note", f"fast-forwarded your branch '{self.name}' from {tip[:12]}")
        elif tip != self.tip:
            raise ConflictError(f"branch '{self.name}' has just moved", [], "try again")


def require(repo: Repo, word: str) -> Borrowed:
    """The branch that the word means. Raises if there is none, or a checkout has it."""
    names.check(word, "branch")
    if not (found := find(repo, word)):
        message = f"there is no branch '{word}'{did_you_mean(word, known(repo))}"
        raise AgentwtError("bad-revision", message, "if it is a colleague's, fetch it: git fetch")
    _require_no_checkout(repo, found.name)
    return found


def find(repo: Repo, word: str) -> Borrowed | None:
    """A local branch; else `REMOTE/BRANCH`; else the branch of that name on one remote."""
    if names.ref_problem(word):
        return None
    tips = _tips(repo)
    if tip := tips.get(f"refs/heads/{word}"):
        return Borrowed(word, tip)
    remotes = repo.config.remotes
    for remote in remotes:
        if word.startswith(f"{remote}/") and f"refs/remotes/{word}" in tips:
            return _of_remote(repo, tips, remote, word.removeprefix(f"{remote}/"))
    having = [remote for remote in remotes if f"refs/remotes/{remote}/{word}" in tips]
    if (preferred := repo.config.get("checkout.defaultRemote")) in having:
        having = [str(preferred)]
    if len(having) > 1:
        choices = some([f"{remote}/{word}" for remote in having])
        raise AgentwtError("bad-revision", f"several remotes have '{word}'; give one of {choices}")
    return _of_remote(repo, tips, having[0], word) if having else None


def warn_if_behind(repo: Repo, branch: Borrowed) -> None:
    """Says so if a fetch has brought commits that the local branch lacks."""
    if not (upstream := repo.config.upstream_of(branch.name)):
        return
    counted = repo.git("rev-list", "--count", "--ignore-missing", upstream, f"^{branch.tip}", "--")
    if behind := int(counted.text):
        theirs = upstream.split("/", 2)[-1]
        repo.reporter.warn_once(
            f"your branch '{branch.name}' lacks {count(behind, 'commit')} of {theirs}"
        )


def known(repo: Repo) -> list[str]:
    """The name of each branch, a remote one's without its remote."""
    refs = _tips(repo)
    local = [ref.split("/", 2)[2] for ref in refs if ref.startswith("refs/heads/")]
    remote = [ref.split("/", 3)[-1] for ref in refs if ref.startswith("refs/remotes/")]
    return sorted({*local, *remote})


def hint(branch: str) -> Hint:
    """For a caller who may have meant the branch itself."""
    return Hint(f"to work on the branch {branch} itself", "enter", ["--on", branch])


def _tips(repo: Repo) -> dict[str, str]:
    """Every local and remote branch, without aliases such as `origin/HEAD`."""
    fields = "--format=%(refname) %(objectname) %(symref)"
    listed = repo.git("for-each-ref", fields, "refs/heads", "refs/remotes").lines
    rows = (line.split(" ") for line in listed)
    return {ref: tip for ref, tip, aliased in rows if not aliased}


def _of_remote(repo: Repo, tips: dict[str, str], remote: str, name: str) -> Borrowed:
    """A local branch of that name stands for it only if it has the same commit, or tracks it."""
    names.check(name, "branch")
    ref = f"refs/remotes/{remote}/{name}"
    if not (local := tips.get(f"refs/heads/{name}")):
        return Borrowed(name, tips[ref], ref)
    if local == tips[ref]:
        return Borrowed(name, local)
    if repo.config.get(f"branch.{name}.remote") != remote:
        message = f"your branch '{name}' differs from {remote}/{name}, and does not track it"
        raise AgentwtError("name-taken", message, hint(name))
    if repo.git.is_ancestor(local, tips[ref]):
        return Borrowed(name, tips[ref], older_tip=local)
    return Borrowed(name, local)


def _require_no_checkout(repo: Repo, branch: str) -> None:
    if places := admins.holders(repo, branch):
        message = f"branch '{branch}' is checked out in {places[0]}"
        raise AgentwtError("name-taken", message, Hint("go there", "switch", [branch]))
    if admins.is_being_rewritten(repo, branch):
        raise AgentwtError("name-taken", f"a rebase or bisect of '{branch}' is paused")
