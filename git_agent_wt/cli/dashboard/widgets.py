"""The dashboard's parts: the rows on the left, and one worktree on the right."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, get_args

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from git_agent_wt.actions.visit import MAIN
from git_agent_wt.cli import listing, text
from git_agent_wt.cli.dashboard.pages import Head, Line, Page, Subject, Tab, trash_id_of
from git_agent_wt.cli.listing import ListRow
from git_agent_wt.status.report import Worktree

TABS: tuple[Tab, ...] = get_args(Tab)
_FILES_IN_VIEW = 4
_LINES_OF_A_FACT = 3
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
        self._items: dict[str, Worktree] = {}
        self.lost: str | None = None
        """The row that went from under the cursor. One is gone for a moment while it is cleaned up."""

    def compose(self) -> ComposeResult:
        yield self._header
        yield self.choices

    @property
    def selected(self) -> Worktree | None:
        """None on the main checkout."""
        return self._items.get(self.choices.key or "")

    def show(
        self, sections: dict[str, list[ListRow]], total: str, with_main: bool, from_the_top: bool
    ) -> None:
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
        if total:
            choices.append(Choice(None, total, "dim"))
        self._items = {_key_of(row.item): row.item for row in rows}
        self._header.update(styled(header, "bold"))
        first = next((each.key for each in choices if each.key), None)
        self.choices.show(choices, first if from_the_top else self._cursor())

    def _cursor(self) -> str | None:
        cursor = self.choices.key
        if self.lost in self._items:
            cursor, self.lost = self.lost, None
        elif cursor != MAIN and cursor not in self._items:
            self.lost = cursor
        return cursor


def _key_of(item: Worktree) -> str:
    """A conversation has the same one with and without its worktree."""
    return trash_id_of(item) or (f"ours {item.name}" if item.ours else str(item.git_dir))


class Details(Vertical):
    """One worktree: how it stands, what its agent says, and one of its tabs."""

    def __init__(self) -> None:
        super().__init__()
        self.tab: Tab = "diff"
        self.snapshots = Choices(id="snapshots")
        self._top = Static(id="head")
        self._words = Static(id="words")
        self.scroller = VerticalScroll(self._words)
        self.subject: Subject | None = None
        """What the page is about."""
        self._page = Page()
        self._head = Head("")

    def compose(self) -> ComposeResult:
        yield self._top
        yield self.scroller
        yield self.snapshots

    def on_resize(self) -> None:
        self.show_head(self._head)

    def file_beside(self, file: str | None, step: int) -> str | None:
        """The changed file that comes so many after this one, or else after the first."""
        paths = list(self._page.files)
        place = paths.index(file) if file in paths else 0
        return paths[(place + step) % len(paths)] if paths else None

    def show_head(self, head: Head) -> None:
        """All that does not scroll. The log has the whole of the summary."""
        self._head = head
        room = max(self.size.width, 20)
        summary = [] if self.tab == "log" else [Line(head.summary)]
        lines = [styled(head.title, "bold")]
        for fact in (*head.facts, *summary):
            parts = textwrap.wrap(fact.words, room, max_lines=_LINES_OF_A_FACT, placeholder=" …")
            lines += [styled(part, fact.style) for part in parts]
        lines += [self._tabs(), *self._files(room)]
        self._top.update(Content("\n").join(lines))
        self.scroller.display = self.tab != "timeline"
        self.snapshots.display = self.tab == "timeline"

    def _tabs(self) -> Content:
        tabs = [
            Content.styled(f" {tab} ", "reverse bold" if tab == self.tab else "") for tab in TABS
        ]
        if len(self._page.files) > 1:
            tabs.append(styled(f"[ {self._place + 1}/{len(self._page.files)} ]", "dim"))
        return Content(" ").join(tabs)

    @property
    def _place(self) -> int:
        """That of the file which the diff starts at."""
        paths = list(self._page.files)
        file = self.subject.file if self.subject else None
        return paths.index(file) if file in paths else 0

    def _files(self, room: int) -> list[Content]:
        """That file and its neighbours. A long path loses its start."""
        files = list(enumerate(self._page.files.items()))
        first = max(min(self._place - 1, len(files) - _FILES_IN_VIEW), 0)
        lines = []
        for place, (path, size) in files[first : first + _FILES_IN_VIEW]:
            end = text.cut(text.safe(path)[::-1], room - len(size) - 4)[::-1]
            mark, style = ("▸", "bold") if place == self._place else (" ", None)
            lines.append(styled(f"{mark} {end}  ", style) + styled(size, "dim"))
        return lines

    def show(self, subject: Subject | None, page: Page) -> None:
        """Newer lines on the same subject keep the reader's place."""
        is_same = subject == self.subject
        if is_same and page == self._page:
            return
        is_first = not is_same or not self._page.lines
        self.subject, self._page = subject, page
        self.show_head(self._head)
        lines = page.lines
        if self.tab == "timeline":
            keys = [None if line.snapshot is None else str(line.snapshot) for line in lines]
            choices = [Choice(key, *line[:2]) for key, line in zip(keys, lines, strict=True)]
            self.snapshots.show(choices, _likely_goal(lines) if is_first else self.snapshots.key)
            return
        was_at_end = self.scroller.is_vertical_scroll_end
        self._words.set_class(bool(page.files), "unwrapped")
        self._words.update(Content("\n").join(styled(line.words, line.style) for line in lines))
        if not page.files and (is_first or was_at_end):
            self.scroller.scroll_end(animate=False)
        elif is_first:
            self.scroller.scroll_home(animate=False)


def _likely_goal(newest_first: Sequence[Line]) -> str | None:
    """The snapshot before the latest loss, or else the one before the newest."""
    before_loss = [line for line in newest_first if line.before_loss]
    likely = before_loss or newest_first[1:] or newest_first
    return str(likely[0].snapshot) if likely else None
