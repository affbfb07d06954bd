"""What `commit`, `sync`, `merge` and `apply` check before they take a worktree's work anywhere."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import contents, inspection, processes, submodules
from git_agent_wt.guard.findings import Finding, RefusedError, about, summary
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.repo import files, registry, trees
from git_agent_wt.repo.repository import linked_git_dir
from git_agent_wt.repo.staging import Staged
from git_agent_wt.repo.uncommitted import Change, Status, paused_operation
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, shell, some


def require_at_rest(worktree: Worktree, verb: str, caller: Caller) -> bool:
    """Refuses while someone else's run or a git operation is under way, except a merge, which a commit
    concludes. Says whether there is such a merge."""
    caller = caller._replace(run=caller.run or os.environ.get(processes.RUN_MARK))
    claims = inspection.claims(worktree, caller)
    # A caller that names no owner is the person at the keyboard.
    if caller.owner and (owned := [each for each in claims if each.kind == "owned"]):
        raise RefusedError(f"worktree '{worktree.name}' was not {verb}: {summary(owned)}", owned)
    if running := [each for each in claims if each.kind == "running"]:
        hints = (
            f"wait for it: {our_command('wait', worktree.name)}",
            f"or stop it:  {our_command('stop', worktree.name)}",
        )
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: it is still running", running, *hints
        )
    operation = paused_operation(worktree.admin_git, worktree.admin)
    if operation not in (None, "merge"):
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: git is in the middle of something there",
            [Finding("in-progress", f"a paused {operation}")],
            f"see how to finish or abort it: {our_command('exec', worktree.name, '--', 'git', 'status')}",
        )
    return operation == "merge"


def require_whole(worktree: Worktree, taken: Staged, verb: str) -> None:
    """Refuses a snapshot that leaves work out, or that has a conflict in it."""
    folder, name = worktree.folder, worktree.name
    if unresolved := _unresolved(worktree, taken):
        raise ConflictError(
            f"worktree '{name}' was not {verb}: it has unresolved conflicts",
            unresolved,
            f"edit those files in {folder}",
            f"or, if they are right as they are: {shell('git', '-C', folder, 'add', '--', *unresolved)}",
        )
    if taken.too_large:
        raise AgentwtError(
            "large-file",
            f"worktree '{name}' was not {verb}: over agentwt.maxFileSize and untracked: {some(taken.too_large)}",
            f"to include it: {shell('git', '-C', folder, 'add', '--', taken.too_large[0])}",
            "otherwise delete it, ignore it, or raise agentwt.maxFileSize",
        )
    if nested := about("nested-repo", taken.nested):
        raise _bare_links(name, verb, nested)
    if behind := [each.path for each in taken.status.changes if _lags(folder, each)]:
        raise RefusedError(
            f"worktree '{name}' was not {verb}: that would move a submodule back",
            about(
                "submodule", behind, "{} is checked out at an older commit than the branch records"
            ),
            f"catch up: {shell('git', '-C', folder, 'submodule', 'update', '--recursive')}",
            f"or, if that is meant: {shell('git', '-C', folder, 'add', '--', *behind)}",
        )


def _lags(folder: Path, change: Change) -> bool:
    """A merge or rebase moves a gitlink, and leaves the submodule's checkout where it was."""
    git_dir = linked_git_dir(folder / change.path)
    if not git_dir or not change.blob or not change.unstaged or change.inside_submodule:
        return False
    git = registry.module_git(git_dir)
    ids = git.ids(change.blob, "HEAD")
    return change.blob not in ids or (
        ids.get("HEAD") != change.blob and git.is_ancestor("HEAD", change.blob)
    )


def require_landable(worktree: Worktree, taken: Staged, start: str, verb: str) -> None:
    """A gitlink lands as a bare commit id. The files behind it, and commits found nowhere else, do not."""
    repo = worktree.repo
    require_whole(worktree, taken, verb)
    links = [
        each.path
        for each in trees.differences(repo.git, start, taken.tree)
        if each.new_mode == trees.GITLINK
    ]
    if not links and not any(change.inside_submodule for change in taken.status.changes):
        return
    declared = repo.git(
        "config", "-z", "--blob", f"{taken.tree}:.gitmodules", "--get-regexp", r"\.path$", ok=None
    )
    known = {field.partition("\n")[2] for field in declared.fields}
    inside = contents.survey(worktree.folder, worktree.admin)
    found = about(
        "nested-repo", [path for path in links if path not in known or path in inside.repositories]
    )
    if found := found + submodules.inspect(worktree, inside.submodules).findings:
        raise _bare_links(worktree.name, verb, found)


def _bare_links(name: str, verb: str, found: Sequence[Finding]) -> RefusedError:
    advice = {
        "nested-repo": "for a nested repository: move it out, ignore it, or add it as a submodule",
        "submodule": "for a submodule: its work must be committed there, and pushed",
    }
    message = f"worktree '{name}' was not {verb}: git would take only a link to a repository inside it, not its work"
    return RefusedError(message, found, *{advice[finding.kind]: None for finding in found})


def _unresolved(worktree: Worktree, taken: Staged) -> list[str]:
    """An agent that edits a conflict away has resolved it, even without `git add`. Many conflicts have no
    markers, so the file must also differ from what git left there, which it notes as AUTO_MERGE."""
    if not (conflicted := [each.path for each in taken.status.changes if each.conflicted]):
        return []
    git = worktree.git
    left = git.ids("AUTO_MERGE").get("AUTO_MERGE", taken.tree)
    edited = {each.path for each in trees.differences(git, left, taken.tree)}
    return [
        path for path in conflicted if path not in edited or _has_markers(worktree.folder / path)
    ]


def _has_markers(path: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"(?m)^(<{7,}|>{7,}) ", path.read_bytes()))
    return False


def in_the_way(
    folder: Path, status: Status, changes: Sequence[trees.Difference], edited: Collection[str]
) -> list[str]:
    """The paths where writing `changes` would overwrite something that git does not have: one of the
    `edited` files, or an untracked or ignored one. Git itself overwrites ignored files without a word."""
    leaving = {change.path for change in changes if change.new_mode == trees.ABSENT}
    loose = {
        parent
        for path in (*status.untracked, *status.ignored, *edited)
        for parent in files.ancestors(path)
    }
    ignored = {path.rstrip("/") for path in status.ignored}

    def is_blocked(change: trees.Difference) -> bool:
        if change.path in edited:
            return True
        if files.is_folder(folder / change.path):
            is_file = change.new_mode not in (trees.ABSENT, trees.GITLINK)
            holds_work = change.path in loose or not ignored.isdisjoint(
                files.ancestors(change.path)
            )
            return is_file and (holds_work or change.old_mode == trees.GITLINK)
        if change.old_mode != trees.ABSENT:
            return False
        places = [
            path for path in (change.path, *files.ancestors(change.path)) if path not in leaving
        ]
        return any(
            os.path.lexists(folder / path) and not files.is_folder(folder / path) for path in places
        )

    return [change.path for change in changes if is_blocked(change)]
