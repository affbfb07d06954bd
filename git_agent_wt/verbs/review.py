"""Reviewing a worktree's changes."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import DRY_RUN, NAME, OWNER, Verb, option
from git_agent_wt.verbs.running import DETACH


class ReviewRequest(Verb):
    """Open a worktree's diff in git's editor. What you type under a line is a comment on that line,
    and what you type at the top is about the whole. On saving, the comments go to its agent as one
    follow-up. With none, nothing is sent.

    The next review shows only what the worktree itself has changed since, not what a `sync` has
    brought. Lock files, generated and binary files are summarised. `--dry-run` prints the prompt.
    If there is neither a terminal nor an editor set, it needs `-c` or `--fetch`.

    A running agent gets the comments when its turn has ended, and a worktree with no conversation
    gets `agentwt.agent`. Comments are kept until a turn with them has succeeded, and the next
    review offers them again. That also holds if the editor fails. If you change the diff itself,
    it says where, keeps the comments and exits 2."""

    name: str | None = NAME
    comments: Sequence[str] = option(
        "-c --comment FILE:LINE:TEXT",
        "A comment, in place of the editor.",
        "`FILE::TEXT` is about a file, and `::TEXT` about the whole.",
        repeatable=True,
    )
    fetch: bool = option(
        "--fetch",
        "Add its pull request's comments and failed checks.",
        """Those are the unresolved comments, and the end of each log. The agent gets them as data. A
        comment by someone who cannot write to the repository reaches it only if you keep that in
        the editor, and save.""",
    )
    everything: bool = option("--all", "Also show what was reviewed before.")
    dry_run: bool = DRY_RUN
    detach: bool = DETACH
    owner: str | None = OWNER
