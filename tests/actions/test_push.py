import os

import pytest

from git_agent_wt.landing.pull_requests import _site_of
from tests.scratch import REMOTE, executable


def on_remote(repo):
    return repo.git(
        "-C", repo.home / "origin", "for-each-ref", "--format=%(refname:short) %(subject)"
    )


def test_it_commits_and_pushes_under_its_own_name(repo):
    repo.sh(REMOTE + "git config push.default upstream; git config push.followTags true")
    repo.sh(
        "git config remote.origin.push '+refs/heads/worktree-w:refs/heads/main'; git tag -am tag v1"
    )
    repo.enter("w", "echo new >new")
    pushed = repo.json("push w -m Work")
    assert (pushed["files"], on_remote(repo)) == (1, "main first\nworktree-w Work")
    assert repo.git("rev-parse", "--abbrev-ref", "worktree-w@{u}") == "origin/worktree-w"
    assert repo.json("list")["worktrees"][0]["attention"] == "pushed"
    assert "has its commit" in repo.error("undo", status=4)["message"]
    repo.wt("rm w")


def test_it_never_forces(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push; git commit -q --amend -m two")
    assert "git pull" in repo.error("push w", status=4)["hint"]
    assert on_remote(repo) == "main first\nworktree-w one"


def test_what_is_refused_is_not_committed(repo):
    repo.enter("w", "touch new")
    assert repo.error("push w")["code"] == "no-remote"
    repo.sh(REMOTE + "echo private >notes; git agentwt enter carried --carry; git switch -qc side")
    assert repo.json("push carried", status=4)["conflicts"] == ["notes"]
    repo.enter("trunk", "touch new", "--on main")
    repo.sh("git switch -q --detach", cwd=repo.folder())
    for name in ("trunk", "w"):
        assert repo.error("push", name)["code"] == "unsupported"
        assert repo.git("status", "-s", cwd=repo.folder(name)) == "?? new"
    assert on_remote(repo) == "main first"


def test_the_pre_push_hook_has_its_say(repo):
    repo.sh(REMOTE)
    repo.hook("pre-push", "echo not today >&2; exit 1")
    repo.enter("w", "commit new one")
    assert "not today" in repo.error("push w")["message"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("gh", "pr|create|--base|main|--title|--Add $(it)|--body|--Add $(it)\n\n- Work|"),
        (
            "glab",
            "mr|create|--target-branch|main|--title|--Add $(it)|--description|--Add $(it)\n\n- Work|--yes|",
        ),
    ],
)
def test_pr_hands_over(repo, program, expected):
    host = {"gh": "github", "glab": "gitlab"}[program]
    repo.sh(REMOTE + f"git remote set-url origin git@{host}.example:team/project.git")
    repo.sh("""git config core.sshCommand 'f() { git receive-pack ~/origin; }; f'""")
    repo.sh("git config ssh.variant simple; git config agentwt.own.command 'touch new'")
    repo.wt("ask --agent own --name w -", input="--Add $(it)")
    stand_in = executable(
        repo.home / "bin" / program, "printf '%s|' \"$@\" >~/args; echo https://x.example/1"
    )
    path = {"PATH": f"{stand_in.parent}:{os.environ['PATH']}"}
    opened = repo.json("push w -m Work --pr", env=path)
    assert (opened["url"], opened["opened"]) == ("https://x.example/1", True)
    assert (repo.home / "args").read_text() == expected
    executable(stand_in, "echo log in first >&2; exit 1")
    left = repo.json("push w --pr", env=path)
    assert left["url"].startswith(f"https://{host}.example/team/project/") and not left["opened"]
    assert "worktree-w" in left["url"] and "log in first" in left["warnings"][0]


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@code.example/a/b.git",
        "ssh://git@code.example:2222/a/b",
        "git@code.example:a/b.git",
    ],
)
def test_an_address_has_no_login(url):
    assert _site_of(url) == "https://code.example/a/b"


def test_the_hint_after_a_rewrite_replaces_its_own_commits(repo):
    repo.sh(REMOTE)
    repo.enter("w", "commit new one; git agentwt push; git commit -q --amend -m two")
    repo.sh(repo.wt("push w", status=4).err.rpartition("its own: ")[2])
    assert on_remote(repo) == "main first\nworktree-w two"


@pytest.mark.parametrize("leaving", ["rm low -f", "merge low --squash"])
def test_discarded_work_below_it_is_not_published(repo, leaving):
    repo.sh(REMOTE)
    repo.enter("low", "commit low.txt low")
    repo.enter("w", "commit new one", "--base low")
    repo.wt(leaving)
    if leaving.startswith("rm"):
        refusal, hint, _ = repo.wt("push w", status=4).err.splitlines()
        assert "1 commit of a removed worktree" in refusal
        repo.sh(hint.partition("leave that out: ")[2])
        assert repo.wt("diff w --name-only").out == "new\n"
    repo.wt("push w")
    assert repo.git("diff", "--name-only", "main", "origin/worktree-w") == "new"
