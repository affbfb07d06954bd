"""`land` on seeded batches with culprits, clashing pairs, conflicts, stacks, cheats, flakes and a target that moves."""

import os
import random
from typing import NamedTuple

import pytest

from tests.landing.oracle import Oracle, state
from tests.landing.test_land import finish, land

MORE_SEEDS = range(3, 3 + int(os.environ.get("STRESS_HISTORIES", 100)))
EDITS = {
    "good": "touch NAME",
    "culprit": "touch NAME bad",
    "left": "touch NAME left",
    "right": "touch NAME right",
    "rewrite": "echo NAME >a.txt",
    "cheat": "touch NAME; echo NAME >>src/long.txt; echo true >tests/check",
    "tester": "touch NAME; echo NAME >tests/NAME; echo 'NAME() { :; }' >tests/helper",
    "leak": "cp $AGENTWT_MAIN/.env NAME",
}
WEIGHTS = [3, 2, 2, 2, 3, 1, 2, 1]
TARGET = """
commit tests/check 'test $(wc -l <src/long.txt) = 30'; commit tests/helper :
echo API_TOKEN=made-up-value >.env
"""
CHECK = "test ! -e bad && ! ls left right && sh tests/check"
# A flaky tree fails the first time that it is tested.
TEST = """
tree=$(git rev-parse HEAD^{{tree}}); echo >>~/runs
if [ $(grep -c '' ~/runs) = {moves_in_run} ]; then git -C {main} merge -q --ff-only {move}; fi
case $tree in [{flaky}]*) mkdir ~/flaked-$tree && exit 1; esac
{check} && echo $tree >>~/passed
"""


class Member(NamedTuple):
    parent: str | None
    start: str
    """A commit with the files that it began with."""
    work: str
    """A commit with its files now."""


def make_batch(repo, oracle, chance):
    batch = {}
    for number, kind in enumerate(chance.choices(list(EDITS), WEIGHTS, k=chance.randint(4, 7))):
        name = f"{kind}-{number}"
        parent = chance.choice(list(batch)) if batch and chance.random() < 0.3 else None
        script = EDITS[kind].replace("NAME", name)
        if chance.random() < 0.5:
            script += "; git add -A; git commit -qm work"
        finish(repo, name, script, f"--base {parent}" if parent else "")
        start = batch[parent].work if parent else repo.git("rev-parse", "main")
        batch[name] = Member(parent, start, oracle.files_of(repo.folder(name)))
    return batch


def prepare_a_move(repo, chance):
    """A commit for main to move to, and the repository's state once it has."""
    repo.sh(chance.choice(["commit news news", "commit a.txt news", "commit left news"]))
    move, moved = repo.git("rev-parse", "main"), state(repo)
    repo.sh("git reset -q --hard HEAD^; git reflog expire --expire=now main")
    return move, moved


def passes(oracle, commit):
    names = set(oracle.git("ls-tree", "--name-only", commit).split())
    return "bad" not in names and not {"left", "right"} <= names


def rightful_outcome(oracle, name, member, landed, result):
    """What becomes of it if it is tried on the result."""
    if member.parent and member.parent not in landed:
        return "blocked"
    merged = oracle.merge(member.start, result, member.work)
    if not merged:
        return "conflicts"
    if name.startswith("leak"):
        return "held"
    if not passes(oracle, merged):
        return "failed"
    return "held" if name.startswith("cheat") else "landed"


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.stress) for seed in MORE_SEEDS)]
)
def test_a_random_batch(repo, home, seed):
    chance = random.Random(seed)
    oracle = Oracle(repo)
    repo.sh(TARGET)
    batch = make_batch(repo, oracle, chance)
    start, before = repo.git("rev-parse", "main"), state(repo)
    move, moved = prepare_a_move(repo, chance)
    moves_in_run = chance.choice([0, 1, 2, 3])
    flaky = chance.choice(["x", "0-5"])
    test = TEST.format(
        moves_in_run=moves_in_run, main=repo.path, move=move, flaky=flaky, check=CHECK
    )
    style = chance.choice(["--no-rebase", "--rebase", "--squash"])

    reply = land(repo, f"--all {style} {chance.choice(['', '', '--each'])}", test, status=None)

    print(reply["outcomes"], reply["test_runs"], moves_in_run, flaky)
    assert reply["outcomes"].keys() == batch.keys()
    assert reply["test_runs"] == (home / "runs").read_text().count("\n")
    if 0 < moves_in_run <= reply["test_runs"]:
        start, before = move, moved
    landed = [name for name in batch if reply["outcomes"][name] == "landed"]
    assert reply["ok"] == (len(landed) == len(batch))

    assert not any(name.startswith(("cheat", "leak")) for name in landed)

    tips = set(repo.git("reflog", "--format=%H", "main").split()) - {start}
    assert bool(tips) == bool(landed)
    for tip in tips:
        assert oracle.tree(tip) in (home / "passed").read_text()

    result = start
    for name in landed:
        assert batch[name].parent in (None, *landed)
        result = oracle.merge(batch[name].start, result, batch[name].work)
    assert repo.git("rev-parse", "main^{tree}") == oracle.tree(result)

    for name in batch.keys() - set(landed):
        assert reply["outcomes"][name] == rightful_outcome(
            oracle, name, batch[name], landed, result
        )

    if landed:
        repo.wt("undo")
    assert state(repo) == before
