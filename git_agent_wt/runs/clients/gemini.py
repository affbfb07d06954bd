"""Gemini CLI."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from git_agent_wt.runs.clients.client import Client, ClientOutput, Event, Invocation, Turn, option
from git_agent_wt.runs.clients.hooks import label
from git_agent_wt.runs.clients.permissions import AllowedTest
from git_agent_wt.system import files

EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "Notification", "AfterAgent")
# Unattended, it leaves out the tools that would need approval.
_DENIALS = ("tool_not_registered", "policy_violation")
# A rule is matched against the command as a JSON string, which ends with a quote.
_END_OF_A_PART = r'\s*["&|;]'
_END_OF_A_WORD = r'[\s"&|;]'
_RULE = """
[[rule]]
toolName = "run_shell_command"
commandRegex = {pattern}
allowRedirection = true
decision = "allow"
priority = 0
"""


def _options(turn: Turn) -> list[str]:
    mode = "yolo" if turn.full_access else "auto_edit"
    # It does not trust a root outside the checkout, and would exit at once.
    words = ["--skip-trust", f"--approval-mode={mode}", *option("--model", turn.model)]
    words += option("--include-directories", turn.top)
    if turn.test:
        policy = turn.worktree.admin / "agentwt" / "gemini-policy.toml"
        files.write_atomically(policy, _policy(turn.test))
        # The option takes the place of the user's own folder of policies.
        words += [f"--policy={policy}", f"--policy={_home() / 'policies'}"]
    words += turn.extra_words
    if turn.continues:
        words.append(f"--resume={turn.session or 'latest'}")
    return words


def _home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _policy(test: AllowedTest) -> str:
    """Rules of the lowest priority, so that any of the user's own outweighs them."""
    patterns = [_literal(part) + _END_OF_A_PART for part in test.first_parts]
    patterns.append(_literal(test.last_part) + _END_OF_A_WORD)
    return "".join(_RULE.format(pattern=json.dumps(each, ensure_ascii=False)) for each in patterns)


def _literal(part: str) -> str:
    return re.escape(json.dumps(part, ensure_ascii=False)[1:-1])


def _can_allow_test(turn: Turn) -> bool:
    """`--policy` would also override the setting `policyPaths`, and so drop what that forbids."""
    folders = (_home(), turn.worktree.folder / ".gemini", Path("/etc/gemini-cli"))
    settings = [folder / "settings.json" for folder in folders]
    return not any(b"policyPaths" in path.read_bytes() for path in settings if path.is_file())


def _headless(turn: Turn) -> Invocation:
    return Invocation(["gemini", "--output-format=stream-json", *_options(turn)])


def _on_screen(turn: Turn) -> list[str]:
    prompt = option("--prompt-interactive", turn.prompt)
    return ["gemini", *_options(turn), *prompt]


def _hear(event: Event, output: ClientOutput) -> None:
    match event["type"]:
        case "init":
            output.session = event["session_id"]
        case "message" if event["role"] == "assistant":
            output.answer = (output.answer or "") + event["content"]
        case "tool_use":
            output.answer = None  # what it said before was no answer yet
            output.tool_calls.append(label(event["tool_name"], event["parameters"]))
        case "tool_result" if event.get("error", {}).get("type") in _DENIALS:
            output.denied.append(output.tool_calls[-1])
        case "error" if event["severity"] == "error" or "Loop detected" in event["message"]:
            output.error = event["message"]  # it goes on to report a success
        case "result":
            output.has_ended = True
            if event.get("status") == "error":
                output.error = event.get("error", {}).get("message") or "an error"
            output.add_tokens(event["stats"]["total_tokens"])


CLIENT = Client(
    "gemini",
    "gemini",
    _headless,
    _on_screen,
    _hear,
    can_allow_test=_can_allow_test,
    logged_out=r"must specify the GEMINI_API_KEY|set an Auth method|API key not valid",
    lost=r"Error resuming session",
    resuming=("gemini", "--resume", "latest"),
    headless_words=("-p", "--prompt"),
)
