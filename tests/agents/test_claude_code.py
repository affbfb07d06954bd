import json

import pytest


def hook(repo, status=0, **fields):
    return repo.wt("hook claude-code", input=json.dumps(fields), cwd=repo.home, status=status)


def test_create_and_remove(real, home):
    real.sh("ln -s $MAIN ~/link; git config agentwt.setup 'echo noise'")
    created = hook(
        real, hook_event_name="WorktreeCreate", cwd=f"{home}/link/src/..", name="w", session_id="s"
    )
    assert created.out == f"{real.folder()}\n"
    (real.folder() / "new").touch()
    removal = {"hook_event_name": "WorktreeRemove", "worktree_path": str(real.folder())}
    assert "untracked  new" in hook(real, status=3, **removal).err
    (real.folder() / "new").unlink()
    assert hook(real, **removal).out == hook(real, **removal).out == ""
    assert real.states() == {}


@pytest.mark.parametrize("text", ["", "[]", "{", '{"hook_event_name": "Stop"}'])
def test_bad_input(repo, text):
    assert "this hook" in repo.wt("hook claude-code", input=text, status=2).err
