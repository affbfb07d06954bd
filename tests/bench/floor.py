"""The least that a command can take: its imports and its git calls, with none of our code.

`floor.py STEP...` works on the worktree `../floor`. What a step leaves is for `git worktree prune`.
"""

import gc
import os
import subprocess
import sys

gc.disable()

import click  # noqa: E402, F401
import filelock  # noqa: E402, F401
import sh  # noqa: E402

FOLDER, BRANCH, PIN = "../floor", "refs/heads/floor", "refs/floor"
STATUS = "status --porcelain=v2 -z --branch --untracked-files=all --ignored=matching"
NOTHING = open(os.devnull, "r+b")  # noqa: SIM115
GIT = sh.Command("git").bake(_in=NOTHING, _out=NOTHING, _tty_out=False, _err=NOTHING)
PORCELAIN = {"log", "status", "worktree"}


def git(*lines):
    """Starts each as the tool does: porcelain through sh, and plumbing through `subprocess`."""
    for words in map(str.split, lines):
        if PORCELAIN.intersection(words):
            GIT(*words)
        else:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), NOTHING)
            subprocess.run(["git", *words], check=True, **streams)


def register():
    git("rev-parse HEAD --symbolic-full-name HEAD --", "for-each-ref refs/heads")
    git(f"update-ref {BRANCH} HEAD", f"worktree add --quiet --no-checkout {FOLDER} floor")


def count():
    """A large checkout is spared this."""
    git("status --porcelain -z")


def claim():
    """Moves in `../spare`, which is a checkout with its index beside it."""
    git(f"-C {FOLDER} config --list -z", "version", "diff-tree -r HEAD^ HEAD -- .gitattributes")
    os.rename(f"{FOLDER}/.git", "../spare/.git")
    os.rename("../spare", FOLDER)
    os.rename("../spare.index", ".git/worktrees/floor/index")


def fill():
    git(f"-C {FOLDER} -c checkout.workers=0 read-tree -u --reset HEAD")


def command():
    git(STATUS, "ls-files -v -z")
    os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0)
    git(STATUS)


def remove():
    git(f"-C {FOLDER} {STATUS}", f"-C {FOLDER} ls-files -v -z")
    git(f"log --walk-reflogs {BRANCH}", "cat-file --batch-check", f"update-ref {PIN} {BRANCH}")
    os.rename(FOLDER, "../floor.trash")
    git(f"update-ref -d {BRANCH}")


git("config --list -z")
for step in sys.argv[1:]:
    globals()[step]()
os._exit(0)
