"""An agent may run the test that will judge it. `make clients` shows that the real clients obey."""

import json
import re
import tomllib

import pytest

from git_agent_wt.runs.clients import permissions
from tests.clients.replay import stand_in

TEST = "A='b c' true && test -n x"


def given(repo):
    return (repo.home / "arguments").read_text().splitlines(), (repo.home / "prompt").read_text()


def claudes_rules(repo):
    settings = json.loads((repo.admin() / "agentwt/claude-hooks.json").read_text())
    return settings.get("permissions", {}).get("allow")


@pytest.mark.parametrize(
    ("test", "parts"),
    [
        (" npm test ", ["npm test"]),
        ("cd web&&CI=1 make lint || true; a | b", ["cd web", "CI=1 make lint", "true", "a", "b"]),
        ("pytest -k 'a && b' \"c;d\" t/*.py", ["pytest -k 'a && b' \"c;d\" t/*.py"]),
        ("for f in t; do sh f; done", []),
        (". .venv/bin/activate && pytest", []),
        ("make -j$(nproc)", []),
        ("make >log", []),
        ("server & make", []),
        ("make\nmake test", []),
        ("make; ", []),
        ("x 'a),Bash(rm'", []),
    ],
)
def test_only_a_plain_list_of_commands_is_taken_apart(test, parts):
    assert permissions.parts_of(test) == parts


@pytest.mark.parametrize("option", ["--land --keep", "--fix", ""])
def test_claude_code_gets_each_part_and_the_last_with_any_arguments(repo, option):
    repo.wt(f"ask --name w --agent claude go {option} --test", TEST, env=stand_in(repo, "claude"))
    assert claudes_rules(repo) == ["Bash(A='b c' true)", "Bash(test -n x:*)"]
    assert f"\n{TEST}\n" in given(repo)[1]


def test_a_test_that_will_not_run_is_not_allowed(repo):
    env = stand_in(repo, "claude")
    repo.git("config", "agentwt.test", "true")
    repo.wt("ask --name w --agent claude --fix --detach go", env=env)
    repo.wt("wait w")
    assert claudes_rules(repo) == ["Bash(true:*)"]
    repo.wt("ask --name w more", env=env)
    assert claudes_rules(repo) is None and "judge" not in given(repo)[1]


def test_other_shell_code_is_allowed_as_a_script(repo):
    env = stand_in(repo, "claude")
    test = "for f in a b; do echo $f; done"
    repo.wt("ask --name w --agent claude go --test", test, env=env, cwd=repo.path / "src")
    (rule,) = claudes_rules(repo)
    command = rule.removeprefix("Bash(").removesuffix(":*)")
    assert repo.sh(command) == "a\nb"
    assert f"in {repo.folder()}, as written:\n\n{command}\n" in given(repo)[1]


def test_qwen_code_gets_them_without_their_variables(repo):
    repo.wt("ask --agent qwen go --test", TEST, env=stand_in(repo, "qwen"))
    allowed = [each for each in given(repo)[0] if each.startswith("--allowed-tools")]
    assert [each.partition("(")[2] for each in allowed] == ["true)", "test -n x *)"]


def test_gemini_cli_gets_a_policy_beside_the_users_own(repo):
    repo.wt("ask --name w --agent gemini go --test", TEST, env=stand_in(repo, "gemini"))
    ours, theirs = (each[9:] for each in given(repo)[0] if each.startswith("--policy="))
    assert theirs == f"{repo.home}/.gemini/policies"
    with open(ours, "rb") as file:
        patterns = [rule["commandRegex"] for rule in tomllib.load(file)["rule"]]
    commands = [TEST, "A='b c' true", "test -n x -o y", "A='b c' true more", "test -n xy"]
    matches = [any(re.match(each, f'{line}"') for each in patterns) for line in commands]
    assert matches == [True, True, True, False, False]


def test_gemini_clis_own_policy_paths_are_never_overridden(repo):
    repo.sh("""mkdir ~/.gemini; echo '{"policyPaths": ["strict"]}' >~/.gemini/settings.json""")
    repo.wt("ask --agent gemini go --test true", env=stand_in(repo, "gemini"))
    arguments, prompt = given(repo)
    assert "--policy" not in " ".join(arguments) and "You cannot run it" in prompt


def test_codex_is_told_of_its_sandbox(repo):
    repo.wt("ask --agent codex go --test true", env=stand_in(repo, "codex"))
    assert "not even loopback" in given(repo)[1]
