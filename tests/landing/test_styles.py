"""The shape in which work lands, and what its commits say."""

import pytest

from tests.scratch import require


def line(repo, branch="main"):
    """The subjects on the first-parent line, newest first."""
    return repo.git("log", "--first-parent", "--format=%s", branch).split("\n")


MERGED = ["Merge branch 'worktree-w' into main", "later", "first"]
REBASED = ["two", "one", "later", "first"]
SQUASHED = ["one", "later", "first"]
CHOICES = [
    ("merge.ff=only", "", REBASED),
    ("merge.ff=only agentwt.mergeStyle=squash", "", SQUASHED),
    ("agentwt.mergeStyle=rebase", "--no-rebase", MERGED),
    ("agentwt.mergeStyle=squash", "--rebase", REBASED),
]


def test_a_flag_beats_the_setting_which_beats_merge_ff(repo):
    repo.enter("w", "commit a.txt one; commit a.txt two")
    repo.sh("commit c.txt later; git tag later")
    for settings, flag, expected in CHOICES:
        config = " ".join(f"-c {setting}" for setting in settings.split())
        repo.sh(f"git reset -q --hard later; git {config} agentwt merge w --keep {flag}")
        assert line(repo) == expected, (settings, flag)
    for flags in ("--rebase --squash", "--rebase --no-rebase"):
        assert repo.error(f"merge w {flags}", status=2)["code"] == "usage"


def test_merge_ff_false_and_an_empty_commit(repo):
    repo.git("config", "merge.ff", "false")
    repo.enter("w", "git commit -q --allow-empty -m Marker")
    repo.wt("merge w -m Joined")
    assert (line(repo), line(repo, "main^2")) == (["Joined", "first"], ["Marker", "first"])


def test_a_rebase_is_straight_after_a_sync_and_keeps_authors_and_text(repo):
    repo.git("config", "i18n.logOutputEncoding", "ISO-8859-1")
    author = "--author 'Zoë <z@example.com>' --date '@1000000000 +0200'"
    repo.enter("w", f"echo x >a.txt; git commit -qam Größe {author}")
    repo.sh("commit c.txt later; git -C .agentwt/w merge -q main; commit d.txt latest")
    repo.wt("merge w --rebase")
    text = repo.git("cat-file", "commit", "main")
    assert "author Zoë <z@example.com> 1000000000 +0200" in text and text.endswith("Größe")
    assert (line(repo, "main^"), text.count("parent")) == (["latest", "later", "first"], 1)


def test_a_rebase_that_conflicts_halfway_points_to_a_squash(repo):
    repo.enter("w", "commit a.txt detour; commit a.txt a; commit b.txt 'Mend b'; touch new")
    repo.sh("commit a.txt mine")
    repo.sh(repo.error("merge w --rebase", status=4)["hint"].partition(":")[2])
    assert repo.git("log", "-1", "--format=%B") == "detour\n\na\n\nMend b"
    assert repo.sh("cat a.txt new") == "mine"


def test_several_land_in_order_and_a_conflict_is_skipped(repo):
    repo.enter("x", "commit a.txt x")
    repo.enter("y", "commit a.txt y")
    repo.enter("z", "commit b.txt z")
    for flags, expected in (("--dry-run", ["first"]), ("", ["z", "x", "first"])):
        reply = repo.json(f"merge x y z --rebase {flags}", status=4)
        outcomes = [(each["name"], each["ok"]) for each in reply["merges"]]
        assert outcomes == [("x", True), ("y", False), ("z", True)]
        assert (reply["conflicts"], line(repo)) == (["a.txt"], expected)
    assert (repo.json("undo")["restored"], line(repo)) == (["z"], ["x", "first"])


def test_an_alias_of_a_branch_stays_one(repo):
    repo.sh("git symbolic-ref refs/heads/trunk refs/heads/main")
    repo.enter("w", "commit new x")
    assert repo.json("merge w --into trunk")["target"] == "main"
    assert repo.sh("git symbolic-ref --short refs/heads/trunk; cat new") == "main\nx"


def test_the_targets_attributes_decide_for_merge_compare_and_sync(repo):
    repo.sh("git branch other")
    repo.enter("w", "echo agent >>src/long.txt")
    repo.sh("""commit .gitattributes 'long.txt -merge'
    seq 0 30 >src/long.txt; git commit -qam top; git switch -q other""")
    (attempt,) = repo.json("compare w")["attempts"]
    assert attempt["conflicts"] == ["src/long.txt"]
    for verb in ("merge", "sync"):
        assert repo.json(f"{verb} w", status=4)["conflicts"] == ["src/long.txt"]


@pytest.mark.parametrize("style", ["--squash", "--no-rebase", "--rebase"])
def test_the_targets_checkout_gives_identity_and_signature(repo, style):
    require("sh", "-c", "command -v ssh-keygen")
    repo.enter("w", "commit new x")
    repo.sh("""commit c.txt later; git config --global includeIf.onbranch:main.path ~/work
    for setting in 'user.email work@example.com' 'gpg.format ssh' 'commit.gpgSign true' \
        "user.signingKey $HOME/key"; do git config --file ~/work $setting; done""")
    assert repo.error(f"merge w {style}")["code"] == "commit-failed"
    repo.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key")
    repo.wt(f"merge {style}", cwd=repo.folder())
    text = repo.git("cat-file", "commit", "main")
    assert "\ncommitter Test <work@example.com>" in text and "\ngpgsig " in text


@pytest.mark.parametrize("style", ["--rebase", "--no-rebase", "--squash"])
def test_merge_and_land_make_the_same_commits(repo, style):
    repo.enter("w", "commit one one; touch two")
    repo.wt(f"merge w {style}")
    merged = repo.git("log", "--format=%T %s")
    repo.each("undo", f"land w {style} --no-test")
    assert repo.git("log", "--format=%T %s") == merged
