"""`land` where it meets other features, and other commands."""

import pytest

from tests.landing.oracle import state
from tests.landing.test_land import NO_BAD, files, finish, land
from tests.scratch import SUBMODULE


def meanwhile(script):
    """A test in whose first run the user does something."""
    as_a_user = 'env -i HOME="$HOME" PATH="$PATH" sh -ec'
    in_main = 'cd "$(git rev-parse --git-common-dir)/.."'
    return f"if mkdir ~/once; then ({in_main}; {as_a_user} '{script}'); fi; {NO_BAD}"


@pytest.mark.parametrize("style", ["--no-rebase", "--rebase", "--squash"])
def test_a_deep_stack_with_uncommitted_work_below_is_undone_and_redone(repo, style):
    finish(repo, "low", "commit low low; echo 1 >a.txt")
    finish(repo, "mid", "echo 2 >a.txt", "--base low")
    finish(repo, "top", "commit top top; echo 3 >a.txt", "--base mid")
    before = state(repo)
    operation = land(repo, f"top low mid {style}")["operation"]
    assert (repo.git("show", "main:a.txt"), files(repo), repo.states()) == ("3", {"low", "top"}, {})
    after = state(repo)
    undoing = repo.json("undo", operation)["operation"]
    assert state(repo) == before
    repo.wt("undo", undoing)
    assert state(repo) == after


def test_borrowed_carried_sparse_and_plain_worktrees_land_together(repo):
    repo.sh("commit docs/d docs; git branch feat; git branch release; echo private >notes")
    repo.sh("git worktree add -q ../plain; touch ../plain/plain")
    finish(repo, "borrowed", "touch borrowed", "--on feat")
    finish(repo, "carried", "touch carried", "--carry")
    finish(repo, "sparse", "touch src/sparse", "--sparse src")
    before = state(repo)
    land(repo, "borrowed carried sparse ../plain --into release", "ls docs/d src/sparse plain")
    added = repo.git("diff", "--name-status", "main", "release").split()
    assert added == ["A", "borrowed", "A", "carried", "A", "plain", "A", "src/sparse"]
    repo.wt("undo")
    assert state(repo) == before


def test_each_run_has_the_submodule_of_its_tree(repo):
    repo.sh(f"git config --global protocol.file.allow always; {SUBMODULE}")
    repo.sh("cd ~/lib; commit bad bad")
    finish(repo, "bump", "git -C lib fetch -q ~/lib; git -C lib checkout -q FETCH_HEAD")
    repo.sh("cd .agentwt/bump/lib; git fetch -q")
    finish(repo, "good", "touch good")
    reply = land(repo, "--all", "ls lib/* && test ! -e lib/bad", status=4)
    assert "lib/bad" in reply["landings"][0]["output"]
    assert reply["outcomes"] == {"bump": "failed", "good": "landed"}


def test_keep_and_discard_others_from_inside_a_worktree(repo):
    repo.wt("fanout --group g --task 'a=touch a' --task 'b=touch b'")
    land(repo, "a --keep --discard-others", cwd=repo.folder("a"))
    assert (files(repo), list(repo.states())) == ({"a"}, ["a"])
    assert land(repo, "--all")["landings"] == []


def test_nothing_to_land_needs_no_test_even_on_a_red_target(repo):
    repo.sh("commit bad bad")
    repo.enter("w")
    reply = land(repo, "w")
    assert (reply["test_runs"], reply["commit"]) == (0, None)
    assert "no changes that main lacks" in reply["landings"][0]["why"]


def test_an_edit_during_the_test_neither_lands_nor_is_lost(repo):
    finish(repo, "w", "echo tested >new")
    land(repo, "w", meanwhile("echo later >.agentwt/w/new; touch .agentwt/w/bad"))
    assert (files(repo), repo.git("show", "main:new")) == ({"new"}, "tested")
    assert repo.sh("cat .agentwt/w/new .agentwt/w/bad") == "later"


@pytest.mark.parametrize(
    ("command", "outcome", "landed"),
    [
        ("rm w -f", "skipped", set()),
        ("enter w --resume", "skipped", set()),
        ("merge w", "landed", {"new"}),
    ],
)
def test_what_another_command_does_during_the_test_counts(repo, command, outcome, landed):
    finish(repo, "w", "touch new")
    finish(repo, "other", "touch other")
    reply = land(repo, "--all", meanwhile(f"git agentwt {command}"))
    assert reply["outcomes"] == {"w": outcome, "other": "landed"}
    assert files(repo) == {"other", *landed}


def test_a_child_does_not_wait_for_a_parent_that_has_landed_meanwhile(repo):
    finish(repo, "parent", "touch parent")
    finish(repo, "child", "touch child", "--base parent")
    land(repo, "--all", meanwhile("git agentwt merge parent"))
    assert files(repo) == {"parent", "child"}


def test_work_does_not_follow_its_target_to_another_branch(repo):
    finish(repo, "parent", "commit parent parent")
    finish(repo, "child", "touch child", "--base parent")
    reply = land(repo, "child", meanwhile("git agentwt merge parent"), status=1)
    assert "target has changed" in reply["error"]["message"]
    assert files(repo) == {"parent"}


def test_a_dry_run_that_timed_out_does_not_count_against_a_longer_limit(repo):
    finish(repo, "w", "touch slow")
    test = "test ! -e slow || test -e ~/go || sleep 600"
    land(repo, "w --dry-run --timeout 1", test, status=4)
    repo.go()
    land(repo, "w", test)


def test_an_edit_of_the_users_keeps_back_only_those_in_its_way(repo):
    finish(repo, "w", "echo its >a.txt")
    finish(repo, "child", "touch child", "--base w")
    finish(repo, "other", "touch other")
    repo.sh("echo mine >a.txt")
    reply = land(repo, "--all", status=4)
    assert reply["outcomes"] == {"w": "blocked", "child": "blocked", "other": "landed"}
    assert "a.txt; commit or move them" in reply["landings"][0]["why"]
    assert (repo.sh("cat a.txt"), reply["test_runs"]) == ("mine", 1)


def test_a_conflict_is_not_blamed_on_another_change_of_the_same_file(repo):
    repo.sh("seq 30 >long; git add long; git commit -qm long")
    for name, line in {"far": 30, "near": 15, "rival": 15, "late": 1}.items():
        finish(repo, name, f"sed -i.old {line}s/$/{name}/ long; rm long.old")
    repo.sh("sed -i.old 1s/$/main/ long; git commit -qam main")
    reply = land(repo, "--all", status=4)
    assert (reply["outcomes"]["late"], reply["with"]) == ("conflicts", {"rival": ["near"]})


@pytest.mark.parametrize("style", ["--no-rebase", "--squash"])
def test_work_that_was_reverted_is_not_passed_off_as_landed(repo, style):
    finish(repo, "w", "commit new new")
    repo.sh("commit before before")
    land(repo, f"w {style}")
    repo.sh("commit after after; git revert --no-edit --mainline 1 HEAD~")
    repo.wt("restore w")
    (warning,) = land(repo, "w --keep")["warnings"]
    repo.sh(f"{warning.partition('bring that back:')[2]}; test -e new")
    assert land(repo, "w")["warnings"] == []
