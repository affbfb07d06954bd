"""Whatever is copied or linked into a worktree works there and is private, or earns a warning."""

import pytest

COPIES = {
    "a virtualenv": ("python3 -m venv --without-pip build/env", "build/env: a copied virtualenv"),
    "a repository": ("git init -q build/dep", "build/dep: a repository"),
    "all a repository": ("git init -q build", "build: a repository"),
    "pnpm's": ("touch build/.modules.yaml", "build: a copy of pnpm's"),
    "a link to the checkout": ('ln -s "$MAIN/a.txt" .env', ".env: a copied link leads out"),
    "a link beside it": (
        "touch ../env; ln -s ../../env build/env",
        "build/env: a copied link leads nowhere",
    ),
    "a sound link": ("ln -s ../a.txt build/a", None),
}


@pytest.mark.parametrize("case", COPIES)
def test_copies(repo, case):
    script, said = COPIES[case]
    repo.sh(f"mkdir build; touch build/file; printf '.env\\nbuild/\\n' >.worktreeinclude; {script}")
    warnings = repo.json("enter w")["warnings"]
    assert [each[: len(said or each)] for each in warnings] == ([said] if said else [])


def test_a_write_through_a_link(repo):
    repo.sh("mkdir -p build/deep; touch build/deep/file; git config agentwt.link build")
    assert repo.agent("cat build/deep/file")["warnings"] == []
    (warning,) = repo.agent("echo x >build/deep/file")["warnings"]
    assert "agentwt.link shares changed during the run: build" in warning


def test_a_shared_hook_that_names_a_removed_worktree(repo):
    repo.enter("w")
    repo.hook("pre-commit", f"{repo.enter('w2')}/lint")
    assert repo.json("rm w")["warnings"] == []
    assert "pre-commit" in repo.json("rm w2")["warnings"][0]


def test_the_root_stays_hidden_from_rules_that_let_folders_in(repo):
    repo.sh("commit .gitignore '*\n!*.*\n!*/'")
    repo.enter("w", "touch new.txt")
    assert repo.git("status", "-s") == ""
    assert repo.git("status", "-s", cwd=repo.folder()) == "?? new.txt"
    repo.wt("rm w -f")
    assert not repo.folder().parent.exists()


EDITABLE = """
commit pyproject.toml '[project]'; commit src/app/__init__.py pass; commit src/tool.py pass
python3 -m venv --without-pip ~/env; SITE=$(echo ~/env/lib/*/site-packages)
"""
INSTALLS = {
    "a path file": 'echo "$MAIN/src" >$SITE/app.pth',
    "an import hook": """
        echo "MAPPING: dict[str, str] = {'app': '$MAIN/src/app'}" >$SITE/__editable___app_finder.py
        echo "import sys; sys.path.append('$MAIN/src')" >$SITE/app.pth
    """,
}


@pytest.mark.parametrize("install", INSTALLS)
def test_a_test_imports_the_worktrees_code_despite_an_editable_install(repo, install):
    repo.sh(EDITABLE + INSTALLS[install])
    active = {"PATH": f"{repo.home}/env/bin:{repo.sh('echo $PATH')}"}
    test = "python3 -B -c 'import app' 2>/dev/null"
    repo.enter("w", "echo 1/0 >src/app/__init__.py")
    assert repo.json("compare w --test", test, env=active)["attempts"][0]["test"] == "failed"
    repo.wt("merge w --test", test, env=active, status=4)
    repo.enter("gone", "rm src/tool.py")
    (warning,) = repo.json("compare gone --test", test, env=active)["warnings"]
    assert "may load the main checkout's code" in warning
