"""Finds what must not enter a branch's history: our copies' secrets, dumps, and caches."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.trees import Difference
from git_agent_wt.state import known_caches, provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import env_files, files
from git_agent_wt.wording import some

_LARGEST_NEW_FILE = 10 << 20
_SHORTEST_SECRET = 8
_BLOBS_AT_ONCE = 200
_SECRET_KEY = re.compile(r"(?i)(TOKEN|SECRET|PASSWORD|PASSWD|KEY|(\b|_)(PASS|PWD|SALT|DSN))S?(_|$)")
_HARMLESS_KEY = re.compile(r"(?i)PUBLIC|PUBLISHABLE|_(PATH|FILE|DIR|URL|URI|ID|NAME|TTL|HEADER)$")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")


class Outgoing(NamedTuple):
    """What a landing or a push would publish."""

    files: Sequence[Difference]
    """Each version of a file that one of the commits writes."""
    messages: Iterable[str]
    """These are read only if there is a secret to look for."""
    known: str
    """The commit whose files are no news: the target's tip."""


def written_by(git: Git, commits: Sequence[str]) -> list[Difference]:
    """What each of the commits changes. A merge changes what none of its parents has."""
    found = []
    for commit in commits:
        first, *others = git.ids(f"{commit}^1", f"{commit}^2").values() or [trees.empty(git)]
        changes = trees.differences(git, first, commit)
        for parent in others:
            paths = {each.path for each in trees.differences(git, parent, commit)}
            changes = [each for each in changes if each.path in paths]
        found += changes
    return found


def leak(worktree: Worktree, outgoing: Outgoing) -> str | None:
    """Which secret would go out, and where, in words that do not give it away."""
    git = worktree.repo.git
    if not (secrets := dict(_secrets_of(worktree))):
        return None
    for place, content in _contents(worktree, outgoing):
        for secret in [each for each in secrets if os.fsencode(each) in content]:
            asking = ("grep", "-qF", "-f", "-", outgoing.known, "--")
            if git(*asking, input=line_joined([secret]), ok=(0, 1)).status:
                return f"it would publish a secret: {secrets[secret]}, in {place}"
            del secrets[secret]
    return None


def _secrets_of(worktree: Worktree) -> Iterator[tuple[str, str]]:
    """Each secret of the env files that it was given or can reach, with where that is from."""
    repo = worktree.repo
    given = provided.load(worktree.admin)
    source = repo.source or repo.home
    paths = {*given.copies, *given.fingerprints, *repo.config.link, *files.names_in(source)}
    for path in sorted(filter(env_files.is_one, paths)):
        folders = (
            [source, worktree.folder] if given.is_unchanged(worktree.folder, path) else [source]
        )
        for folder in folders:
            for key, value in env_files.read(folder / path).items():
                for secret in _secrets_in(key, value):
                    yield secret, f"{key} of {path}"


def _secrets_in(key: str, value: str) -> list[str]:
    """A value of several lines, such as a private key, is known by its longest."""
    found = _URL_PASSWORD.findall(value)
    if _SECRET_KEY.search(key) and not _HARMLESS_KEY.search(key):
        found.append(max(value.split("\n"), key=len))
    return [each for each in found if len(each) >= _SHORTEST_SECRET and not each.startswith("$")]


def _contents(worktree: Worktree, outgoing: Outgoing) -> Iterator[tuple[str, bytes]]:
    git = worktree.repo.git
    paths = {each.new_id: each.path for each in outgoing.files if _is_a_blob(each)}
    limit = worktree.repo.config.max_file_size
    readable = (oid for oid, found in git.objects(paths).items() if found.size <= limit)
    while batch := list(islice(readable, _BLOBS_AT_ONCE)):
        for oid, content in trees.blobs(git, batch).items():
            yield some([paths[oid]]), content
    for message in outgoing.messages:
        yield "a commit message", os.fsencode(message)


def bulk(worktree: Worktree, outgoing: Outgoing) -> str | None:
    """Which large new file or committed cache would go out, in words."""
    git, config = worktree.repo.git, worktree.repo.config
    written = [each for each in outgoing.files if _is_a_blob(each)]
    sizes = git.objects(each.new_id for each in written)
    limit = config.max_file_size if config.get("agentwt.maxFileSize") else _LARGEST_NEW_FILE
    for each in (each for each in written if sizes[each.new_id].size > limit):
        if _is_new(git, outgoing, each):
            megabytes = sizes[each.new_id].size / (1 << 20)
            return f"it adds a large file: {some([each.path])} ({megabytes:.1f} MB)"
    for cache in sorted(set(filter(None, (known_caches.by_name(each.path) for each in written)))):
        if not trees.id_at(git, outgoing.known, cache):
            return f"it has committed a cache: {some([cache])}/"
    return None


def _is_new(git: Git, outgoing: Outgoing, change: Difference) -> bool:
    """Whether the target has neither that path, nor the same content at one that it was moved from."""
    sources = [each.path for each in outgoing.files if each.old_id == change.new_id]
    had = [trees.id_at(git, outgoing.known, path) for path in sources]
    return change.new_id not in had and not trees.id_at(git, outgoing.known, change.path)


def _is_a_blob(change: Difference) -> bool:
    return change.new_mode not in (trees.ABSENT, trees.GITLINK)
