"""GitLab, through `glab`."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import quote, urlencode

from git_agent_wt.forge import calls
from git_agent_wt.forge.calls import literal, nodes
from git_agent_wt.forge.project import (
    MOST_LOGS,
    FailedCheck,
    ListedPr,
    PrComment,
    Project,
    Proposal,
)
from git_agent_wt.state.pull_request import Checks, PullRequest, Review, State

_REQUESTS = """pageInfo { hasNextPage endCursor } nodes {
  iid webUrl state sourceBranch diffHeadSha sourceProjectId targetProjectId sourceProject { fullPath }
  approved approvedBy { nodes { id } } detailedMergeStatus
  reviewers { nodes { mergeRequestInteraction { reviewState } } }
  headPipeline { status sha mergeRequestEventType } }"""
_STATES: dict[str, State] = {"merged": "merged", "closed": "closed"}
_CHECKS: dict[str, Checks | None] = {
    "SUCCESS": "passed",
    "FAILED": "failed",
    "CANCELED": "failed",
    "SKIPPED": None,
}
_DEVELOPER = 30
"""The lowest access level that can push."""


class GitLab(Project):
    program = "glab"
    host_word = "gitlab"
    host_variable = "GITLAB_HOST"
    login_check = ("auth", "status")

    def listed(self, branches: Sequence[str]) -> Iterator[ListedPr]:
        which = f"sourceBranches: {literal(list(branches))}, first: 50, after: $endCursor"
        project = f"project(fullPath: {literal(self.site.path)})"
        query = f"query($endCursor: String) {{ {project} {{ mergeRequests({which}) {{ {_REQUESTS} }} }} }}"
        for page in calls.pages(self.api("graphql", "--paginate", "-f", f"query={query}")):
            if not page["data"]["project"]:
                raise calls.NoAnswer(f"glab sees no project {self.site.path}")
            for node in nodes(page["data"]["project"]["mergeRequests"]):
                yield ListedPr(_request(node), node["sourceBranch"], self._fork_of(node))

    def comments(self, number: int) -> Iterator[PrComment]:
        can_write = cache(self._can_write)
        for discussion in self._all(f"{self._project}/merge_requests/{number}/discussions"):
            for note in discussion["notes"]:
                if note["resolvable"] and not note["resolved"]:
                    yield _comment(note, can_write(note["author"].get("id")))

    def failed_checks(self, request: PullRequest) -> Iterator[FailedCheck]:
        about = json.loads(self.api(f"{self._project}/merge_requests/{request.number}"))
        if pipeline := about["head_pipeline"]:
            yield from self._failures_in(pipeline, about["project_id"])

    def _failures_in(self, pipeline: Any, usual_project: int) -> Iterator[FailedCheck]:
        """The failed jobs of a pipeline, and of those that it has triggered."""
        # A fork's pipeline runs in the fork.
        project_id = int(pipeline.get("project_id") or usual_project)
        project = f"projects/{project_id}"
        address = f"{project}/pipelines/{int(pipeline['id'])}"
        for job in filter(_has_failed, self._all(f"{address}/jobs")):
            yield FailedCheck(job["name"], self._log(project, int(job["id"])))
        for trigger in filter(_has_failed, self._all(f"{address}/bridges")):
            failures = []
            if child := trigger["downstream_pipeline"]:
                with suppress(calls.Refused):  # it may be in a project that the user cannot see
                    failures = list(islice(self._failures_in(child, project_id), MOST_LOGS))
            yield from failures or [FailedCheck(trigger["name"], "")]

    def propose(self, proposal: Proposal) -> str:
        flags = ["--target-branch", proposal.base] if proposal.base else []
        # A line such as "/merge" would be a command to GitLab, and "-" would open an editor.
        body = re.sub(r"(?m)^(?=/)|\A(?=-\Z)", r"\\", proposal.body.replace("\r", ""))
        flags += ["--title", proposal.title, "--description", body, "--yes"]
        flags += ["--source-branch", proposal.branch]
        if self.site.host:
            for flag, site in (("--repo", self.site), ("--head", proposal.fork or self.site)):
                flags += [flag, site._replace(host=self.host).url]
        return self.run("mr", "create", *flags)

    def form(self, proposal: Proposal) -> str:
        fields = {"merge_request[source_branch]": os.fsencode(proposal.branch)}
        if proposal.base:
            fields["merge_request[target_branch]"] = os.fsencode(proposal.base)
        return f"{(proposal.fork or self.site).url}/-/merge_requests/new?{urlencode(fields)}"

    @property
    def _project(self) -> str:
        return f"projects/{quote(self.site.path, safe='')}"

    def _all(self, address: str) -> list[Any]:
        pages = calls.pages(self.api(f"{address}?per_page=100", "--paginate"))
        return [each for page in pages for each in page]

    def _fork_of(self, node: Any) -> str | None:
        source: str = (node["sourceProject"] or {}).get("fullPath", "")
        has_one_project = node["sourceProjectId"] and (
            node["sourceProjectId"] == node["targetProjectId"]
        )
        return None if has_one_project or source == self.site.path else source

    def _can_write(self, user: int | None) -> bool:
        with suppress(calls.Refused):
            member = json.loads(self.api(f"{self._project}/members/all/{int(user or 0)}"))
            return bool(member["access_level"] >= _DEVELOPER)
        return False

    def _log(self, project: str, job: int) -> str:
        with suppress(calls.Refused):
            return self.api(f"{project}/jobs/{job}/trace")
        return ""


def _has_failed(job: Any) -> bool:
    return job["status"] == "failed" and not job["allow_failure"]


def _comment(note: Any, can_write: bool) -> PrComment:
    place = note.get("position") or {}
    is_old = bool(place.get("old_line")) and not place.get("new_line")
    line = place.get("old_line" if is_old else "new_line")
    author = note["author"]["username"]
    return PrComment(place.get("new_path"), line, note["body"], author, can_write, is_old)


def _request(node: Any) -> PullRequest:
    return PullRequest(
        number=int(node["iid"]),
        url=node["webUrl"],
        state=_STATES.get(node["state"], "open"),
        commit=node["diffHeadSha"] or "",
        checks=_checks(node),
        review=_review(node),
        as_of=time.time(),
    )


def _checks(node: Any) -> Checks | None:
    """How a merge request's checks stand. Until a new commit has a pipeline, GitLab gives the one before."""
    if not (pipeline := node["headPipeline"]):
        return None
    tests_a_merge = pipeline["mergeRequestEventType"] in ("MERGED_RESULT", "MERGE_TRAIN")
    if pipeline["sha"] not in (None, node["diffHeadSha"]) and not tests_a_merge:
        return None
    return _CHECKS.get(pipeline["status"], "pending")


def _review(node: Any) -> Review | None:
    reviews = [each["mergeRequestInteraction"] or {} for each in nodes(node["reviewers"])]
    if any(each.get("reviewState") == "REQUESTED_CHANGES" for each in reviews):
        return "changes-requested"
    if node["detailedMergeStatus"] == "NOT_APPROVED":
        return "required"
    # Where no approval is needed, a request counts as approved from the start.
    return "approved" if node["approved"] and node["approvedBy"] != {"nodes": []} else None
