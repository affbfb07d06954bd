"""The daily commands against those of another release, to catch what has become slower."""

from tests.bench.landing import FINISH
from tests.bench.measuring import generate, measure, row

STEPS = [
    ("`enter`", "git agentwt enter w"),
    ("`rm`", "git agentwt rm w"),
    ("`run -- true`", "git agentwt run -- true"),
]
BATCH = [
    ("`list` of 16", "git agentwt list"),
    ("`land` of 16, with an instant test", "git agentwt land --all --test true"),
    ("its `undo`", "git agentwt undo"),
]


def against(programs, rounds):
    """`programs` is the bin folder of the other release. Each has a repository of its own."""
    repo = generate(100)
    there = f"cd {generate(100)}; PATH={programs}:$PATH"

    def compare(steps, times, before=":", after=":"):
        theirs = [((what, "theirs"), f"{there}; {script}") for what, script in steps]
        t = measure(
            repo,
            times,
            [before, *steps, after],
            [f"{there}; {before}", *theirs, f"{there}; {after}"],
        )
        for what, _ in steps:
            row(f"{what}, against the other release", t[what], t[what, "theirs"], 1)

    compare(STEPS, rounds * 5)
    compare(BATCH, rounds, FINISH, "git agentwt rm --all -f")
