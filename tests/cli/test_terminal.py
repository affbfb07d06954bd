"""On a real terminal, under tmux."""

import os
import shlex
import sys

import pytest

from tests.scratch import UNTIL_GO, eventually, executable, require

PROMPT = "ready>"
# Like a full-screen agent, it reads Ctrl-Z itself, tidies the screen and then stops.
AGENT = """
import curses, os, signal
os.system("stty susp undef")
count = []
signal.signal(signal.SIGINT, lambda *_: count.append(1))
def main(screen):
    screen.timeout(50)
    while (key := screen.getch()) != ord("q"):
        if key == 26:
            curses.endwin()
            os.kill(os.getpid(), signal.SIGSTOP)
        screen.addstr(0, 0, f"agent at {screen.getmaxyx()[1]} columns, interrupted {len(count)} times")
curses.wrapper(main)
open("new", "w").write(str(len(count)))
"""


class Screen:
    """The shell works at its own pace, so a line is typed only at a prompt, on a screen that is empty."""

    def __init__(self, repo, shell):
        self.repo = repo
        self.tmux("new-session", "-d", "-x", "80", "-y", "50", shell)

    def tmux(self, *args):
        return self.repo.run(
            "tmux", "-u", "-f", "/dev/null", "-S", "tmux", *args, cwd=self.repo.home
        ).out

    def type(self, *keys):
        self.tmux("send-keys", "--", *keys)

    def start(self, line):
        self.finished()
        self.type("C-l")
        self.until(lambda text: text == PROMPT)
        self.type(line, "Enter")
        self.until(lambda text: text != PROMPT)

    def finished(self):
        """What is on the screen once the prompt is back."""
        return self.until(lambda text: text.split("\n")[-1] == PROMPT)

    def run(self, line):
        """The lines that it printed."""
        self.start(line)
        return self.finished().split("\n")[1:-1]

    def shows(self, words):
        return self.until(lambda text: words in text)

    def until(self, condition):
        seen = []
        try:
            eventually(
                lambda: seen.append(self.tmux("capture-pane", "-p").rstrip()) or condition(seen[-1])
            )
        finally:
            print(seen[-1])
        return seen[-1]


@pytest.fixture
def screen(repo):
    require("tmux", "-V")
    opened = []

    def screen(shell="bash --norc"):
        opened.append(
            Screen(
                repo, f"cd {shlex.quote(str(repo.path))}; PS1='{PROMPT} ' HISTFILE= exec {shell}"
            )
        )
        opened[0].finished()
        return opened[0]

    yield screen
    if opened:  # a test that lacks its shell opens none
        opened[0].tmux("kill-server")


def test_a_full_screen_agent_with_ctrl_c_and_ctrl_z(repo, home, screen):
    (home / "agent.py").write_text(AGENT)
    terminal = screen()
    terminal.start(f"git agentwt run --name w -- {sys.executable} ~/agent.py")
    terminal.shows("agent at 80 columns, interrupted 0")
    terminal.type("C-c")
    terminal.shows("interrupted 1")
    terminal.type("C-z")
    terminal.shows("Stopped")
    terminal.start("fg")
    terminal.shows("interrupted 1")
    terminal.type("q")
    terminal.shows("[worktree preserved: w (branch worktree-w)]")
    assert (repo.folder() / "new").read_text() == "1"


def test_fanout_is_live_and_tables_fit(repo, screen):
    terminal = screen()
    terminal.start(
        f"git agentwt fanout --name 缓存 --name b -- sh -c 'echo thinking; touch new; {UNTIL_GO}'"
    )
    terminal.shows("s  thinking\nb     running")
    repo.go()
    ended = terminal.finished()
    assert "land one:" in ended and "running" not in ended
    repo.enter("a-rather-long-name-for-a-cache", "touch new")
    assert terminal.run("git agentwt compare 缓存 a-rather-long-name-for-a-cache")[0].endswith(
        "CONFLICTS  OVERLAPS"
    )
    repo.wt("rm -f a-rather-long-name-for-a-cache")
    lines = terminal.run("git agentwt list")
    assert (
        lines[1].startswith("缓存  ready")
        and lines[1].endswith("…")
        and lines[2].startswith("b     ready")
    )


def test_diff_has_gits_colours_and_pager(repo, screen):
    repo.enter("w", "echo changed >a.txt")
    repo.git("config", "core.pager", "cat -v")
    assert "^[[32mchanged" in screen().run("git agentwt diff w")[-1]


def test_emptying_the_trash_asks(repo, screen):
    repo.agent("touch new; exit 1", status=1)
    terminal = screen()
    for keys, said, left in [
        (["Enter"], "nothing was deleted", ["w"]),
        (["y", "Enter"], "deleted 1 worktree", []),
    ]:
        terminal.start("git agentwt trash --empty")
        terminal.shows("for good? [y/N]")
        terminal.type(*keys)
        assert (said in terminal.finished(), repo.trashed()) == (True, left)


BASH_COMPLETION = os.environ.get(
    "BASH_COMPLETION_SCRIPT", "/usr/share/bash-completion/bash_completion"
)
SHELLS = {
    "bash": (".bashrc", f". {BASH_COMPLETION}; PS1='ready> '"),
    "zsh": (
        ".zshrc",
        "fpath+=(~/.local/share/zsh/site-functions); autoload compinit; compinit -u -D; PS1='ready> '",
    ),
    "fish": (
        ".config/fish/config.fish",
        "function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0",
    ),
}


@pytest.fixture(params=SHELLS)
def shell(request):
    """Each shell that this machine has, with its completion."""
    name = request.param
    require(name, "-c", f"test -e {BASH_COMPLETION}" if name == "bash" else "true")
    return name


def test_tab_completion(repo, home, screen, shell):
    repo.sh(
        "git agentwt install completion; git agentwt enter redis; mkdir -p ~/.local/share/fish/generated_completions"
    )
    (home / SHELLS[shell][0]).write_text(SHELLS[shell][1])
    terminal = screen(shell)
    for typed, completed in [
        ("agentwt mer", "agentwt merge"),
        ("red", "merge redis"),
        ("--squ", "redis --squash"),
    ]:
        terminal.type("git " * typed.startswith("agentwt") + typed, "Tab")
        terminal.shows(completed)
    terminal.type("C-u", "git sho", "w-b", "Tab")
    terminal.shows("git show-branch")


def test_awt_moves_the_shell(repo, home, screen, shell):
    odd = home.parent / "it's a $place"
    repo.sh(
        "git agentwt enter redis; mkdir -p ~/.config/fish ~/.local/share/fish/generated_completions"
    )
    repo.git("worktree", "add", "-q", "-b", "feat", odd)
    start_up, line = SHELLS[shell]
    (home / start_up).write_text(f"{line}\nalias rm='echo no'\nalias cd='echo no'\n")
    repo.wt("install shell")
    terminal = screen(shell)
    terminal.run("builtin cd src")
    terminal.type("awt swi", "Tab")
    terminal.shows("awt switch")
    terminal.type("red", "Tab")
    terminal.shows("switch redis")
    terminal.type("Enter")
    assert terminal.run("touch new; pwd | tail -c 19") == [".agentwt/redis/src"]
    assert terminal.run("awt switch feat; pwd | tail -c 18") == ["it's a $place/src"]
    assert "removed redis" in terminal.run("awt switch -; awt merge")
    assert terminal.run("ls; pwd | tail -c 9") == ["long.txt  new", "repo/src"]
    assert terminal.run("awt path nothing 2>/dev/null || echo failed") == ["failed"]


def test_switch_without_awt_opens_a_shell(repo, screen):
    repo.enter("w")
    terminal = screen()
    terminal.start("SHELL=/bin/sh git agentwt switch w")
    terminal.shows("exit it to come back")
    terminal.type("touch here; exit", "Enter")
    eventually((repo.folder() / "here").exists)


def test_the_title_names_the_worktree_during_a_run(repo, screen):
    terminal = screen()
    terminal.tmux("select-pane", "-T", "earlier")
    terminal.start(f"git agentwt run --name w -- sh -c '{UNTIL_GO}'")
    eventually(lambda: terminal.tmux("display", "-p", "#T") == "w\n")
    repo.go()
    terminal.finished()
    assert terminal.tmux("display", "-p", "#T") == "earlier\n"


def test_the_dashboard_edits_and_picks(repo, screen):
    repo.enter("w", "echo mine >new")
    repo.sh("git agentwt install shell; git config core.editor 'read line; echo $line >new; :'")
    terminal = screen()
    terminal.run(". ~/.bashrc")
    terminal.start("awt switch")
    terminal.shows("+mine")
    terminal.type("e")
    terminal.until(lambda text: "+mine" not in text)
    terminal.type("edited", "Enter")
    terminal.shows("+edited")
    terminal.type("Enter")
    assert terminal.run("cat new") == ["edited"]


def test_the_dashboard_lends_the_terminal_to_a_review(repo, screen):
    repo.enter("w", "echo mine >new")
    repo.wt("exit w --keep")
    repo.hook("agent", "cat >~/prompt; echo Reworded.", "../home")
    repo.hook("editor", 'echo Comment:; read line; echo "$line" >>"$1"; test "$line"', "../home")
    repo.sh("git config agentwt.agent own; git config agentwt.own.command ~/agent")
    repo.sh("git config core.editor ~/editor")
    terminal = screen()
    terminal.start("git agentwt ui")
    terminal.shows("+mine")
    terminal.type("v")
    terminal.shows("Comment:")
    terminal.type("Enter")
    terminal.shows("Enter goes back")
    terminal.type("Enter")
    terminal.shows("review ended with exit status")
    terminal.type("v")
    terminal.until(lambda text: text.endswith("Comment:"))
    terminal.type("Say whose", "Enter")
    terminal.shows("Reworded.")
    assert "Say whose" in (repo.home / "prompt").read_text()


def test_the_dashboard_attaches_to_an_agent_that_has_a_screen(repo, screen, monkeypatch):
    executable(repo.home / "bin/claude", f"echo On its screen; head -1 >answer; {UNTIL_GO}")
    monkeypatch.setenv("PATH", f"{repo.home}/bin:{os.environ['PATH']}")
    repo.wt("ask -i --detach --name w Hello")
    terminal = screen()
    terminal.start("git agentwt ui")
    terminal.shows("w: Hello")
    terminal.type("a")
    terminal.shows("Ctrl-b d leaves it running")
    terminal.type("Drop it", "Enter")
    terminal.shows("Drop it")
    terminal.type("C-b", "d")
    terminal.shows("+Drop it")
