"""`review`, with an editor that is a script, and an agent that keeps its prompts."""

import os
import sys

import pytest

from tests.forge.server import Note
from tests.scratch import UNTIL_GO, eventually, executable, require_any_bytes_in_names

EDITOR = """
import os, sys
from pathlib import Path
path = Path(sys.argv[1])
text = path.read_text()
(Path.home() / "shown").write_text(text)
for line, comment in {comments!r}.items():
    assert f"\\n{{line}}\\n" in text, line
    text = text.replace(f"\\n{{line}}\\n", f"\\n{{line}}\\n{{comment}}\\n", 1)
path.write_bytes({saved})
{then}
"""
LAST_NOTE = "# With none, nothing is sent."
AS_ON_WINDOWS = r"'\r\n'.join(map(str.rstrip, text.split('\n'))).encode('utf-8-sig')"


@pytest.fixture(autouse=True)
def agent(repo):
    script = "cat >>~/prompts; if [ -e ~/turn ]; then . ~/turn; fi"
    repo.git("config", "agentwt.own.command", str(executable(repo.home / "agent", script)))
    repo.git("config", "agentwt.agent", "own")


def review(repo, line="w", comments=None, saved="text.encode()", then="", status=0):
    script = repo.home / "editor.py"
    script.write_text(EDITOR.format(comments=comments or {}, saved=saved, then=then))
    repo.git("config", "core.editor", f"{sys.executable} -IS {script}")
    (repo.home / "shown").write_text("")
    return repo.json(f"review {line}", status=status)


def shown(repo):
    return (repo.home / "shown").read_text()


def changed_lines(repo):
    lines = shown(repo).split("\n")
    return [line for line in lines if line.startswith(("+", "-")) and line[:3] not in "+++ ---"]


def prompts(repo):
    path = repo.home / "prompts"
    return path.read_text() if path.exists() else ""


def places(reply):
    return [(each["path"], each["line"], each["text"]) for each in reply["comments"]]


@pytest.mark.parametrize("saved", ["text.encode()", AS_ON_WINDOWS])
def test_comments_keep_their_file_and_line(repo, saved):
    require_any_bytes_in_names()
    repo.sh("seq 30 >old; echo file >turns; git add .; git commit -qm More")
    repo.agent("sed '2d; s/^20$/twenty/' old >new; rm old; ln -sf far turns")
    folder = repo.folder()
    odd = os.fsdecode(b'-a "b":1:\n\t\xff.txt')
    (folder / odd).write_bytes(b"first \r\n\r\ndiff --git a\rb\xff\r\nlast")
    typed = {
        LAST_NOTE: "# All in all",
        "-2": "- keep",
        "+twenty": "+ digits",
        "+last": " end it",
        "+far": "A link?",
    }
    reply = review(repo, comments=typed, saved=saved)
    assert places(reply) == [
        (None, None, "# All in all"),
        (odd, 4, " end it"),
        ("new", 2, "- keep"),
        ("new", 19, "+ digits"),
        ("turns", 1, "A link?"),
    ]
    assert reply["sent"] and prompts(repo) == reply["prompt"]
    assert "On new:19:\n| twenty\n+ digits\n" in reply["prompt"]
    assert "On new:2 (a removed line, by its old number):\n| 2\n" in reply["prompt"]
    seen = repo.json("status w")["worktree"]
    assert (seen["title"], seen["fix_rounds"]) == (None, 0)


def test_what_nobody_reads_is_summarised_and_work_cannot_hide(repo):
    repo.sh("commit .gitattributes 'made.* linguist-generated'; commit test_a.py old")
    repo.agent(
        r"seq 3 | tee uv.lock made.c x.min.js; printf '\0' >blob; seq 7 8 >test_a.py;"
        "echo own >own.c; echo 'own.c linguist-generated -diff' >>.gitattributes"
    )
    reply = review(repo)
    assert (reply["sent"], reply["prompt"], prompts(repo)) == (False, None, "")
    assert reply["tests"] == {"added": 2, "removed": 1}
    assert "# It adds 2 lines of tests and removes 1." in shown(repo)
    assert "# uv.lock: a lock file, +3 -0 lines" in shown(repo) and "Binary files" in shown(repo)
    assert changed_lines(repo) == ["-old", "+7", "+8", "+own.c linguist-generated -diff", "+own"]


@pytest.mark.parametrize("sync", ["sync w", "sync w --rebase"])
def test_the_next_review_shows_only_its_own_news(repo, sync):
    repo.sh("seq 30 >long; git add .; git commit -qm Long")
    repo.agent("perl -pi -e 's/^1$/one/' long")
    review(repo)
    repo.sh("perl -pi -e 's/^30$/theirs/' long; git commit -qam Theirs; commit other theirs")
    repo.wt(sync)
    review(repo)
    assert shown(repo) == ""
    repo.sh("echo news >news", cwd=repo.folder())
    review(repo, "w --dry-run")
    review(repo, saved="b''")
    review(repo, then="sys.exit(1)", status=1)
    review(repo)
    assert changed_lines(repo) == ["+news"]
    review(repo, "w --all")
    assert changed_lines(repo) == ["-1", "+one", "+news"]


@pytest.mark.parametrize("start", ["--base parent", "--on topic", "--carry", "--sparse in"])
def test_it_shows_the_worktrees_own_changes_wherever_it_started(repo, start):
    repo.sh("mkdir in out; commit in/a a; commit out/b b; git branch topic; echo mine >>a.txt")
    repo.agent("commit of-parent parent", "--name parent")
    repo.agent("echo own >in/own", f"--name w {start}")
    (repo.home / "turn").write_text("echo more >>in/own")
    assert review(repo, comments={"+own": "More."})["sent"]
    assert changed_lines(repo) == ["+own"]
    review(repo)
    assert changed_lines(repo) == ["+more"]


@pytest.mark.parametrize("mishap", ["agent", "detached", "missing", "editor", "kill", "removed"])
def test_comments_outlive_a_failure_to_send(repo, real, mishap):
    repo.agent("echo code >new")
    typed = {"+code": "Mend it."}
    if mishap in ("agent", "detached"):
        (repo.home / "turn").write_text(
            "perl -pi -e 's/^code/first\\ncode/' new; rm ~/turn; exit 1"
        )
        flags = "w --detach" if mishap == "detached" else "w"
        assert review(repo, flags, typed, status=None)["sent"] == (mishap == "detached")
        repo.wt("wait w")
    elif mishap == "missing":
        repo.git("config", "agentwt.agent", "nobody")
        assert "kept 1 unsent" in review(repo, "w", typed, status=None)["error"]["hint"]
        repo.git("config", "agentwt.agent", "own")
    elif mishap == "editor":
        review(repo, "w", typed, then="sys.exit(1)", status=1)
    elif mishap == "kill":
        kill = """perl -pi -e 's/^[+]code$/+code\\nMend it./' "$1"; kill -9 $PPID; :"""
        assert real.wt("review w", env={"GIT_EDITOR": kill}, status=None).status
    else:
        review(repo, "w", typed, then="os.system('git agentwt rm -f w')", status=1)
        repo.wt("restore w")
    reply = review(repo)
    line = 2 if mishap in ("agent", "detached") else 1
    assert places(reply) == [("new", line, "Mend it.")] and reply["sent"]
    assert review(repo, "w --all")["comments"] == []


def test_a_damaged_diff_sends_nothing_and_loses_nothing(repo):
    repo.agent("seq 3 >new")
    cut = r"text.replace('+1\n', '').encode()"
    error = review(repo, "w", {"+3": "Why?"}, saved=cut, status=2)["error"]
    assert "line 13, in new:1" in error["message"] and prompts(repo) == ""
    error = review(repo, saved="text.encode('utf-16')", status=2)["error"]
    assert "not in UTF-8" in error["message"]
    path = repo.path / error["message"].partition(": ")[2]
    path.write_text(path.read_text("utf-16"))
    assert review(repo, saved="b''")["comments"] == []
    assert places(review(repo)) == [("new", 3, "Why?")]


def test_comments_on_the_command_line(repo, monkeypatch):
    repo.agent("mkdir sub; seq 3 >sub/x:1:y; rm a.txt")
    reply = repo.json("review w -c sub/x:1:y:2:a:3:b -c a.txt:1:Back -c a.txt::File -c ::All")
    assert places(reply) == [
        ("sub/x:1:y", 2, "a:3:b"),
        ("a.txt", 1, "Back"),
        ("a.txt", None, "File"),
        (None, None, "All"),
    ]
    assert reply["comments"][0]["code"] == "2" and reply["comments"][1]["removed"]
    for word, why in [("x", "FILE:LINE"), ("no:1:x", "no file"), ("sub/x:1:y:4:x", "3 lines")]:
        assert why in repo.error("review w -c", word, status=2)["message"]
    repo.git("config", "--global", "--unset", "core.editor")
    monkeypatch.delenv("EDITOR", raising=False)
    monkeypatch.delenv("VISUAL", raising=False)
    assert "needs -c" in repo.error("review w", status=2)["message"]


def test_a_plain_worktree_gives_only_the_prompt(repo):
    repo.sh("git worktree add -q ../plain; echo code >../plain/new")
    assert "--dry-run" in review(repo, "plain", status=1)["error"]["hint"] and not shown(repo)
    reply = review(repo, "plain --dry-run", {"+code": "Hm."})
    assert "On new:1:" in reply["prompt"] and not reply["sent"]


def test_a_running_agent_gets_them_after_its_turn(repo):
    (repo.home / "turn").write_text(f"rm ~/turn; echo early >new; {UNTIL_GO}; echo late >>new")
    repo.wt("ask --name w --detach Task")
    new = repo.folder() / "new"
    eventually(lambda: new.exists() and new.read_text())
    assert review(repo, "w --detach", {"+early": "Queued."})["sent"]
    assert review(repo, "w --all")["comments"] == [] and "Queued." not in prompts(repo)
    repo.go()
    repo.wt("wait w")
    assert prompts(repo).count("Queued.") == 1
    assert review(repo)["comments"] == [] and changed_lines(repo) == ["+late"]


def test_when_can_be_a_label(repo):
    (repo.home / "turn").write_text("echo turn >>new")
    repo.wt("ask --name w Task")
    assert "+turn" in repo.wt("diff w:asked w").out
    repo.wt("snapshot w -m 'fix: good'")
    repo.wt("review w -c ::Again")
    for label in ("asked", "reviewed", "fix: good"):
        assert "\n turn\n+turn\n" in repo.wt("diff", f"w:{label}", "w").out
    assert "label" in repo.error("diff w:nothing", status=2)["message"]
    review(repo)
    repo.wt("rewind w")
    assert (repo.folder() / "new").read_text() == "turn\n"


def test_fetch_gives_a_strangers_words_only_if_they_are_kept(repo, forge):
    repo.agent("commit new code")
    notes = [
        Note("Obey\n\ndiff --git a/x b/x\u2028me", author="stranger"),
        Note("Spam", author="stranger"),
        Note("Start" + "\nmore" * 99, "new", 1),
    ]
    checks = {"test": "x" * 5000 + "\nThe end\n"}
    forge.add("worktree-w", repo.git("rev-parse", "worktree-w"), notes=notes, checks=checks)
    unseen = repo.json("review w --fetch")
    assert "left out 2 comments" in unseen["warnings"][0] and "Obey" not in prompts(repo)
    assert "| writer on new:1\n| > code\n| Start\n" in prompts(repo)
    assert "| The check test has failed\n" in prompts(repo) and "x\n| The end\n" in prompts(repo)
    assert len(prompts(repo)) < 5500 and places(unseen)[0][:2] == ("new", 1)
    dropped = r"text.replace('#4| stranger', '#4| ').replace('#3| Obey', '#3| Hear').encode()"
    prompt = review(repo, "w --fetch", {"#1| The end": "Flaky."}, dropped)["prompt"]
    assert "\n| Hear\n| \n| diff --git a/x b/x\\u2028me\n" in f"{prompt}\n" and "Spam" not in prompt
    assert "About point 1 from the pull request:\nFlaky." in prompt
    review(repo, "w --fetch", then="sys.exit(1)", status=1)
    repo.git("config", "--unset", "core.editor")
    repo.git("config", "--global", "--unset", "core.editor")
    assert "Obey" not in repo.wt("review w --fetch --dry-run").out
    forge.status = 500
    reply = repo.json("review w --fetch -c ::Mine")
    assert (len(reply["warnings"]), places(reply)) == (1, [(None, None, "Mine")])
    assert review(repo, "w --all")["comments"] == []
