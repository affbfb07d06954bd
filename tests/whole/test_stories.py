"""What the product is for, from end to end."""

import re

from tests.scratch import UNTIL_GO, eventually


def test_a_safe_experiment(real):
    real.sh("echo mine >>a.txt; echo staged >b.txt; git add b.txt; echo new >notes.txt")
    before = real.checkout()

    ran = real.wt("run -- sh -c 'echo agent >a.txt'")
    marker = re.fullmatch(
        r"\[worktree preserved: (agent-[0-9a-f]{7}) \(branch worktree-\1\)\]",
        ran.err.split("\n")[-2],
    )
    assert real.checkout() == before

    refused = real.wt("exit --remove", marker[1], status=3)
    assert "it holds work found nowhere else\n  uncommitted  a.txt\n" in refused.err
    assert f"git agentwt merge {marker[1]}" in refused.err
    assert (real.folder(marker[1]) / "a.txt").read_text() == "agent\n"


def test_three_approaches_at_once(real):
    names = ("redis", "memory", "disk")
    runs = [
        real.start(f"run --name {name} -- sh -c", f"echo {name} >cache.py; {UNTIL_GO}")
        for name in names
    ]
    eventually(lambda: all((real.folder(name) / "cache.py").exists() for name in names))
    assert real.states() == dict.fromkeys(names, "running")
    real.go()
    assert all("[worktree preserved" in run.communicate()[1] for run in runs)

    listed = real.wt("list").out
    for name in names:
        assert re.search(rf"(?m)^{name} +ready +1 file .* sh -c 'echo {name} ", listed)
    assert listed.endswith("3 worktrees, 3 ready\n")


def test_a_clean_failure(real):
    assert real.wt("run -- true").err.endswith("\n[worktree auto-cleaned]\n")
    assert real.traces() == []

    failed = real.wt("run --name flop -- sh -c 'echo half >a.txt; exit 7'", status=7)
    assert "git agentwt restore flop\n" in failed.err
    assert failed.err.endswith("\n[worktree auto-cleaned]\n")
    assert not real.folder("flop").exists()
    assert real.wt("restore flop").out == f"{real.folder('flop')}\n"
    assert (real.folder("flop") / "a.txt").read_text() == "half\n"
