"""The hooks that clients call, here from a shell that plays the client."""

import json
import shlex

from git_agent_wt.runs.clients.hooks import COMMAND
from tests.scratch import REMOTE, executable


def firing(event, command=COMMAND, **fields):
    return f"echo {shlex.quote(json.dumps({'hook_event_name': event, **fields}))} | sh -c {shlex.quote(command)}"


def test_an_agent_works_then_waits_and_once_killed_does_neither(real, spawn):
    folder = real.enter("w", "echo work >new")
    call = firing("PreToolUse", tool_name="Bash", tool_input={"command": "rm new"})
    # From a file: a process whose own command line holds the hook's is taken for its launcher.
    script = executable(
        real.home / "client", f"{call}; echo; read -r _; read -r _; {firing('Stop')}; exec cat"
    )
    client = spawn(f"exec {script}", folder / "src")

    def doing():
        activity = real.json("status w")["worktree"]["activity"]
        return activity["state"], activity["label"]

    assert doing() == ("working", "Bash: rm new")
    assert real.json("timeline w")["snapshots"][-1]["label"] == "Bash: rm new"
    client.stdin.write(b"\nechoed\n")
    client.stdin.flush()
    client.stdout.readline()
    assert doing() == ("waiting", None)
    client.kill()
    client.wait()
    assert doing() == (None, None)


def test_the_hook_never_fails_and_outside_a_worktree_starts_nothing(repo):
    folder = repo.enter()
    assert repo.sh(f"echo junk | sh -c {shlex.quote(COMMAND)} 2>&1", cwd=folder) == ""
    executable(repo.home / "bin/git-agentwt", "touch ~/started; exit 2")
    broken = f"PATH=~/bin:$PATH; {firing('PreToolUse')}"
    repo.sh(broken)
    assert not (repo.home / "started").exists()
    repo.sh(broken, cwd=folder)
    assert (repo.home / "started").exists()


def claude(event, **fields):
    return firing(event, "git agentwt hook claude-code", **fields)


def test_the_clients_own_helpers_do_not_block_the_removal_that_it_asks_for(repo):
    folder = repo.enter()
    helper = f"(cd {folder}; exec sleep 600) >/dev/null 2>&1 & trap 'kill $!' EXIT"
    repo.run(
        executable(
            repo.home / "client", f"{helper}\n{claude('WorktreeRemove', worktree_path=str(folder))}"
        )
    )
    assert not folder.exists()


def test_unchanged_worktrees_of_subagents_go_with_their_session(repo):
    for name, session in (("agent-a", "1"), ("agent-b", "1"), ("agent-c", "2"), ("mine", "1")):
        repo.sh(claude("WorktreeCreate", name=name, session_id=session))
    repo.sh(f"touch .agentwt/agent-b/work; {claude('SessionEnd', session_id='1')}")
    assert repo.states() == {"agent-b": "preserved", "agent-c": "active", "mine": "active"}


def test_a_pull_request_is_started_from_or_refused(repo):
    repo.sh(
        f"{REMOTE} commit pr pr; git push -q origin HEAD:refs/pull/7/head; git reset -q --hard @^"
    )
    repo.sh(claude("WorktreeCreate", name="pr-7"))
    assert (repo.folder("pr-7") / "pr").exists()
    assert "8" in repo.run("sh", "-c", claude("WorktreeCreate", name="pr-8"), status=1).err
