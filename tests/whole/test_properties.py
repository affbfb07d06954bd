"""Whatever was in a worktree is still there, or comes back: from the trash, or from a snapshot."""

import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.forked import Forked
from tests.scratch import picture

EXAMPLES = int(os.environ.get("PROPERTY_EXAMPLES", 6))
NAMES = st.sampled_from(["a", "b"])
PATHS = st.sampled_from(["a.txt", "src/long.txt", "new", "dir/new", ".env", "build/out"])
IGNORED = {".env", "build/out"}
EDITS = [
    "echo {n} >>{path}",
    "rm -rf {path}",
    "chmod 700 {path}",
    "ln -sf /nowhere/{n} {path}",
    "mkdir {path}",
]
GIT = [
    *(
        "add -A",
        "add -f {path}",
        "add -N {path}",
        "commit -am {n}",
        "reset HEAD^",
        "reset --hard",
        "checkout --detach",
    ),
    *(
        "update-index --assume-unchanged {path}",
        "update-index --skip-worktree {path}",
        "merge main",
        "rebase main",
    ),
]
WRECKS = [
    "git reset -q --hard main",
    "git clean -fdq",
    "git stash -u",
    "rm -rf src dir",
    "git checkout -q .",
    "git commit -q --amend -am {n}",
]
STEPS = st.lists(
    st.tuples(st.sampled_from(EDITS * 2 + WRECKS + [f"git {each}" for each in GIT]), PATHS),
    min_size=1,
    max_size=6,
)


class Worktrees(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.repo = Forked.create(tempfile.mkdtemp(dir=os.environ["HOME"]))
        self.repo.git("config", "agentwt.idleDays", "0")
        self.snapshots = {}
        self.live, self.trashed, self.fresh, self.n = {}, {}, [], 0

    def script(self, steps):
        self.n += 1
        return (
            "set +e\n"
            + "".join(
                f"mkdir -p $(dirname {path}); {step.format(path=path, n=self.n)}\n"
                for step, path in steps
            )
            + ":"
        )

    def note(self, name):
        self.live[name] = self.repo.checkout(self.repo.folder(name))

    def note_removals(self, results):
        for result in results:
            if result["outcome"] == "removed":
                self.trashed[result["trash_id"]] = self.live.pop(result["name"])
                self.snapshots.pop(result["name"], None)

    @rule(name=NAMES, steps=STEPS)
    def work(self, name, steps):
        if name not in self.live:
            self.fresh.append(picture(self.repo.enter(name)))
        self.repo.sh(self.script(steps), cwd=self.repo.folder(name))
        self.note(name)

    @rule(name=NAMES, steps=STEPS, flag=st.sampled_from(["", "-f"]))
    def work_and_remove(self, name, steps, flag):
        self.work(name, steps)
        self.note_removals(self.repo.attempt(f"rm {name} {flag}")["results"])

    def snapshot_view(self, name):
        """What a snapshot promises: HEAD, the index, and the files that are not ignored."""
        folder = self.repo.folder(name)
        listing = "git ls-files -z -co --exclude-standard; git ls-tree -rz --name-only HEAD"
        paths = set(self.repo.sh(listing, cwd=folder).split("\0"))
        files = {
            path: state
            for path, state in picture(folder).items()
            if path in paths and state[1] is not None
        }
        git = "git ls-files --stage; git rev-parse HEAD --symbolic-full-name HEAD"
        return files, self.repo.sh(git, cwd=folder)

    @rule(name=NAMES, steps=STEPS, later=STEPS)
    def work_snapshot_and_go_on(self, name, steps, later):
        self.work(name, steps)
        number = self.repo.json(f"snapshot {name}")["snapshot"]
        self.snapshots.setdefault(name, {})[number] = self.snapshot_view(name)
        self.work(name, later)

    @rule(name=NAMES, verb=st.sampled_from(["sync", "sync --rebase", "commit -m work", "undo"]))
    def use_the_tool(self, name, verb):
        if name in self.live:
            self.repo.attempt(f"{verb} {name}")
            self.note(name)

    @rule()
    def rewind_to_every_snapshot(self):
        for name, views in self.snapshots.items():
            self.repo.sh("git rebase --quit || true", cwd=self.repo.folder(name))
            for number, (files, git) in views.items():
                before = self.snapshot_view(name)
                reply = self.repo.attempt(f"rewind {name}:{number}")
                if not reply["ok"]:  # only for an ignored file that stands in the way
                    assert "in the way" in reply["error"]["message"]
                    assert self.snapshot_view(name) == before
                    continue
                present, told = self.snapshot_view(name)
                on_disk = picture(self.repo.folder(name))
                assert ({path: on_disk.get(path) for path in files}, told) == (files, git)
                assert present.keys() <= files.keys() | IGNORED
            self.note(name)

    @rule(path=st.sampled_from(["a.txt", "new"]))
    def commit_on_main(self, path):
        self.n += 1
        self.repo.sh(f"commit {path} main{self.n}")

    @rule()
    def collect(self):
        self.note_removals(self.repo.json("gc")["results"])
        self.repo.sh("git reflog expire --expire=now refs/heads/main; git gc -q --prune=now")

    @rule()
    def restore_everything(self):
        for entry, (files, git) in self.trashed.items():
            if self.repo.attempt(f"restore {entry} --as r{entry}")["ok"]:
                self.note(f"r{entry}")
                restored, told = self.live[f"r{entry}"]
                assert (restored, told.split("refs/heads/")[0].split("HEAD\n")[0]) == (
                    files,
                    git.split("refs/heads/")[0].split("HEAD\n")[0],
                )
                self.repo.git("fsck", cwd=self.repo.folder(f"r{entry}"))
            else:
                assert files in self.fresh
        self.trashed = {}

    @invariant()
    def live_worktrees_are_as_they_were_left(self):
        for name, (files, _) in self.live.items():
            assert picture(self.repo.folder(name)) == files

    def teardown(self):
        if hasattr(self, "repo"):
            self.collect()
            self.rewind_to_every_snapshot()
            self.restore_everything()
            self.repo.settle()


@pytest.mark.parametrize(
    "examples", [2, pytest.param(EXAMPLES, marks=pytest.mark.stress)], ids=["sample", "long"]
)
def test_nothing_is_lost(examples):
    quick = {
        "deadline": None,
        "database": None,
        "derandomize": True,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        Worktrees, settings=settings(max_examples=examples, stateful_step_count=8, **quick)
    )
