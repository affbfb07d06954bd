"""`review`: starts the user's editor, and then the agent's turn."""

from __future__ import annotations

import os
import signal
import subprocess
from functools import partial
from pathlib import Path

from git_agent_wt.actions import review
from git_agent_wt.cli import running
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.relay import Relay
from git_agent_wt.verbs.review import ReviewRequest
from git_agent_wt.wording import test_lines


def do_review(out: Terminal, request: ReviewRequest) -> None:
    console = running.console_of(out)
    out.reply = {"comments": [], "prompt": None, "sent": False}
    with out.repo() as repo:
        editor = None if request.comments else _editor(out, repo)
        if not (editor or request.comments or request.fetch):
            message = "there is no terminal and no editor is set, so review needs -c or --fetch"
            raise AgentwtError("usage", message)
        result = review.review(repo, request, editor)
        name, tests = result.name, result.tests
        out.reply |= {"name": name, "tests": tests}
        out.reply |= {"comments": result.comments, "prompt": result.prompt}
        if tests.added or tests.removed:
            out.tell("note", f"{name} {test_lines(tests.added, tests.removed)}")
        if not result.prompt:
            out.tell("note", "no comments, so nothing was sent")
        elif not result.job:
            out.lines(result.prompt)
        else:
            out.tell("note", "sending the review to its agent")
            try:
                running.carry_out(out, result.job, console, request.detach)
            except AgentwtError:
                for hint in review.kept_hints(name, result.typed):
                    out.tell("hint", hint)
                raise
            out.reply["sent"] = True


def _editor(out: Terminal, repo: Repo) -> review.Editor | None:
    """Git's. Its fallback, vi, is of no use without a terminal."""
    is_set = any(map(os.environ.get, ("GIT_EDITOR", "VISUAL", "EDITOR")))
    if not (is_set or repo.config.get("core.editor") or (os.isatty(0) and os.isatty(2))):
        return None
    command = repo.git("var", "GIT_EDITOR", ok=None).text
    return partial(_edit, out, command) if command else None


def _edit(out: Terminal, command: str, path: Path) -> None:
    """As for git, the setting is shell code, and Ctrl-C is the editor's business."""
    words = ["/bin/sh", "-c", f'{command} "$@"', command, str(path)]
    output = None if os.isatty(1) and not out.json else 2
    with Relay() as relay:
        status = subprocess.run(words, stdout=output, env=clean_environment()).returncode
    if status or relay.ending not in (None, signal.SIGINT):
        message = f"the editor ended with exit status {status}, so nothing was sent"
        hint = "whatever you have saved is offered again by the next review"
        raise AgentwtError("cannot-start", message, hint)
