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


@pytest.mark.variant
def test_a_merge_test_cannot_load_a_package_that_the_merge_deletes(repo):
    repo.enter("w", "rm -r packages/old")
    failed = repo.wt("merge w --test", """node -e 'require("old")'""", status=4)
    assert "node_modules/old" in failed.err
    repo.wt("merge w --test", """node -e 'require("@team/core"); require("vendor")'""")


@pytest.mark.variant
def test_a_linked_node_modules_earns_a_warning(repo):
    repo.git("config", "agentwt.link", "node_modules")
    assert "load from the main checkout" in repo.json("enter w")["warnings"][0]
