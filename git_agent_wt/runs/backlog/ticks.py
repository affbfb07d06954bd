"""Takes back the boxes that an agent has ticked in its backlog file.

Each task would tick the line next to another's, so all of them would conflict. The boxes are opened
again in the file, in the index and in the commits of the turn. Any other edit stays.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git import commits, trees
from git_agent_wt.git.calls import nul_joined
from git_agent_wt.git.trees import Difference
from git_agent_wt.runs.backlog import markdown
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files


def reopened(text: str, original: str) -> str:
    """The text, with each box open that is open on the same line of the original.

    Lines are the same if their words are. Those that repeat are paired in their order.
    """
    earlier: defaultdict[str, deque[markdown.ItemLine]] = defaultdict(deque)
    for line in map(markdown.split, original.removeprefix("\ufeff").splitlines()):
        if line.box:
            earlier[line.words].append(line)
    lines = text.splitlines(keepends=True)
    for number, whole in enumerate(lines):
        now = markdown.split(whole.removeprefix("\ufeff"))
        if not now.box or not earlier[now.words]:
            continue
        before = earlier[now.words].popleft()
        if before.is_open and not now.is_open:
            lines[number] = whole.replace(now.box, before.box, 1)
    return "".join(lines)


@contextmanager
def taken_back(worktree: Worktree) -> Iterator[None]:
    """Takes back the ticks after the block, in which a task's agent has a turn."""
    path = worktree.record.backlog
    tip = worktree.repo.git.ids(worktree.ref).get(worktree.ref) if path else None
    yield
    if not path or not tip or not (current := worktree.reloaded()):
        return
    try:
        _take_back(current, path, tip)
    except (AgentwtError, OSError) as error:  # the agent's work matters more
        warning = f"any boxes that it ticked in {path} stay ticked: {explain(error)}"
        worktree.repo.reporter.tell("warning", warning)


def _take_back(worktree: Worktree, path: str, earlier_tip: str) -> None:
    with worktree.repo.git_with_scratch_objects() as git:
        staged = staging.in_scratch(git, worktree)
        start = own_changes.live(git, worktree, staged).start  # which has the user's own ticks
        original = git("cat-file", "blob", f"{start}:{path}", ok=None)
    if original.status:  # git does not track it
        return
    ticks = _Ticks(worktree, path, original.raw)
    if staged.head != earlier_tip and staged.status.branch == worktree.branch:
        ticks.reopen_in_commits(staged.head, earlier_tip)
    ticks.reopen_in_index()
    ticks.reopen_in_file()


class _Ticks:
    """The ticks in one worktree's backlog file, as against the version that the work started from."""

    def __init__(self, worktree: Worktree, path: str, original: bytes) -> None:
        self._worktree = worktree
        self._git = worktree.git
        self._path = path
        self._original = original

    def reopen_in_file(self) -> None:
        """Never writes through a link, which may lead to the user's own file."""
        file = self._worktree.folder / self._path
        is_linked = file.is_symlink() or files.obstacle(self._worktree.folder, self._path)
        if is_linked or not file.is_file():
            return
        data = file.read_bytes()
        if (cleaned := self._reopened(data)) != data:
            files.write_atomically(file, cleaned, mode=file.stat().st_mode & 0o777)
            note = f"the boxes that it ticked in {self._path} are no part of the work"
            self._worktree.repo.reporter.tell("note", note)

    def reopen_in_index(self) -> None:
        """Reopens the ticked boxes in the file's index entry. A conflict is left as it is."""
        for entry in self._git("ls-files", "-s", "-z", "--", f":(literal){self._path}").fields:
            mode, blob, stage = entry.partition("\t")[0].split()
            if stage == "0" and (cleaned := self._reopened_blob(blob)) != blob:
                row = f"{mode} {cleaned}\t{self._path}"
                self._git("update-index", "-z", "--index-info", input=nul_joined([row]))

    def reopen_in_commits(self, tip: str, earlier_tip: str) -> None:
        """Makes the turn's commits again, unless another branch or a remote has them."""
        worktree, git = self._worktree, self._git
        shared = ("--not", earlier_tip, f"--exclude={worktree.branch}", "--branches", "--remotes")
        made = git("rev-list", "--reverse", "--topo-order", tip, *shared, "--").lines
        committer = commits.Committer(git, worktree.repo.config)
        became: dict[str, str] = {}
        for commit in commits.read(git, made, committer.encoding):
            parents = [became.get(each, each) for each in commit.parents]
            tree = self._reopened_tree(commit.tree)
            if (tree, parents) == (commit.tree, commit.parents):
                continue
            is_only_a_tick = [trees.tree_of(git, each) for each in parents] == [tree]
            if is_only_a_tick:
                became[commit.id] = parents[0]
            else:
                became[commit.id] = committer.commit(tree, parents, commit.message, like=commit)
        if tip not in became:
            return
        git.update_refs("take back ticks", f"update {worktree.ref} {became[tip]} {tip}")
        last = worktree.last_turn
        if last.message_head == tip:  # or the agent's commit message would describe no commit
            worktree.note_turn(message_head=became[tip])

    def _reopened_tree(self, tree: str) -> str:
        for entry in self._git("ls-tree", "-z", tree, "--", f":(literal){self._path}").fields:
            mode, kind, blob = entry.partition("\t")[0].split()
            if kind == "blob" and (cleaned := self._reopened_blob(blob)) != blob:
                change = Difference(self._path, mode, mode, blob, cleaned)
                return trees.overlay(self._git, tree, [change])
        return tree

    def _reopened_blob(self, blob: str) -> str:
        data = self._git("cat-file", "blob", blob).raw
        if (cleaned := self._reopened(data)) == data:
            return blob
        return self._git("hash-object", "-w", "--stdin", input=cleaned).text

    def _reopened(self, data: bytes) -> bytes:
        text, original = (each.decode(errors="surrogateescape") for each in (data, self._original))
        return reopened(text, original).encode(errors="surrogateescape")
