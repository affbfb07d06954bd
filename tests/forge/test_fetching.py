import shutil

import pytest

from tests.scratch import REMOTE

only_gh = pytest.mark.parametrize("forge", ["gh"], indirect=True)


def rows(repo, flags=""):
    return {each["name"]: each for each in repo.json(f"list {flags}")["worktrees"]}


def test_one_call_finds_each_request_and_it_is_kept(repo, forge):
    tips = {}
    for name in ("red", "slow", "green", "none"):
        tips[name] = repo.git("rev-parse", "HEAD", cwd=repo.enter(name, f"commit {name} one"))
    forge.add("worktree-red", tips["red"], checks={"test": "log"})
    forge.add("worktree-slow", tips["slow"], wants_changes=True)
    forge.add("worktree-green", tips["green"], checks={"test": None})
    forge.add("worktree-none", repo.git("rev-parse", "main"), state="merged")
    for name in ["none", *["red"] * 60]:
        forge.add(f"worktree-{name}", tips[name], source="stranger/project")
    assert not any(row["pull_request"] for row in rows(repo).values()) and not forge.asked
    seen = rows(repo, "--fetch")
    assert len(forge.asked) == {"gh": 1, "glab": 2}[forge.program]  # GitLab's are two pages
    assert [row["attention"] for row in seen.values()] == ["failed", "waiting", "ready", "ready"]
    assert [row["pull_request"] and row["pull_request"]["number"] for row in seen.values()] == [
        1,
        2,
        3,
        None,
    ]
    assert rows(repo) == seen and "#3 open, checks passed, as of " in repo.wt("list").out
    repo.sh("touch .agentwt/green/more .agentwt/red/more")
    checks = [rows(repo)[name]["pull_request"]["checks"] for name in ("green", "red")]
    assert checks == [None, "failed"]
    repo.wt("commit red -m Mend")
    seen = repo.json("status red --fetch")["worktree"]
    assert (seen["attention"], seen["pull_request"]["checks"]) == ("ready", None)


@only_gh
def test_it_is_complete_past_30_branches(repo, forge):
    repo.sh("for n in $(seq 35); do git worktree add -q --no-checkout ~/b$n; done")
    for number in range(1, 36):
        forge.add(f"b{number}", "0" * 40)
    others = repo.json("list --fetch")["others"]
    assert [f"b{each['pull_request']['number']}" for each in others] == [
        e["branch"] for e in others
    ]
    assert (len(others), len(forge.asked)) == (35, 1)


def test_a_failure_is_one_warning_and_what_was_known_stays(repo, forge):
    repo.enter("w", "commit new one")
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), checks={"test": "log"})
    known = rows(repo, "--fetch")["w"]
    forge.status = 401
    shutil.rmtree(forge.bare())
    said = repo.wt("list --fetch").err
    assert said.count("warning:") == 1 and "credentials" in said and "\x1b" not in said
    forge.is_awake.clear()
    repo.git("config", "agentwt.fetchTimeout", "4s")
    reply = repo.json("list --fetch")
    assert reply["worktrees"] == [known] and len(reply["warnings"]) == 1
    assert f"{forge.program} took longer" in reply["warnings"][0]


OTHERS = "git clone -qb worktree-w ~/origin ~/other; cd ~/other; "


@pytest.fixture
def pushed(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push")


def own_files(repo):
    return repo.wt("diff w --name-only").out.split()


def test_what_others_pushed_is_its_own_and_one_undo_takes_all_back(repo, pushed):
    repo.sh(
        OTHERS
        + "commit o other; perl -pi -e 's/^1$/one/' src/long.txt; git commit -qam 1; git push -q"
    )
    repo.sh("perl -pi -e 's/^30$/end/' src/long.txt; git commit -qam 30; touch .agentwt/w/pending")
    before = repo.git("rev-parse", "worktree-w")
    assert repo.json("sync w --fetch")["warnings"] == []
    assert own_files(repo) == ["new", "o", "pending", "src/long.txt"]
    repo.wt("undo")
    assert (repo.git("rev-parse", "worktree-w"), own_files(repo)) == (before, ["new", "pending"])
    repo.each("sync w --fetch", "push w", "merge w")
    assert repo.sh("cat o; sed -n '1p;$p' src/long.txt") == "other\none\nend"


def test_what_they_merged_from_the_target_is_not_its_own(repo, pushed):
    repo.sh(OTHERS + "git switch -q main; commit m main; git push -q; git switch -q -")
    repo.sh("cd ~/other; git merge -q --no-edit main; git push -q")
    assert "--from origin/main" in repo.wt("sync w --fetch").err
    assert own_files(repo) == ["new"] and (repo.folder() / "m").exists()


def test_its_own_earlier_commits_are_not_new(repo, pushed):
    repo.sh("echo two >new; git commit -qa --amend -m two", cwd=repo.folder())
    assert repo.json("sync w --fetch")["commit"] is None
    repo.sh(OTHERS + "commit o other; git push -q")
    repo.each("sync w --fetch", "push w")
    assert repo.sh("cat new o", cwd=repo.folder()) == "two\nother"


def test_a_conflict_with_them_stays_in_the_worktree(repo, pushed):
    repo.sh(OTHERS + "commit new theirs; git push -q")
    repo.sh("commit new ours", cwd=repo.folder())
    assert repo.json("sync w --fetch", status=4)["conflicts"] == ["new"]
    repo.sh("echo both >new; git agentwt push", cwd=repo.folder())


def test_the_branch_of_an_earlier_namesake_is_left_out(repo, pushed):
    repo.sh(OTHERS + "commit o other; git push -q")
    repo.wt("rm w")
    repo.enter("w", "commit fresh two")
    assert "left out" in repo.json("sync w --fetch")["warnings"][0]
    assert own_files(repo) == ["fresh"]


def test_a_borrowed_branch_needs_no_target(repo):
    repo.sh(REMOTE + "git push -q origin main:team")
    repo.enter("w", "", "--on team")
    repo.sh("git clone -qb team ~/origin ~/other; cd ~/other; commit o other; git push -q")
    assert repo.json("sync w --fetch")["source"] == "origin/team"
    assert repo.json("sync w --fetch")["commit"] is None and (repo.folder() / "o").exists()
