import os

import pytest

from tests.scratch import executable, require

STRAYS = {
    'echo x >>"$AGENTWT_MAIN/a.txt"': "the main checkout changed during the run: a.txt.",
    'echo x >"$AGENTWT_MAIN/.env"': "the main checkout changed during the run: .env.",
    'git -C "$AGENTWT_MAIN" commit -qam stray': "a.txt, HEAD",
    "git config core.bare true": "changed during the run: core.bare.",
    'echo "$PWD/lint" >"$AGENTWT_MAIN/.git/hooks/pre-push"': "changed during the run: .git/hooks/pre-push.",
}


@pytest.mark.parametrize("script", STRAYS)
def test_straying_is_named(repo, script):
    repo.sh("echo mine >a.txt")
    assert any(
        STRAYS[script] in warning and "may have been you" in warning
        for warning in repo.agent(script)["warnings"]
    )


def test_confine_stops_each_stray_while_git_works(repo):
    require("bwrap", "--dev-bind", "/", "/", "true")
    repo.sh("echo mine >a.txt")
    repo.wt("enter other")
    before = repo.checkout(), repo.checkout(repo.folder("other"))
    strays = "".join(
        f"if ({each}); then exit 9; fi\n"
        for each in [*STRAYS, "echo x >../other/a.txt", "git update-ref refs/heads/main HEAD"]
    )
    reply = repo.agent(
        f"commit a.txt agent; {strays} git branch tmp; git branch -D tmp", "--name w --confine"
    )
    assert (reply["warnings"], reply["worktree"]["changes"]) == ([], {"commits": 1, "files": 1})
    assert (repo.checkout(), repo.checkout(repo.folder("other"))) == before
    repo.wt("run --confine -- no-such-program", status=127)


def test_it_refuses_rather_than_run_unconfined(repo, home):
    broken = executable(home / "bin/bwrap", "echo no namespaces >&2; exit 1")
    env = {"PATH": f"{broken.parent}:{os.environ['PATH']}"}
    assert (
        repo.error("run --confine -- touch", home / "ran", status=125, env=env)["code"]
        == "cannot-confine"
    )
    assert (repo.traces(), (home / "ran").exists()) == ([], False)
