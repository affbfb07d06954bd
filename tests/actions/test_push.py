import os

import pytest

from tests.scratch import REMOTE, just_before


def on_remote(repo):
    return repo.git(
        "-C", repo.home / "origin", "for-each-ref", "--format=%(refname:short) %(subject)"
    )


def test_it_commits_and_pushes_under_its_own_name(repo):
    repo.sh(REMOTE + "git config push.default upstream; git config push.followTags true")
    repo.sh(
        "git config remote.origin.push '+refs/heads/worktree-w:refs/heads/main'; git tag -am tag v1"
    )
    repo.enter("w", "echo new >new")
    pushed = repo.json("push w -m Work")
    assert (pushed["files"], on_remote(repo)) == (1, "main first\nworktree-w Work")
    assert repo.git("rev-parse", "--abbrev-ref", "worktree-w@{u}") == "origin/worktree-w"
    assert repo.json("list")["worktrees"][0]["attention"] == "pushed"
    assert "has its commit" in repo.error("undo", status=4)["message"]
    repo.wt("rm w")


def test_it_never_forces(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push; git commit -q --amend -m two")
    assert "git pull" not in repo.error("push w", status=4)["hint"]
    assert on_remote(repo) == "main first\nworktree-w one"


def test_what_is_refused_is_not_committed(repo):
    repo.enter("w", "touch new")
    assert repo.error("push w")["code"] == "no-remote"
    repo.sh(REMOTE + "echo private >notes; git agentwt enter carried --carry; git switch -qc side")
    assert repo.json("push carried", status=4)["conflicts"] == ["notes"]
    repo.enter("trunk", "touch new", "--on main")
    repo.sh("git switch -q --detach", cwd=repo.folder())
    for name in ("trunk", "w"):
        assert repo.error("push", name)["code"] == "unsupported"
        assert repo.git("status", "-s", cwd=repo.folder(name)) == "?? new"
    assert on_remote(repo) == "main first"


def test_the_pre_push_hook_has_its_say(repo):
    repo.sh(REMOTE)
    repo.hook("pre-push", "echo not today >&2; exit 1")
    repo.enter("w", "commit new one")
    assert "not today" in repo.error("push w")["message"]


def test_a_commit_that_is_made_after_the_check_stays_behind(repo):
    repo.sh(REMOTE)
    repo.hook("pre-push", "cat >~/offered")
    repo.enter("w", "commit new one")
    racing = just_before(repo, "push --porcelain", "cd .agentwt/w; commit secret late")
    commit = repo.json("push w", env=racing)["commit"]
    assert on_remote(repo) == "main first\nworktree-w one"
    assert repo.git("log", "--format=%s", "worktree-w@{u}..worktree-w") == "late"
    assert (repo.home / "offered").read_text().split()[1:3] == [commit, "refs/heads/worktree-w"]


def test_a_push_stands_if_its_upstream_cannot_be_set(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one")
    (repo.path / ".git/config.lock").touch()
    assert "not made the upstream" in repo.json("push w")["warnings"][0]
    assert on_remote(repo) == "main first\nworktree-w one"


def test_the_hint_after_a_rewrite_replaces_its_own_commits(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push; git commit -q --amend -m two")
    repo.sh(repo.wt("push w", status=4).err.rpartition("its own: ")[2])
    assert on_remote(repo) == "main first\nworktree-w two"


@pytest.mark.parametrize("leaving", ["rm low -f", "merge low --squash"])
def test_discarded_work_below_it_is_not_published(repo, leaving):
    repo.sh(REMOTE)
    repo.enter("low", "commit low.txt low")
    repo.enter("w", "commit new one", "--base low")
    repo.wt(leaving)
    if leaving.startswith("rm"):
        refusal, hint, _ = repo.wt("push w", status=4).err.splitlines()
        assert "1 commit of a removed worktree" in refusal
        repo.sh(hint.partition("leave that out: ")[2])
        assert repo.wt("diff w --name-only").out == "new\n"
    repo.wt("push w")
    assert repo.git("diff", "--name-only", "main", "origin/worktree-w") == "new"


SQUASH = "$ cd .agentwt/w; git reset -q --soft main; git commit -qm squashed"
PRUNE = "$ git reflog expire --expire=now --all; git gc -q --prune=now"
EMPTY_THE_TRASH = ["trash --empty -f", PRUNE, "gc"]
# The worktree that is pushed, and the steps before that: our commands, and after a `$` the shell's.
WAYS_TO_HOLD_IT = {
    # A rebase refuses to drop what a discarded parent made.
    "rebased": ("w", ["$ commit later x; git agentwt sync w --rebase || true"]),
    "stacked": ("top", ["enter top --base w"]),
    "forked": ("fork", ["snapshot w", "enter fork --base w:1"]),
    "squashed": ("w", [SQUASH]),
    "squashed and moved": ("w", ["$ git -C .agentwt/w mv secret moved", SQUASH]),
    "squashed and deleted": ("w", [SQUASH, "$ git -C .agentwt/w rm -q secret"]),
    "squashed below": ("top", [SQUASH, "enter top --base w"]),
    "above a landed one": ("top", ["enter top --base w", "merge w --squash"]),
    "restored": ("v", ["rename w v", "rm v -f", "restore v"]),
    "a removal undone": ("w", ["rm w -f", "undo"]),
    "a merge undone": ("w", ["merge w --squash", "undo"]),
    "a kept merge undone": ("w", ["merge w --keep", "undo"]),
    "the trash emptied": ("w", EMPTY_THE_TRASH),
    "squashed, and the trash emptied": ("w", [SQUASH, *EMPTY_THE_TRASH]),
    "above an emptied one": ("top", ["enter top --base w", "rm w -f", *EMPTY_THE_TRASH]),
}


@pytest.mark.parametrize("way", WAYS_TO_HOLD_IT)
@pytest.mark.parametrize("kind", ["carried", "discarded"])
def test_private_work_stays_private(repo, kind, way):
    repo.sh(REMOTE)
    if kind == "carried":
        repo.sh("echo private >secret")
        repo.enter("w", "commit new one", "--carry")
        repo.sh("rm secret")
    else:
        repo.enter("low", "commit secret private")
        repo.enter("w", "commit new one", "--base low")
        repo.wt("rm low -f")
    name, steps = WAYS_TO_HOLD_IT[way]
    for step in steps:
        if step.startswith("$ "):
            repo.sh(step.removeprefix("$ "))
        else:
            repo.wt(step)
    repo.wt("push", name, status=4)
    assert on_remote(repo) == "main first"


def test_carried_work_goes_out_once_it_is_committed(repo):
    repo.sh(REMOTE + "echo private >notes")
    repo.enter("w", "commit new one", "--carry")
    repo.sh("git add notes; git commit -qm Notes; git agentwt sync w --rebase")
    assert "1 commit from outside it: Notes" in repo.json("push w")["warnings"][0]


def test_a_parent_whose_removal_was_undone_is_not_discarded(repo):
    repo.sh(REMOTE)
    repo.enter("low", "commit low Low")
    repo.enter("w", "commit new one", "--base low")
    repo.each("rm low -f", "undo")
    assert "1 commit of worktree 'low'" in repo.json("push w")["warnings"][0]


def test_a_parent_whose_landing_was_undone_can_be_discarded(repo):
    repo.sh(REMOTE)
    repo.enter("low", "commit secret private")
    repo.enter("w", "commit new one", "--base low")
    repo.each("merge low", "undo", "rm low -f")
    assert "of a removed worktree" in repo.error("push w", status=4)["message"]


def test_a_fork_may_publish_what_its_discarded_source_made(repo):
    repo.sh(REMOTE)
    repo.enter("old", "commit new one; git agentwt snapshot")
    repo.each("enter w --base old:1", "rm old -f", "push w")


def test_a_dry_run_lists_and_changes_nothing(repo):
    repo.sh(REMOTE + "commit draft Draft")
    repo.enter("low", "commit low Low")
    repo.enter("w", "commit new Own; touch pending", "--base low")
    refs = repo.git("for-each-ref")
    planned = repo.json("push w --dry-run")
    assert [each["whose"] for each in planned["commits"]] == ["own", "parent", "user"]
    assert (planned["files"], len(planned["warnings"])) == (1, 2)
    assert (repo.git("for-each-ref"), on_remote(repo)) == (refs, "main first")
    assert repo.git("status", "-s", cwd=repo.folder()) == "?? pending"


@pytest.mark.parametrize(("upstream", "reached"), [("team", "team"), ("main", "fix")])
def test_it_follows_an_upstream_at_a_relative_path(repo, upstream, reached):
    repo.sh(REMOTE + f"git push -q origin main:team; git branch -q --track fix origin/{upstream}")
    repo.git("remote", "set-url", "origin", os.path.relpath(repo.home / "origin", repo.path))
    repo.enter("w", "touch new", "--on fix")
    assert repo.json("push w -m Work")["remote_branch"] == reached
    assert {"main first", f"{reached} Work"} <= set(on_remote(repo).splitlines())


def test_the_hint_keeps_what_others_added_to_a_rewritten_branch(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push; git commit -q --amend -m two")
    repo.sh("git clone -qb worktree-w ~/origin ~/other; cd ~/other; commit o other; git push -q")
    repo.sh(repo.wt("push w", status=4).err.rpartition("new ones: ")[2])
    assert repo.git("log", "--format=%s", "origin/worktree-w") == "other\ntwo\nfirst"
