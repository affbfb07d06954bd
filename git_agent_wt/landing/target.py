"""The branch that a merge lands on, and its checkout if it has one."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.landing import checks
from git_agent_wt.repo import names, registry, trees
from git_agent_wt.repo.git import Git, GitError
from git_agent_wt.repo.repository import linked_git_dir
from git_agent_wt.repo.uncommitted import Reading, paused_operation
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command


class Target:
    """As it is at this moment."""

    def __init__(self, worktree: Worktree, branch: str) -> None:
        repo = worktree.repo
        self._repo, self._worktree, self.branch = repo, worktree, branch
        self.ref = f"refs/heads/{branch}"
        if names.ref_problem(branch) or not (tip := repo.git.ids(self.ref).get(self.ref)):
            raise AgentwtError(
                "no-target", f"there is no branch '{branch}' to merge into", "name one with --into"
            )
        self.tip = tip
        holders = [each.path for each in registry.checkouts(repo) if each.branch == branch]
        if worktree.folder in holders or branch == worktree.branch:
            raise AgentwtError(
                "no-target", f"'{branch}' is the branch of worktree '{worktree.name}' itself"
            )
        self.folder = next((path for path in holders if path.exists()), None)
        if holders and not self.folder:  # its index would be left behind the branch
            hint = f"rebuild it with `{our_command('restore')}`, or forget it with `git worktree remove`"
            raise AgentwtError(
                "missing", f"{branch} is checked out in {holders[0]}, which is missing", hint
            )
        git_dir = (
            repo.common if self.folder == repo.main else self.folder and linked_git_dir(self.folder)
        )
        if self.folder and not git_dir:
            raise AgentwtError(
                "damaged", f"{branch} is checked out in {self.folder}, whose link to git is broken"
            )
        self._git_dir = git_dir or repo.common
        self._git = Git.at(self.folder, self._git_dir, self.folder) if self.folder else repo.git

    def require_room(self, changes: list[trees.Difference]) -> None:
        name = self._worktree.name
        operation = paused_operation(self._git, self._git_dir) if self.folder else None
        if operation or registry.is_being_rewritten(self._repo, self.branch):
            paused = operation or "rebase or bisect"
            message = f"worktree '{name}' was not merged: a {paused} is paused on {self.branch}"
            raise ConflictError(message, [], "finish or abort it first")
        if not self.folder:
            return
        status = Reading(self.folder, self._git_dir).wait()
        edited = {change.path for change in status.changes if not change.inside_submodule}
        if blocked := checks.in_the_way(self.folder, status, changes, edited):
            raise ConflictError(
                f"worktree '{name}' was not merged: it would overwrite your own files in {self.folder}",
                blocked,
                "commit or move them, and merge again",
                *[f"or add its changes to your edits: {our_command('apply', name)}"]
                * edited.issuperset(blocked),
            )

    def advance(self, commit: str) -> bool:
        """False if someone else moved the branch first. Git runs to its end even if we are killed."""
        try:
            if (
                self.folder
                and self._git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).text != self.ref
            ):
                return False
            if self.folder:
                flags = (
                    "--ff-only",
                    "--no-squash",
                    "--commit",
                    "--no-autostash",
                    "--no-overwrite-ignore",
                )
                git = self._git.with_env(GIT_REFLOG_ACTION=f"agentwt: merge {self._worktree.name}")
                self._repo.reporter.tell(
                    "output", git("merge", "--quiet", *flags, commit, uninterruptible=True).stderr
                )
            else:
                self._git.update_refs(
                    f"merge {self._worktree.name}", f"update {self.ref} {commit} {self.tip}"
                )
        except GitError:
            if self._git.ids(self.ref).get(self.ref) == self.tip:
                raise
            return False
        return True
