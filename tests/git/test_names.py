"""What a worktree or a branch may be called."""

import subprocess
import unicodedata

import pytest

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names

PIECES = [*"./@{-+~^:?*[]\\ \t\x7fé", "..", "//", "@{", ".lock", "HEAD"]
PLACES = ["{}", "{}a", "a{}", "a{}b", "a/{}", "a{}/b"]


def git_accepts(name):
    return subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"]).returncode == 0


def test_it_agrees_with_git_on_all_but_what_commands_would_misread():
    samples = {place.format(piece) for place in PLACES for piece in PIECES}
    ours = {name for name in samples if names.ref_problem(name) is None}
    gits = {name for name in samples if git_accepts(name)}
    assert ours == gits - {"-", "-a", "@", "HEAD"}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("", "it is empty"),
        ("a b", "it contains a space"),
        ("a@{1}", "it contains '@{'"),
        ("a/.b", "starts with '.'"),
        ("a.lock/b", "ends with '.lock'"),
        ("/a", "it starts with '/'"),
        ("a/", "it ends with '/'"),
        ("HEAD", "git reserves it"),
        ("a\x85b", "control character"),
        ("a\u202eb", "control character"),
        ("caf\udce9", "not valid UTF-8"),
        ("x" * 65, "longer than 64 characters"),
        ("🌳" * 58, "longer than 230 bytes"),
    ],
    ids=ascii,
)
def test_a_refusal_gives_its_reason(name, reason):
    with pytest.raises(AgentwtError) as error:
        names.check(name)
    assert error.value.code == "bad-name"
    assert reason in error.value.message


def is_valid(name, what):
    try:
        names.check(name, what)
    except AgentwtError:
        return False
    return True


@pytest.mark.parametrize(
    ("text", "as_name", "as_branch"),
    [
        ("x" * 64, True, True),
        ("🌳" * 57, True, True),
        ("x" * 65, False, True),
        ("refs/x", True, False),
    ],
    ids=["most characters", "most bytes", "long", "full ref"],
)
def test_names_and_branches_have_their_own_limits(text, as_name, as_branch):
    assert (is_valid(text, "name"), is_valid(text, "branch")) == (as_name, as_branch)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Fix", "fIX"),
        ("a/b", "a+b"),
        ("straße", "STRASSE"),
        ("café", unicodedata.normalize("NFD", "CAFÉ")),
    ],
)
def test_names_that_could_share_a_folder_share_a_key(one, other):
    assert names.key(one) == names.key(other)


def test_an_accent_makes_another_name():
    assert names.key("café") != names.key("cafe")


def test_made_up_names_are_valid_and_differ():
    made = {names.generate() for _ in range(5)}
    assert len(made) == 5
    assert all(is_valid(name, "name") for name in made)
