import json

import pytest

from tests.scratch import UNTIL_GO, eventually

OUTSIDE_WRITES = {
    'echo x >>"$AGENTWT_MAIN/a.txt"': "the main checkout changed during the run: a.txt.",
    'echo x >"$AGENTWT_MAIN/.env"': "the main checkout changed during the run: .env.",
    'git -C "$AGENTWT_MAIN" commit -qam outside': "a.txt, HEAD",
    "git config core.bare true": "changed during the run: core.bare.",
    'echo "$PWD/lint" >"$AGENTWT_MAIN/.git/hooks/pre-push"': "changed during the run: .git/hooks/pre-push.",
}


@pytest.mark.parametrize("script", OUTSIDE_WRITES)
def test_a_change_outside_the_worktree_is_named(repo, script):
    repo.sh("echo mine >a.txt")
    assert any(
        OUTSIDE_WRITES[script] in warning and "may have been you" in warning
        for warning in repo.agent(script)["warnings"]
    )


@pytest.mark.parametrize("is_hidden_before", [True, False])
def test_a_file_that_the_index_hides_is_named_too(repo, is_hidden_before):
    hide = "git update-index --assume-unchanged a.txt"
    repo.sh(hide if is_hidden_before else "true")
    script = f'cd "$AGENTWT_MAIN"; {"true" if is_hidden_before else hide}; echo x >>a.txt'
    (warning,) = repo.agent(script)["warnings"]
    assert "the main checkout changed during the run: a.txt." in warning


def test_our_own_merges_and_a_clients_approvals_are_no_straying(repo):
    repo.enter("a", "commit new new; echo edit >a.txt")
    ours = "git agentwt merge a; mkdir .claude; touch .claude/settings.local.json"
    assert repo.agent(f'cd "$AGENTWT_MAIN"; {ours}')["warnings"] == []
    both = "git agentwt undo; commit stray stray"
    (warning,) = repo.agent(f'cd "$AGENTWT_MAIN"; {both}')["warnings"]
    assert "during the run: stray, HEAD" in warning


def test_work_that_is_left_on_the_stash(repo):
    repo.git("config", "agentwt.timelineSize", "0")  # or a snapshot in between would warn of a loss
    repo.sh("echo mine >a.txt; git stash -q")
    assert (
        repo.agent("echo x >a.txt; git stash -q; git stash pop -q; git checkout -q .")["warnings"]
        == []
    )
    assert any(
        "on the stash" in each for each in repo.agent("echo x >a.txt; git stash -q")["warnings"]
    )


def test_a_merge_of_ours_that_has_not_ended_is_no_straying(real):
    real.enter("a", "commit new new")
    real.git("config", "agentwt.teardown", f"test ! -e new || {{ touch ~/moved; {UNTIL_GO}; }}")
    script = "touch made ~/begun; until [ -e ~/moved ]; do sleep 0.05; done"
    run = real.start("run --name w --json -- sh -c", script)
    eventually((real.home / "begun").exists)
    merge = real.start("merge a")
    reply = json.loads(run.communicate()[0])
    real.go()
    merge.communicate()
    assert (reply["warnings"], merge.returncode) == ([], 0)
