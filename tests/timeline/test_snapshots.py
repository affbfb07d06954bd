"""What a snapshot holds, what it survives, and its bounds."""

import os

import pytest

from tests.scratch import ODD_LETTER, picture

WORK = f"""commit c.txt committed; echo staged >a.txt; git add a.txt; echo later >a.txt; rm b.txt
mkdir dir; echo new >dir/new; chmod 751 dir/new; ln -s /nowhere link; chmod 600 src/long.txt
printf 'caf\\351' >"$(printf 'odd{ODD_LETTER}\\nname')"; : >intended; git add -N intended"""
WRECK = "git reset -q --hard main; git clean -fdq; rm -rf src"


def state(repo, name="w"):
    script = (
        "git ls-files --stage -z; git status -s -z; git rev-parse HEAD --symbolic-full-name HEAD"
    )
    return picture(repo.folder(name)), repo.sh(script, cwd=repo.folder(name))


def snapshots(repo, name="w"):
    return repo.json(f"timeline {name}")["snapshots"]


def test_everything_comes_back_after_git_has_collected_it(repo):
    folder = repo.enter("w", WORK)
    before = state(repo)
    refs, objects = repo.git("for-each-ref"), repo.git("count-objects")
    assert repo.json("snapshot w")["snapshot"] == 1
    assert (repo.git("for-each-ref"), repo.git("count-objects")) == (refs, objects)
    repo.sh(WRECK, cwd=folder)
    wrecked = state(repo)
    repo.purge()
    assert repo.json("rewind w")["chosen"] == "before-loss"
    assert state(repo) == before
    repo.sh("git fsck --full")
    repo.wt("undo")
    assert state(repo) == wrecked


SETTINGS = {
    "line ends": "git config core.autocrlf true",
    "line ends on the way in": "git config core.autocrlf input",
    "a filter that drops lines": """git config filter.f.clean 'sed /secret/d'; git config filter.f.smudge 'sed s/^/+/'
        mkdir -p .git/info; echo '*.txt filter=f' >.git/info/attributes""",
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_bytes_are_exact_whatever_git_would_make_of_them(repo, setting):
    repo.sh(SETTINGS[setting])
    folder = repo.enter("w", r"printf 'one\r\nsecret\ntwo\n' >a.txt; git commit -qam mixed 2>&1")
    before = picture(folder)
    repo.wt("snapshot w")
    repo.sh(
        "rm -rf *; git config core.autocrlf false; git config filter.f.smudge false", cwd=folder
    )
    repo.wt("rewind w:1", env={"LC_ALL": "C"})
    assert picture(folder) == before


def test_a_change_that_git_does_not_see_is_a_change(repo):
    folder = repo.enter()
    repo.wt("snapshot w")
    repo.sh("touch a.txt", cwd=folder)
    assert repo.json("snapshot w")["is_new"] is False
    repo.sh("chmod 600 a.txt", cwd=folder)
    assert repo.json("snapshot w")["is_new"] is True
    assert repo.json("rewind w:0")["paths"] == ["a.txt"]


def test_a_large_checkout_is_read_only_where_it_was_touched(repo):
    repo.sh(
        "mkdir many; cd many; seq 2100 | xargs touch; cp ../a.txt run; chmod +x run; git add .; git commit -qm many"
    )
    folder = repo.enter("w", "chmod 600 many/7; echo x >new")
    before = picture(folder)
    repo.wt("snapshot w")
    assert (repo.state / "timelines" / repo.admin().name / "log").stat().st_size < 2000
    repo.sh("rm many/7 many/8 new; chmod -x many/run; git commit -qam wrecked", cwd=folder)
    repo.wt("rewind w:1")
    assert picture(folder) == before


@pytest.mark.parametrize(
    "wipe", ["rm -rf .agentwt/w", "git clean -ffdxq", "git worktree remove -f -f .agentwt/w"]
)
def test_a_lost_folder_is_rebuilt_exactly(repo, wipe):
    repo.enter("w", WORK)
    before = state(repo)
    repo.wt("snapshot w")
    repo.sh(f"{wipe}; git gc -q --prune=now")
    repo.wt("rm w", status=3)
    repo.wt("restore w")
    assert state(repo) == before


def test_a_label_sticks_to_the_newest_if_nothing_has_changed(repo):
    repo.enter("w", "echo x >new")
    repo.each("snapshot w", "snapshot w -m '\x1b[2Jfirst'", "snapshot w", "snapshot w -m second")
    assert [(each["number"], each["label"]) for each in snapshots(repo)] == [
        (1, "\x1b[2Jfirst"),
        (2, "second"),
    ]
    assert "\x1b" not in repo.wt("timeline w").out


def test_a_large_new_file_is_named_and_never_deleted(repo):
    repo.git("config", "agentwt.snapshotFileSize", "1k")
    folder = repo.enter("w", "echo x >new; seq 1000 >dump; seq 1000 >a.txt; git init -q inner")
    assert "dump" in repo.json("snapshot w")["warnings"][0]
    assert snapshots(repo)[0]["left_out"] == ["dump", "inner/"]
    assert repo.json("rewind w:0")["paths"] == ["a.txt", "new"]
    assert (folder / "dump").exists() and (folder / "inner/.git").exists()


def test_old_snapshots_are_thinned_and_that_before_a_loss_last(repo):
    repo.git("config", "agentwt.timelineSize", "50k")
    folder = repo.enter()
    precious = os.urandom(10_000)
    for content in (precious, None, *(os.urandom(10_000) for _ in range(6))):
        (folder / "new").write_bytes(content) if content else (folder / "new").unlink()
        repo.wt("snapshot w")
    numbers = [each["number"] for each in snapshots(repo)]
    assert (numbers[0], numbers[-1], 3 in numbers) == (1, 8, False)
    assert sum(path.stat().st_size for path in repo.state.glob("timelines/*/files/*")) < 50 << 10
    assert repo.error("rewind w:3")["code"] == "not-found"
    repo.wt("rewind w:1")
    assert (folder / "new").read_bytes() == precious


def test_the_only_copy_of_lost_work_is_not_thinned(repo):
    repo.git("config", "agentwt.timelineSize", "100")
    folder = repo.enter("w", "echo x >new")
    repo.wt("snapshot w")
    (folder / "new").unlink()
    repo.wt("rewind w")
    assert (folder / "new").read_text() == "x\n"


def test_the_snapshot_before_an_earlier_loss_outlasts_newer_ones(repo):
    repo.git("config", "agentwt.timelineSize", "40k")
    file = repo.enter() / "new"
    precious, *later = (os.urandom(10_000) for _ in range(4))
    for content in (precious, None, later[0], later[1], None, later[2]):
        file.write_bytes(content) if content else file.unlink()
        repo.wt("snapshot w")
    assert [each["number"] for each in snapshots(repo)] == [1, 2, 4, 5, 6]
    repo.wt("rewind w:1")
    assert file.read_bytes() == precious


def test_size_zero_turns_it_off(repo):
    repo.git("config", "agentwt.timelineSize", "0")
    assert repo.agent("echo x >new")["warnings"] == []
    assert (snapshots(repo), repo.error("snapshot w")["code"]) == ([], "bad-config")


def test_half_a_line_is_overlooked_and_other_damage_warns_once(repo):
    repo.agent("echo x >new")
    (log,) = repo.state.glob("timelines/*/log")
    log.write_bytes(log.read_bytes() + b'{"version":1,"num')
    repo.agent("echo y >new", "--name w --resume")
    assert [each["number"] for each in snapshots(repo)] == [1, 2]
    log.write_bytes(b"junk\n")
    (warning,) = repo.agent("echo z >new", "--name w --resume")["warnings"]
    assert "no snapshot" in warning and repo.error("timeline w")["code"] == "damaged"


def test_doctor_cuts_a_damaged_log_off_after_its_last_sound_line(repo):
    repo.enter("w", "echo x >new")
    repo.each("snapshot w -m one", "snapshot w -m two")
    (log,) = repo.state.glob("timelines/*/log")
    log.write_bytes(log.read_bytes().replace(b'"two"', b"junk"))
    (problem,) = (
        each for each in repo.json("doctor", status=1)["problems"] if str(log) in each["fix"]
    )
    repo.sh(problem["fix"])
    repo.wt("doctor")
    assert [each["label"] for each in snapshots(repo)] == ["one"]


def test_a_worktree_of_release_1_0_has_changed_only_what_it_touched(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.enter("w", "echo x >new")
    repo.settle()
    repo.rewrite_row("w", repo.row() | {"checked_out": None})
    repo.wt("snapshot w")
    assert snapshots(repo)[0]["changed"] == ["new"]


def test_a_full_disk_stops_no_agent_and_harms_no_snapshot(home, mount):
    from tests.forked import Forked

    disk = mount("-t", "tmpfs", "-o", "size=2m", "tmpfs", home / "disk")
    repo = Forked.create(disk / "repo")
    repo.agent("echo good >new")
    fill = f"head -c 300000 /dev/urandom >more; cat /dev/zero >{disk}/filler; truncate -s -60000 {disk}/filler"
    reply = repo.wt("exec w -- sh -c", fill)
    assert reply.err.count("no snapshot") == 1
    (disk / "filler").unlink()
    repo.sh("rm new", cwd=repo.folder())
    repo.wt("rewind w:1")
    assert (repo.folder() / "new").read_text() == "good\n"


def test_the_timeline_lasts_as_long_as_the_trash_entry(repo):
    repo.agent("echo x >new")
    repo.each("rm w -f", "restore w --as v", "rm v -f")
    assert len(snapshots(repo, "v")) == 1
    repo.wt("trash --empty -f")
    assert list(repo.state.glob("timelines/*")) == []
