"""A JavaScript workspace's own packages come from the worktree, and all others from above."""

import pytest

from tests.scratch import require

WORKSPACE = """
commit packages/core/index.js 'console.log("main")'; commit packages/old/index.js 0
commit packages/core/cli main
mkdir -p node_modules/@team node_modules/.bin node_modules/vendor
echo 'console.log("vendor")' >node_modules/vendor/index.js
ln -s ../../packages/core node_modules/@team/core; ln -s ../packages/old node_modules/old
ln -s ../@team/core/cli node_modules/.bin/core; ln -s ../vendor/index.js node_modules/.bin/vendor
"""


@pytest.fixture(autouse=True)
def workspace(repo):
    require("node", "--version")
    repo.sh(WORKSPACE)


def test_packages_and_their_programs_are_the_worktrees(repo):
    folder = repo.enter("w", "echo 'console.log(`mine`)' | tee packages/core/* >/dev/null")
    loading = """node -e 'require("@team/core"); require("vendor")'"""
    assert repo.sh(f"{loading}; node node_modules/.bin/core", cwd=folder) == "mine\nvendor\nmine"
    assert repo.sh("ls node_modules/.bin; git checkout -q .", cwd=folder) == "core"
    repo.wt("rm w")


def test_a_merge_test_cannot_load_a_package_that_the_merge_deletes(repo):
    repo.enter("w", "rm -r packages/old")
    failed = repo.wt("merge w --test", """node -e 'require("old")'""", status=4)
    assert "node_modules/old" in failed.err
    repo.wt("merge w --test", """node -e 'require("@team/core"); require("vendor")'""")


def test_a_test_cannot_load_a_package_that_the_agent_has_deleted(repo):
    test = """--name w --on-failure keep --test "node -e 'require(\\"old\\")'" """
    assert repo.agent("rm -r packages/old", test, status=4)["ending"] == "test-failed"
    repo.sh("""git checkout -q .; node -e 'require("old")'""", cwd=repo.folder())


WAYS = {
    "a link": ("git config agentwt.link node_modules", "", "through node_modules"),
    "a sparse checkout": ("", "--sparse packages/core", "through old"),
    "a tool": ("", "", "the tools in"),
    "a tool of pnpm's": (
        "rm -r node_modules/*; H=node_modules/.pnpm/node_modules; mkdir -p $H; ln -s ../../../packages/old $H",
        "",
        "the tools in",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_test_that_may_reach_the_main_checkout_earns_a_warning(repo, way):
    script, flags, said = WAYS[way]
    repo.sh(script)
    assert said in repo.agent("true", f"{flags} --test true")["warnings"][-1]


def test_nothing_leads_back_from_a_root_outside(repo):
    repo.git("config", "agentwt.root", "../{repo}.agentwt")
    test = """--test "! node -e 'require(\\"old\\")'" """
    assert repo.agent("true", test)["warnings"] == []


def test_a_package_that_a_test_brings_back_keeps_its_manifest(repo):
    folder = repo.enter("w", "rm -r packages/old")
    installing = "mkdir new; echo {} >new/package.json; rm -r node_modules/old; ln -s ../new node_modules/old"
    repo.wt("compare w --test", installing)
    assert (folder / "new/package.json").read_text() == "{}\n"
