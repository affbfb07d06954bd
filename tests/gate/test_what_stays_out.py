"""Caches, a test's output, secrets, dumps, remnants and prompts are not the work."""

import pytest

from tests.landing.test_land import files, finish, land
from tests.landing.test_repair import agent, outcomes
from tests.scratch import REMOTE

VENV = "mkdir -p venv/bin pkg/.mypy_cache; touch venv/pyvenv.cfg venv/bin/python pkg/.mypy_cache/x"
ENV = "API_TOKEN='made-up-token'\nDATABASE_URL=postgres://u:made-up-pass@db/x\nSHORT_KEY=1234567\nMODE=development"


@pytest.fixture
def secrets(repo):
    (repo.path / ".env").write_text(f"\ufeff{ENV}\n".replace("\n", "\r\n"))
    repo.git("config", "agentwt.include", ".env")


def test_a_cache_that_no_rule_ignores_is_no_work(repo):
    assert repo.agent(VENV, "--name idle")["outcome"] == "auto-cleaned"
    finish(repo, "w", f"{VENV}; touch made")
    land(repo, "w")
    assert (files(repo), repo.states()) == ({"made"}, {})


def test_a_cache_that_is_tracked_or_a_fixture_is_work(repo):
    repo.sh("commit .vite/old old")
    finish(repo, "w", "mkdir -p fixtures/.vite; touch fixtures/.vite/new .vite/new")
    land(repo, "w")
    repo.sh("ls fixtures/.vite/new .vite/new")


def test_a_committed_cache_is_held(repo):
    finish(repo, "w", f"{VENV}; git add venv; git commit -qm all")
    assert land(repo, "w", status=4)["landings"][0]["why"] == "it has committed a cache: venv/"


@pytest.mark.parametrize(
    "how", ["run --test 'touch report' --name w -- touch", "ask --fix --name w touch"]
)
def test_what_only_our_test_wrote_is_no_work(repo, how):
    agent(repo, "true", "touch report")
    repo.wt(f"{how} made")
    repo.wt("land w")
    assert files(repo) == {"made"}


@pytest.mark.parametrize(
    ("script", "where"),
    [
        ("cp .env copy", "API_TOKEN of .env, in copy"),
        ("rm .env; echo made-up-pass >note", "DATABASE_URL of .env, in note"),
        ("commit note made-up-token; git rm -q note; commit other other", "in note"),
        ("touch note; git add note; git commit -qm 'Use made-up-token'", "in a commit message"),
    ],
)
def test_a_secret_is_held_and_refused_until_it_is_accepted(repo, secrets, script, where):
    repo.sh(REMOTE)
    finish(repo, "w", script)
    for command in ("land w --no-test", "land w --test true --accept-tests", "merge w", "push w"):
        said = repo.wt(command, status=4)
        assert where in said.out + said.err and "made-up" not in said.out + said.err
    repo.each("merge w --accept", "undo", "land w --no-test --accept", "undo", "push w --accept")


def test_what_is_no_secret_lands(repo, secrets):
    repo.sh("commit known made-up-pass")
    finish(repo, "w", "echo 1234567 development made-up-pass >note")
    finish(
        repo, "gone", "echo made-up-token >x; git add x; git commit -qm x; git rm -q x; commit y y"
    )
    land(repo, "w gone --squash")


@pytest.mark.parametrize(("limit", "size"), [(None, 11 << 20), ("1k", 2000)])
@pytest.mark.parametrize(
    "then", ["", "git add dump; git commit -qm dump; git rm -q dump; commit x x"]
)
def test_a_large_new_file_is_held(repo, limit, size, then):
    if limit:
        repo.git("config", "agentwt.maxFileSize", limit)
    finish(repo, "w", f"head -c {size} /dev/zero >dump; touch made; {then}")
    assert land(repo, "w", status=4)["outcomes"] == {"w": "held"}
    assert "dump" in repo.json("status w")["worktree"]["why"]
    land(repo, "w --accept")
    assert repo.git("log", "--format=%h", "main", "--", "dump")


def test_a_large_file_that_the_target_has_may_change_or_move(repo):
    repo.sh("seq 900 >one; seq 901 >two; git add -A; git commit -qm large")
    repo.git("config", "agentwt.maxFileSize", "1k")
    finish(repo, "w", "echo more >>one; git mv two three")
    land(repo, "w")


def test_a_source_file_that_a_rule_hides_is_named_also_to_a_repair(repo):
    agent(repo, "touch mended", "test -e mended || test ! -e src/main.py")
    made = "mkdir -p src/build build; touch src/build/step.py build/bundle.js src/main.py"
    (landing,) = repo.json("ask --name w --land --fix", made)["landings"]
    assert landing["why"] == "an ignore rule keeps src/build/step.py out"
    assert "src/build/step.py" in (repo.home / "prompts").read_text()


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo half >>a.txt; git stash -q; touch rest", "it left work on the stash"),
        ("touch f; for n in 1 2 3 4 5 6; do echo $n >$n; done; git agentwt snapshot; rm [1-6]", "had work in 7 files"),
    ],
)  # fmt: skip
def test_a_remnant_waits(repo, script, why):
    agent(repo, "true")
    assert outcomes(repo.json("ask --name w --land", script, status=4)) == {"w": ("skipped", 0)}
    seen = repo.json("status w")["worktree"]
    assert seen["attention"] == "waiting" and why in seen["why"]
    assert outcomes(repo.json("land --all")) == {"w": ("skipped", 0)}


@pytest.mark.parametrize("command", ["merge w", "merge w --squash", "land w --rebase", "sync w"])
def test_a_prompt_is_no_commit_message(repo, command):
    agent(repo, "true")
    repo.wt("ask --name w 'touch made # hunter2'")
    repo.wt(command)
    messages = repo.git("log", "--all", "--format=%B")
    assert "hunter2" not in messages and "Add made\n" in messages


@pytest.mark.parametrize(
    ("then", "subject"), [("git add -A; git commit -qm x", "touch made"), ("", "Add made")]
)
def test_an_item_of_a_tracked_file_is_one(repo, then, subject):
    agent(repo, "true")
    repo.git("config", "agentwt.own.command", "touch made")
    repo.sh(f"echo '- touch made' >TODO.md; {then}")
    repo.wt("ask --tasks TODO.md --land")
    assert repo.git("log", "-1", "--format=%s") == subject
