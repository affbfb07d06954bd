from tests.scratch import REMOTE, UNTIL_GO, eventually


def swept(repo, flags="", **options):
    return {
        each["name"]
        for each in repo.json(f"gc {flags}", **options)["results"]
        if each["outcome"] == "removed"
    }


def test_landed_work_goes_at_once_unless_it_is_kept_or_active(repo):
    repo.sh(REMOTE)
    for name in ("merged", "squashed", "kept", "open"):
        repo.agent(f"commit {name} x", f"--name {name}")
    repo.enter("active", "commit active x")
    repo.sh("""git agentwt exit kept; git merge -q worktree-merged worktree-kept worktree-active
    git push -q origin $(git commit-tree -m squash -p origin/main worktree-squashed^{tree}):refs/heads/main""")
    assert swept(repo, "--dry-run") == swept(repo) == {"merged", "squashed"}
    assert set(repo.states()) == {"kept", "open", "active"}
    assert {each["reason"] for each in repo.json("trash")["entries"]} == {"landed"}


def test_idle_worktrees_go_only_if_nothing_is_at_risk(repo, spawn):
    repo.enter("empty")
    repo.enter("untracked", "echo x >new")
    repo.enter("owned", flags="--owner someone")
    repo.each("enter kept", "exit kept")
    repo.sh("git worktree add -q .agentwt/agent-1234567")
    run = repo.start("run --name running -- sh -c", f'touch "$HOME/started"; {UNTIL_GO}')
    eventually((repo.home / "started").exists)
    standing = repo.enter("standing")
    assert swept(repo) == set()
    repo.git("config", "agentwt.idleDays", "0")
    assert swept(repo, cwd=standing) == {"empty"}
    assert repo.folder("agent-1234567").exists()
    repo.go()
    run.communicate()


def test_a_crashed_run_with_no_changes_goes_at_once(repo):
    repo.run("git-agentwt", "run", "--name", "w", "--", "sh", "-c", "kill -9 $PPID", status=-9)
    assert (repo.states(), swept(repo)) == ({"w": "crashed"}, {"w"})


def test_auto_runs_in_the_background_once_in_each_interval(repo):
    repo.agent("commit a.txt x")
    repo.sh("git merge -q worktree-w")
    repo.wt("gc --auto")
    repo.settle()
    assert repo.folder().exists()
    repo.sh("git config agentwt.gcInterval 1h")
    repo.wt("enter next")
    repo.settle()
    assert repo.trashed() == ["w"]
    repo.sh("git config agentwt.idleDays 0")
    repo.wt("gc --auto")
    repo.settle()
    assert repo.folder("next").exists()


def test_a_note_of_discarded_commits_stays_while_they_can_come_back(repo):
    repo.sh(REMOTE)
    for name in ("gone", "packed", "tagged"):
        repo.enter(name, f"commit {name} {name}")
    packed = repo.git("rev-parse", "worktree-packed")
    repo.enter("w", f"git merge -q {packed}; git agentwt snapshot; git reset -q --hard main")
    repo.sh("git tag kept worktree-tagged; rm .git/worktrees/*/ORIG_HEAD")
    repo.each("rm -f gone packed tagged", "trash --empty -f")
    repo.purge()
    repo.git("cat-file", "-e", packed, status=1)
    repo.wt("gc")
    noted = repo.sql("SELECT name FROM worktrees WHERE has_discarded ORDER BY name")
    assert noted == [("packed",), ("tagged",)]
