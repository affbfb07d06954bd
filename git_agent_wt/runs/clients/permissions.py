"""The test that judges an agent's work, in the form in which a client can allow it.

Clients split a command line at `&&`, `;` and the like, and look each part up in their rules. No
rule covers a loop, a redirection or a substitution, so such a test is allowed as a script.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import shell

# A comma or a parenthesis would end a client's rule, even in quotes.
_PLAIN_PART = r"""(?:[\w@%+=:./*!\[\] -]|'[^'\n,()]*'|"[^"\n,()$`\\]*")++"""
_PLAIN_TEST = re.compile(rf"{_PLAIN_PART}(?:(?:&&|\|\|?|;){_PLAIN_PART})*")
_SHELL_SYNTAX = ("", "!", ".", "source", "eval", "exec", "export", "if", "for", "while", "until")


class AllowedTest(NamedTuple):
    """A test as the agent is to type it, and the simple commands that it is made of."""

    command: str
    first_parts: Sequence[str]
    """These are allowed as they are written."""
    last_part: str
    """This is allowed with any further arguments."""


def allowed_test(worktree: Worktree, test: str) -> AllowedTest:
    """The test itself if it is a plain list of commands, or else a script that holds it."""
    if parts := parts_of(test):
        return AllowedTest(test.strip(), parts[:-1], parts[-1])
    script = worktree.admin / "agentwt" / "test.sh"
    files.write_atomically(script, f"{test}\n")
    command = shell("sh", script)
    return AllowedTest(command, (), command)


def parts_of(test: str) -> list[str]:
    """The simple commands in a plain list of them. Empty for any other shell code."""
    if not _PLAIN_TEST.fullmatch(test.strip()):
        return []
    parts = [part.strip() for part in re.findall(_PLAIN_PART, test.strip())]
    return [] if any(part.partition(" ")[0] in _SHELL_SYNTAX for part in parts) else parts
