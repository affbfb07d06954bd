"""Moves what releases 1.0 to 1.2 have stored into the database. Every reader of their records is here.

1. It refuses while a process of 1.x holds a lock, and then keeps 1.x from taking another.
2. It reads all the old files, and puts the database in place in one step. That is the point of no
   return: until then the old files are untouched, and the next command begins again.
3. It moves the logs, turns checkpoints into snapshots, rewrites the trash's descriptions, and deletes
   the old files. The next command repeats whatever of that is left.

The journal, timelines and reviews keep their formats.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, names, trees
from git_agent_wt.git.calls import Git, GitError, line_joined, nul_joined
from git_agent_wt.guard import processes
from git_agent_wt.state import notes, records, tables
from git_agent_wt.state.database import MARKER, UNFINISHED_MIGRATION, Database
from git_agent_wt.state.records import Record, Removal
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import LandingRequest, Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks, process_table, stored
from git_agent_wt.timeline import export, snapshots
from git_agent_wt.timeline.log import FullSnapshot, State
from git_agent_wt.timeline.store import Timeline, staged_blobs
from git_agent_wt.trash import store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import shell
from git_agent_wt.workspace import advice
from git_agent_wt.worktrees import salvage

_Fields = dict[str, Any]
_OLD = stored.Format(version=stored.FIRST_UNKNOWN_TO_1X - 1)
_SECONDS_FOR_BACKGROUND_TASKS = 3
_OF_A_RUN = (
    "command",
    "started",
    "seconds",
    "exit_code",
    "ending",
    "changes",
    "lost_work",
    "warnings",
)
_SIDE_FILES = {
    "last_turn": "last-turn.json",
    "landing_failure": "setback.json",
    "lineage": "lineage.json",
    "pull_request": "pull-request.json",
}
_OTHER_SIDE_FILES = ("installed.json", "wish.json", "queued", "task", "prompt")
_OLD_STATE = (
    "others",
    "pending",
    "discarded",
    "verdicts",
    "measures.json",
    "pairs.json",
    "adopted.json",
)


@contextmanager
def migrated(repo: Repo) -> Iterator[None]:
    """Does whatever is left of the migration. Without write access, the block gets a scratch database."""
    if repo.is_writable():
        _migrate(repo)
    if repo.database.exists:
        yield
        return
    with files.scratch_folder() as scratch:
        repo.database = repo.database.draft(scratch / "facts.db", partial(_fill, repo))
        yield


def _migrate(repo: Repo) -> None:
    with repo.database.lock():
        if not repo.database.exists:
            _require_no_old_process(repo)
            files.write_atomically(repo.state / UNFINISHED_MIGRATION, "")
            repo.database.make(partial(_fill, repo))
        if (repo.state / UNFINISHED_MIGRATION).exists():
            try:
                _clear_away(repo)
            except GitError as error:  # as on a full disk
                raise AgentwtError("io", f"the upgrade is not finished: {error.message}") from None


def _require_no_old_process(repo: Repo) -> None:
    deadline = time.monotonic() + _SECONDS_FOR_BACKGROUND_TASKS
    while (held := _held_old_locks(repo)) and time.monotonic() < deadline:
        time.sleep(0.1)
    opened = process_table.open_files() if held else {}
    pids = {pid for pid, paths in opened.items() if held.intersection(paths.values())}
    pids |= processes.of_runs(list(_runs_without_verdict(repo)))
    if not held and not pids:
        return
    ids = sorted(map(str, pids))
    message = "git agentwt 1.x is still at work in this repository, so it cannot be upgraded yet"
    if not ids:
        raise AgentwtError("refused", message, "let that end, and try again")
    message += f": process {', '.join(ids)}"
    raise AgentwtError("refused", message, f"let that end, or end it: {shell('kill', *ids)}")


def _held_old_locks(repo: Repo) -> set[str]:
    paths = [repo.state / "locks" / name for name in files.names_in(repo.state / "locks")]
    return {os.path.realpath(path) for path in paths if locks.is_held(path)}


def _runs_without_verdict(repo: Repo) -> Iterator[str]:
    """The ids of the runs that old records call running. Some launchers drop a run's lease, but not its mark."""
    for path in _record_files(repo):
        fields = _read_if_sound(path)
        if fields.get("state") == "running" and isinstance(fields.get("run"), str):
            yield fields["run"]


# Reading the old files.


def _fill(repo: Repo, draft: Database) -> None:
    found = {entry.record.id: entry.removed_record([]) for _, entry in _old_entries(repo)}
    for record, admin in _old_records(repo):
        found[record.id] = record
        tables.write(draft, record)
        _add_prompts(draft, record, admin)
    for record in (*found.values(), *_with_discarded(repo, found), *salvage.from_git(repo, found)):
        tables.write(draft, record)
    _add_notes(repo, draft)


def _record_files(repo: Repo) -> list[Path]:
    paths = [*repo.state.glob("records/*.json"), *repo.state.glob("others/*.json")]
    return sorted(path for path in paths if path != repo.state / MARKER)


def _old_records(repo: Repo) -> Iterator[tuple[Record, Path]]:
    """Each sound record, with its admin folder, which an unfinished move may have in the trash."""
    for path in _record_files(repo):
        with _unless_damaged(repo):
            fields = _OLD.read(path) or {}
            admin = repo.common / "worktrees" / str(fields.get("admin") or fields.get("id"))
            in_trash = store.folder_of(repo, str(fields.get("trash_id"))) / "admin"
            admin = in_trash if in_trash.is_dir() else admin
            yield records.parse(path, _converted(path, fields, admin)), admin


def _old_entries(repo: Repo) -> Iterator[tuple[Path, Entry]]:
    """Each sound description that is not rewritten yet. A receipt was one with only a log left."""
    for stage in ("gone", "receipt", "entry"):
        for path in sorted(repo.state.glob(f"trash/*/{stage}.json")):
            fields = _read_if_sound(path)
            if not isinstance(old := fields.get("record"), dict):
                continue  # a damaged one stays as it is, for `doctor` to report
            with suppress(AgentwtError):
                record = _converted(path, old, path.parent / "admin")
                fields |= {"record": record, "ignored_work": fields.get("precious")}
                yield path, store.checked(path, stored.convert(path, fields, Entry))


@contextmanager
def _unless_damaged(repo: Repo) -> Iterator[None]:
    try:
        yield
    except AgentwtError as error:
        if error.code != "damaged":
            raise
        repo.reporter.warn_once(f"{error.message}; what git knows of that worktree is kept")


def _read_if_sound(path: Path) -> _Fields:
    with suppress(AgentwtError):
        return _OLD.read(path) or {}
    return {}


def _converted(path: Path, old: _Fields, admin: Path) -> _Fields:
    """The fields of a record of today, from an old one and the files in its admin folder."""
    sides = admin / "agentwt"
    fields = {key: value for key, value in old.items() if value is not None}
    if old.get("state") == "kept":  # release 1.0
        fields |= {"state": "preserved", "keep": True}
    if old.get("rewritten"):  # release 1.0 notes only the latest landing
        fields["landings"] = [old["rewritten"]]
    fields["run"] = _run_of(fields, _read_if_sound(sides / "wish.json"))
    said = stored.convert(path, old.get("agent") or {}, dict)
    fields["is_a_task"] = bool(said.get("is_a_task")) or (sides / "task").exists()
    if access := stored.convert(path, said.get("options") or {}, dict).get("access"):
        fields["last_turn"] = {"access": access}  # all that a receipt has of it
    sources = {field: _read_if_sound(sides / name) for field, name in _SIDE_FILES.items()}
    sources["installed_from"] = _read_if_sound(sides / "installed.json").get("from", {})
    for field, value in sources.items():
        with suppress(AgentwtError):  # 1.2 passed over a damaged one too
            if value and records.parse(path, fields | {field: value}):
                fields[field] = value
    return fields


def _run_of(old: _Fields, wish: _Fields) -> _Fields:
    run = {key: old[key] for key in _OF_A_RUN if key in old}
    if "run" in old:
        run["id"] = old["run"]
    if wish and wish.get("run") == old.get("run"):
        with suppress(AgentwtError):
            run["landing"] = stored.as_json(stored.convert(Path(), wish, LandingRequest))
    return run


def _add_prompts(draft: Database, record: Record, admin: Path) -> None:
    """Keeps the latest prompt whole, and each follow-up that was killed while it waited."""
    if not record.agent:
        return
    prompts = {record.run.id: files.read_line(admin / "agentwt/prompt")}
    for path in admin.glob("agentwt/queued/[0-9a-f]*"):
        if path.name != record.run.id and (prompt := _read_if_sound(path).get("prompt")):
            prompts[path.name] = str(prompt)
            tables.write_run(draft, record.id, Run(path.name, stage="queued", is_follow_up=True))
    for run, prompt in prompts.items():
        if prompt:
            tables.write_task(
                draft, run, {"question": {"prompt": prompt, "agent": record.agent.name}}
            )


def _with_discarded(repo: Repo, found: dict[str, Record]) -> Iterator[Record]:
    """The removed worktrees that took commits with them. Such a note outlasted its trash entry."""
    for path in sorted(repo.state.glob("discarded/*.json")):
        with _unless_damaged(repo):
            note = stored.convert(path, _OLD.read(path), _Discarded)
            record = found.get(path.stem) or _known_only_by(path, note)
            if record.removal:
                yield record._replace(removal=record.removal._replace(discarded=note.commits))


class _Discarded(stored.Value, frozen=True):
    name: str
    commits: Annotated[list[stored.CommitId], msgspec.Meta(min_length=1)]


def _known_only_by(path: Path, note: _Discarded) -> Record:
    when = path.stat().st_mtime
    folder = names.folder(note.name)
    record = Record(path.stem, note.name, folder, "", note.commits[0], when, when)
    removal = Removal(when, "forced", "", is_forgotten=True)
    return records.checked(path, record._replace(removal=removal))


def _add_notes(repo: Repo, draft: Database) -> None:
    """`list`'s caches are not worth keeping, and a test of 1.x may have passed on its leftovers."""
    if adopted := _read_if_sound(repo.state / "adopted.json").get("files"):
        notes.insert(draft, advice.ADOPTED, adopted, time.time())


# Clearing the old files away.


def _clear_away(repo: Repo) -> None:
    for record, admin in _old_records(repo):
        _move_log(admin / "agentwt/log", Worktree(repo, record))
        _move_checkpoint(Worktree(repo, record), admin)
    for path, entry in _old_entries(repo):
        for log in (path.parent / "admin/agentwt/log", path.parent / "log"):
            _move_log(log, Worktree(repo, entry.record))
        removed = Worktree(repo, entry.record)
        checkpoint = str(_read_if_sound(path).get("checkpoint"))
        if path.stem == "entry" and stored.are_ids(checkpoint) and _is_sound(removed, checkpoint):
            _keep_as_snapshot(removed, checkpoint, entry.admin(repo))
        store.save(repo, entry, "entry" if path.stem == "entry" else "gone")
        if path.stem == "receipt":
            path.unlink()
    admins = [*repo.common.glob("worktrees/*/agentwt"), *repo.state.glob("trash/*/admin/agentwt")]
    for name in (*_SIDE_FILES.values(), *_OTHER_SIDE_FILES):
        for folder in admins:
            files.delete_tree(folder / name)
    for path in (*_record_files(repo), *(repo.state / name for name in _OLD_STATE)):
        files.delete_tree(path)
    for path in repo.state.glob("records/.*.tmp"):  # left by a kill
        path.unlink()
    (repo.state / UNFINISHED_MIGRATION).unlink()


def _move_log(old: Path, worktree: Worktree) -> None:
    if old.exists():
        worktree.log.parent.mkdir(exist_ok=True)
        old.rename(worktree.log)


# Release 1.0 had no timeline. It pinned uncommitted work as a checkpoint: a commit on top of HEAD,
# whose message lists the blobs that were staged.


def _move_checkpoint(worktree: Worktree, admin: Path) -> None:
    """Turns a live worktree's checkpoint into a snapshot. The ref of a damaged one stays."""
    git = worktree.repo.git
    ref = f"refs/agentwt/checkpoint/{worktree.id}"
    if git.ids(ref) and _is_sound(worktree, ref):
        _keep_as_snapshot(worktree, ref, admin)
        git.update_refs("migrate", f"delete {ref}")


def _is_sound(worktree: Worktree, checkpoint: str) -> bool:
    """Whether git has all of the checkpoint, and the timeline can take it."""
    asked = line_joined([checkpoint, f"{checkpoint}^", f"^{worktree.base}"])
    listing = worktree.repo.git("rev-list", "--objects", "--quiet", "--stdin", input=asked, ok=None)
    return not listing.status and not Timeline(worktree.repo, worktree.id).log.damage()


def _keep_as_snapshot(worktree: Worktree, revision: str, admin: Path) -> None:
    """Adds a checkpoint to the timeline, unless that holds work already."""
    if export.latest_work(worktree):
        return
    git = worktree.repo.git
    timeline = Timeline(worktree.repo, worktree.id)
    checkpoint, head = git("rev-parse", revision, f"{revision}^").lines
    committed = {each.path: False for each in trees.differences(git, worktree.base, head)}
    own = committed | {each.path: True for each in trees.differences(git, head, checkpoint)}
    if not own:
        return
    timeline.make_folders()
    held = _stored_files(timeline, worktree.base, checkpoint)
    state = State(held, _staged_then(git, checkpoint, admin), uncommitted=own)
    before = timeline.log.snapshot() or snapshots.start_of(worktree)
    record = snapshots.start_of(worktree).record._replace(
        number=before.record.number + 1,
        time=max(worktree.record.used, before.record.time),
        cause="keep",
        head=head,
        files=len(own),
        held=sum(bool(held.get(path)) for path in own),
    )
    timeline.add_objects(git, {head, *staged_blobs(state.staged.values())}, [worktree.base])
    timeline.log.append(before.state, FullSnapshot(record, state))


def _stored_files(timeline: Timeline, base: str, checkpoint: str) -> dict[str, str | None]:
    """Stores the files that differ from the base, as git checks them out."""
    repo = timeline.repo
    changes = trees.differences(repo.git, base, checkpoint)
    held: dict[str, str | None] = {each.path: None for each in changes}
    present = [each for each in changes if each.new_mode not in (trees.ABSENT, trees.GITLINK)]
    with files.scratch_folder() as scratch:
        top = scratch / "files"
        top.mkdir()
        git = Git.at(top, repo.common, top).with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", checkpoint)

        def check_out(*wanted: trees.Difference) -> bool:
            paths = nul_joined(each.path for each in wanted)
            return not git("checkout-index", "-f", "-z", "--stdin", input=paths, ok=None).status

        has_all = check_out(*present)
        for change in present:
            place = top / change.path
            if not has_all and not check_out(change):  # a failing filter must not stop an upgrade
                blob = git("cat-file", "blob", change.new_id).raw
                files.write_atomically(place, blob, stat.S_IMODE(int(change.new_mode, 8)))
            mode = stat.S_IFLNK if place.is_symlink() else place.stat().st_mode
            held[change.path] = timeline.add_file(place, mode, "").fingerprint
    return held


def _staged_then(git: Git, checkpoint: str, admin: Path) -> index.Entries:
    """The entries of the worktree's index that are still as the checkpoint lists them."""
    listed = set(git("cat-file", "commit", checkpoint).lines)
    git = git.with_index(admin / "index")
    listing = git("diff-index", "--cached", "-z", f"{checkpoint}^", "--", ok=None)
    staged = trees.parse_differences(listing.fields)
    present = git.ids(*listed.intersection(each.new_id for each in staged))
    return index.read(git, [each.path for each in staged if each.new_id in present])
