#!/bin/sh
# Plays a backlog in a scratch repository, with a script for an agent. `make demo` runs it.
set -eu

scratch=$(mktemp -d)
# The tool's background work may still be using it for a moment.
trap 'cd /; rm -rf "$scratch" 2>/dev/null || { sleep 2; rm -rf "$scratch"; }' EXIT
export GIT_CONFIG_GLOBAL="$scratch/gitconfig" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat

# The agent gets its prompt on stdin, and prints its answer.
cat >"$scratch/agent" <<'END'
case $(cat) in
*"Make it pass"*)
	echo 'hello Ada; echo Bye' >bin/farewell
	echo 'The farewell now calls hello.' ;;
Rename*)
	echo 'hello() { echo "Hello, $1"; }' >lib.sh
	echo 'hello world' >bin/welcome
	echo 'Renamed it, and its one caller.' ;;
Add*)
	echo 'greet Ada; echo Bye' >bin/farewell
	echo 'Added bin/farewell, which calls greet.' ;;
Drop*)
	echo 'Should Windows XP go too?' ;;
esac
END

git init -q -b main "$scratch/demo"
cd "$scratch/demo"
git config user.name Demo
git config user.email demo@example.com
git config agentwt.agent scripted
git config agentwt.scripted.command "sh '$scratch/agent'"
git config agentwt.test 'sh test.sh'
git config agentwt.mergeStyle rebase
mkdir bin
cat >lib.sh <<'END'
greet() { echo "Hello, $1"; }
END
cat >test.sh <<'END'
for program in bin/*; do sh -ec ". ./lib.sh; . $program" >/dev/null || exit; done
END
cat >TODO.md <<'END'
- [ ] Rename greet to hello
- [ ] Add a farewell
- [ ] Drop old systems
END
echo 'greet world' >bin/welcome
git add -A
git commit -qm "Start the demo"

say() { printf '\n# %s\n' "$1"; }

# show STATUS LINE: prints the line, runs it, and stops the demo unless it exits with that status.
show() {
	printf '$ %s\n' "$2"
	status=0
	sh -c "$2" 2>&1 || status=$?
	[ "$status" -eq "$1" ] || { echo "the demo expected exit status $1, and got $status" >&2; exit 1; }
}

say "A backlog. Each task gets an agent, in a worktree of its own."
show 0 "cat TODO.md"
show 0 "git agentwt ask --tasks TODO.md --group todo --detach"
git agentwt wait --group todo >/dev/null 2>&1

say "Later, two are done, and one has a question."
show 0 "git agentwt list"

say "The two merge cleanly, but one calls what the other has renamed."
show 4 "git agentwt land --all"

say "The failure goes back to its agent. The mended work is tested, and lands."
show 0 "git agentwt land --all --fix"
show 0 "git log --format=%s"

say "One undo takes a landing back, and the worktree returns."
show 0 "git agentwt undo"
show 0 "git log --format=%s"

say "All of it unattended: git agentwt ask --tasks TODO.md --land --fix --detach"
