"""The dashboard's screen, and the keys that move about in it. It reads in other threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import ClassVar, TypeVar

from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from git_agent_wt.actions.list import Overview
from git_agent_wt.actions.visit import MAIN
from git_agent_wt.cli import listing, text
from git_agent_wt.cli.dashboard import pages
from git_agent_wt.cli.dashboard.feed import Feed, Update
from git_agent_wt.cli.dashboard.pages import Page, Subject
from git_agent_wt.cli.dashboard.widgets import TABS, Details, Worktrees, styled
from git_agent_wt.errors import explain
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import Worktree
from git_agent_wt.wording import our_command, some

T = TypeVar("T")
_SETTLE_SECONDS = 0.05
_LOG_SECONDS = 1.0
_ROOM_FOR_BOTH_SIDES = 120
_STYLESHEET = """
Worktrees { width: 1fr; }
Details { width: 1fr; border-left: solid $primary; padding-left: 1; }
Choices, Choices:focus { border: none; padding: 0; height: 1fr; max-height: 100%;
                         background: transparent; background-tint: transparent; }
Choices, #columns, #head, #status, #running, #keys, .unwrapped { text-wrap: nowrap; text-overflow: ellipsis; }
Choices > .option-list--option-disabled { color: $foreground; }
Choices > .option-list--option-highlighted { color: $foreground; background: $primary 12%; }
Choices:focus > .option-list--option-highlighted { color: $foreground; background: $primary 25%; }
Choices, VerticalScroll { scrollbar-size-vertical: 1; }
#status, #keys, #filter { height: 1; }
#running { display: none; color: $text-primary; }
#keys { background: $panel; }
#filter { border: none; padding: 0; display: none; }
ModalScreen { align: center middle; }
.dialog { width: 100; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
          border: round $primary; background: $surface; }
.dialog VerticalScroll { height: auto; max-height: 17; }
.dialog .keys { margin-top: 1; text-style: bold; }
"""


class _Done(Message):
    """Another thread has something for the screen."""

    def __init__(self, show: Callable[[], None]) -> None:
        super().__init__()
        self.show = show


class View(App[str]):
    """It changes nothing. Its result is the word for `switch`."""

    CSS = _STYLESHEET
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_tab(1)", priority=True),
        Binding("shift+tab", "next_tab(-1)", priority=True),
        Binding("right,l", "focus_details"),
        Binding("left,h", "focus_rows"),
        Binding("escape", "escape"),
        Binding("slash", "filter"),
        Binding("right_square_bracket", "next_file(1)"),
        Binding("left_square_bracket", "next_file(-1)"),
        Binding("d", "toggle_dark"),
        Binding("q,ctrl+c", "quit"),
    ]

    def __init__(self, repo: Repo, keys: str, is_picker: bool) -> None:
        super().__init__()
        self._repo = repo
        self._keys = keys
        self._is_picker = is_picker
        self._feed = Feed(repo, lambda update: self._soon(partial(self._take, update)))
        self._update = Update(Overview([], [], [], []), is_complete=False, trouble=[])
        self._has_moved = False
        self._loading: set[Subject] = set()
        self._files: dict[str, str | None] = {}
        """For each worktree, the file that the reader has stepped to."""
        self.rows = Worktrees()
        self.details = Details()
        self._filter = Input(id="filter", placeholder="filter")
        self._status = Static(id="status")
        self._underway = Static(id="running")

    def compose(self) -> ComposeResult:
        yield Horizontal(self.rows, self.details)
        yield self._filter
        yield self._underway
        yield self._status
        yield Static(self._keys, id="keys", markup=False)

    def on_mount(self) -> None:
        has_light_background = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
        if has_light_background and "TEXTUAL_THEME" not in os.environ:
            self.theme = "textual-light"
        self.rows.choices.focus()
        self.set_interval(_LOG_SECONDS, self._follow_log)
        self._feed.start()

    def on_unmount(self) -> None:
        self._feed.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._has_a_window

    @property
    def _has_a_window(self) -> bool:
        return isinstance(self.screen, ModalScreen)

    # Threads.

    def _meanwhile(self, work: Callable[[], T], show: Callable[[T], None]) -> None:
        """Unlike Textual's workers, a daemon thread does not hold up quitting."""

        def run() -> None:
            try:
                done = partial(show, work())
            except Exception as error:
                done = partial(self._say, explain(error).message, "error")
            self._soon(done)

        threading.Thread(target=run, daemon=True).start()

    def _soon(self, show: Callable[[], None]) -> None:
        """Any thread may call this."""
        self.post_message(_Done(show))

    @on(_Done)
    def _show_result(self, done: _Done) -> None:
        done.show()

    # The left side.

    def _take(self, update: Update) -> None:
        if update.trouble and update.trouble != self._update.trouble:
            self._say(update.trouble[0], "warning")
        earlier = self._update
        self._update = update._replace(overview=update.overview or earlier.overview)
        if earlier.is_complete and (newly := _waiting(self._update) - _waiting(earlier)):
            self._say(f"waiting for you: {some(sorted(newly))}", "warning")
            self.bell()
        self._show_rows(from_the_top=not earlier.is_complete and not self._has_moved)
        self._show_details()

    def _show_rows(self, from_the_top: bool = False) -> None:
        assert self._update.overview
        wanted = self._filter.value.casefold()
        sections = {}
        for heading, rows in listing.sections(self._update.overview, brief=True).items():
            if not self._update.is_complete:
                rows = [
                    row._replace(cells={"NAME": row.cells["NAME"], "ATTENTION": "…"})
                    for row in rows
                ]
            if matching := [
                row for row in rows if wanted in " ".join(row.cells.values()).casefold()
            ]:
                sections[heading] = matching
        has_a_total = self._update.overview.landed and not wanted
        total = listing.sum_up(self._update.overview) if has_a_total else ""
        self.rows.show(sections, total, wanted in "the main checkout", from_the_top)

    def on_key(self) -> None:
        self._has_moved = True
        self.rows.lost = None

    @on(OptionList.OptionHighlighted, "#rows")
    def _follow_cursor(self) -> None:
        self._show_details()

    @on(OptionList.OptionSelected, "#rows")
    def _go(self) -> None:
        if self.rows.choices.key == MAIN:
            self.exit(MAIN)
        elif worktree := self._worktree(needs_folder=True):
            self.exit(str(worktree.path))

    def _worktree(self, needs_folder: bool = False) -> Worktree | None:
        """The selected worktree. If the row is none, it says so."""
        selected = self.rows.selected
        if selected and pages.is_a_conversation(selected):
            self._say("it has changed nothing; a answers it", "warning")
            return None
        if not selected or selected.removal:
            self._say("it is in the trash" if selected else "that needs a worktree", "warning")
            return None
        if needs_folder and not pages.has_files(selected):
            self._say(f"it is not there yet: {selected.why or 'it is being set up'}", "warning")
            return None
        if needs_folder and selected.state == "missing":
            self._say(
                f"its folder is missing; rebuild it: {our_command('restore', selected.name)}",
                "warning",
            )
            return None
        return selected

    def _say(self, words: str, style: str | None = None) -> None:
        self._status.update(styled(text.safe(words), style))

    def action_filter(self) -> None:
        self.action_focus_rows()
        self._filter.display = True
        self._filter.focus()

    @on(Input.Changed, "#filter")
    def _narrow(self) -> None:
        self._show_rows()

    @on(Input.Submitted, "#filter")
    def action_focus_rows(self) -> None:
        self.rows.display = True
        self.call_after_refresh(self._show_rows)
        self.rows.choices.focus()

    def action_escape(self) -> None:
        if self._is_picker and self.rows.display and not self._filter.display:
            self.exit()
        self._filter.value = ""
        self._filter.display = False
        self.action_focus_rows()

    # The right side.

    def _subject(self) -> Subject | None:
        selected = self.rows.selected
        if not selected:
            return None
        word = pages.trash_id_of(selected) or selected.name
        return Subject(self.details.tab, word, pages.has_files(selected), self._files.get(word))

    def _show_details(self) -> None:
        subject, shown = self._subject(), self.details.subject
        self.details.show_head(pages.head(self.rows.selected))
        is_only_another_file = subject and shown and subject._replace(file=shown.file) == shown
        if not is_only_another_file:
            self.details.show(subject, Page())
        if subject:  # not for each row that the cursor only passes
            self.set_timer(_SETTLE_SECONDS, partial(self._load, subject))

    def _load(self, subject: Subject) -> None:
        if subject == self._subject() and subject not in self._loading:
            self._loading.add(subject)
            self._meanwhile(
                partial(pages.read, self._repo.home, subject), partial(self._loaded, subject)
            )

    def _loaded(self, subject: Subject, page: Page) -> None:
        self._loading.discard(subject)
        if subject == self._subject():
            self.details.show(subject, page)

    def _follow_log(self) -> None:
        selected = self.rows.selected
        is_running = isinstance(selected, Worktree) and selected.state == "running"
        if is_running and self.details.tab == "log":
            self._show_details()

    def action_next_tab(self, step: int) -> None:
        self.details.tab = TABS[(TABS.index(self.details.tab) + step) % len(TABS)]
        self._show_details()
        if self.rows.display:
            self.action_focus_rows()
        else:
            self.action_focus_details()

    def action_next_file(self, step: int) -> None:
        subject = self._subject()
        if subject and (file := self.details.file_beside(subject.file, step)):
            self._files[subject.word] = file
            self._show_details()

    def action_focus_details(self) -> None:
        """On a narrow screen they then take all of it."""
        is_timeline = self.details.tab == "timeline"
        (self.details.snapshots if is_timeline else self.details.scroller).focus()
        self.rows.display = self.size.width >= _ROOM_FOR_BOTH_SIDES


def _waiting(update: Update) -> set[str]:
    if not update.overview:
        return set()
    live = {each.name for each in update.overview.worktrees if each.attention == "waiting"}
    return live | {each.name for each in update.overview.waiting}
