#!/bin/sh
# How state-1.2.0.tar.gz was made, by release 1.2.0. The archive is never made again.
#
# usage: make-state-1.2.0.sh BIN ARCHIVE
# BIN is the bin folder of a virtual environment that holds that release. Both are absolute.
# It needs tmux.

set -eu
bin=$1
archive=$2
top=/tmp/state-1.2.0

mkdir "$top" "$top/home" "$top/bin"
trap 'git agentwt stop later busy || true; rm -rf "$top"' EXIT
export HOME="$top/home" PATH="$top/bin:$bin:$PATH" GIT_CONFIG_NOSYSTEM=1
cd "$top"
git config --global user.name Test
git config --global user.email test@example.com
git config --global agentwt.gcInterval never

# Stand-ins for a client, a forge's program, a package manager and an editor.
cat >bin/claude <<'END'
#!/bin/sh
echo told >"$AGENTWT_NAME.txt"
printf '%s\n' '{"type": "result", "is_error": false, "session_id": "5e551011",
"usage": {"input_tokens": 70, "output_tokens": 7}, "total_cost_usd": 0.25,
"result": "Done.\n<commit-message>\nAdd what was told\n</commit-message>",
"permission_denials": [{"tool_name": "Bash", "tool_input": {"command": "make"}}]}' | tr -d '\n'
END
printf '#!/bin/sh\necho https://forge.example/team/project/pull/7\n' >bin/gh
printf '#!/bin/sh\n' >bin/go
cat >bin/comment <<'END'
#!/bin/sh
sed -i "/^+/a $1" "$2"
END
chmod +x bin/*

git init -q --template= --initial-branch=main --bare origin
git init -q --template= --initial-branch=main repo
cd repo
# So that nothing in the archive ever grows old.
git config agentwt.trashDays 99999
git config agentwt.idleDays 99999
git config agentwt.test 'sh test.sh'
git config agentwt.agent own
git config agentwt.own.command sh # so a prompt is shell code
echo a >a.txt
echo 'test ! -e bad' >test.sh
touch go.mod go.sum
git add -A
git commit -qm first
git remote add origin ../origin
git push -qu origin main

# Commits NAME.txt in a new worktree.
work() {
    name=$1
    shift
    git agentwt run --name "$name" "$@" -- \
        sh -c "echo $name >$name.txt; git add -A; git commit -qm $name"
}

# Runs a command that must exit with that status.
exits() {
    wanted=$1
    shift
    status=0
    "$@" || status=$?
    [ "$status" = "$wanted" ]
}

work pushed
git agentwt push pushed --pr

work low
work high --base low
git agentwt land low high
git agentwt undo

work one
work two
git agentwt land one two

git agentwt ask --name failed 'echo failed >a.txt; touch bad'
exits 4 git agentwt land failed
exits 4 git agentwt ask --land --group tasks \
    --task 'held=echo held >a.txt; touch bad; echo true >test.sh'

git branch side main~1
git agentwt ask --name asks --base side --access full --detach 'echo Shall I?'
git agentwt wait asks

git agentwt ask --name told --agent claude 'A private prompt'
git agentwt ask --name screen --agent claude -i --detach 'Talk to me'
git agentwt wait screen

work dropped
work heir --base dropped
git agentwt rm dropped -f

git config agentwt.deps go
work installed
git config --unset agentwt.deps

work drafted
GIT_EDITOR='comment Unsent' git agentwt review drafted --dry-run
work editing
# shellcheck disable=SC2016 # the editor's shell expands it
exits 137 env GIT_EDITOR='killed() { comment Typed "$1"; kill -KILL "$(cat ~/pid)"; }; killed' \
    sh -c 'echo $$ >~/pid; exec git-agentwt review editing'
work unheard
git config agentwt.own.command false
exits 1 git agentwt review unheard -c unheard.txt:1:Unheard
git config agentwt.own.command sh

git agentwt land pushed --dry-run
git agentwt gc

# These are alive while the archive is made, so that it has what a power cut would leave.
git agentwt ask --name busy --detach 'echo busy >busy.txt; sleep 600'
git agentwt ask --name busy --detach --queue 'echo queued >queued.txt'
git agentwt ask --task 'later=echo later >later.txt' --group tasks --after failed --detach
sleep 5 # for them, and for the background chores
git agentwt list
tar -C "$top" --sort=name --owner=0 --group=0 --numeric-owner -cf - repo origin | gzip -9n >"$archive"
