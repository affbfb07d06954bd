"""Whole nights, each drawn from a seed: what the agents do, and what befalls them.

`make test` plays a few. `STRESS_NIGHTS=300 make stress` plays more, from `FIRST_NIGHT` on.
"""

import os
import random
import shutil
import time
from collections import Counter

import pytest

from tests import night_agent
from tests.night_agent import ledger, tasks
from tests.supervisors import reboot

SOUND = ["finishes", "denied", "breaks", "conflicts", "conflicts", "hangs", "limit", "weekly"]
UNSOUND = ["skips", "quits", "asks"]
FIRST = int(os.environ.get("FIRST_NIGHT", 100))
MORE = range(FIRST, FIRST + int(os.environ.get("STRESS_NIGHTS", 12)))
UNHEARD_SECONDS = 3
"""A turn that ends this shortly before a kill or a stop may not have been heard."""


class Night:
    def __init__(self, repo, seed):
        self.repo = repo
        self.chance = random.Random(seed)
        self.jobs = self.chance.choice([1, 2, 4])
        self.items = []
        self.extra_turns = Counter()
        self.removed = set()
        self.stopped = {}
        """How often each had started when it was stopped by name."""
        repo.git("config", "agentwt.jobs", str(self.jobs))
        for _ in range(4):
            self.add_item()

    def add_item(self):
        if self.chance.random() < 0.25:
            self.items.append(f"## Part {len(self.items)}")
        self.items.append(f"{self.chance.choice(SOUND + UNSOUND)}{len(self.items)}")

    def hand_over(self):
        self.repo.git("switch", "-q", "main")
        asking = night_agent.write_backlog(self.repo, *self.items)
        self.repo.wt(f"{asking} --group g --land --fix --detach")
        self.removed.clear()

    def rows(self):
        listed = self.repo.json("list")
        return [each for key in ("worktrees", "waiting", "failed") for each in listed[key]]

    def pick(self):
        """The name and task of one that has not landed."""
        names = sorted(each["name"] for each in self.rows())
        name = self.chance.choice(names) if names else "none"
        return name, name.partition("-")[0]

    def excuse_unheard_turns(self, since):
        late = since - UNHEARD_SECONDS
        self.extra_turns.update(task for task, end in ledger(self.repo, "finished") if end > late)

    # The mishaps.

    def reboots(self):
        since = time.time()
        reboot(self.repo)
        shutil.rmtree(self.repo.home / "at-work", ignore_errors=True)
        for lock in self.repo.path.glob(
            ".git/**/*.lock"
        ):  # git's own, which are the user's to delete
            lock.unlink()
        unheard = "SELECT name FROM worktrees JOIN runs ON runs.id = run WHERE runs.fields LIKE '%\"begun\"%'"
        names = {name.partition("-")[0] for (name,) in self.repo.sql(unheard)}
        ends = [
            task for task, end in ledger(self.repo, "finished") if end > since - UNHEARD_SECONDS
        ]
        self.extra_turns.update(names.intersection(ends))
        if self.chance.random() < 0.6:
            self.repo.wt("ask --resume --detach")

    def commits(self):
        self.repo.sh(
            f"touch mine{time.time()}; git add mine*; git commit -qm mine mine*", status=None
        )

    def edits(self):
        self.repo.sh("echo edit >>notes.txt")

    def switches(self):
        self.repo.git("switch", "-qC", "side", status=None)

    def follows_up(self):
        name, task = self.pick()
        self.stopped.pop(task, None)
        self.extra_turns[task] += 1
        asking = f"ask --name {name} --queue --detach More"
        if task != "none" and (refused := self.repo.wt(asking, status=None)).status:
            assert "has just started" in refused.err
            self.repo.wt(asking)

    def stops(self):
        name, task = self.pick()
        since = time.time()
        if not self.repo.wt(f"stop {name}", status=None).status:
            self.stopped[task] = tasks(self.repo, "start").count(task)
        self.excuse_unheard_turns(since)

    def stops_all(self):
        since = time.time()
        self.repo.wt("stop --all")
        self.excuse_unheard_turns(since)

    def removes(self):
        name, task = self.pick()
        if not self.repo.wt(f"rm -ff {name}", status=None).status:
            self.removed.add(task)
            self.extra_turns[task] += 1
            self.stopped.pop(task, None)

    def gives_the_file_again(self):
        self.add_item()
        self.hand_over()

    # The morning.

    def wait(self):
        self.repo.wt("wait --group g --timeout 90s", status=0 if self.rows() else None)

    def go_on_to_the_end(self):
        self.repo.go()
        self.wait()
        starts = Counter(tasks(self.repo, "start"))
        assert {task: starts[task] for task in self.stopped} == self.stopped
        self.repo.sh("git checkout -q notes.txt; git switch -q main")
        for _ in range(10):
            if not self.repo.json("ask --resume --detach --group g")["attempts"]:
                return
            self.wait()
        raise AssertionError(f"they stay paused: {self.rows()}")

    def check(self):
        repo = self.repo
        for tip in set(repo.git("reflog", "--format=%H", "main").split()):
            assert not repo.sh(f"git grep -l false {tip} -- bin || true"), "main was red"
        given = {each for each in self.items if each[0] != "#"}
        finished = Counter(tasks(repo, "finished"))
        sound = {each for each in given if each.startswith(tuple(SOUND))}
        answered = {each for each in finished if each.startswith("asks")}
        landed = Counter(night_agent.landed(repo))
        assert set(landed.values()) <= {1}, "a task landed twice"
        assert sound - self.removed <= landed.keys() <= sound | answered, self.rows()
        assert not [task for task in finished if finished[task] > 1 + self.extra_turns[task]]
        assert max((number for _, number in ledger(repo, "start")), default=0) <= self.jobs
        rows = [*self.rows(), *repo.json("list")["landed"]]
        assert {each["name"].partition("-")[0] for each in rows} >= given - self.removed
        assert not [
            each for each in rows if each.get("attention") in ("working", "setting-up", "broken")
        ]


MISHAPS = [
    *[Night.reboots] * 3,
    Night.commits,
    Night.edits,
    Night.switches,
    *[Night.follows_up] * 2,
    Night.stops,
    Night.stops_all,
    Night.removes,
    *[Night.gives_the_file_again] * 2,
]


@pytest.mark.parametrize(
    "seed", [1, 2, 3, *(pytest.param(each, marks=pytest.mark.stress) for each in MORE)]
)
def test_a_night(repo, monkeypatch, seed):
    night_agent.install(repo, monkeypatch)
    night = Night(repo, seed)
    night.hand_over()
    for mishap in night.chance.choices(MISHAPS, k=4):
        time.sleep(night.chance.random() * 1.5)
        print(mishap.__name__, night.items)
        mishap(night)
    night.go_on_to_the_end()
    night.check()
