import json
import os

import pytest

from tests.scratch import picture
from tests.setup.plans import planned, programs  # noqa: F401

TEAM = ".agentwt.gitconfig"


def test_several_ecosystems_in_one_repository(repo):
    repo.sh("""
        commit package.json '{"packageManager": "yarn@1.22.0", "scripts": {"test": "jest"}}'
        commit yarn.lock y; commit pnpm-lock.yaml stale
        commit api/pyproject.toml '[project]'
        commit api/uv.lock pytest; commit api/requirements.txt exported
        commit 'odd name/Cargo.lock' c; commit 'odd name/Cargo.toml' '[package]'
        commit tests/fixtures/package-lock.json data
        mkdir node_modules; touch .env api/.env node_modules/.env
    """)
    before = picture(repo.path), repo.git("config", "--list")
    plan = planned(repo)
    assert plan == {
        "deps": ["yarn", "uv:api", "cargo:odd name"],
        "include": ["/.env", "/api/.env"],
        "root": ["../{repo}.agentwt"],
        "test": [
            "yarn test && (cd ./api && uv run --frozen pytest) && (cd './odd name' && cargo test --workspace)"
        ],
        "agent": ["claude"],
        "setupTimeout": ["30m"],
    }
    assert "init -y" in repo.wt("init").err
    assert (picture(repo.path), repo.git("config", "--list")) == before
    assert planned(repo, "--yes") == plan
    assert picture(repo.path) == before[0]
    assert repo.json("init --yes")["applied"] is False
    folder = repo.enter()
    assert folder == repo.path.with_name("repo.agentwt") / "w" and (folder / "api/.env").exists()
    repo.wt("rm w")
    assert not folder.parent.exists()


def test_a_second_time_shows_what_would_change_and_keeps_the_users_own(repo):
    repo.sh("commit package.json {}")
    repo.sh("commit package-lock.json n; commit Makefile test:; git config agentwt.test mine")
    repo.wt("init --yes")
    repo.sh("git rm -q package-lock.json; commit pnpm-lock.yaml p")
    assert planned(repo, "--yes") == {"deps": ["pnpm"]}
    assert repo.git("config", "--get-all", "agentwt.deps") == "pnpm"
    assert repo.git("config", "agentwt.test") == "mine"


@pytest.mark.parametrize("name", ["package.json", "Cargo.toml", "Dockerfile"])
def test_a_nested_root_is_warned_of_until_the_user_has_chosen(repo, name):
    repo.sh(f"commit {name} [workspace]")
    (warning,) = repo.json("enter old")["warnings"]
    assert name in warning and "git agentwt init" in warning
    assert "git agentwt init" in [each["fix"] for each in repo.json("doctor")["problems"]]
    assert planned(repo, "--yes --inside")["root"] == [".agentwt"]
    assert repo.json("enter inside")["warnings"] == []
    repo.git("config", "agentwt.root", "~/all/{repo}")
    assert repo.enter("new") == repo.home / "all/repo/new"
    repo.each("exec old -- touch made", "rm old -f", "restore old", "merge old")
    assert repo.git("status", "-s") == "" and (repo.path / "made").exists()


def test_the_teams_file_is_copied_once_and_only_our_keys_are_read(repo):
    repo.sh("git config agentwt.setup 'touch ~/one'; git config --add agentwt.setup -n")
    repo.wt("init --share --yes")
    assert repo.git("config", "--file", TEAM, "--list").split("\n")[:2] == [
        "agentwt.setup=touch ~/one",
        "agentwt.setup=-n",
    ]
    repo.sh(f"""
        git config --remove-section agentwt; git config --file {TEAM} --unset agentwt.setup '^-n'
        git config --file {TEAM} core.fsmonitor 'touch ~/foreign'
        git config --file {TEAM} include.path more; git config --file more agentwt.teardown hidden
    """)
    repo.enter("before")
    assert not (repo.home / "one").exists()
    assert set(planned(repo, "--yes")) == {"setup", "setupTimeout", "agent"}
    repo.git("config", "--file", TEAM, "agentwt.setup", "touch ~/two")
    assert f"{TEAM} has changed" in repo.wt("enter after").err
    assert {"one", "two", "foreign"} & set(os.listdir(repo.home)) == {"one"}
    assert planned(repo) == {"setup": ["touch ~/two"]}


def test_a_copied_list_replaces_the_one_in_the_users_config(repo):
    repo.sh(f"git config --global agentwt.setup false; git config --file {TEAM} agentwt.setup true")
    repo.each("init --yes", "enter w")
    assert planned(repo) == {}


OTHERS = {
    ".cursor/worktrees.json": json.dumps(
        {"setup-worktree": ["false"], "setup-worktree-unix": ["cp $ROOT_WORKTREE_PATH/.env got"]}
    ),
    "conductor.json": json.dumps(
        {"scripts": {"setup": "cp $CONDUCTOR_ROOT_PATH/.env got", "archive": "touch ~/down"}}
    ),
    ".conductor/settings.toml": '[scripts]\nsetup = "cp $CONDUCTOR_ROOT_PATH/.env $CONDUCTOR_WORKSPACE_PATH/got"\n',
    ".codex/environments/environment.toml": """
[setup]
script = "false"
[setup.linux]
script = '''
[[ -e a.txt ]]
cp $CODEX_SOURCE_TREE_PATH/.env got
'''
[setup.darwin]
script = "cp $CODEX_SOURCE_TREE_PATH/.env got"
[cleanup]
script = "touch ~/down"
""",
    ".gtrconfig": "[copy]\ninclude = **/.env\n[hooks]\npostCreate = cp .env $WORKTREE_PATH/got\n",
}


@pytest.mark.parametrize("name", OTHERS)
def test_set_up_that_was_written_for_another_tool(repo, name):
    path = repo.path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(OTHERS[name], encoding="utf-8-sig", newline="\r\n")
    repo.sh("echo K=1 >.env")
    repo.wt("init --yes")
    assert (repo.enter() / "got").read_text() == "K=1\n"
    repo.wt("rm w")
    assert (repo.home / "down").exists() == ("~/down" in OTHERS[name])


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (TEAM, "[agentwt]\ndeps = maven", "agentwt.deps is 'maven'"),
        (TEAM, "[agentwt", "bad config line"),
        (TEAM, "#" * 2**20 + "#", "larger than"),
    ],
    ids=range(3),
)
def test_a_bad_file_is_named_and_nothing_is_written(repo, name, text, said):
    (repo.path / name).write_text(text)
    assert said in repo.error("init --yes")["message"]
    assert "agentwt" not in repo.git("config", "--local", "--list")


@pytest.mark.parametrize(
    "text", ["{", '{"scripts": {"setup": 1}}', '{"scripts": {"setup": "\\u0000"}}']
)
def test_another_tools_bad_file_is_warned_of_and_left_out(repo, text):
    (repo.path / "conductor.json").write_text(text)
    reply = repo.json("init --yes")
    assert "conductor.json cannot be read" in reply["warnings"][0]
    assert [each["key"] for each in reply["settings"]] == ["agentwt.agent"]


def test_the_plan_shows_a_whole_command_and_no_escape_sequence(repo):
    repo.git("config", "--file", TEAM, "agentwt.setup", f"true \x1b[8m{'x' * 200}\nrm it")
    assert f"true \\x1b[8m{'x' * 200}\n    rm it\n" in repo.wt("init").out


def test_a_value_that_is_replaced_is_named(repo):
    repo.sh(
        "git config agentwt.test 'make mine'; git config -f .agentwt.gitconfig agentwt.test ours"
    )
    (change,) = [each for each in repo.json("init")["settings"] if each["key"] == "agentwt.test"]
    assert change["why"].endswith("it replaces 'make mine'")


def test_sharing_names_what_it_replaces_in_the_teams_file_and_keeps_its_exclusions(repo):
    repo.sh(f"""
        git config -f {TEAM} agentwt.test theirs; git config -f {TEAM} agentwt.include '!live.key'
        git config agentwt.test mine; git config agentwt.include '*.key'
    """)
    assert "agentwt.test = mine replaces theirs" in repo.wt("init --share").err
    repo.wt("init --share --yes")
    assert repo.git("config", "-f", TEAM, "--get-all", "agentwt.include") == "*.key\n!live.key"
