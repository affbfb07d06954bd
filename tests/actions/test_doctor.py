import pytest

TRASHED = """(cd .agentwt/w; commit new x); git agentwt rm w -f; git agentwt gc
ENTRY=$(echo .git/agentwt/trash/*); """
FAULTS = {
    "git config agentwt.idleDays soon": "agentwt.idleDays is 'soon'",
    "git config agentwt.base nope": "is not a commit",
    "git config agentwt.root src": "holds tracked files",
    "git config agentwt.trashDay 3": "did you mean agentwt.trashDays",
    "git agentwt install hooks; chmod -x .git/hooks/pre-remove": "is not executable",
    "git agentwt install hooks; echo : >.git/hooks/post-checkout": "another hook has replaced ours",
    "rm -r .agentwt/w": "has lost its folder",
    "rm .agentwt/w/.git": "has a broken link",
    "git worktree move -f -f .agentwt/w ../elsewhere": "was moved by hand",
    "git config core.bare true": "core.bare",
    TRASHED + "echo '{' >$ENTRY/entry.json": "entry.json is damaged",
    TRASHED + "rm $ENTRY/entry.json": "it has no description",
    TRASHED + "rm -r $ENTRY/tree": "its files are missing",
    TRASHED + "git update-ref -d refs/agentwt/trash/${ENTRY##*/}": "is gone",
    TRASHED
    + "git update-ref -d refs/agentwt/trash/${ENTRY##*/}; git gc -q --prune=now": "lost commit",
    TRASHED + "mv $ENTRY/entry.json $ENTRY/gone.json": "was not fully deleted",
    TRASHED + "echo [] >$(echo .git/agentwt/journal/*)/operation.json": "cannot be undone",
    "mkdir -p .git/agentwt/underway/1; echo [] >.git/agentwt/underway/1/operation.json": "rolled back",
}


@pytest.mark.parametrize("fault", FAULTS, ids=FAULTS.values())
def test_it_names_the_problem_and_its_fix_mends_it(repo, fault):
    repo.enter()
    repo.sh(fault)
    (problem,) = (
        each for each in repo.json("doctor", status=1)["problems"] if each["severity"] == "error"
    )
    assert FAULTS[fault] in problem["message"]
    repo.sh(problem["fix"])
    assert repo.wt("doctor").out.endswith("nothing is wrong\n")
