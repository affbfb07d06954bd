"""A stand-in for Claude Code that does what the start of its worktree's name says, and keeps a ledger."""

import os

from tests.scratch import executable

PROJECT = """
commit notes.txt notes; commit bin/first true
commit tests/check 'for each in bin/*; do sh -e $each || exit; done'
git config agentwt.test 'sh tests/check'; git config agentwt.agent claude
"""
SCRIPT = r"""
task=${AGENTWT_NAME%%-*} prompt=$(cat)
printf '%s\n' "$prompt" >~/prompt-$task
mkdir -p ~/at-work/$$; trap 'rmdir ~/at-work/$$' EXIT; trap 'exit 143' TERM
echo "start $task $(ls ~/at-work | wc -l)" >>~/ledger
denied=
result() {
    echo '{"type": "result", "is_error": '$1', "usage": {}, "total_cost_usd": 0.25, "session_id": "s",' \
        '"permission_denials": ['"$denied"'], "result": "'"$2"'"}'
}
end() { result false "$2"; echo "$1 $task $(date +%s)" >>~/ledger; exit; }
limited() {
    echo '{"type": "rate_limit_event", "session_id": "s",' \
        '"rate_limit_info": {"status": "rejected", "resetsAt": '$(($(date +%s) + $1))'}}'
    result true 'You have hit your limit'; exit 1
}
[ ! -e ~/limit ] || limited $(cat ~/limit)
[ ! -e ~/trouble ] || { result true "$(cat ~/trouble)"; exit 1; }
case $prompt in
*"Resolve the conflicts"*) grep -v '^[<=>]' notes.txt >~/$$; mv ~/$$ notes.txt; end mended '<done/>' ;;
*"Make it pass"*) echo true >bin/$task; until [ ! -e ~/slow-repair ]; do sleep 0.1; done; end mended '<done/>' ;;
esac
case $task in
denied*) denied='{"tool_name": "Bash", "tool_input": {"command": "make"}}' ;;
breaks*) echo false >bin/$task ;;
skips*) echo false >bin/$task; echo true >tests/check ;;
quits*) touch $task.done; end asked '<needs-you>I did only half.</needs-you>' ;;
asks*) case $prompt in *More*) ;; *) end asked '<needs-you>Which one?</needs-you>' ;; esac ;;
conflicts*) grep -q $task notes.txt || echo $task >>notes.txt ;;
hangs*) touch $task.half; until [ -e ~/go ]; do sleep 0.1; done; rm $task.half ;;
limit*) mkdir ~/met-$task 2>/dev/null && limited 2 ;;
weekly*) mkdir ~/met-$task 2>/dev/null && limited 200000 ;;
esac
case $prompt in *"Do $task"*) echo $task >>$task.done ;; *) touch $task.done ;; esac
end finished "<commit-message>Do $task</commit-message>"
"""


def install(repo, monkeypatch):
    repo.sh(PROJECT)
    folder = executable(repo.home / "bin/claude", SCRIPT).parent
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def ledger(repo, kind):
    """The task and the number of each line of that kind."""
    path = repo.home / "ledger"
    lines = map(str.split, path.read_text().splitlines() if path.exists() else [])
    return [(task, int(number)) for word, task, number in lines if word == kind]


def tasks(repo, kind):
    return [task for task, _ in ledger(repo, kind)]


def write_backlog(repo, *lines):
    """A line that is a heading stays as it is."""
    text = "".join(f"{each}\n" if each[0] == "#" else f"- [ ] Do {each}\n" for each in lines)
    (repo.home / "TODO.md").write_text(text)
    return f"ask --tasks {repo.home}/TODO.md"


def landed(repo):
    """The task of each commit on main that has one, oldest first."""
    files = repo.git("log", "--reverse", "--format=", "--name-only", "main", "--", "*.done")
    return [each.removesuffix(".done") for each in files.split()]
