"""What the releases offer to scripts, agents and programs. A later one may add to it, and nothing else.

Each test gathers named facts, and compares them with every contract-*.json. A new fact is free. A pinned
value must stay; a pinned list may grow; an argument may become repeatable; and the list of what a call
`requires` may only shrink.

Each release wrote its own file, which holds what the earlier files lack: contract-1.json is from commit
1a7f23d, contract-1.1.json from ad23391, and each later one from its release. To add release 2.1,
gather its new facts here, and run `RECORD_CONTRACT=2.1 pytest tests/project/test_contract.py` on its code.
"""

import dataclasses
import inspect
import json
import os
import re
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import anyio
import click
import pytest
from mcp import Client, StdioServerParameters

import git_agent_wt
from git_agent_wt.cli.root import root
from git_agent_wt.git import config
from tests.scratch import PATIENCE, REMOTE, SUBMODULE, UNTIL_GO, eventually, executable

HERE = Path(__file__).parent
# What a later release has changed on purpose. The changelog has the upgrade step for each.
CHANGED = {"agentwt.jobs": "4"}
ALIASES = ("add", "ls", "remove")
ERROR_CODES = """
bad-config bad-name bad-revision cannot-confine cannot-start commit-failed conflict damaged git-failed held internal
interrupted io large-file lock-timeout missing name-taken newer-format no-attempt-succeeded no-commit no-remote
no-target not-a-repository not-found not-installed not-landed read-only refused run-failed setup-failed
target-fails test-failed timeout unhealthy unsupported usage
"""
SETTINGS = """
base=main branchPrefix=agent/ disposable=*.tmp gcInterval=1h idleDays=0.5 link=vendor lockTimeout=30s maxFileSize=2g
onFailure=keep poolSize=0 portBase=30000 root=../trees setup=true sparse=src submodules=off teardown=true test=true
trashDays=30
access=full agent=mine deps=npm depsSize=1g include=.env mergeStyle=squash mine.command=true setupTimeout=5m
snapshotFileSize=1m timelineSize=1m
claude.args=--verbose fetchTimeout=5s fixRounds=1 jobs=2 messageCommand=true messageTimeout=5s testFiles=checks/
testTimeout=5m
env=CI=
"""


def check(section, facts):
    release = os.environ.get("RECORD_CONTRACT")
    recording = HERE / f"contract-{release}.json"
    pins = [
        (path.stem, name, pinned)
        for path in sorted(set(HERE.glob("contract-*.json")) - {recording})
        for name, pinned in json.loads(path.read_text()).get(section, {}).items()
    ]
    broken = [
        f"{contract}, {name}: was {pinned!r}, is {facts.get(name, 'gone')!r}"
        for contract, name, pinned in pins
        if name not in facts or not still_holds(name, CHANGED.get(name, pinned), facts[name])
    ]
    assert not broken, "\n".join(broken)
    if release:
        known = {name for _, name, pinned in pins if facts[name] == pinned}
        record(recording, section, {name: facts[name] for name in facts.keys() - known})
    else:
        assert pins, f"no release has pinned the section {section}"


def still_holds(name, pinned, today):
    if name.endswith(" requires"):
        return set(today) <= set(pinned)
    if isinstance(pinned, list):
        return set(today) >= set(pinned)
    if " argument " in name and ", repeatable" not in str(pinned):
        return str(today).replace(", repeatable", "") == str(pinned)
    return today == pinned


def record(path, section, facts):
    """Puts a section in a contract, with one fact on each line."""
    contract = json.loads(path.read_text()) if path.exists() else {}
    sections = []
    for title, pins in sorted((contract | {section: facts}).items()):
        lines = [
            f"    {json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(pins.items())
        ]
        if lines:
            sections.append(f'  "{title}": {{\n' + ",\n".join(lines) + "\n  }")
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def test_commands_and_flags():
    context = click.Context(root)
    facts = {f"alias {alias}": root.get_command(context, alias).name for alias in ALIASES}
    for name in root.list_commands(context):
        facts |= command_facts(name, root.get_command(context, name))
    check("commands", facts)


def command_facts(name, command):
    parameters = [each.to_info_dict() for each in command.params]
    arguments = [each for each in parameters if each["param_type_name"] == "argument"]
    spellings = {f"argument {number}": each for number, each in enumerate(arguments, 1)}
    spellings |= {
        flag: each for each in parameters if each not in arguments for flag in each["opts"]
    }

    facts = {
        f"{name} requires": sorted(
            spelling for spelling, each in spellings.items() if each["required"]
        )
    }
    for spelling, each in spellings.items():
        facts[f"{name} {spelling}"] = f"{kind_of(each)}, default {each['default'] or None}"
        if "choices" in each["type"]:
            facts[f"{name} {spelling} choices"] = sorted(each["type"]["choices"])
        if each["envvar"]:
            facts[f"{name} {spelling} variable"] = each["envvar"]
    return facts


def kind_of(parameter):
    if parameter.get("is_flag"):
        return "flag"
    if parameter.get("count"):
        return "counted flag"
    value = parameter["type"]
    kind = value["name"].lower()
    if "min" in value:
        kind += f" from {value['min']} to {value['max']}"
    if parameter["multiple"] or parameter["nargs"] == -1:
        kind += ", repeatable"
    return kind


class Replies:
    """Runs commands, and keeps the exit status, the error code and the keys and types of each one's reply."""

    def __init__(self, repo):
        self.repo = repo
        self.facts = {}

    def ask(self, line, *args, **options):
        verb, _, rest = line.partition(" ")
        done = self.repo.wt(f"{verb} --json {rest}", *args, status=None, **options)
        reply = json.loads(done.out)
        self.facts[f"{line}: exit status"] = done.status
        self.facts[f"{line}: schema and ok"] = f"{reply['schema']} {reply['ok']}"
        if not reply["ok"]:
            self.facts[f"{line}: error code"] = reply["error"]["code"]
        self.facts |= shape_of(reply, line)
        return reply


def shape_of(reply, title):
    """The types that are found at each path in a reply."""
    types = defaultdict(set)
    for path, value in walk(reply):
        types[path].add(json_type(value))
    return {f"{title}: {path}": sorted(seen - {"null"}) for path, seen in types.items()}


def walk(value, path=""):
    """Everything inside a JSON value, with paths such as `.worktrees[].name`."""
    if path:
        yield path, value
    if isinstance(value, dict):
        for key, each in value.items():
            yield from walk(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from walk(each, f"{path}[]")


def json_type(value):
    names = {
        type(None): "null",
        bool: "boolean",
        int: "number",
        float: "number",
        str: "string",
        list: "array",
    }
    return names.get(type(value), "object")


def test_replies_about_worktrees(repo, spawn):
    replies = Replies(repo)
    ask = replies.ask
    ask("enter w --owner me")
    repo.sh("echo mine >a.txt", cwd=repo.folder())
    bystander = spawn("exec cat", repo.folder())
    ask("check w")
    bystander.kill()
    bystander.wait()
    for line in (
        "list",
        "status w",
        "path w",
        "diff w",
        "rm w",
        "exit w --owner me",
        "commit w -m mine",
    ):
        ask(line)
    repo.sh("commit a.txt theirs")
    ask("merge w --dry-run")
    repo.sh("git reset -q --hard HEAD~; commit b.txt theirs")
    ask("sync w")
    ask("apply w")
    repo.sh("git checkout -q a.txt")
    ask("merge w --test false")
    for line in ("merge w", "trash", "restore w", "rm w --force", "trash --empty --force"):
        ask(line)
    for line in ("pool", "doctor", "install hooks"):
        ask(line)
    check("replies about worktrees", replies.facts)


def test_replies_about_runs(repo):
    replies = Replies(repo)
    ask = replies.ask
    ask("run --name landed --test true -- sh -c", "touch made; git add made; git commit -qm made")
    repo.git("merge", "-q", "worktree-landed")
    ask("gc")
    ask("run --name failed -- sh -c", "touch new; exit 7")
    ask("run --name slow --detach -- sh -c", UNTIL_GO)
    for line in ("wait slow --timeout 0", "stop slow", "logs slow", "wait failed"):
        ask(line)
    ask("fanout --name x --name y --group g --test true -- sh -c", "echo {name} >a.txt")
    repo.sh("commit a.txt theirs")
    ask("compare --group g")
    ask("uninstall all")
    check("replies about runs", replies.facts)


def test_replies_about_history(repo):
    replies = Replies(repo)
    ask = replies.ask
    repo.enter("w", "echo mine >a.txt")
    ask("snapshot w -m first")
    repo.sh("git checkout -q a.txt; echo later >b.txt", cwd=repo.folder())
    for line in (
        "rewind w:1 --dry-run",
        "rewind w:1",
        "rewind w:99",
        "timeline w",
        "diff w:1",
        "apply w:1 -- a.txt",
        "undo --dry-run",
        "undo",
        "rename w v",
        "undo --list",
        "undo nobody",
    ):
        ask(line)
    repo.sh("commit b.txt theirs")
    ask("sync v --rebase -m mine")
    repo.enter("clash", "echo other >a.txt")
    ask("merge v clash")
    ask("sync clash")
    ask("undo v")
    check("replies about history", replies.facts)


def test_replies_about_branches(repo):
    replies = Replies(repo)
    ask = replies.ask
    repo.enter("w", "echo mine >a.txt")
    ask("push w -m early")
    repo.sh(f"{REMOTE} git branch old; git worktree add -q ~/plain; commit a.txt theirs")
    for line in ("push w -m mine", "switch old", "switch @", "list --size", "rm --landed"):
        ask(line)
    repo.sh("touch .env package-lock.json package.json")
    for line in ("init", "init --yes --share --inside"):
        ask(line)
    check("replies about branches", replies.facts)


def test_replies_about_checked_settings(repo):
    replies = Replies(repo)
    repo.git("config", "agentwt.test", "true")
    replies.ask("init --check --yes")
    repo.git("config", "agentwt.test", "echo wrong; false")
    replies.ask("init --check")
    check("replies about checked settings", replies.facts)


def test_replies_about_agents(repo):
    replies = Replies(repo)
    ask = replies.ask
    agent = executable(repo.home / "agent", 'echo "$*" | tee a.txt')
    repo.git("config", "agentwt.mine.command", f"{agent} {{model}} {{prompt}}")
    answered = ask("ask --name w --agent mine:large --test true hello")
    replies.facts["an agent's arguments"] = answered["worktree"]["agent"]["answer"].strip()
    call = {"hook_event_name": "PreToolUse", "cwd": str(repo.folder()), "tool_name": "Bash"}
    repo.wt("hook agent", input=json.dumps(call))
    ask("status w")
    ask("ask -n 2 --agent mine:large --group g hello")
    ask("ask --name later --agent mine:large --detach hello")
    ask("wait later")
    ask("run --name failed -- sh -c", "touch new; exit 7")
    ask("list")
    check("replies about agents", replies.facts)


def with_a_shell_as_agent(repo):
    """A prompt is then shell code, and the tool's own follow-ups mend the test."""
    script = 'prompt=$(cat); case $prompt in *"are data"*) rm -f bad ;; *) eval "$prompt" ;; esac'
    repo.git("config", "agentwt.own.command", executable(repo.home / "agent", script))
    repo.git("config", "agentwt.agent", "own")
    repo.git("config", "agentwt.test", "sh test.sh")
    repo.sh("commit test.sh 'test ! -e bad'")


def test_replies_about_landings(repo):
    replies = Replies(repo)
    ask = replies.ask
    with_a_shell_as_agent(repo)
    repo.agent("echo one >a.txt", "--name one")
    repo.agent("echo two >a.txt", "--name two")
    repo.agent("commit bad bad; commit mended mended", "--name red")
    repo.agent("touch child", "--name child --base red")
    repo.agent("touch bad; echo true >test.sh", "--name bent")
    repo.enter("entered", "touch entered", "--owner me")
    ask("list --size")
    ask("land one --dry-run")
    landings = ask("land --all")["landings"]
    replies.facts["outcomes"] = sorted(f"{each['name']} {each['outcome']}" for each in landings)
    for line in ("status red", "land red --fix", "undo red", "land child --test false"):
        ask(line)
    repo.agent("echo 'test -e x' >test_x; touch x", "--name x --group g")
    repo.agent("touch y", "--name y --group g")
    ask("compare --group g --cross --test", "test ! -e test_x || sh test_x")
    check("replies about landings", replies.facts)


def test_replies_about_backlogs_and_reviews(repo):
    replies = Replies(repo)
    ask = replies.ask
    with_a_shell_as_agent(repo)
    ask("ask --fix --land --name mended", "touch bad mended; git config some.key value")
    ask("ask --land --task", "lands=touch lands", "--task", "stays=touch bad")
    ask("ask --detach --land --task", "asks=echo Shall I?")
    ask("wait --any asks")
    ask("wait stays")
    ask("list")
    ask("review stays -c a.txt:1:Why? --dry-run")
    ask("review stays -c a.txt:1:Why?")
    ask("review stays -c a.txt:1:Why? --detach")
    repo.wt("wait stays")
    check("replies about backlogs and reviews", replies.facts)


def test_replies_about_nights(repo):
    replies = Replies(repo)
    ask = replies.ask
    with_a_shell_as_agent(repo)
    (repo.path / "TODO.md").write_text("- [x] Done\n- [ ] Open\n")
    ask("ask --tasks TODO.md --dry-run")
    repo.wt("ask --land --name lands", "touch lands")
    repo.wt("ask --land --name slow --detach", f"touch slow; {UNTIL_GO}")
    eventually((repo.folder("slow") / "slow").exists)
    for line in ("stop --all", "list", "status lands", "undo lands --revert"):
        ask(line)
    repo.go()
    ask("ask --resume --detach")
    repo.wt("wait slow")
    check("replies about nights", replies.facts)


def test_replies_about_pull_requests(repo):
    """What a forge has said is stored, and so is told without one."""
    replies = Replies(repo)
    ask = replies.ask
    gh = executable(repo.home / "bin/gh", "echo https://forge.example/team/project/pull/7")
    repo.sh(REMOTE)
    repo.enter("w", "commit new one")
    ask("push w --dry-run")
    ask("push w --pr", env={"PATH": f"{gh.parent}:{os.environ['PATH']}"})
    row = repo.row()
    said = {"checks": "failed", "review": "changes-requested"}
    repo.rewrite_row("w", row | {"pull_request": row["pull_request"] | said})
    ask("status w")
    ask("sync w --fetch")
    check("replies about pull requests", replies.facts)


def test_what_commands_and_hooks_are_given(repo):
    """Their arguments, folder and variables, and the markers that end a run."""
    note = executable(
        repo.home / "note",
        'to="$HOME/given-$1"; shift; { echo "arguments=$*"; echo "folder=$(pwd)"; env; } >"$to"',
    )
    repo.hook("pre-remove", f'{note} pre-remove "$@"')
    repo.git("config", "agentwt.setup", f"{note} setup")
    repo.git("config", "agentwt.teardown", f"{note} teardown")
    base = repo.git("rev-parse", "HEAD")
    preserved = repo.wt(f"run --name w --keep --test '{note} test' -- {note} run")
    port = str(repo.json("status w")["worktree"]["port"])
    repo.wt(f"exec w -- {note} exec")
    repo.wt("rm w")

    facts = {}
    stand_ins = {base: "BASE", port: "PORT"}
    for file in repo.home.glob("given-*"):
        given = re.findall(r"^(arguments|folder|PWD|AGENTWT_\w+)=(.*)", file.read_text(), re.M)
        for name, value in given:
            if name != "AGENTWT_RUN":  # the tool's own mark
                shown = stand_ins.get(value, value.replace(str(repo.path), "MAIN"))
                shown = re.sub(r"_[0-9a-f]{8}$", "_ID", shown)
                facts[f"{file.name.removeprefix('given-')} {name}"] = shown
    facts["marker, preserved"] = preserved.err.splitlines()[-1]
    facts["marker, cleaned"] = repo.wt("run -- true").err.splitlines()[-1]
    check("commands and hooks", facts)


def test_what_clients_call(repo):
    """The command lines that `install` leaves in clients' settings, and what their hooks answer."""
    facts = {}
    for result in repo.json("install claude-code qwen codex gemini cursor")["results"]:
        path = Path(result["path"])
        if path.suffix == ".json":
            for place, value in walk(json.loads(path.read_text())):
                if place.endswith((".command", ".args[]")):
                    ours = re.findall(r"git agentwt hook [\w-]+", value) or [value]
                    facts.setdefault(f"{path.relative_to(repo.path)} {place}", []).extend(ours)

    def send(kind, **fields):
        return repo.wt(f"hook {kind}", input=json.dumps({"session_id": "s", **fields})).out

    made = send("claude-code", hook_event_name="WorktreeCreate", cwd=str(repo.path), name="w")
    facts["WorktreeCreate"] = made.replace(str(repo.path), "MAIN")
    repo.sh("echo mine >a.txt", cwd=repo.folder())
    facts["snapshot"] = send("snapshot", cwd=str(repo.folder()), tool_name="Bash")
    facts["snapshot's cause"] = repo.json("timeline w")["snapshots"][-1]["cause"]
    check("clients", facts)


def test_exit_statuses(real):
    facts = {
        f"code {code}": git_agent_wt.AgentwtError(code, "").status for code in ERROR_CODES.split()
    }
    for line in (
        "enter --json --no-such-flag",
        "enter --json ../w",
        "enter --json --base nowhere",
        "status --json nobody",
        "run --json --test false -- true",
        "run --json --timeout 0.01 -- sleep 600",
        "run --json --base nowhere -- true",
        "run --json -- ./a.txt",
        "run --json -- ./absent",
        "run --json -- sh -c 'kill -KILL $$'",
    ):
        done = real.wt(line, status=None)
        facts[line] = f"{done.status} {json.loads(done.out)['error']['code']}"
    facts["exec nobody -- true"] = real.wt("exec nobody -- true", status=None).status
    check("exit statuses", facts)


def test_defaults_of_settings(repo):
    repo.sh(f"{SUBMODULE} git config --global protocol.file.allow always")
    worktree = repo.json("enter w")["worktree"]
    facts = {
        "root": os.path.relpath(worktree["path"], repo.path),
        "branchPrefix": worktree["branch"],
        "portBase": worktree["port"] // 1000 * 1000,  # a block that is in use is passed over
        "submodules": (repo.folder() / "lib/lib.txt").exists(),
        "poolSize": repo.json("pool")["size"],
        "onFailure": repo.agent("touch new; false", "--name failed", status=1)["outcome"],
    }
    (entry,) = repo.json("trash")["entries"]
    facts["trashDays"] = (
        datetime.fromisoformat(entry["expires"]) - datetime.fromisoformat(entry["removed"])
    ).days

    with open(repo.folder() / "large", "wb") as large:
        large.truncate(100 * 2**20 + 1)
    facts["maxFileSize, with a byte over 100m"] = repo.error("commit w -m large")["code"]

    repo.sh("git config --global --unset agentwt.gcInterval")
    stamp = repo.state / "last-gc"
    for minutes in (9, 11):
        last = f"{int(time.time()) - 60 * minutes}\n"
        stamp.write_text(last)
        repo.wt("gc --auto")
        facts[f"gcInterval, due after {minutes} minutes"] = stamp.read_text() != last
    check("defaults", facts)


def test_values_of_unset_settings():
    unset = config.Config([])
    check("settings", {key: repr(getattr(unset, name)) for key, name in config.settings().items()})


def test_every_setting_is_still_known(repo):
    for setting in [*SETTINGS.split(), "unheardof=1"]:
        repo.git("config", *f"agentwt.{setting}".split("=", 1))
    npm = executable(repo.home / "bin/npm", "true")  # doctor looks for it, because of `deps`
    env = {"PATH": f"{npm.parent}:{os.environ['PATH']}"}
    problems = repo.json("doctor", status=1, env=env)["problems"]
    (complaint,) = [each["message"] for each in problems if each["area"] == "settings"]
    assert "unheardof" in complaint


MCP_CALLS = [
    ("enter_worktree", {"name": "w"}),
    ("run_agent", {"name": "r", "command": "echo mine >a.txt", "group": "g", "test": "true"}),
    ("wait_worktrees", {"names": ["r"]}),
    ("list_worktrees", {}),
    ("diff_worktree", {"name": "r"}),
    ("compare_worktrees", {"group": "g"}),
    ("snapshot_worktree", {"name": "r", "label": "mine"}),
    ("timeline_worktree", {"name": "r"}),
    ("rewind_worktree", {"name": "r", "when": 0, "dry_run": True}),
    ("exit_worktree", {"name": "r", "action": "remove"}),
    ("merge_worktree", {"name": "r"}),
    ("list_operations", {}),
    ("undo", {}),
    ("exit_worktree", {"name": "r", "action": "remove", "discard_changes": True}),
    ("restore_worktree", {"name": "r", "new_name": "again"}),
    ("exit_worktree", {"name": "w", "action": "keep"}),
    ("start_tasks", {"tasks": {"t": "touch t", "u": "touch u"}, "agent": "own", "group": "b"}),
    ("wait_worktrees", {"names": ["t", "u"], "wait_seconds": PATIENCE}),
    ("stop_worktrees", {"names": ["t"]}),
    ("cross_test_worktrees", {"group": "b", "test": "true"}),
    ("land_worktrees", {"names": ["t"], "test": "true"}),
    ("sync_worktree", {"name": "u"}),
]


def test_mcp_tools(real):
    real.git("config", "agentwt.own.command", "sh")

    async def talk():
        server = StdioServerParameters(
            command="git", args=["agentwt", "mcp"], cwd=real.path, env=dict(os.environ)
        )
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(*call) for call in MCP_CALLS]

    tools, replies = anyio.run(talk)
    facts = {}
    for tool in tools:
        for path, schema in schemas_in(tool.input_schema, f"{tool.name} input"):
            facts |= input_facts(path, schema)
        for path, schema in schemas_in(tool.output_schema, f"{tool.name} output"):
            facts |= output_facts(path, schema)
        for hint, value in tool.annotations.model_dump(exclude_none=True).items():
            facts[f"{tool.name} {hint}"] = value
    for (name, arguments), reply in zip(MCP_CALLS, replies, strict=True):
        title = f"{name}({', '.join(arguments)}) {arguments.get('action', '')}".strip()
        facts[f"{title}: is an error"] = reply.is_error
        facts |= shape_of(reply.structured_content, title)
    check("mcp", facts)


def schemas_in(schema, path, definitions=None):
    """A schema and all those inside it. Each is flat: references are followed, and alternatives merged."""
    definitions = definitions or schema.get("$defs", {})
    flat = flatten(schema, definitions)
    yield path, flat
    for name, each in flat.get("properties", {}).items():
        yield from schemas_in(each, f"{path}.{name}", definitions)
    if "items" in flat:
        yield from schemas_in(flat["items"], f"{path}[]", definitions)


def flatten(schema, definitions):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    types = schema.get("type", [])
    flat = schema | {"type": {types} if isinstance(types, str) else set(types)}
    for alternative in schema.get("anyOf", []):
        other = flatten(alternative, definitions)
        flat = other | flat | {"type": flat["type"] | other["type"]}
    return flat


def input_facts(path, schema):
    facts = {path: sorted(schema["type"])}
    if "properties" in schema:
        facts[f"{path} requires"] = sorted(schema.get("required", []))
    if "enum" in schema:
        facts[f"{path} choices"] = sorted(schema["enum"])
    if "default" in schema:
        facts[f"{path} default"] = json.dumps(schema["default"])
    for bound in {"minimum", "exclusiveMinimum"} & schema.keys():
        facts[f"{path} {bound}"] = schema[bound]
    return facts


def output_facts(path, schema):
    """The types are one value, not a list that may grow: a client is not ready for another."""
    facts = {path: " or ".join(sorted(schema["type"]))}
    if "required" in schema:
        facts[f"{path} always has"] = sorted(schema["required"])
    if "enum" in schema:
        facts[f"{path} choices"] = sorted(schema["enum"])
    return facts


def test_python_signatures():
    facts = {"__all__": sorted(git_agent_wt.__all__)}
    for name in git_agent_wt.__all__:
        exported = getattr(git_agent_wt, name)
        if dataclasses.is_dataclass(exported):
            facts[f"{name} fields"] = sorted(field.name for field in dataclasses.fields(exported))
        elif hasattr(exported, "_fields"):
            facts[f"{name} fields"] = sorted(exported._fields)
        if inspect.isclass(exported):
            facts[f"{name} is a"] = [base.__name__ for base in exported.__mro__]

    repository = git_agent_wt.Repository
    facts |= signature_facts("Repository", repository)
    for name, method in inspect.getmembers(repository, inspect.isroutine):
        if not name.startswith("_"):
            facts |= signature_facts(f"Repository.{name}", method)
    check("python signatures", facts)


def signature_facts(name, function):
    parameters = inspect.signature(function).parameters.values()
    named = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    facts = {f"{name} requires": [each.name for each in named if each.default is each.empty]}
    for position, each in enumerate(parameters):
        kind = each.kind.description
        facts[f"{name}({each.name})"] = (
            kind if each.kind == each.KEYWORD_ONLY else f"{kind} at {position}"
        )
        if each.default is not each.empty:
            facts[f"{name}({each.name}) default"] = repr(each.default)
    return facts


def test_python_attributes(real):
    repository = git_agent_wt.Repository.open(real.path)
    with repository.worktree("w") as workspace:
        (workspace.path / "a.txt").write_text("mine\n")
    real.sh("commit a.txt theirs")
    with pytest.raises(git_agent_wt.RefusedError) as refused:
        repository.exit("w", remove=True)
    with pytest.raises(git_agent_wt.ConflictError) as conflict:
        repository.merge("w")
    with pytest.raises(git_agent_wt.AgentwtError) as absent:
        repository.restore("nobody")

    objects = {
        "Repository": repository,
        "Workspace": workspace,
        "RunResult": workspace.result,
        "Worktree": workspace.result.worktree,
        "Changes": workspace.result.worktree.changes,
        "Finding": refused.value.findings[0],
        "RefusedError": refused.value,
        "ConflictError": conflict.value,
        "AgentwtError": absent.value,
        "SnapshotResult": repository.snapshot("w"),
        "Snapshot": repository.timeline("w")[-1],
        "Attempt": repository.compare("w")[0],
        "RewindResult": repository.rewind("w", 0),
        "Operation": repository.operations()[0],
        "UndoResult": repository.undo("w"),
        "ExitResult": repository.exit("w"),
    }
    facts = {}
    for name, each in objects.items():
        not_offered = [*dir(Exception), "advice", "culprit", "sentence", "setting"]
        facts[name] = [
            attribute
            for attribute in dir(each)
            if attribute[0] != "_" and attribute not in not_offered
        ]
    check("python attributes", facts)
