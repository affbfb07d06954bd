"""Git's blobs, as shrinking compares files with them and a restore reads them back."""

from __future__ import annotations

import hashlib

from git_agent_wt.repo import registry
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash.store import Entry

BLOCK_BYTES = 1 << 20
"""How much of a file is read at a time."""
_SHA1_DIGITS = 40
# Reading every blob would otherwise leave the whole pack mapped.
_LITTLE_MEMORY = (
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "core.deltaBaseCacheLimit=32m",
)


def git_for(repo: Repo, entry: Entry, submodule: str) -> Git:
    """Git for reading the objects of one of the entry's submodules, or else of the repository."""
    git = registry.module_git(entry.admin(repo) / submodule) if submodule else repo.git
    return git.with_config(*_LITTLE_MEMORY).with_env(GIT_NO_REPLACE_OBJECTS="1")


def hasher(oid: str, size: int) -> hashlib._Hash:
    """A hash that, fed a blob of this size, gives its id in the same format as `oid`."""
    header = b"blob %d\0" % size
    return hashlib.sha1(header) if len(oid) == _SHA1_DIGITS else hashlib.sha256(header)


def has_id(content: bytes, oid: str) -> bool:
    """Whether these bytes are the blob with that id."""
    digest = hasher(oid, len(content))
    digest.update(content)
    return digest.hexdigest() == oid
