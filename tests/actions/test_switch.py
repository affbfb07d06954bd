from tests.scratch import REMOTE


def test_it_goes_by_name_branch_and_back(repo):
    folder = repo.enter("w")
    repo.sh("git worktree add -q -b feat ../plain; mkdir src/only-here")
    deep = repo.path / "src/only-here"
    assert repo.wt("switch w", cwd=deep).out == f"{folder}/src\n"
    assert repo.wt("switch feat", cwd=folder).out == f"{repo.path.parent}/plain\n"
    assert repo.wt("switch -", cwd=repo.path.parent / "plain").out == f"{folder}\n"
    for word in ("main", "@", repo.path):
        assert repo.wt("switch", word, cwd=folder / "src").out == f"{repo.path}/src\n"
    assert repo.json("switch worktree-w")["name"] == "w"


def test_a_branch_gets_a_worktree_once(repo):
    repo.sh(REMOTE + "git push -q origin main:team/feat")
    replies = [repo.json("switch", word) for word in ("team/feat", "origin/team/feat")]
    assert [(each["name"], each["created"]) for each in replies] == [
        ("team/feat", True),
        ("team/feat", False),
    ]


def test_what_is_not_there(repo):
    repo.sh(
        "git agentwt enter cache; git agentwt run --name gone -- sh -c 'touch new; false' || true"
    )
    assert "did you mean cache?" in repo.error("switch cahce")["message"]
    assert "did you mean cache?" in repo.error("diff cach")["message"]
    assert "restore gone" in repo.error("switch gone")["hint"]
    assert repo.error("switch -")["code"] == "not-found"
    assert repo.error("switch", status=2)["code"] == "usage"


def test_the_calling_shell_follows_and_no_agent_can_move_it(repo):
    file = repo.home / "cd"
    awt = {"AGENTWT_CD_FILE": str(file)}

    def moved_by(line, cwd=None):
        file.write_text("")
        repo.wt(line, cwd=cwd, env=awt)
        return file.read_text()

    assert moved_by("enter w", repo.path / "src") == f"{repo.folder()}/src"
    assert moved_by("exec w -- sh -c 'touch new; test -z \"$AGENTWT_CD_FILE\"'") == ""
    assert moved_by("rename w v", repo.folder() / "src") == f"{repo.folder('v')}/src"
    assert moved_by("merge", repo.folder("v") / "src") == f"{repo.path}/src"
    assert repo.states() == {}


def test_the_quick_way_to_the_repository_gives_way_to_git(repo):
    repo.enter("w")
    repo.sh("git init -q --bare nested.git; git init -q inner")
    for place in ("nested.git", "inner"):
        assert repo.error("path w", cwd=repo.path / place)["code"] == "not-found"
    ceiling = {"GIT_CEILING_DIRECTORIES": str(repo.path)}
    assert repo.error("path w", cwd=repo.path / "src", env=ceiling)["code"] == "not-a-repository"
    repo.sh("mv ../repo ../moved")
    moved = repo.path.with_name("moved")
    assert repo.wt("path w", cwd=moved).out == f"{moved}/.agentwt/w\n"
