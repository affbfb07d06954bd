"""Gets an earlier worktree ready to work in, for `restore`, `undo`, `rewind` and `--resume`.

It comes from the trash, or its missing folder is made again from its branch, index and timeline.
The caller holds the name's lock.
"""

from __future__ import annotations

import os
import time

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, names, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import RefusedError, summary
from git_agent_wt.state import admins, registry, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree, with_branch
from git_agent_wt.system import files
from git_agent_wt.timeline import export, layout
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.trash import move_out, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import checkout, includes, packages, places, setup
from git_agent_wt.worktrees import moving, name_clashes, renaming, select


def from_trash(repo: Repo, entry_id: str, name: str, owner: str | None) -> Worktree | None:
    """Moves an entry back under `name`, and gives None if it is gone. The caller holds its lock."""
    with store.lock(repo, entry_id):
        if not (entry := store.load(repo, entry_id)):
            return None
        _require_restorable(repo, entry)
        worktree = _as_restored(repo, entry, name, owner)
        _require_free(worktree, entry)
        places.root_in_checkout(repo)  # a bad root is refused before anything moves
        with repo.reporter.progress(f"restoring {name}"):
            move_out.unshrink(repo, entry)
        with repo.lock_registry():
            port = None
            if worktree.is_ours:
                places.hide_root(repo)
                port = places.allocate_ports(repo, Worktree.load_all(repo), entry.record.port)
            worktree.begin("restoring", port)
        moving.finish_restore(worktree)
        if name != entry.record.name:
            renaming.warn_of_virtualenvs(worktree)
        return worktree


def require_room(repo: Repo, entry: Entry) -> None:
    """Raises unless the entry could come back under its own name."""
    _require_restorable(repo, entry)
    _require_free(_as_restored(repo, entry, entry.record.name, None), entry)


def make_ready(worktree: Worktree) -> AgentwtError | None:
    """Rebuilds a missing folder and runs set-up. Returns what failed in set-up, if anything did.

    Such a failure never sends work back to the trash.
    """
    if registry.link_state(worktree) == "missing":
        _rebuild(worktree)
    checkout.settle_later(worktree)
    if registry.link_state(worktree) != "sound":
        doctor = our_command("doctor")
        warning = f"'{worktree.name}' is back, and still not linked to git; see {doctor}"
        worktree.repo.reporter.tell("warning", warning)
        return None
    if not worktree.is_ours:
        return None
    if setup.is_configured(worktree.repo):
        worktree.owe_setup()
    failure = setup.run_if_owed(worktree)
    packages.link(worktree)
    return failure


def _require_restorable(repo: Repo, entry: Entry) -> None:
    if entry.id in store.being_moved(repo):
        message = f"trash entry {entry.id} is still being moved"
        raise AgentwtError("not-found", message, f"finish that: {our_command('gc')}")
    if entry.lacks_its_files(repo):
        message = f"the files of trash entry {entry.id} are missing"
        raise AgentwtError("missing", message, f"see how to mend it: {our_command('doctor')}")
    store.require_commits(repo, entry)


def _as_restored(repo: Repo, entry: Entry, name: str, owner: str | None) -> Worktree:
    """The worktree as it will be, not yet stored."""
    old = tables.with_id(repo.database, entry.record.id) or entry.record
    was_kept = old.keep and old.state == "preserved"
    record = old._replace(
        state="preserved" if was_kept else "active",
        owner=owner,
        used=time.time(),
        trash_id=entry.id,
        removal=None,
    )
    if name == old.name:
        return Worktree(repo, record)
    if not old.branch_stays:
        record = with_branch(record, names.branch(repo.config.branch_prefix, name))
    return Worktree(repo, record).renamed(name)


def _require_free(worktree: Worktree, entry: Entry) -> None:
    """Raises if its name is taken. A branch that stayed behind, unchanged, is taken up again."""
    tip = worktree.repo.git.ids(worktree.ref).get(worktree.ref)
    branch_stayed = worktree.branch == entry.record.branch and tip == entry.tip
    stem = entry.record.name if worktree.is_ours else worktree.folder.name
    other_name = names.generate(stem[:50])
    hint = f"give it another name: {our_command('restore', entry.id, '--as', other_name)}"
    name_clashes.require_free(worktree, branch_may_exist=branch_stayed, hint=hint)


def resume_existing(worktree: Worktree, owner: str | None) -> Worktree:
    """Readies a worktree that nobody else has, and rebuilds its folder if that is missing."""
    _require_unclaimed(worktree, owner)
    if registry.link_state(worktree) == "missing":
        return _brought_back(worktree)
    registry.require_folder(worktree)
    setup.catch_up_on_files(worktree)
    if not worktree.record.owes_setup:
        setup.catch_up_on_dependencies(worktree)
    return _unless_failed(worktree, setup.run_if_owed(worktree))


def resume_trashed(repo: Repo, name: str, owner: str | None) -> Worktree | None:
    """Restores the latest worktree of that name, if the trash has one."""
    removed = select.resumable(repo, name)
    if not removed or not removed.removal:
        return None
    if worktree := from_trash(repo, removed.removal.trash_id, name, owner):
        return _brought_back(worktree)
    return None


def _brought_back(worktree: Worktree) -> Worktree:
    failure = make_ready(worktree)
    if registry.link_state(worktree) == "sound":
        setup.catch_up_on_files(worktree)
    return _unless_failed(worktree, failure)


def _require_unclaimed(worktree: Worktree, owner: str | None) -> None:
    claims = inspection.claims(worktree, inspection.Caller(owner))
    claims = [claim for claim in claims if claim.kind != "locked"]
    if not claims:
        return
    hints = []
    if claims[0].kind == "running":
        hints.append(f"wait for it: {our_command('wait', worktree.name)}")
    message = f"worktree '{worktree.name}' was not resumed: {summary(claims)}"
    raise RefusedError(message, claims, *hints)


def _unless_failed(worktree: Worktree, setup_failure: AgentwtError | None) -> Worktree:
    if setup_failure:
        hint = f"the worktree stays, at {worktree.folder}"
        raise AgentwtError("setup-failed", setup_failure.message, hint)
    return worktree


def _rebuild(worktree: Worktree) -> None:
    """Writes the files beside their place and renames them into it, so it is never half there."""
    repo = worktree.repo
    beside = registry.staging_folder(worktree)
    files.delete_tree(beside)
    if worktree.is_ours:
        places.hide_root(repo)
    snapshot = export.latest_work(worktree)
    saved = export.latest_work_as_commit(worktree, snapshot)
    if not worktree.admin.is_dir():
        _register_again(worktree, saved, snapshot)
    beside.mkdir(parents=True)
    git = Git.at(beside, worktree.admin, beside)
    if not (worktree.admin / "index").exists():
        git("read-tree", "HEAD")
        if snapshot and git("rev-parse", "HEAD").text == snapshot.record.head:
            index.write(git, snapshot.state.staged)
    tree = _latest_files(worktree, git, saved)
    with files.scratch_folder() as scratch, repo.reporter.progress(f"rebuilding {worktree.name}"):
        checkout.write_files(repo, git.with_index(scratch / "index"), tree)
    given: set[str] = set()
    if snapshot and saved:
        # Git has written them through its filters, and knows only two modes.
        newer = {change.path for change in trees.differences(repo.git, saved, tree)}
        then = layout.of(worktree, snapshot)
        export.write_files(worktree, snapshot, then.exact - newer, beside)
        given = then.provided - newer
    (beside / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(worktree.admin))
    beside.rename(worktree.folder)
    registry.link(worktree)
    checkout.add_submodules(worktree)
    layout.disown(worktree, given)
    if worktree.is_ours:
        includes.link(worktree)
        includes.copy(worktree)
    else:
        registry.unlock(worktree.admin)
    source = "its branch and its last checkpoint" if saved else "its branch and index"
    if snapshot:
        source = f"its branch and snapshot {snapshot.record.number}"
    warning = f"rebuilt '{worktree.name}' from {source}; ignored files and later edits are gone"
    repo.reporter.tell("warning", warning)


def _register_again(worktree: Worktree, saved: str | None, snapshot: FullSnapshot | None) -> None:
    """Makes the admin folder, and the branch if that is gone too."""
    git = worktree.repo.git
    with worktree.repo.lock_registry():
        start = f"{saved}^" if saved else worktree.base
        if worktree.branch and not git.ids(worktree.ref):
            git.update_refs("restore", f"create {worktree.ref} {start}")
        if reason := _why_off_its_branch(worktree, snapshot):
            worktree.repo.reporter.tell("warning", f"HEAD is detached: {reason}")
        registry.add(worktree, detached_at=start if reason or not worktree.branch else None)
        (worktree.folder / ".git").unlink()
        worktree.folder.rmdir()


def _why_off_its_branch(worktree: Worktree, snapshot: FullSnapshot | None) -> str | None:
    """A snapshot that was taken off the branch may have commits that the branch lacks."""
    if admins.holders(worktree.repo, worktree.branch):
        return f"branch {worktree.branch} is checked out elsewhere"
    its_own = (worktree.branch, *(worktree.record.former_branches or ()))
    if snapshot and worktree.branch and snapshot.record.branch not in its_own:
        return f"snapshot {snapshot.record.number} was not taken on {worktree.branch}"
    return None


def _latest_files(worktree: Worktree, git: Git, saved: str | None) -> str:
    """The snapshot's files, except where something else was committed or staged after it."""
    head = git("rev-parse", "HEAD").text
    listing = git("diff-index", "--cached", "--diff-filter=u", "-z", head, "--")
    staged = trees.parse_differences(listing.fields)
    if not saved:
        return trees.overlay(git, head, staged)
    merged = export.commit_on(worktree.repo.git, saved, head)
    if merged.conflicts:
        replaced = f"what commit {saved[:12]} has of {some(merged.conflicts)}"
        worktree.repo.reporter.tell("warning", f"later commits replace {replaced}")
    superseded = set(git("cat-file", "commit", saved).lines)
    newer = [change for change in staged if change.new_id not in superseded]
    return trees.overlay(git, trees.settled_for(git, merged, head), newer)
