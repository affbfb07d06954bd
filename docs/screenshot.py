"""Draws the dashboard of a scratch repository as SVG. `make screenshot` runs it for the README.

usage: screenshot.py FILE [COLUMNS ROWS [THEME]]
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from git_agent_wt.cli.dashboard.app import Dashboard
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.reporter import Reporter

# The agent is a shell script, which acts by the name of its worktree.
SCENE = r"""
git config --global user.name Demo; git config --global user.email demo@example.com
cat >~/agent <<'END'
case $AGENTWT_NAME in
add-a-cache-2) sed -i.old -e '1s/^/from functools import lru_cache\n\n/' \
    -e 's/^def lookup/@lru_cache(maxsize=1024)\n&/' users.py; rm users.py.old
    printf 'def test_a_second_lookup_is_cached(queries):\n    lookup(7), lookup(7)\n' >test_users.py
    printf '    assert len(queries) == 1\n' >>test_users.py
    echo 'lookup() now keeps the last 1,024 users in an LRU cache, so a repeated lookup makes no query.'
    echo 'Nothing clears it when a user changes: say if it should.' ;;
retry-login) echo 'TIMEOUT = 30' >settings.py ;;
drop-python-2) echo '{"hook_event_name": "Notification"}' | git agentwt hook agent; sleep 600 ;;
document-api) echo 'The API' >api.md; sleep 600 ;;
*) echo "$AGENTWT_NAME" >"$AGENTWT_NAME.py" ;;
esac
END
git init -q -b main; git init -q --bare ~/origin; git remote add origin ~/origin
git config agentwt.agent demo; git config agentwt.demo.command "sh $HOME/agent"
printf 'from db import query\n\n\ndef lookup(user_id):\n    return query("users", id=user_id)\n' >users.py
echo 'TIMEOUT = 5' >settings.py; git add -A; git commit -qm Start
git agentwt ask -n 2 --on-failure keep --test 'grep -q cache users.py' 'Add a cache to the user lookup'
git agentwt ask --name cache-metrics --base add-a-cache-2 'Count hits and misses'
git agentwt ask --name retry-login 'Retry a login that times out'
git agentwt ask --name fix-typos 'Fix the typos'; git agentwt push fix-typos
git agentwt ask --name drop-python-2 --detach 'Drop Python 2'
git agentwt ask --name document-api --detach 'Document the API'
git worktree add -q -b release-2.0 ~/release
echo 'TIMEOUT = 10' >settings.py; git commit -qam 'Wait longer'; sleep 3
"""


async def draw(place: Path, size: tuple[int, int], theme: str) -> str:
    """The screen, once it shows the diff of the attempt that has passed its test."""
    dashboard = Dashboard(Repo(place, Reporter()))
    async with dashboard.run_test(size=size) as pilot, asyncio.timeout(120):
        dashboard.theme = theme
        while "conflicts" not in dashboard.export_screenshot():
            await pilot.pause(0.1)
        while getattr(dashboard.rows.selected, "name", None) != "add-a-cache-2":
            await pilot.press("down")
        while "lru_cache" not in dashboard.export_screenshot():
            await pilot.pause(0.1)
        drawn = dashboard.export_screenshot(title="git agentwt ui")
    drawn = drawn.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return re.sub(r"(?s)\s*@font-face \{.*?\}", "", drawn)  # so that it loads no font


def main(file: str, columns: str = "160", rows: str = "28", theme: str = "textual-dark") -> None:
    """Sets the scene, draws it, and stops its agents."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(HOME=os.path.realpath(home), GIT_CONFIG_NOSYSTEM="1")
        place = Path(home, "project")
        place.mkdir()
        quietly = {"cwd": place, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            subprocess.run(["sh", "-ec", SCENE], check=True, **quietly)
            Path(file).write_text(asyncio.run(draw(place, (int(columns), int(rows)), theme)))
        finally:
            subprocess.run(["git", "agentwt", "stop", "drop-python-2", "document-api"], **quietly)


if __name__ == "__main__":
    main(*sys.argv[1:])
