"""`git agentwt doctor`."""

from __future__ import annotations

from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import count


@command("doctor")
def doctor(out: Terminal) -> None:
    """Say what is wrong with the installation, hooks, settings or state, and which command mends
    it."""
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
