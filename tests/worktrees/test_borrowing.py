"""`--on BRANCH`, and stacks by `--base NAME`."""

import pytest

from tests.scratch import REMOTE

FEATURE = "git switch -qc feat; commit f.txt first; git switch -q main\n"
COLLEAGUE = REMOTE + FEATURE + "git push -q origin feat; git branch -qD feat\n"
BEHIND = (
    REMOTE
    + FEATURE
    + (
        "git switch -q feat; commit g.txt newer; git push -qu origin feat\n"
        "git reset -q --hard HEAD^; git switch -q main\n"
    )
)


def test_it_works_on_the_branch_and_never_deletes_it(repo):
    repo.sh(FEATURE)
    made = repo.json("enter --on feat")["worktree"]
    assert (made["name"], made["branch"], made["target"]) == ("feat", "feat", None)
    assert made["base"] == repo.git("rev-parse", "feat")
    repo.sh("commit g.txt second", cwd=made["path"])
    assert repo.wt("diff feat --name-only").out == "g.txt\n"
    repo.wt("rm feat")
    repo.purge()
    assert repo.git("show", "feat:g.txt") == "second"
    assert repo.json("restore feat")["worktree"]["changes"] == {"commits": 1, "files": 1}


@pytest.mark.parametrize("word", ["feat", "origin/feat"])
def test_a_colleagues_branch_is_tracked(repo, word):
    repo.sh(COLLEAGUE)
    assert repo.json(f"run --on {word} -- test -e f.txt")["outcome"] == "auto-cleaned"
    assert repo.git("rev-parse", "--abbrev-ref", "feat@{upstream}") == "origin/feat"
    assert repo.traces() == []


@pytest.mark.parametrize("style", ["--squash", "--rebase", "--no-rebase"])
def test_merge_into_lands_the_whole_branch(repo, style):
    repo.sh(COLLEAGUE + "commit m.txt moved")
    repo.enter("w", "echo new >g.txt", "--on feat")
    repo.sh("git switch -q --detach origin/feat; commit h.txt theirs; git push -q origin HEAD:feat")
    repo.sh("git switch -q main")
    assert repo.error("merge w")["code"] == "no-target"
    repo.each("sync w --from origin/feat", "exec w -- touch last", f"merge w --into main {style}")
    assert repo.sh("echo *.txt l*") == "a.txt b.txt f.txt g.txt h.txt m.txt last"
    assert (repo.states(), set(repo.git("log", "--format=%an", "feat").split())) == ({}, {"Test"})
    repo.wt("undo")
    assert not (repo.path / "f.txt").exists() and (repo.folder() / "last").exists()


@pytest.mark.parametrize("command", ["enter --on feat", "switch feat"])
def test_a_branch_that_is_behind_its_upstream_is_warned_of(repo, command):
    repo.sh(BEHIND)
    assert "your branch 'feat' lacks 1 commit of origin/feat" in repo.wt(command).err
    repo.sh("git agentwt rm feat; git branch -f feat origin/feat")
    assert "lacks" not in repo.wt(command).err


def test_naming_the_remote_fast_forwards_and_never_drops_a_commit(repo):
    repo.sh(BEHIND)
    assert repo.agent("test -e g.txt", "--on origin/feat")["warnings"] == []
    repo.sh("git switch -q feat; git commit -q --amend -m mine; git switch -q main")
    assert "lacks 1 commit" in repo.wt("enter --on origin/feat").err
    assert repo.git("log", "-1", "--format=%s", "feat") == "mine"


def test_a_failed_run_that_has_moved_the_branch_stays(repo):
    repo.sh(FEATURE)
    result = repo.agent("commit g.txt half; exit 1", "--on feat", status=1)
    assert (result["outcome"], result["worktree"]["attention"]) == ("preserved", "failed")


def test_a_failed_creation_leaves_the_branch(repo):
    repo.sh(FEATURE + "git config filter.no.smudge false; git config filter.no.required true")
    repo.sh("mkdir -p .git/info; echo 'f.txt filter=no' >.git/info/attributes")
    repo.wt("enter --on feat", status=1)
    assert (repo.git("show", "feat:f.txt"), repo.traces()) == ("first", [])


def test_what_cannot_be_had_is_named(repo):
    repo.sh(COLLEAGUE + "git worktree add -q -b busy ../busy; git remote add fork ~/origin")
    repo.sh("git fetch -q fork")
    assert str(repo.path) in repo.error("enter --on main")["message"]
    assert repo.error("enter --on busy")["message"].endswith("/busy")
    assert "origin/feat, fork/feat" in repo.error("enter --on feat")["message"]
    assert "did you mean feat?" in repo.error("enter --on faet")["message"]
    assert repo.error("enter --on=--force")["code"] == "bad-name"
    assert repo.error("enter --on fork/feat --carry", status=2)["code"] == "usage"
    assert "only one" in repo.error("fanout -n 2 --on fork/feat -- true", status=2)["message"]
    assert repo.states() == {}


def test_whoever_may_have_meant_it_is_told_of_it(repo):
    repo.sh(COLLEAGUE + "git branch mine")
    assert "--on mine" in repo.error("enter a --branch mine")["hint"]
    assert "--on feat" in repo.error("enter a --base feat")["hint"]
    assert "--on feat" in repo.wt("enter feat").err
    assert "--on origin/feat" in repo.wt("enter b --base origin/feat").err
    assert "--on" not in repo.wt("enter c --base origin/main").err


def test_base_name_stacks_with_uncommitted_work(repo):
    repo.enter("low", "commit one.txt one; echo two >two.txt")
    before = repo.checkout(repo.folder("low"))
    top = repo.enter("top", "cat one.txt two.txt >three.txt", "--base low")
    assert repo.checkout(repo.folder("low")) == before and top.exists()
    assert repo.wt("diff top --name-only").out == "three.txt\n"
    assert repo.wt("list").out.split("\n")[2].startswith("└ top")
    repo.wt("merge low top")
    assert (repo.git("show", "main:three.txt"), repo.states()) == ("one\ntwo", {})


def test_of_two_callers_one_gets_the_branch(repo):
    repo.sh(COLLEAGUE)
    callers = [repo.start(f"enter w{number} --on feat") for number in range(3)]
    for caller in callers:
        caller.communicate()
    assert len(repo.states()) == 1


@pytest.mark.parametrize("style", ["--no-rebase", "--squash"])
def test_the_merge_of_a_branch_that_was_only_looked_at_is_undone(repo, style):
    repo.sh(FEATURE)
    repo.each("switch feat", f"merge feat --into main {style}", "gc", "undo")
    assert not (repo.path / "f.txt").exists()
    assert (repo.folder("feat") / "f.txt").exists()


def test_commits_that_a_run_drops_from_the_branch_have_not_landed(repo):
    repo.sh(FEATURE)
    result = repo.agent("git reset -q --hard main", "--on feat")
    assert "feat has lost 1 commit" in result["warnings"][0]
    assert (result["worktree"]["landed"], result["worktree"]["attention"]) == (False, "failed")
    repo.each("gc", "rm --landed", "rewind feat:0")
    assert repo.git("show", "feat:f.txt") == "first"


def test_a_rebase_drops_no_commit(repo):
    repo.sh(FEATURE + "commit m.txt moved")
    assert repo.agent("git rebase -q main", "--on feat")["warnings"] == []


def test_what_the_branch_gained_while_it_was_in_the_trash_is_not_its_own(repo):
    repo.sh(FEATURE)
    repo.agent("commit g.txt second", "--on feat")
    repo.sh("git agentwt rm feat; git switch -q feat; commit h.txt later; git switch -q main")
    assert repo.json("restore feat")["worktree"]["changes"] == {"commits": 1, "files": 1}


def stack(repo):
    repo.enter("low", "commit one.txt one")
    repo.enter("top", "commit two.txt two", "--base low")


@pytest.mark.parametrize(
    ("commands", "target"),
    [
        (["rm top -f", "merge low --squash"], "main"),
        (["rm top -f", "merge low", "enter low"], "main"),
        (["rm top -f", "rename low new"], "worktree-new"),
        (["rm top -f", "rename low new", "rm new -f"], "main"),
        (["merge low", "rm top -f", "undo low"], "worktree-low"),
    ],
)
def test_a_stack_is_followed_from_the_trash(repo, commands, target):
    stack(repo)
    repo.each(*commands)
    assert repo.json("restore top")["worktree"]["target"] == target
    repo.wt("merge top")
    assert repo.git("diff", "--name-only", f"{target}@{{1}}", target) == "two.txt"


def test_a_merge_into_a_worktree_is_undone_after_that_is_renamed(repo):
    stack(repo)
    repo.each("merge top", "rename low new", "undo top")
    assert not (repo.folder("new") / "two.txt").exists()
    assert repo.git("status", "-s", cwd=repo.folder("new")) == ""
    assert repo.json("status top")["worktree"]["target"] == "worktree-new"


def test_restore_of_a_branch_brings_back_the_worktree_that_had_it(repo):
    repo.sh(FEATURE)
    repo.enter("w", "touch new", "--on feat")
    repo.wt("rm w -f")
    assert repo.json("restore feat")["worktree"]["name"] == "w"
    assert (repo.folder() / "new").exists()
