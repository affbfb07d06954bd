"""What a worktree may be called."""

from __future__ import annotations

import re
import unicodedata

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system.files import token

# The rules of git-check-ref-format(1), each with its reason, which git does not give.
_REF_RULES = (
    (r"\A\Z", "it is empty"),
    (r"\A-", "it starts with '-'"),
    (r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", "it contains a control character"),
    (r"[\ud800-\udfff]", "it is not valid UTF-8"),
    (r" ", "it contains a space"),
    (r"\.\.|@\{|//|[~^:?*\[\\]", "it contains '{}'"),
    (r"(\A|/)\.", "it, or a part of it, starts with '.'"),
    (r"\.lock(/|\Z)", "it, or a part of it, ends with '.lock'"),
    (r"\A/", "it starts with '/'"),
    (r"[/.]\Z", "it ends with '{}'"),
    (r"\A(@|HEAD)\Z", "git reserves it"),
)
_MOST_CHARACTERS = 64
_MOST_BYTES = 230  # a file name has 255, and the branch and the record add to it


def ref_problem(name: str) -> str | None:
    """Why `name` cannot be a branch's name, or None if it can."""
    for pattern, reason in _REF_RULES:
        if match := re.search(pattern, name):
            return reason.format(match[0])
    return None


def check(name: str, what: str = "name") -> None:
    """Raises unless the name is valid. `what` is its kind: all but a "branch" must be short."""
    if what != "branch":
        problem = ref_problem(name) or _length_problem(name)
    elif name.startswith("refs/"):
        problem = "git would take it for a full ref name"
    else:
        problem = ref_problem(name)
    if problem:
        raise AgentwtError("bad-name", f"'{name}' is not a valid {what}: {problem}")


def _length_problem(name: str) -> str | None:
    if len(name) > _MOST_CHARACTERS:
        return f"it is longer than {_MOST_CHARACTERS} characters"
    if max(len(name.encode()), len(key(name).encode())) > _MOST_BYTES:
        return f"it is longer than {_MOST_BYTES} bytes"
    return None


def generate(stem: str = "agent", digits: int = 7) -> str:
    """A random name, such as `agent-3f9c01b`."""
    return f"{stem}-{token(digits)}"


def after_branch(branch_name: str) -> str:
    """A worktree's name for work on that branch: the same, unless that is too long."""
    return generate(branch_name[:40]) if _length_problem(branch_name) else branch_name


def branch(prefix: str, name: str) -> str:
    """A worktree's default branch. Raises if the two, each valid, are not so together."""
    joined = prefix + name
    if problem := ref_problem(joined):
        message = f"'{joined}' is not a valid branch: {problem}"
        raise AgentwtError("bad-name", message, "choose another name, or agentwt.branchPrefix")
    return joined


def folder(name: str) -> str:
    """The name of the worktree's folder."""
    return name.replace("/", "+")


def composed(text: str) -> str:
    """The text with each accent joined to its letter (NFC)."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """A form that is equal for texts that some file system takes for the same."""
    return composed(text.casefold())


def key(name: str) -> str:
    """A form that is equal for names whose folders could collide."""
    return folded(folder(name))
