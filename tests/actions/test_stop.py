import os

from tests.scratch import UNTIL_GO, eventually, started_here

DAEMON = "codex app-server --managed-daemon"


def is_alive(command):
    return any(line.startswith(os.fsencode(command)) for line in started_here().values())


def test_a_command_that_has_dropped_its_environment(real):
    script = f"HOME={real.home}; touch made; {UNTIL_GO}"
    real.wt("run --name w --detach -- env -i /bin/sh -c", script)
    eventually((real.folder() / "made").exists)
    (run,) = real.json("stop w")["runs"]
    assert (run["ending"], run["outcome"]) == ("interrupted", "preserved")


def test_what_a_finished_run_has_left_but_not_a_shared_daemon(repo):
    waiting = f"exec -a '{DAEMON}' sh -c '{UNTIL_GO}'"
    repo.wt(
        "run --name w -- bash -c", f"exec </dev/null >/dev/null 2>&1; sleep 600 & ({waiting}) &"
    )
    eventually(lambda: is_alive("sleep 600") and is_alive(DAEMON))
    repo.wt("stop w")
    assert not is_alive("sleep 600") and is_alive(DAEMON)
