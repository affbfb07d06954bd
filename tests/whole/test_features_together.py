"""Random histories, each of which picks two or three features and plays short stories over them.

They hold that a way back restores a worktree's own changes, a landing changes only paths that the
agent changed, no commit of the user's leaves its branch, nothing private reaches the remote, and a
refusal changes nothing.

Each seed is one history, and a failure prints its steps. `make stress` runs STRESS_HISTORIES of
them from STRESS_FIRST_SEED on."""

import os
from random import Random

import pytest

from tests.landing.oracle import git
from tests.scratch import REMOTE, SUBMODULE
from tests.whole.ledger import OLD_FILES, Ledger, Tree, is_detached

FIRST_SEED = int(os.environ.get("STRESS_FIRST_SEED", 100))
HISTORIES = int(os.environ.get("STRESS_HISTORIES", 100))
FEATURES = ("sparse", "carry", "on", "stack", "fork", "plain", "submodule", "set-up", "reused name")
PROJECT = f"""
mkdir other; echo old | tee other/old {" ".join(OLD_FILES)}
git add -A; git commit -qm more; git config --global protocol.file.allow always
"""
SET_UP = 'echo >>"$HOME/set-ups"; wc -l <"$HOME/set-ups" | tee local.conf >a.txt'
CARRY = "echo private >mine.txt; echo private >b.txt"


class History(Ledger):
    def __init__(self, repo, seed):
        super().__init__(repo, Random(seed))
        self.features = self.random.sample(FEATURES, self.random.choice([2, 3, 3]))
        self.namesake = None
        print(f"seed {seed}: {', '.join(self.features)}")

    def play(self):
        self.set_the_scene()
        self.kill_share = self.random.choice([0, 0.5])
        stories = [self.go_back, self.leave_and_return, self.lose_the_folder, self.think_again]
        if "stack" in self.features:
            stories += [self.end_the_parent] * 2
        first, second = self.random.sample(stories, 2)
        tree = self.live()[-1]
        first(tree)
        if "fork" in self.features:
            self.fork(self.random.choice([each for each in self.live() if each.marks] or [tree]))
        second(self.random.choice([self.live()[-1], *self.live()]))
        self.finish()

    # The scene

    def set_the_scene(self):
        self.repo.sh(PROJECT + (SUBMODULE if "submodule" in self.features else "") + REMOTE)
        if "set-up" in self.features:
            self.repo.git("config", "agentwt.setup", SET_UP)
            # A known limit: what these write for set-up counts as work until they have noted it.
            self.never_killed = ("restore", "undo", "rewind")
        if "carry" in self.features:
            self.shell(CARRY)
        kinds = [each for each in self.features if each in ("plain", "on", "carry")] or [""]
        if "reused name" in self.features:
            self.use_the_name_first()
        for name, kind in zip("abc", kinds, strict=False):
            self.work(self.create(name, kind))
        if "stack" in self.features:
            parent = self.random.choice(self.trees[-len(kinds) :])
            self.work(parent, "commit")
            base = parent.folder if parent.kind == "plain" else parent.name  # that name is a branch
            self.work(self.enter("child", f"--base {base} {self.sparse()}", parent=parent))

    def sparse(self):
        return "--sparse src" if "sparse" in self.features else ""

    def create(self, name, kind):
        if kind == "on":
            self.shell("git branch feat")
            self.user_commits("feat")
            return self.enter(name, f"--on feat {self.sparse()}", kind=kind, has_target=False)
        if kind != "plain":
            return self.enter(name, f"{'--carry' if kind else ''} {self.sparse()}")
        tree = Tree(name, self.repo.home / "plain" / name, name, kind)
        self.shell(f"git worktree add -q -b {name} {tree.folder}")
        if self.sparse():
            self.shell("git sparse-checkout set src", tree)
        self.trees.append(tree)
        return tree

    def use_the_name_first(self):
        """An earlier worktree was called `a`, and has landed, been removed or been renamed."""
        earlier = self.enter("a", "")
        self.work(earlier)
        self.random.choice([self.merge, self.remove, self.rename, self.rename])(earlier)
        if earlier.fate == "live":
            self.namesake = earlier

    # The stories

    def catch_up(self, tree):
        """The target moves on, and the worktree takes that in."""
        parent, _ = self.target(tree)
        if parent:
            self.work(parent, "commit")
        elif "submodule" in self.features:
            self.user_bumps_submodule()
        else:
            self.user_commits()
        self.sync(tree)

    def go_back(self, tree):
        """A rewind across a sync, in either direction, or out of a wreck."""
        start = git(tree.folder, "rev-parse", "HEAD")
        mark = self.snapshot(tree)
        self.catch_up(tree)
        self.work(tree)
        if self.chance(0.5):
            mark = self.snapshot(tree)
            if not tree.shares_branch:
                self.shell(f"git reset -q --hard {start}; git clean -fdq", tree)
        self.rewind(tree, mark)

    def leave_and_return(self, tree):
        """The world moves on while it is in the trash."""
        mark = self.snapshot(tree)
        self.work(tree)
        view = self.view(tree.folder)
        parent, _ = self.target(tree)
        self.remove(tree)
        if tree.kind == "on":
            self.user_commits("feat")
            tree.shares_branch = True
        if self.namesake in self.live():
            self.remove(self.namesake)
        if parent and self.chance(0.5):
            self.end(parent)
        if "reused name" in self.features and tree.kind != "plain" and self.chance(0.5):
            self.return_to_a_taken_name(tree, view)
        elif not (self.chance(0.5) and self.rewind(tree, mark)):
            self.restore(tree, view)

    def return_to_a_taken_name(self, tree, view):
        self.work(self.enter(tree.name, ""))
        assert not self.call(f"restore {tree.name}", may_refuse=True)
        entries = self.call("trash")["entries"]
        entry = next(each["id"] for each in entries if each["name"] == tree.name)
        tree.take_name(f"restored-{next(self.numbers)}")
        self.restore(tree, view, f"{entry} --as {tree.name}")

    def lose_the_folder(self, tree):
        """It is rebuilt from its timeline, after a sync that stands or was undone."""
        self.work(tree, "leave")
        self.snapshot(tree)
        if self.chance(0.5):
            self.catch_up(tree)
        else:
            self.user_commits()
            self.take_back(self.sync, tree)
        view = self.view(tree.folder)
        self.shell(self.random.choice(["rm -rf", "git worktree remove -f -f"]) + f" {tree.folder}")
        self.restore(tree, view)

    def think_again(self, tree):
        """A command is undone. What had landed before it stays."""
        if self.chance(0.4):
            earlier = self.enter(f"earlier-{next(self.numbers)}", "")
            self.work(earlier)
            self.merge(earlier)
            if self.chance(0.3):
                self.undo_an_empty_merge()
        self.work(tree, "leave")
        commands = [self.merge, self.merge, self.remove_with_others]
        if tree.marks:
            commands.append(self.rewind_to_earlier)
        if tree.kind != "plain":
            commands.append(self.rename)
        self.take_back(self.random.choice(commands), tree)

    def remove_with_others(self, tree):
        self.remove(*self.random.sample(self.live(), min(2, len(self.live()))))

    def rewind_to_earlier(self, tree):
        self.rewind(tree, self.random.choice(tree.marks))

    def take_back(self, command, tree):
        views, state = self.views(), self.state()
        accounts = [(each, dict(vars(each))) for each in self.trees]
        command(tree)
        if self.state() == state:
            return
        if not (tree.kind == "on" and tree.fate != "live" and self.undo_with_the_branch_taken()):
            self.undo(views)
        for each, account in accounts:
            vars(each).update(account)
        if tree.kind == "on" and is_detached(tree):  # the user stood on its branch
            tree.shares_branch = True
        assert self.views() == views, "undo did not restore the worktrees"

    def undo_with_the_branch_taken(self):
        self.shell("git switch -q feat")
        undone = self.call("undo", may_refuse=True)
        self.shell("git switch -q main")
        return undone

    def undo_an_empty_merge(self):
        tip = git(self.repo.path, "rev-parse", "main")
        self.call("enter empty")
        self.call("merge empty")
        self.call("undo", may_refuse=True)
        assert git(self.repo.path, "rev-parse", "main") == tip, "undo took back an earlier merge"

    def end_the_parent(self, tree):
        """The worktree below it goes, and may come back."""
        parent, _ = self.target(tree)
        if not parent:
            return
        self.snapshot(tree)
        view = self.view(parent.folder)
        self.end(parent)
        if self.chance(0.4):
            self.catch_up(tree)
        elif parent.fate == "discarded" and self.chance(0.3):
            self.restore(parent, view)

    def end(self, parent):
        """It lands, is discarded, or gives up its name."""
        endings = [self.merge, self.remove, self.remove]
        if parent.kind != "plain":
            endings.append(self.rename)
        self.random.choice(endings)(parent)

    def fork(self, tree):
        mark = self.random.choice(tree.marks) if tree.marks else self.snapshot(tree)
        flags = f"--base {tree.name}:{mark.number} {self.random.choice(['', self.sparse()])}"
        fork = self.enter("fork", flags, parent=tree.parent, has_target=tree.has_target)
        fork.own = mark.own
        assert self.view(fork.folder).work == mark.view.work, "a fork lacks the snapshot's work"
        self.work(fork)

    def finish(self):
        """What a way back got wrong shows when the work is published and landed."""
        has_private = bool({"carry", "stack"} & set(self.features))
        if has_private or self.chance(0.3):
            self.push(self.live()[-1], may_refuse=has_private)
        for tree in self.random.sample(self.live(), len(self.live())):
            if tree is not self.namesake:
                self.merge(tree)


@pytest.mark.parametrize("seed", range(4))
def test_some_histories(repo, seed):
    History(repo, seed).play()


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + HISTORIES))
def test_many_histories(repo, seed):
    History(repo, seed).play()
