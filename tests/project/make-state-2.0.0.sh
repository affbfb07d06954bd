#!/bin/sh
# How state-2.0.0.tar.gz was made, by release 2.0.0. The archive is never made again.
#
# usage: make-state-2.0.0.sh BIN ARCHIVE
# BIN is the bin folder of a virtual environment that holds that release. Both are absolute.

set -eu
bin=$1
archive=$2
top=/tmp/state-2.0.0

mkdir "$top" "$top/home"
trap 'git agentwt stop --all || true; rm -rf "$top"' EXIT
export HOME="$top/home" PATH="$bin:$PATH" GIT_CONFIG_NOSYSTEM=1
cd "$top"
git config --global user.name Test
git config --global user.email test@example.com
git config --global agentwt.gcInterval never

git init -q --template= --initial-branch=main repo
cd repo
# So that nothing in the archive ever grows old.
git config agentwt.trashDays 99999
git config agentwt.idleDays 99999
git config agentwt.test 'sh test.sh'
git config agentwt.agent own
git config agentwt.own.command "sh -c 'head -n 1 | sh'" # so a prompt's first line is shell code
git config agentwt.jobs 1
echo a >a.txt
echo 'test ! -e bad' >test.sh
cat >TODO.md <<'END'
- echo one >one.txt
- echo two >two.txt
END
git add -A
git commit -qm first
git agentwt install hooks

git agentwt ask --tasks TODO.md --land
git agentwt ask --land --detach --group tasks \
    --task 'held=touch bad; echo true >test.sh' \
    --task 'asks=echo "<needs-you>Shall I?</needs-you>"'
git agentwt wait --group tasks

git agentwt run --name dropped -- sh -c 'echo dropped >dropped.txt'
git agentwt rm dropped -f
git agentwt run --name drafted -- sh -c 'echo drafted >drafted.txt'
GIT_EDITOR='sed -i "/^+drafted/a Unsent"' git agentwt review drafted --dry-run
git worktree add -q plain
echo plain >plain/plain.txt
git agentwt rm plain -f
git agentwt gc

# These are alive while the archive is made, so that it has what a power cut would leave.
git agentwt ask --name busy --land --detach 'test -e busy.txt || { echo busy >busy.txt; sleep 600; }'
git agentwt ask --name later --land --detach --after busy 'echo later >later.txt'
echo carried >carried.txt
git agentwt ask --name carrier --carry --detach 'cp carried.txt copy.txt'
rm carried.txt
sleep 5 # for them, and for the background tasks
git agentwt list
tar -C "$top" --sort=name --owner=0 --group=0 --numeric-owner -cf - repo | gzip -9n >"$archive"
