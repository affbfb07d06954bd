"""Outages: a usage limit, a service that is down or a failed login, which pause a client's tasks.

An outage is a note, since losing it costs only one more try.
"""

from __future__ import annotations

import re
import time

from git_agent_wt.runs import reply
from git_agent_wt.runs.clients.client import Client, ClientOutput
from git_agent_wt.state import notes
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Pause, Run
from git_agent_wt.system.stored import Time, Value
from git_agent_wt.wording import clock

_FIRST_PAUSE = 30
_LONGEST_PAUSE = 30 * 60
_LONGEST_WAIT = 12 * 3600
# What the clients pass on from their services. A limit of one turn, such as its length, is none.
_LIMIT = re.compile(
    r"(?i)\b429\b|(usage|session|weekly|rate).?limit|quota|RESOURCE_EXHAUSTED|credit balance"
)
_NO_SERVICE = re.compile(
    r"(?i)(error|status|code)\W+5\d\d\b|overloaded|high demand|unavailable|stream disconnected"
    r"|connection (error|refused|failed)|(unable to|could ?n.t) connect|fetch failed|request timed out"
    r"|ECONN|ENOTFOUND|EAI_AGAIN"
)


class Outage(Value, frozen=True):
    """What is known of a client's trouble."""

    why: str
    began: Time
    noted: Time
    retry: Time | None = None
    """When to try again. None if that takes the user."""
    resets: Time | None = None
    """The end that the client has named."""


def read(repo: Repo, client: str) -> Outage | None:
    """The client's latest outage, unless it has worked since."""
    return notes.read(repo, _key(client), Outage)


def pause_for(run: Run, outage: Outage | None) -> Pause | None:
    """How the outage holds a queued run back, if it does."""
    if not outage or run.turn == "done" or run.is_follow_up or run.asked > outage.noted:
        return None
    if outage.retry and outage.retry <= time.time():
        return None
    if outage.retry and run.is_patient:
        return Pause("outage", outage.why, outage.retry)
    return Pause(
        "outage", f"{outage.why} until {clock(outage.resets)}" if outage.resets else outage.why
    )


def note(repo: Repo, run: Run, client: Client, output: ClientOutput) -> str | None:
    """Notes the outage that has cut a turn short, and returns it in words. None if it was none."""
    error, now = str(output.error), time.time()
    if re.search(client.logged_out, error):
        outage = Outage(
            f"{client.name} is not logged in; start it once by itself to do that", now, now
        )
    elif output.resets or _LIMIT.search(error):
        outage = _passing(repo, run, client, f"{client.name} is at its usage limit", output.resets)
    elif _NO_SERVICE.search(error):
        outage = _passing(
            repo, run, client, f"{client.name} has no service: {reply.one_line(error)}", None
        )
    else:
        return None
    notes.write(repo, _key(client.name), outage)
    return outage.why


def _passing(repo: Repo, run: Run, client: Client, why: str, resets: float | None) -> Outage:
    """An outage that ends by itself. Each pause is as long as all before it."""
    now = time.time()
    earlier = read(repo, client.name)
    began = earlier.began if earlier and earlier.began > run.asked else now
    resets = resets if resets and now < resets < now + 366 * 86400 else None
    retry = resets or now + min(max(now - began, _FIRST_PAUSE), _LONGEST_PAUSE)
    return Outage(why, began, now, retry if retry < began + _LONGEST_WAIT else None, resets)


def lift(repo: Repo, client: str, started: float) -> None:
    """Ends an outage, since a turn that started after it was noted has worked."""
    outage = read(repo, client)
    if outage and outage.noted < started:
        notes.delete(repo, _key(client))


def _key(client: str) -> str:
    return f"outage {client} "
