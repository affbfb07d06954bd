"""The dashboard's screen and keys. Whatever takes time happens in other threads."""

from __future__ import annotations

import os
import subprocess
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

from git_agent_wt.actions.list import FailedRun, Overview, Waiting
from git_agent_wt.actions.visit import MAIN
from git_agent_wt.cli import listing, text
from git_agent_wt.cli.dashboard import feed
from git_agent_wt.cli.dashboard.feed import Feed, Line, Tab, Update
from git_agent_wt.cli.dashboard.proposals import ProposedCommand, Proposer, Said
from git_agent_wt.cli.dashboard.widgets import (
    TABS,
    Confirmation,
    Details,
    InputLine,
    Notice,
    Worktrees,
    styled,
)
from git_agent_wt.errors import explain
from git_agent_wt.git.calls import Result, clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import Worktree
from git_agent_wt.wording import our_command, some

T = TypeVar("T")
_SETTLE_SECONDS = 0.05
_LOG_SECONDS = 1.0
_KEYS = "⏎ go  a ask  t test  m {verb}  x remove  r rewind  u undo  ? all keys  q quit"
_KEYS_OF_A_PICKER = "⏎ go there  / filter  ? help  q stay here"
_HELP = """\
↑ ↓ j k   choose a worktree             Tab    diff, log or timeline
→ ←       into the right side, and out  /      filter; Esc clears it
Enter     go there                      e      open it in your editor
a         ask its agent, or follow up   n      ask in a new worktree
t         test it                       s      stop its run
m         land it                       x      remove it
r         rewind to the snapshot that is selected in the timeline
u         undo your latest change       d      dark or light
q         quit; agents go on

Whatever changes something shows what will happen, and waits for y."""
_STYLESHEET = """
Worktrees { width: 1fr; }
Details { width: 1fr; border-left: solid $primary; padding-left: 1; }
Choices, Choices:focus { border: none; padding: 0; height: 1fr; max-height: 100%;
                         background: transparent; background-tint: transparent; }
Choices, #columns, #about, #status, #keys, .unwrapped { text-wrap: nowrap; text-overflow: ellipsis; }
Choices > .option-list--option-disabled { color: $foreground; }
Choices > .option-list--option-highlighted { color: $foreground; background: $primary 12%; }
Choices:focus > .option-list--option-highlighted { color: $foreground; background: $primary 25%; }
Choices, VerticalScroll { scrollbar-size-vertical: 1; }
#status, #keys, #filter { height: 1; }
#keys { background: $panel; }
#filter { border: none; padding: 0; display: none; }
ModalScreen { align: center middle; }
.dialog { width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
          border: round $primary; background: $surface; }
.dialog VerticalScroll { height: auto; max-height: 17; }
.dialog .keys { margin-top: 1; text-style: bold; }
"""


class _Done(Message):
    """Another thread has something for the screen."""

    def __init__(self, show: Callable[[], None]) -> None:
        super().__init__()
        self.show = show


class Dashboard(App[str]):
    """Its result is the word for `switch`."""

    CSS = _STYLESHEET
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_tab(1)", priority=True),
        Binding("shift+tab", "next_tab(-1)", priority=True),
        Binding("right,l", "focus_details"),
        Binding("left,h", "focus_rows"),
        Binding("escape", "escape"),
        Binding("slash", "filter"),
        Binding("a", "ask(True)"),
        Binding("n", "ask(False)"),
        Binding("e", "edit"),
        Binding("t", "test"),
        Binding("m", "merge"),
        Binding("x", "remove"),
        Binding("s", "stop"),
        Binding("r", "rewind"),
        Binding("u", "undo"),
        Binding("d", "toggle_dark"),
        Binding("question_mark", "explain"),
        Binding("q,ctrl+c", "quit"),
    ]

    def __init__(self, repo: Repo, shell_file: str | None = None, is_picker: bool = False) -> None:
        super().__init__()
        self._repo = repo
        self._test_command = repo.config.test
        self._is_picker = is_picker
        self._proposer = Proposer(repo, shell_file)
        self._feed = Feed(
            repo, lambda update: self.post_message(_Done(partial(self._take, update)))
        )
        self._update = Update(Overview([], [], [], []), is_complete=False, trouble=[])
        self._has_moved = False
        self._loading: set[tuple[Tab, str]] = set()
        self.rows = Worktrees()
        self.details = Details()
        self._filter = Input(id="filter", placeholder="filter")
        self._status = Static(id="status")

    def compose(self) -> ComposeResult:
        yield Horizontal(self.rows, self.details)
        yield self._filter
        yield self._status
        yield Static(
            _KEYS_OF_A_PICKER if self._is_picker else _KEYS.format(verb=self._repo.landing_verb),
            id="keys",
            markup=False,
        )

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
        return not isinstance(self.screen, ModalScreen)

    # Threads.

    def _meanwhile(self, work: Callable[[], T], show: Callable[[T], None]) -> None:
        """Unlike Textual's workers, a daemon thread does not hold up quitting."""

        def run() -> None:
            try:
                done = partial(show, work())
            except Exception as error:
                done = partial(self._say, explain(error).message, "error")
            self.post_message(_Done(done))

        threading.Thread(target=run, daemon=True).start()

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
        self.rows.show(sections, wanted in "the main checkout", from_the_top)

    def on_key(self) -> None:
        self._has_moved = True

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
        if isinstance(selected, Waiting):
            self._say("it has changed nothing; a answers it", "warning")
            return None
        if not isinstance(selected, Worktree):
            self._say("it is in the trash" if selected else "that needs a worktree", "warning")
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
        self._filter.display = True
        self._filter.focus()

    @on(Input.Changed, "#filter")
    def _narrow(self) -> None:
        self._show_rows()

    @on(Input.Submitted, "#filter")
    def action_focus_rows(self) -> None:
        self.rows.choices.focus()

    def action_escape(self) -> None:
        if self._is_picker and not self._filter.display:
            self.exit()
        self._filter.value = ""
        self._filter.display = False
        self.action_focus_rows()

    # The right side.

    def _subject(self) -> tuple[Tab, str] | None:
        selected = self.rows.selected
        if not selected:
            return None
        return self.details.tab, selected.id if isinstance(selected, FailedRun) else selected.name

    def _show_details(self) -> None:
        subject = self._subject()
        self.details.show_head(feed.about(self.rows.selected))
        if subject != self.details.subject:
            self.details.show(subject, [])
        if subject:  # not for each row that the cursor only passes
            self.set_timer(_SETTLE_SECONDS, partial(self._load, subject))

    def _load(self, subject: tuple[Tab, str]) -> None:
        if subject == self._subject() and subject not in self._loading:
            self._loading.add(subject)
            self._meanwhile(
                partial(feed.read_tab, self._repo.home, *subject), partial(self._loaded, subject)
            )

    def _loaded(self, subject: tuple[Tab, str], lines: list[Line]) -> None:
        self._loading.discard(subject)
        if subject == self._subject():
            self.details.show(subject, lines)

    def _follow_log(self) -> None:
        selected = self.rows.selected
        is_running = isinstance(selected, Worktree) and selected.state == "running"
        if is_running and self.details.tab == "log":
            self._show_details()

    def action_next_tab(self, step: int) -> None:
        self.details.tab = TABS[(TABS.index(self.details.tab) + step) % len(TABS)]
        self._show_details()
        self.action_focus_rows()

    def action_focus_details(self) -> None:
        is_timeline = self.details.tab == "timeline"
        (self.details.snapshots if is_timeline else self.details.scroller).focus()

    # Changes.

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
        if proposal:
            self._say(f"running {proposal.command_line}…")
            self._meanwhile(partial(self._proposer.carry_out, proposal), self._report)

    def _report(self, said: Said) -> None:
        """A failure or a warning needs reading, so it gets a window."""
        self._feed.hurry()
        self._say("that has failed" if said.status else said.summary)
        if said.status or "\nwarning:" in f"\n{said.output}":
            self.push_screen(Notice(said.output))

    def _propose_with_answer(
        self, question: str, make_proposal: Callable[[str], ProposedCommand]
    ) -> None:
        def answered(answer: str | None) -> None:
            if answer:
                self._propose(partial(make_proposal, answer))

        self.push_screen(InputLine(question), answered)

    def action_merge(self) -> None:
        if worktree := self._worktree():
            self._propose(partial(self._proposer.merge, worktree.name))

    def action_remove(self) -> None:
        selected = self.rows.selected
        if item := selected if isinstance(selected, Waiting) else self._worktree():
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
            self._propose(partial(self._proposer.rewind, subject[1], selected))

    def action_test(self) -> None:
        if not (worktree := self._worktree(needs_folder=True)):
            return
        testing = partial(self._proposer.test, worktree.name)
        if self._test_command:
            self._propose(partial(testing, self._test_command))
        else:
            self._propose_with_answer("The test command (init finds and stores it):", testing)

    def action_ask(self, follows_up: bool) -> None:
        selected = self.rows.selected if follows_up else None
        if isinstance(selected, Worktree) and not selected.ours:
            self._say("agents run only in worktrees that git agentwt made; n makes one", "warning")
            return
        name = selected.name if selected else None
        question = f"Ask the agent in {name}:" if name else "Ask an agent, in a new worktree:"
        self._propose_with_answer(question, partial(self._proposer.ask, name))

    def action_edit(self) -> None:
        if worktree := self._worktree(needs_folder=True):
            self._meanwhile(
                lambda: self._repo.git("var", "GIT_EDITOR"), partial(self._edit, worktree)
            )

    def _edit(self, worktree: Worktree, editor: Result) -> None:
        """As for git, the setting is shell code."""
        environment = {**clean_environment(), "PWD": str(worktree.path)}
        with self.suspend():
            ended = subprocess.run(
                ["/bin/sh", "-c", f"{editor.text} ."], cwd=worktree.path, env=environment
            )
        if ended.returncode:
            self._say(f"{editor.text} ended with exit status {ended.returncode}", "error")
        self._feed.hurry()

    def action_explain(self) -> None:
        self.push_screen(Notice(_HELP))


def _waiting(update: Update) -> set[str]:
    if not update.overview:
        return set()
    live = {each.name for each in update.overview.worktrees if each.attention == "waiting"}
    return live | {each.name for each in update.overview.waiting}
