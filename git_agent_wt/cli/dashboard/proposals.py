"""What the dashboard's keys do. Each change is a command line of ours, shown before it is run.

A command runs in a process of its own. So it prints nothing over the screen, and finishes even if
the dashboard is closed.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import CD_FILE_VARIABLE
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import clean_environment
from git_agent_wt.runs import screen
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import select

_OURSELVES = (sys.executable, "-P", "-m", "git_agent_wt")
_REFUSED = 3
_NOT_ALL_LANDED = 4
_PROGRESS_SECONDS = 1.0
_LAST_BYTES = 64_000


class ProposedCommand(NamedTuple):
    """What would happen, and the command that does it. With no words, it cannot be done."""

    preview: str
    words: tuple[str, ...] = ()
    input: str = ""
    sums_up: str = "{}"
    """What to say once it has succeeded. The braces stand for its stdout, which is dropped without them."""

    @property
    def command_line(self) -> str:
        return our_command(*self.words)


class Said(NamedTuple):
    """A command's exit status, and the end of all that it wrote."""

    status: int
    output: str
    summary: str
    """Its result on one line, without its progress."""


class Program(NamedTuple):
    """One that takes over the terminal."""

    name: str
    command: Sequence[str]
    place: Path
    sums_up: str = ""

    def run(self) -> int:
        """Returns its exit status. After a failure, it first lets the user read what was printed."""
        environment = {**clean_environment(), "PWD": str(self.place)}
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program
        try:
            with SPAWNING:
                process = subprocess.Popen(self.command, cwd=self.place, env=environment)
            if process.wait():
                os.write(1, b"Enter goes back to the dashboard. ")
                os.read(0, _LAST_BYTES)
            return process.returncode
        finally:
            signal.signal(signal.SIGINT, before)


class Proposer:
    """Makes proposals and carries them out. Whatever runs a command takes time."""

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

    def accept(self, name: str, why: str) -> ProposedCommand:
        """Lands held work, with the test that it was held under."""
        failure = select.one(self._repo, name).landing_failure
        test = failure.command if failure else self._repo.config.test
        options = [] if test == self._repo.config.test else [f"--test={test}"]
        preview = f"{name} is {why}\nThis accepts that. It lands if its own tests pass."
        return ProposedCommand(
            preview, ("land", name, "--accept", *(options if test else ["--no-test"]))
        )

    def land_all(self, test: str | None = None) -> ProposedCommand:
        """It is tried without the test, which shows who is left out and who conflicts."""
        trial = self._run(("land", "--all", "--no-test", "--dry-run"))
        if trial.status not in (0, _NOT_ALL_LANDED):
            return ProposedCommand(trial.output)
        preview = (
            f"Tests them together on top of their target: {test or self._repo.config.test}\n"
            f"Those that pass land and go to the trash. If all pass:\n\n{trial.output}"
        )
        return ProposedCommand(preview, ("land", "--all", *([f"--test={test}"] if test else [])))

    def fetch(self) -> ProposedCommand:
        """It changes no work, so it needs no preview."""
        return ProposedCommand("", ("list", "--fetch"), sums_up="fetched")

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

    def revert(self, name: str) -> ProposedCommand:
        """Takes one landed task back."""
        return self._tried("undo", name, "--revert")

    def resume(self) -> ProposedCommand:
        """Goes on with the tasks that are paused."""
        return self._tried("ask", "--resume", "--detach")._replace(sums_up="going on with {}")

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

    def ask(self, name: str | None, prompt: str, queues: bool = False) -> ProposedCommand:
        """A follow-up in that worktree, or with no name a new one."""
        where = f"in {name}" if name else "in a new worktree"
        naming = (f"--name={name}",) if name else ()
        if queues:
            return ProposedCommand(
                f"Asks the agent {where}, once its turn has ended:\n{prompt}",
                ("ask", "--detach", *naming, "--queue", "-"),
                prompt,
                "a follow-up is queued in {}",
            )
        return ProposedCommand(
            f"Asks an agent {where}:\n{prompt}",
            ("ask", "--detach", *naming, "-"),
            prompt,
            "an agent is at work in {}",
        )

    def has_screen(self, name: str) -> bool:
        """Whether its agent is on a screen of its own. That is quickly seen."""
        with suppress(AgentwtError, OSError):  # the follow-up will say what is wrong
            worktree = select.live(self._repo, name)
            return bool(worktree and screen.exists(worktree))
        return False

    def attach(self, name: str) -> Program:
        """That screen."""
        return Program("ask", (*_OURSELVES, "ask", f"--name={name}", "-i"), self._place)

    def review(self, name: str) -> Program:
        """The agent works on the comments in the background."""
        command = (*_OURSELVES, "review", name, "--detach")
        return Program("review", command, self._place, f"any comments have gone to {name}")

    def edit(self, folder: Path) -> Program:
        """As for git, the setting is shell code."""
        editor = self._repo.git("var", "GIT_EDITOR").text
        return Program(editor, ("/bin/sh", "-c", f"{editor} ."), folder)

    def carry_out(self, proposal: ProposedCommand, tell: Callable[[str], None]) -> Said:
        """Runs the proposal's command, and meanwhile tells how far it has got."""
        has_result = "{}" in proposal.sums_up
        try:
            said = self._run(proposal.words, proposal.input, tell=tell, has_result=has_result)
        except OSError as error:
            return Said(1, str(error), "")
        return said._replace(summary=proposal.sums_up.format(said.summary))

    @property
    def _place(self) -> Path:
        return self._repo.cwd if self._repo.cwd.is_dir() else self._repo.home

    def _tried(self, *words: str, place: Path | None = None) -> ProposedCommand:
        trial = self._run((*words, "--dry-run"), place=place)
        return ProposedCommand(trial.output, () if trial.status else words)

    def _run(
        self,
        words: tuple[str, ...],
        typed: str = "",
        place: Path | None = None,
        tell: Callable[[str], None] = lambda progress: None,
        has_result: bool = True,
    ) -> Said:
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            os.pwrite(stdin.fileno(), os.fsencode(typed), 0)
            with SPAWNING:
                process = subprocess.Popen(
                    [*_OURSELVES, *words],
                    cwd=place or self._place,
                    env=self._environment,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            _follow(process, stderr, tell)
            result, remarks = _end_of(stdout) if has_result else "", _end_of(stderr)
        return Said(process.returncode, f"{result}\n{remarks}".strip(), result.replace("\n", "; "))


def _follow(process: subprocess.Popen[bytes], log: IO[bytes], tell: Callable[[str], None]) -> None:
    """Tells its time and its latest line, until it ends."""
    started = time.monotonic()
    while process.poll() is None:
        try:
            process.wait(_PROGRESS_SECONDS)
        except subprocess.TimeoutExpired:
            latest = _end_of(log).rpartition("\n")[2]
            tell(f"{text.age(time.monotonic() - started)}  {latest}")


def _end_of(file: IO[bytes]) -> str:
    """It leaves the offset alone, which the writer shares."""
    start = max(0, os.fstat(file.fileno()).st_size - _LAST_BYTES)
    end = os.pread(file.fileno(), _LAST_BYTES, start)
    return text.program_output(end.decode(errors="replace")).strip()
