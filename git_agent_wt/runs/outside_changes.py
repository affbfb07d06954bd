"""Notices what changed outside a worktree while its command ran.

It may have been the user, so nothing is ever reverted.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.config import Config
from git_agent_wt.git.uncommitted import Reading, Status
from git_agent_wt.state import notes, provided
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import some

if TYPE_CHECKING:
    from git_agent_wt.history.edits import Edit

# Claude Code saves a worktree's approvals there.
_CLIENTS_OWN = {".claude/settings.local.json"}


class Outside(NamedTuple):
    """The main checkout, the shared config, the hooks and the linked folders at one moment."""

    status: Status | None
    plain_index: str | None
    """The index file's signature, if it hides no file from a status."""
    checkout: dict[str, object]
    config: str
    """The text of its file."""
    hooks: dict[str, str | None]
    linked: dict[str, str]
    operations: set[str]
    """The ids in the journal."""


def look(repo: Repo, with_checkout: bool, plain_index: str | None = None) -> Outside:
    """Takes the snapshot that `warn` compares with. An index that is still plain spares a call."""
    operations = set(files.names_in(repo.state / "journal"))  # first, so all of these show below
    status = None
    index = files.signature(repo.common / "index")
    if repo.main and with_checkout:
        with suppress(AgentwtError):
            status = Reading(repo.main, repo.common, thorough=index != plain_index).wait()
    plain_index = index if status and not status.flagged else None
    checkout = _file_states(repo, status) if status else {}
    hooks = _hook_signatures(repo)
    source = repo.source or repo.home
    linked = {path: provided.fingerprint((source / path).resolve()) for path in repo.config.link}
    config = files.read_line(repo.common / "config") or ""
    return Outside(status, plain_index, checkout, config, hooks, linked, operations)


def _file_states(repo: Repo, status: Status) -> dict[str, object]:
    """For each uncommitted or ignored file, a value that changes when it is edited or staged."""
    # An ignored folder's own time changes with every build, and says nothing of its files.
    paths = status.paths + [path for path in status.ignored if not path.endswith("/")]
    staged = {change.path for change in status.changes if change.staged}
    return {path: (path in staged, files.signature(f"{repo.main}/{path}")) for path in paths}


def _hook_signatures(repo: Repo) -> dict[str, str | None]:
    signatures = {}
    for folder in {repo.hooks, repo.common / "hooks"}:
        for _, entries in files.walk(folder, on_error=lambda prefix: None):
            for entry in entries:
                signatures[os.path.relpath(entry.path, repo.home)] = files.signature(entry.path)
    return signatures


def warn(worktree: Worktree, before: Outside) -> None:
    """Warns of each kind of thing that has changed since the snapshot."""
    repo = worktree.repo
    after = look(repo, bool(before.status), before.plain_index)
    # `git push -u` records the upstream of the worktree's own branch.
    own_keys = f"branch.{worktree.branch}."
    keys = [
        key
        for key in _changed_keys(repo, before.config, after.config)
        if not key.startswith(own_keys)
    ]
    config_file = os.path.relpath(repo.common / "config", repo.home)
    changes = {
        "the main checkout": _changes_in_checkout(repo, before, after),
        f"the shared git config ({config_file})": keys,
        "the git hooks": _changed(before.hooks, after.hooks),
        "what agentwt.link shares": _changed(before.linked, after.linked),
    }
    for what, changed in changes.items():
        if changed := _not_yet_said(worktree, changed):
            news = f"{what} changed during the run: {some(changed, 10)}."
            repo.reporter.tell("warning", f"{news} That may have been you; nothing was reverted.")


def _not_yet_said(worktree: Worktree, changed: list[str]) -> list[str]:
    """The tasks of one call all see the same change, and only the first tells of it."""
    repo = worktree.repo
    if not changed or not worktree.record.is_a_task:
        return changed
    key = f"{notes.OF_A_CALL} {worktree.run.asked}"
    with repo.database.transaction():
        said = notes.read(repo, key, list[str]) or []
        notes.write(repo, key, sorted({*said, *changed}))
    return [each for each in changed if each not in said]


def _changed_keys(repo: Repo, before: str, after: str) -> list[str]:
    if before == after:
        return []
    listings = (
        repo.git("config", "--file=-", "--list", "-z", input=os.fsencode(text), ok=None)
        for text in (before, after)
    )
    old, new = (Config(listing.fields).values for listing in listings)
    return _changed(old, new)


def stashed_work(worktree: Worktree) -> str | None:
    """Warns of what the run has left on the stash, and gives that as a reason to wait.

    All checkouts share one stash, and each entry names the branch that it was made on.
    """
    repo = worktree.repo
    if not repo.reftable and not (repo.common / "logs/refs/stash").exists():
        return None
    entries = repo.git("log", "--walk-reflogs", "--format=%h %ct %gs", "refs/stash", "--", ok=None)
    since = int(worktree.run.started or 0)
    pattern = rf"(?m)^(\w+) (\d+) (?:WIP on|On) {re.escape(worktree.branch)}:"
    left = [commit for commit, made in re.findall(pattern, entries.text) if int(made) >= since]
    for commit in left:
        warning = "the run left work on the stash, where any worktree can pop it"
        repo.reporter.tell("warning", f"{warning}: git stash show -p {commit}")
    return f"it left work on the stash: git stash show -p {left[0]}" if left else None


def _changes_in_checkout(repo: Repo, before: Outside, after: Outside) -> list[str]:
    old = before.status
    new = after.status
    if old and not new:
        return ["git can no longer read it"]
    ours = _our_edits(repo, before.operations)
    expected = {path for edit in ours for path in (*edit.after.files, *edit.after.entries)}
    expected |= _CLIENTS_OWN
    paths = set(_changed(before.checkout, after.checkout))
    if not (old and old.head and new and new.head) or _is_explained(old, new, ours):
        return sorted(paths - expected)
    with suppress(AgentwtError):
        paths |= {each.path for each in trees.differences(repo.git, old.head, new.head)}
    return [*sorted(paths - expected), f"HEAD (now {new.branch or 'detached'} at {new.head[:7]})"]


def _our_edits(repo: Repo, earlier: set[str]) -> list[Edit]:
    """What later merges and their kin write in the main checkout, in order. They may be under way."""
    stages = [repo.state / "underway", repo.state / "journal"]  # in the order that they move
    operations = {each for stage in stages for each in files.names_in(stage)} - earlier
    if not operations:
        return []
    from git_agent_wt.history import journal

    edits = []
    with suppress(AgentwtError):
        entries = [
            journal.read(stages[0] / each) or journal.read(stages[1] / each) for each in operations
        ]
        for entry in sorted(filter(None, entries), key=lambda entry: entry.time):
            edits += journal.edits_of(repo, entry)
    return [edit for edit in edits if edit.place and edit.place.git_dir == repo.common]


def _is_explained(old: Status, new: Status, ours: list[Edit]) -> bool:
    """Whether HEAD is where it was, or where one of our own edits has taken it from there."""
    ref = f"refs/heads/{old.branch}"
    heads = {old.head}
    for edit in ours:
        if edit.before.refs.get(ref) in heads:
            heads.add(edit.after.refs.get(ref))
    return new.head in heads and old.branch == new.branch


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
