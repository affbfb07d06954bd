"""Whatever goes wrong while a checkout is being written, it ends as it was, with the user's edits."""

import os
import signal
from threading import Thread

import pytest

from git_agent_wt.history import contents
from git_agent_wt.history.edits import Side
from tests.landing.oracle import state
from tests.scratch import eventually, git_shim, just_before, started_here

CHANGES = """
git rm -q b.txt; echo theirs >a.txt; echo theirs >>src/long.txt; commit kit/new.dat new
git commit -qam more
"""
USERS_EDITS = "echo staged >notes; git add notes; echo later >notes"
COMMANDS = ("merge w", "apply w", "sync w", "undo w")
MOVING_A_BRANCH = ("merge w", "sync w", "undo w")


def prepare(repo, command):
    """Returns the checkout in which the command is going to write."""
    if command == "sync w":
        folder = repo.enter("w", USERS_EDITS)
        repo.sh(CHANGES)
        return folder
    repo.enter("w", CHANGES + "echo pending >pending")
    repo.sh(USERS_EDITS)
    if command == "undo w":
        repo.wt("merge w --keep")
    return repo.path


def assert_as_before(repo, before, command):
    """Also that nothing is left over which would stop another try."""
    assert state(repo) == before
    assert not [*repo.state.glob("underway/*")]
    repo.wt(command)
    assert state(repo) != before


def when_git_runs(repo, folder, words, script):
    """An environment in which the script runs once, as git is called with these words in `folder`."""
    once = 'mkdir "$HOME/once" 2>/dev/null'
    written = f'[ "$(cat {folder}/a.txt)" != "{(folder / "a.txt").read_text().strip()}" ]'
    return git_shim(repo, f'case "$*" in *"{words}"*) {written} && {once} && {{ {script}; }}; esac')


def has_stored_its_intent(repo):
    """A shell's condition: the writer is about to take its last look, and then to move main."""
    return f'grep -qs \'"lands_on":"main"\' {repo.state}/underway/*/operation.json'


@pytest.mark.parametrize("command", ["merge w", "apply w", "sync w"])
def test_a_failing_smudge_filter(repo, command):
    prepare(repo, command)
    repo.sh("""
    mkdir -p .git/info; echo '*.dat filter=broken' >.git/info/attributes
    git config filter.broken.clean cat; git config filter.broken.smudge false
    git config filter.broken.required true
    """)
    before = state(repo)
    assert "smudge filter broken failed" in repo.error(command)["message"]
    repo.git("config", "filter.broken.smudge", "cat")
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unwritable_folder(repo, permissions, command):
    shut = prepare(repo, command) / "src"
    before = state(repo)
    shut.chmod(0o555)
    assert "src/long.txt" in repo.error(command)["message"]
    shut.chmod(0o755)
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", ["merge w", "undo w"])
def test_a_held_ref_lock(repo, command):
    prepare(repo, command)
    before = state(repo)
    lock = repo.path / ".git/refs/heads/main.lock"
    lock.touch()
    assert "main.lock" in repo.error(command)["message"]
    lock.unlink()
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", ["merge w", "undo w"])
def test_a_held_index_lock(repo, command):
    prepare(repo, command)
    before = state(repo)
    lock = repo.path / ".git/index.lock"
    lock.touch()
    assert "index.lock" in repo.error(command)["message"]
    lock.unlink()
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", MOVING_A_BRANCH)
def test_ctrl_c_between_the_files_and_the_index(repo, command):
    folder = prepare(repo, command)
    before = state(repo)
    ctrl_c = when_git_runs(repo, folder, "--index-info", "kill -INT $PPID")
    repo.wt(command, status=130, env=ctrl_c)
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", MOVING_A_BRANCH)
def test_an_edit_of_a_written_file_survives_the_roll_back(repo, command):
    folder = prepare(repo, command)
    before = state(repo)
    old_text = (folder / "a.txt").read_text()
    script = f"echo saved >{folder}/a.txt; kill -INT $PPID"
    repo.wt(command, status=130, env=when_git_runs(repo, folder, "--index-info", script))
    assert (folder / "a.txt").read_text() == "saved\n"
    (folder / "a.txt").write_text(old_text)
    assert_as_before(repo, before, command)


@pytest.mark.parametrize("command", ["merge w", "apply w"])
def test_an_edit_saved_while_the_new_files_are_made(repo, command):
    prepare(repo, command)
    before = state(repo)
    repo.sh("mkdir -p .git/info; echo '*.dat filter=slow' >.git/info/attributes")
    repo.git("config", "filter.slow.smudge", f"echo saved >{repo.path}/a.txt; cat")
    assert repo.json(command, status=4)["conflicts"] == ["a.txt"]
    assert repo.sh("cat a.txt; echo a >a.txt; git config --unset filter.slow.smudge") == "saved"
    assert_as_before(repo, before, command)


def test_an_edit_saved_after_the_last_look(repo):
    """The writer's last look at the index comes after that at the files."""
    prepare(repo, "merge w")
    before = state(repo)
    saving = f"{has_stored_its_intent(repo)} && echo saved >{repo.path}/src/long.txt"
    shim = git_shim(repo, f'case "$*" in *"ls-files --stage"*) {saving}; esac')
    assert repo.json("merge w", status=4, env=shim)["conflicts"] == ["src/long.txt"]
    assert repo.sh("cat src/long.txt; seq 30 >src/long.txt") == "saved"
    assert_as_before(repo, before, "merge w")


@pytest.mark.parametrize(
    "going_on",
    [
        "git add -A; git commit -qm mine",
        "git switch -qc other; git add -A; git commit -qm mine",
        "git reset -q --hard worktree-w",
    ],
)
def test_what_the_user_commits_after_a_kill_is_not_rolled_back(repo, going_on):
    repo.enter("w", CHANGES)
    killing = when_git_runs(repo, repo.path, "--index-info", "kill -KILL $PPID; exit")
    repo.wt("merge w", status=-signal.SIGKILL, env=killing)
    eventually(lambda: not started_here())
    repo.sh(going_on)
    committed = state(repo)
    repo.wt("list")
    assert state(repo) == committed
    assert not [*repo.state.glob("underway/*")]


def test_a_commit_made_just_before_the_branch_moves_is_kept(repo):
    repo.enter("w", "commit a.txt agent")
    late = "echo late >b.txt; git commit -qm late b.txt"
    repo.wt("merge w", env=just_before(repo, "agentwt: merge w", late))
    assert repo.git("show", "main:a.txt", "main:b.txt") == "agent\nlate"
    assert repo.git("status", "-s") == ""


def test_a_commit_made_while_the_work_is_staged_is_not_reverted(repo):
    repo.enter("w", "echo x >new")
    repo.sh("commit late late")
    moving = just_before(repo, "agentwt: commit w", "git update-ref refs/heads/worktree-w main")
    repo.wt("commit w -m Work", status=4, env=moving)
    assert repo.git("rev-parse", "worktree-w") == repo.git("rev-parse", "main")


@pytest.mark.parametrize("case", ["made again", "deleted again"])
def test_a_branch_that_someone_sets_meanwhile_is_left_alone(repo, case):
    folder = repo.enter("w", "commit c.txt c")
    repo.wt("snapshot w")
    repo.sh("git switch -q --detach; git branch -qD worktree-w", cwd=folder)
    command = "rewind w:1"
    if case == "deleted again":
        repo.wt(command)
        command = "undo w"
    setting = just_before(repo, "update-ref", "git update-ref refs/heads/worktree-w main")
    repo.wt(command, status=4, env=setting)
    assert repo.git("rev-parse", "worktree-w") == repo.git("rev-parse", "main")


@pytest.mark.parametrize(
    "edit", ["echo z >a.txt", "chmod +x a.txt", "cp a.txt ~; ln -sf ~/a.txt ."]
)
def test_a_file_that_is_nearly_the_old_version_is_an_edit(repo, edit):
    repo.enter("w", "commit a.txt agent")
    repo.sh(edit)
    assert repo.json("merge w", status=4)["conflicts"] == ["a.txt"]


def test_what_is_staged_just_before_the_last_look_is_kept(repo):
    repo.enter("w", "commit a.txt agent")
    staging = "echo staged >a.txt; git add a.txt; echo a >a.txt"
    racing = just_before(repo, "", staging, when=has_stored_its_intent(repo))
    assert repo.json("merge w", status=4, env=racing)["conflicts"] == ["a.txt"]
    assert repo.git("show", ":a.txt") == "staged"


def test_a_checkout_that_leaves_the_branch_at_the_last_moment_is_not_written(repo):
    """It does so during the last search for the user's edits, when the branch has been looked at."""
    repo.enter("w", "commit a.txt agent")
    repo.sh("git config core.fileMode false; chmod +x a.txt")  # only git can call that unedited
    has_begun = f"ls -d {repo.state}/underway/* >/dev/null 2>&1"
    racing = just_before(repo, "--modified", "git switch -qc other", when=has_begun)
    repo.wt("merge w", env=racing)
    assert repo.sh("git status -sb; git show main:a.txt") == "## other\nagent"


def test_a_target_that_is_checked_out_while_the_work_is_committed_gets_its_files(repo):
    repo.enter("w", "echo agent >a.txt")
    repo.git("switch", "-qc", "other")
    repo.wt("merge w", env=just_before(repo, "agentwt: merge w", "git switch -q main"))
    assert repo.sh("git status -sb; cat a.txt") == "## main\nagent"


def test_an_edit_saved_while_the_replacement_is_copied(home):
    """The replacement is a link whose stored target is a pipe, so its copy waits for the test."""
    store = home / "store"
    store.mkdir()
    (home / "file").write_text("old")
    (home / "link").symlink_to("target")
    old = Side({"file": contents.fingerprint(home, "file")})
    new = Side({"file": contents.fingerprint(home, "link")})
    pipe = store / contents.stored_name(new.files["file"])
    os.mkfifo(pipe)

    def save_during_the_copy():
        with pipe.open("w") as stored:
            (home / "file").write_text("saved")
            stored.write("target")

    Thread(target=save_during_the_copy, daemon=True).start()
    assert contents.replace(home, old, new, store) == ["file"]
    assert (home / "file").read_text() == "saved"
