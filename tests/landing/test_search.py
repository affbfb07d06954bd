"""The search for who lands, on made-up worlds in which a tree is a set of names."""

import random
from dataclasses import dataclass, field

import pytest

from git_agent_wt.landing import search
from git_agent_wt.landing.tally import Tally

NAMES = [f"w{number:02}" for number in range(16)]


@dataclass
class World:
    culprits: set = field(default_factory=set)
    clashes: list = field(default_factory=list)
    conflicts: list = field(default_factory=list)
    needs: dict = field(default_factory=dict)
    """The first fails without the second."""
    flakes: set = field(default_factory=set)
    """The numbers of the runs that fail for no reason, if their tree has not failed before."""
    target_needs: str | None = None
    test_editors: set = field(default_factory=set)
    benders: set = field(default_factory=set)
    """They fail the target's tests."""
    named: str | None = None
    """Whose files each failure names."""
    down_from: float = float("inf")
    """From this run on, the machine fails them all."""
    runs: int = 0

    def __post_init__(self):
        self.tally = Tally(self.run)

    def is_green(self, tree):
        return not (
            tree & self.culprits
            or any(pair <= tree for pair in self.clashes)
            or any(name in tree and need not in tree for name, need in self.needs.items())
            or (self.target_needs and self.target_needs not in tree)
        )

    def run(self, trial):
        tree, tests = trial
        self.runs += 1
        is_a_flake = self.runs in self.flakes and not self.tally.failures(trial)
        is_down = self.runs >= self.down_from
        is_bent = tests == "target" and tree & self.benders
        return self.is_green(tree) and not (is_a_flake or is_down or is_bent)

    def trial(self, stack, tests="own"):
        return frozenset(stack), tests if {*stack} & {*self.benders, *self.test_editors} else "own"

    def fits(self, stack):
        return not any(pair <= set(stack) for pair in self.conflicts)

    def passes(self, stack, tests, confirmed):
        assert self.fits(stack)
        return self.tally.passes(self.trial(stack, tests), confirmed)

    def passes_again(self, stack):
        return self.tally.passes_again(self.trial(stack))

    def suspect(self, stack, tests, among):
        return self.named if self.named in among else None

    def has_passed_since(self, stack, tests):
        return self.tally.has_passed_since(self.trial(stack, tests))


def decide(names, parents, world, each=False):
    return search.decide(search.Batch(names, parents, each), world)


def outcomes(decision):
    return {name: (each.outcome, each.partner) for name, each in decision.stayed.items()}


def test_a_green_batch_costs_one_run():
    world = World()
    assert decide(NAMES, {}, world).landed == tuple(NAMES) and world.runs == 1


def test_a_green_batch_that_changes_tests_costs_two():
    world = World(test_editors=set(NAMES[:9]))
    assert decide(NAMES, {}, world).landed == tuple(NAMES) and world.runs == 2


@pytest.mark.parametrize("culprit", NAMES)
def test_one_culprit_of_16_costs_4_runs_if_named_8_if_not_and_9_if_another_is(culprit):
    for named in (None, *NAMES):
        world = World(culprits={culprit}, named=named)
        assert outcomes(decide(NAMES, {}, world)) == {culprit: ("failed", None)}
        assert world.runs <= {culprit: 4, None: 8}.get(named, 9)


@pytest.mark.parametrize("hanging", NAMES[:13])
def test_the_targets_tests_run_only_on_what_would_land(hanging):
    world = World(culprits={hanging}, test_editors=set(NAMES[:9]))
    assert len(decide(NAMES[:13], {}, world).landed) == 12 and world.runs <= 9


@pytest.mark.parametrize("down_from", range(1, 8))
def test_a_machine_that_goes_down_gets_nobody_blamed(down_from):
    for culprits in (set(), {"w09"}):
        world = World(culprits, test_editors={"w02"}, down_from=down_from)
        assert set(decide(NAMES, {}, world).stayed) <= culprits


def test_an_earlier_pass_is_no_alibi():
    world = World(down_from=1)
    world.tally.recall(world.trial(()), [True])
    assert decide(["w"], {}, world) == ((), {}, True)


@pytest.mark.parametrize(
    ("results", "verdict"), [("P", True), ("FF", False), ("FPF", False), ("FPP", True)]
)
def test_only_two_passes_in_a_row_outweigh_a_failure(results, verdict):
    remaining = list(results)
    tally = Tally(lambda tree: remaining.pop(0) == "P")
    assert (tally.passes("tree", confirmed=True), remaining) == (verdict, [])


def test_where_all_are_bad_each_is_tested_by_itself():
    world = World(culprits=set(NAMES))
    assert len(decide(NAMES, {}, world).stayed) == 16
    assert world.runs <= 2 * 16 + 2 * 4 + 2  # two failures each, two searches, and the target twice


def test_a_clash_names_the_partner():
    world = World(clashes=[{"w03", "w11"}])
    assert outcomes(decide(NAMES, {}, world)) == {"w11": ("failed", "w03")}


@pytest.mark.parametrize("each", [False, True])
def test_the_search_blames_nobody_for_a_red_target(each):
    assert decide(NAMES, {}, World(target_needs="absent"), each) == ((), {}, True)
    assert sorted(decide(NAMES, {}, World(target_needs="w05"), each).landed) == NAMES


def test_a_flake_blames_nobody():
    world = World(flakes={1})
    assert decide(NAMES, {}, world).landed == tuple(NAMES) and world.tally.flaky


def test_a_conflict_with_a_culprit_is_tried_again():
    world = World(culprits={"a"}, conflicts=[{"a", "b"}])
    decision = decide("abc", {"c": "a"}, world)
    assert decision.landed == ("b",)
    assert outcomes(decision) == {"a": ("failed", None), "c": ("blocked", "a")}


def random_world(dice):
    names = NAMES[: dice.randint(2, 16)]

    def pairs():
        return [dice.sample(names, 2) for _ in range(dice.choice([0, 0, 1, 2]))]

    world = World(
        culprits=set(dice.sample(names, min(len(names), dice.choice([0, 0, 1, 2, 6])))),
        clashes=list(map(set, pairs())),
        conflicts=list(map(set, pairs())),
    )
    world.named = dice.choice([None, *names])
    world.test_editors = set(dice.sample(names, 2))
    if dice.random() < 0.3:
        world.benders = set(dice.sample(names, dice.choice([1, 2])))
    elif dice.random() < 0.4:
        world.flakes = set(dice.sample(range(1, 15), 3))
    else:
        world.needs = dict(pairs())
    return names, {max(pair): min(pair) for pair in pairs()}, world


def test_thousands_of_worlds():
    for seed in range(4000):
        dice = random.Random(seed)
        names, parents, world = random_world(dice)
        each = dice.random() < 0.2
        landed, stayed, target_fails = decide(names, parents, world, each)
        result = frozenset(landed)
        assert not target_fails and sorted([*landed, *stayed]) == names, seed
        for tests in ("own", "target"):
            assert not landed or world.tally.verdict(world.trial(landed, tests)), seed
        for end, name in enumerate(landed):
            assert parents.get(name) in (None, *landed[:end]), seed
            assert not each or world.tally.verdict(world.trial(landed[: end + 1])), seed
        for name, why in stayed.items():
            is_free = parents.get(name) in (None, *landed) and world.fits((*landed, name))
            is_sound = world.is_green(result | {name}) and name not in world.benders
            assert not (is_free and is_sound), seed
            assert why.outcome != "held" or name in world.benders, seed
            if why.outcome in ("failed", "held"):
                assert world.tally.failures(world.trial(why.stack, why.tests)) >= 2, seed
                assert world.has_passed_since(why.stack, why.tests), seed
            if why.outcome == "failed" and why.partner and not world.needs:
                assert any(why.partner in pair for pair in world.clashes), seed
