"""Many callers at once. `make stress` runs this at full size."""

import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

CALLERS = int(os.environ.get("STRESS_CALLERS", 8))
OPERATIONS = int(os.environ.get("STRESS_OPERATIONS", 48))
NAMES = [f"n{n}" for n in range(CALLERS // 2)]

# Each line, with the errors that a lost race makes right.
LINES = {
    "enter --json {}": {"name-taken"},
    "run --json -- true": set(),
    "run --json --name {} -- sh -c 'echo $$ >work'": {"name-taken"},
    "rm --json -f {}": {"not-found", "refused"},
    "restore --json {}": {"not-found", "name-taken"},
    "list --json": set(),
    "gc --json": set(),
}


def test_one_winner_for_a_name(real):
    callers = [real.start("enter --json w") for _ in range(CALLERS)]
    replies = [json.loads(caller.communicate()[0]) for caller in callers]
    assert Counter(reply.get("error", {}).get("code") for reply in replies) == {
        None: 1,
        "name-taken": CALLERS - 1,
    }


def test_a_mixed_load_beside_plain_git(real):
    chance, committing = random.Random(1), threading.Lock()
    plan = [(chance.choice([*LINES, "commit"]), chance.choice(NAMES)) for _ in range(OPERATIONS)]
    real.git("config", "agentwt.gcInterval", "5s")

    def operate(line, name):
        if line == "commit":
            with committing:
                real.sh(f"commit {name} $$")
            return {}
        reply = json.loads(real.wt(line.format(name), status=None).out)
        assert reply["ok"] or reply["error"]["code"] in LINES[line], reply
        assert {each["kind"] for each in reply.get("findings", ())} <= {
            "running",
            "in-use",
            "untracked",
        }, reply
        assert all("changed during the run" in warning for warning in reply["warnings"]), reply
        assert reply.get("outcome") == "auto-cleaned" or "true" not in line, reply
        return reply

    with ThreadPoolExecutor(CALLERS) as callers:
        replies = list(callers.map(operate, *zip(*plan, strict=True)))
    print(Counter(reply.get("error", {}).get("code", "ok") for reply in replies))

    real.settle()
    real.sh("git config agentwt.gcInterval never; git agentwt gc")
    for entry in real.json("trash")["entries"]:
        real.wt("restore", entry["id"], "--as", f"back-{entry['id']}")
    made = sum(reply.get("outcome") == "preserved" for reply in replies)
    assert len({path.read_text() for path in real.path.glob(".agentwt/*/work")}) == made
    real.sh(
        "git agentwt rm --all -f; git agentwt gc; git agentwt trash --empty -f; git fsck --full"
    )
    assert (real.traces(), list(real.path.glob(".git/**/*.lock"))) == ([], [])
