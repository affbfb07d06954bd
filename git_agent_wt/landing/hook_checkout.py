"""Lets real git, with all the user's hooks, make a commit on a branch without moving that branch.

The hook checkout is a throwaway one whose HEAD is the branch, so hooks see what they would see in the
user's own. Git hands the finished commit to its signing program just before it would move the
branch. Ours keeps a copy and fails, which stops git there.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git
from git_agent_wt.history.edits import DETACHED, Place
from git_agent_wt.history.writer import ChangedMeanwhile
from git_agent_wt.state import git_hooks, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import shell
from git_agent_wt.workspace import checkout

_SIGNER = '#!/bin/sh\ncat >"${0%/*}/draft"\nexit 1\n'
_LIKE_A_MERGE = (
    "--no-ff",
    "--commit",
    "--no-squash",
    "--no-edit",
    "--no-autostash",
    "--no-verify-signatures",
)


class Onto(NamedTuple):
    """Where a commit is to go."""

    ref: str
    tip: str
    place: Place | None


class Draft(NamedTuple):
    """A commit as git and the hooks have made it, but for its identity and signature."""

    tree: str
    parents: list[str]
    message: str


def merge(worktree: Worktree, onto: Onto, other: str, message: str) -> Draft:
    """What `git merge` commits."""
    with _checkout(worktree, onto, onto.tip) as place:
        return _draft(worktree, onto, place, ["merge", *_LIKE_A_MERGE], message, other)


def commit(worktree: Worktree, onto: Onto, draft: Draft) -> Draft:
    """What `git commit` makes of a draft."""
    with _checkout(worktree, onto, draft.tree) as place:
        for other in draft.parents[1:]:
            (place.git_dir / "MERGE_HEAD").write_text(f"{other}\n")
            (place.git_dir / "MERGE_MODE").write_text("no-ff")
        return _draft(worktree, onto, place, ["commit"], draft.message)


def sweep(repo: Repo) -> None:
    """Deletes the hook checkouts of commands that were killed."""
    for name in files.names_in(repo.state / "rehearsals"):
        if lock := repo.try_lease(name):
            with lock:
                _delete(repo.state / "rehearsals" / name)


def _draft(
    worktree: Worktree, onto: Onto, place: Place, command: Sequence[str], message: str, *rest: str
) -> Draft:
    files.write_atomically(place.git_dir / "signer", _SIGNER, mode=0o755)
    files.write_atomically(place.git_dir / "message", message)
    git = git_hooks.with_users_hooks(worktree, Git.at(place.folder)).with_env(PWD=str(place.folder))
    git = git.with_config(
        "gpg.format=openpgp",
        f"gpg.program={place.git_dir}/signer",
        f"core.excludesFile={place.git_dir}/excludes",
        "rerere.enabled=false",
    )
    flags = ("--quiet", "--gpg-sign", f"--file={place.git_dir}/message")
    result = git(*command, *flags, *rest, ok=None)
    if git.ids("HEAD").get("HEAD") != onto.tip:
        raise ChangedMeanwhile(f"{onto.ref} has moved meanwhile", [onto.ref])
    said = (result.text + result.stderr).strip()
    draft = _parse(place.git_dir / "draft")
    if not draft or draft.parents[:1] != [onto.tip]:
        raise _refusal(worktree, onto, place, said)
    worktree.repo.reporter.tell("output", said.partition("error: gpg failed to sign")[0])
    return draft


def _refusal(worktree: Worktree, onto: Onto, place: Place, said: str) -> AgentwtError:
    """The hooks' words, without what only makes sense in the hook checkout."""
    said = said.replace(f"{place.folder}/", "").partition("Not committing merge; use")[0].strip()
    reason = f":\n{said}" if said else ": a commit hook said no"
    branch = onto.ref.removeprefix("refs/heads/")
    message = f"git could not commit the work of '{worktree.name}' on {branch}{reason}"
    return AgentwtError("commit-failed", message, *_offer_fixes(worktree, place))


def _offer_fixes(worktree: Worktree, place: Place) -> list[str]:
    """A hint with a patch of what the hooks rewrote, if that fits the worktree.

    A formatter mends the files and says no, expecting a second try. Its fixes would go with the
    hook checkout, and every try would fail.
    """
    patch = place.git("diff-files", "--patch", "--binary", "--ignore-submodules").raw
    applying = ("apply", "--whitespace=nowarn")
    if not patch or worktree.git(*applying, "--check", input=patch, ok=None).status:
        return []
    path = worktree.admin / "agentwt" / "hooks.patch"
    files.write_atomically(path, patch)
    command = shell("git", "-C", worktree.folder, *applying, path)
    return [f"take over what the hooks rewrote, and try again: {command}"]


def _parse(path: Path) -> Draft | None:
    if not path.exists():
        return None
    header, _, message = os.fsdecode(path.read_bytes()).partition("\n\n")
    fields = [line.partition(" ") for line in header.split("\n")]
    return Draft(fields[0][2], [value for key, _, value in fields if key == "parent"], message)


@contextmanager
def _checkout(worktree: Worktree, onto: Onto, tree: str) -> Iterator[Place]:
    """A throwaway checkout for hooks. Git does not list it, so it keeps nobody from switching to the branch."""
    repo = worktree.repo
    sweep(repo)
    name = files.token()
    place = Place(worktree.folder.with_name(f".rehearsal-{name}"), repo.state / "rehearsals" / name)
    with repo.lease(name):
        try:
            _make_git_dir(repo, place, onto)
            files.write_atomically(place.folder / ".git", f"gitdir: {place.git_dir}\n")
            with repo.reporter.progress("checking out for the hooks"):
                checkout.write_files(repo, place.git, tree)
            _link_ignored_files(repo, onto.place or Place.of(worktree), place)
            yield place
        finally:
            _delete(place.git_dir)


def _make_git_dir(repo: Repo, place: Place, onto: Onto) -> None:
    git_dir = place.git_dir
    files.write_atomically(git_dir / "folder", f"{place.folder}\n")
    files.write_atomically(git_dir / "commondir", f"{repo.common}\n")
    files.write_atomically(
        git_dir / "HEAD", "ref: refs/heads/.invalid\n" if repo.reftable else f"{onto.tip}\n"
    )
    if repo.reftable:
        (git_dir / "reftable").mkdir()
    for name in ("config.worktree", "info/sparse-checkout"):
        if onto.place and (onto.place.git_dir / name).exists():
            files.write_atomically(git_dir / name, (onto.place.git_dir / name).read_bytes())
    registry.share_keys(repo, git_dir)
    git = Git.at(repo.home, git_dir, repo.home)
    # In a batch, the branch is still behind the commit that this one goes on.
    if onto.ref == DETACHED or repo.git.ids(onto.ref).get(onto.ref) != onto.tip:
        git("update-ref", "--no-deref", "HEAD", onto.tip)
    else:
        git("symbolic-ref", "HEAD", onto.ref)


def _link_ignored_files(repo: Repo, source: Place, place: Place) -> None:
    """Hooks need what is installed in the user's checkout, such as `node_modules`."""
    flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    patterns = [_users_excludes(source)]
    for listed in source.git("ls-files", *flags).fields:
        path = listed.rstrip("/")
        link = place.folder / path
        is_free = not files.obstacle(place.folder, path) and not os.path.lexists(link)
        if is_free and link.parent.is_dir() and not files.is_within(link, source.folder / path):
            link.symlink_to(source.folder / path)
            # The rule `node_modules/` does not match a link, which a hook's `git add -A` would commit.
            patterns.append(registry.literal_pattern(path))
    files.write_atomically(place.git_dir / "excludes", "\n".join(patterns) + "\n")


def _users_excludes(source: Place) -> str:
    """The text of the user's `core.excludesFile`, which ours replaces."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    default = f"--default={config_home}/git/ignore"
    path = source.git("config", "--type=path", default, "core.excludesFile").text
    try:
        return os.fsdecode((source.folder / path).read_bytes())
    except OSError:
        return ""


def _delete(git_dir: Path) -> None:
    folder = Path(files.read_line(git_dir / "folder") or "")
    if folder.name == f".rehearsal-{git_dir.name}":
        files.delete_tree(folder)
    files.delete_tree(git_dir)
    files.remove_if_empty(git_dir.parent)
