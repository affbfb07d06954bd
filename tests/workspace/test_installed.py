"""A test runs on the dependencies and the build of its own files, with the real npm and cargo."""

import os
import pwd

import pytest

from tests.scratch import require
from tests.workspace.test_dependencies import count_installs, entered, javascript
from tests.workspace.test_dependencies import registry as registry

DROP = "npm uninstall plain --package-lock-only"
USES = "node node_modules/plain/index.js"


def compared(repo, name, test, **options):
    reply = repo.json("compare", name, "--test", test, **options)
    return reply["attempts"][0]["test"], " ".join(reply["warnings"])


def installs(repo):
    return (repo.home / "installs").read_text().count("\n")


def test_a_changed_lock_file_is_installed_once_and_a_broken_one_fails(repo, registry):
    javascript(repo, registry)
    repo.sh("git config agentwt.depsSize 0; git config agentwt.setup 'touch node_modules/made'")
    env = count_installs(repo)
    folder, _ = entered(repo, "w", env=env)
    assert compared(repo, "w", USES, env=env) == ("passed", "")
    assert installs(repo) == 1
    repo.sh(f"cp package*.json ~; mv node_modules ~; {DROP}; mv ~/node_modules .", cwd=folder)
    assert compared(repo, "w", USES, env=env)[0] == "failed"
    assert compared(repo, "w", "test -e node_modules/made", env=env)[0] == "passed"
    assert installs(repo) == 2

    repo.sh("echo broken >package-lock.json", cwd=folder)
    verdict, said = compared(repo, "w", "true")
    assert verdict == "failed" and "dependencies were not installed" in said
    assert (folder / "package-lock.json").read_text() == "broken\n"

    repo.sh("cp ~/package*.json .", cwd=folder)
    assert compared(repo, "w", USES)[0] == "passed"
    repo.sh("rm -r node_modules/plain", cwd=folder)
    repo.rewrite_row("w", repo.row() | {"installed_from": {}})
    assert compared(repo, "w", USES)[0] == "passed"  # as release 1.1 left it: with no note


@pytest.mark.parametrize("how", ["link node_modules", "setup 'npm ci'"])
def test_an_installation_of_anothers_making_stays_with_a_warning(repo, registry, how):
    javascript(repo, registry)
    repo.sh(
        "npm ci; echo node_modules >>.gitignore; git commit -qam i; git config --unset agentwt.deps"
    )
    repo.sh(f"git config agentwt.{how}")
    folder, _ = entered(repo, "w")
    repo.sh("git config agentwt.deps npm; touch node_modules/mine", cwd=folder)
    assert "wrong dependencies" not in compared(repo, "w", USES)[1]
    repo.sh("echo >>package-lock.json", cwd=folder)
    verdict, said = compared(repo, "w", "test -e node_modules/mine")
    assert verdict == "passed" and "wrong dependencies" in said


def test_land_tests_each_tree_on_its_own_lock_file(repo, registry):
    javascript(repo, registry)
    repo.sh(f"""
        git config --unset agentwt.deps; git config agentwt.depsSize 0
        git agentwt run --name good -- touch good
        git agentwt run --name unlocks -- rm package-lock.json
        git agentwt run --name drops -- {DROP}
        git config agentwt.deps npm
    """)
    env = count_installs(repo)
    repo.wt("land", "good", "--each", "--dry-run", "--test", USES, env=env)
    assert installs(repo) == 1
    reply = repo.json("land", "good", "unlocks", "drops", "--each", "--test", USES, status=4)
    outcomes = {each["name"]: each["outcome"] for each in reply["landings"]}
    assert outcomes == {"good": "landed", "unlocks": "failed", "drops": "failed"}


def test_land_installs_once_for_trees_with_one_lock_file(repo, registry):
    javascript(repo, registry)
    repo.sh("""
        git config --unset agentwt.deps; git config agentwt.depsSize 0
        for name in a b; do git agentwt run --name $name -- touch $name; done
        git config agentwt.deps npm
    """)
    reply = repo.json("land", "--all", "--each", "--test", USES, env=count_installs(repo))
    assert (reply["test_runs"], installs(repo)) == (2, 1)


SHARING = {
    "variable": "true",
    "setting": "mkdir -p ~/.cargo; printf '[build]\\ntarget-dir = \"shared\"\\n' >~/.cargo/config.toml",
    "link": "mkdir target; echo target >>.gitignore; git commit -qam i; git config agentwt.link target",
}


@pytest.mark.parametrize("how", SHARING)
def test_cargo_does_not_run_another_worktrees_build(repo, monkeypatch, how):
    rustup = os.environ.get("RUSTUP_HOME") or f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"
    monkeypatch.setenv("RUSTUP_HOME", rustup)
    monkeypatch.setenv("CARGO_HOME", str(repo.home / ".cargo"))
    if how == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", str(repo.home / "shared"))
    require("cargo", "--version")
    repo.sh(f"""
        printf '[package]\\nname="p"\\nversion="0.1.0"\\n' >Cargo.toml
        mkdir -p src; echo 'fn main() {{}}' >src/main.rs; cargo generate-lockfile --offline
        git add -A; git commit -qm crate; git config agentwt.root ../{{repo}}.agentwt
        {SHARING[how]}
    """)
    entered(repo, "good")
    bad, _ = entered(repo, "bad")
    (bad / "src/main.rs").write_text("fn main() { panic!() }")
    assert compared(repo, "good", "cargo run --offline")[0] == "passed"
    assert compared(repo, "bad", "cargo run --offline")[0] == "failed"
    assert repo.json("rm good")["results"][0]["ignored"] == []
