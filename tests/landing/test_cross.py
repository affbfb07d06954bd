"""`compare --cross`: who is recommended, at what cost, and that no attempt is changed."""

import random
import re

import git_agent_wt
from git_agent_wt.landing import choice
from git_agent_wt.landing.choice import BASE, Entrant
from tests.scratch import UNTIL_GO, eventually

TEST = 'echo >>~/runs; for each in tests/*; do sh "$each" || exit; done'
OLD_TEST = "mkdir tests; echo true >tests/other; echo 'grep -q old code' >tests/old; echo old >code"


def start(repo, **attempts):
    repo.sh(f"{OLD_TEST}; git add .; git commit -qm tests")
    repo.git("config", "agentwt.test", TEST)
    for name, script in attempts.items():
        repo.agent(script, f"--name {name} --group g")


def makes(*words):
    """An attempt that adds these words to the code, and a test of them."""
    test = " && ".join(f"grep -q {word} code" for word in words)
    return f"echo {' '.join(words)} >>code; echo '{test}' >tests/new"


def test_the_thorough_attempt_wins_and_the_one_that_deletes_a_test_is_out(repo):
    cheat = "echo one two >code; rm tests/old"
    start(repo, part=makes("one"), whole=makes("one", "two"), cheat=cheat)
    before = [repo.checkout(repo.folder(name)) for name in repo.states()], repo.states()
    reply = repo.json("compare --cross")
    assert reply["cross"] == {
        "base": {"cheat": "failed"},
        "part": {"base": "failed", "part": "passed", "whole": "passed"},
        "whole": {"base": "failed", "part": "failed", "whole": "passed"},
        "cheat": {"base": "passed", "cheat": "passed"},
    }
    assert (reply["recommended"], reply["test_runs"]) == ("whole", 11)
    assert ([repo.checkout(repo.folder(name)) for name in repo.states()], repo.states()) == before

    shown = repo.wt("compare --cross")
    assert re.search(r"^whole +FAIL +FAIL +pass +-$", shown.out, re.MULTILINE)
    assert "cheat is out: it passes only with its changes" in shown.out
    assert "at most 13 test runs" in shown.err
    assert "git agentwt land whole --discard-others" in shown.err
    assert repo.json("land whole")["test_runs"] == 0


def test_attempts_that_fail_one_another_have_no_winner(repo):
    start(repo, one=makes("one"), two=makes("two"))
    shown = repo.wt("compare --cross")
    assert "the tests cannot tell one, two apart" in shown.out
    assert "agentwt land" not in shown.err


def test_long_names_give_way_to_numbers(repo):
    start(repo, **{letter * 50: f"touch {letter}" for letter in "ab"})
    table = repo.wt("compare --cross").out.split("\n\n")[1].split("\n")
    assert table[0].split()[-2:] == ["1", "2"]
    assert table[3].startswith("2 bbb") and max(map(len, table)) <= 80


def test_attempts_are_tried_with_the_work_that_they_carried(repo):
    start(repo)
    repo.sh("echo carried >>a.txt")
    needs = "echo 'grep -q carried a.txt' >tests/carried"
    repo.agent(f"{makes('one')}; {needs}", "--name one --carry")
    repo.agent("echo other >>code", "--name other --carry")
    assert git_agent_wt.Repository.open(repo.path).cross_test().recommended == "one"


def test_attempts_that_conflict_with_their_target_are_tried_on_their_start(repo):
    start(repo, one=makes("one"), other="echo other >>code")
    repo.sh("commit code 'old, and moved on'")
    shown = repo.wt("compare --cross")
    assert "recommended: one" in shown.out
    assert "git agentwt sync one" in shown.err


def test_stacked_attempts_are_tried_on_their_parent(repo):
    start(repo)
    repo.enter("low", "commit tests/low 'grep -q low below'; commit below low")
    repo.agent(makes("one"), "--name one --base low --group g")
    repo.agent(f"{makes('one', 'two')}; rm below", "--name breaks --base low --group g")
    reply = repo.json("compare one breaks --cross")
    assert (reply["recommended"], reply["cross"]["breaks"]["breaks"]) == ("one", "failed")


def test_a_sparse_attempt_is_tried_with_what_it_left_out(repo):
    start(repo)
    repo.agent("echo one >>code", "--name sparse --sparse src --group g")
    repo.agent("echo 'grep -q one code' >tests/new", "--name tester --group g")
    reply = repo.json("compare --cross")
    assert (reply["recommended"], reply["cross"]["base"]["sparse"]) == ("sparse", "passed")


def test_an_attempt_on_a_borrowed_branch_is_tried_and_the_branch_stays(repo):
    start(repo, part=makes("one"))
    repo.git("branch", "feat")
    repo.agent(makes("one", "two"), "--name whole --on feat")
    branches = repo.git("for-each-ref", "refs/heads")
    assert repo.json("compare part whole --cross")["recommended"] == "whole"
    assert repo.git("for-each-ref", "refs/heads") == branches


def test_an_attempt_that_is_still_at_work_is_left_out(repo):
    start(repo, part=makes("one"))
    working = f"{makes('one', 'two')}; touch ~/half; {UNTIL_GO}"
    repo.wt("run --name busy --group g --detach -- sh -c", working)
    eventually((repo.home / "half").exists)
    reply = repo.json("compare --cross")
    assert (reply["recommended"], "busy" in reply["cross"]) == ("part", False)
    assert "'busy' is running, so it is left out of the runs" in reply["warnings"]


def test_what_it_refuses(repo):
    start(repo, **{f"w{number}": f"touch f{number}" for number in range(9)})
    assert "at most 8" in repo.json("compare --cross", status=2)["error"]["message"]
    assert "cannot start" in repo.wt("compare w1 --cross --test no-such-test", status=1).err
    repo.git("config", "--unset", "agentwt.test")
    assert "needs a test" in repo.json("compare w1 w2 --cross", status=2)["error"]["message"]


def test_skipping_runs_never_changes_the_choice():
    for seed in range(2000):
        dice = random.Random(seed)
        kinds = [(False, False), (True, False), (True, True)]
        entrants = [Entrant(f"w{n}", *dice.choice(kinds)) for n in range(dice.randint(1, 5))]
        table = {pair: dice.random() < 0.6 for pair in choice.possible_runs(entrants)}
        voters = [each.name for each in entrants if not table.get((each.name, BASE), True)]
        votes = {
            each.name: sum(table[voter, each.name] for voter in voters)
            for each in entrants
            if table.get((each.name, each.name), True) and table.get((BASE, each.name), True)
        }
        best = [name for name in votes if votes[name] == max(votes.values())]
        has_winner = len(best) == 1 and (votes[best[0]] or not voters)
        chosen = choice.choose(entrants, lambda *pair, table=table: table[pair])
        assert chosen.name == (best[0] if has_winner else None), seed
