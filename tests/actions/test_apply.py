from tests.scratch import SUBMODULE


def test_apply_combines_with_the_users_edits_to_the_same_file(repo):
    repo.enter("w", "echo agent >>src/long.txt")
    repo.sh("seq 0 30 >src/long.txt")
    repo.wt("apply w")
    assert (repo.path / "src/long.txt").read_text().split() == [*map(str, range(31)), "agent"]


def test_apply_is_all_or_nothing(repo, permissions):
    repo.enter("w", "echo x >a.txt; echo x >added; echo x >src/long.txt; echo x >z")
    repo.sh("chmod a-w src")
    before = repo.checkout()
    repo.wt("apply w", status=1)
    assert repo.checkout() == before


def test_apply_reaches_beyond_a_sparse_checkout(repo):
    repo.sh("commit docs/a a; commit docs/gone x; git sparse-checkout set src")
    repo.enter("w", "echo new >docs/a; echo new >docs/b; rm docs/gone", "--sparse docs")
    assert (repo.json("apply w", status=4)["conflicts"], repo.git("status", "-s")) == (
        ["docs/gone"],
        "",
    )
    repo.git("checkout", "docs/gone", cwd=repo.folder())
    repo.wt("apply w")
    assert repo.sh("cat docs/a docs/b") == "new\nnew"


def test_apply_leaves_the_users_edit_outside_a_sparse_checkout(repo):
    repo.sh("commit docs/a a; git sparse-checkout set src")
    repo.enter("w", "echo agent >a.txt")
    repo.sh("mkdir docs; echo mine >docs/a")
    repo.wt("apply w")
    assert repo.sh("cat docs/a a.txt") == "mine\nagent"


def test_apply_takes_no_part_of_a_submodules_removal(repo):
    repo.sh(SUBMODULE)
    repo.enter("w", "git rm -q lib")
    assert (repo.json("apply w", status=4)["conflicts"], repo.git("status", "-s")) == (["lib"], "")


def test_apply_takes_only_the_paths_given_relative_to_the_caller(repo):
    repo.enter("w", "commit src/new x; rm src/long.txt; echo x | tee a.txt b.txt src/a.txt")
    assert repo.error("apply w -- a.txt absent")["code"] == "not-found"
    assert repo.json("apply w -- a.txt ../b.txt", cwd=repo.path / "src")["files"] == 2
    assert repo.git("status", "-s") == " M b.txt\n?? src/a.txt"
    repo.wt("apply w -- src")
    assert repo.git("status", "-s") == " M b.txt\n D src/long.txt\n?? src/a.txt\n?? src/new"


def test_a_failing_filter_leaves_the_checkout_as_it_was(repo):
    repo.sh("""commit .gitattributes 'long.txt filter=f'
    git config filter.f.clean cat; git config filter.f.smudge cat; git config filter.f.required true""")
    repo.enter("w", "echo agent | tee -a a.txt added src/long.txt; rm b.txt")
    repo.git("config", "filter.f.smudge", "false")
    for verb, users in (("merge", "touch notes"), ("apply", "seq 0 30 >src/long.txt")):
        repo.sh(users)
        before = repo.checkout()
        repo.wt(f"{verb} w", status=1)
        assert repo.checkout() == before


def test_a_path_outside_the_checkout_is_named(repo):
    repo.enter("w", "echo x >new")
    for path in ("../new", ""):
        assert "not a path in your checkout" in repo.error("apply w --", path, status=2)["message"]
