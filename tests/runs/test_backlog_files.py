"""`ask --tasks`: what it says, what a dry run shows, and what becomes of an agent's ticks."""

import re

import pytest

from git_agent_wt import PlannedTask, Repository
from tests.clients.replay import SUCCESSES, stand_in
from tests.scratch import PROJECT, executable, picture

TODO = "- [ ] alpha\n- [ ] beta\n- [x] gamma\n"
TICK = 'sed -i.old "s/\\[ \\] $AGENTWT_NAME/[x] $AGENTWT_NAME/" TODO.md; rm TODO.md.old'
WORK = 'touch "$AGENTWT_NAME"'


@pytest.fixture(autouse=True)
def backlog(repo):
    (repo.path / "TODO.md").write_text(TODO)
    repo.sh("git add TODO.md; git commit -qm Plan; git config agentwt.agent own")
    repo.git("config", "agentwt.own.command", str(repo.home / "agent"))
    agent_does(repo, WORK)


def agent_does(repo, script):
    executable(repo.home / "agent", script)


def only_alpha(repo, script, flags=""):
    repo.sh("commit TODO.md '- [ ] alpha'")
    agent_does(repo, script)
    return repo.wt(f"ask --tasks TODO.md {flags}")


def todo_of(repo, name="alpha"):
    return (repo.folder(name) / "TODO.md").read_text()


def test_the_example_in_the_docs(repo):
    page = (PROJECT / "docs/backlogs.md").read_text()
    text, session = re.findall(r"(?s)```(?:markdown|console)\n(.*?)```", page)
    (repo.path / "TODO.md").write_text(text)
    repo.git("config", "agentwt.agent", "claude")
    reply = repo.wt("ask --tasks TODO.md --dry-run", env=stand_in(repo, "claude"))
    assert reply.err + reply.out == session.partition("\n")[2]


def test_it_says_what_it_took_and_left_and_what_stays_behind(repo):
    agent_does(repo, 'cat >"$HOME/$AGENTWT_NAME"')
    (repo.path / "TODO.md").write_text(f"\ufeff{TODO}- a note\n- another\n")
    assert repo.wt("ask --tasks TODO.md -j 1").err.splitlines()[:2] == [
        "2 tasks from TODO.md, 1 at a time with own; 1 item is done already, 2 are notes",
        "1 uncommitted change stayed behind (--carry takes them along)",
    ]
    assert (repo.home / "beta").read_text().startswith("beta\n\nThat task is an item of TODO.md.")


def test_a_dry_run_writes_nothing(repo):
    repo.wt("ask --name old --carry Shall")
    (repo.path / "private").write_text("private")
    repo.settle()
    before = picture(repo.path / ".git/objects"), repo.traces()
    reply = repo.json("ask --tasks TODO.md --task old=Yes --carry --dry-run")
    assert [each["name"] for each in reply["tasks"]] == ["old", "alpha", "beta"]
    assert reply["left_out"] == [{"text": "gamma", "why": "done"}]
    assert (picture(repo.path / ".git/objects"), repo.traces()) == before


def test_a_dry_run_of_an_answer_carries_nothing(repo):
    agent_does(repo, "echo Which?")
    repo.wt("ask --name asks --carry Shall")
    (repo.path / "private").write_text("private")
    repo.wt("ask --name asks --dry-run Yes")
    repo.sh("! git cat-file -e $(git hash-object private)")


def test_a_dry_run_of_prompts(repo):
    reply = repo.json("ask --dry-run -n 2", "Add a cache")
    assert reply["tasks"] == [{"name": f"add-a-cache-{n}", "prompt": "Add a cache"} for n in (1, 2)]
    prompts = ["Write unit tests for dates", "Write unit tests for times"]
    assert Repository(repo.path).start(prompts, dry_run=True) == [
        PlannedTask("write-unit-tests", prompts[0]),
        PlannedTask("write-unit-tests-times", prompts[1]),
    ]
    assert "needs a test" in repo.error("ask --dry-run --land x", status=125)["message"]
    assert repo.traces() == []


def test_a_dry_run_shows_no_control_characters(repo):
    shown = repo.wt("ask --dry-run --tasks -", input="# \x1b[1m\n- [ ] a\x1b[2J\n- [x] \x07").out
    assert "a\\x1b[2J" in shown and shown.replace("\n", "").isprintable()


def test_a_clients_own_command_gets_no_arguments(repo):
    line = "ask --dry-run --agent claude --tasks -"
    reply = repo.json(line, input="# Later\n- /review", env=stand_in(repo, "claude"))
    assert reply["tasks"][0]["prompt"] == "/review"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- [x] a\n", "stdin has no open task; 1 item is done already"),
        ("- a\n" * 257, "a backlog has at most 256 tasks, and stdin has more"),
    ],
    ids=["none", "too many"],
)
def test_a_file_that_is_refused(repo, text, message):
    assert repo.error("ask --tasks -", input=text, status=125)["message"] == message


@pytest.mark.parametrize(
    "script",
    [
        f"{WORK}; {TICK}",
        f"{WORK}; {TICK}; git add -A",
        f"{WORK}; {TICK}; git add -A; git commit -qm Work",
        f"{TICK}; git commit -qam Tick; {WORK}; git add -A; git commit -qm Work",
    ],
    ids=["uncommitted", "staged", "committed", "in a commit of its own"],
)
def test_a_tick_is_no_part_of_the_work(repo, script):
    agent_does(repo, script)
    start = repo.git("rev-parse", "HEAD")
    repo.wt("ask --tasks TODO.md")
    for name in ("alpha", "beta"):
        assert repo.sh("git status --porcelain TODO.md", cwd=repo.folder(name)) == ""
    repo.wt("land alpha beta --no-test --rebase")
    landed = repo.git("log", "--format=", "--name-only", f"{start}..").split()
    assert sorted(landed) == ["alpha", "beta"]
    assert repo.git("rev-list", "--count", f"{start}..") == "2"


def test_other_edits_stay_and_a_follow_ups_tick_goes_though_the_worktree_is_new(repo):
    only_alpha(repo, "echo Which?")
    agent_does(repo, f"{TICK}; echo '- [ ] delta' >>TODO.md")
    repo.wt("ask --name alpha That")
    assert todo_of(repo) == "- [ ] alpha\n- [ ] delta\n"


def test_a_task_that_only_ticks_has_made_nothing(repo):
    only_alpha(repo, f"{TICK}; git commit -qam Tick")
    assert repo.states() == {}


def test_the_agents_commit_message_still_describes_its_commit(repo):
    repo.sh("commit TODO.md '- [ ] alpha'")
    result = {"type": "result", "result": "<commit-message>\nAdd alpha\n</commit-message>"}
    script = f"{WORK}; {TICK}; git add -A; git commit -qm wip"
    events = [*SUCCESSES["claude"][:-1], SUCCESSES["claude"][-1] | result]
    repo.wt("ask --agent claude --tasks TODO.md", env=stand_in(repo, "claude", events, script))
    repo.wt("merge alpha --squash")
    assert repo.git("log", "-1", "--format=%s") == "Add alpha"


def test_a_repairs_tick_goes(repo):
    script = f"if [ -e alpha ]; then touch mended; {TICK}; fi; {WORK}"
    repo.git("config", "agentwt.test", "test ! -e alpha || test -e mended")
    only_alpha(repo, script, "--land --fix")
    assert repo.sh("ls mended; cat TODO.md") == "mended\n- [ ] alpha"


def test_the_users_own_tick_stays_when_the_agent_merges_it_in(repo):
    only_alpha(repo, WORK)
    repo.sh("commit TODO.md '- [x] alpha'")
    agent_does(repo, "git merge -q main")
    repo.wt("ask --name alpha Merge")
    assert todo_of(repo) == "- [x] alpha\n"


def test_a_commit_that_another_branch_has_is_not_made_again(repo):
    only_alpha(repo, f"{WORK}; {TICK}; git commit -qam Tick; git branch other")
    assert repo.git("rev-parse", "other") == repo.git("rev-parse", "worktree-alpha")
    assert todo_of(repo) == "- [ ] alpha\n"


def test_a_link_in_place_of_the_file_is_left_alone(repo):
    only_alpha(repo, "echo '- [x] alpha' >~/mine; ln -sf ~/mine TODO.md")
    assert (repo.folder("alpha") / "TODO.md").is_symlink()
    assert (repo.home / "mine").read_text() == "- [x] alpha\n"
