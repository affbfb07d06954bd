"""What a worktree may be called."""

from __future__ import annotations

import re
import unicodedata

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.files import token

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
    for pattern, reason in _REF_RULES:
        if match := re.search(pattern, name):
            return reason.format(match[0])
    return None


def check(name: str, what: str = "name") -> None:
    problem = ref_problem(name)
    if what == "branch" and name.startswith("refs/"):
        problem = "git would take it for a full ref name"
    if not problem and what != "branch":
        if len(name) > _MOST_CHARACTERS:
            problem = f"it is longer than {_MOST_CHARACTERS} characters"
        elif max(len(name.encode()), len(key(name).encode())) > _MOST_BYTES:
            problem = f"it is longer than {_MOST_BYTES} bytes"
    if problem:
        raise AgentwtError("bad-name", f"'{name}' is not a valid {what}: {problem}")


def generate(stem: str = "agent", digits: int = 7) -> str:
    return f"{stem}-{token(digits)}"


def folder(name: str) -> str:
    return name.replace("/", "+")


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Equal for texts that some file system takes for the same."""
    return composed(text.casefold())


def key(name: str) -> str:
    return folded(folder(name))
