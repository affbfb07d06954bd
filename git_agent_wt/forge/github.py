"""GitHub, through `gh`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

from git_agent_wt.forge import calls
from git_agent_wt.forge.calls import literal, nodes
from git_agent_wt.forge.project import FailedCheck, ListedPr, PrComment, Project, Proposal
from git_agent_wt.state.pull_request import Checks, PullRequest, Review

_REQUEST = """number url state headRefOid isCrossRepository headRepository { nameWithOwner }
  reviewDecision latestOpinionatedReviews(first: 20, writersOnly: true) { nodes { state } }"""
_ROLLUP = "commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }"
_BRANCHES_AT_ONCE = 100
"""A branch takes 2,200 of the 500,000 nodes that one query may ask for."""
_NEWEST = "first: 100, orderBy: {field: CREATED_AT, direction: DESC}"
_PAGE = "pageInfo { hasNextPage endCursor }"
_SAID = "author { login } authorAssociation body"
_COMMENTS = f"""reviewThreads(first: 100, after: $endCursor) {{ {_PAGE}
    nodes {{ isResolved path line diffSide comments(first: 100) {{ nodes {{ {_SAID} }} }} }} }}
  latestReviews(first: 100) {{ nodes {{ state {_SAID} }} }}"""
_CONTEXTS = f"""commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
  contexts(first: 100, after: $endCursor) {{ {_PAGE} nodes {{
    ... on CheckRun {{ name conclusion databaseId
      checkSuite {{ workflowRun {{ event workflow {{ name }} }} }} }}
    ... on StatusContext {{ context state }} }} }} }} }} }} }}"""
_CHECKS: dict[str, Checks] = {"SUCCESS": "passed", "FAILURE": "failed", "ERROR": "failed"}
_FAILURES = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "CANCELLED", "ACTION_REQUIRED")
_PASSES = ("SUCCESS", "NEUTRAL", "SKIPPED")
_REVIEWS: dict[str, Review] = {
    "CHANGES_REQUESTED": "changes-requested",
    "REVIEW_REQUIRED": "required",
    "APPROVED": "approved",
}
"""The first that applies counts."""


class _Check(NamedTuple):
    """A check run, or a commit's status."""

    name: str
    result: str | None
    """None until it has ended."""
    job: int | None = None
    """The id that its log goes by."""


class GitHub(Project):
    program = "gh"
    host_word = "github"
    host_variable = "GH_HOST"
    login_check = ("auth", "token")

    def listed(self, branches: Sequence[str]) -> Iterator[ListedPr]:
        for start in range(0, len(branches), _BRANCHES_AT_ONCE):
            some = branches[start : start + _BRANCHES_AT_ONCE]
            try:
                yield from self._listed(some, f"{_REQUEST} {_ROLLUP}")
            except calls.Refused as refusal:
                if not _is_beyond_the_token(refusal):
                    raise
                yield from self._listed(some, _REQUEST)

    def _listed(self, branches: Sequence[str], wanted: str) -> Iterator[ListedPr]:
        fields = " ".join(
            f"b{index}: pullRequests(headRefName: {literal(branch)}, {_NEWEST}) {{ ...Requests }}"
            for index, branch in enumerate(branches)
        )
        fragment = f"fragment Requests on PullRequestConnection {{ nodes {{ {wanted} }} }}"
        query = f"query {{ {self._repository(fields)} }} {fragment}"
        answer = json.loads(self.api("graphql", "-f", f"query={query}"))["data"]["repository"]
        for index, branch in enumerate(branches):
            for node in nodes(answer[f"b{index}"]):
                source = (node["headRepository"] or {}).get("nameWithOwner", "")
                yield ListedPr(
                    _request(node), branch, source if node["isCrossRepository"] else None
                )

    def confirmed(self, request: PullRequest) -> PullRequest:
        """GitHub's sum of the checks stays a failure though a later run has replaced the failed one."""
        if request.state != "open" or request.checks != "failed":
            return request
        results = set()
        with suppress(calls.Refused):
            results = {check.result for check in self._checks(request.number)}
        if not results or results.intersection(_FAILURES):
            return request
        return request._replace(checks="passed" if results.issubset(_PASSES) else "pending")

    def comments(self, number: int) -> Iterator[PrComment]:
        has_push_access = cache(self._has_push_access)

        def comment(said: Any, path: str | None = None, line: int | None = None) -> PrComment:
            author = (said["author"] or {}).get("login", "ghost")
            belongs = said["authorAssociation"] in ("OWNER", "MEMBER", "COLLABORATOR")
            return PrComment(path, line, said["body"], author, has_push_access(author, belongs))

        pages = self._pages_of(number, _COMMENTS)
        for review in nodes(pages[0]["latestReviews"]):
            if review["body"] and review["state"] in ("CHANGES_REQUESTED", "COMMENTED"):
                yield comment(review)
        threads = [thread for page in pages for thread in nodes(page["reviewThreads"])]
        for thread in threads:
            if not thread["isResolved"]:
                is_old = thread["diffSide"] == "LEFT"
                for said in nodes(thread["comments"]):
                    found = comment(said, thread["path"], thread["line"])
                    yield found._replace(is_on_old_line=is_old)

    def failed_checks(self, request: PullRequest) -> Iterator[FailedCheck]:
        """One failure may cancel a whole matrix, so cancelled jobs count only if no other has failed."""
        try:
            checks = self._checks(request.number)
        except calls.Refused as refusal:
            if not _is_beyond_the_token(refusal):
                raise
            checks = self._jobs_of_actions(request.commit)
        failed = [check for check in checks if check.result in _FAILURES]
        causes = [check for check in failed if check.result != "CANCELLED"]
        for check in causes or failed:
            yield FailedCheck(check.name, self._log(check.job) if check.job else "")

    def propose(self, proposal: Proposal) -> str:
        flags = ["--base", proposal.base] if proposal.base else []
        flags += ["--title", proposal.title, "--body", proposal.body, "--head", _head(proposal)]
        if self.site.host:
            flags += ["--repo", f"{self.host}/{self.site.path}"]  # of a URL, gh drops the port
        return self.run("pr", "create", *flags)

    def form(self, proposal: Proposal) -> str:
        compared = "...".join(filter(None, (proposal.base, _head(proposal))))
        return f"{self.site.url}/compare/{quote(os.fsencode(compared), safe='/:')}?expand=1"

    def _repository(self, fields: str) -> str:
        owner, _, name = self.site.path.rpartition("/")
        return f"repository(owner: {literal(owner)}, name: {literal(name)}) {{ {fields} }}"

    def _pages_of(self, number: int, fields: str) -> list[Any]:
        request = self._repository(f"pullRequest(number: {number}) {{ {fields} }}")
        query = f"query($endCursor: String) {{ {request} }}"
        pages = calls.pages(self.api("graphql", "--paginate", "-f", f"query={query}"))
        return [page["data"]["repository"]["pullRequest"] for page in pages]

    def _checks(self, number: int) -> list[_Check]:
        """The checks of a request's last commit. Of each job's runs, only the latest counts."""
        pages = self._pages_of(number, _CONTEXTS)
        found = [each for page in pages for each in nodes(_rollup(page).get("contexts"))]
        runs = {}
        for each in sorted(found, key=lambda each: each.get("databaseId") or 0):
            if "name" in each:
                job = (each["name"], literal(each.get("checkSuite")))
                runs[job] = _Check(each["name"], each["conclusion"], int(each["databaseId"]))
        statuses = [_Check(each["context"], each["state"]) for each in found if "context" in each]
        return [*runs.values(), *statuses]

    def _jobs_of_actions(self, commit: str) -> list[_Check]:
        """The jobs of each workflow's latest run. A token that cannot read checks may read these."""
        runs = self._of_actions(f"runs?head_sha={quote(commit)}&per_page=100", "workflow_runs")
        runs.sort(key=lambda run: run["id"])
        latest = {(run["workflow_id"], run["event"]): int(run["id"]) for run in runs}
        return [
            _Check(job["name"], job["conclusion"] and job["conclusion"].upper(), int(job["id"]))
            for run in latest.values()
            for job in self._of_actions(f"runs/{run}/jobs?per_page=100", "jobs")
        ]

    def _of_actions(self, address: str, key: str) -> list[Any]:
        pages = calls.pages(self.api(f"repos/{self.site.path}/actions/{address}", "--paginate"))
        return [each for page in pages for each in page[key]]

    def _has_push_access(self, login: str, belongs: bool) -> bool:
        """Whether someone may push. GitHub tells that just to those who can write.

        Others must go by `belongs`, which takes in readers and misses private members. If the
        question fails for another reason, such as a rate limit, the person counts as a stranger.
        """
        try:
            answer = self.api(f"repos/{self.site.path}/collaborators/{quote(login)}/permission")
        except calls.Refused as refusal:
            return belongs and "must have push access" in str(refusal).lower()
        return json.loads(answer)["permission"] in ("admin", "write")

    def _log(self, job: int) -> str:
        """A new `gh` prints a coloured log only with a flag that an old one lacks."""
        for flags in (["--allow-escape-sequences"], []):
            with suppress(calls.Refused):
                return self.api(f"repos/{self.site.path}/actions/jobs/{job}/logs", *flags)
        return ""


def _is_beyond_the_token(refusal: calls.Refused) -> bool:
    """Whether the token lacks a permission, as a fine-grained one does for check runs."""
    return "not accessible by" in str(refusal)


def _head(proposal: Proposal) -> str:
    return f"{proposal.fork.owner}:{proposal.branch}" if proposal.fork else proposal.branch


def _rollup(request: Any) -> Any:
    latest = nodes(request.get("commits"))
    return (latest and latest[0]["commit"]["statusCheckRollup"]) or {}


def _request(node: Any) -> PullRequest:
    checks = _rollup(node).get("state")
    # Where no rule asks for a review, there is no decision.
    opinions = [each["state"] for each in nodes(node.get("latestOpinionatedReviews"))]
    opinions.append(node["reviewDecision"])
    return PullRequest(
        number=int(node["number"]),
        url=node["url"],
        state=node["state"].lower(),
        commit=node["headRefOid"],
        checks=_CHECKS.get(checks, "pending") if checks else None,
        review=next((ours for theirs, ours in _REVIEWS.items() if theirs in opinions), None),
        as_of=time.time(),
    )
