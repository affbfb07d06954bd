"""What plain git makes of a merge or a rebase, in a copy that only borrows the objects."""

import os
import subprocess

from tests.scratch import picture


def attempt(folder, *args):
    """Runs plain git. Returns its output, or None if it fails."""
    done = subprocess.run(["git", "-C", folder, *args], capture_output=True)
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def git(folder, *args):
    """Runs plain git, which must succeed."""
    done = subprocess.run(["git", "-C", folder, *args], capture_output=True)
    assert not done.returncode, done
    return os.fsdecode(done.stdout).rstrip("\n")


def state(repo):
    """Every ref but the tool's own, and each checkout's files, index and paused merge."""
    refs = git(repo.path, "for-each-ref").splitlines()
    found = {"refs": [row for row in refs if "\trefs/agentwt/" not in row]}
    for folder in (repo.path, *repo.path.glob(".agentwt/[!.]*")):
        found[f"{folder.name}: files"] = picture(folder)
        found[f"{folder.name}: index"] = git(folder, "ls-files", "--stage", "-v").splitlines()
        asked = ("HEAD", "MERGE_HEAD", "--symbolic-full-name", "HEAD")
        merging = attempt(folder, "rev-parse", *asked)
        found[f"{folder.name}: HEAD"] = merging or git(folder, "rev-parse", "HEAD", *asked[2:])
    return found


class Oracle:
    """Its results are commits, or None for a conflict."""

    def __init__(self, repo):
        self.folder = repo.home / "oracle"
        git(repo.home, "init", "-q", "--template=", self.folder)
        (self.folder / ".git/objects/info/alternates").write_text(f"{repo.path}/.git/objects\n")

    def git(self, *args):
        return git(self.folder, *args)

    def tree(self, commit):
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def files_of(self, checkout):
        """A checkout's HEAD, or a commit on top of that with all its uncommitted work."""
        head = git(checkout, "rev-parse", "HEAD")
        if not git(checkout, "--no-optional-locks", "status", "--porcelain"):
            return head
        self.git("read-tree", "--empty")
        self.git(f"--work-tree={checkout}", "add", "-A", "--", ":/", ":(top,exclude).agentwt")
        return self._child(head, self.git("write-tree"))

    def merge(self, start, ours, theirs):
        """Merges the changes since `start`, whatever history the two sides have."""
        self._check_out(self._child(start, ours))
        if attempt(self.folder, "merge", "--no-edit", self._child(start, theirs)) is None:
            return None
        return self.git("rev-parse", "HEAD")

    def rebase(self, start, onto, head):
        self._check_out(head)
        if attempt(self.folder, "rebase", "--onto", onto, start) is None:
            self.git("rebase", "--quit")
            return None
        return self.git("rev-parse", "HEAD")

    def foot_of_line(self, start, head):
        """The commit with the start's files from which a line with no merge leads to `head`."""
        wanted = self.tree(start)
        foot = None
        for row in self.git("log", "--first-parent", "--format=%H %T %P", head).splitlines():
            commit, tree, *parents = row.split()
            if commit == start:
                return commit
            if len(parents) > 1:
                break
            if tree == wanted:
                foot = commit
        return foot

    def changed_paths(self, old, new):
        return self.git("diff-tree", "-r", "--name-only", "-z", old, new).split("\0")[:-1]

    def _child(self, parent, files):
        return self.git("commit-tree", "-m", "files", "-p", parent, f"{files}^{{tree}}")

    def _check_out(self, commit):
        self.git("checkout", "-qf", "--detach", commit)
        self.git("clean", "-qffdx")
