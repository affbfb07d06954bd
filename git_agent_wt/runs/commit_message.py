"""Asks an agent for the commit message of its work, and takes that out of its answer."""

from __future__ import annotations

import re
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import commits
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.state import last_turn, provided
from git_agent_wt.state.worktree import Worktree

_OPENING = "<commit-message>"
_CLOSING = "</commit-message>"
_REQUEST = (
    "If you change any files, end your last reply with a commit message, between a line "
    f"{_OPENING} and a line {_CLOSING}: a short imperative subject, an empty line, and a body that "
    "says why. It describes all of your work here as it then stands, that of earlier turns too, "
    "and does not quote or mention this conversation. You need not commit. "
    "If you change nothing, give none."
)
_BLOCK = re.compile(
    rf"^(?P<fence>```\w*\n)?[ \t]*{_OPENING}"
    rf"(?P<text>(?:(?!{_OPENING}).)*?)"
    rf"{_CLOSING}(?(fence)\s*```)",
    re.MULTILINE | re.DOTALL,
)


def request_after(prompt: str) -> str:
    """What follows a prompt. A client's own command, like `/review`, would take it as arguments."""
    return "" if re.match(r"/[\w:-]+(\s|$)", prompt) else f"\n\n{_REQUEST}\n"


def split(reply: str) -> tuple[str, str | None]:
    """The answer, and the message if there is one."""
    if not (blocks := list(_BLOCK.finditer(reply))):
        return reply, None
    last = blocks[-1]
    answer = reply[: last.start()].rstrip() + reply[last.end() :].rstrip()
    return answer, commits.as_message(last["text"])


def keep(worktree: Worktree, message: str) -> None:
    """Stores it in place of the earlier one, with the state of the work that it describes."""
    last = last_turn.read(worktree.admin)
    former = list(last.former_subjects)
    if last.message and last.message_is_for_uncommitted:
        former.append(commits.subject_of(last.message))
    with suppress(AgentwtError, OSError):  # the verdict says what is wrong with the worktree
        status = Reading(worktree.folder, worktree.admin, False).wait()
        status = provided.without_provided(status, worktree.folder, worktree.admin)
        is_merging = (worktree.admin / "MERGE_HEAD").exists()  # that has git's own message
        now = last._replace(
            message=message,
            message_head=status.head,
            message_is_for_uncommitted=bool(status.paths) and not is_merging,
            former_subjects=former,
        )
        last_turn.write(worktree.admin, now)
