#!/bin/sh
# Plays the main stories on a scratch clone of this repository. `make demo` runs it.
set -eu

project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
# The tool's background work may still be using it for a moment.
trap 'cd /; rm -rf "$scratch" 2>/dev/null || { sleep 2; rm -rf "$scratch"; }' EXIT

if [ -e "$project/.git" ]; then
	git clone -q "$project" "$scratch/demo"
else
	git init -q "$scratch/demo"
	cp "$project/README.md" "$project/Makefile" "$scratch/demo"
fi
export GIT_CONFIG_GLOBAL="$scratch/gitconfig" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
git config --global user.name Demo
git config --global user.email demo@example.com
cd "$scratch/demo"
git checkout -q -B main
git add -A
git commit -q --allow-empty -m "Start the demo"

story() { printf '\n=== %s\n' "$1"; }

# show STATUS LINE: prints the line, runs it, and stops the demo unless it exits with that status.
show() {
	printf '\n$ %s\n' "$2"
	status=0
	sh -c "$2" 2>&1 || status=$?
	[ "$status" -eq "$1" ] || { echo "the demo expected exit status $1, and got $status" >&2; exit 1; }
}

story "A safe experiment"
show 0 "echo 'my own edit' >>Makefile"
show 0 "git agentwt run --name rewrite -- sh -c 'echo Rewritten >README.md'"
show 0 "git status --short"
show 3 "git agentwt rm rewrite"
show 0 "git agentwt rm rewrite -f"
git checkout -q Makefile

story "Three approaches at once"
show 0 "for name in redis memory disk; do
    git agentwt run --name \$name -- sh -c \"echo \$name >cache.txt\" 2>&1 | tail -1 &
  done; wait"
show 0 "git agentwt list"
git agentwt rm --all --force >/dev/null 2>&1

story "A clean failure"
show 0 "git agentwt run -- true"
show 1 "git agentwt run --name flop -- sh -c 'echo half done >notes.txt; exit 1'"
show 0 "cat \"\$(git agentwt restore flop)/notes.txt\""

story "An agent wrecks its own work"
show 0 "git agentwt run --name oops -- sh -c 'echo An hour of work >plan.txt; sleep 3; git clean -fdq'"
show 0 "git agentwt timeline oops"
show 0 "git agentwt rewind oops"
show 0 "cat .agentwt/oops/plan.txt"

story "Fan out, compare, land the winner"
show 0 "git agentwt fanout --test 'grep -q expire cache.txt' \\
    --task 'lru=printf \"evict\\nexpire\\n\" >cache.txt' \\
    --task 'ttl=echo expire >cache.txt' \\
    --task 'none=echo forever >cache.txt'"
show 0 "git agentwt diff lru"
show 0 "git agentwt merge lru --squash -m 'Add a cache' --discard-others"
show 0 "git log -1 --stat --format=%s"
show 0 "git agentwt undo"

story "Any branch, any worktree"
show 0 "git branch review && git agentwt switch review | cat"
show 0 "git worktree add -q -b by-hand ../by-hand && echo notes >../by-hand/notes.txt"
show 0 "git agentwt list"
show 3 "git agentwt rm by-hand"
