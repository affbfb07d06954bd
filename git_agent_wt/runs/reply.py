"""An agent's last reply: how it is asked to end, and what its tags say about the work."""

from __future__ import annotations

import re
from typing import NamedTuple

from git_agent_wt.git import commits
from git_agent_wt.wording import last_question

_FINISHED = (
    "If the work is finished, give a commit message, between a line <commit-message> and a line "
    "</commit-message>: a short imperative subject, an empty line, and a body that says why. It "
    "describes all of your work here as it then stands, that of earlier turns too, and does not "
    "quote or mention this conversation. You need not commit."
)
_MENDED = "If you have mended it, give a line <done/>."
_NEEDS_YOU = (
    "If you need an answer, or cannot finish honestly, give your question or the reason between "
    "<needs-you> and </needs-you>. A person will read it. That is a good way to end, and better "
    "than a guess, a weakened test or half of the work."
)
_MESSAGE_TAG = re.compile(
    r"^(?P<fence>```\w*\n)?[ \t]*<commit-message>"
    r"(?P<text>(?:(?!<commit-message>).)*?)"
    r"</commit-message>(?(fence)\s*```)",
    re.MULTILINE | re.DOTALL,
)
_DONE_TAG = re.compile(r"(?<!`)<done ?/>")
# In doubt the work waits, so this one counts anywhere but in a code span, and even if left open.
_NEEDS_YOU_TAG = re.compile(r"(?<!`)<needs-you>(?P<text>.*?)(?:</needs-you>|\Z)", re.DOTALL)
_LONGEST_REASON = 400


class Reply(NamedTuple):
    """A reply, taken apart."""

    answer: str
    """All of it but the commit message and the tags."""
    message: str | None = None
    """The commit message."""
    says_finished: bool = False
    needs_you: str | None = None
    """The agent's question, or why it cannot finish. This outweighs `says_finished`."""

    @property
    def has_a_tag(self) -> bool:
        """Whether the agent has said either way how its work stands."""
        return self.says_finished or self.needs_you is not None


def instructions(is_repair: bool) -> str:
    """The part of a prompt that offers the two ways to end."""
    return "\n".join(
        [
            "Leave no scratch files behind. End your last reply in one of two ways.",
            f"- {_MENDED if is_repair else _FINISHED}",
            f"- {_NEEDS_YOU}",
            "" if is_repair else "If you were only asked a question, just answer it.",
        ]
    ).strip()


def parse(text: str, is_repair: bool = False) -> Reply:
    """Reads the tags. `<done/>` counts only after a repair, whose work has its message already."""
    message = None
    says_finished = False
    if blocks := list(_MESSAGE_TAG.finditer(text)):
        last = blocks[-1]
        message = commits.as_message(last["text"])
        says_finished = True
        text = text[: last.start()].rstrip() + text[last.end() :].rstrip()
    if is_repair and _DONE_TAG.search(text):
        says_finished = True
        text = _DONE_TAG.sub("", text).rstrip()
    return with_needs_you(Reply(text, message, says_finished))


def with_needs_you(said: Reply) -> Reply:
    """Reads `<needs-you>`, the one tag that any agent may use."""
    if not (needs := _NEEDS_YOU_TAG.findall(said.answer)):
        return said
    return said._replace(answer=_NEEDS_YOU_TAG.sub(r"\g<text>", said.answer), needs_you=needs[-1])


def why_unfinished(said: Reply, was_asked: bool) -> str | None:
    """The line for `list`, unless the work is finished. An agent that was not asked need not say."""
    if said.needs_you is not None:
        words = one_line(said.needs_you) or last_question(said.answer)
        return f"its agent {'asks' if '?' in words else 'needs you'}: {words or 'see its log'}"
    if said.says_finished or not was_asked:
        return None
    words = last_question(said.answer)
    if "?" in words:
        return f"its agent asks: {words}"
    return ": ".join(filter(None, ("its agent did not say that it had finished", words)))


def one_line(text: str) -> str:
    """The start of a text, as a row of `list` can show it."""
    line = " ".join(text[: 8 * _LONGEST_REASON].split())
    return line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON]}…"
