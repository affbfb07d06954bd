"""The dashboard's keys that do something. Each runs a command, and says how that went."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from git_agent_wt.cli import text
from git_agent_wt.cli.dashboard import pages
from git_agent_wt.cli.dashboard.dialogs import Confirmation, InputLine, Notice
from git_agent_wt.cli.dashboard.proposals import Program, ProposedCommand, Proposer, Said
from git_agent_wt.cli.dashboard.view import View
from git_agent_wt.cli.dashboard.widgets import styled
from git_agent_wt.errors import explain
from git_agent_wt.state.repository import Repo
from git_agent_wt.status import reasons
from git_agent_wt.status.report import Worktree

_KEYS = "v review  a answer  m {verb}  M land all  [ ] files  f fetch  ? all keys  q quit"
_KEYS_OF_A_PICKER = "⏎ go there  / filter  ? help  q stay here"
_HELP = """\
↑ ↓ j k   choose a worktree             Tab    diff, log or timeline
→ ←       into the right side, and out  [ ]    previous and next file
Enter     go there                      /      filter; Esc clears it
v         review it in your editor      e      open its folder there
a         answer its agent, or ask one  n      ask in a new worktree
m         land it                       M      land all that is finished
A         land it though it is held     R      revert what it has landed
g         go on with the paused tasks
t         test it                       f      fetch, with pull requests
s         stop its run                  x      remove it
r         rewind to the snapshot that is selected in the timeline
u         undo your latest change       o      what commands have said
q         quit; commands go on          d      dark or light

Whatever changes work shows what will happen, and waits for y.
A review sends its comments when you save them."""
_NEEDS_A_TEST = "The test command (init finds and stores it):"
_REMEMBERED_OUTPUTS = 10


class Dashboard(View):
    """The view, and all that can be done from it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "review"),
        Binding("a", "answer"),
        Binding("n", "ask"),
        Binding("e", "edit"),
        Binding("t", "test"),
        Binding("m", "merge"),
        Binding("M", "land_all"),
        Binding("A", "accept"),
        Binding("R", "revert"),
        Binding("g", "resume"),
        Binding("f", "fetch"),
        Binding("x", "remove"),
        Binding("s", "stop"),
        Binding("r", "rewind"),
        Binding("u", "undo"),
        Binding("o", "outputs"),
        Binding("question_mark", "explain"),
    ]

    def __init__(self, repo: Repo, shell_file: str | None = None, is_picker: bool = False) -> None:
        keys = _KEYS_OF_A_PICKER if is_picker else _KEYS.format(verb=repo.landing_verb)
        super().__init__(repo, keys, is_picker)
        self._test_command = repo.config.test
        self._proposer = Proposer(repo, shell_file)
        self._progress: dict[ProposedCommand, str] = {}
        """A line for each command that is running."""
        self._outputs: list[str] = []
        """Newest first."""

    # Commands in the background.

    def _propose(self, make_proposal: Callable[[], ProposedCommand]) -> None:
        confirmation = Confirmation()

        def made() -> ProposedCommand:
            try:
                return make_proposal()
            except Exception as error:
                return ProposedCommand(explain(error).message)

        def show(proposal: ProposedCommand) -> None:
            if confirmation in self.screen_stack:
                confirmation.show(proposal)

        self.push_screen(confirmation, self._carry_out)
        confirmation.call_after_refresh(self._meanwhile, made, show)

    def _carry_out(self, proposal: ProposedCommand | None) -> None:
        if not proposal or proposal in self._progress:
            return

        def tell(progress: str) -> None:
            self._soon(partial(self._show_progress, proposal, progress))

        self._say("")
        self._show_progress(proposal, "…")
        work = partial(self._proposer.carry_out, proposal, tell)
        self._meanwhile(work, partial(self._report, proposal))

    def _show_progress(self, proposal: ProposedCommand, progress: str | None) -> None:
        """None once it has ended."""
        if progress is None:
            del self._progress[proposal]
        else:
            self._progress[proposal] = text.safe(f"{' '.join(proposal.words[:2])}: {progress}")
        self._underway.update(styled("\n".join(self._progress.values()), None))
        self._underway.display = bool(self._progress)

    def _report(self, proposal: ProposedCommand, said: Said) -> None:
        """What needs reading gets a window, unless the user is busy in another."""
        self._feed.hurry()
        self._show_progress(proposal, None)
        self._outputs.insert(0, f"$ {proposal.command_line}\n{said.output}")
        del self._outputs[_REMEMBERED_OUTPUTS:]
        verb = proposal.words[0]
        if not (said.status or verb == "land" or "\nwarning:" in f"\n{said.output}"):
            self._say(said.summary)
            return
        ending = f"with exit status {said.status}" if said.status else "well"
        self._say(f"{verb} has ended {ending}; o shows it", "warning" if said.status else None)
        if not self._has_a_window and not isinstance(self.focused, Input):
            self.push_screen(Notice(self._outputs[0]))

    def action_outputs(self) -> None:
        self.push_screen(Notice("\n\n".join(self._outputs) or "No command has ended yet."))

    def _propose_with_answer(
        self, question: str, make_proposal: Callable[[str], ProposedCommand]
    ) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                self._propose(partial(make_proposal, answer))

        self.push_screen(InputLine(question), answered)

    def action_merge(self) -> None:
        if worktree := self._worktree(needs_folder=True):
            self._propose(partial(self._proposer.merge, worktree.name))

    def action_accept(self) -> None:
        worktree = self._worktree(needs_folder=True)
        if worktree and (worktree.why or "").startswith(reasons.HELD):
            self._propose(partial(self._proposer.accept, worktree.name, str(worktree.why)))
        elif worktree:
            self._say(f"{worktree.name} is not held; m lands it", "warning")

    def action_revert(self) -> None:
        selected = self.rows.selected
        if selected and selected.landed:
            self._propose(partial(self._proposer.revert, selected.name))
        else:
            self._say("only what has landed can be reverted", "warning")

    def action_resume(self) -> None:
        self._propose(self._proposer.resume)

    def action_land_all(self) -> None:
        if self._test_command:
            self._propose(self._proposer.land_all)
        else:
            self._propose_with_answer(_NEEDS_A_TEST, self._proposer.land_all)

    def action_fetch(self) -> None:
        self._carry_out(self._proposer.fetch())

    def action_remove(self) -> None:
        selected = self.rows.selected
        if item := selected if selected and pages.is_a_conversation(selected) else self._worktree():
            self._propose(partial(self._proposer.remove, item.name))

    def action_stop(self) -> None:
        worktree = self._worktree()
        if worktree and worktree.state == "running":
            self._propose(partial(self._proposer.stop, worktree.name))
        elif worktree:
            self._say(f"no run is alive in {worktree.name}", "warning")

    def action_undo(self) -> None:
        self._propose(self._proposer.undo)

    def action_rewind(self) -> None:
        """From another tab, it goes where `rewind` would by itself."""
        if subject := self._subject():
            selected = self.details.snapshots.key if self.details.tab == "timeline" else None
            self._propose(partial(self._proposer.rewind, subject.word, selected))

    def action_test(self) -> None:
        if not (worktree := self._worktree(needs_folder=True)):
            return
        testing = partial(self._proposer.test, worktree.name)
        if self._test_command:
            self._propose(partial(testing, self._test_command))
        else:
            self._propose_with_answer(_NEEDS_A_TEST, testing)

    def action_ask(self) -> None:
        asking = partial(self._proposer.ask, None)
        self._propose_with_answer("Ask an agent, in a new worktree:", asking)

    def action_answer(self) -> None:
        selected = self.rows.selected
        if not selected:
            self.action_ask()
        elif isinstance(selected, Worktree) and not selected.ours:
            self._say("agents run only in worktrees that git agentwt made; n makes one", "warning")
        elif self._proposer.has_screen(selected.name):
            self._in_the_foreground(self._proposer.attach(selected.name))
        else:
            is_busy = isinstance(selected, Worktree) and selected.state == "running"
            asking = partial(self._proposer.ask, selected.name, queues=is_busy)
            self._propose_with_answer(f"Ask the agent in {selected.name}:", asking)

    # Programs that take the terminal.

    def action_review(self) -> None:
        if worktree := self._worktree(needs_folder=True):
            self._in_the_foreground(self._proposer.review(worktree.name))

    def action_edit(self) -> None:
        if worktree := self._worktree(needs_folder=True):
            self._meanwhile(partial(self._proposer.edit, worktree.path), self._in_the_foreground)

    def _in_the_foreground(self, program: Program) -> None:
        with self.suspend():
            status = program.run()
        if status:
            self._say(f"{program.name} ended with exit status {status}", "error")
        else:
            self._say(program.sums_up)
        self._feed.hurry()

    def action_explain(self) -> None:
        self.push_screen(Notice(_HELP))
