import json
import tomllib

import pytest

from tests.scratch import picture

SERVER = {"command": "git", "args": ["agentwt", "mcp"]}
CLIENTS = "claude-code qwen codex gemini cursor"


def test_every_client_in_the_project_and_for_the_user(repo, home):
    for top, flag, claude in ((repo.path, "", ".mcp.json"), (home, "--global", ".claude.json")):
        before = picture(top)
        repo.wt(f"install {CLIENTS} {flag}")
        for path in (claude, ".qwen/settings.json", ".gemini/settings.json", ".cursor/mcp.json"):
            server = json.loads((top / path).read_text())["mcpServers"]["agentwt"]
            assert server.items() >= SERVER.items()
        server = tomllib.loads((top / ".codex/config.toml").read_text())["mcp_servers"]["agentwt"]
        assert server.items() >= {**SERVER, "required": True}.items()
        hooks = json.loads((top / ".claude/settings.json").read_text())["hooks"]
        group = {"hooks": [{"type": "command", "command": "git agentwt hook claude-code"}]}
        assert hooks["WorktreeCreate"] == hooks["WorktreeRemove"] == [group]
        for path in (".claude/settings", ".qwen/settings", ".gemini/settings", ".codex/hooks"):
            assert "git agentwt hook agent" in (top / f"{path}.json").read_text()
        assert {each["outcome"] for each in repo.json(f"install {CLIENTS} {flag}")["results"]} == {
            "unchanged"
        }
        repo.wt(f"uninstall {CLIENTS} {flag}")
        assert picture(top) == before


@pytest.mark.parametrize(
    ("client", "path", "saved"),
    [
        (
            "qwen",
            ".qwen/settings.json",
            '\ufeff{\r\n\t"名": 1.5,\r\n\t"mcpServers": {\r\n\t\t"x": {}\r\n\t}\r\n}\r\n',
        ),
        ("gemini", ".gemini/settings.json", '{\n  "cut": "é\\ud83d"\n}'),
        (
            "cursor",
            ".cursor/mcp.json",
            '{"a":0.10000000000000000001,"mcpServers":{"x":{"args":[1, 2]}}}',
        ),
        (
            "claude-code",
            ".claude/settings.json",
            '{\n  "hooks": {\n\n  "Stop": [ {"hooks": [{"command": "say \\"}\\""}]}, {"hooks": []} ]\n    }\n}\n',
        ),
        (
            "codex",
            ".codex/config.toml",
            '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "y" # too\n',
        ),
    ],
)
def test_everything_else_is_kept(repo, client, path, saved):
    file = repo.path / path
    file.parent.mkdir()
    file.write_bytes(saved.encode())
    file.chmod(0o600)
    before = picture(repo.path)
    repo.wt(f"install {client}")
    assert b"agentwt" in file.read_bytes()
    repo.wt(f"uninstall {client}")
    assert picture(repo.path) == before


@pytest.mark.parametrize(
    "saved",
    [
        "{\n// mine\n}",
        '{"a": 1, "a": 2}',
        '{"mcpServers": []}',
        "[]",
    ],
)
def test_a_file_that_cannot_be_rewritten_faithfully_is_left(repo, saved):
    (repo.path / ".gemini").mkdir()
    (repo.path / ".gemini/settings.json").write_text(saved)
    assert '"mcpServers"' in repo.wt("install gemini", status=1).out
    assert (repo.path / ".gemini/settings.json").read_text() == saved


def test_uninstall_all_keeps_all_work(repo, home):
    repo.each("install hooks cursor completion man", "pool --size 1")
    folder = repo.enter("w", "echo x >new")
    assert any("worktree 'w'" in each for each in repo.json("uninstall all")["remains"])
    assert "locked" not in repo.git("worktree", "list") and (folder / "new").exists()
    assert [
        *repo.state.glob("pool/*"),
        *repo.path.glob(".git/hooks/*"),
        *home.rglob("*agentwt*"),
    ] == []


def test_a_tracked_file_stays_though_nothing_is_left_in_it(repo):
    repo.sh("""commit .cursor/mcp.json '{\n  "mcpServers": {}\n}'""")
    repo.each("install cursor", "uninstall cursor")
    assert repo.git("status", "-s") == ""


def test_the_entries_of_release_1_0_are_brought_up_to_date(repo):
    table = '[mcp_servers.agentwt]\ncommand = "git"\nargs = ["agentwt", "mcp"]\n'
    repo.sh(f"mkdir .codex; printf '%s' '{table}' >.codex/config.toml")
    repo.wt("install codex")
    assert (repo.path / ".codex/config.toml").read_text().startswith(f"{table}required = true\n")


@pytest.mark.parametrize("place", ["~/.claude/settings.json", ".claude/settings.local.json"])
def test_another_worktree_hook_at_any_level_is_not_raced(repo, place):
    rival = json.dumps({"hooks": {"WorktreeCreate": [{"hooks": [{"command": "true"}]}]}})
    repo.sh(f"mkdir .claude ~/.claude; echo '{rival}' >{place}")
    assert "already has a WorktreeCreate hook" in repo.wt("install claude-code", status=1).out
    assert not (repo.path / ".claude/settings.json").exists()
