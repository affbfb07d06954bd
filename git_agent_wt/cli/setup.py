"""The commands that set the tool up, and those that serve the agents' clients."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.root import overview, root
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.verbs.setup import (
    CLIENTS,
    TARGETS,
    DoctorRequest,
    HelpRequest,
    HookRequest,
    InitRequest,
    InstallRequest,
    McpRequest,
    PoolRequest,
    UninstallRequest,
)
from git_agent_wt.wording import Hint, count

if TYPE_CHECKING:
    from git_agent_wt.actions.init import SettingsPlan
    from git_agent_wt.setup.result import Installed


def do_init(out: Terminal, request: InitRequest) -> None:
    from git_agent_wt.actions import init

    with out.repo() as repo:
        plan = init.plan(repo, request)
        out.reply = {"settings": plan.shown, "applied": False}
        _show_plan(out, plan)
        has_changes = bool(plan.settings or plan.shared)
        is_agreed = not has_changes or request.yes or _is_confirmed(out, request)
        if is_agreed:
            init.apply(repo, plan)
            out.reply["applied"] = has_changes
            out.line("saved" if has_changes else "nothing to change", "good")
        has_test = repo.config.test or any(each.key == "agentwt.test" for each in plan.settings)
    if request.check:
        _check(out, is_agreed)
    elif is_agreed and has_test:
        out.tell("hint", Hint("to see that the settings work", "init", ["--check"]))


def _check(out: Terminal, is_agreed: bool) -> None:
    import textwrap

    from git_agent_wt.setup import trial

    if not is_agreed:
        out.tell("note", "checking the settings as they are saved, without those changes")
    with out.repo() as repo:  # anew, for the settings that have just been saved
        tried, error = trial.run(repo)
    out.reply["check"] = tried
    for key in tried.passed:
        out.line(f"passed  {key}", "good")
    if error:
        out.line(f"failed  {tried.failed}", "error")
        out.tell("output", "" if out.json else textwrap.indent(tried.output or "", "  "))
        raise error
    out.line(f"a new worktree of {tried.commit[:7]} is set up and passes the test")


def _show_plan(out: Terminal, plan: SettingsPlan) -> None:
    """A value is never cut short: it may be a command that the user is about to trust."""
    for each in plan.shown:
        first, *more = each.value.split("\n")
        out.line(f"{each.key} = {first}", "bold")
        for line in more:
            out.line(f"    {line}", "bold")
        out.line(f"  {each.why}", "dim")
    if plan.shared:
        out.line(f"for the team, in .agentwt.gitconfig: {', '.join(plan.shared)}")


def _is_confirmed(out: Terminal, request: InitRequest) -> bool:
    if not out.can_ask:
        flags = {"--share": request.share, "--inside": request.inside, "--check": request.check}
        given = [flag for flag, is_on in flags.items() if is_on]
        out.tell("hint", Hint("nothing was written; to do so", "init", [*given, "-y"]))
        return False
    question = "Save these settings, and run them?" if request.check else "Save these settings?"
    is_confirmed = click.confirm(question, err=True)
    if not is_confirmed and not request.check:
        raise AgentwtError("interrupted", "nothing was written")
    return is_confirmed


def do_install(out: Terminal, request: InstallRequest) -> None:
    results = _change_each(out, request, request.targets)
    if set(request.targets) & set(CLIENTS) and not find_spec("mcp"):
        out.tell("warning", text.how_to_get("mcp"))
    _raise_if_left_to_the_user(results)


def do_uninstall(out: Terminal, request: UninstallRequest) -> None:
    from git_agent_wt.actions.install import let_go

    if "all" not in request.targets:
        _raise_if_left_to_the_user(_change_each(out, request, request.targets))
        return
    with out.repo() as repo:
        out.reply["remains"] = remains = let_go(repo)
    try:
        _raise_if_left_to_the_user(_change_each(out, request, TARGETS))
    finally:
        out.line("released our git locks, and dropped the pool")
        if remains:
            out.line("what remains:")
        for line in remains:
            out.line(f"  {line}")


def _change_each(
    out: Terminal, request: InstallRequest | UninstallRequest, targets: Sequence[str]
) -> list[Installed]:
    """Installs or uninstalls each target, and reports each as soon as it is done."""
    from git_agent_wt.actions.install import change, needs_repository

    were_named = "all" not in request.targets
    if were_named and request.for_user and "hooks" in targets:
        raise click.UsageError("hooks are installed in one repository, so --global does not apply")
    results: list[Installed] = []
    out.reply["results"] = results
    for target in dict.fromkeys(targets):
        with out.repo() if needs_repository(target, request.for_user) else nullcontext() as repo:
            done = change(repo, target, installing=isinstance(request, InstallRequest))
        results += done
        for result in done:
            if were_named or result.outcome != "unchanged":
                _show_installed(out, result)
    return results


def _raise_if_left_to_the_user(results: Sequence[Installed]) -> None:
    """Raises if a client's settings could not be edited."""
    for result in results:
        if result.outcome == "manual" and result.target != "hooks":
            raise AgentwtError("not-installed", f"{result.path} has to be edited by hand")


def _show_installed(out: Terminal, result: Installed) -> None:
    outcome = "left alone" if result.outcome == "manual" else result.outcome
    out.line(f"{outcome} {result.path}")
    if result.note:
        for line in result.note.split("\n"):
            out.line(f"  {line}")


def do_doctor(out: Terminal, request: DoctorRequest) -> None:
    from git_agent_wt.actions import doctor

    with out.repo() as repo:
        out.reply["problems"] = problems = doctor.examine(repo)
    for problem in problems:
        style = "error" if problem.severity == "error" else None
        out.line(f"{problem.severity}: {problem.message}", style)
        out.line(f"  {problem.fix}")
    if errors := sum(problem.severity == "error" for problem in problems):
        raise AgentwtError("unhealthy", f"found {count(errors, 'problem')}")
    out.line("nothing is wrong", "good")


def do_pool(out: Terminal, request: PoolRequest) -> None:
    from git_agent_wt.actions.pool import pool

    result = out.perform(pool, request)
    if result.size:
        out.line(f"{result.ready} of {count(result.size, 'spare')} ready")
    else:
        out.line("the pool is off")
    if result.installations:
        installations = count(result.installations, "installation")
        out.line(f"{installations} of dependencies kept, {text.size(result.installation_bytes)}")


def do_mcp(out: Terminal, request: McpRequest) -> None:
    try:
        from git_agent_wt.agents import mcp_server
    except ImportError:
        raise AgentwtError("not-installed", text.how_to_get("mcp")) from None
    gc.enable()
    mcp_server.serve()


def do_hook(out: Terminal, request: HookRequest) -> None:
    from git_agent_wt.agents import tool_calls

    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    if request.kind == "agent":
        tool_calls.serve(sent, out)
    elif request.kind == "snapshot":
        tool_calls.snapshot(sent, out)
    else:
        from git_agent_wt.agents import claude_code

        if path := claude_code.serve(sent, out):
            out.path(path)


def do_help(out: Terminal, request: HelpRequest) -> None:
    if not request.topic:
        print(overview(request.everything))
        return
    context = click.get_current_context().find_root()
    name, found, _ = root.resolve_command(context, [request.topic])
    assert found
    print(text.safe_lines(click.Context(found, context, name).get_help()))
