"""A repository, its user and its agents, with the test's own account of who wrote what.

Each path is written once, by one author, so a path says whose work it is and nothing conflicts.
Every step holds the tool against that account and against plain git."""

import json
import signal
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tests.landing.oracle import attempt, git
from tests.scratch import BUMP, picture

CARRIED = {"mine.txt", "b.txt"}
SET_UP = {"local.conf", "a.txt"}
OLD_FILES = [f"src/old-{number}" for number in range(6)]
STEPS = {"merge": 80, "rm": 42, "sync": 76, "rewind": 88, "restore": 52, "rename": 38, "undo": 90}
"""About how many steps each command has at which it can be killed."""


class View(NamedTuple):
    """What a way back restores. It leaves out what set-up makes anew each time."""

    head: str
    status: list[str]
    work: dict[str, str]


class Mark(NamedTuple):
    """A snapshot, and what the worktree was then."""

    number: int
    view: View
    own: frozenset[str]


@dataclass(eq=False)
class Tree:
    """A worktree, live or gone."""

    name: str
    folder: Path
    branch: str
    kind: str = ""
    """`on` or `plain` for one whose branch outlives it."""
    parent: "Tree | None" = None
    has_target: bool = True
    own: frozenset[str] = frozenset()
    marks: list[Mark] = field(default_factory=list)
    fate: str = "live"
    """Else `discarded` or `landed`."""
    shares_branch: bool = False
    """Someone else has committed on its branch, so a way back may detach it, or refuse."""

    def take_name(self, name):
        self.name = name
        self.folder = self.folder.with_name(name)
        if not self.kind:
            self.branch = f"worktree-{name}"


class Ledger:
    def __init__(self, repo, random):
        self.repo = repo
        self.random = random
        self.numbers = count(1)
        self.trees = []
        self.old_files = list(OLD_FILES)
        self.written = {}
        """What an agent wrote at each path, or None where it deleted the file."""
        self.users_commits = {}
        self.users_paths_on_feat = set()
        self.published = set()
        self.has_pushed = False
        self.kill_share = 0
        self.never_killed = ()

    def chance(self, share):
        return self.random.random() < share

    # What plain git sees

    def live(self):
        return [tree for tree in self.trees if tree.fate == "live"]

    def folders(self):
        """Every checkout, but not the folder in which a killed rebuild was writing."""
        repo = self.repo
        ours = set(repo.path.glob(".agentwt/[!.]*")) - set(repo.path.glob(".agentwt/agentwt-*"))
        return [repo.path, *ours, *repo.home.glob("plain/*")]

    def state(self):
        """All that a refusal must leave as it is."""
        found = {"refs": git(self.repo.path, "for-each-ref", "refs/heads", "refs/remotes")}
        for folder in self.folders():
            found[folder.name] = picture(folder), status(folder)
        return found

    def view(self, folder):
        head, *rows = status(folder)
        rows = [row for row in rows if not row.startswith("#") and row.split()[-1] not in SET_UP]
        return View(head, rows, {path.name: path.read_text() for path in folder.glob("src/*-*")})

    def views(self):
        return {folder.name: self.view(folder) for folder in self.folders()}

    def work_on(self, branch):
        """The agents' paths that are on the branch as they wrote them."""
        listed = git(self.repo.path, "ls-tree", "-r", "--name-only", branch).split()
        asked = ("grep", "-l", "^agent", branch, "--", "src")
        edited = (attempt(self.repo.path, *asked) or "").replace(f"{branch}:", "").split()
        deleted = {path for path, text in self.written.items() if not text and path not in listed}
        return deleted.union(edited)

    def target(self, tree):
        """The live worktree below it, if any; and whether the tool has to be told the branch."""
        while tree.parent and tree.parent.fate != "live" and not tree.parent.kind:
            tree = tree.parent
        if not tree.parent:
            return None, not tree.has_target
        if tree.parent.fate != "live" or is_detached(tree.parent):
            return None, True
        return tree.parent, False

    # The user and the agents

    def shell(self, script, tree=None):
        print(f"{tree.name if tree else 'user'}$ {script}")
        self.repo.sh(script, cwd=tree and tree.folder)

    def user_commits(self, branch="main"):
        number = next(self.numbers)
        path = self.random.choice([f"other/user-{number}", f"src/user-{number}", "other/old"])
        if branch != "main":
            path = f"src/user-{number}"
            self.users_paths_on_feat.add(path)
        script = f"echo user {number} >{path}; git add {path}; git commit -qm user {path}"
        if branch != "main":
            script = f"git switch -q {branch}; {script}; git switch -q main"
        self.shell(script)
        self.users_commits[branch] = git(self.repo.path, "rev-parse", branch)

    def user_bumps_submodule(self):
        bump = BUMP.replace("newer", f"v{next(self.numbers)}").replace("-qam bump", "-qm bump lib")
        self.shell(bump.strip())
        self.users_commits["main"] = git(self.repo.path, "rev-parse", "main")

    def work(self, tree, how=None):
        """The agent adds, changes or deletes a file, and may stage or commit that."""
        number = next(self.numbers)
        path, text = f"src/new-{number}", f"agent {number}"
        if self.old_files and self.chance(0.3):
            path, text = self.old_files.pop(), self.random.choice([text, None])
        edit = f"echo {text} >{path}" if text else f"rm {path}"
        how = how or self.random.choice(["leave", "leave", "stage", "commit"])
        staging = "" if how == "leave" else f"; git add {path}"
        committing = f"; git commit -qm work-{number} {path}" if how == "commit" else ""
        self.shell(edit + staging + committing, tree)
        self.written[path] = text
        tree.own |= {path}

    # Calling the tool

    def call(self, line, may_refuse=False):
        """Returns the JSON reply, or None for a refusal, which must have changed nothing."""
        before = may_refuse and self.state()
        print("$ git agentwt", line)
        reply = json.loads(self.repo.wt(line, "--json", status=None).out)
        for branch, commit in self.users_commits.items():
            is_there = attempt(self.repo.path, "merge-base", "--is-ancestor", commit, branch)
            assert is_there is not None, f"a commit of the user's left {branch}"
        if reply["ok"]:
            return reply
        print("  refused:", reply["error"]["message"])
        assert may_refuse, f"refused without cause: {reply['error']}"
        assert self.state() == before, "a refusal changed something"
        return None

    def kill(self, line, worktrees=1):
        """Kills the command in its second half, where it writes, and lets the next one recover."""
        steps = STEPS[line.split()[0]] * worktrees
        step = self.random.randrange(steps // 2, steps)
        print(f"$ git agentwt {line}  # killed at step {step}")
        if self.repo.wt(line, status=None, kill_at=step).status != -signal.SIGKILL:
            print("  it had ended by then")
        self.call("list")

    def is_done_though_killed(self, line, leaving=()):
        """Sometimes runs the command, and kills it. If that leaves it half done, undoes it."""
        if not self.chance(self.kill_share) or line.split()[0] in self.never_killed:
            return False
        views, before = self.views(), self.state()
        self.kill(line, len(leaving) or 1)
        if self.state() == before:
            return False
        if not any(tree.folder.exists() for tree in leaving):
            return True
        self.call("undo")
        assert self.views() == views, "undo did not take back what a kill left half done"
        return False

    def run(self, line, leaving=(), may_refuse=False):
        """Calls the tool, perhaps after a first try that is killed. Returns whether it was done."""
        return self.is_done_though_killed(line, leaving) or bool(self.call(line, may_refuse))

    # The tool's commands, each with what it promises

    def enter(self, name, flags, **facts):
        made = self.call(f"enter {name} {flags}")["worktree"]
        self.trees.append(Tree(name, Path(made["path"]), made["branch"], **facts))
        return self.trees[-1]

    def snapshot(self, tree):
        number = self.call(f"snapshot {tree.name}")["snapshot"]
        tree.marks.append(Mark(number, self.view(tree.folder), tree.own))
        return tree.marks[-1]

    def sync(self, tree):
        parent, must_name = self.target(tree)
        line = f"sync {tree.name} {'--from main' if must_name else ''}"
        before = self.view(tree.folder)
        rebases = tree.kind != "on" and self.chance(0.4)  # it would rewrite the user's commits
        has_foreign_commits = must_name or bool(tree.parent and not parent)
        if not (rebases and self.run(f"{line} --rebase", may_refuse=has_foreign_commits)):
            self.run(line)
        tree.own -= self.work_on(parent.branch if parent else "main")
        after = self.view(tree.folder)
        for path in tree.own:
            name = Path(path).name
            assert after.work.get(name) == before.work.get(name), f"sync changed {path}"

    def rewind(self, tree, mark):
        line = f"rewind {tree.name}:{mark.number}"
        call = self.run if tree.folder.exists() else self.call
        if not call(line, may_refuse=tree.shares_branch):
            return False
        assert self.view(tree.folder) == mark.view, "rewind did not restore the worktree"
        assert tree.shares_branch or not is_detached(tree), "rewind left the branch"
        tree.own, tree.fate = mark.own, "live"
        return True

    def remove(self, *trees):
        if self.chance(0.2) and self.call(f"rm {trees[0].name}", may_refuse=True):
            self.call("undo")
        self.run(f"rm -f {' '.join(tree.name for tree in trees)}", leaving=trees)
        for tree in trees:
            tree.fate = "discarded"

    def restore(self, tree, view, words=None):
        self.run(f"restore {words or tree.name}")
        assert self.view(tree.folder) == view, "restore did not restore the worktree"
        tree.fate = "live"

    def undo(self, views):
        """`views` are from before the command that is undone."""
        if self.chance(self.kill_share) and "undo" not in self.never_killed:
            self.kill("undo")
            if self.views() == views:
                return
        self.call("undo")

    def rename(self, tree):
        view = self.view(tree.folder)
        name = f"renamed-{next(self.numbers)}"
        self.run(f"rename {tree.name} {name}")
        tree.take_name(name)
        assert self.view(tree.folder) == view, "rename changed the worktree"

    def merge(self, tree):
        parent, must_name = self.target(tree)
        branch = parent.branch if parent else "main"
        style = self.random.choice(["--no-rebase", "--rebase", "--squash"])
        line = f"merge {tree.name} {style} {'--into main' if must_name else ''}"
        old = git(self.repo.path, "rev-parse", branch)
        if self.has_pushed:  # what a kill leaves half done could not be undone
            self.call(line)
        else:
            self.run(line, leaving=[tree])
        changed = git(self.repo.path, "diff-tree", "-r", "--name-only", old, branch).split()
        allowed = tree.own | (self.users_paths_on_feat if must_name else set())
        assert set(changed) <= allowed, "a landing changed paths that the agent did not"
        assert tree.own <= self.work_on(branch), f"the agent's work is not on {branch}"
        assert not tree.folder.exists(), "it landed, and was not removed"
        tree.fate = "landed"
        if parent:
            parent.own |= set(changed)
            parent.shares_branch = bool(parent.kind)

    def push(self, tree, may_refuse):
        remote = self.repo.home / "origin"
        if attempt(remote, "rev-parse", "--verify", tree.branch):
            return  # it may be rejected, and then its commit stays
        if not self.call(f"push {tree.name}", may_refuse or is_detached(tree)):
            return
        self.has_pushed = True
        log = ("log", "--all", "--not", "main", "--format=", "--name-only", "--cc")
        arrived = set(git(remote, *log).split()) - self.published
        self.published |= arrived
        assert not arrived & self.private(), "private work reached the remote"
        assert tree.own <= self.work_on(f"origin/{tree.branch}"), "the agent's work was not pushed"

    def private(self):
        """What was carried or set up, and the work that only discarded worktrees have."""
        discarded = [tree for tree in self.trees if tree.fate == "discarded" and not tree.kind]
        wanted = [tree for tree in self.trees if tree not in discarded]
        rejected = {path for tree in discarded for path in tree.own}
        return CARRIED | SET_UP | rejected.difference(*(tree.own for tree in wanted))


def status(folder):
    asked = ("status", "--porcelain=v2", "--branch", "--no-renames", "-uall")
    return git(folder, "--no-optional-locks", *asked).splitlines()


def is_detached(tree):
    return attempt(tree.folder, "symbolic-ref", "-q", "HEAD") is None
