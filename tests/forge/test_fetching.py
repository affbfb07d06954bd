import shutil
import sys

import pytest

from tests import shell_agent
from tests.scratch import REMOTE

only_gh = pytest.mark.parametrize("forge", ["gh"], indirect=True)


def rows(repo, flags=""):
    return {each["name"]: each for each in repo.json(f"list {flags}")["worktrees"]}


def test_one_listing_finds_each_request_and_it_is_kept(repo, forge):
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
    assert len(forge.asked) == 2  # GitLab's are two pages, and GitHub is asked about the failure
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


def test_more_branches_than_one_query_may_have(repo, forge):
    forge.add("b249", "0" * 40)
    script = """
from git_agent_wt.api import Repository
from git_agent_wt.forge import asking
with Repository()._opened() as repo:
    project = asking.project_at(repo, asking.site_for_requests(repo, "origin"))
    print(*(each.branch for each in project.listed([f"b{n}" for n in range(250)])))
"""
    assert repo.run(sys.executable, "-c", script).out.split() == ["b249"]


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
    repo.wt("sync w --fetch")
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


ON_THEIR_MAIN = "git clone -q ~/origin ~/other; cd ~/other; commit {} theirs; git push -q"


@pytest.mark.parametrize("at_home", ["true", "commit private mine"])
def test_pushed_work_gets_the_targets_upstream_and_no_branch_of_the_user_moves(
    repo, pushed, at_home
):
    repo.sh(f"{at_home}; {ON_THEIR_MAIN.format('m')}")
    main = repo.git("rev-parse", "main")
    assert repo.json("sync w --fetch")["source"] == "origin/main"
    assert (own_files(repo), repo.git("rev-parse", "main")) == (["new"], main)
    repo.sh("test -e m; test ! -e private", cwd=repo.folder())
    assert repo.json("sync w --fetch")["commit"] is None


def test_work_that_was_never_pushed_is_only_told_of_the_upstream(repo):
    repo.sh(REMOTE + ON_THEIR_MAIN.format("m"))
    repo.enter("w", "commit new one")
    assert "--from origin/main" in repo.wt("sync w --fetch").err
    assert not (repo.folder() / "m").exists()


def test_what_the_target_has_rewritten_does_not_come_back_from_its_upstream(repo, pushed):
    repo.sh("commit oops one; git push -q; git reset -q --hard HEAD~; commit better two")
    assert repo.json("sync w --fetch")["source"] == "main"
    repo.sh("test -e better; test ! -e oops", cwd=repo.folder())


def test_hints_offer_push_and_the_row_says_what_is_unpushed(repo):
    repo.sh(REMOTE)
    shell_agent.configure(repo)
    assert "agentwt land w" in repo.wt("ask --name w 'echo one >new'").err
    assert rows(repo)["w"]["unpushed"] is False
    repo.wt("push w -m One")
    assert rows(repo)["w"]["unpushed"] is False
    said = [repo.wt("ask --name w 'echo two >new'").err, repo.wt("rm w", status=3).err]
    assert "unpushed work" in repo.wt("list").out and "unpushed work" in repo.wt("status w").out
    repo.sh("git commit -qa --amend -m Two", cwd=repo.folder())
    assert rows(repo)["w"]["unpushed"] is True
    said.append(repo.wt("compare w").err)
    repo.sh(ON_THEIR_MAIN.format("new"))
    said.append(repo.wt("sync w --fetch", status=4).err)
    for each in said:
        assert "agentwt push w" in each and "agentwt land" not in each


def test_an_earlier_namesakes_branch_makes_no_work_unpushed(repo, pushed):
    repo.wt("rm w")
    repo.enter("w", "commit fresh two")
    assert rows(repo)["w"]["unpushed"] is False
