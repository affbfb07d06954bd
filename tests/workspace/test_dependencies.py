"""`agentwt.deps` with the real installers."""

import json
import os

import pytest

from tests.scratch import executable, picture, require
from tests.workspace.registry import WHEEL, serving

LOCKING = {
    "npm": "npm install",
    "pnpm": "pnpm install",
    "yarn": "yarn install",
    "bun": "bun install",
}
FRESH = {"npm": "npm ci", "yarn": "yarn install --frozen-lockfile"}


@pytest.fixture
def registry(tmp_path, monkeypatch):
    for setting in ("audit", "fund", "update_notifier"):
        monkeypatch.setenv(f"npm_config_{setting}", "false")
    monkeypatch.setenv("YARN_DISABLE_SELF_UPDATE_CHECK", "true")
    with serving(tmp_path) as address:
        yield address


def javascript(repo, registry, kind="npm", packages=("plain",), **manifest):
    """Commits a workspace with one member, and sets `agentwt.deps`."""
    require(kind, "--version")
    dependencies = {name: f"{registry}/{name}.tgz" for name in packages}
    manifest = {"name": "top", "private": True, "workspaces": ["lib"], **manifest}
    (repo.path / "package.json").write_text(json.dumps({**manifest, "dependencies": dependencies}))
    repo.sh(f"""
        mkdir lib; echo '{{"name": "lib", "version": "1.0.0"}}' >lib/package.json
        echo 'console.log("lib")' >lib/index.js
        {LOCKING[kind]}; rm -rf node_modules; git add -A; git commit -qm js
        git config agentwt.deps {kind}; git config agentwt.root ../{{repo}}.agentwt
    """)


def count_installs(repo):
    """Returns an environment in which each `npm ci` adds a line to ~/installs."""
    real = repo.sh("command -v npm")
    shim = executable(
        repo.home / "shim/npm", f'[ "$1" != ci ] || echo >>~/installs; exec {real} "$@"'
    )
    return {"PATH": f"{shim.parent}:{os.environ['PATH']}"}


def installed(folder):
    found = picture(folder / "node_modules")
    found.pop(".yarn-integrity", None)  # it notes the flags of the install
    return found


def entered(repo, name, **options):
    reply = repo.wt("enter", name, **options)
    return repo.path.with_name("repo.agentwt") / name, "reused the dependencies" in reply.err


OWN_SCRIPTS = {
    "postinstall": "cat a.txt >node_modules/own",
    "prepare": "cp node_modules/own node_modules/later",
}


@pytest.mark.parametrize(
    ("kind", "packages", "scripts", "reusable"),
    [
        ("npm", ["plain", "built"], OWN_SCRIPTS, True),
        ("npm", ["plain"], {}, True),
        ("npm", ["plain"], {"preinstall": "true"}, False),
        ("yarn", ["plain"], OWN_SCRIPTS, True),
        ("yarn", ["plain", "built"], {}, False),
    ],
)
def test_a_second_worktree_equals_a_fresh_install(
    repo, registry, kind, packages, scripts, reusable
):
    javascript(repo, registry, kind, packages, scripts=scripts)
    first, _ = entered(repo, "first")
    repo.sh(f"commit a.txt changed; git clone -q . ~/fresh; cd ~/fresh; {FRESH[kind]}")
    second, was_reused = entered(repo, "second")
    assert installed(second) == installed(repo.home / "fresh")
    assert was_reused == reusable
    assert installed(first).keys() == installed(second).keys()
    assert (second / "node_modules/lib").resolve() == second / "lib"
    assert repo.json("status second")["worktree"]["changes"] == {"commits": 0, "files": 0}


@pytest.mark.parametrize("kind", LOCKING)
def test_no_worktree_can_change_anothers_packages(repo, registry, kind):
    javascript(repo, registry, kind)
    for name in "abc":
        folder, _ = entered(repo, name)
        assert repo.sh("node_modules/.bin/plain", cwd=folder) == "plain"
        repo.sh("echo 'throw 1' >>node_modules/plain/index.js", cwd=folder)


def test_pnpms_global_virtual_store_is_not_shared_either(repo, registry):
    repo.sh("commit pnpm-workspace.yaml 'enableGlobalVirtualStore: true'")
    javascript(repo, registry, "pnpm")
    folder, _ = entered(repo, "w", env={"CI": ""})
    assert (folder / "node_modules/plain").resolve().is_relative_to(folder)
    assert repo.sh("pnpm exec plain", cwd=folder).endswith("plain")
    assert (folder / "node_modules/plain").resolve().is_relative_to(folder)


@pytest.mark.parametrize(
    "linking", ["ln -s ~/store node_modules/p", "cp -al ~/store node_modules/p"]
)
def test_a_package_that_is_shared_even_so_is_warned_of(repo, linking):
    repo.sh(
        "commit bun.lock b; git config agentwt.deps bun; mkdir ~/store; touch ~/store/package.json"
    )
    installer = executable(repo.home / "shim/bun", f"mkdir node_modules; {linking}")
    reply = repo.json("enter w", env={"PATH": f"{installer.parent}:{os.environ['PATH']}"})
    assert "bun has linked p to a store" in reply["warnings"][0]


CHANGES = {
    "the lock file": "echo >>package-lock.json; git commit -qam lock",
    "a member's manifest": "echo >>lib/package.json; git commit -qam member",
    "a patch": "commit patches/plain.patch new",
    "the user's settings": "echo bin-links=false >~/.npmrc",
    "the runtime": """
        mkdir ~/shim; cd ~/shim; touch node; chmod +x node
        printf '#!/bin/sh\\n[ "$1" != -p ] || exec echo v99\\nexec %s "$@"\\n' "$(command -v node)" >node
    """,
    "the kept files": "echo junk >>$(echo .git/agentwt/deps/*)/original/node_modules/plain/index.js",
    "its description": "echo junk >$(echo .git/agentwt/deps/*)/kept.json",
    "no room": "git config agentwt.depsSize 0",
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_installs_afresh_after_a_change(repo, registry, change):
    javascript(repo, registry)
    entered(repo, "first")
    repo.sh(CHANGES[change])
    folder, was_reused = entered(
        repo, "second", env={"PATH": f"{repo.home}/shim:{os.environ['PATH']}"}
    )
    assert not was_reused
    assert repo.sh("node node_modules/plain", cwd=folder) == "plain"


def test_ten_worktrees_at_once_install_once(real, registry):
    javascript(real, registry)
    env = {**os.environ, **count_installs(real)}
    for entering in [real.start(f"enter w{number}", env=env) for number in range(10)]:
        out, _ = entering.communicate()
        assert real.sh("node_modules/.bin/plain", cwd=out.strip()) == "plain"
    assert (real.home / "installs").read_text() == "\n"


def test_the_pool_keeps_an_installation_ahead(repo, registry):
    javascript(repo, registry)
    pool = repo.json("pool --size 1")
    assert pool["installations"] == 1 and pool["installation_bytes"] > 0
    folder, was_reused = entered(repo, "a")
    assert was_reused and repo.sh("node_modules/.bin/plain", cwd=folder) == "plain"
    repo.each("uninstall all")
    assert not (repo.state / "deps").exists()


def test_gc_deletes_the_spare_copies_of_release_1_2(repo, registry):
    javascript(repo, registry)
    entered(repo, "a")
    (kept,) = repo.state.glob("deps/*")
    repo.sh("for name in spare-1 claimed-2 unfinished-3; do cp -R original $name; done", cwd=kept)
    repo.wt("gc")
    assert sorted(path.name for path in kept.iterdir()) == ["kept.json", "original"]
    assert entered(repo, "b")[1]


def test_what_is_kept_is_bounded_and_expires(repo, registry):
    javascript(repo, registry)
    entered(repo, "a")
    size = repo.json("pool")["installation_bytes"]
    repo.sh(f"git config agentwt.depsSize {size * 3 // 2}; commit new.patch new")
    entered(repo, "b")
    repo.settle()
    assert repo.json("pool")["installations"] == 1
    assert entered(repo, "c")[1]
    repo.sh("touch -t 200001010000 .git/agentwt/deps/*/kept.json")
    repo.wt("gc")
    assert repo.json("pool")["installations"] == 0


def test_resume_catches_up_and_restore_installs_again(repo, registry):
    javascript(repo, registry)
    repo.git("config", "--unset", "agentwt.deps")
    folder = repo.enter("w", "echo work >a.txt")
    repo.sh("echo K=1 >.env; git config agentwt.include /.env; git config agentwt.deps npm")
    check = "node_modules/.bin/plain; cat .env a.txt"
    assert repo.wt("run --name w --resume -- sh -c", check).out == "plain\nK=1\nwork\n"
    assert "agentwt.deps" not in repo.wt("enter w --resume").err
    assert repo.json("rm w -f")["results"][0]["ignored"] == []
    repo.settle()
    repo.wt("restore w")
    assert repo.sh(check, cwd=folder) == "plain\nK=1\nwork"


def test_a_broken_lock_file_stops_a_new_worktree_but_not_its_mending(repo, registry):
    javascript(repo, registry)
    repo.enter("w", "commit package-lock.json junk; rm -r node_modules")
    assert "agentwt.deps failed" in repo.json("enter w --resume")["warnings"][0]
    assert repo.error("enter new --base worktree-w")["code"] == "setup-failed"


def test_nothing_is_installed_through_a_link(repo, registry):
    javascript(repo, registry)
    repo.sh("mkdir node_modules; touch node_modules/mine; git config agentwt.link node_modules")
    assert "was not installed" in repo.json("enter w")["warnings"][-1]
    assert os.listdir(repo.path / "node_modules") == ["mine"]


PROJECT = '[project]\nname="p"\nversion="1"\nrequires-python=">=3.9"\ndependencies=["plain @ {}"]\n'
PYTHON = {
    "uv:api": ("uv", "pyproject.toml", PROJECT, "uv lock"),
    "poetry:api": (
        "poetry",
        "pyproject.toml",
        PROJECT + "[tool.poetry]\npackage-mode=false\n",
        "poetry lock",
    ),
    "pip:api/dev.txt": ("python3", "dev.txt", "{}\n", "true"),
}


@pytest.mark.parametrize("value", PYTHON)
def test_python_gets_a_private_virtualenv_though_another_is_active(repo, registry, value):
    program, name, text, locking = PYTHON[value]
    require(program, "--version")
    (repo.path / "api").mkdir()
    (repo.path / "api" / name).write_text(text.format(f"{registry}/{WHEEL}"))
    repo.sh(f"(cd api; {locking}); git add -A; git commit -qm py; git config agentwt.deps {value}")
    repo.sh("python3 -m venv --without-pip ~/active")
    before = picture(repo.home / "active")
    for name in "ab":
        repo.wt("enter", name, env={"VIRTUAL_ENV": str(repo.home / "active")})
        using = "api/.venv/bin/python -B -m plain; git status -s"
        assert repo.sh(using, cwd=repo.folder(name)) == "plain"
        repo.sh("echo 1/0 >>$(echo api/.venv/lib/*/site-packages/plain.py)", cwd=repo.folder(name))
    assert picture(repo.home / "active") == before


def test_a_value_must_name_an_ecosystem_and_stay_inside(repo):
    for value in ("maven", "npm:../other"):
        repo.git("config", "agentwt.deps", value)
        assert f"agentwt.deps is '{value}'" in repo.error("enter w")["message"]
    assert repo.traces() == []


def test_set_up_has_a_time_limit(repo):
    repo.sh("git config agentwt.setup 'sleep 600'; git config agentwt.setupTimeout 0.2s")
    error = repo.error("enter w")
    assert error["code"] == "setup-failed" and "agentwt.setupTimeout" in error["message"]
