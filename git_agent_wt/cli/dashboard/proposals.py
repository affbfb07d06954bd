"""What the dashboard's keys do. Each change is a command line of ours, shown before it is run.

A command runs in a process of its own. So it prints nothing over the screen, and finishes even if
the dashboard is closed.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, NamedTuple

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import CD_FILE_VARIABLE
from git_agent_wt.git.calls import clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.wording import our_command

_REFUSED = 3
_LAST_BYTES = 64_000


class ProposedCommand(NamedTuple):
    """What would happen, and the command that does it. With no words, it cannot be done."""

    preview: str
    words: tuple[str, ...] = ()
    input: str = ""
    sums_up: str = "{}"
    """What to say once it has succeeded. The braces stand for its stdout."""

    @property
    def command_line(self) -> str:
        return our_command(*self.words)


class Said(NamedTuple):
    """A command's exit status, and the end of all that it wrote."""

    status: int
    output: str
    summary: str
    """Its result on one line, without its progress."""


class Proposer:
    """Makes proposals and carries them out. All its methods take time."""

    def __init__(self, repo: Repo, shell_file: str | None) -> None:
        self._repo = repo
        self._environment = clean_environment()
        if shell_file:  # so that merging the worktree that the shell is in takes it out of there
            self._environment[CD_FILE_VARIABLE] = shell_file

    def merge(self, name: str) -> ProposedCommand:
        """Lands it, in the usual style. `land` is not tried first: that would take a whole test."""
        if self._repo.landing_verb == "land":
            preview = (
                f"Tests {name} on top of its target: {self._repo.config.test}\n"
                "If that passes, it lands and goes to the trash."
            )
            return ProposedCommand(preview, ("land", name))
        proposal = self._tried("merge", name)
        if not proposal.words:
            return proposal
        return proposal._replace(preview=f"{proposal.preview}\nThen it goes to the trash.")

    def remove(self, name: str) -> ProposedCommand:
        """If it holds work, the proposal shows that, and is to drop it."""
        trial = self._run(("rm", name, "--dry-run"))
        if trial.status == _REFUSED and not self._run(("rm", name, "-f", "--dry-run")).status:
            at_risk = [line for line in trial.output.split("\n") if line.startswith("  ")]
            preview = [f"{name} holds work found nowhere else:", *at_risk]
            preview.append("It goes to the trash, and u brings it back.")
            return ProposedCommand("\n".join(preview), ("rm", name, "-f"))
        return ProposedCommand(trial.output, () if trial.status else ("rm", name))

    def rewind(self, name: str, snapshot: str | None) -> ProposedCommand:
        """With no snapshot, `rewind` chooses one."""
        return self._tried("rewind", name if snapshot is None else f"{name}:{snapshot}")

    def undo(self) -> ProposedCommand:
        """The proposal names the operation, so that one which comes meanwhile is not undone instead."""
        trial = self._run(("undo", "--dry-run", "--json"), place=self._repo.home)
        if trial.status:
            return self._tried("undo", place=self._repo.home)._replace(words=())
        return self._tried("undo", json.loads(trial.summary)["undone"]["id"])

    def stop(self, name: str) -> ProposedCommand:
        """Ends its run."""
        return ProposedCommand(
            f"Ends the run in {name}, and all that it started. Its changes stay.", ("stop", name)
        )

    def test(self, name: str, command: str) -> ProposedCommand:
        """The output goes to its log."""
        return ProposedCommand(
            f"Runs in {name}: {command}",
            ("compare", name, f"--test={command}"),
            sums_up="the test has run; the log has its output",
        )

    def ask(self, name: str | None, prompt: str) -> ProposedCommand:
        """A follow-up in that worktree, or with no name a new one."""
        where = f"in {name}" if name else "in a new worktree"
        naming = (f"--name={name}",) if name else ()
        return ProposedCommand(
            f"Asks an agent {where}:\n{prompt}",
            ("ask", "--detach", *naming, "-"),
            prompt,
            "an agent is at work in {}",
        )

    def carry_out(self, proposal: ProposedCommand) -> Said:
        """Runs the proposal's command."""
        said = self._run(proposal.words, proposal.input)
        return said._replace(summary=proposal.sums_up.format(said.summary))

    def _tried(self, *words: str, place: Path | None = None) -> ProposedCommand:
        trial = self._run((*words, "--dry-run"), place=place)
        return ProposedCommand(trial.output, () if trial.status else words)

    def _run(self, words: tuple[str, ...], typed: str = "", place: Path | None = None) -> Said:
        callers = self._repo.cwd if self._repo.cwd.is_dir() else self._repo.home
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            with SPAWNING:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "git_agent_wt", *words],
                    cwd=place or callers,
                    env=self._environment,
                    stdin=subprocess.PIPE,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            process.communicate(os.fsencode(typed))
            result, remarks = _end_of(stdout), _end_of(stderr)
        return Said(process.returncode, f"{result}\n{remarks}".strip(), result.replace("\n", "; "))


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_BYTES))
    return text.program_output(file.read().decode(errors="replace")).strip()
