"""Repairs beside other landings: turns, rounds, changelogs, lost lines, and the history that they leave."""

import pytest

from tests.landing.test_land import finish
from tests.landing.test_repair import agent, outcomes, repairs

KEEP_BOTH = "grep -v '^[<=>|]' a.txt >~/$AGENTWT_NAME; cp ~/$AGENTWT_NAME a.txt"
TOGETHER = "touch ~/did-$AGENTWT_NAME; until [ $(ls ~/did-* | wc -l) = 4 ]; do sleep 0.1; done"


def backlog(repo, script):
    return repo.json(
        "ask --land --fix", *(f"--task={name}={script}; {TOGETHER}" for name in "abcd")
    )


def test_four_tasks_in_one_file_cost_three_repairs_and_leave_a_straight_line(repo):
    agent(repo, KEEP_BOTH)
    backlog(repo, "echo task $AGENTWT_NAME >>a.txt")
    assert (repairs(repo), repo.sh("grep -c task a.txt")) == (3, "4")
    assert repo.git("log", "--format=%s").split("\n") == [*["Update a.txt"] * 4, "first"]
    assert "interim" not in repo.git("log")


def test_a_changelog_needs_no_agent(repo):
    agent(repo, "false")
    repo.sh("printf '# Changes\\n\\n- old\\n' >CHANGELOG.md; git add -A; git commit -qm log")
    backlog(repo, "printf -- '- %s\\n  (fixed)\\n' $AGENTWT_NAME >>CHANGELOG.md")
    lines = (repo.path / "CHANGELOG.md").read_text().splitlines()[3:]
    assert (sorted(lines[::2]), lines[1::2]) == (["- a", "- b", "- c", "- d"], ["  (fixed)"] * 4)
    assert not repairs(repo) and not repo.git("log", "--merges")


@pytest.mark.parametrize(("flags", "edit"), [("", ">>"), ("--fix", ">")])
def test_a_changelog_conflicts_without_fix_or_where_a_line_was_changed(repo, flags, edit):
    agent(repo, "false")
    repo.sh("commit NEWS old")
    for name in "ab":
        finish(repo, name, f"echo {name} {edit}NEWS")
    assert outcomes(repo.json(f"land --all {flags}", status=4))["b"][0] == "conflicts"


def test_a_repair_that_is_overtaken_has_not_failed(repo):
    overtake = '(cd "$AGENTWT_MAIN"; { echo a; echo $$; sed 1d a.txt; } >~/t; cp ~/t a.txt; git commit -qam more)'
    agent(repo, f"{KEEP_BOTH}; [ $(grep -c '' ~/repairs) = 3 ] || {overtake}")
    repo.git("config", "agentwt.fixRounds", "1")
    finish(repo, "w", "echo mine >>a.txt")
    repo.sh("echo theirs >>a.txt; git commit -qam theirs")
    assert outcomes(repo.json("land w --fix")) == {"w": ("landed", 3)}


def test_a_repair_that_does_not_help_counts_though_the_target_moves(repo):
    agent(repo, 'echo >>tried; cd "$AGENTWT_MAIN"; echo $$ >>b.txt; git commit -qam more')
    finish(repo, "w", "touch bad")
    assert outcomes(repo.json("land w --fix", status=4)) == {"w": ("failed", 2)}


@pytest.mark.parametrize(
    ("repair", "outcome"),
    [
        ("git checkout --ours a.txt", "held"),
        (f"{KEEP_BOTH}; git checkout HEAD src/long.txt", "held"),
        (f"{KEEP_BOTH}; sed s/old_name/new_name/ src/long.txt >~/t; cp ~/t src/long.txt", "landed"),
    ],
)
def test_a_repair_cannot_drop_what_has_landed(repo, repair, outcome):
    agent(repo, repair)
    finish(repo, "w", "echo mine >>a.txt")
    repo.sh("echo theirs >>a.txt; echo 'call(old_name, 2)' >>src/long.txt; git commit -qam theirs")
    assert outcomes(repo.json("land w --fix", status=None)) == {"w": (outcome, 1)}
    if outcome == "held":
        assert "its repair dropped what had landed" in repo.wt("land w", status=4).out
        repo.wt("land w --accept")


@pytest.mark.parametrize("own", [1, 2])
def test_no_hook_sees_an_interim_commit_but_one_sees_what_the_repair_did(repo, own):
    agent(repo, "touch fixed", "test ! -e made -o ! -e news -o -e fixed")
    finish(repo, "w", "commit made 'feat: one'" + "; commit more 'feat: two'" * (own - 1))
    repo.sh("commit news 'feat: news'")
    repo.hook("commit-msg", 'grep -q "^feat: " "$1" && ls fixed >>~/seen')
    repo.wt("land w --fix")
    subjects = ["feat: two", "feat: one", "feat: news", "first"][2 - own :]
    assert repo.git("log", "--format=%s").split("\n") == subjects
    assert (repo.home / "seen").read_text() == "fixed\n"


def test_a_task_lands_with_its_agents_own_commits_in_a_line(repo):
    agent(repo, "true")
    news = '(cd "$AGENTWT_MAIN"; touch news; git add news; git commit -qm news)'
    repo.wt(
        "ask --land", f"for n in one two; do touch $n; git add $n; git commit -qm $n; done; {news}"
    )
    assert repo.git("log", "--format=%s").split() == ["two", "one", "news", "first"]
