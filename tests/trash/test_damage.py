"""A damaged entry, manifest or operation affects itself alone, and `doctor` names it."""

import json

import pytest

from tests.scratch import picture

ENTRY = "trash/*/entry.json"
OPERATION = "journal/*/operation.json"
EDIT = {"place": None, "lands_on": None, "before": {}, "after": {}}
DAMAGE = {
    ENTRY: [
        {"pins": []},
        {"pins": [1]},
        {"pins": ["refs/heads/main"]},
        {"ignored": [[]]},
        {"reflog": [["x"]]},
        {"submodules": {"lib": []}},
        {"head": "--all"},
        {"head": "1" * 40},
        {"removed": float("nan")},
        {"record": {}},
        {"encoding": "none"},
    ],
    OPERATION: [
        {"names": {"id": 1}},
        {"removed": ["unknown"]},
        {"edits": [{}]},
        {"edits": [EDIT | {"before": {"refs": []}}]},
        {"edits": [EDIT | {"before": {"entries": {"a.txt": ["x"]}}}]},
        {
            "edits": [
                EDIT | {"before": {"files": {"../a": None}}, "after": {"files": {"../a": None}}}
            ]
        },
        {"decisive": 3},
        {"committing": EDIT},
        {"id": "other"},
    ],
}


def errors(repo):
    problems = repo.json("doctor", status=1)["problems"]
    return [each for each in problems if each["severity"] == "error"]


@pytest.mark.parametrize("kind", DAMAGE)
def test_wrong_fields(repo, kind):
    repo.enter("gone", "echo x >new")
    repo.each("rm gone -f", "enter live")
    repo.settle()
    (path,) = repo.state.glob(kind)
    sound = json.loads(path.read_text())
    repo.enter("other", "echo x >new")
    for fields in DAMAGE[kind]:
        path.write_text(json.dumps(sound | fields))
        assert "other" in repo.states(), fields
        repo.each("gc", "trash", "undo --list")
        (problem,) = errors(repo)
        assert str(path.parent) in problem["message"], fields
    repo.each("rm other -f", "undo")
    assert (repo.folder("other") / "new").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-5]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"b.txt", b"c.txt")),
        lambda path: path.write_text('{"version":1,"rows":1}\n["blob","a",[],0,"",0,""]\n'),
        lambda path: path.write_text('{"version":1,"rows":1}\n["folder","../a",0,0,"",0,""]\n'),
    ],
    ids=["missing", "cut short", "changed", "wrong type", "leads outside"],
)
def test_the_fix_for_a_manifest_gives_everything_back(repo, damage):
    before = picture(repo.enter("w", "commit a.txt mine; echo x >new"))
    repo.each("rm w -f", "gc")
    damage(*repo.state.glob("trash/*/manifest"))
    assert repo.error("restore w")["code"] == "damaged"
    (problem,) = errors(repo)
    repo.sh(problem["fix"])
    assert picture(repo.folder()) == before


def test_an_entry_whose_base_is_lost_is_kept(repo):
    repo.enter("w", "echo x >a.txt; git add a.txt; echo a >a.txt")
    repo.wt("rm w -f")
    repo.settle()
    (path,) = repo.state.glob(ENTRY)
    entry = json.loads(path.read_text())
    entry["record"]["base"] = "1" * 40
    path.write_text(json.dumps(entry | {"untouched": True}))
    repo.wt("gc")
    assert repo.trashed() == ["w"]


def test_a_stray_file_stops_nothing(repo):
    repo.enter("w", "echo x >new")
    repo.wt("rm w -f")
    repo.sh("touch .git/agentwt/journal/stray .git/agentwt/trash/stray")
    repo.each("gc", "trash --empty -f")
    assert repo.trashed() == []
