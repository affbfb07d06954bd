"""The entry point, and the one boundary where errors become messages and exit statuses."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from git_agent_wt.errors import AgentwtError

# These exit with their command's status, so a failure of their own has one that stands apart.
_WRAPPERS = ("run", "ask", "exec")
_WRAPPER_FAILED = 125
_FAILURES_OF_THE_COMMAND = (
    "run-failed",
    "test-failed",
    "timeout",
    "interrupted",
    "cannot-start",
    "no-attempt-succeeded",
    "not-landed",
)
_ROLLBACK_SECONDS = 3.0


def main() -> NoReturn:
    """Runs the command line, and ends the process with its status."""
    gc.disable()  # importing makes many objects and no garbage
    _handle_signals()
    try:
        status = _respond(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        status = 130
    except OSError as error:
        print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
        status = 1
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # skips the interpreter's slow teardown


def _respond(args: list[str]) -> int:
    _mend_streams()
    if args[:1] == ["__complete"]:
        from git_agent_wt.cli import completion

        print("".join(f"{word}\n" for word in completion.candidates(args[1:])), end="")
        return 0
    if args[:1] == ["--json"]:  # it is each command's option, but may come before the command
        args = [*args[1:2], "--json", *args[2:]]
    return _run(args)


def _run(args: list[str]) -> int:
    import click

    from git_agent_wt.cli.root import root
    from git_agent_wt.cli.terminal import Terminal

    out = Terminal()
    status = 0
    try:
        with root.make_context("git agentwt", list(args) or ["-h"], obj=out) as context:
            root.invoke(context)
    except click.exceptions.Exit as done:
        out.json = False
        status = done.exit_code
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as raised:
        error = _as_error(raised)
        if error.code == "internal" and os.environ.get("AGENTWT_TRACEBACK"):
            raise
        if isinstance(raised, click.UsageError):  # parsing may not have reached `--json`
            out.json = _asks_for_json(args)
        out.fail(error)
        status = _exit_status(args, error)
    out.finish(status)
    return status


def _as_error(raised: Exception | KeyboardInterrupt) -> AgentwtError:
    import click

    from git_agent_wt.errors import AgentwtError, explain

    if isinstance(raised, click.UsageError):
        command = raised.ctx.command_path if raised.ctx else "git agentwt"
        return AgentwtError("usage", raised.format_message(), f"see the options: {command} -h")
    if isinstance(raised, KeyboardInterrupt | click.Abort):
        return AgentwtError("interrupted", "interrupted")
    return explain(raised)


def _asks_for_json(args: list[str]) -> bool:
    ours = args[: args.index("--")] if "--" in args else args
    return "--json" in ours


def _exit_status(args: list[str], error: AgentwtError) -> int:
    if args and args[0] in _WRAPPERS and error.code not in _FAILURES_OF_THE_COMMAND:
        return _WRAPPER_FAILED
    return error.status


def _handle_signals() -> None:
    """Makes any request to end unwind like Ctrl-C.

    Git repeats each one to us, which must not cut the rollback short.
    """
    pid = os.getpid()
    latest = -_ROLLBACK_SECONDS

    def interrupt(number: int, frame: object) -> None:
        nonlocal latest
        if os.getpid() != pid:  # sh's fork, just before it becomes git
            os._exit(128 + number)
        if time.monotonic() - latest > _ROLLBACK_SECONDS:
            latest = time.monotonic()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    # Where a launcher has left this ignored, `subprocess` reads every exit status as 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def _mend_streams() -> None:
    """Lets the output streams take any text, and opens /dev/null for a closed stream.

    A closed stream would give its number to the next file that we open.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r"))  # noqa: SIM115
        elif number:
            getattr(sys, name).reconfigure(errors="backslashreplace")
