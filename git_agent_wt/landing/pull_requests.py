"""Opens a pull request through the host's own command, or says where one can be opened."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from typing import NamedTuple
from urllib.parse import quote

from git_agent_wt.changes import own_changes
from git_agent_wt.git import commits
from git_agent_wt.landing import messages
from git_agent_wt.state import git_hooks
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.locks import SPAWNING

_LONGEST_TITLE = 100
_MOST_COMMITS = 50
_ADDRESS = r"https?://\S+"


class PullRequest(NamedTuple):
    """A pull request's address, or if it is not `opened` the address at which to do that."""

    url: str
    opened: bool


class _Text(NamedTuple):
    title: str
    body: str


def open_or_locate(worktree: Worktree, remote: str, head: str, push_output: str) -> PullRequest:
    """Tries to open one for the pushed branch. A command that fails only earns a warning."""
    site = _site_of(worktree.repo.git("remote", "get-url", "--push", "--", remote).text)
    if program := _program_for(site):
        done = _run(worktree, _command(program, worktree, _text(worktree, head)))
        said = os.fsdecode(done.stdout + done.stderr).strip()
        if not done.returncode:
            return PullRequest(next(iter(re.findall(_ADDRESS, said)), site), opened=True)
        worktree.repo.reporter.tell("warning", f"{program} opened no pull request: {said}")
    offered = re.findall(rf"(?m)^remote: +({_ADDRESS})", push_output)
    return PullRequest(offered[0] if offered else _form_at(site, worktree), opened=False)


def _site_of(url: str) -> str:
    """The web address of a remote, without any login. A path on this machine stays as it is."""
    if web := re.fullmatch(r"(https?://)(?:[^/]*@)?(.+?)(?:\.git)?/?", url):
        return web[1] + web[2]
    with_scheme = r"(?:ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+?)(?:\.git)?/?"
    like_scp = r"(?:[^/]*@)?([^/:]+):(?!//)/?(.+?)(?:\.git)?/?"
    if shell := re.fullmatch(with_scheme, url) or re.fullmatch(like_scp, url):
        return f"https://{shell[1]}/{shell[2]}"
    return url


def _host(site: str) -> str:
    return site.split("/")[2] if site.startswith("http") else ""


def _program_for(site: str) -> str | None:
    """The installed command for that host. A company's own may be either kind."""
    programs = ["gh", "glab"]
    if "gitlab" in _host(site):
        programs = ["glab"]
    elif "github" in _host(site):
        programs = ["gh"]
    return next(filter(shutil.which, programs), None)


def _form_at(site: str, worktree: Worktree) -> str:
    branch = quote(os.fsencode(worktree.branch))
    if "gitlab" in _host(site):
        return f"{site}/-/merge_requests/new?merge_request%5Bsource_branch%5D={branch}"
    if "github" in _host(site):
        base = f"{quote(os.fsencode(worktree.target))}..." if worktree.target else ""
        return f"{site}/compare/{base}{branch}?expand=1"
    return site


def _text(worktree: Worktree, head: str) -> _Text:
    """From the agent's message, or else the first prompt, or else the first commit."""
    git = worktree.repo.git
    target = worktree.target_ref or f"refs/heads/{worktree.repo.default_branch}"
    own = own_changes.span(git, worktree, head, git.ids(target).get(target)).commits
    made = [each for each in commits.read(git, own) if len(each.parents) == 1]
    subjects = [each.subject for each in made[:_MOST_COMMITS]]
    message = messages.of_the_whole(worktree, made)
    if not message and worktree.repo.config.message_command and made:
        message = made[0].message
    if message:
        title, _, about = message.partition("\n")
    else:
        title = worktree.record.title or next(iter(subjects), worktree.branch)
        about = _first_prompt(worktree)
    is_said = message and subjects == [title]
    listing = "" if is_said else "\n".join(f"- {subject}" for subject in subjects)
    body = f"{about.strip()}\n\n{listing}".strip()
    return _Text(title[:_LONGEST_TITLE].replace("\0", ""), body.replace("\0", ""))


def _first_prompt(worktree: Worktree) -> str:
    """Once a follow-up, which is private, has taken its place, only its title is known."""
    title = worktree.record.title or ""
    latest = worktree.conversation.prompt.strip() if worktree.conversation else ""
    return latest if latest.partition("\n")[0].strip() == title else title


def _command(program: str, worktree: Worktree, text: _Text) -> list[str]:
    """The command line. Both programs find the pushed branch by its upstream, which also holds in a fork."""
    if program == "gh":
        base = ["--base", worktree.target] if worktree.target else []
        return ["gh", "pr", "create", *base, "--title", text.title, "--body", text.body]
    base = ["--target-branch", worktree.target] if worktree.target else []
    return [
        "glab",
        "mr",
        "create",
        *base,
        "--title",
        text.title,
        "--description",
        text.body,
        "--yes",
    ]


def _run(worktree: Worktree, command: list[str]) -> subprocess.CompletedProcess[bytes]:
    with SPAWNING:
        return subprocess.run(
            command,
            cwd=worktree.folder,
            env=git_hooks.environment(worktree),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
