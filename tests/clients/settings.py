"""Points each real client at the scripted model, with a dummy key and no updates or telemetry."""

import json
import os

CODEX = """
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
daemon_updates = false
[model_providers.scripted]
name = "scripted"
base_url = "{address}/v1"
wire_api = "responses"
"""
QUIET = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}


def prepare(home, address):
    """Writes their settings in `home`, and returns their variables."""

    def signed_in(kind, model):
        return json.dumps(
            {**QUIET, "security": {"auth": {"selectedType": kind}}, "model": {"name": model}}
        )

    texts = {
        ".codex/config.toml": CODEX.format(address=address),
        ".gemini/settings.json": signed_in("gemini-api-key", "gemini-2.5-pro"),
        ".qwen/settings.json": signed_in("openai", "scripted"),
    }
    for name, text in texts.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    return {
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GOOGLE_GEMINI_BASE_URL": address,
        "GEMINI_API_KEY": "dummy",
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_KEY": "dummy",
    }


def point_claude_code_without_variables(home):
    """For when another client has stripped the environment."""
    settings = {"env": {"ANTHROPIC_BASE_URL": os.environ["ANTHROPIC_BASE_URL"]}}
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps(settings))


def skip_dialogs(home, trusted):
    """Answers what Claude Code and Codex ask when their screens first open in these folders."""
    claude = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(folder): {"hasTrustDialogAccepted": True} for folder in trusted},
    }
    (home / ".claude.json").write_text(json.dumps(claude))
    with (home / ".codex/config.toml").open("a") as config:
        for folder in trusted:
            config.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
