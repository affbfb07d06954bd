"""`land --fix` over a lock file in conflict, with the real package managers and a registry on loopback."""

import json
import os
import re
from pathlib import Path

import pytest

from tests import shell_agent
from tests.scratch import PROJECT, require
from tests.workspace.registry import publish, serving

OTHER_VERSIONS = {
    "yarn4": Path(os.environ.get("TEST_YARN4_BIN", PROJECT / ".tools/yarn4/node_modules/.bin")),
    "poetry1": Path(os.environ.get("TEST_POETRY1_BIN", PROJECT / ".tools/poetry1/bin")),
}
LOCK_FILES = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "yarn": "yarn.lock",
    "uv": "uv.lock",
    "poetry": "poetry.lock",
    "pipenv": "Pipfile.lock",
}
KINDS = [*LOCK_FILES, *OTHER_VERSIONS]
LOCKING = {
    "npm": "npm install --package-lock-only --no-audit --no-fund",
    "pnpm": "pnpm install --lockfile-only --no-frozen-lockfile",
    "yarn": "yarn install",
    "yarn4": "yarn install --no-immutable",
    "uv": "uv lock",
    "poetry": "poetry lock",
    "poetry1": "poetry lock --no-update",
    "pipenv": "pipenv upgrade",
}
PYPROJECTS = {
    "uv": '[[tool.uv.index]]\nurl = "{index}"\ndefault = true\n'
    '[project]\nname = "top"\nversion = "0"\nrequires-python = ">=3.8"\ndependencies = [\n{listed}]\n',
    "poetry": '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "here"\nurl = "{index}"\n'
    '[tool.poetry.dependencies]\npython = ">=3.8"\n{table}',
    "pipenv": '[[source]]\nname = "here"\nurl = "{index}"\nverify_ssl = false\n[packages]\n{table}',
}
VERSIONS = {"aa": "1.1.0", "bb": "1.2.0", "mm": "1.3.0"}


class Project:
    """A repository that depends on `mm`, which it has locked at 1.3.0."""

    def __init__(self, repo, kind, folder, address):
        self.repo, self.kind, self.folder, self.address = repo, kind, folder, address
        self.program = kind.rstrip("14")
        self.lock_file = LOCK_FILES[self.program]

    def manifest(self, names):
        """The manifest's name and text."""
        if self.program not in PYPROJECTS:
            manifest = {
                "name": "top",
                "dependencies": {each: "*" for each in names if each != "bb"},
            }
            if "bb" in names:  # apart from the others, so that git can merge the manifest
                manifest["devDependencies"] = {"bb": "*"}
            return "package.json", json.dumps(manifest, indent=2) + "\n"
        text = PYPROJECTS[self.program].format(
            index=f"{self.address}/simple/",
            listed="".join(f'"{name}",\n' for name in names),
            table="".join(f'{name} = "*"\n' for name in names),
        )
        return "Pipfile" if self.program == "pipenv" else "pyproject.toml", text

    def depending_on(self, *names):
        """Shell code that writes the manifest, and locks."""
        name, text = self.manifest(names)
        stored = self.repo.home / "-".join(names)
        stored.write_text(text)
        return f"cp {stored} {name}; {LOCKING[self.kind]}"

    def upgrading(self):
        """Shell code that takes the newest of everything, in the lock file alone."""
        locking = "pipenv lock" if self.kind == "pipenv" else LOCKING[self.kind]
        return f"rm -rf {self.lock_file} node_modules; {locking}"

    def release(self, name, version):
        publish(self.folder, self.address, name, version)

    def on_main(self, script):
        self.repo.sh(f"{script}; git add -A; git commit -qm Target")

    def locked(self):
        """The versions of our packages that the target's lock file names."""
        text = self.repo.git("show", f"main:{self.lock_file}")
        return set(re.findall(r"(?<![\d.])[12]\.[1-4]\.0", re.sub(r"(?m)^#.*", "", text)))


@pytest.fixture
def project(request, repo, home, monkeypatch):
    kind = request.param
    if folder := OTHER_VERSIONS.get(kind):
        program = folder / kind.rstrip("14")
        require(program, "--version")
        (home / "bin").mkdir()
        (home / "bin" / program.name).symlink_to(program)
        monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    else:
        require(kind, "--version")
    for name in list(os.environ):
        if name.upper().startswith(("NPM_", "PIP_", "PIPENV_", "UV_", "YARN_", "POETRY_")):
            monkeypatch.delenv(name)
    packages = home / "packages"
    packages.mkdir()
    with serving(packages) as address:
        settings = {
            "CI": "true",
            "npm_config_registry": address,
            "npm_config_update_notifier": "false",
            "PIP_CONFIG_FILE": os.devnull,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        }
        if kind == "yarn4":
            settings["YARN_NPM_REGISTRY_SERVER"] = address
            settings["YARN_UNSAFE_HTTP_WHITELIST"] = "127.0.0.1"
            settings["YARN_ENABLE_HARDENED_MODE"] = "0"
            settings["YARN_NPM_MINIMAL_AGE_GATE"] = "0"
        elif kind == "yarn":
            settings["YARN_REGISTRY"] = address
            settings["YARN_DISABLE_SELF_UPDATE_CHECK"] = "true"
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        made = Project(repo, kind, packages, address)
        for name, version in VERSIONS.items():
            made.release(name, version)
        repo.sh(
            r"mkdir -p .git/info; printf 'node_modules\n.yarn\n.pnp.*\n.venv\n' >>.git/info/exclude"
        )
        first = made.depending_on("mm")
        made.on_main(first.replace("pipenv upgrade", "pipenv lock"))
        yield made


def with_kinds(*kinds):
    return pytest.mark.parametrize("project", kinds, indirect=True)


def in_conflict(project, work, target, repair="false"):
    """Gives the worktree `w` and the target a change each, of which git cannot merge the lock file."""
    repo = project.repo
    shell_agent.configure(repo, repair)
    # Whether git stops would otherwise depend on how far apart a format puts the packages.
    (repo.path / ".git/info/attributes").write_text(f"{project.lock_file} merge=whole\n")
    both_sides = (
        "{ echo '<<<<<<< a'; cat %A; echo =======; cat %B; echo '>>>>>>> b'; } >%O; cp %O %A; false"
    )
    repo.git("config", "merge.whole.driver", both_sides)
    repo.wt("ask --name w", work)
    project.on_main(target)


def rounds(repo, status=0):
    return repo.json("land w --fix", status=status)["landings"][0]["fix_rounds"]


@with_kinds(*KINDS)
def test_it_is_made_again_with_no_agent_and_no_upgrade(repo, project):
    in_conflict(project, project.depending_on("aa", "mm"), project.depending_on("mm", "bb"))
    project.release("mm", "2.3.0")
    assert (rounds(repo), project.locked()) == (0, set(VERSIONS.values()))


@with_kinds("npm", "uv", "pipenv")
def test_an_upgrade_in_the_lock_file_alone_goes_to_the_agent(repo, project):
    project.release("mm", "2.3.0")
    repair = f"grep -q '^<<<<<<<' {project.lock_file} && {{ {project.upgrading()}; }}"
    in_conflict(project, project.upgrading(), project.depending_on("mm", "bb"), repair)
    assert (rounds(repo), project.locked()) == (1, {"1.2.0", "2.3.0"})


@with_kinds("npm")
def test_an_upgrade_beside_a_conflict_in_the_manifest_goes_to_the_agent_too(repo, project):
    project.release("mm", "2.3.0")
    work = f"{project.depending_on('mm', 'aa')}; {project.upgrading()}"
    (repo.home / "all").write_text(project.manifest(VERSIONS)[1])
    repair = f"cp ~/all package.json; if grep -q '^<<<<<<<' {project.lock_file}; then {project.upgrading()}; fi"
    in_conflict(project, work, project.depending_on("mm", "bb"), repair)
    assert (rounds(repo), project.locked()) == (2, {"1.1.0", "1.2.0", "2.3.0"})


@with_kinds("npm")
def test_where_both_sides_have_upgraded_a_package_the_agent_chooses(repo, project):
    project.release("mm", "1.4.0")
    repo.sh(f"{project.upgrading()}; cp {project.lock_file} ~/older; git checkout -q .")
    project.release("mm", "2.3.0")
    work = f"rm -rf ~/.npm; {project.upgrading()}"
    in_conflict(project, work, f"cp ~/older {project.lock_file}", repair="true")
    assert (rounds(repo, status=4), project.locked()) == (1, {"1.4.0"})
    assert "2.3.0" in (repo.folder() / project.lock_file).read_text()


@with_kinds("pipenv")
def test_a_package_that_pipenv_would_keep_goes_to_the_agent(repo, project):
    project.on_main(project.depending_on("aa", "mm"))
    work = f"{project.depending_on('mm')}; pipenv lock"
    in_conflict(project, work, f"echo >>{project.lock_file}", repair="true")
    assert rounds(repo, status=4) == 1


@with_kinds("pipenv")
def test_a_lock_file_that_the_agent_leaves_in_conflict_does_not_land(repo, project):
    project.release("mm", "2.3.0")
    in_conflict(project, project.upgrading(), f"echo >>{project.lock_file}", "echo >>notes")
    repo.git("config", "agentwt.fixRounds", "1")
    said = repo.wt("land w --fix", status=4)
    assert said.err.count("running the package manager") == 1 and project.locked() == {"1.3.0"}
