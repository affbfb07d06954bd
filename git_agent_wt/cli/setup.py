"""Commands that plug the tool into a repository, a shell or an agent client."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec

import click

from git_agent_wt.cli import commands, options, text
from git_agent_wt.cli.commands import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import count, shell

_CLIENTS = ("claude-code", "qwen", "codex", "gemini", "cursor")
_TARGETS = ("hooks", "completion", "man", *_CLIENTS)
_for_user: options.Option = options.flag(
    "--global", "for_user", help="For a client: your own settings, not the project's."
)


@command("install", "Add hooks, completion or a client", "hooks claude-code")
@click.argument(
    "targets", nargs=-1, required=True, type=click.Choice(_TARGETS), metavar="TARGET..."
)
@_for_user
def install(out: Terminal, targets: Sequence[str], for_user: bool) -> None:
    """Install each TARGET: hooks (in this repository), completion or man (for you), or the MCP server for
    claude-code, qwen, codex, gemini or cursor. It can be repeated, and keeps everything else."""
    _change(out, targets, for_user, installing=True)


@command("uninstall", "Take them out again", "all")
@click.argument(
    "targets", nargs=-1, required=True, type=click.Choice((*_TARGETS, "all")), metavar="TARGET..."
)
@_for_user
def uninstall(out: Terminal, targets: Sequence[str], for_user: bool) -> None:
    """Undo install. The TARGET all also releases our git locks and drops the pool. It keeps all work, and
    says what remains."""
    if "all" not in targets:
        _change(out, targets, for_user, installing=False)
        return
    from git_agent_wt.actions import install

    with out.repo() as repo:
        out.reply["remains"] = remains = install.let_go(repo)
    try:
        _change(out, _TARGETS, for_user, installing=False, quietly=True)
    finally:
        out.line("released our git locks, and dropped the pool")
        for line in ["what remains:"] * bool(remains) + [f"  {each}" for each in remains]:
            out.line(line)


def _change(
    out: Terminal, targets: Sequence[str], for_user: bool, installing: bool, quietly: bool = False
) -> None:
    from git_agent_wt.actions import hooks, install
    from git_agent_wt.agents import clients

    if for_user and "hooks" in targets and not quietly:
        raise click.UsageError("hooks are installed in one repository, so --global does not apply")
    results: list[install.Installed] = []
    out.reply["results"] = results
    for target in dict.fromkeys(targets):
        with ExitStack() as stack:
            if target == "hooks":
                done = (hooks.install if installing else hooks.uninstall)(
                    stack.enter_context(out.repo())
                )
            elif target in _CLIENTS:
                repo = None if for_user else stack.enter_context(out.repo())
                done = clients.change(
                    target, (repo.caller or repo.home) if repo else None, installing
                )
            else:
                done = install.change(target, installing)
        results += done
        for each in done:
            if each.outcome != "unchanged" or not quietly:
                out.line(
                    f"{'left alone' if each.outcome == 'manual' else each.outcome} {each.path}"
                )
                for line in each.note.split("\n") if each.note else ():
                    out.line(f"  {line}")
    if installing and set(targets) & set(_CLIENTS) and not find_spec("mcp"):
        out.tell("warning", _how_to_get_mcp())
    if manual := [
        each.path for each in results if each.outcome == "manual" and each.target in _CLIENTS
    ]:
        raise AgentwtError("not-installed", f"{manual[0]} has to be edited by hand")


def _how_to_get_mcp() -> str:
    adding = (
        ("pipx", "inject", "git-agentwt")
        if "pipx" in sys.prefix
        else (sys.executable, "-m", "pip", "install")
    )
    return f"the MCP server needs the extra git-agentwt[mcp]; install it with: {shell(*adding, 'mcp>=2.4,<3')}"


@command("doctor", "Find problems, and their fixes")
def doctor(out: Terminal) -> None:
    """Say what is wrong with the installation, hooks, settings or state, and which command mends it."""
    from git_agent_wt.actions import doctor

    with out.repo() as repo:
        out.reply["problems"] = problems = doctor.examine(repo)
    for problem in problems:
        out.line(
            f"{problem.severity}: {problem.message}",
            "error" if problem.severity == "error" else None,
        )
        out.line(f"  {problem.fix}")
    if errors := sum(problem.severity == "error" for problem in problems):
        raise AgentwtError("unhealthy", f"found {count(errors, 'problem')}")
    out.line("nothing is wrong", "good")


@command("pool", "Keep spare checkouts ready", "--size 2")
@click.option(
    "--size", type=click.IntRange(0, 64), metavar="N", help="Keep this many; 0 drops them."
)
def pool(out: Terminal, size: int | None) -> None:
    """Keep spare checkouts, so that a new worktree in a large repository is ready at once. Each takes the
    disk space of a checkout."""
    from git_agent_wt.actions import pool

    with out.repo() as repo:
        result = pool.report(repo) if size is None else pool.resize(repo, size)
    out.reply = plain_reply(result)
    out.line(
        f"{result.ready} of {count(result.size, 'spare')} ready"
        if result.size
        else "the pool is off"
    )


@command("mcp", "Serve agents over MCP on stdio", reports=False)
def mcp(out: Terminal) -> None:
    """Serve the Model Context Protocol on stdin and stdout. Agent clients start this; see install."""
    import gc

    try:
        from git_agent_wt.agents import mcp_server
    except ImportError:
        raise AgentwtError("not-installed", _how_to_get_mcp()) from None
    gc.enable()
    mcp_server.serve()


@command("hook", "Serve a client's worktree hooks", "claude-code", reports=False)
@click.argument("client", type=click.Choice(["claude-code"]), metavar="claude-code")
def hook(out: Terminal, client: str) -> None:
    """Serve Claude Code's WorktreeCreate and WorktreeRemove hooks, which send JSON on stdin."""
    from git_agent_wt.agents import claude_code

    if path := claude_code.serve(b"" if sys.stdin.isatty() else sys.stdin.buffer.read(), out):
        out.path(path)


@command("help", "Show a command's options", "merge", reports=False)
@click.argument("topic", required=False, metavar="[COMMAND]")
def help_(out: Terminal, topic: str | None) -> None:
    """List the commands, or one command's options."""
    context = click.get_current_context().find_root()
    if topic:
        name, found, _ = commands.root.resolve_command(context, [topic])
        assert found
        context = click.Context(found, context, name)
    print(text.safe_lines(context.get_help()))
