"""GitHub, through `gh`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote

from git_agent_wt.forge import calls
from git_agent_wt.forge.calls import literal, nodes
from git_agent_wt.forge.project import FailedCheck, ListedPr, PrComment, Project, Proposal
from git_agent_wt.state.pull_request import Checks, PullRequest, Review

_REQUESTS = """fragment Requests on PullRequestConnection { nodes {
  number url state headRefOid isCrossRepository headRepository { nameWithOwner } reviewDecision
  latestOpinionatedReviews(first: 20, writersOnly: true) { nodes { state } }
  commits(last: 1) { nodes { commit { statusCheckRollup { state } } } } } }"""
_NEWEST = "first: 100, orderBy: {field: CREATED_AT, direction: DESC}"
_PAGE = "pageInfo { hasNextPage endCursor }"
_SAID = "author { login } authorAssociation body"
_COMMENTS = f"""reviewThreads(first: 100, after: $endCursor) {{ {_PAGE}
    nodes {{ isResolved path line comments(first: 100) {{ nodes {{ {_SAID} }} }} }} }}
  latestReviews(first: 100) {{ nodes {{ state {_SAID} }} }}"""
_CONTEXTS = f"""commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
  contexts(first: 100, after: $endCursor) {{ {_PAGE} nodes {{
    ... on CheckRun {{ name conclusion databaseId }}
    ... on StatusContext {{ context state }} }} }} }} }} }} }}"""
_CHECKS: dict[str, Checks] = {"SUCCESS": "passed", "FAILURE": "failed", "ERROR": "failed"}
_FAILURES = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "CANCELLED", "ACTION_REQUIRED")
_REVIEWS: dict[str, Review] = {
    "CHANGES_REQUESTED": "changes-requested",
    "REVIEW_REQUIRED": "required",
    "APPROVED": "approved",
}
"""The first that applies counts."""


class GitHub(Project):
    program = "gh"
    host_word = "github"
    login_check = ("auth", "token")

    def listed(self, branches: Sequence[str]) -> Iterator[ListedPr]:
        fields = " ".join(
            f"b{index}: pullRequests(headRefName: {literal(branch)}, {_NEWEST}) {{ ...Requests }}"
            for index, branch in enumerate(branches)
        )
        query = f"query {{ {self._repository(fields)} }} {_REQUESTS}"
        answer = json.loads(self.api("graphql", "-f", f"query={query}"))["data"]["repository"]
        for index, branch in enumerate(branches):
            for node in nodes(answer[f"b{index}"]):
                source = (node["headRepository"] or {}).get("nameWithOwner", "")
                yield ListedPr(
                    _request(node), branch, source if node["isCrossRepository"] else None
                )

    def comments(self, number: int) -> Iterator[PrComment]:
        has_push_access = cache(self._has_push_access)

        def comment(said: Any, path: str | None = None, line: int | None = None) -> PrComment:
            author = (said["author"] or {}).get("login", "ghost")
            belongs = said["authorAssociation"] in ("OWNER", "MEMBER", "COLLABORATOR")
            return PrComment(path, line, said["body"], author, belongs and has_push_access(author))

        pages = self._pages_of(number, _COMMENTS)
        for review in nodes(pages[0]["latestReviews"]):
            if review["body"] and review["state"] in ("CHANGES_REQUESTED", "COMMENTED"):
                yield comment(review)
        threads = [thread for page in pages for thread in nodes(page["reviewThreads"])]
        for thread in threads:
            if not thread["isResolved"]:
                for said in nodes(thread["comments"]):
                    yield comment(said, thread["path"], thread["line"])

    def failed_checks(self, number: int) -> Iterator[FailedCheck]:
        for page in self._pages_of(number, _CONTEXTS):
            for check in nodes(_rollup(page).get("contexts")):
                if check.get("conclusion") in _FAILURES:
                    yield FailedCheck(check["name"], self._log(int(check["databaseId"])))
                elif check.get("state") in _FAILURES:
                    yield FailedCheck(check["context"], "")

    def propose(self, proposal: Proposal) -> str:
        flags = ["--base", proposal.base] if proposal.base else []
        flags += ["--title", proposal.title, "--body", proposal.body, "--head", _head(proposal)]
        if self.site.host:
            flags += ["--repo", self.site.url]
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

    def _has_push_access(self, member: str) -> bool:
        """Whether a member may push, and not only read. GitHub tells that just to those who can write.

        If it fails for another reason, such as a rate limit, the member counts as a stranger.
        """
        try:
            answer = self.api(f"repos/{self.site.path}/collaborators/{quote(member)}/permission")
        except calls.Refused as refusal:
            return "must have push access" in str(refusal).lower()
        return json.loads(answer)["permission"] in ("admin", "write")

    def _log(self, job: int) -> str:
        """A new `gh` prints a coloured log only with a flag that an old one lacks."""
        for flags in (["--allow-escape-sequences"], []):
            with suppress(calls.Refused):
                return self.api(f"repos/{self.site.path}/actions/jobs/{job}/logs", *flags)
        return ""


def _head(proposal: Proposal) -> str:
    return f"{proposal.fork.owner}:{proposal.branch}" if proposal.fork else proposal.branch


def _rollup(request: Any) -> Any:
    latest = nodes(request["commits"])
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
