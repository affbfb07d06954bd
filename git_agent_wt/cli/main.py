"""The entry point, and the one boundary where errors become messages and exit statuses."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

_WRAPPERS = ("run", "exec")
_WRAPPER_FAILED = 125
_ROLLBACK_SECONDS = 3.0


def main() -> NoReturn:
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
    import click

    from git_agent_wt.cli.root import root
    from git_agent_wt.cli.terminal import Terminal
    from git_agent_wt.errors import AgentwtError, explain

    _mend_streams()
    if args[:1] == ["__complete"]:
        from git_agent_wt.cli import completion

        print("".join(f"{word}\n" for word in completion.candidates(args[1:])), end="")
        return 0
    if args[:1] == ["--json"]:
        args = [*args[1:2], "--json", *args[2:]]
    out, status = Terminal(), 0
    try:
        with root.make_context("git agentwt", args[:] or ["-h"], obj=out) as context:
            root.invoke(context)
    except click.exceptions.Exit as done:
        out.json, status = False, done.exit_code
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as raised:
        if isinstance(raised, click.UsageError):
            out.json = "--json" in (args[: args.index("--")] if "--" in args else args)
            usage = raised.ctx.command_path if raised.ctx else "git agentwt"
            error = AgentwtError("usage", raised.format_message(), f"see the options: {usage} -h")
        elif isinstance(raised, KeyboardInterrupt | click.Abort):
            error = AgentwtError("interrupted", "interrupted")
        elif os.environ.get("AGENTWT_TRACEBACK") and explain(raised).code == "internal":
            raise
        else:
            error = explain(raised)
        out.fail(error)
        is_ours = (
            args[:1]
            and args[0] in _WRAPPERS
            and error.code
            not in ("run-failed", "test-failed", "timeout", "interrupted", "cannot-start")
        )
        status = _WRAPPER_FAILED if is_ours else error.status
    out.finish(status)
    return status


def _handle_signals() -> None:
    """Any request to end unwinds like Ctrl-C. Git repeats each one to us, which must not cut the rollback short."""
    pid, latest = os.getpid(), -_ROLLBACK_SECONDS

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


def _mend_streams() -> None:
    """A closed stream would give its number to the next file that we open."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r"))  # noqa: SIM115
        elif number:
            getattr(sys, name).reconfigure(errors="backslashreplace")
