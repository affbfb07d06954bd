"""What counts as a cache."""

import pytest

from git_agent_wt.guard.caches import Caches
from tests.records import opened

FILES = ["out/a.html", "out/keep.html", "out/notes/b.html", "out/notes/c.txt", "src/out/d.html"]


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        (["out/*.html"], ["out/a.html", "out/keep.html"]),
        (["out/**/*.html", "!keep.html"], ["out/a.html", "out/notes/b.html"]),
        (["**/out/[ad].html"], ["out/a.html", "src/out/d.html"]),
        (["notes/", "a.html/"], ["out/notes/b.html", "out/notes/c.txt"]),
        (["/out/*", "!/out/notes"], ["out/a.html", "out/keep.html"]),
    ],
)
def test_patterns_mean_what_they_mean_in_git(repo, patterns, matched):
    repo.sh(f"mkdir -p out/notes src/out; touch {' '.join(FILES)}; echo '*' >.gitignore")
    for pattern in patterns:
        repo.git("config", "--add", "agentwt.disposable", pattern)
    caches = Caches(opened(repo.path), repo.path)
    assert [path for path in FILES if path in caches] == matched


def test_build_caches_are_known_unless_they_hold_settings(repo):
    folders = [".next", "web/.turbo", ".gradle", "home/.gradle", "dist", ".cache"]
    repo.sh(f"mkdir -p {' '.join(folders)}; touch home/.gradle/gradle.properties .nuxt")
    caches = Caches(opened(repo.path), repo.path)
    assert [path for path in (*folders, ".nuxt") if path in caches] == folders[:3]
