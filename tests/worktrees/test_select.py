"""Which worktrees a caller means."""

import unicodedata

import pytest

from git_agent_wt.errors import AgentwtError
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Selection
from tests.records import opened, store


@pytest.fixture
def ours(repo):
    return opened(repo.path)


def selected(repo, selection, **options):
    return [each.name for each in select.several(repo, selection, **options)]


def error_of(function, *args):
    with pytest.raises(AgentwtError) as error:
        function(*args)
    return error.value


def test_a_name_in_either_unicode_form_or_as_its_folder(ours):
    store(ours, "café")
    store(ours, "fix/login")
    assert select.named(ours, unicodedata.normalize("NFD", "café")).name == "café"
    assert select.named(ours, "fix+login").name == "fix/login"


def test_what_names_no_worktree(ours):
    store(ours, "c+d")
    for name in ("c/d", "c", "", "../records/c+d", "x" * 300, "c\0"):
        assert select.named(ours, name) is None, name
        assert error_of(select.one, ours, name).code == "not-found", name


def test_a_path_or_the_callers_place(repo, ours):
    folder = repo.enter()
    (repo.home / "link").symlink_to(folder)
    for path in (".agentwt/w", f"{folder}/src/long.txt", str(repo.home / "link")):
        assert select.one(ours, path).name == "w", path
    inside = opened(folder / "src")
    assert [select.one(inside, path).name for path in (None, ".", "..")] == ["w", "w", "w"]
    assert selected(inside, Selection()) == ["w"]
    assert error_of(select.one, ours, None).code == "usage"


def test_a_misspelt_name_never_means_the_worktree_that_the_caller_is_in(repo):
    inside = opened(repo.enter())
    for name in ("src", "no/such", ""):
        assert error_of(select.one, inside, name).code == "not-found", name
    assert select.one(inside, "./src").name == "w"


def test_names_keep_their_order_and_count_once(ours):
    store(ours, "a/x")
    store(ours, "b")
    assert selected(ours, Selection(["b", "a/x", "a+x", "b"])) == ["b", "a/x"]


def test_all_and_groups_are_oldest_first_and_leave_out_the_unfinished(ours):
    store(ours, "newer", created=3, group="tries")
    store(ours, "older", created=1, group="tries")
    store(ours, "alone", created=2)
    store(ours, "coming", created=4, group="tries", intent="creating")
    assert selected(ours, Selection(everything=True)) == ["older", "alone", "newer"]
    assert selected(ours, Selection(group="tries")) == ["older", "newer"]
    assert selected(ours, Selection(group="tries"), with_removed=True)[-1] == "coming"


def test_an_unknown_group_lists_the_known_ones(ours):
    store(ours, "w", group="tries")
    for group in ("trys", ""):
        error = error_of(select.several, ours, Selection(group=group))
        assert (error.code, error.hints) == ("not-found", ("the groups are tries",))


def test_two_ways_at_once_are_misuse(ours):
    store(ours, "w", group="tries")
    for selection in (
        Selection(["w"], everything=True),
        Selection(["w"], group="tries"),
        Selection(group="tries", everything=True),
    ):
        assert error_of(select.several, ours, selection).code == "usage", selection


def test_idle_time_narrows_names_and_alone_means_all(repo, ours):
    repo.each("enter a", "enter b")
    assert selected(ours, Selection(idle_seconds=0)) == ["a", "b"]
    assert selected(ours, Selection(["b"], idle_seconds=0)) == ["b"]
    assert selected(ours, Selection(["b"], idle_seconds=3600)) == []


def test_a_removed_worktree_is_found_only_on_request(repo, ours):
    repo.enter("w", "touch draft")
    before = select.one(ours, "w")
    repo.wt("rm w -f")
    assert error_of(select.one, ours, "w").hints == ("bring it back: git agentwt restore w",)
    found = select.one_or_removed(ours, "w")
    assert (found.removal.reason, found.id) == ("forced", before.id)

    repo.enter("w")
    assert not select.one_or_removed(ours, "w").removal
    assert before.again().removal == found.removal


def test_a_group_takes_in_what_a_verdict_removed_but_not_what_the_user_did(repo, ours):
    repo.agent("touch draft; exit 1", "--name failed --group tries", status=1)
    repo.agent("touch draft", "--name dropped --group tries")
    repo.wt("rm dropped -f")
    assert selected(ours, Selection(group="tries"), with_removed=True) == ["failed"]


def test_a_worktree_that_left_no_entry(ours):
    worktree = store(ours, "w")
    assert not worktree.again().removal
    worktree.delete()
    assert worktree.again().removal.is_empty


@pytest.mark.parametrize("word", ["w", "worktree-w", ".agentwt/w", "{link}/.agentwt/w", "{id}"])
def test_every_word_for_a_trashed_worktree_means_it_to_every_command(repo, word):
    repo.agent("commit mine mine; git agentwt snapshot; echo said", "--name w --keep")
    repo.wt("rm w --force")
    (repo.home / "link").symlink_to(repo.path)
    word = word.format(link=repo.home / "link", id=repo.json("trash")["entries"][0]["id"])
    assert repo.wt("diff --name-only", word).out == "mine\n"
    assert repo.wt("diff --name-only", f"{word}:1").out == "mine\n"
    assert repo.json("timeline", word)["snapshots"]
    assert repo.json("compare", word)["attempts"][0]["files"] == 1
    assert repo.json("rewind --dry-run", f"{word}:0")["name"] == "w"
    assert "was removed" in repo.error("status", word)["message"]
    repo.wt("undo --dry-run", word)
    repo.wt("apply", word)
    assert (repo.path / "mine").exists()
    repo.wt("restore", word)
    assert list(repo.states()) == ["w"]


def test_in_the_trash_a_name_goes_before_a_branch(repo):
    repo.enter("worktree-w", "touch by-name")
    repo.enter("w", "touch by-branch")
    repo.each("rm worktree-w --force", "rm w --force")
    assert repo.wt("diff worktree-w --name-only").out == "by-name\n"
