"""`merge`: lands all of a worktree's changes on its target, then removes it."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, committing, integrate, merge_test
from git_agent_wt.landing.result import MergeResult
from git_agent_wt.landing.target import Target
from git_agent_wt.lifecycle import describe, exits, locking, remove, select
from git_agent_wt.repo import own_changes, registry, staging, trees
from git_agent_wt.repo.config import DAY
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree, our_branches
from git_agent_wt.runs import testing
from git_agent_wt.trash import store
from git_agent_wt.wording import count, our_command, shell

_MOST_TRIES = 20
_OUTPUT_BYTES = 4000


class MergeOptions(NamedTuple):
    into: str | None = None
    squash: bool = False
    message: str | None = None
    test: str | None = None
    keep: bool = False
    discard_others: bool = False
    dry_run: bool = False
    quiet: bool = False
    """The test's output is for the error's message, since no one sees stderr."""


def merge(repo: Repo, name: str | None, options: MergeOptions, caller: Caller) -> MergeResult:
    selected = select.one(repo, name)
    if not (branch := selected.target if options.into is None else options.into):
        message = f"worktree '{selected.name}' has no target: it was made from a detached HEAD"
        raise AgentwtError(
            "no-target",
            message,
            f"name one: {our_command('merge', selected.name, '--into')} BRANCH",
        )
    if options.message is not None and not options.message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    testing.check_command(options.test)
    policy = exits.Policy(caller=caller._replace(may_stand_in_it=False), dry_run=options.dry_run)
    # A merge ahead of this one may be running a long test.
    with (
        repo.lock("merge", "the merge queue", at_least=DAY),
        locking.held(selected) as worktree,
    ):
        landing = _Landing(worktree, branch, options, caller)
        result, had_work = landing.land()
        if options.dry_run:
            results = []
        elif landing.awaits_base and not options.keep:
            results = [exits.result(worktree, "kept")]
        elif options.keep:
            # An active worktree stays its owner's, and a run goes on.
            in_hand = worktree.record.owner or leases.is_running(worktree)
            worktree.keep()
            if not in_hand:
                worktree.preserve()
            results = [exits.result(worktree, "kept")]
        else:
            results = [_remove(worktree, policy, "merged")]
    if options.discard_others and had_work and worktree.record.group:
        results += _discard_others(repo, worktree, policy._replace(allow=findings.CHANGES))
    elif options.discard_others:
        why = "is in no group" if had_work else "had no changes"
        repo.reporter.tell("warning", f"nothing was discarded: '{worktree.name}' {why}")
    return replace(result, results=tuple(results), warnings=tuple(repo.reporter.warnings))


class _Landing:
    def __init__(
        self, worktree: Worktree, branch: str, options: MergeOptions, caller: Caller
    ) -> None:
        self.repo, self.worktree, self.branch, self.options, self.caller = (
            worktree.repo,
            worktree,
            branch,
            options,
            caller,
        )
        self.tested: str | None = None
        self.found_at: str | None = None
        self.left_out = 0
        """With `--into`, the commits that it shares with its usual target."""
        self.awaits_base = False
        """All that it has is a base which the target lacks, as for a pull request."""

    def land(self) -> tuple[MergeResult, bool]:
        """Also says whether the worktree had made anything."""
        repo, worktree = self.repo, self.worktree
        registry.require_folder(worktree)
        concludes_merge = checks.require_at_rest(worktree, "merged", self.caller)
        for _ in range(_MOST_TRIES):
            target, taken = Target(worktree, self.branch), staging.take(worktree)
            self.found_at = self.found_at or taken.head
            span = self._span(taken.head, taken.tree, target, concludes_merge)
            checks.require_landable(worktree, taken, span.start, "merged")
            tree = self._combine(span.start, target, taken.tree)
            changes = trees.differences(repo.git, target.tip, tree)
            target.require_room(changes)
            self._test(target, tree)
            had_work = taken.tree != trees.tree_of(repo.git, span.start)
            self._explain(target, changes, had_work)
            if self.options.dry_run:
                return MergeResult(None, len(changes), self.branch), had_work
            if concludes_merge or (changes and not self.options.squash):
                message = None if self.options.squash else self.options.message
                head = (
                    committing.record_pending(worktree, message, "merged", self.caller).commit
                    or taken.head
                )
                span, concludes_merge = self._span(head, taken.tree, target, False), False
            elif not changes:
                integrate.absorb(worktree, taken, taken.tree)
            landing = self._build(span, target, tree) if changes else target.tip
            if (
                built := trees.tree_of(repo.git, landing)
            ) != tree:  # a commit hook has changed the files
                changes = trees.differences(repo.git, target.tip, built)
                target.require_room(changes)
                self._test(target, built)
            self._note_rewriting(landing)
            if landing == target.tip or target.advance(landing):
                return MergeResult(
                    None if landing == target.tip else landing, len(changes), self.branch
                ), had_work
        raise AgentwtError(
            "lock-timeout", f"{self.branch} kept moving while '{worktree.name}' was being merged"
        )

    def _explain(self, target: Target, changes: list[trees.Difference], had_work: bool) -> None:
        worktree, tell = self.worktree, self.repo.reporter.tell
        if not worktree.record.carried and not self.repo.git.is_ancestor(worktree.base, target.tip):
            tell(
                "note",
                f"{self.branch} lacks the base, {worktree.base[:12]}; only the changes made since then land",
            )
            self.awaits_base = not had_work
            if self.awaits_base:
                tell("hint", f"to land the base itself: {shell('git', 'merge', worktree.branch)}")
        if self.left_out:
            tell(
                "note",
                f"only what {worktree.target} lacks lands, which leaves out {count(self.left_out, 'commit')}",
            )
        if target.folder and any(each.new_mode == trees.GITLINK for each in changes):
            updating = shell("git", "-C", target.folder, "submodule", "update", "--init")
            tell("hint", f"this moves a submodule; afterwards: {updating}")

    def _span(
        self, head: str, tree: str, target: Target, concludes_merge: bool
    ) -> own_changes.Span:
        """With `--into`, the worktree may have been synced with either branch."""
        git, worktree = self.repo.git, self.worktree
        if concludes_merge:
            head = own_changes.as_concluded(worktree.git, head)
        span = own_changes.span(git, worktree, head, target.tip, tree)
        if self.branch == worktree.target or not (usual := own_changes.target_tip(git, worktree)):
            return span
        other = own_changes.span(
            git, Worktree(self.repo, worktree.record._replace(rewritten=None)), head, usual, tree
        )
        if len(other.commits) >= len(span.commits) or (
            not other.commits and tree == trees.tree_of(git, other.start)
        ):
            return span
        if set(span.commits) - set(other.commits) <= own_changes.made_here(worktree.git):
            return span
        self.left_out = len(span.commits) - len(other.commits)
        return other

    def _combine(self, start: str, target: Target, tree: str) -> str:
        merged = trees.three_way(self.repo.git, start, target.tip, tree)
        if merged.conflicts:
            message = (
                f"worktree '{self.worktree.name}' was not merged: it conflicts with {self.branch}"
            )
            raise ConflictError(message, merged.conflicts, *self._ways_out(target))
        return merged.tree

    def _ways_out(self, target: Target) -> list[str]:
        worktree = self.worktree
        if not worktree.git.is_ancestor(target.tip, "HEAD"):
            syncing = our_command("sync", worktree.name)
            if self.branch != worktree.target:
                syncing = our_command("exec", worktree.name, "--", "git", "merge", self.branch)
            return [f"bring the conflict into the worktree, to resolve it there: {syncing}"]
        if worktree.record.carried:
            applying = f"or add its changes to your edits: {our_command('apply', worktree.name)}"
            return ["it builds on your uncommitted work: commit that, and merge again", applying]
        return [
            f"it builds on {worktree.base[:12]}, which {self.branch} lacks: merge that commit first"
        ]

    def _build(self, span: own_changes.Span, target: Target, expected: str) -> str:
        repo, worktree, git = self.repo, self.worktree, self.repo.git
        if not self.options.squash:
            head = worktree.git("rev-parse", "HEAD").text
            expected = self._combine(span.start, target, head)
            if git.is_ancestor(span.start, target.tip) and git.is_ancestor(span.start, head):
                # After a sync the target is a second parent, and its own line would drop out of its history.
                line = git("rev-list", "--first-parent", "--parents", head, f"^{target.tip}").lines
                if line and line[-1].split()[1:2] == [target.tip]:
                    if self.options.message and head == self.found_at:
                        repo.reporter.tell(
                            "note", "the message was not used: its commits land as they are"
                        )
                    return head
                message = (
                    self.options.message or f"Merge branch '{worktree.branch}' into {self.branch}"
                )
                return integrate.merge_commit(worktree, expected, [target.tip, head], message)
            # The target lacks the base, and merging the branch would land that too.
            replayed = integrate.replay(repo, span.commits, target.tip)
            if replayed and trees.tree_of(git, replayed) == expected:
                return replayed
            repo.reporter.tell(
                "note", f"its commits do not apply to {self.branch} one by one, so they land as one"
            )
        squashed = integrate.squash(worktree, span, self.options.message)
        self._combine(span.start, target, squashed)
        return integrate.replay(repo, [squashed], target.tip) or target.tip

    def _note_rewriting(self, landing: str) -> None:
        """Before it lands, so that a kill in between leaves nothing that looks unmerged."""
        head = self.worktree.git("rev-parse", "HEAD").text
        stacked = self.branch in our_branches(self.repo)
        if head != self.worktree.base and (stacked or not self.repo.git.is_ancestor(head, landing)):
            self.worktree.note_landing(head, landing)

    def _test(self, target: Target, tree: str) -> None:
        if self.options.test and tree != self.tested:
            merged = self.repo.git.private_commit(
                tree, [target.tip], f"agentwt: trial merge of {self.worktree.name}"
            )
            with tempfile.TemporaryFile() as log:
                output = log.fileno() if self.options.quiet else 2
                failure = merge_test.test(self.repo, merged, self.options.test, output)
                log.seek(max(0, log.seek(0, 2) - _OUTPUT_BYTES))
                said = log.read().decode(errors="replace")
            if failure:
                raise AgentwtError(
                    "test-failed",
                    f"worktree '{self.worktree.name}' was not merged: the test failed on the merged result "
                    f"(exit status {failure})\n{said}".rstrip(),
                    f"to work on it there: {our_command('sync', self.worktree.name)}",
                )
            self.tested = tree


def _remove(worktree: Worktree, policy: exits.Policy, reason: store.Reason) -> exits.ExitResult:
    """The merge has landed, so nothing that goes wrong here is its failure."""
    try:
        return remove.remove(worktree, policy, reason)
    except (AgentwtError, OSError) as error:
        return exits.failure(worktree, error)


def _discard_others(repo: Repo, winner: Worktree, policy: exits.Policy) -> list[exits.ExitResult]:
    results = []
    for other in Worktree.load_all(repo):
        if other.record.group == winner.record.group and other.id != winner.id:
            with locking.name(repo, other.name) as worktree:
                if (
                    worktree
                    and worktree.id == other.id
                    and describe.state_of(worktree) in ("preserved", "crashed")
                ):
                    results.append(_remove(worktree, policy, "discarded"))
                elif worktree:
                    results.append(exits.result(worktree, "kept"))
    return results
