"""Snapshots that are taken while an agent works."""

import os
import signal

import pytest

from tests.scratch import (
    UNTIL_GO,
    eventually,
    require,
    require_any_bytes_in_names,
    started_here,
    with_constants,
)


def newest(repo):
    return (repo.attempt("timeline w").get("snapshots") or [{"changed": []}])[-1]


def noticed(repo, path):
    return eventually(lambda: path in newest(repo)["changed"] or os.system("sleep 0.2"))


def with_inotify_limit(name, most):
    """The start of a command line that runs the rest in a user namespace with that limit."""
    script = f'echo {most} >/proc/sys/user/max_inotify_{name} && exec "$@"'
    return ["unshare", "--user", "--map-root-user", "sh", "-c", script, "sh"]


@pytest.mark.parametrize("limit", [None, ("watches", 2), ("instances", 0)])
def test_work_that_the_agent_destroys_is_not_gone(repo, limit):
    through = with_inotify_limit(*limit) if limit else []
    require(*through, "true")
    script = f"echo 1 >one; {UNTIL_GO}; git clean -fdq"
    run = repo.start("run --name w -- sh -c", script, through=through)
    noticed(repo, "one")
    repo.sh("mkdir -p deep/er; echo 2 >deep/er/two", cwd=repo.folder())
    noticed(repo, "deep/er/two")
    repo.sh("mkdir node_modules; touch node_modules/x; echo 3 >deep/er/three", cwd=repo.folder())
    noticed(repo, "deep/er/three")
    assert [finding["kind"] for finding in repo.attempt("rewind w")["findings"]] == ["running"]
    repo.go()
    said = run.communicate()[1].splitlines()
    assert said[-1] == "[worktree auto-cleaned]"
    repo.purge()
    repo.sh(next(line for line in said if "get it back" in line).rpartition(": ")[2])
    assert repo.sh("cat one deep/er/two deep/er/three", cwd=repo.folder()) == "1\n2\n3"


def test_the_watcher_outlives_a_killed_supervisor_and_ends_with_the_agent(repo):
    run = repo.start("run --name w -- sh -c", f"echo 1 >one; {UNTIL_GO}")
    noticed(repo, "one")
    os.kill(run.pid, signal.SIGKILL)
    repo.sh("echo 2 >two", cwd=repo.folder())
    noticed(repo, "two")
    repo.go()
    run.communicate()
    eventually(lambda: not started_here())


def test_a_folder_that_events_cannot_name_is_polled(repo):
    require_any_bytes_in_names()
    script = f"mkdir $(printf 'd\\377'); echo 1 >one; {UNTIL_GO}"
    run = repo.start("run --name w -- sh -c", script)
    noticed(repo, "one")
    repo.sh("echo 2 >two", cwd=repo.folder())
    noticed(repo, "two")
    repo.go()
    run.communicate()


def test_whole_trees_are_watched_as_on_a_mac(repo):
    env = os.environ | with_constants(repo, "timeline.watching", _WATCHES_WHOLE_TREES=True)
    run = repo.start("run --name w -- sh -c", f"echo 1 >one; {UNTIL_GO}", env=env)
    noticed(repo, "one")
    repo.sh("mkdir -p deep/er; echo 2 >deep/er/two", cwd=repo.folder())
    noticed(repo, "deep/er/two")
    repo.sh("echo 3 >deep/er/three", cwd=repo.folder())
    noticed(repo, "deep/er/three")
    repo.sh("git add -A; git commit -qm work", cwd=repo.folder())
    head = repo.git("rev-parse", "worktree-w")
    eventually(lambda: newest(repo)["head"] == head)
    repo.go()
    run.communicate()


def test_a_folder_made_just_before_the_events_begin_is_watched(repo, home):
    # Python loads this at start-up. It makes the folder when the watcher asks for its library.
    (home / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, args):\n"
        "    if event == 'import' and args[0] == 'watchfiles':\n"
        f"        os.mkdir('{repo.folder()}/late')\n"
        f"        open('{repo.folder()}/late/one', 'w').close()\n"
        "sys.addaudithook(hook)\n"
    )
    env = {**os.environ, "PYTHONPATH": str(home)}
    run = repo.start("run --name w -- sh -c", UNTIL_GO, env=env)
    noticed(repo, "late/one")
    repo.sh("echo 2 >late/two", cwd=repo.folder())
    noticed(repo, "late/two")
    repo.go()
    run.communicate()


def test_a_folder_that_is_deleted_slowly_comes_back_whole(repo):
    run = repo.start("run --name w -- sh -c", f'echo 1 >one; {UNTIL_GO}; rm -rf "$PWD"')
    noticed(repo, "one")
    repo.sh("rm -r src", cwd=repo.folder())
    noticed(repo, "src/long.txt")
    repo.go()
    assert "get it back: git agentwt restore w" in run.communicate()[1]
    repo.wt("rewind w")
    assert repo.git("status", "-s", cwd=repo.folder()) == "?? one"


def test_a_snapshot_of_a_change_takes_the_next_cause_that_has_a_label(repo):
    run = repo.start("run --name w -- sh -c", f"echo 1 >one; {UNTIL_GO}")
    noticed(repo, "one")
    repo.go()
    run.communicate()
    repo.wt("rewind w:0 --dry-run")
    assert "after the run" in repo.wt("timeline w").out


def test_exec_has_snapshots_before_and_after(repo):
    repo.enter("w", "echo x >new")
    repo.wt("exec w -- sh -c 'git clean -fdq; exit 7'", status=7)
    taken = repo.json("timeline w")["snapshots"]
    assert [(each["files"], each["lost"]) for each in taken] == [(1, 0), (0, 1)]


def test_a_run_that_never_made_anything_has_no_timeline(repo):
    repo.agent("mkdir node_modules; touch node_modules/x; sleep 1.5")
    assert (repo.traces(), list(repo.state.glob("timelines/*"))) == ([], [])


def test_a_clients_hook_labels_a_snapshot_and_never_fails(repo):
    folder = repo.enter("w", "echo x >new")
    call = f'{{"cwd": "{folder}", "tool_name": "Bash", "tool_input": {{"command": "rm new"}}}}'
    for request in (call, "", "[1]", '{"cwd": "/nowhere"}', '{"cwd": "\\u0000"}'):
        assert repo.wt("hook snapshot", input=request) == (0, "", "")
    assert (newest(repo)["cause"], newest(repo)["label"]) == ("tool", "Bash: rm new")
