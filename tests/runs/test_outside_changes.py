import pytest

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
