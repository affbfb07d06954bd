"""`ask`: a prompt or a backlog becomes an order for each attempt or task."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import leases
from git_agent_wt.guard.findings import Finding, RefusedError
from git_agent_wt.runs import asking, confine, detach, job, resuming, screen, tasks
from git_agent_wt.runs.backlog import progress, reading
from git_agent_wt.runs.backlog.items import LeftOut
from git_agent_wt.runs.backlog.progress import Entry
from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.job import Order
from git_agent_wt.runs.resuming import Resumption
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Phase
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.running import AskRequest, RunRequest
from git_agent_wt.wording import Hint, count, did_you_mean, some
from git_agent_wt.worktrees import conversations, planned, select, starting
from git_agent_wt.worktrees.starting import StartPoint

_WHILE_STARTING = 0.05
_FOR_RESUMING = (
    "resume",
    "name",
    "group",
    "agents",
    "access",
    "jobs",
    "detach",
    "dry_run",
    "owner",
    "json",
)


@dataclass(frozen=True)
class PlannedTask:
    """What a dry run would have started."""

    name: str
    prompt: str


class Plan(NamedTuple):
    """What `ask` is about to start or go on with, and the items of its files that are no tasks."""

    orders: list[Order]
    group: str | None = None
    resumptions: Sequence[Resumption] = ()
    left_out: Sequence[LeftOut] = ()

    @property
    def tasks(self) -> list[PlannedTask]:
        questions = {
            each.worktree.name: each.applied_to(resuming.task_of(each.worktree)).question
            for each in self.resumptions
        }
        questions |= {str(each.name): each.question for each in self.orders}
        return [PlannedTask(name, each.prompt) for name, each in questions.items() if each]


def start(repo: Repo, plan: Plan, request: AskRequest) -> list[Worktree]:
    """Hands the plan's runs to processes of their own, and returns at once."""
    from git_agent_wt.runs import fanout

    batch = fanout.batch(repo, request.jobs, len(plan.orders) + len(plan.resumptions), True)
    with detach.dispatching(repo, batch) as call:
        started = fanout.start_all(repo, plan.orders, call)
        return [*resuming.go_on(plan.resumptions, call, request.detach), *started]


def plan(repo: Repo, request: AskRequest) -> Plan:
    """An order for each attempt or task. With `dry_run`, this writes nothing."""
    if request.is_a_backlog or request.only_resumes:
        return plan_tasks(repo, request)
    orders = _orders_of_prompt(repo, request)
    return Plan(orders, orders[0].how.group)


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


def plan_tasks(repo: Repo, request: AskRequest) -> Plan:
    """Like `plan`, for a request that has tasks or resumes some. It says what it took from any files."""
    if request.count is not None or len(request.agents) > 1:
        raise AgentwtError("usage", "each task is done once, so there is no -n, and one --agent")
    if request.only_resumes:
        return _plan_to_resume(repo, request)
    if not request.is_a_backlog:
        raise AgentwtError("usage", "no task was given")
    if request.words or request.name is not None or request.interactive:
        raise AgentwtError(
            "usage", "tasks bring their own prompts and names: no PROMPT, --name or -i"
        )
    backlogs = [reading.read(repo, path) for path in request.task_files]
    entries = list(progress.entries(repo, backlogs))
    if request.group is None:
        unfinished = (each.worktree.record for each in entries if each.worktree)
        group = next(
            (each.group for each in unfinished if each.pause and not each.is_delivered), None
        )
        request = request.replace(group=group or names.generate("tasks", 5))
    backlog_plan = _plan_backlog(repo, request.replace(resume=False), entries)
    left_out = [
        *(each for backlog in backlogs for each in backlog.left_out),
        *backlog_plan.left_out,
    ]
    if backlogs:
        taken = _what_was_taken(repo, request, backlog_plan)
        repo.reporter.tell("note", taken + reading.what_was_left(left_out))
    return backlog_plan._replace(left_out=left_out)


def _plan_to_resume(repo: Repo, request: AskRequest) -> Plan:
    for field, option in request.parameters().items():
        if field not in _FOR_RESUMING and getattr(request, field, None):
            message = f"a paused task keeps its options, so {option.flags[-1]} needs a prompt"
            raise AgentwtError("usage", message)
    if request.name is not None:
        paused = [select.one_or_removed(repo, request.name)]
        if not resuming.can_go_on(paused[0]):
            hint = Hint("give it a follow-up", "ask", ["--name", request.name, "PROMPT"])
            raise AgentwtError("usage", f"'{request.name}' is not paused", hint)
    elif request.group is not None:
        paused = [each for each in resuming.paused(repo) if each.record.group == request.group]
    else:
        paused = [each for each in resuming.paused(repo) if not resuming.was_stopped_by_name(each)]
    repo.reporter.tell(
        "note", f"going on with {count(len(paused), 'task')}" if paused else "no task is paused"
    )
    groups = {each.record.group for each in paused}
    resumptions = [_resumption(repo, request, each) for each in paused]
    return Plan([], groups.pop() if len(groups) == 1 else None, resumptions)


def _resumption(repo: Repo, request: AskRequest, worktree: Worktree) -> Resumption:
    """Checks that the task's agent is there, or the one that the request puts in its place."""
    if not worktree.conversation or worktree.run.turn == "done":
        return Resumption(worktree)
    agent = asking.checked(
        repo, "go on", next(iter(request.agents), None), request.access, earlier=worktree
    )
    is_confined = agent.full_access and confine.where_possible(repo, request).confine
    return Resumption(worktree, agent, is_confined=is_confined)


def _plan_backlog(repo: Repo, request: AskRequest, entries: Sequence[Entry]) -> Plan:
    named = list(map(_name_and_prompt, request.tasks))
    unnamed: list[str] = []
    if isinstance(request.prompts, Mapping):
        named += request.prompts.items()
    else:
        unnamed += request.prompts
    if (number := len(named) + len(entries) + len(unnamed)) > reading.MOST:
        raise AgentwtError("usage", f"a backlog has at most {reading.MOST} tasks, not {number}")
    given = [name for name, _ in named]
    if len(set(map(names.key, given))) < len(given):
        raise AgentwtError("usage", "each task needs a name of its own")
    texts = [*unnamed, *(each.item.text for each in entries if not each.worktree)]
    if earlier := tasks.started_before(repo, texts):
        warning = f"tasks that were started before are done again: those of {some(earlier)}"
        repo.reporter.tell("warning", warning)
    made_up = iter(tasks.free_names(repo, texts, given))
    named += [(next(made_up), prompt) for prompt in unnamed]
    phases = _phases(
        repo, request, [*(() for _ in named), *(each.item.headings for each in entries)]
    )
    agent = next(iter(request.agents), None)
    orders = [
        _order(repo, request, name, prompt, agent)._replace(phase=next(phases))
        for name, prompt in named
    ]
    resumptions, left_out = [], []
    for entry, phase in zip(entries, phases, strict=True):
        if not entry.worktree:
            orders.append(_order_of_item(repo, request, next(made_up), entry)._replace(phase=phase))
        elif entry.goes_on:
            resumption = _resumption(repo, request, entry.worktree)
            prompt = (
                _prompt_of_item(repo, entry, resumption.agent.agent) if resumption.agent else None
            )
            resumptions.append(resumption._replace(item_prompt=prompt, phase=phase))
        else:
            left_out.append(entry.as_left_out())
    return Plan(
        [order._replace(is_a_task=True) for order in orders], request.group, resumptions, left_out
    )


def _phases(
    repo: Repo, request: AskRequest, headings: Sequence[tuple[str, ...]]
) -> Iterator[Phase | None]:
    """Only tasks that land can build on those before them."""
    numbers = progress.phases(headings, one_by_one=1 in (request.jobs, repo.config.jobs))
    has_phases = request.land and any(numbers)
    return (Phase(str(request.group), number) if has_phases else None for number in numbers)


def _order_of_item(repo: Repo, request: AskRequest, name: str, entry: Entry) -> Order:
    agent = next(iter(request.agents), None)
    order = _new_order(repo, request, name, entry.backlog.prompt(entry.item), agent)
    assert order.question
    question = order.question._replace(prompt=_prompt_of_item(repo, entry, order.question.agent))
    return order._replace(question=question, backlog=entry.backlog.path, item=entry.digest)


def _prompt_of_item(repo: Repo, entry: Entry, agent: str) -> str:
    prompt = entry.backlog.prompt(entry.item)
    return reading.for_a_built_in_client(prompt) if catalog.find(repo, agent).hear else prompt


def _what_was_taken(repo: Repo, request: AskRequest, taken: Plan) -> str:
    """Such as "12 tasks from TODO.md, 4 at a time with claude"."""
    sources = list(map(reading.as_shown, request.task_files))
    if request.tasks:
        sources.append("--task")
    number = len(taken.orders) + len(taken.resumptions)
    parts = [f"{count(number, 'task')} from {some(sources)}"]
    questions = [
        *(each.question for each in taken.orders),
        *(each.agent for each in taken.resumptions),
    ]
    if agents := sorted({each.agent for each in questions if each}):
        at_once = min(filter(None, (request.jobs, repo.config.jobs, number)))
        pace = f"{at_once} at a time " if at_once < number else ""
        parts.append(f"{pace}with {some(agents)}")
    if taken.resumptions:
        parts.append(f"{len(taken.resumptions)} going on after a pause")
    return ", ".join(parts)


def _name_and_prompt(task: str) -> tuple[str, str]:
    name, _, prompt = task.partition("=")
    if not prompt.strip():
        raise AgentwtError("usage", f"--task takes NAME=PROMPT, not '{task}'")
    return name, prompt


def _order(repo: Repo, request: AskRequest, name: str, prompt: str, agent: str | None) -> Order:
    """If the name exists, also in the trash, it is a follow-up."""
    names.check(name)
    if not (earlier := _earlier(repo, name)):
        return _new_order(repo, request.replace(resume=False), name, prompt, agent)
    has_no_folder = earlier.is_planned or earlier.record.has_only_a_conversation
    was_given_up = earlier.removal and not earlier.removal.is_a_landing and not has_no_folder
    if was_given_up:
        return _new_order(repo, request.replace(resume=True), name, prompt, agent, earlier)
    if standing := earlier.record.standing:
        test = standing.test if request.test is None else request.test
        request = request.replace(
            test=test, fix=request.fix or standing.fix, land=request.land or standing.land
        )
    has_never_begun = earlier.run.turn == "due" and (has_no_folder or not leases.is_busy(earlier))
    if has_never_begun and (task := resuming.task_of(earlier).question):
        prompt = f"{task.prompt}\n\n{prompt}"
    order = _new_order(repo, request.replace(resume=True), name, prompt, agent, earlier)
    if has_no_folder and not request.dry_run:  # finding where to start may fetch or store
        how = conversations.with_earlier_options(earlier, order.how)
        point = _stored_start(earlier, request) or starting.point_for(repo, how, earlier.target)
        order = order._replace(how=how, point=point)
    return order._replace(earlier=earlier, phase=earlier.run.phase if earlier.is_planned else None)


def _stored_start(earlier: Worktree, request: AskRequest) -> StartPoint | None:
    """The start that was chosen for a queued task. What `--carry` took then may be nowhere else now."""
    if not earlier.is_planned or request.base or request.pr or request.carry or request.on:
        return None
    if resuming.task_of(earlier).follows_target:
        return None
    return StartPoint(earlier.base, earlier.target, earlier.record.carried)


def _new_order(
    repo: Repo,
    request: AskRequest,
    name: str,
    prompt: str,
    agent: str | None,
    earlier: Worktree | None = None,
) -> Order:
    """What is not given is as in the conversation of the `earlier` worktree."""
    wanted = asking.checked(
        repo, prompt, agent, request.access, request.interactive, earlier, request.detach
    )
    if wanted.full_access and not request.confine:
        request = confine.where_possible(repo, request)
    if request.dry_run:
        job.options_of(repo, request)  # only to check them
    return Order([wanted.agent], name, request, wanted, queue=request.queue)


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
    while (queued := select.planned(repo, name)) and planned.is_starting(queued):
        time.sleep(_WHILE_STARTING)
    if queued and queued.conversation:
        return queued
    return (
        select.named(repo, name) or conversations.find(repo, name) or select.resumable(repo, name)
    )
