"""Applies the gate's rules that need no test run to the work that is about to land."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from git_agent_wt.errors import AgentwtError
from git_agent_wt.gate import inline_tests, outgoing, recipes
from git_agent_wt.gate.outgoing import Outgoing
from git_agent_wt.git import commits, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.landing.plan import Plan
from git_agent_wt.landing.work import Work
from git_agent_wt.wording import some


class Held(AgentwtError):
    """Work that lands only once a person has accepted it."""

    def __init__(self, why: str, is_about_tests: bool = False) -> None:
        super().__init__("held", why)
        self.is_about_tests = is_about_tests


class Holds:
    """The rules of one call. Each is applied to a worktree's files once."""

    def __init__(self, secrets: bool = False, strays: bool = False, test: str = "") -> None:
        """`strays` are dumps, caches and lost lines. `test` is the command that must stay as it is."""
        self._secrets = secrets
        self._strays = strays
        self._test = test
        self._found: dict[object, Held | None] = {}

    def check_work(self, work: Work) -> None:
        """Raises Held if a repair has dropped the target's lines, and nobody has touched them since."""
        git, suspects = work.worktree.repo.git, work.worktree.record.dropped_in
        paths = [
            path for path in suspects if trees.id_at(git, work.staged.tree, path) == suspects[path]
        ]
        if paths and self._strays:
            raise Held(f"its repair dropped what had landed in {some(paths, 3)}")

    def check_plan(self, plan: Plan) -> None:
        """Raises Held if a rule is against what the plan would publish."""
        work = plan.work
        key = (work.worktree.id, work.staged.head, work.staged.tree, plan.keeps_its_ids, plan.shape)
        if key not in self._found:
            self._found[key] = next(self._against(plan), None) if plan.shape != "nothing" else None
        if held := self._found[key]:
            raise held

    def _against(self, plan: Plan) -> Iterator[Held]:
        worktree = plan.work.worktree
        if self._secrets:
            going_out = _outgoing(plan)
            if why := outgoing.leak(worktree, going_out):
                yield Held(why)
            if self._strays and (why := outgoing.bulk(worktree, going_out)):
                yield Held(why)
        if self._test and (
            why := against_tests(worktree.repo.git, plan.target.tip, plan.tree, self._test)
        ):
            yield Held(why, is_about_tests=True)


def against_tests(git: Git, old: str, new: str, command: str) -> str | None:
    """What a change does to the tests that no second run could take back, in words."""
    if changes := recipes.changed(git, old, new, command):
        parts = [f"{each.title} in {each.path}" for each in changes]
        return f"it changes how the tests are run: {some(parts, 2)}"
    return inline_tests.loss(git, old, new, command)


def _outgoing(plan: Plan) -> Outgoing:
    git, tip = plan.work.worktree.repo.git, plan.target.tip
    if plan.keeps_its_ids:
        written = outgoing.written_by(git, plan.span.commits)
    else:
        steps = pairwise([tip, *(pick.tree for pick in plan.picks), plan.tree])
        written = [change for old, new in steps for change in trees.differences(git, old, new)]

    def messages() -> Iterator[str]:
        yield from (commit.message for commit in commits.read(git, plan.span.commits))

    return Outgoing(written, messages(), tip)
