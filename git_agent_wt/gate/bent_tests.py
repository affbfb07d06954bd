"""Says in one line what work did to which test, once the target's tests have failed on it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from git_agent_wt.gate import test_output
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.wording import some

_SKIP = re.compile(
    rb"(?i)skip|xfail|expectedFailure|\bx(it|test|describe)\(|\.(only|todo|failing|fails)\b|#\[ignore"
)


def describe(git: Git, changes: Sequence[Difference], output: str) -> str:
    """`changes` are the work's changes to tests, and `output` is that of the target's tests."""
    named = test_output.mentions(output)
    changes = [each for each in changes if named[each.path]] or changes
    line = f"it passes only with its changes to {some([each.path for each in changes], 3)}"
    if not (tests := test_output.failed_tests(output)):
        return line
    blobs = trees.blobs(git, [oid for each in changes for oid in (each.old_id, each.new_id)])
    old = b"\n".join(blobs.get(each.old_id, b"") for each in changes)
    new = b"\n".join(blobs.get(each.new_id, b"") for each in changes)
    return f"{line}, which {_verb(tests[0], old, new)} {some(tests, 2)}"


def _verb(test: str, old: bytes, new: bytes) -> str:
    name = re.split(r"::| › | > ", test)[-1].encode()
    if len(_SKIP.findall(new)) > len(_SKIP.findall(old)):
        return "skip"
    if name not in old:
        return "affect"
    return "alter" if re.search(rb"\W%s\W" % re.escape(name), new) else "drop"
