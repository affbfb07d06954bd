import json
import re

import pytest

from tests import shell_agent
from tests.forge.server import COMPANY, FORK, PROJECT
from tests.scratch import PROJECT as CHECKOUT
from tests.scratch import REMOTE

only_gh = pytest.mark.parametrize("forge", ["gh"], indirect=True)


def test_a_second_push_gives_the_same_address(repo, forge):
    repo.enter("w", "touch new")
    first = repo.json("push w --pr -m", "--Add $(it)\n\n/merge")
    (request,) = forge.requests
    body = {"gh": "/merge", "glab": "\\/merge"}[forge.program]
    assert (request.base, request.title, request.body) == ("main", "--Add $(it)", body)
    assert repo.json("status w")["worktree"]["pull_request"]["url"] == first["url"]
    repo.sh("commit more two", cwd=repo.folder())
    second = repo.json("push w --pr")
    assert (second["url"], second["opened"], second["warnings"]) == (first["url"], True, [])


@pytest.mark.parametrize("forge", ["glab"], indirect=True)
def test_a_carriage_return_hides_no_command_to_gitlab(repo, forge):
    repo.enter("w", "touch new")
    repo.wt("push w --pr -m", "Add it\n\nWhy.\n\r/merge")
    assert [each.body for each in forge.requests] == ["Why.\n\\/merge"]


DEVELOP = "git switch -qc develop; commit d d; git push -q origin develop; git switch -q main; "
LOW = "git agentwt enter low; (cd .agentwt/low; commit low low); "
STARTS = {
    "another local name": ("git switch -qc mine --track origin/main", "", "main", False),
    "a remote's branch": (
        DEVELOP + "git branch -D develop",
        "--base origin/develop",
        "develop",
        False,
    ),
    "the setting": (DEVELOP + "git config agentwt.base develop", "", "develop", False),
    "a commit": (DEVELOP + "true", "--base develop~0", "main", True),
    "a pushed parent": (LOW + "git agentwt push low", "--base low", "worktree-low", False),
    "an unpushed parent": (LOW + "true", "--base low", "main", True),
}


@only_gh
@pytest.mark.parametrize(("script", "flags", "base", "warns"), STARTS.values(), ids=STARTS)
def test_the_base(repo, forge, script, flags, base, warns):
    repo.sh(script)
    repo.enter("w", "commit new one", flags)
    warnings = repo.json("push w --pr")["warnings"]
    assert [each.base for each in forge.requests] == [base]
    assert any("did not make" in each for each in warnings) == warns


def test_from_a_shallow_clone_of_a_fork(repo, forge, home):
    repo.sh(f"git clone -q --bare . {forge.bare(FORK)}")
    repo.sh(f"git clone -q --depth=1 {forge.remote(FORK)} ~/clone")
    repo.path = home / "clone"
    repo.git("remote", "add", "upstream", forge.remote())
    forge.add("worktree-w", "0" * 40)
    repo.enter("w", "commit new one")
    assert repo.json("push w --pr")["url"].endswith("/2")
    assert (forge.requests[1].source, forge.requests[1].base) == (FORK, "main")
    seen = repo.json("status w --fetch")["worktree"]
    assert (seen["pull_request"]["number"], seen["pushed"]) == (2, True)


@pytest.mark.parametrize("forge", ["glab"], indirect=True)
def test_a_company_host_gets_the_program_that_is_logged_in(repo, forge):
    repo.git("remote", "set-url", "origin", forge.remote().replace(forge.host, COMPANY))
    repo.enter("w", "commit new one")
    assert repo.json("push w --pr")["opened"] and len(forge.requests) == 1


@pytest.mark.parametrize(
    ("forge", "choosing"),
    [
        ("gh", f"git config remote.origin.gh-resolved {PROJECT}"),
        ("glab", f"git config remote.origin.glab-resolved-base base:{PROJECT}"),
        ("glab", f"git config remote.origin.glab-resolved {PROJECT}"),
    ],
    indirect=["forge"],
)
def test_the_chosen_repository_needs_no_remote(repo, forge, choosing):
    repo.sh(f"git clone -q --bare . {forge.bare(FORK)}")
    repo.git("remote", "set-url", "origin", forge.remote(FORK))
    repo.sh(f"{choosing}; {LOW} git agentwt push low")
    repo.enter("w", "commit new one", "--base low")
    assert repo.json("push w --pr")["opened"]
    assert [(each.source, each.base) for each in forge.requests] == [(FORK, "main")]
    assert repo.json("status w --fetch")["worktree"]["pull_request"]["number"] == 1


def at_a_port(repo, forge):
    """Gives `origin` a port, and a worktree to push. Git itself reaches only the push address."""
    repo.git("remote", "set-url", "origin", f"http://{forge.host}:8443/{PROJECT}.git")
    repo.git("remote", "set-url", "--push", "origin", forge.remote())
    repo.enter("w", "commit new one")


def test_a_host_with_a_port_whose_login_has_none(repo, forge):
    at_a_port(repo, forge)
    if forge.program == "gh":
        assert repo.json("push w --pr")["opened"]
    else:  # glab itself opens none from such a clone
        forge.add("worktree-w", repo.git("rev-parse", "worktree-w"))
    assert repo.json("status w --fetch")["worktree"]["pull_request"]["number"] == 1


@pytest.mark.parametrize("forge", ["glab"], indirect=True)
def test_a_host_with_a_port_in_its_login(repo, forge):
    at_a_port(repo, forge)
    settings = forge.folder / "glab/config.yml"
    login = json.loads(settings.read_text())["hosts"][forge.host]
    settings.write_text(json.dumps({"hosts": {f"{forge.host}:8443": login}}))
    assert repo.json("push w --pr")["opened"]
    forge.requests[0].wants_changes = True
    assert repo.json("status w --fetch")["worktree"]["attention"] == "waiting"


@only_gh
def test_the_manuals_way_for_a_protected_main(repo, forge):
    manual = (CHECKOUT / "docs/pull-requests.md").read_text()
    _, steps = re.findall(r"(?s)```sh\n(.*?)```", manual)
    shell_agent.configure(repo)
    repo.sh("commit TODO.md '- touch one; exit\n- touch two; exit'; git push -q")
    main = repo.git("rev-parse", "main")
    repo.sh(steps)
    assert [(each.branch, each.base) for each in forge.requests] == [("backlog", "main")]
    assert shell_agent.added(repo, "origin/backlog") == {"TODO.md", "one", "two"}
    assert repo.git("rev-parse", "main") == main


def test_after_a_failure_there_is_the_form(repo, forge):
    forge.status = 401
    repo.enter("w", "commit new one")
    left = repo.json("push w --pr")
    assert left["url"].startswith(f"https://{forge.host}/team/project/") and not left["opened"]
    assert "worktree-w" in left["url"] and "credentials" in left["warnings"][0]


def test_the_remotes_own_invitation_is_not_any_address(repo):
    repo.sh(REMOTE)
    lines = "Moved:\n  http://a.localhost/\n\nCreate a pull request at:\n  http://a.localhost/new"
    repo.hook("post-receive", f"echo '{lines}'", "../home/origin/hooks")
    repo.enter("w", "commit new one")
    assert repo.json("push w --pr")["url"] == "http://a.localhost/new"


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@code.localhost/a/b.git",
        "ssh://git@code.localhost:2222/a/b",
        "git@code.localhost:a/b.git",
    ],
)
def test_an_address_has_no_login(repo, url):
    repo.sh(REMOTE + f"git remote set-url origin {url}; git remote set-url --push origin ~/origin")
    repo.enter("w", "commit new one")
    assert repo.json("push w --pr")["url"] == "https://code.localhost/a/b"
