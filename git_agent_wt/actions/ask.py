"""`ask`: a prompt or a backlog becomes an order for each attempt or task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard.findings import Finding, RefusedError
from git_agent_wt.runs import asking, confine, job, screen, tasks
from git_agent_wt.runs.backlog import reading
from git_agent_wt.runs.backlog.items import LeftOut
from git_agent_wt.runs.backlog.reading import Backlog
from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.job import Order
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.running import AskRequest, RunRequest
from git_agent_wt.wording import Hint, count, did_you_mean, some
from git_agent_wt.worktrees import conversations, select, starting


@dataclass(frozen=True)
class PlannedTask:
    """What a dry run would have started."""

    name: str
    prompt: str


class Plan(NamedTuple):
    """What `ask` is about to start, and the items of its files that are no tasks."""

    orders: list[Order]
    left_out: Sequence[LeftOut] = ()

    @property
    def tasks(self) -> list[PlannedTask]:
        return [
            PlannedTask(str(each.name), each.question.prompt)
            for each in self.orders
            if each.question
        ]


def start_backlog(repo: Repo, request: AskRequest) -> list[Worktree]:
    """Starts each task under a supervisor of its own, and returns at once."""
    from git_agent_wt.runs import fanout

    return fanout.start_all(repo, plan_backlog(repo, request).orders, request.jobs)


def plan(repo: Repo, request: AskRequest) -> Plan:
    """An order for each attempt or task. With `dry_run`, this writes nothing."""
    if request.is_a_backlog:
        return plan_backlog(repo, request)
    return Plan(_orders_of_prompt(repo, request))


def _orders_of_prompt(repo: Repo, request: AskRequest) -> list[Order]:
    is_fanout = len(request.agents) > 1 or request.count is not None
    if is_fanout and request.interactive:
        raise AgentwtError("usage", "-i opens one agent, so it takes no -n and one --agent")
    if request.land and (len(request.agents) > 1 or (request.count or 0) > 1):
        message = "--land takes no rivals: a person picks among attempts at one task"
        raise AgentwtError("usage", message)
    if request.name is None and request.resume:
        raise AgentwtError("usage", "a follow-up needs the worktree's name: ask --name NAME")
    if request.name is None and request.on is None and request.queue:
        raise AgentwtError("usage", "--queue holds a follow-up, so it needs --name NAME")
    if not is_fanout and (meant := _existing(repo, request.name, request.on)):
        on = None if request.on == meant.branch else request.on
        request = request.replace(name=meant.name, on=on)
    prompt = " ".join(request.words)
    stem = tasks.free_names(repo, [prompt])[0] if request.name is None else request.name
    attempts = _attempts(stem, request) if is_fanout else {stem: next(iter(request.agents), None)}
    if is_fanout and request.group is None:
        request = request.replace(group=stem)
    return [_order(repo, request, name, prompt, agent) for name, agent in attempts.items()]


def plan_backlog(repo: Repo, request: AskRequest) -> Plan:
    """Like `plan`, for a request that must have tasks. It says what it took from any files."""
    if not request.is_a_backlog:
        raise AgentwtError("usage", "no task was given")
    if request.words or request.name is not None or request.interactive:
        raise AgentwtError(
            "usage", "tasks bring their own prompts and names: no PROMPT, --name or -i"
        )
    if request.count is not None or len(request.agents) > 1:
        raise AgentwtError("usage", "each task is done once, so there is no -n, and one --agent")
    backlogs = [reading.read(repo, path) for path in request.task_files]
    if request.group is None:
        request = request.replace(group=names.generate("tasks", 5))
    orders = _orders_of_tasks(repo, request, backlogs)
    left_out = [each for backlog in backlogs for each in backlog.left_out]
    if backlogs:
        taken = _what_was_taken(repo, request, orders)
        repo.reporter.tell("note", taken + reading.what_was_left(left_out))
    return Plan(orders, left_out)


def _orders_of_tasks(repo: Repo, request: AskRequest, backlogs: Sequence[Backlog]) -> list[Order]:
    named = list(map(_name_and_prompt, request.tasks))
    items = [(backlog, item) for backlog in backlogs for item in backlog.items]
    texts = [item.text for _, item in items]
    if isinstance(request.prompts, Mapping):
        named += request.prompts.items()
    else:
        texts += request.prompts
    if (number := len(named) + len(texts)) > reading.MOST:
        raise AgentwtError("usage", f"a backlog has at most {reading.MOST} tasks, not {number}")
    given = [name for name, _ in named]
    if len(set(map(names.key, given))) < len(given):
        raise AgentwtError("usage", "each task needs a name of its own")
    agent = next(iter(request.agents), None)
    orders = [_order(repo, request, name, prompt, agent) for name, prompt in named]
    made_up = tasks.free_names(repo, texts, given)
    for name, (backlog, item) in zip(made_up, items, strict=False):
        order = _order(repo, request, name, backlog.prompt(item), agent)
        orders.append(_for_an_item(repo, order, backlog))
    for name, prompt in zip(made_up[len(items) :], texts[len(items) :], strict=True):
        orders.append(_order(repo, request, name, prompt, agent))
    if earlier := tasks.started_before(repo, texts):
        warning = f"tasks that were started before are done again: those of {some(earlier)}"
        repo.reporter.tell("warning", warning)
    return [order._replace(is_a_task=True) for order in orders]


def _for_an_item(repo: Repo, order: Order, backlog: Backlog) -> Order:
    question = order.question
    if question and catalog.find(repo, question.agent) in catalog.BUILT_IN.values():
        question = question._replace(prompt=reading.for_a_built_in_client(question.prompt))
    return order._replace(question=question, backlog=backlog.path)


def _what_was_taken(repo: Repo, request: AskRequest, orders: Sequence[Order]) -> str:
    """Such as "12 tasks from TODO.md, 4 at a time with claude"."""
    sources = list(map(reading.as_shown, request.task_files))
    if request.tasks:
        sources.append("--task")
    at_once = min(filter(None, (request.jobs, repo.config.jobs, len(orders))))
    pace = f"{at_once} at a time " if at_once < len(orders) else ""
    agents = sorted({each.question.agent for each in orders if each.question})
    return f"{count(len(orders), 'task')} from {some(sources)}, {pace}with {some(agents)}"


def _name_and_prompt(task: str) -> tuple[str, str]:
    name, _, prompt = task.partition("=")
    if not prompt.strip():
        raise AgentwtError("usage", f"--task takes NAME=PROMPT, not '{task}'")
    return name, prompt


def _order(repo: Repo, request: AskRequest, name: str, prompt: str, agent: str | None) -> Order:
    """If the name exists, also in the trash, it is a follow-up."""
    names.check(name)
    earlier = _earlier(repo, name)
    wanted = asking.checked(
        repo, prompt, agent, request.access, request.interactive, earlier, request.detach
    )
    if wanted.full_access and not request.confine:
        request = confine.where_possible(repo, request)
    how, point = request.replace(resume=bool(earlier)), None
    if request.dry_run:
        job.options_of(repo, how)  # only to check them; finding where to start may fetch or store
    elif earlier and earlier.record.has_only_a_conversation:
        how = conversations.with_earlier_options(earlier, request)
        point = starting.point_for(repo, how, earlier.target)
    return Order([wanted.agent], name, how, wanted, queue=request.queue, point=point)


def with_screen(repo: Repo, request: AskRequest) -> Worktree | None:
    """The worktree whose running screen the request is for, if it is. Only a person can type there."""
    worktree = select.live(repo, request.name) if request.name else None
    if not worktree or request.queue or request.dry_run or not screen.exists(worktree):
        return None
    if request.interactive and not request.words and not request.detach:
        return worktree
    message = f"the agent in '{worktree.name}' is on its own screen"
    hint = Hint("talk to it there", "ask", ["--name", worktree.name, "-i"])
    raise RefusedError(message, [Finding("running", "a run is alive")], hint)


def _existing(repo: Repo, name: str | None, branch: str | None) -> Worktree | None:
    """The worktree that `--name` means, as in any command, or else the one that has the branch."""
    worktree = select.live(repo, name or branch) if name or branch else None
    if not name and worktree and worktree.branch != branch:
        return None
    if worktree and not worktree.is_ours:
        raise AgentwtError(
            "name-taken",
            f"ask works only in worktrees that it has made, and '{worktree.name}' is none",
            Hint("stack a new one on it", "ask", ["--base", str(worktree.folder), "PROMPT"]),
            Hint("or start your agent there", "exec", [worktree.name, "--", "CMD"]),
        )
    if name and not worktree and not _earlier(repo, name):
        talking = [each.name for each in Worktree.load_all(repo) if each.conversation]
        if near := did_you_mean(name, talking):
            repo.reporter.tell("note", f"'{name}' is a new worktree, and no follow-up{near}")
    return worktree


def command_or_prompt(
    repo: Repo,
    request: RunRequest,
    prompt: str | None,
    agent: str | None,
    access: str | None = None,
) -> Order:
    """The order of a caller that gives one of the two."""
    if prompt is None and not agent and not access:
        return Order(request.command, request.name, request)
    if request.command or prompt is None:
        raise AgentwtError("usage", "give either a command, or a prompt with its agent")
    shared = {field: value for field, value in vars(request).items() if field != "command"}
    asked = AskRequest(words=[prompt], agents=[agent] if agent else [], access=access, **shared)
    return _orders_of_prompt(repo, asked)[0]


def _attempts(stem: str, request: AskRequest) -> dict[str, str | None]:
    """Each attempt's agent, by its name, which says as much as it takes to tell them apart."""
    agents: list[str | None] = [*request.agents] or [None]
    each = [agent for agent in agents for _ in range(request.count or 1)]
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


def _earlier(repo: Repo, name: str) -> Worktree | None:
    """The worktree in which a prompt with that name would be a follow-up, live or removed."""
    return (
        select.named(repo, name) or conversations.find(repo, name) or select.resumable(repo, name)
    )
