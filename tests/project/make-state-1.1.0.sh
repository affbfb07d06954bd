#!/bin/sh
# How state-1.1.0.tar.gz was made, by release 1.1.0. The archive is never made again.
#
# usage: make-state-1.1.0.sh BIN ARCHIVE
# BIN is the bin folder of a virtual environment that holds that release.

set -eu
bin=$1
archive=$2
top=/tmp/state-1.1.0

mkdir "$top" "$top/home"
trap 'rm -rf "$top"' EXIT
export HOME="$top/home" PATH="$bin:$PATH" GIT_CONFIG_NOSYSTEM=1
git config --global user.name Test
git config --global user.email test@example.com
git config --global agentwt.gcInterval never

git init -q --template= --initial-branch=main "$top/repo"
cd "$top/repo"
# So that nothing in the archive ever grows old.
git config agentwt.trashDays 99999
git config agentwt.idleDays 99999
git config agentwt.own.command 'tee asked.txt'
echo a >a.txt
echo .plain >.gitignore
git add -A
git commit -qm first

git agentwt ask --agent own --name asked 'Say this'

git agentwt enter wiped
git agentwt exec wiped -- sh -c 'echo plan >plan.txt'
git agentwt exec wiped -- git clean -fdq

git branch feat
git agentwt run --on feat -- sh -c 'echo feat >feat.txt; git add -A; git commit -qm feat'
git agentwt run --name followed -- sh -c 'git branch -m nice; echo own >own.txt'

git agentwt run --name landed -- sh -c 'echo landed >landed.txt'
git agentwt merge landed --squash

git agentwt enter first-name
git agentwt rename first-name renamed

git worktree add -q -b plain .plain/one
echo work >.plain/one/work
git agentwt snapshot plain -m 'by hand'
git agentwt rm plain -f

git agentwt gc
git agentwt list
sleep 3 # for the background chores
tar -C "$top" --sort=name --owner=0 --group=0 --numeric-owner -cf - repo | gzip -9n >"$archive"
