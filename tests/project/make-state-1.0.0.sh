#!/bin/sh
# How state-1.0.0.tar.gz was made, by release 1.0.0 (commit 1a7f23d). The archive is never made again.
#
# usage: make-state-1.0.0.sh BIN ARCHIVE
# BIN is the bin folder of a virtual environment that holds that release.

set -eu
bin=$1
archive=$2
top=/tmp/state-1.0.0

mkdir "$top" "$top/home" "$top/pending"
trap 'rm -rf "$top"' EXIT
export HOME="$top/home" PATH="$bin:$PATH" GIT_CONFIG_NOSYSTEM=1
git config --global user.name Test
git config --global user.email test@example.com
git config --global agentwt.gcInterval never

# usage: held STATE ARG...
# Runs the tool with no background chores. It is killed at the first step where the shell command STATE succeeds.
held() {
	python -P - "$@" <<'PYTHON'
import os, signal, sys
from git_agent_wt.actions import background
from git_agent_wt.cli.main import main

state, pid = sys.argv.pop(1), os.getpid()

def watch(event, details):
    if event in ("os.fork", "subprocess.Popen", "os.rename", "os.remove") and os.getpid() == pid:
        if state and os.system(state) == 0:
            os.kill(pid, signal.SIGKILL)

background.spawn = lambda *args, **options: None
sys.addaudithook(watch)
main()
PYTHON
}

wt() { held '' "$@"; }

# usage: exits STATUS COMMAND...
exits() {
	expected=$1
	shift
	status=0
	"$@" || status=$?
	[ "$status" = "$expected" ]
}

# usage: interrupt STATE VERB NAME [OPTION]...
# The next command would mend what the kill leaves, so its marker is set aside until the end.
interrupt() {
	exits 137 held "$@"
	mv ".git/agentwt/pending/$3" "$top/pending/"
}

# usage: work NAME
# One of each kind of work: committed, staged, edited, untracked and ignored.
work() (
	cd ".agentwt/$1"
	echo "$1" >"$1.committed"
	git add "$1.committed"
	git commit -qm "$1"
	echo staged >"$1.edited"
	git add "$1.edited"
	echo edited >"$1.edited"
	echo untracked >"$1.untracked"
	echo secret >.env
)

git init -q --template= --initial-branch=main "$top/repo"
cd "$top/repo"
# So that nothing in the archive ever grows old.
git config agentwt.trashDays 99999
git config agentwt.idleDays 99999
echo a >a.txt
echo b >b.txt
echo .env >.gitignore
git add -A
git commit -qm first

mkdir .git/hooks
cat >.git/hooks/post-checkout <<'HOOK'
#!/bin/sh
touch "$HOME/earlier-hook-ran"
HOOK
chmod +x .git/hooks/post-checkout
wt install hooks

wt enter live
work live

wt enter kept
work kept
wt exit kept --keep

echo carried >b.txt
wt run --name carried --carry -- sh -c 'echo own >carried.own'
git checkout -q b.txt

wt enter lower
work lower
(cd .agentwt/lower && wt run --name upper -- sh -c 'echo own >upper.own')

wt run --name squashed -- sh -c 'echo one >squashed.one; git add -A; git commit -qm one; echo two >squashed.two'
wt merge squashed --squash --keep -m squashed

wt enter missing
work missing
wt exit missing --keep
rm -rf .agentwt/missing

git agentwt run --name detached --detach --test true -- sh -c 'echo said by detached; echo own >detached.own'
git agentwt run --name receipt --detach -- echo said by receipt
wt wait detached receipt

wt enter shrunk
work shrunk
wt rm shrunk --force
exits 7 wt run --name failed -- sh -c 'echo half >failed.half; exit 7'
wt gc

wt enter whole
work whole
wt rm whole --force

for name in removing staying restoring; do
	wt enter "$name"
	work "$name"
done
wt rm restoring --force

interrupt 'test -e .agentwt/creating/b.txt' enter creating
interrupt 'test -e .agentwt/restoring' restore restoring
# On either side of the point of no return, which is the rename of the folder.
interrupt '! test -e .agentwt/removing' rm removing --force
interrupt 'grep -qs worktree-staying .git/agentwt/trash/*/entry.json' rm staying --force

wt pool --size 1
mv "$top"/pending/* .git/agentwt/pending/
tar -C "$top" --sort=name --owner=0 --group=0 --numeric-owner -cf - repo | gzip -9n >"$archive"
