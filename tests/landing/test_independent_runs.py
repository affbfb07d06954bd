"""No run sees what another left, a flake is never silent, and blame is earned."""

import pytest

from tests.landing.test_land import files, finish, land
from tests.landing.test_repair import agent, outcomes, repairs


def failing_in(*runs):
    """A test that fails in these of its runs on work with the file `racy`."""
    cases = "|".join(map(str, runs))
    return f"test ! -e racy || {{ echo >>~/racy; case $(grep -c '' ~/racy) in {cases}) echo lost; false; esac; }}"


def test_only_caches_stay_between_two_runs(repo):
    repo.sh(
        "echo mine >.env; mkdir build; git config agentwt.include .env; git config agentwt.link build"
    )
    repo.sh("commit .gitignore '.env\nbuild\nout\nnode_modules/\n*.log'")
    finish(repo, "w", "touch made")
    look = (
        "{ ls -d out/* src/*.log node_modules/*; cat .env; test -L build && echo link; } >>~/seen"
    )
    leave = (
        "mkdir -p out node_modules; touch out/x src/x.log node_modules/x; echo x >.env; rm build"
    )
    land(repo, "w", f"{look}; {leave}; test ! -e made", status=4)
    assert (repo.home / "seen").read_text().split() == [
        "mine",
        "link",
        *["node_modules/x", "mine", "link"] * 2,
    ]


@pytest.mark.parametrize(
    "how", ["land w --test", "run --name x --test", "ask --name x --fix --test"]
)
def test_our_runs_have_ci_set(repo, monkeypatch, how):
    monkeypatch.delenv("CI", raising=False)
    agent(repo, "true")
    finish(repo, "w", 'touch made; test -z "$CI"')
    repo.wt(how, 'test "$CI" = true', *([] if how.startswith("land") else ["touch", "x"]))


def test_one_pass_does_not_outweigh_a_failure_nor_in_the_next_call(repo):
    finish(repo, "w", "touch racy")
    for _ in range(2):
        assert land(repo, "w", failing_in(1, 3, 5, 7), status=4)["outcomes"] == {"w": "failed"}


def test_a_flake_shows_with_its_log(repo):
    agent(repo, "true", failing_in(1))
    (landing,) = repo.json("ask --name w --land 'touch racy'")["landings"]
    assert (landing["outcome"], landing["flaky"]) == ("landed", True)
    assert "flaky" in repo.wt("wait w").out and "\nlost\n" in repo.wt("logs w").out


def test_an_earlier_pass_of_the_target_is_no_alibi(repo):
    agent(repo, "true", "test ! -e ~/down")
    repo.wt("ask --name first --land 'touch first'")
    reply = repo.json("ask --name w --land --fix 'touch made ~/down'", status=4)
    assert (outcomes(reply), repairs(repo)) == ({"w": ("blocked", 0)}, 0)
    repo.sh("rm ~/down")
    assert not repo.json("land --all")["flaky"] and files(repo) == {"first", "made"}


def test_the_one_whose_file_the_failure_names_is_suspected_first(repo):
    for number in range(6):
        finish(repo, f"w{number}", f"echo {number} >src/m{number}.py")
    reply = land(
        repo, "--all", 'test ! -e src/m2.py || { echo "$PWD/src/m2.py:1: Error"; false; }', status=4
    )
    assert (reply["outcomes"]["w2"], len(repo.states()), reply["test_runs"]) == ("failed", 1, 4)


def test_the_tests_of_a_backlog_go_one_at_a_time(repo):
    agent(repo, "true", "mkdir ~/port && sleep 0.5 && rmdir ~/port")
    repo.wt("ask --fix --task 'a=touch a' --task 'b=touch b' --task 'c=touch c'")
    assert [each["test"] for each in repo.json("list")["worktrees"]] == ["passed"] * 3
    assert not repairs(repo)


def test_only_a_single_task_is_repaired_though_its_base_fails(repo):
    agent(repo, "rm bad")
    repo.sh("commit bad bad")
    said = repo.wt("ask --fix --task 'a=touch a' --task 'b=touch b'", status=None)
    assert not repairs(repo) and "its base fails the test too" in repo.wt("logs a").out + said.err
    repo.wt("ask --fix 'touch c'")
    assert repairs(repo) == 1


def test_commit_hooks_see_each_of_a_batch(repo):
    repo.hook("commit-msg", 'head -1 "$1" >>~/subjects')
    for name in "ab":
        finish(repo, name, f"touch {name}")
    land(repo, "--all --squash")
    assert (repo.home / "subjects").read_text() == "Add a\nAdd b\n"
