"""The dashboard's parts: the rows on the left, one worktree on the right, and the small windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, get_args

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from git_agent_wt.actions.list import FailedRun, Waiting
from git_agent_wt.actions.visit import MAIN
from git_agent_wt.cli import listing, text
from git_agent_wt.cli.dashboard.feed import Line, Tab
from git_agent_wt.cli.dashboard.proposals import ProposedCommand
from git_agent_wt.cli.listing import ListRow
from git_agent_wt.status.report import Worktree

TABS: tuple[Tab, ...] = get_args(Tab)
_STYLES = {
    "error": "$text-error",
    "warning": "$text-warning",
    "hint": "$text-primary",
    "good": "$text-success",
    "dim": "dim",
    "bold": "bold",
}


def styled(words: str, style: str | None) -> Content:
    """Safe text in one of the terminal's styles. It is never read as markup."""
    return Content.styled(words, _STYLES[style]) if style else Content(words)


class Choice(NamedTuple):
    """A line that stays the same one through a refresh, by its key. Without one it is a heading."""

    key: str | None
    words: str
    style: str | None


class Choices(OptionList):
    """A list whose cursor stays on its line, wherever a refresh moves that."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]
    _shown: Sequence[Choice] = ()

    @property
    def key(self) -> str | None:
        """That of the line under the cursor."""
        return None if self.highlighted is None else self._shown[self.highlighted].key

    def show(self, choices: Sequence[Choice], cursor: str | None) -> None:
        """If the line `cursor` has gone, the cursor keeps its height."""
        if choices == self._shown and cursor == self.key:
            return
        height, scrolled = self.highlighted or 0, self.scroll_y
        self._shown = choices
        self.set_options(
            Option(styled(each.words, each.style), disabled=not each.key) for each in choices
        )
        self.scroll_y = scrolled
        usable = {each.key: index for index, each in enumerate(choices) if each.key}
        nearest = min(usable.values(), key=lambda index: abs(index - height), default=None)
        self.highlighted = usable.get(cursor or "", nearest)


class Worktrees(Vertical):
    """The rows of `list`, and one for the main checkout."""

    def __init__(self) -> None:
        super().__init__()
        self.choices = Choices(id="rows")
        self._header = Static(id="columns")
        self._items: dict[str, Worktree | Waiting | FailedRun] = {}

    def compose(self) -> ComposeResult:
        yield self._header
        yield self.choices

    @property
    def selected(self) -> Worktree | Waiting | FailedRun | None:
        """None on the main checkout."""
        return self._items.get(self.choices.key or "")

    def show(self, sections: dict[str, list[ListRow]], with_main: bool, from_the_top: bool) -> None:
        """Fits the rows to the width that it has."""
        rows = [row for part in sections.values() for row in part]
        room = max(self.size.width - 2, 20)
        header, *lines = ["NAME"]
        if rows:
            titles, cells = listing.fitted(rows, room)
            header, *lines = text.table([titles, *cells], room)
        choices = []
        for heading, part in sections.items():
            if heading:
                choices.append(Choice(None, f"{heading}:", "bold"))
            for row in part:
                words = "\n".join(listing.with_notes(lines.pop(0), row, room))
                choices.append(Choice(_key_of(row.item), words, row.style))
        if with_main:
            choices.append(Choice(MAIN, f"{MAIN} the main checkout", None))
        self._items = {_key_of(row.item): row.item for row in rows}
        self._header.update(styled(header, "bold"))
        first = next((each.key for each in choices if each.key), None)
        self.choices.show(choices, first if from_the_top else self.choices.key)


def _key_of(item: Worktree | Waiting | FailedRun) -> str:
    if isinstance(item, Waiting):
        return f"waiting {item.name}"
    return item.id if isinstance(item, FailedRun) else str(item.git_dir)


class Details(Vertical):
    """One of the tabs of one worktree."""

    def __init__(self) -> None:
        super().__init__()
        self.tab: Tab = "diff"
        self.snapshots = Choices(id="snapshots")
        self._words = Static(id="words")
        self.scroller = VerticalScroll(self._words)
        self._shown: tuple[object, list[Line]] = (None, [])

    def compose(self) -> ComposeResult:
        yield Static(id="tabs")
        yield Static(id="about")
        yield self.scroller
        yield self.snapshots

    @property
    def subject(self) -> object:
        """What the lines that it shows are about."""
        return self._shown[0]

    def show_head(self, about: Sequence[Line]) -> None:
        """The tabs, and a line or two on the worktree."""
        tabs = [
            Content.styled(f" {tab} ", "reverse bold" if tab == self.tab else "") for tab in TABS
        ]
        self.query_one("#tabs", Static).update(Content(" ").join(tabs))
        lines = [styled(line.words, line.style) for line in about]
        self.query_one("#about", Static).update(Content("\n").join(lines))
        self.scroller.display = self.tab != "timeline"
        self.snapshots.display = self.tab == "timeline"
        self._words.set_class(self.tab == "diff", "unwrapped")

    def show(self, subject: object, lines: list[Line]) -> None:
        """Newer lines on the same subject keep the reader's place."""
        is_same = subject == self._shown[0]
        if is_same and lines == self._shown[1]:
            return
        is_first = not is_same or not self._shown[1]
        self._shown = (subject, lines)
        if self.tab == "timeline":
            keys = [None if line.snapshot is None else str(line.snapshot) for line in lines]
            choices = [Choice(key, *line[:2]) for key, line in zip(keys, lines, strict=True)]
            self.snapshots.show(choices, _likely_goal(lines) if is_first else self.snapshots.key)
            return
        was_at_end = self.scroller.is_vertical_scroll_end
        self._words.update(Content("\n").join(styled(line.words, line.style) for line in lines))
        if self.tab == "log" and (is_first or was_at_end):
            self.scroller.scroll_end(animate=False)
        elif is_first:
            self.scroller.scroll_home(animate=False)


def _likely_goal(newest_first: Sequence[Line]) -> str | None:
    """The snapshot before the latest loss, or else the one before the newest."""
    before_loss = [line for line in newest_first if line.before_loss]
    likely = before_loss or newest_first[1:] or newest_first
    return str(likely[0].snapshot) if likely else None


class Notice(ModalScreen[None]):
    """Some text, until a key closes it."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape,enter,q,question_mark", "dismiss")]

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
