"""What `commit`, `sync`, `merge` and `apply` check before they take a worktree's work anywhere."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.changes import conflicts, own_changes
from git_agent_wt.changes.staging import Staged
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import trees
from git_agent_wt.git.uncommitted import Change
from git_agent_wt.guard import contents
from git_agent_wt.guard.findings import Finding, RefusedError, about
from git_agent_wt.state import registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import shell, some

_ADVICE_ON_LINKS = {
    "nested-repo": "for a nested repository: move it out, ignore it, or add it as a submodule",
    "submodule": "for a submodule: its work must be committed there, and pushed",
}
MEANT_MARKERS = "if they are meant, give the file conflict-marker-size=32 in .gitattributes"


class MarkersLeft(ConflictError):
    """Git takes the conflict for resolved, but its markers are still there."""


def require_whole(worktree: Worktree, staged: Staged, verb: str) -> None:
    """Refuses files that a commit would leave out, or that have a conflict in them."""
    folder = worktree.folder
    failed = f"worktree '{worktree.name}' was not {verb}"
    if unresolved := conflicts.unresolved(worktree.repo.git, worktree, staged):
        raise ConflictError(
            f"{failed}: it has unresolved conflicts",
            unresolved,
            f"edit those files in {folder}",
            f"or, if they are right as they are: {git_on_paths(folder, ['add'], unresolved)}",
        )
    only_saves_it = verb == "committed"
    if not only_saves_it and (marked := _with_markers(worktree, staged)):
        message = f"{failed}: it has conflict markers"
        raise MarkersLeft(message, marked, f"edit those files in {folder}", f"or, {MEANT_MARKERS}")
    if staged.too_large:
        raise AgentwtError(
            "large-file",
            f"{failed}: over agentwt.maxFileSize and untracked: {some(staged.too_large)}",
            f"to include it: {git_on_paths(folder, ['add'], staged.too_large[:1])}",
            "otherwise delete it, ignore it, or raise agentwt.maxFileSize",
        )
    if nested := about("nested-repo", staged.nested):
        raise _bare_links(failed, nested)
    if behind := [change.path for change in staged.status.changes if _lags(folder, change)]:
        raise RefusedError(
            f"{failed}: that would move a submodule back",
            about(
                "submodule", behind, "{} is checked out at an older commit than the branch records"
            ),
            f"catch up: {shell('git', '-C', folder, 'submodule', 'update', '--recursive')}",
            f"or, if that is meant: {git_on_paths(folder, ['add'], behind)}",
        )


def require_no_bare_links(worktree: Worktree, staged: Staged, start: str, verb: str) -> None:
    """Refuses a gitlink, which lands as a commit id, if the work behind it is found nowhere else."""
    git = worktree.repo.git
    changes = trees.differences(git, start, staged.tree)
    links = [change.path for change in changes if change.new_mode == trees.GITLINK]
    if not links and not any(change.inside_submodule for change in staged.status.changes):
        return
    modules = f"{staged.tree}:.gitmodules"
    listing = git("config", "-z", "--blob", modules, "--get-regexp", r"\.path$", ok=None)
    declared = {field.partition("\n")[2] for field in listing.fields}
    inside = contents.survey(worktree.folder, worktree.admin)
    nested = [path for path in links if path not in declared or path in inside.repositories]
    found = (
        about("nested-repo", nested)
        + contents.inspect_submodules(worktree, inside.submodules).findings
    )
    if found:
        raise _bare_links(f"worktree '{worktree.name}' was not {verb}", found)


def git_on_paths(folder: Path, command: Sequence[str], paths: Sequence[str]) -> str:
    """A git command to paste, in which no file's name is read as a pattern."""
    is_special = any(re.search(r"^:|[*?[\\]", path) for path in paths)
    flags = ["--literal-pathspecs"] if is_special else []
    return shell("git", *flags, "-C", folder, *command, "--", *paths)


def _lags(folder: Path, change: Change) -> bool:
    """A merge or rebase moves a gitlink, and leaves the submodule's checkout where it was."""
    git_dir = files.linked_git_dir(folder / change.path)
    if not git_dir or not change.blob or not change.unstaged or change.inside_submodule:
        return False
    git = registry.module_git(git_dir)
    ids = git.ids(change.blob, "HEAD")
    if change.blob not in ids:
        return True
    return ids.get("HEAD") != change.blob and git.is_ancestor("HEAD", change.blob)


def _bare_links(failed: str, found: Sequence[Finding]) -> RefusedError:
    message = f"{failed}: git would take only a link to a repository inside it, not its work"
    hints = dict.fromkeys(_ADVICE_ON_LINKS[finding.kind] for finding in found)
    return RefusedError(message, found, *hints)


def _with_markers(worktree: Worktree, staged: Staged) -> list[str]:
    """The files in which the worktree's own changes leave conflict markers, staged, committed or neither."""
    git = worktree.repo.git
    since_its_base = [each.path for each in trees.differences(git, worktree.base, staged.tree)]
    lands_whole = worktree.record.borrows_branch
    if not lands_whole and not conflicts.suspects(worktree.folder, since_its_base):
        return []
    start = own_changes.live(git, worktree, staged).start
    return conflicts.with_new_markers(git, worktree, start, staged.tree)
