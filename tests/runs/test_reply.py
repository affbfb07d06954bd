"""Work lands unattended only if its agent has called it finished, and `list` says why the rest stays."""

import pytest

from git_agent_wt import Repository
from git_agent_wt.runs import listener, reply
from git_agent_wt.wording import last_question
from tests.clients.replay import (
    API_ERRORS,
    FINISHED,
    SUCCESSES,
    answering,
    background,
    printing,
    stand_in,
)
from tests.scratch import executable, started_here

each_client = pytest.mark.parametrize("client", list(SUCCESSES))
UNSAID = "its agent did not say that it had finished"
GIVING_UP = "<needs-you>This should not be merged.</needs-you>"


@pytest.fixture(autouse=True)
def path(repo, monkeypatch):
    monkeypatch.setenv("PATH", stand_in(repo, "claude")["PATH"])
    repo.git("config", "agentwt.test", "test ! -e bad")


def row(repo, name="w"):
    seen = repo.json(f"status {name}")["worktree"]
    return seen["attention"], seen["why"]


def result(text):
    return answering("claude", text)[-1]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (f"Done. Would you like me to add more?{FINISHED}", None),
        (f"I wrote about `<needs-you>`.{FINISHED}", None),
        ("```\n<commit-message>\nFix it\n</commit-message>\n```", None),
        (
            f"So far. <needs-you>Is a month\nfour weeks?</needs-you>{FINISHED}",
            "its agent asks: Is a month four weeks?",
        ),
        (f"{FINISHED}\n<needs-you>I had to stop", "its agent needs you: I had to stop"),
        ("Which one?\n<needs-you></needs-you>", "its agent asks: Which one?"),
        (
            "Done.\n\nWould you like me to go on?\n\nJust say so.",
            "its agent asks: Would you like me to go on?",
        ),
        ("I will now look at the parser.", f"{UNSAID}: I will now look at the parser."),
        (
            "I would end with <commit-message>…</commit-message>",
            f"{UNSAID}: I would end with <commit-message>…</commit-message>",
        ),
        ("<commit-message>\nCut off", f"{UNSAID}: Cut off"),
        ("<done/>", f"{UNSAID}: <done/>"),
        ("", UNSAID),
    ],
)
def test_how_a_reply_is_read(text, why):
    assert reply.why_unfinished(reply.parse(text), was_asked=True) == why


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("Keep A or B? Or neither? Tell me.\nThanks!", "Keep A or B? Or neither?"),
        ("- **Drop PyPy?**\nI wait.", "Drop PyPy?"),
        ("I used a ? b : c and x?.y\nand http://h/?q=1\nBye", "Bye"),
        ("I did a lot. " * 100 + "And now?", "I did a lot. " * 14 + "And now?"),
        ("要删除吗？请告诉我。", "要删除吗？"),
    ],
)
def test_the_question_in_an_answer(answer, shown):
    assert last_question(answer) == shown


@each_client
@pytest.mark.parametrize("text", [f"{GIVING_UP}{FINISHED}", "This should not be merged."])
def test_unfinished_work_lands_only_by_name(repo, client, text):
    stand_in(repo, client, answering(client, text))
    (landing,) = repo.json(f"ask --name w --agent {client} --land --fix go", status=4)["landings"]
    attention, why = row(repo)
    assert attention == "waiting" and why.endswith(": This should not be merged.")
    assert (landing["outcome"], landing["why"]) == ("skipped", why)
    (landing,) = repo.json("land --all")["landings"]
    assert (landing["outcome"], landing["why"]) == ("skipped", why)
    repo.wt("land w")
    assert (repo.path / "made").exists()


def test_it_waits_through_other_commands_until_its_agent_has_finished(repo):
    stand_in(repo, "claude", answering("claude", "Shall I go on?"))
    said = repo.wt("ask --name w go").err
    assert "it waits: its agent asks: Shall I go on?" in said and "land it" not in said
    repo.each("compare w", "run --name w --resume -- true", "rm w -f", "restore w", "rename w v")
    repo.wt("run --name child --base v -- touch more")
    assert row(repo, "v") == ("waiting", "its agent asks: Shall I go on?")
    assert "ask --name v PROMPT" in repo.wt("list").err
    repo.wt("land --all", status=4)
    assert repo.git("log", "--format=%s") == "first"
    stand_in(repo, "claude")
    repo.wt("ask --name v --land Yes")
    assert (repo.path / "made").exists()


def test_a_denial_shows_and_holds_nothing_back(repo):
    repo.wt("ask --name w go")
    denial = "its agent was denied Bash: make test; commands need ask --access full"
    assert row(repo) == ("ready", denial)
    assert repo.json("land --all")["landings"][0]["outcome"] == "landed"


@pytest.mark.parametrize("options", ["--fix", "--test 'test ! -e bad'", "--land --fix"])
def test_unfinished_work_that_fails_is_neither_repaired_nor_trashed(repo, options):
    stand_in(repo, "claude", answering("claude", GIVING_UP), "echo turn >>bad")
    repo.wt(f"ask --name w {options} go", status=4)
    assert (repo.folder() / "bad").read_text() == "turn\n"
    assert row(repo) == ("waiting", "its agent needs you: This should not be merged.")


def repairing(repo, ending):
    """Its task conflicts with main. Its repair resolves that, and ends as told."""
    stand_in(repo, "claude", script="echo agent >a.txt")
    repo.wt("ask --name w go")
    repo.sh("commit a.txt user")
    stand_in(repo, "claude", ending, "echo both >a.txt")


@pytest.mark.parametrize("text", ["<done/>", FINISHED])
def test_a_repair_that_is_called_done_lands(repo, text):
    repairing(repo, answering("claude", text))
    repo.wt("land w --fix")
    assert (repo.path / "a.txt").read_text() == "both\n"
    prompt = (repo.home / "prompt").read_text()
    assert "<done/>" in prompt and "<needs-you>" in prompt and "\ntest ! -e bad\n" in prompt


@pytest.mark.parametrize("text", [f"{GIVING_UP}<done/>", "This should not be merged."])
def test_a_repair_that_is_not_called_done_is_taken_back_and_waits(repo, text):
    repairing(repo, answering("claude", text))
    (landing,) = repo.json("land w --fix", status=4)["landings"]
    assert landing["fix_rounds"] == 1 and landing["why"].endswith("This should not be merged.")
    assert (repo.folder() / "a.txt").read_text() == "agent\n"
    attention, why = row(repo)
    assert attention == "waiting" and why.endswith("This should not be merged.")


def test_a_repair_that_is_cut_short_leaves_the_work_finished(repo):
    repairing(repo, API_ERRORS["claude"][0])
    assert "out of order" in repo.json("land w --fix", status=4)["landings"][0]["why"]
    stand_in(repo, "claude", script="echo both >a.txt")
    assert repo.json("land --all --fix")["landings"][0]["outcome"] == "landed"


def test_a_repair_of_a_failed_test_may_give_up(repo):
    script = f"""
    if grep -q 'Make it pass'; then rm bad; {printing(result(GIVING_UP))}
    else touch made bad; {printing(result(FINISHED))}; fi
    """
    executable(repo.home / "bin/claude", script)
    repo.wt("ask --name w --land --fix go", status=4)
    assert row(repo)[0] == "waiting" and not (repo.path / "made").exists()


@pytest.mark.parametrize("agent", ["own go", "claude '/review now'"])
@pytest.mark.parametrize(("text", "status"), [("Shall I go on?", 0), (GIVING_UP, 4)])
def test_an_agent_that_is_not_asked_has_finished_unless_it_says_otherwise(
    repo, agent, text, status
):
    script = f"cat >~/prompt; touch made; seq 300000; echo '{text}'"
    repo.git("config", "agentwt.own.command", str(executable(repo.home / "own", script)))
    stand_in(repo, "claude", answering("claude", text))
    repo.wt(f"ask --land --agent {agent}", status=status)
    assert (repo.path / "made").exists() == (status == 0)
    assert "<needs-you>" not in (repo.home / "prompt").read_text()


@pytest.mark.parametrize(
    ("text", "options", "status", "is_listed"),
    [
        ("<needs-you>Which one?</needs-you>", "", 0, True),
        ("Which one?", "", 0, False),
        ("Which one?", "--land", 4, True),
        (FINISHED, "--land", 0, False),
    ],
)
def test_a_turn_that_changes_nothing(repo, text, options, status, is_listed):
    stand_in(repo, "claude", answering("claude", text), ":")
    repo.wt(f"ask --name w {options} go", status=status)
    assert repo.wt("list").out.count("Which one?") == is_listed


@pytest.mark.parametrize("script", ["touch half", ":"])
@pytest.mark.parametrize(
    ("error", "shown"),
    [("API Error: Request rejected (429)", "(429)"), ("Failed to authenticate", "not logged in")],
)
def test_list_says_what_cut_a_turn_short(repo, script, error, shown):
    stand_in(repo, "claude", [{**result(error), "is_error": True}], script, status=1)
    repo.each("ask --name w --detach go", "wait w")
    (line,) = [each for each in repo.wt("list").out.splitlines() if each.startswith("w ")]
    assert line.split()[1] == "failed" and shown in line


def test_a_loop_that_gemini_cli_has_stopped_is_no_success(repo):
    *events, last = answering("gemini", FINISHED)
    loop = {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"}
    stand_in(repo, "gemini", [*events, loop, last])
    repo.wt("ask --name w --agent gemini --land go", status=1)
    repo.wt("compare w")
    assert row(repo) == ("failed", "gemini was cut short: Loop detected, stopping execution")
    stand_in(repo, "gemini", [*events, {**loop, "message": "Agent execution blocked"}, last])
    repo.wt("ask --name w --land more")


@pytest.fixture
def impatient(monkeypatch):
    """For calls from Python: no client gets any time to exit after the result that ends its turn."""
    monkeypatch.setattr(listener, "_SECONDS_TO_EXIT", 0)
    monkeypatch.setattr(listener, "_SECONDS_WITH_COMMANDS_OPEN", 0)


@pytest.mark.usefixtures("impatient")
def test_a_result_without_a_tag_waits_for_the_background_commands(repo):
    events = [background("make"), result("I will go on when the build ends.")]
    script = (
        f"sleep .5; {printing(background())}; sleep .5; touch second; {printing(result(FINISHED))}"
    )
    stand_in(repo, "claude", events, script)
    ran = Repository.open(repo.path).run(prompt="go", name="w")
    assert ran.worktree.attention == "ready" and (repo.folder() / "second").exists()


def test_a_result_with_a_tag_ends_the_turn_though_a_server_runs(repo):
    stand_in(
        repo,
        "claude",
        [background("serve")],
        f"touch made; {printing(result(FINISHED))}; sleep 600",
    )
    repo.wt("ask --land go")
    assert (repo.path / "made").exists()
    assert not [line for line in started_here().values() if b"sleep 600" in line]


def test_a_client_that_goes_silent_is_cut_short(repo, monkeypatch):
    monkeypatch.setattr(listener, "_LONGEST_SILENCE", 0.6)
    stand_in(repo, "claude", [background("serve"), result("Shall I?")], "sleep 600")
    repo.git("config", "agentwt.own.command", "sh -c 'sleep 1; touch made'")
    project = Repository.open(repo.path)
    ran = project.run(prompt="go", name="w", keep=True)
    assert (ran.exit_code, ran.worktree.attention) == (1, "failed")
    assert ran.worktree.why == "claude was cut short: it reported nothing for 0.01 minutes"
    assert project.run(prompt="go", agent="own").worktree.attention == "ready"


def test_a_line_that_spans_many_reads(repo):
    stand_in(
        repo, "claude", [{"type": "user", "text": "x" * (5 << 20)}, result(f"Long.{FINISHED}")]
    )
    assert repo.wt("ask --land go").out == "Long.\n"
