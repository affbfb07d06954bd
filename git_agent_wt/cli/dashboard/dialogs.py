"""The dashboard's small windows."""

from __future__ import annotations

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from git_agent_wt.cli import text
from git_agent_wt.cli.dashboard.proposals import ProposedCommand


class Notice(ModalScreen[None]):
    """Some text, until a key closes it."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape,enter,q,o,question_mark", "dismiss")]

    def __init__(self, words: str) -> None:
        super().__init__()
        self._words = words

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield VerticalScroll(Static(Content(text.safe_lines(self._words))))
            yield Static("Esc closes this", classes="keys")


class Confirmation(ModalScreen[ProposedCommand | None]):
    """Shows a proposal. Only `y` accepts it, and only once it is there to read."""

    BINDINGS: ClassVar[list[BindingType]] = [("y", "accept"), ("escape,n,q", "dismiss")]

    def __init__(self) -> None:
        super().__init__()
        self.proposal: ProposedCommand | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield VerticalScroll(Static("finding out what would happen…", id="preview"))
            yield Static("Esc cancels", classes="keys", markup=False)

    def show(self, proposal: ProposedCommand) -> None:
        """Puts the proposal in place of the waiting text."""
        self.proposal = proposal
        self.query_one("#preview", Static).update(Content(text.safe_lines(proposal.preview)))
        keys = f"y  {proposal.command_line}\nn  cancel" if proposal.words else "Esc closes this"
        self.query_one(".keys", Static).update(Content(text.safe_lines(keys)))

    def action_accept(self) -> None:
        if self.proposal and self.proposal.words:
            self.dismiss(self.proposal)


class InputLine(ModalScreen[str | None]):
    """Asks for one line."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, words: str) -> None:
        super().__init__()
        self._words = words

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Content(text.safe(self._words)))
            yield Input()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value.strip() or None)
