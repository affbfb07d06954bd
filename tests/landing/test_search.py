"""The search for who lands, on made-up worlds in which a tree is a set of names."""

import random
from dataclasses import dataclass, field

import pytest

from git_agent_wt.landing.search import Tally, decide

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

    def run(self, tree):
        self.runs += 1
        is_a_flake = self.runs in self.flakes and not self.tally.failures[tree]
        return self.is_green(tree) and not is_a_flake

    def fits(self, stack):
        return not any(pair <= set(stack) for pair in self.conflicts)

    def verdict(self, stack, confirmed):
        assert self.fits(stack)
        return "passed" if self.tally.passes(frozenset(stack), confirmed) else "failed"


def outcomes(decision):
    return {name: (each.outcome, each.partner) for name, each in decision.stayed.items()}


def test_a_green_batch_costs_one_run():
    world = World()
    assert decide(NAMES, {}, world).landed == tuple(NAMES) and world.runs == 1


@pytest.mark.parametrize("culprit", NAMES)
def test_one_culprit_of_16_costs_at_most_8_runs(culprit):
    world = World(culprits={culprit})
    assert outcomes(decide(NAMES, {}, world)) == {culprit: ("failed", None)}
    assert world.runs <= 8


def test_where_all_are_bad_each_is_tested_by_itself():
    world = World(culprits=set(NAMES))
    assert len(decide(NAMES, {}, world).stayed) == 16
    assert world.runs <= 2 * 16 + 2 * 4 + 1  # two failures each, two searches, and the target


def test_a_clash_names_the_partner():
    world = World(clashes=[{"w03", "w11"}])
    assert outcomes(decide(NAMES, {}, world)) == {"w11": ("failed", "w03")}


@pytest.mark.parametrize("each", [False, True])
def test_the_search_blames_nobody_for_a_red_target(each):
    assert decide(NAMES, {}, World(target_needs="absent"), each) == ((), {}, True)
    assert sorted(decide(NAMES, {}, World(target_needs="w05"), each).landed) == NAMES


def test_a_flake_blames_nobody():
    world = World(flakes={1})
    assert decide(NAMES, {}, world).landed == tuple(NAMES) and world.tally.is_flaky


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
    if dice.random() < 0.3:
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
        assert not landed or result in world.tally.passed, seed
        for end, name in enumerate(landed):
            assert parents.get(name) in (None, *landed[:end]), seed
            assert not each or frozenset(landed[: end + 1]) in world.tally.passed, seed
        for name, why in stayed.items():
            is_free = parents.get(name) in (None, *landed) and world.fits((*landed, name))
            assert not (is_free and world.is_green(result | {name})), seed
            if why.outcome == "failed":
                assert world.tally.failures[frozenset(why.stack)] >= 2, seed
            if why.outcome == "failed" and why.partner and not world.needs:
                assert any(why.partner in pair for pair in world.clashes), seed
