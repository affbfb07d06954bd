"""What `init` takes over from other tools, and which ignored files a worktree then gets."""

import pytest

from tests.setup.plans import commit, plan_and_remarks, planned, programs  # noqa: F401

CURSOR = ".cursor/worktrees.json"
IGNORED = ".env .env.live keys/a.json keys/live.json keys/old/live.json keys/old/b.json"


def copies(repo):
    repo.sh(f"printf '.env*\\nkeys/\\n' >>.git/info/exclude; mkdir -p keys/old; touch {IGNORED}")
    repo.wt("init --yes")
    assert planned(repo) == {}
    return set(repo.git("ls-files", "--others", cwd=repo.enter()).split())


@pytest.fixture(autouse=True)
def info(repo):
    (repo.path / ".git/info").mkdir(exist_ok=True)


@pytest.mark.parametrize(
    "others",
    [
        {},
        {CURSOR: {"setup-worktree": ["true"]}, ".worktreeinclude": "keys/\n.env*"},
        {".agentwt.gitconfig": "[agentwt]\ninclude = keys"},
    ],
    ids=["alone", "behind another tool", "behind the team's file"],
)
def test_an_exclusion_of_gtr_always_holds(repo, others):
    gtr = "[copy]\nincludeDirs = keys\nexclude = .env.live\nexclude = */live.json"
    commit(repo, {".gtrconfig": gtr, **others})
    assert copies(repo) == {".env", "keys/a.json", "keys/old/b.json"}


def test_so_does_one_of_the_users_own(repo):
    repo.sh("git config agentwt.include '!*live*'; git config gtr.copy.excludeDirs keys/old")
    commit(repo, {".gtrconfig": "[copy]\ninclude = keys/*"})
    assert "because of an exclusion: .env.live" in repo.sh(
        "echo .env.live >.git/info/exclude; touch .env.live; git agentwt init 2>&1"
    )
    assert copies(repo) == {".env", "keys/a.json"}


def test_nothing_is_copied_if_the_exclusions_cannot_be_read(repo):
    commit(repo, {".gtrconfig": "[copy\nexclude = .env"})
    assert copies(repo) == set()


def test_an_installers_ignored_settings_are_copied(repo):
    repo.sh("""
        printf '.bundle/\\n.yarnrc.yml\\n' >.git/info/exclude
        mkdir .bundle; touch .bundle/config .bundle/cache .yarnrc.yml
    """)
    assert planned(repo)["include"] == ["/.bundle/config", "/.yarnrc.yml"]


@pytest.mark.parametrize(
    ("files", "remark"),
    [
        (
            {"conductor.json": {"scripts": {"setup": "a", "run": "b"}}},
            "conductor.json: scripts.run\n",
        ),
        ({CURSOR: {"install": {"steps": ["a"]}}}, "worktrees.json: install.steps\n"),
        ({".gtrconfig": "[copy]\nincludeDirs = node_modules"}, "includedirs = node_modules"),
        ({CURSOR: {"setup-worktree": ["a"]}, "conductor.json": {}}, "conductor.json is not taken"),
        ({".agentwt.gitconfig": "", CURSOR: {}}, ".agentwt.gitconfig comes first"),
        ({".config/wt.toml": ""}, ".config/wt.toml is not taken over"),
    ],
    ids=range(6),
)
def test_what_is_not_taken_over_is_named(repo, files, remark):
    commit(repo, files)
    plan, said = plan_and_remarks(repo)
    assert remark in said and "include" not in plan


@pytest.mark.parametrize(
    "steps",
    [
        ["export A=1", "B='2 3'", "cd src", "echo $A $B >../got"],
        ["cd src && [[ -e long.txt ]]", "source /dev/null && echo 1 2 3 >got"],
    ],
    ids=["one shell", "a shell each"],
)
def test_cursors_steps_run_in_bash_and_share_it_if_they_need_to(repo, steps):
    commit(repo, {CURSOR: {"setup-worktree": steps}})
    repo.wt("init --yes")
    assert (repo.enter() / "got").read_text() == "1 2 3\n"
