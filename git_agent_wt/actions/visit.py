"""`enter`, `path` and `switch`: getting to a worktree, which may have to be made first."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import admins, registry
from git_agent_wt.state.records import Claim
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.verbs.working import EnterRequest, PathRequest
from git_agent_wt.wording import Hint, did_you_mean
from git_agent_wt.worktrees import select

if TYPE_CHECKING:
    from git_agent_wt.status import report
    from git_agent_wt.worktrees.create import Obtained

BACK = "-"
MAIN = "@"


def obtain(repo: Repo, request: EnterRequest) -> Obtained:
    """Makes or resumes a worktree for the caller to work in. With no name, one is made up."""
    from git_agent_wt.worktrees import create, starting

    return create.obtain(repo, starting.checked(repo, request.name, request), Claim(request.owner))


def enter(repo: Repo, request: EnterRequest) -> report.Worktree:
    """Like `obtain`, and describes the worktree."""
    from git_agent_wt.status import describe

    obtained = obtain(repo, request)
    if obtained.resumed:
        return describe.describe(obtained.worktree)
    return describe.just_made(obtained.worktree)


def path(repo: Repo, request: PathRequest) -> Path:
    """The worktree's folder. Raises if that is missing, or no longer linked to git."""
    worktree = select.one(repo, request.name)
    registry.require_folder(worktree)
    return worktree.folder


class Destination(NamedTuple):
    """A checkout, and where in it the caller goes."""

    name: str | None
    """None for the main checkout."""
    top: Path
    path: Path
    created: bool = False


def switch(repo: Repo, word: str, owner: str | None = None) -> Destination:
    """Finds or makes the destination, and notes the caller's checkout for the next `switch -`."""
    if word == BACK:
        word = _previous(repo)
    destination = _existing(repo, word) or _made(repo, word, owner)
    if repo.caller and repo.caller != destination.top:
        with suppress(OSError):
            files.write_atomically(repo.state / "previous", os.fsencode(f"{repo.caller}\n"))
    return destination


def _previous(repo: Repo) -> str:
    """The checkout that the last switch left, or the main one if that has gone."""
    if not (noted := files.read_line(repo.state / "previous")):
        raise AgentwtError("not-found", "there has been no switch to go back from")
    return noted if os.path.isdir(noted) else MAIN


def _existing(repo: Repo, word: str) -> Destination | None:
    if word != MAIN and (worktree := select.live(repo, word)):
        registry.require_folder(worktree)
        return Destination(worktree.name, worktree.folder, repo.counterpart_in(worktree.folder))
    main, *linked = admins.checkouts(repo)
    as_a_path = os.path.realpath(repo.cwd / word.replace("\0", ""))
    if word in (MAIN, main.branch) or as_a_path == str(main.path):
        return Destination(None, main.path, repo.counterpart_in(main.path))
    for checkout in linked:  # its agent may have switched to that branch
        if checkout.branch == word:
            return _existing(repo, str(checkout.path))
    return None


def _made(repo: Repo, word: str, owner: str | None) -> Destination:
    from git_agent_wt.worktrees import borrowing

    if not (branch := borrowing.find(repo, word)):
        raise _nowhere(repo, word, borrowing.known(repo))
    if existing := _existing(repo, branch.name):  # the word was `REMOTE/BRANCH`
        return existing
    worktree = obtain(repo, EnterRequest(on=word, owner=owner)).worktree
    repo.reporter.tell("note", f"made worktree '{worktree.name}' for the branch {worktree.branch}")
    folder = worktree.folder
    return Destination(worktree.name, folder, repo.counterpart_in(folder), created=True)


def _nowhere(repo: Repo, word: str, branches: list[str]) -> AgentwtError:
    if removed := select.was_removed(repo, word):
        return removed
    near = did_you_mean(word, [*select.all_names(repo), *branches])
    hints = [] if names.ref_problem(word) else [Hint("to start one", "enter", [word])]
    return AgentwtError("not-found", f"there is no worktree or branch '{word}'{near}", *hints)
