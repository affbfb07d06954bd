"""`land`: who lands, who is blamed, and what a run of the test can see."""

import json
import os
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually

COUNTED = "echo >>~/runs; "
NO_BAD = "test ! -e bad"


def finish(repo, name, script, flags=""):
    """A worktree whose agent has made something, and gone."""
    repo.agent(script, f"--name {name} {flags}")


def land(repo, flags, test=NO_BAD, status=0, **options):
    reply = repo.json(f"land {flags} --test", test, status=status, **options)
    reply["outcomes"] = {each["name"]: each["outcome"] for each in reply["landings"]}
    reply["with"] = {each["name"]: each["with"] for each in reply["landings"] if each["with"]}
    return reply


def files(repo):
    return set(repo.git("ls-tree", "--name-only", "main").split()) - {
        ".gitignore",
        "a.txt",
        "b.txt",
        "src",
    }


@pytest.mark.parametrize("style", ["--no-rebase", "--rebase", "--squash"])
def test_a_green_batch_costs_one_run_and_one_undo(repo, style):
    finish(repo, "one", "commit one one")
    finish(repo, "two", "commit two two; touch pending")
    finish(repo, "child", "touch child", "--base two")
    repo.sh("echo mine >>a.txt")
    before = repo.git("for-each-ref", "refs/heads"), repo.checkout(repo.folder("two"))[0]
    reply = land(repo, f"--all {style}", "ls one two pending child")
    assert (set(reply["outcomes"].values()), reply["test_runs"]) == ({"landed"}, 1)
    assert (files(repo), repo.states()) == ({"one", "two", "pending", "child"}, {})
    assert repo.git("status", "--short") == " M a.txt"
    assert "agentwt" not in repo.git("log", "--format=%ae", "main")
    repo.wt("undo")
    assert (repo.git("for-each-ref", "refs/heads"), repo.checkout(repo.folder("two"))[0]) == before
    assert repo.json("status child")["worktree"]["target"] == "worktree-two"


def test_each_outcome(repo):
    finish(repo, "rename", "touch renamed; echo one >a.txt")
    finish(repo, "bad", "touch bad")
    finish(repo, "child", "touch child", "--base bad")
    finish(repo, "caller", "touch caller")
    finish(repo, "rewrite", "echo other >a.txt")
    finish(repo, "good", "touch good")
    repo.enter("entered", "touch entered")
    test = "echo output of $$; test ! -e bad && ! ls renamed caller"
    said = repo.wt("land --all --dry-run --test", test, status=4)
    assert said.err.count("output of") == 1 and "would land 2 of 6" in said.out
    assert files(repo) == set()
    reply = land(repo, "--all", test, status=4)
    assert reply["outcomes"] == {
        "rename": "landed",
        "bad": "failed",
        "child": "blocked",
        "caller": "failed",
        "rewrite": "conflicts",
        "good": "landed",
        "entered": "skipped",
    }
    assert reply["with"] == {"child": ["bad"], "caller": ["rename"], "rewrite": ["rename"]}
    assert (reply["error"]["code"], reply["test_runs"]) == ("not-landed", 1)
    assert files(repo) == {"renamed", "good"}
    assert "output of" in repo.wt("logs caller").out
    assert repo.json("status caller")["worktree"]["attention"] == "failed"
    assert land(repo, "--all", test, status=4)["test_runs"] == 0
    assert land(repo, "bad", test, status=4)["test_runs"] == 3
    repo.sh("rm .agentwt/bad/bad; touch .agentwt/bad/mended")
    assert land(repo, "--all", test, status=4)["outcomes"]["child"] == "landed"


def test_a_red_target_blames_nobody_and_a_fix_lands(repo):
    repo.sh("commit bad bad")
    finish(repo, "w", "touch new")
    reply = land(repo, "--all", status=4)
    assert (reply["error"]["code"], reply["outcomes"]) == ("target-fails", {"w": "blocked"})
    assert repo.json("status w")["worktree"]["attention"] == "ready"
    finish(repo, "fix", "rm bad")
    assert land(repo, "--all")["test_runs"] == 1


def test_a_flaky_test_blames_nobody(repo):
    finish(repo, "w", "touch new")
    reply = land(repo, "w", "test -e ~/ran || { touch ~/ran; false; }")
    assert (reply["flaky"], reply["test_runs"], files(repo)) == (True, 3, {"new"})


def test_a_hang_fails_and_its_processes_end(repo):
    finish(repo, "w", "touch hangs")
    reply = land(repo, "w --timeout 1", "test ! -e hangs || sleep 600", status=4)
    assert "longer than 1 seconds" in reply["landings"][0]["why"]


@pytest.mark.parametrize(
    ("path", "command", "bending"),
    [
        ("tests/check.sh", "cat tests/* | sh", "rm tests/check.sh"),
        ("check.sh", "sh ./check.sh", "echo true >check.sh"),
    ],
)
def test_work_that_bends_the_test_it_broke_is_held(repo, path, command, bending):
    repo.sh(f"commit {path} '{NO_BAD}'; commit tests/other.sh '# nothing'")
    finish(repo, "adds", f"echo '# more' >>{path}")
    assert land(repo, "adds", command)["test_runs"] == 2
    finish(repo, "w", f"touch bad; {bending}")
    assert land(repo, "--all", command, status=4)["outcomes"] == {"w": "held"}
    assert land(repo, "--all --accept-tests", command)["test_runs"] == 0


@pytest.mark.parametrize("order", ["breaks empties", "empties breaks"])
def test_one_that_empties_a_test_does_not_cover_for_one_that_breaks_it(repo, order):
    repo.sh(f"commit tests/check.sh '{NO_BAD}'")
    finish(repo, "breaks", "touch bad")
    finish(repo, "empties", ": >tests/check.sh")
    reply = land(repo, order, "sh tests/check.sh", status=4)
    assert reply["outcomes"] == {"breaks": "failed", "empties": "landed"}


def test_each_run_sees_its_own_tree_in_one_worktree(repo):
    repo.sh("commit value.py 'N = 0'; git config agentwt.setup 'cp value.py made-by-setup'")
    finish(repo, "bad", "echo 'N = 1' >value.py; touch source.ts")
    finish(repo, "good", "touch good")
    test = """set -e; pwd >>~/places; test ! -e leftover; touch leftover; cmp value.py made-by-setup
    test "$(cat a.txt)" = a; echo edited >a.txt
    mkdir -p build __pycache__; echo >>__pycache__/runs; cp __pycache__/runs ~/runs
    if [ -e source.ts ]; then touch build/source.js; else test ! -e build/source.js; fi
    python -c 'import value; exit(value.N)'"""
    reply = land(repo, "--all", test, status=4)
    assert (reply["outcomes"], reply["flaky"]) == ({"bad": "failed", "good": "landed"}, False)
    assert repo.sh("sort -u ~/places | grep -c .; grep -c '' ~/runs") == f"1\n{reply['test_runs']}"
    assert (repo.states(), repo.trashed()) == ({"bad": "preserved"}, ["good"])


def test_a_test_that_switches_branch_moves_no_branch_of_the_users(repo):
    repo.sh("git branch mine")
    finish(repo, "bad", "touch bad")
    land(repo, "bad", f"{NO_BAD}; was=$?; git switch -q mine; exit $was", status=4)
    assert repo.git("rev-parse", "mine") == repo.git("rev-parse", "main")


def test_work_that_cannot_be_taken_is_not_ready_and_is_tried_again(repo):
    repo.git("config", "agentwt.maxFileSize", "1k")
    finish(repo, "w", "touch new; head -c 5000 /dev/zero >large")
    assert land(repo, "--all", status=4)["outcomes"] == {"w": "held"}
    (row,) = repo.json("list")["worktrees"]
    assert row["attention"] == "waiting" and "agentwt.maxFileSize" in row["why"]
    (repo.folder("w") / "large").unlink()
    assert land(repo, "--all")["outcomes"] == {"w": "landed"}


def test_a_broken_setup_is_blamed_on_its_cause(repo):
    for name in ("first", "bad", "third"):
        finish(repo, name, f"touch {name}")
    repo.git("config", "agentwt.setup", f"touch left-by-setup; {NO_BAD}")
    reply = land(repo, "--all", "true", status=4)
    assert "agentwt.setup failed" in reply["landings"][1]["why"]
    assert files(repo) == {"first", "third"}
    assert sorted(repo.trashed()) == ["first", "third"]


def test_one_that_a_hook_rejects_drops_out_and_the_rest_is_tested(repo):
    for name in ("first", "bad", "third"):
        finish(repo, name, f"touch {name}")
    repo.hook("pre-commit", f"{NO_BAD} || {{ echo no bad files; false; }}")
    reply = land(repo, "--all", "git rev-parse HEAD^{tree} >>~/tested", status=4)
    assert reply["outcomes"] == {"first": "landed", "bad": "failed", "third": "landed"}
    assert repo.git("rev-parse", "main^{tree}") == repo.sh("tail -1 ~/tested")
    assert "no bad files" in repo.wt("logs bad").out
    assert repo.git("status", "--short", cwd=repo.folder("bad")) == "?? bad"


def test_what_a_hook_rewrites_is_tested(repo):
    for name in ("first", "second"):
        finish(repo, name, f"touch {name}")
    repo.hook(
        "pre-commit",
        "test ! -e second || { touch bad; git add bad; }",
    )
    reply = land(repo, "--all", status=4)
    assert (reply["outcomes"]["second"], files(repo)) == ("failed", {"first"})


def test_a_target_that_moves_is_tested_again_and_nobody_waits(repo, home):
    finish(repo, "w", "touch new")
    finish(repo, "other", "touch bad")
    landing = repo.start("land w --json --test", f"{COUNTED}{UNTIL_GO}; {NO_BAD}")
    eventually((home / "runs").exists)
    repo.wt("merge other", timeout=30)
    repo.go()
    assert json.loads(landing.communicate()[0])["error"]["code"] == "target-fails"
    assert files(repo) == {"bad"}


def test_callers_take_turns_and_test_nothing_in_vain(repo, home):
    names = ["one", "two", "three"]
    callers = []
    for name in names:
        finish(repo, name, f"touch {name}")
    for waiting, name in enumerate(names):
        callers.append(repo.start(f"land {name} --test", f"{COUNTED}{UNTIL_GO}"))
        eventually((home / "runs").exists)
        eventually(lambda: len(repo.landing_queue()) == waiting + 1)  # noqa: B023
    repo.go()
    assert [caller.wait() for caller in callers] == [0, 0, 0]
    assert (home / "runs").read_text() == "\n" * 3
    assert repo.git("reflog", "-3", "--format=%gs", "main").split()[2::3] == names[::-1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_in_the_test_leaves_all_as_it_was(repo, home, number):
    finish(repo, "w", "touch new")
    landing = repo.start("land w --test", f"{COUNTED}{UNTIL_GO}")
    eventually((home / "runs").exists)
    os.killpg(landing.pid, number)
    landing.communicate()
    eventually(lambda: repo.wt("gc") and repo.states() == {"w": "preserved"})
    assert files(repo) == set()
    land(repo, "w")


def test_each_tests_every_step(repo):
    finish(repo, "caller", "touch caller")
    finish(repo, "callee", "touch callee")
    land(repo, "--all --each --squash", "test ! -e caller || test -e callee")
    assert repo.git("show", "--name-only", "--format=", "main") == "caller"


def test_a_pass_counts_only_for_its_command_its_setup_and_a_day(repo):
    finish(repo, "w", "touch new")
    assert [land(repo, "w --dry-run")["test_runs"] for _ in range(2)] == [1, 0]
    assert land(repo, "w --dry-run", "true")["test_runs"] == 1
    repo.git("config", "agentwt.setup", "true")
    assert land(repo, "w --dry-run")["test_runs"] == 1
    repo.sql("UPDATE notes SET time = 1")
    assert land(repo, "w")["test_runs"] == 1
    repo.wt("gc")
    assert len(repo.sql("SELECT 1 FROM notes WHERE key LIKE 'verdict %'")) == 1


def test_all_leaves_out_what_a_person_must_decide(repo):
    repo.sh("git branch feat; git worktree add -q ../plain; touch ../plain/new")
    repo.wt("fanout --group g --task 'a=touch a' --task 'b=touch b'")
    repo.agent("touch cut; exit 1", "--name cut --on-failure keep", status=1)
    finish(repo, "borrowed", "touch x", "--on feat")
    repo.enter("parent", "touch parent")
    finish(repo, "child", "touch child", "--base parent")
    reply = land(repo, "--all", status=4)
    skipped = dict.fromkeys(["a", "b", "cut", "borrowed", "parent"], "skipped")
    assert reply["outcomes"] == skipped | {"child": "blocked"}
    land(repo, "a")
    assert "rival of a" in land(repo, "--group g")["landings"][0]["why"]
    assert land(repo, "child")["target"] == "worktree-parent"


def test_a_rebase_folds_the_commits_that_the_tool_made(repo):
    finish(repo, "w", "commit new 'The work'; touch pending")
    repo.sh("commit later later")
    repo.wt("sync w")
    repo.sh("touch .agentwt/w/repair")
    land(repo, "w --rebase", "ls pending repair")
    assert repo.git("log", "--format=%s", "main").split("\n") == ["The work", "later", "first"]
    assert (files(repo), repo.states()) == ({"new", "pending", "repair", "later"}, {})


@pytest.mark.parametrize(
    ("before", "line", "code", "said"),
    [
        ("", "w", "usage", "land needs a test"),
        ("", "w --no-test --test true", "usage", "not both"),
        ("", "w typo --test TEST", "not-found", "typo"),
        ("", " ".join(["w"] * 257) + " --test TEST", "usage", "at most 256"),
        ("git switch -qc other; git agentwt enter x", "w x --test TEST", "no-target", "different"),
        ("", "w --test no-such-program", "cannot-start", "no-such-program"),
        ("", "w --test 'if ('", "usage", "not valid shell"),
    ],
    ids=range(7),
)
def test_bad_input_is_refused_before_any_test(repo, home, before, line, code, said):
    finish(repo, "w", "touch new")
    repo.sh(before)
    error = repo.attempt("land " + line.replace("TEST", "'touch ~/ran'"))["error"]
    assert error["code"] == code and said in error["message"]
    assert not (home / "ran").exists() and files(repo) == set()


def test_a_file_of_yours_in_the_way_blocks_it_before_any_test(repo, home):
    finish(repo, "w", "touch new")
    repo.sh("echo mine >new")
    (landing,) = land(repo, "w", "touch ~/ran", status=4)["landings"]
    assert landing["outcome"] == "blocked" and "your own files" in landing["why"]
    assert not (home / "ran").exists() and files(repo) == set()
    assert (repo.path / "new").read_text() == "mine\n"


def test_merge_goes_on_after_a_failed_setup_and_spares_a_skipped_parent(repo):
    finish(repo, "bad", "touch bad")
    finish(repo, "child", "touch child", "--base bad")
    finish(repo, "good", "touch good")
    repo.git("config", "agentwt.setup", NO_BAD)
    merges = repo.json("merge bad child good --test true", status=4)["merges"]
    assert [each["ok"] for each in merges] == [False, False, True]
    assert sorted(repo.states()) == ["bad", "child"]
