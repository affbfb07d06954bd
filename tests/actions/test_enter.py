import os
import signal
import unicodedata

import pytest

from git_agent_wt.system import locks
from tests.forked import Forked
from tests.scratch import REMOTE, SUBMODULE, UNTIL_GO, eventually, executable, git_shim, picture

FILTER = "commit .gitattributes 'b.txt filter=f'; git config filter.f.required true; git config filter.f.clean cat\n"


def test_it_starts_at_the_callers_head_under_the_one_root(repo):
    repo.sh("git switch -qc feature; commit c.txt c")
    first = repo.enter("one", "commit d.txt d")
    second = repo.json("enter two", cwd=first / "src")["worktree"]
    assert repo.json("status one")["worktree"]["target"] == "feature"
    assert (second["path"], second["target"]) == (str(repo.folder("two")), "worktree-one")
    assert second["base"] == repo.git("rev-parse", "worktree-one")


LAYOUTS = {
    "submodule": (SUBMODULE, "repo/lib", "repo/lib"),
    "bare": ("git clone -q --bare . ../bare.git", "bare.git", "bare.git"),
    "dot-bare": ("git clone -q --bare . ../p/.bare; echo 'gitdir: ./.bare' >../p/.git", "p", "p"),
    "separate git dir": ("git clone -q --separate-git-dir ../dir . ../p", "p/src", "p"),
    "symlink": ("ln -s repo ../link", "link/src", "repo"),
    "odd path": ('git clone -q . "../a b\'s [x]"', "a b's [x]", "a b's [x]"),
    "inside .git": ("", "repo/.git/refs", "repo"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(repo, layout):
    script, called_in, top = LAYOUTS[layout]
    repo.sh(script)
    caller, folder = Forked(repo.path.parent / called_in), repo.path.parent / top / ".agentwt/w"
    assert caller.enter("w", "echo x >new") == folder
    assert caller.wt("path", cwd=folder).out == f"{folder}\n"
    caller.each("rm w -f", "restore w", "merge w")
    assert (caller.git("show", "HEAD:new"), folder.parent.exists()) == ("x", False)


def test_one_clear_line_where_it_cannot_work(repo, home):
    repo.sh('git init -q "$HOME/empty"')
    old = git_shim(repo, 'case "$*" in *version) echo git version 2.30.1; exit ;; esac')
    no_git = {"PATH": os.environ["PATH"].split(":")[0]}
    for options, expected in [
        ({"cwd": home}, "not in a git repository"),
        ({"cwd": home / "empty"}, "there is no commit"),
        ({"env": old}, "git 2.38 or newer is needed, and this is git version 2.30.1"),
        ({"env": no_git}, "git was not found"),
    ]:
        (line,) = repo.run("git-agentwt", "enter", status=1, **options).err.splitlines()
        assert expected in line
    assert not (home / "empty/.git/agentwt").exists()


@pytest.mark.parametrize("branch", ["worktree-a", "worktree-a/b", "Worktree-A"])
def test_a_branch_in_the_way_is_named_and_left(repo, branch):
    repo.sh(f"git branch {branch}; commit c.txt c")
    assert f"'{branch}'" in repo.error("enter a")["message"]
    assert repo.git("rev-parse", branch) == repo.git("rev-parse", "HEAD^")


def test_a_bare_push_cannot_move_main(repo):
    repo.sh(REMOTE + "git config push.default upstream; git config branch.autoSetupMerge always")
    repo.enter("w", "commit a.txt mine; fails git push", "--base origin/main")
    assert repo.git("ls-remote", "origin", "main").startswith(repo.git("rev-parse", "main"))


def test_an_upstream_that_an_earlier_branch_left_is_named(repo):
    repo.git("config", "branch.worktree-w.merge", "refs/heads/main")
    repo.sh(repo.error("enter w")["hint"].partition(":")[2])
    assert repo.wt("enter w").err == ""
    repo.git("config", "branch.worktree-pushed.merge", "refs/heads/worktree-pushed")
    assert "--remove-section branch.worktree-pushed" in repo.wt("enter pushed").err


def test_a_hooks_variables_reach_neither_git_nor_the_command(real):
    real.sh("echo staged >a.txt; git add a.txt")
    index = (real.path / ".git/index").read_bytes()
    env = {"GIT_DIR": str(real.path / ".git"), "GIT_INDEX_FILE": str(real.path / ".git/index")}
    ran = real.wt(
        "run --name w -- sh -c 'echo x >new; git add new; git rev-parse --show-toplevel'", env=env
    )
    assert (ran.out, (real.path / ".git/index").read_bytes()) == (f"{real.folder()}\n", index)


def test_a_failing_filter_rolls_back_and_the_command_never_starts(repo, home):
    repo.sh(FILTER + "git config filter.f.smudge false")
    assert "smudge filter f failed" in repo.wt("run -- touch", home / "ran", status=125).err
    assert (repo.traces(), (home / "ran").exists()) == ([], False)


def test_ctrl_c_during_the_checkout_rolls_back(repo, home):
    repo.sh(FILTER)
    repo.git("config", "filter.f.smudge", f'touch "$HOME/busy"; {UNTIL_GO}; cat')
    entering = repo.start("enter w")
    eventually((home / "busy").exists)
    os.killpg(entering.pid, signal.SIGINT)
    assert (entering.communicate()[0], entering.returncode) == ("", 130)
    assert repo.traces() == []


def test_the_post_checkout_hook_fires_and_may_fail(repo):
    repo.hook("post-checkout", 'echo "$* in $PWD"; cat a.txt; exit 9')
    entered = repo.wt("enter w")
    said = f"{'0' * 40} {repo.git('rev-parse', 'HEAD')} 1 in {repo.folder()}\na\n"
    assert entered.err == f"warning: the post-checkout hook failed with exit status 9:\n{said}"
    assert entered.out == f"{repo.folder()}\n"


@pytest.mark.parametrize("name", ["缓存方案", "feature/login", "it's$(x);&"])
def test_names_in_any_script(repo, name):
    folder = repo.enter(name, "echo x >new")
    assert folder == repo.folder(name.replace("/", "+"))
    hint = repo.error("rm", name, status=3)["hint"]
    repo.sh(hint.split("\n")[0].partition(":")[2])
    assert (repo.path / "new").exists()


def test_bad_names_are_refused_with_the_reason(repo):
    repo.each("enter fix", "enter café", "enter a/b")
    repo.sh("mkdir .agentwt/stray")
    reasons = {
        "../x": "contains '..'",
        "a.lock": "ends with '.lock'",
        "-x": "starts with '-'",
        "": "is empty",
        "x" * 65: "longer than 64",
        "\x1b[2J": "control character",
        "fix": "already exists",
        "Fix": "letter case",
        unicodedata.normalize("NFD", "café"): "Unicode form",
        "a+b": "already exists",
        "fix/more": "in the way",
        "stray": "already exists",
    }
    for name, reason in reasons.items():
        refused = repo.wt("enter --", name, status=1).err
        assert reason in refused and "\x1b" not in refused
    assert set(repo.states()) == {"fix", "café", "a/b"}


def test_creating_and_removing_leave_the_caller_as_it_was(repo):
    repo.sh("echo stashed >a.txt; git stash -q; echo mine >b.txt")
    before = repo.checkout(), (repo.path / ".git/config").read_bytes()
    assert "1 uncommitted change stayed behind" in repo.wt("enter w").err
    assert repo.checkout() == before[0]
    repo.wt("rm w")
    assert (repo.checkout(), (repo.path / ".git/config").read_bytes(), repo.traces()) == (
        *before,
        [],
    )


def test_branch_base_and_their_settings(repo):
    repo.sh(
        "git tag v1; commit c.txt c; git config agentwt.base v1; git config agentwt.branchPrefix ai/"
    )
    first, second = (
        repo.json("add a")["worktree"],
        repo.json("enter b --base main --branch topic")["worktree"],
    )
    assert (first["branch"], first["base"], first["behind"]) == (
        "ai/a",
        repo.git("rev-parse", "v1"),
        1,
    )
    assert (second["branch"], second["base"]) == ("topic", repo.git("rev-parse", "main"))
    assert repo.error("enter c --base=--all")["code"] == "bad-revision"


def test_resume_reuses_restores_or_creates(repo):
    folder = repo.enter("w", "echo x >new", "--resume")
    repo.enter("w", "test -f new", "--resume")
    repo.wt("rm w -f")
    assert repo.enter("w", "test -f new", "--resume") == folder


def test_carry_takes_uncommitted_work_without_touching_it(repo):
    repo.sh(
        "echo edit >a.txt; echo staged >b.txt; git add b.txt; echo x >new; rm src/long.txt; rmdir src"
    )
    before = repo.checkout()
    assert picture(repo.enter("w", flags="--carry")) == before[0]
    assert repo.json("status w")["worktree"]["changes"] == {"commits": 0, "files": 0}
    repo.wt("rm w")
    assert repo.agent("test -f new", "--carry")["outcome"] == "auto-cleaned"
    assert (repo.checkout(), repo.traces()) == (before, [])


@pytest.mark.parametrize("layout", ["pull", "merge-requests"])
def test_a_pull_request(repo, layout):
    repo.sh(
        REMOTE
        + f'git clone -q . ../fork; cd ../fork; commit pr.txt pr; git push -q "$HOME/origin" HEAD:refs/{layout}/7/head'
    )
    repo.enter("w", "test -f pr.txt", "--pr 7")
    assert "git merge worktree-w" in repo.wt("merge w").err and repo.folder().exists()
    assert "pull request 8 was not found on origin" in repo.error("enter --pr 8")["message"]


def test_a_wait_for_the_lock_is_announced_and_bounded(repo):
    repo.git("config", "agentwt.lockTimeout", "1.2s")
    with locks.acquire(repo.state / "flocks/repository"):
        said = repo.wt("enter w", status=1).err
    assert (
        "waiting for another command" in said
        and "still using the repository after 1.2 seconds" in said
    )
    assert repo.traces() == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("portBase", "80"),
        ("root", "."),
        ("root", "a.txt"),
        ("root", "src"),
        ("link", "../x"),
        ("gcInterval", "soon"),
    ],
)
def test_a_bad_setting_is_named(repo, key, value):
    repo.git("config", f"agentwt.{key}", value)
    error = repo.error("enter w")
    assert (error["code"], f"agentwt.{key}" in error["message"], repo.traces()) == (
        "bad-config",
        True,
        [],
    )


def test_exec_runs_a_command_or_the_shell(repo, home):
    folder = repo.enter()
    assert (
        repo.wt("exec w -- sh -c 'echo $PWD $AGENTWT_NAME; exit 6'", status=6).out
        == f"{folder} w\n"
    )
    assert (
        repo.wt("exec w", env={"SHELL": str(executable(home / "shell", "pwd"))}).out
        == f"{folder}\n"
    )
    repo.wt("exec w -- no-such-program", status=127)
    repo.wt("exec nothing -- true", status=125)


def test_the_upstream_of_a_branch_in_other_letter_case_is_not_its_own(repo):
    repo.git("config", "branch.worktree-Fix.merge", "refs/heads/main")
    assert repo.error("enter Fix")["code"] == "name-taken"
    assert repo.wt("enter fix").err == ""
