"""Random histories, in which each `merge`, `sync`, `apply` and `undo` is held against plain git.

Each seed is one history, and a failure prints its steps. `make stress` runs STRESS_HISTORIES of
them from STRESS_FIRST_SEED on."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest

from tests.landing.oracle import Oracle, attempt, git, state
from tests.landing.random_edits import Editor
from tests.scratch import picture

FIRST_SEED = int(os.environ.get("STRESS_FIRST_SEED", 100))
HISTORIES = int(os.environ.get("STRESS_HISTORIES", 100))
STYLES = ("--no-rebase", "--rebase", "--squash")
FIRST_DATE = 1_700_000_000


class Foreign(NamedTuple):
    """The test's own account of what is not a worktree's own."""

    taken: str
    """The version of its target that it last took in."""
    start: str
    """That version, and whatever else it was given, such as carried work."""


@dataclass
class Line:
    """A branch and its checkout: the user's, or a worktree's."""

    name: str
    folder: Path
    target: "Line | None" = None
    foreign: Foreign | None = None
    base: str | None = None
    rewritable: int = 0
    """How many of its latest commits were made here, with nothing landed since."""
    earlier: list = field(default_factory=list)
    """The commits to which it may be reset, each with what was foreign then."""

    @property
    def branch(self):
        return f"worktree-{self.name}" if self.target else "main"

    def git(self, *args):
        return git(self.folder, *args)

    def head(self):
        return self.git("rev-parse", "HEAD")

    def edits(self):
        """What is uncommitted, by path: its status, its index entry and its bytes."""
        flags = ("--porcelain=v2", "-z", "-uall", "--no-renames")
        files = picture(self.folder)
        found = {}
        for row in self.git("--no-optional-locks", "status", *flags).split("\0")[:-1]:
            path = row.split(" ", 1 if row[0] == "?" else 8)[-1]
            is_file = path in files and files[path][0][0] != "d"
            found[path] = (row, files[path] if is_file else None)
        return found


class History:
    def __init__(self, repo, seed, monkeypatch):
        self.repo = repo
        self.random = Random(seed)
        self.editor = Editor(self.random)
        self.oracle = Oracle(repo)
        self.monkeypatch = monkeypatch
        self.steps = 0
        self.main = Line("main", repo.path)
        self.worktrees = []

    def play(self):
        self.say("begin")
        self.editor.fill(self.repo.path)
        for _ in range(3):
            self.commit(self.main)
        self.enter("w", self.main, carry=self.chance(0.15))
        if self.chance(0.3):
            self.enter("upper", self.worktrees[0])
        for _ in range(self.random.randint(3, 14)):
            self.step()
        for line in self.random.sample(self.worktrees, len(self.worktrees)):
            self.land(line)

    def step(self):
        anyone = {self.commit: 6, self.amend: 2.5, self.reset: 2, self.squash: 1.5}
        agents = {
            self.leave_work: 2,
            self.sync: 4,
            self.merge_by_git: 2,
            self.rebase_by_git: 2,
            self.squash_all: 0.5,
            self.land_and_go_on: 1.5,
            self.apply: 0.5,
        }
        line = self.main if self.chance(0.45) else self.random.choice(self.worktrees)
        weights = anyone | agents if line.target else anyone
        self.random.choices(list(weights), list(weights.values()))[0](line)

    # What people and agents do with plain git

    def commit(self, line):
        self.editor.edit(line.folder)
        self.commit_all(line)

    def commit_all(self, line, *flags):
        self.say(line.name, "commits", *flags)
        line.earlier.append((line.head(), line.foreign))
        line.git("add", "-A")
        line.git("commit", "-q", "--allow-empty", *flags or ("-m", f"step {self.steps}"))
        line.rewritable += "--amend" not in flags

    def amend(self, line):
        if line.rewritable:
            self.editor.edit(line.folder)
            message = self.random.choice(["--no-edit", f"--message=amended {self.steps}"])
            self.commit_all(line, "--amend", message)

    def rewrite_base(self, line):
        """An agent takes the commit that it was given for one of its own."""
        if self.chance(0.5):
            self.editor.edit(line.folder)
            self.commit_all(line, "--amend", "--no-edit")
        elif not line.target.target:
            self.say(line.name, "resets its base away")
            line.git("reset", "-q", "--hard", "HEAD^")
            line.foreign = Foreign(line.head(), line.head())

    def reset(self, line):
        if line.earlier:
            commit, line.foreign = self.random.choice(line.earlier[-2:])
            self.say(line.name, "resets to", commit)
            line.git("reset", "-q", "--hard", commit)
            line.rewritable = 0

    def squash(self, line):
        if line.rewritable > 1:
            self.squash_onto(line, "HEAD~2")

    def squash_all(self, line):
        if line.foreign.start == line.foreign.taken:
            self.squash_onto(line, line.foreign.taken)

    def squash_onto(self, line, commit):
        self.say(line.name, "squashes onto", commit)
        line.git("reset", "-q", "--soft", commit)
        line.git("commit", "-q", "--allow-empty", "-m", f"squashed {self.steps}")
        line.rewritable = 1

    def leave_work(self, line):
        self.say(line.name, "leaves work uncommitted")
        if self.chance(0.5):
            self.editor.edit(line.folder)
            line.git("add", "-A")
        self.editor.edit(line.folder)

    def merge_by_git(self, line):
        self.take_in_by_git(line, "merge", "--no-edit")

    def rebase_by_git(self, line):
        if not line.git("rev-list", "--merges", f"{line.target.branch}..HEAD"):
            self.take_in_by_git(line, "rebase")

    def take_in_by_git(self, line, verb, *flags):
        """Plain git keeps what the target has dropped. That does not make it the worktree's own."""
        if line.edits():
            self.commit_all(line)
        head, tip = line.head(), line.target.head()
        common, *others = line.git("merge-base", "--all", head, tip).split()
        start = self.start_with(line.foreign.start, common, tip)
        if common == tip or others or not start:
            return
        self.say(line.name, "runs git", verb)
        if attempt(line.folder, verb, *flags, line.target.branch) is None:
            line.git("reset", "-q", "--hard")
            if verb == "rebase":
                line.git("rebase", "--abort")
            return
        self.has_taken_in(line, head, Foreign(tip, start))

    def resolve(self, line):
        self.say(line.name, "resolves the conflict")
        for path in line.git("diff", "--name-only", "--diff-filter=U", "-z").split("\0")[:-1]:
            file = line.folder / path
            if file.is_file() and not file.is_symlink():
                rows = file.read_bytes().splitlines(keepends=True)
                markers = (b"<<<<<<<", b"=======", b">>>>>>>")
                file.write_bytes(b"".join(row for row in rows if not row.startswith(markers)))
        line.git("add", "-A")
        if self.chance(0.5):
            line.git("commit", "-q", "--no-edit")
        else:
            self.repo.wt(f"commit {line.name} -m Resolved")

    # What they do with the tool

    def enter(self, name, target, carry=False):
        self.say("enter", name, "on", target.name, "with --carry" if carry else "")
        if carry:
            self.leave_work(target)
        foreign = Foreign(target.head(), self.oracle.files_of(target.folder))
        self.repo.wt("enter --carry" if carry else "enter", name, cwd=target.folder)
        if carry and self.chance(0.5):
            self.commit_all(target)
        self.tidy_main()
        line = Line(name, self.repo.folder(name), target, foreign)
        line.base = line.head()
        self.worktrees.append(line)
        if not carry and self.chance(0.1):
            self.rewrite_base(line)
        if self.chance(0.9):
            self.commit(line)

    def sync(self, line):
        tip = line.target.head()
        old = line.foreign
        if not (start := self.start_with(old.start, old.taken, tip)):
            return
        files = self.oracle.files_of(line.folder)
        whole = expected = self.oracle.merge(old.start, files, start)
        if old.start == old.taken and not line.target.edits():
            assert self.run(f"merge {line.name} --dry-run")["ok"] == bool(whole)
        rebases = start == tip and self.chance(0.35)
        if rebases and (foot := self.oracle.foot_of_line(old.start, files)):
            expected = self.oracle.rebase(foot, start, files)
        head = line.head()
        before = state(self.repo)
        reply = self.run(f"sync {line.name} {'--rebase' if rebases else ''}")
        assert reply["ok"] == bool(expected)
        if expected:
            assert line.git("rev-parse", "HEAD^{tree}") == self.oracle.tree(expected)
            assert self.oracle.tree(self.oracle.files_of(line.folder)) == self.oracle.tree(expected)
        elif whole:
            assert state(self.repo) == before
            return
        if self.stands_after_undoing(reply, before):
            if not expected:
                self.resolve(line)
            self.has_taken_in(line, head, Foreign(tip, start))

    def land_and_go_on(self, line):
        if len(self.worktrees) > 1 and self.chance(0.7):
            self.land(line)
        elif line.target is self.main:
            self.land(line, keep=True)

    def land(self, line, keep=False):
        target = line.target
        if target is self.main and self.chance(0.4):
            self.leave_work(target)
        style = self.random.choice(STYLES)
        tip = target.head()
        files = self.oracle.files_of(line.folder)
        expected = self.expected_landing(line, files, style)
        edits = target.edits()
        if expected and overlap(self.oracle.changed_paths(tip, expected), edits):
            expected = None
        before = state(self.repo)
        reply = self.run(f"merge {line.name} {style} {'--keep' if keep else ''}")
        assert reply["ok"] == bool(expected)
        if not expected:
            assert reply["error"]["code"] == "conflict"
            assert state(self.repo) == before
        else:
            assert target.git("rev-parse", "HEAD^{tree}") == self.oracle.tree(expected)
            assert target.edits() == edits
            assert style == "--no-rebase" or not target.git("rev-list", "--merges", f"{tip}..")
            has_changes = self.oracle.changed_paths(line.foreign.start, files)
            assert keep or not has_changes or not line.folder.exists()
            left_no_trace = not reply["operation"] and files == line.base
            if left_no_trace or self.stands_after_undoing(reply, before):
                self.has_landed(line, keep, has_changes)
        self.tidy_main()

    def expected_landing(self, line, files, style):
        tip = line.target.head()
        if style == "--rebase" and (foot := self.oracle.foot_of_line(line.foreign.start, files)):
            return self.oracle.rebase(foot, tip, files)
        return self.oracle.merge(line.foreign.start, tip, files)

    def apply(self, line):
        if line.target is not self.main:
            return
        self.leave_work(self.main)
        self.main.git("add", "-A")  # like git, it follows no rename to an untracked file
        self.editor.change_line(self.main.folder)
        ours, theirs = (self.oracle.files_of(each.folder) for each in (self.main, line))
        expected = self.oracle.merge(line.foreign.start, ours, theirs)
        before = state(self.repo)
        reply = self.run(f"apply {line.name}")
        assert reply["ok"] == bool(expected)
        if expected:
            applied = self.oracle.files_of(self.main.folder)
            assert self.oracle.tree(applied) == self.oracle.tree(expected)
            assert state(self.repo) | {"repo: files": before["repo: files"]} == before
            self.stands_after_undoing(reply, before)
        else:
            assert state(self.repo) == before
        self.tidy_main()

    def stands_after_undoing(self, reply, before):
        """Leaves an operation alone, or undoes it, or undoes and redoes it."""
        after = state(self.repo)
        if not reply["operation"]:
            assert after == before
        if not reply["operation"] or self.chance(0.6):
            return True
        undone = self.run(f"undo {reply['operation']}")
        assert undone["ok"] and state(self.repo) == before
        if self.chance(0.35):
            return False
        assert self.run(f"undo {undone['operation']}")["ok"] and state(self.repo) == after
        return True

    # The test's own bookkeeping

    def start_with(self, start, old, new):
        """The start, once the target's version `old` gives way to `new`. None if that conflicts."""
        merged = new if start == old else self.oracle.merge(old, start, new)
        return new if merged and self.oracle.tree(merged) == self.oracle.tree(new) else merged

    def has_taken_in(self, line, old_head, foreign):
        line.earlier.append((old_head, line.foreign))
        line.foreign = foreign
        line.rewritable = 0

    def has_landed(self, line, keep, has_changes):
        for each in (line, line.target):
            each.rewritable = 0
            each.earlier.clear()
        if keep and has_changes:
            taken, start = line.foreign
            landed = None if taken == start else self.oracle.merge(start, line.head(), taken)
            line.foreign = Foreign(landed or line.head(), line.head())
        if keep:
            return
        self.worktrees.remove(line)
        for other in self.worktrees:
            if other.target is line and not line.folder.exists():
                other.target = line.target

    def tidy_main(self):
        self.main.git("reset", "-q", "--hard")
        self.main.git("clean", "-qfd")

    def run(self, command):
        self.say(command)
        reply = self.repo.attempt(command)
        print("   ", reply.get("error") or "ok")
        return reply

    def chance(self, share):
        return self.random.random() < share

    def say(self, *words):
        """Prints a step, and sets git's clock, so that a seed always gives the same commits."""
        self.steps += 1
        print(self.steps, *words)
        for role in ("AUTHOR", "COMMITTER"):
            self.monkeypatch.setenv(f"GIT_{role}_DATE", f"{FIRST_DATE + self.steps} +0000")


def overlap(paths, others):
    """Whether any two are the same, or one is a folder of the other."""
    pairs = [(f"{path}/", f"{other}/") for path in paths for other in others]
    return any(one.startswith(other) or other.startswith(one) for one, other in pairs)


@pytest.mark.parametrize("seed", range(4))
def test_some_histories(repo, seed, monkeypatch):
    History(repo, seed, monkeypatch).play()


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + HISTORIES))
def test_many_histories(repo, seed, monkeypatch):
    History(repo, seed, monkeypatch).play()
