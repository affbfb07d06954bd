"""A client's own screen in a private tmux session, to which any terminal can attach.

The run's command is the tmux server itself, in the foreground. So the client has the caller's
environment and the run's mark, and `stop` and `--timeout` end it as they would any other.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import activity, leases, processes
from git_agent_wt.state import git_hooks
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.system.relay import Relay
from git_agent_wt.workspace import supervisor
from git_agent_wt.workspace.supervisor import Ended, Launch

_MARKER = "agentwt/screen"
"""In the admin folder. It names the latest run that has a screen, or will have one."""
_HUNG_UP = 129
_LOOK_SECONDS = 1.0
_STILL_SECONDS = 4.0
_ANSWER_SECONDS = 10
_SETTINGS = {
    "exit-empty": "on",
    "escape-time": "10",
    "status-left": "",
    "status-right": "Ctrl-b d leaves it running ",
}
_SCRIPT = """\
trap : INT QUIT
cd {folder} || exit
cd {subfolder} 2>/dev/null
env -u TMUX -u TMUX_PANE {command}
echo $? >{status}
tmux capture-pane -p -J -S - | cat -s >>{log}
"""
# A question mark that ends a sentence, unlike that of "? for shortcuts".
_QUESTION = re.compile(r"\w[^\n│]*\S\?(?=\s|$)")


def require() -> None:
    """Raises unless tmux is installed."""
    if not shutil.which("tmux"):
        message = "-i with --detach needs tmux, which was not found"
        hint = "install tmux 3.2 or newer, or leave out --detach"
        raise AgentwtError("not-installed", message, hint)


def announce(worktree: Worktree) -> None:
    """Notes that the worktree's run will have a screen, so that a caller who comes early waits for it."""
    files.write_atomically(worktree.admin / _MARKER, f"{worktree.run.id}\n")


def exists(worktree: Worktree) -> bool:
    """Whether the worktree's run is alive and has a screen, or is about to."""
    is_announced = files.read_line(worktree.admin / _MARKER) == worktree.run.id
    return is_announced and leases.is_running(worktree)


def is_open(worktree: Worktree) -> bool:
    """Whether the client is on that screen now."""
    return _tmux(worktree, "has-session") is not None


def attach(worktree: Worktree) -> None:
    """Shows the screen in this terminal, until the user leaves it or the client ends."""
    with worktree.repo.reporter.progress("waiting for its screen"):
        while not is_open(worktree):
            if not leases.is_busy(worktree):
                return
            time.sleep(0.2)
    subprocess.run([*_client(worktree), "attach-session"])


def supervise(worktree: Worktree, launch: Launch, relay: Relay | None) -> Ended:
    """Runs the command on a new screen, and waits for it. What it last showed goes to the log."""
    folder = _socket(worktree).parent
    folder.mkdir(mode=0o700)
    try:
        script, status = folder / "start", folder / "status"
        script.write_bytes(os.fsencode(_script(worktree, launch, status)))
        server = launch._replace(
            command=["tmux", "-D", "-f", os.devnull, "-S", str(_socket(worktree))],
            confinement=(),
            meanwhile=_Watcher(worktree, script).look,
        )
        ended = supervisor.supervise(worktree, server, relay)
        said = files.read_line(status)
    finally:
        files.delete_tree(folder)
        activity.note(worktree.admin, "working", None, os.getpid())
    if ended.status:
        return ended
    if said:
        return supervisor.ended_with(int(said))
    # Someone has killed the session, and the client may still be on its way out.
    processes.end(lambda: processes.of_runs([str(launch.run)]))
    return Ended(_HUNG_UP, interrupted=True)


def _script(worktree: Worktree, launch: Launch, status: Path) -> str:
    """tmux takes only a short command line, and does not pass on an exit status."""
    return _SCRIPT.format(
        folder=shlex.quote(str(worktree.folder)),
        subfolder=shlex.quote(f"./{launch.subfolder}"),
        command=shlex.join([*launch.confinement, *launch.command]),
        status=shlex.quote(str(status)),
        log=shlex.quote(str(worktree.log)),
    )


def _socket(worktree: Worktree) -> Path:
    """The run's tmux socket. Its path must be short, and the same for callers with another TMPDIR."""
    return Path(f"/tmp/agentwt-screen-{worktree.run.id}/socket")


def _client(worktree: Worktree) -> list[str]:
    return ["tmux", "-N", "-S", str(_socket(worktree))]


def _tmux(worktree: Worktree, *words: str) -> str | None:
    """What the command prints, or None if it fails."""
    with SPAWNING:
        process = subprocess.Popen(
            [*_client(worktree), "-u", *words],
            env=git_hooks.environment(worktree),  # a new session gets this PATH
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    try:
        printed, _ = process.communicate(timeout=_ANSWER_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return None
    return None if process.returncode else printed.decode(errors="replace")


class _Watcher:
    """Opens the session, and then notes an agent whose screen stands still as waiting.

    No hook says so of a dialog at the start, nor of every error and interruption.
    """

    def __init__(self, worktree: Worktree, script: Path) -> None:
        self._worktree = worktree
        self._script = script
        self._is_open = False
        self._shown: str | None = None
        self._looked = self._changed = time.monotonic()

    def look(self) -> None:
        """Does what is due."""
        if not self._is_open:
            self._open()
        elif time.monotonic() - self._looked >= _LOOK_SECONDS:
            self._looked = time.monotonic()
            self._compare(_tmux(self._worktree, "capture-pane", "-p", "-J"))

    def _open(self) -> None:
        words = ["new-session", "-d", "-x120", "-y40", "-nagent", "/bin/sh", str(self._script)]
        for name, value in _SETTINGS.items():
            words += [";", "set-option", "-g", name, value]
        _tmux(self._worktree, *words)
        self._is_open = is_open(self._worktree)

    def _compare(self, shown: str | None) -> None:
        if shown != self._shown:
            self._shown, self._changed = shown, self._looked
        admin = self._worktree.admin
        note = activity.read(admin)
        is_waiting = note and note.state == "waiting" and note.is_current
        is_still = self._looked - self._changed >= _STILL_SECONDS
        if is_still and not is_waiting:
            questions = _QUESTION.findall(shown or "")
            activity.note(admin, "waiting", questions[-1] if questions else None, os.getpid())
        # A dialog that a hook has told of may blink, so only our own note is taken back.
        elif not is_still and is_waiting and note and note.pid == os.getpid():
            activity.note(admin, "working", None, os.getpid())
