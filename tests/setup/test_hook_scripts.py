import os

from tests.scratch import GIT_VERSION, executable, kinds, picture


def test_a_real_checkout_cleans_up_merged_work(repo):
    repo.agent("commit a.txt mine")
    repo.sh(
        "git agentwt install hooks; git merge -q worktree-w; git config agentwt.gcInterval 0; git checkout -qb next"
    )
    repo.settle()
    assert (repo.folder().exists(), repo.trashed()) == (False, ["w"])


def test_post_checkout_starts_nothing_until_it_is_due(repo, home):
    repo.sh("git config agentwt.gcInterval 10m")
    repo.each("install hooks", "enter w")
    repo.settle()
    spy = {
        "PATH": f"{executable(home / 'spy/git-agentwt', 'touch ~/called; exit 1').parent}:{os.environ['PATH']}"
    }
    repo.git("checkout", "-qb", "one", env=spy)
    repo.settle()
    assert not (home / "called").exists()
    (repo.state / "last-gc").write_text("1\n")
    repo.git("checkout", "-qb", "two", env=spy)
    repo.settle()
    assert (home / "called").exists()


def test_an_earlier_hook_keeps_running_and_comes_back_byte_for_byte(repo, home):
    repo.hook("helper", 'echo "${0##*/} $3" >>"$HOME/log"')
    repo.hook("post-checkout", '. "$(dirname "$0")/helper"')
    before = picture(repo.path / ".git/hooks")
    repo.wt("install hooks")
    assert {each["outcome"] for each in repo.json("install hooks")["results"]} == {"unchanged"}
    repo.git("checkout", "-qb", "next")
    assert (home / "log").read_text() == "post-checkout 1\n"
    repo.wt("uninstall hooks")
    assert picture(repo.path / ".git/hooks") == before
    assert not list(repo.path.glob(".git/hooks.*"))


def test_pre_remove_serves_other_managers(repo, home):
    repo.wt("install hooks")
    hook, plain = repo.path / ".git/hooks/pre-remove", home / "plain"
    repo.git("worktree", "add", "-q", plain)
    repo.run(hook, plain)
    assert "not on PATH" in repo.run(hook, plain, status=1, env={"PATH": "/usr/bin:/bin"}).err
    (plain / "new").touch()
    assert "untracked  new" in repo.run(hook, plain, status=3).err


def test_pre_remove_does_not_undo_a_force_but_an_earlier_one_can_veto(repo):
    repo.hook("pre-remove", 'test ! -e "$1/precious" || { echo "it is precious"; exit 1; }')
    repo.each("install hooks", "enter a")
    repo.sh("touch .agentwt/a/new")
    repo.wt("rm a -f")
    repo.enter("w", "touch precious")
    refused = repo.json("rm w -ff", status=3)
    assert kinds(refused) == {"vetoed"} and "it is precious" in refused["findings"][0]["message"]
    repo.wt("rm w -f --no-verify")


def test_a_tracked_hook_folder_is_not_written_to(repo):
    repo.sh("commit .githooks/README x; git config core.hooksPath .githooks")
    repo.agent("commit a.txt mine")
    results = repo.json("install hooks")["results"]
    assert repo.git("status", "-s") == ""
    assert ("does not seem to call" in repo.wt("doctor").out) == (GIT_VERSION < (2, 54))
    if GIT_VERSION < (2, 54):
        repo.hook("post-checkout", results[1]["note"].split("\n")[1], ".githooks")
    repo.sh("git merge -q worktree-w; git config agentwt.gcInterval 0; git checkout -qb next")
    repo.settle()
    assert repo.trashed() == ["w"]
    repo.wt("uninstall hooks")
    assert "hook." not in repo.git("config", "--list")


def test_a_worktrees_own_pre_remove_is_never_run(repo):
    repo.git("config", "core.hooksPath", ".githooks")
    executable(repo.enter() / ".githooks/pre-remove", "exit 1")
    repo.wt("rm w -f")


def test_lines_that_were_added_to_our_hooks_are_saved(repo):
    for verb in ("install", "uninstall"):
        repo.sh(
            f"git agentwt install hooks; echo ': {verb}' >>.git/hooks/pre-remove; git agentwt {verb} hooks"
        )
    assert set(repo.sh("cat .git/hooks/pre-remove.edited-* | grep '^:'").split()) == {
        ":",
        "install",
        "uninstall",
    }


def test_lines_added_to_a_hook_beside_a_shared_folder_are_saved(repo):
    repo.git("config", "core.hooksPath", ".githooks")
    repo.sh(
        "git agentwt install hooks; echo ': mine' >>.git/agentwt/hooks/pre-remove; git agentwt install hooks"
    )
    assert repo.sh("tail -1 .git/agentwt/hooks/pre-remove.edited-*") == ": mine"
