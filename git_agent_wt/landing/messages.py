"""Where a commit message comes from when the user gives none: the agent, a command, or the files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import commits, trees
from git_agent_wt.git.calls import PRIVATE_EMAIL
from git_agent_wt.git.commits import Commit
from git_agent_wt.git.trees import Difference
from git_agent_wt.state.conversation import LastTurn
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import some
from git_agent_wt.workspace import supervisor

_MOST_BYTES = 1 << 16
_LONGEST_SUBJECT = 72
_NO_MESSAGE = "Committed by git agentwt, which was given no message."
_INTERIM = "An interim commit of git agentwt, which landing folds into the work."


def public_title(worktree: Worktree) -> str | None:
    """The worktree's title, if that is from a tracked file. Any other prompt is private."""
    record = worktree.record
    base = f"{record.base}^" if record.carried else record.base
    if record.title and record.backlog and trees.id_at(worktree.repo.git, base, record.backlog):
        return commits.as_message(record.title)
    return None


def naming_files(changes: Sequence[Difference]) -> str:
    """The message where nothing else is known of the work."""
    verb = "Update"
    if all(each.old_mode == trees.ABSENT for each in changes):
        verb = "Add"
    elif all(each.new_mode == trees.ABSENT for each in changes):
        verb = "Delete"
    paths = [each.path for each in changes]
    subjects = (
        [f"{verb} {some(paths, most)}" for most in (3, 2, 1)] if paths else ["Change no file"]
    )
    subject = next((each for each in subjects if len(each) <= _LONGEST_SUBJECT), subjects[-1])
    return f"{commits.as_message(subject)}\n\n{_NO_MESSAGE}"


def interim(message: str) -> str:
    """The message for a commit that the tool makes on the way, and that never lands as it is."""
    return f"{message}\n\n{_INTERIM}"


def is_interim(message: str) -> bool:
    """Whether the message is that of such a commit."""
    return _INTERIM in message


def is_made_up(worktree: Worktree, message: str) -> bool:
    """Whether the message says nothing of its own. A rebase or a squash leaves it out."""
    of_release_1 = (
        f"Work from worktree {worktree.name}",
        f"Fit worktree {worktree.name} to its target",
    )
    return _NO_MESSAGE in message or commits.subject_of(message) in of_release_1


def from_agent(worktree: Worktree, head: str) -> str | None:
    """The agent's message for the uncommitted work on `head`, unless a commit has it already."""
    last = worktree.last_turn
    if not last.message or not last.message_is_for_uncommitted:
        return None
    if head == last.message_head:
        return last.message
    since = f"{last.message_head}..{head}"
    listed = worktree.repo.git("rev-list", "--first-parent", "--end-of-options", since, ok=None)
    subjects = [each.subject for each in commits.read(worktree.repo.git, listed.lines)]
    is_used = commits.subject_of(last.message) in subjects
    return None if is_used or listed.status else last.message


def of_the_whole(worktree: Worktree, own: Sequence[Commit]) -> str | None:
    """The agent's message, if it is about these commits, and not about some that have landed."""
    last = worktree.last_turn
    return last.message if any(_is_described(each, last) for each in own) else None


def _is_described(commit: Commit, last: LastTurn) -> bool:
    return commit.id == last.message_head or commit.subject == commits.subject_of(
        last.message or ""
    )


def summary(worktree: Worktree, own: Sequence[Commit], uncommitted: str | None) -> str | None:
    """The message for one commit in place of these: the agent's, then the others, oldest first."""
    last = worktree.last_turn
    whole = last.message if uncommitted == last.message else None
    whole = whole or of_the_whole(worktree, own)
    replaced = [commits.subject_of(whole), *last.former_subjects] if whole else []
    written = [
        commit.message.replace(_INTERIM, "").strip()
        for commit in own
        if len(commit.parents) == 1
        and commit.author[1] != PRIVATE_EMAIL
        and commit.subject not in replaced
        and not is_made_up(worktree, commit.message)
    ]
    messages = dict.fromkeys(filter(None, (whole, *written, uncommitted)))
    return "\n\n".join(messages) or public_title(worktree)


def from_command(worktree: Worktree, head: str, tree: str) -> str | None:
    """What `agentwt.messageCommand` prints for that diff. If it fails, that is only a warning."""
    try:
        return _run_command(worktree, head, tree)
    except AgentwtError as error:
        warning = f"agentwt.messageCommand gave no message for '{worktree.name}': {error.message}"
        worktree.repo.reporter.tell("warning", warning)
        return None


def _run_command(worktree: Worktree, head: str, tree: str) -> str:
    repo = worktree.repo
    timeout = repo.config.message_timeout
    with tempfile.TemporaryFile() as diff, tempfile.TemporaryFile() as output:
        diff.write(repo.git("diff-tree", "--patch", "--find-renames", head, tree).raw)
        diff.seek(0)
        launch = supervisor.Launch(
            supervisor.in_shell(repo.config.message_command),
            stdin=diff.fileno(),
            stdout=output.fileno(),
            stderr=repo.reporter.descriptor,
            timeout=timeout,
        )
        repo.reporter.tell("note", f"{worktree.name}: running agentwt.messageCommand")
        ended = supervisor.supervise(worktree, launch)
        printed = os.fsdecode(os.pread(output.fileno(), _MOST_BYTES, 0))
    if ended.timed_out:
        why = f"it took longer than agentwt.messageTimeout ({timeout:g} seconds)"
        raise AgentwtError("timeout", why)
    if ended.status:
        raise AgentwtError("run-failed", f"it failed with exit status {ended.status}")
    if not (message := commits.as_message(printed)):
        raise AgentwtError("run-failed", "it printed nothing")
    return message
