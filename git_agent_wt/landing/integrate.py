"""Builds the commit that a merge lands, under the user's identity, signing and hooks, without a checkout
of the target."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.landing import committing
from git_agent_wt.repo import files, git_hooks, own_changes, registry, staging, trees
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree


def merge_commit(worktree: Worktree, tree: str, parents: Sequence[str], message: str) -> str:
    """Runs the hooks that `git merge` would. Unlike a commit's, they cannot change the tree."""
    repo = worktree.repo
    if git_hooks.exists(repo, "pre-merge-commit") or git_hooks.exists(repo, "commit-msg"):
        with _stand_in(worktree, parents[0]) as (git, git_dir):
            git("read-tree", tree)
            (git_dir / "MERGE_HEAD").write_text(f"{parents[1]}\n")
            (git_dir / "MERGE_MSG").write_bytes(os.fsencode(f"{message}\n"))
            for name, *args in (["pre-merge-commit"], ["commit-msg", str(git_dir / "MERGE_MSG")]):
                if result := git_hooks.run(worktree, git, name, *args):
                    if result.status:
                        raise AgentwtError(
                            "commit-failed", f"the {name} hook said no\n{result.stderr}".strip()
                        )
                    repo.reporter.tell("output", result.stderr)
            message = files.read_line(git_dir / "MERGE_MSG") or message
    return _signed(repo, repo.git, tree, parents, message)


def squash(worktree: Worktree, span: own_changes.Span, message: str | None) -> str:
    """All the changes as one commit on the span's start. It is made in the worktree's own folder, so that
    hooks see those changes staged, beside files that match them. Pending work then goes on the branch too."""
    repo = worktree.repo
    message = message or _summary(worktree, span)
    staged_files = staging.staged(worktree.repo, worktree.folder, worktree.admin)
    with staged_files as (taken, staged), _stand_in(worktree, span.start) as (git, git_dir):
        shutil.copy2(staged.env["GIT_INDEX_FILE"], git_dir / "index")
        made = committing.git_commit(worktree, git, message)
    absorb(worktree, taken, trees.tree_of(repo.git, made))
    return made


def absorb(worktree: Worktree, taken: staging.Staged, tree: str) -> None:
    """Commits pending work that lands in another commit, so that it no longer counts as pending."""
    repo = worktree.repo
    if tree != trees.tree_of(repo.git, taken.head):
        made = repo.git.private_commit(tree, [taken.head], committing.default_message(worktree))
        worktree.git(
            "update-ref", "-m", "agentwt: merge", "HEAD", made, taken.head, uninterruptible=True
        )
    committing.catch_up_index(worktree, taken._replace(tree=tree))


def replay(repo: Repo, commits: Sequence[str], onto: str) -> str | None:
    """The commits again, on another base, as a rebase would make them. None if one does not apply."""
    for original in commits:
        fields = "%P%x00%an%x00%ae%x00%ad%x00%B"
        about = repo.git(
            "log", "-1", "--no-show-signature", "--date=raw", f"--format={fields}", original, "--"
        )
        parents, name, email, date, message = about.text.split("\0", 4)
        if len(parents.split()) != 1 or message.strip() == own_changes.CARRIED:
            return None
        if parents == onto:
            onto = original
            continue
        merged = trees.three_way(repo.git, parents, onto, original)
        if merged.conflicts:
            return None
        if merged.tree != trees.tree_of(repo.git, onto):
            author = repo.git.with_env(
                GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date
            )
            onto = _signed(repo, author, merged.tree, [onto], message)
    return onto


def _signed(repo: Repo, git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    flags = [word for parent in parents for word in ("-p", parent)] + ["-S"] * repo.config.is_on(
        "commit.gpgSign"
    )
    return git("commit-tree", *flags, tree, input=os.fsencode(message.rstrip("\n") + "\n")).text


def _summary(worktree: Worktree, span: own_changes.Span) -> str:
    repo = worktree.repo
    shown = ("log", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "-z", "--format=%B")
    messages = repo.git(*shown, *span.commits, "--").fields if span.commits else []
    messages = [message for message in messages if message.strip() != own_changes.CARRIED]
    if len(messages) == 1:
        return messages[0]
    subjects = [f"* {message.partition(chr(10))[0]}" for message in messages]
    return "\n".join([committing.default_message(worktree), "", *subjects])


@contextmanager
def _stand_in(worktree: Worktree, head: str) -> Iterator[tuple[Git, Path]]:
    """A throwaway admin folder for the worktree's files, with a HEAD and an index of its own."""
    repo = worktree.repo
    with files.scratch_folder() as scratch:
        git_dir = scratch.resolve()
        (git_dir / "commondir").write_bytes(os.fsencode(f"{repo.common}\n"))
        (git_dir / "HEAD").write_text(
            "ref: refs/heads/.invalid\n" if repo.reftable else f"{head}\n"
        )
        for name in ("config.worktree", "info"):
            if (worktree.admin / name).exists():
                files.copy_tree(worktree.admin / name, git_dir / name)
        registry.share_keys(repo, git_dir)
        git = Git.at(worktree.folder, git_dir, worktree.folder).with_index(git_dir / "index")
        if repo.reftable:
            (git_dir / "reftable").mkdir()
            git("update-ref", "--no-deref", "HEAD", head)
        yield git, git_dir
