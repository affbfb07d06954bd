"""A damaged database removes nothing, and `doctor` rebuilds it. A read-only one can be looked at."""

import pytest

from tests.scratch import picture

DAMAGE = {
    "missing": "rm facts.db",
    "emptied": ": >facts.db",
    "overwritten": "echo junk >facts.db",
    "a torn page": "head -c 60000 /dev/zero | tr '\\0' x | dd of=facts.db bs=4096 seek=1 conv=notrunc",
}
BAD_FIELDS = [
    {"run": {"command": [1]}},
    {"test": {"trees": 1}},
    {"created": 1e300},
    {"port": 70000},
    {"path": ".."},
    {"branch": "a\0b"},
    {"target": "\ud800"},
    {"target": "two\nlines"},
    {"intent": "flying"},
    {"landings": [["x"]]},
]
REMOVALS = ["gc", "rm w -ff", "rm --all -f", "trash --empty -f", "land --all --no-test"]


def described(repo):
    rows = repo.json("list")["worktrees"]
    return {each["name"]: (each["target"], each["changes"]["files"]) for each in rows}


@pytest.mark.parametrize("damage", DAMAGE)
def test_nothing_is_removed_and_doctor_rebuilds_it(repo, damage):
    repo.each("run --name w -- touch w", "run --name old -- touch old", "enter back", "enter gone")
    repo.sh("touch back", cwd=repo.folder("back"))
    repo.each("run --name child --base w -- touch child", "rm back -f", "gc")  # that makes the copy
    (repo.path / "private").touch()
    repo.each("run --name late --carry -- touch late", "rename old new", "restore back", "rm gone")
    repo.each("run --name trashed -- touch trashed", "rm trashed -f")
    repo.settle()
    repo.sh("git config agentwt.idleDays 0; git config agentwt.trashDays 0")
    before = described(repo), picture(repo.path / ".agentwt"), picture(repo.state / "trash")
    repo.sh(DAMAGE[damage], cwd=repo.state)
    for line in (*REMOVALS, "enter another", "list"):
        assert repo.error(line)["code"] == "damaged", line
    assert "it has been rebuilt" in repo.wt("doctor").out
    assert (
        described(repo),
        picture(repo.path / ".agentwt"),
        picture(repo.state / "trash"),
    ) == before
    assert {each["outcome"] for each in repo.json("land --all --no-test")["landings"]} == {
        "skipped"
    }
    assert repo.row("late")["carried"]
    repo.each("restore trashed", "gc", "merge late")
    assert set(repo.states()) == {"w", "child", "new", "back", "trashed"}
    assert repo.git("ls-files", "late", "private") == "late"


def test_without_a_copy_git_and_the_trash_are_enough(repo):
    repo.sh("git branch theirs")
    repo.each(
        "run --name w -- touch w", "enter on --on theirs", "run --name x -- touch x", "rm x -f"
    )
    repo.sh("rm -f facts.db facts.db.copy", cwd=repo.state)
    repo.each("doctor", "restore x", "merge w", "rm on")
    assert (repo.path / "w").exists() and repo.git("branch", "--list", "theirs")


def test_a_row_with_a_wrong_field_is_damage(repo):
    repo.each("run --name w -- touch w", "gc")
    sound = repo.row()
    for fields in BAD_FIELDS:
        repo.rewrite_row("w", sound | fields)
        assert repo.error("rm w -ff")["code"] == "damaged", fields
    repo.each("doctor", "merge w")


def test_a_newer_database_is_left_alone(repo):
    repo.enter()
    repo.sql("PRAGMA user_version = 99")
    before = (repo.state / "facts.db").read_bytes()
    for line in ("list", "doctor", "rm w"):
        assert repo.error(line)["code"] == "newer-format"
    assert (repo.state / "facts.db").read_bytes() == before


@pytest.mark.usefixtures("permissions")
def test_it_can_be_read_where_nothing_can_be_written(repo):
    folder = repo.enter("w", "touch new")
    repo.settle()
    repo.sh("chmod -R a-w .git")
    try:
        assert repo.wt("path w").out == f"{folder}\n"
        assert described(repo) == {"w": ("main", 1)} and repo.json("status w")["warnings"] == []
        assert repo.error("rm w -f")["code"] == "read-only"
    finally:
        repo.sh("chmod -R u+w .git")
