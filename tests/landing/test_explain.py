"""What a landing says beyond its result."""


def test_it_warns_of_a_failed_test_and_an_open_folder(repo, spawn):
    folder = repo.enter("w", "echo x >a.txt; touch new")
    repo.wt("compare w --test false", status=None)
    bystander = spawn("exec cat", folder)
    reply = repo.wt("merge w --keep")
    assert "the latest test of 'w' failed: false" in reply.err
    assert f"it is open in cat (process {bystander.pid})" in reply.err
    assert "committed 2 uncommitted files (new: new)" in reply.err
    repo.sh("commit new mended", cwd=folder)
    assert repo.json("merge w --keep")["warnings"] == []


def test_what_a_paused_merge_brought_is_not_called_new(repo):
    repo.enter("w", "commit a.txt agent")
    repo.sh("commit a.txt mine; commit theirs x; fails git -C .agentwt/w merge main")
    repo.sh("echo both >a.txt; touch new", cwd=repo.folder())
    assert "the paused merge, with 2 uncommitted files (new: new)" in repo.wt("merge w").err


def test_a_hint_takes_a_files_name_literally(repo):
    repo.git("config", "agentwt.maxFileSize", "1k")
    folder = repo.enter("w", "seq 1000 >'*'; touch other")
    repo.sh(repo.error("merge w")["hint"].split("\n")[0].partition(":")[2])
    assert repo.git("diff", "--cached", "--name-only", cwd=folder) == "*"


def test_an_unsigned_commit_is_refused_where_signatures_are_verified(repo):
    repo.git("config", "merge.verifySignatures", "true")
    repo.enter("w", "commit new x")
    assert "has no good signature" in repo.error("merge w")["message"]
