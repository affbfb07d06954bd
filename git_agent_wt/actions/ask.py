"""`ask`: turns a prompt into the orders for one run, or for a fan-out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.runs import asking, confine
from git_agent_wt.runs.job import Order, RunOptions
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import store
from git_agent_wt.wording import did_you_mean, our_command
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.starting import Start

_WORDS_IN_A_NAME = 3
_LONGEST_STEM = 24


class Asked(NamedTuple):
    """What the caller has said, beside the options of any run."""

    prompt: str
    name: str | None = None
    agents: Sequence[str] = ()
    copies: int | None = None
    access: str | None = None
    on_screen: bool = False


def orders(
    repo: Repo, asked: Asked, start: Start, options: RunOptions, group: str | None = None
) -> list[Order]:
    """An order for each attempt. One whose name exists, also in the trash, is a follow-up."""
    is_fanout = len(asked.agents) > 1 or asked.copies is not None
    if is_fanout and asked.on_screen:
        raise AgentwtError("usage", "-i opens one agent, so it takes no -n and one --agent")
    if asked.name is None and start.resume:
        raise AgentwtError("usage", "a follow-up needs the worktree's name: ask --name NAME")
    if not is_fanout and (meant := _existing(repo, asked.name, start.on)):
        asked = asked._replace(name=meant.name)
        start = start._replace(on=None) if start.on == meant.branch else start
    stem = _free_stem(repo, asked) if asked.name is None else asked.name
    attempts = _attempts(stem, asked) if is_fanout else {stem: next(iter(asked.agents), None)}
    if is_fanout and group is None:
        group = stem
    made: list[Order] = []
    for name, agent in attempts.items():
        names.check(name)
        earlier = _earlier(repo, name)
        conversation = earlier.conversation if earlier else None
        wanted = asking.checked(
            repo, asked.prompt, agent, asked.access, asked.on_screen, conversation
        )
        if wanted.full_access and not made:
            options = _confined_if_possible(repo, options)
        starting = start._replace(resume=bool(earlier))
        made.append(Order([wanted.agent], name, starting, options, group, wanted))
    return made


def _existing(repo: Repo, name: str | None, branch: str | None) -> Worktree | None:
    """The worktree that `--name` means, as in any command, or else the one that has the branch."""
    worktree = select.live(repo, name or branch) if name or branch else None
    if not name and worktree and worktree.branch != branch:
        return None
    if worktree and not worktree.is_ours:
        raise AgentwtError(
            "name-taken",
            f"ask works only in worktrees that it has made, and '{worktree.name}' is none",
            f"stack a new one on it: {our_command('ask', '--base', worktree.folder)} PROMPT",
            f"or start your agent there: {our_command('exec', worktree.name, '--')} CMD",
        )
    if name and not worktree and not store.resumable(repo, name):
        talking = [each.name for each in Worktree.load_all(repo) if each.conversation]
        if near := did_you_mean(name, talking):
            repo.reporter.tell("note", f"'{name}' is a new worktree, and no follow-up{near}")
    return worktree


def with_prompt(
    repo: Repo, order: Order, prompt: str | None, agent: str | None, access: str | None = None
) -> Order:
    """The order of a caller that gives either a command or a prompt."""
    if prompt is None and not agent and not access:
        return order
    if order.command or prompt is None:
        raise AgentwtError("usage", "give either a command, or a prompt with its agent")
    asked = Asked(prompt, order.name, [agent] if agent else [], access=access)
    return orders(repo, asked, order.start, order.options, order.group)[0]


def _attempts(stem: str, asked: Asked) -> dict[str, str | None]:
    """Each attempt's agent, by its name, which says as much as it takes to tell them apart."""
    agents: list[str | None] = [*asked.agents] or [None]
    each = [agent for agent in agents for _ in range(asked.copies or 1)]
    clients = [(agent or "").partition(":")[0] for agent in each]
    seen: Counter[str] = Counter()
    attempts = {}
    for agent, client in zip(each, clients, strict=True):
        seen[client] += 1
        parts = [stem]
        if len(set(clients)) > 1:
            parts.append(client)
        if len(parts) == 1 or clients.count(client) > 1:
            parts.append(str(seen[client]))
        attempts["-".join(parts)] = agent
    return attempts


def _free_stem(repo: Repo, asked: Asked) -> str:
    """The prompt's first words, with something added if a worktree is or was named like that."""
    words = re.findall(r"[^\W_]+", asked.prompt[:1000].lower())[:_WORDS_IN_A_NAME]
    stem = "-".join(words)[:_LONGEST_STEM].strip("-")
    if not stem:
        return names.generate()
    taken = [each.name for each in Worktree.load_all(repo)]
    taken += [entry.stored.name for entry in store.load_all(repo)]
    prefix = f"refs/heads/{repo.config.branch_prefix}"
    branches = repo.git("for-each-ref", "--format=%(refname)", f"{prefix}{stem}*").lines
    taken += [branch.removeprefix(prefix) for branch in branches]
    if any(names.key(f"{name}-").startswith(names.key(f"{stem}-")) for name in taken):
        return f"{stem}-{files.token(4)}"
    return stem


def _earlier(repo: Repo, name: str) -> Worktree | None:
    if live := select.named(repo, name):
        return live
    entry = store.resumable(repo, name)
    return Worktree(repo, entry.stored) if entry else None


def _confined_if_possible(repo: Repo, options: RunOptions) -> RunOptions:
    try:
        confine.require()
    except AgentwtError as error:
        if not options.confine:
            warning = f"the agent may run any command, and is not confined: {error.message}"
            repo.reporter.tell("warning", warning)
        return options
    return options._replace(confine=True)
