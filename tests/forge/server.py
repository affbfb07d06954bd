"""A small GitHub and GitLab on loopback, for the real `gh` and `glab`.

It is also their proxy, and refuses every other host. It knows the questions that are asked of it by
their words, and gives only the fields that they name. No question is checked against a schema.
"""

import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.scratch import executable

PROJECT = "team/project"
FORK = "me/project"
HOSTS = {"gh": "github.localhost", "glab": "gitlab.localhost"}
COMPANY = "code.localhost"
"""A GitLab whose name does not say so."""
PEOPLE = {"writer": 1, "reader": 2, "stranger": 3, "private_writer": 4}
CANCELLED = "The operation was canceled."
_CHILD = 1000
_IDS = {PROJECT: 1, FORK: 2}
_PAGE = 50


@dataclass
class Note:
    text: str
    path: str | None = "a.txt"
    line: int | None = 1
    author: str = "writer"
    resolved: bool = False
    is_on_old_line: bool = False


@dataclass
class Request:
    number: int
    branch: str
    commit: str
    source: str = PROJECT
    base: str = "main"
    title: str = ""
    body: str = ""
    state: str = "open"
    wants_changes: bool = False
    checks: dict[str, str | None] = field(default_factory=dict)
    """By name: the log of one that has failed, None for one that has passed, or CANCELLED."""
    notes: list[Note] = field(default_factory=list)
    superseded: tuple[str, ...] = ()
    """On GitHub, the checks that failed in an earlier run on the same commit."""
    has_child_pipeline: bool = False
    """On GitLab, whether the jobs run in a pipeline that the request's own has triggered."""

    @property
    def has_failed(self):
        return any(log is not None for log in self.checks.values())

    @property
    def jobs(self):
        return dict(enumerate(self.checks.items(), 100 * self.number))


class Forge(ThreadingHTTPServer):
    def __init__(self, folder, program):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.program, self.host = folder, program, HOSTS[program]
        self.requests = []
        self.asked = []
        """The address of each call."""
        self.status = 200
        self.unreadable = None
        """A field of GitHub's that the token has no permission for."""
        self.is_awake = threading.Event()
        self.is_awake.set()

    def add(self, branch, commit, **fields):
        self.requests.append(Request(len(self.requests) + 1, branch, commit, **fields))
        return self.requests[-1]

    def bare(self, path=PROJECT):
        return self.folder / f"{path}.git"

    def remote(self, path=PROJECT):
        return f"git@{self.host}:{path}.git"

    def log_in(self):
        """Writes the programs' settings, and gives the variables that lead to them."""
        address = f"127.0.0.1:{self.server_port}"
        login = {"token": "dummy", "api_protocol": "http", "api_host": address}
        settings = {
            "gh/config.yml": {"version": "1"},
            "gh/hosts.yml": {HOSTS["gh"]: {"user": "me", "oauth_token": "dummy"}},
            "glab/config.yml": {"hosts": {HOSTS["glab"]: login, COMPANY: login}},
        }
        for name, content in settings.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(content))
            path.chmod(0o600)
        ssh = executable(self.folder / "ssh", f'cd "{self.folder}" && eval "git ${{2#git-}}"')
        return {
            "GH_CONFIG_DIR": str(self.folder / "gh"),
            "GLAB_CONFIG_DIR": str(self.folder / "glab"),
            "GIT_SSH": str(ssh),
            "GIT_SSH_VARIANT": "simple",
            "GIT_ALLOW_PROTOCOL": "ssh:file",
            "HTTP_PROXY": f"http://{address}",
            "HTTPS_PROXY": f"http://{address}",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "GLAB_CHECK_UPDATE": "false",
            "GLAB_SEND_TELEMETRY": "false",
        }

    def open(self, branch, source, base, title, body):
        """Refuses as a forge would: both branches must be there, with no open request yet."""
        commit = self._tip(source, branch)
        if not commit or not self._tip(PROJECT, base):
            raise ValueError("no such branch")
        for each in self.requests:
            if (each.branch, each.source, each.state) == (branch, source, "open"):
                raise ValueError("a request already exists")
        return self.add(branch, commit, source=source, base=base, title=title, body=body)

    def log(self, job):
        return self.requests[job // 100 - 1].jobs[job][1].encode()

    def _tip(self, path, branch):
        asking = ["git", "-C", self.bare(path), "rev-parse", "-q", "--verify", f"heads/{branch}"]
        return subprocess.run(asking, capture_output=True, text=True).stdout.strip()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        forge.asked.append(self.path)
        forge.is_awake.wait()
        if address.hostname not in (None, f"api.{HOSTS['gh']}") or self.command == "CONNECT":
            return self._send(403, {"message": "another host"})
        if forge.status != 200:
            return self._send(forge.status, {"message": "Bad \x1b[2Jcredentials"})
        asked = json.loads(body) if body else dict(parse_qsl(address.query))
        answer = _gitlab if address.path.startswith("/api/") else _github
        try:
            self._send(200, answer(forge, address.path, asked))
        except LookupError:
            self._send(404, {"message": "Not Found"})
        except ValueError as refusal:
            self._send(422, {"message": str(refusal)})

    do_POST = do_CONNECT = do_GET

    def _send(self, status, value):
        is_text = isinstance(value, bytes)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.end_headers()
        self.wfile.write(value if is_text else json.dumps(value).encode())

    def log_message(self, *_):
        pass


def _only_named(value, query):
    if isinstance(value, list):
        return [_only_named(each, query) for each in value]
    if isinstance(value, dict):
        named = [key for key in value if re.search(rf"\b{key}\b", query)]
        return {key: _only_named(value[key], query) for key in named}
    return value


def _paged(items, cursor=None):
    start = int(cursor or 0)
    about = {"hasNextPage": start + _PAGE < len(items), "endCursor": str(start + _PAGE)}
    return {"pageInfo": about, "nodes": items[start : start + _PAGE]}


def _github(forge, path, asked):
    if path == "/graphql":
        if forge.unreadable and forge.unreadable in asked["query"]:
            return {"errors": [{"message": "Resource not accessible by personal access token"}]}
        if asked["query"].count("pullRequests(") * 2200 > 500_000:
            return {"errors": [{"message": "This query requests too many nodes"}]}
        data = _github_data(forge, asked["query"], asked.get("variables") or {})
        return {"data": _only_named(data, asked["query"])}
    if found := re.fullmatch(rf"/repos/{PROJECT}/actions/jobs/(\d+)/logs", path):
        return forge.log(int(found[1]))
    if path == f"/repos/{PROJECT}/actions/runs":
        (number,) = [each.number for each in forge.requests if each.commit == asked["head_sha"]]
        runs = [{"id": run, "workflow_id": 1, "event": "push"} for run in (number, 0)]
        return {"workflow_runs": runs}
    if found := re.fullmatch(rf"/repos/{PROJECT}/actions/runs/([1-9]\d*)/jobs", path):
        jobs = [
            {"id": job, "name": name, "conclusion": _conclusion(log).lower()}
            for job, (name, log) in forge.requests[int(found[1]) - 1].jobs.items()
        ]
        return {"jobs": jobs}
    if found := re.fullmatch(rf"/repos/{PROJECT}/collaborators/(\w+)/permission", path):
        if found[1].startswith("untold"):
            raise ValueError("Must have push access to view collaborator permission.")
        if found[1] not in PEOPLE:
            raise LookupError
        return {"permission": "write" if found[1].endswith("writer") else "read"}
    raise LookupError


def _conclusion(log):
    return {None: "SUCCESS", CANCELLED: "CANCELLED"}.get(log, "FAILURE")


def _github_data(forge, query, variables):
    def from_branch(branch):
        return [_github_request(each) for each in forge.requests[::-1] if each.branch == branch]

    if "createPullRequest" in query:
        new = variables["input"]
        owner, _, branch = new["headRefName"].rpartition(":")
        source = f"{owner}/project" if owner else PROJECT
        made = forge.open(branch, source, new["baseRefName"], new["title"], new["body"])
        return {"createPullRequest": {"pullRequest": _github_request(made)}}
    repository = {
        "id": "1",
        "name": "project",
        "owner": {"login": "team"},
        "defaultBranchRef": {"name": "main"},
        "viewerPermission": "WRITE",
    }
    for alias, branch in re.findall(r'(\w+): pullRequests\(headRefName: (".*?"), first', query):
        repository[alias] = {"nodes": from_branch(json.loads(branch))}
    if "headRefName" in variables:
        still_open = [e for e in from_branch(variables["headRefName"]) if e["state"] == "OPEN"]
        repository["pullRequests"] = {"nodes": still_open}
    if found := re.search(r"pullRequest\(number: (\d+)", query):
        request = forge.requests[int(found[1]) - 1]
        repository["pullRequest"] = _github_request(request, variables.get("endCursor"))
    return {"repository": repository}


def _github_request(request, cursor=None):
    def said(note):
        association = "NONE" if note.author.endswith("stranger") else "MEMBER"
        association = "CONTRIBUTOR" if note.author == "private_writer" else association
        author = {"login": note.author}
        return {"author": author, "authorAssociation": association, "body": note.text}

    threads = [
        {
            "isResolved": note.resolved,
            "path": note.path,
            "line": note.line,
            "diffSide": "LEFT" if note.is_on_old_line else "RIGHT",
            "comments": {"nodes": [said(note)]},
        }
        for note in request.notes
        if note.path
    ]
    reviews = [{"state": "COMMENTED", **said(note)} for note in request.notes if not note.path]
    suite = {"workflowRun": {"event": "push", "workflow": {"name": "CI"}}}
    runs = [*request.jobs.items(), *((1, (name, "")) for name in request.superseded)]
    checks = [
        {"name": name, "databaseId": job, "conclusion": _conclusion(log), "checkSuite": suite}
        for job, (name, log) in runs
    ]
    state = "FAILURE" if request.has_failed or request.superseded else "SUCCESS"
    rollup = {"state": state, "contexts": _paged(checks)}
    return {
        "id": str(request.number),
        "number": request.number,
        "url": f"http://{HOSTS['gh']}/{PROJECT}/pull/{request.number}",
        "state": request.state.upper(),
        "baseRefName": request.base,
        "headRefName": request.branch,
        "headRefOid": request.commit,
        "isCrossRepository": request.source != PROJECT,
        "headRepository": {"nameWithOwner": request.source},
        "headRepositoryOwner": {"login": request.source.partition("/")[0]},
        "reviewDecision": "CHANGES_REQUESTED" if request.wants_changes else None,
        "commits": {"nodes": [{"commit": {"statusCheckRollup": rollup if checks else None}}]},
        "reviewThreads": _paged(threads, cursor),
        "latestReviews": {"nodes": reviews},
    }


def _gitlab(forge, path, asked):
    if path.startswith("/api/graphql"):
        branches = json.loads(re.search(r"sourceBranches: (\[.*\]), first", asked["query"])[1])
        found = [_gitlab_node(each) for each in forge.requests[::-1] if each.branch in branches]
        page = _paged(found, (asked.get("variables") or {}).get("endCursor"))
        return {"data": _only_named({"project": {"mergeRequests": page}}, asked["query"])}
    match path.split("/")[3:]:
        case ["user"]:
            return {"id": 9, "username": "me"}
        case ["projects", name]:
            return _gitlab_project(forge, name)
        case ["projects", name, "merge_requests"]:
            source = _gitlab_project(forge, name)["path_with_namespace"]
            texts = asked["title"], asked.get("description", "")
            made = forge.open(asked["source_branch"], source, asked["target_branch"], *texts)
            return _gitlab_request(made)
        case ["projects", _, "merge_requests", number]:
            return _gitlab_request(forge.requests[int(number) - 1])
        case ["projects", _, "merge_requests", number, "discussions"]:
            return [{"notes": [_gitlab_note(e)]} for e in forge.requests[int(number) - 1].notes]
        case ["projects", _, "members", "all", user]:
            return {"access_level": {PEOPLE["writer"]: 30, PEOPLE["reader"]: 20}[int(user)]}
        case ["projects", _, "pipelines", number, "bridges"]:
            if int(number) > _CHILD or not forge.requests[int(number) - 1].has_child_pipeline:
                return []
            child = {"id": _CHILD + int(number), "project_id": _IDS[PROJECT]}
            failed = {"status": "failed", "allow_failure": False}
            return [
                {"name": "child", "downstream_pipeline": child, **failed},
                {"name": "never started", "downstream_pipeline": None, **failed},
            ]
        case ["projects", _, "pipelines", number, "jobs"]:
            request = forge.requests[int(number) % _CHILD - 1]
            if request.has_child_pipeline and int(number) < _CHILD:
                return []
            return [
                {
                    "id": job,
                    "name": name,
                    "status": "success" if log is None else "failed",
                    "allow_failure": False,
                }
                for job, (name, log) in request.jobs.items()
            ]
        case ["projects", _, "jobs", job, "trace"]:
            return forge.log(int(job))
    raise LookupError


def _gitlab_project(forge, name):
    path = {str(number): path for path, number in _IDS.items()}.get(name, unquote(name))
    return {
        "id": _IDS[path],
        "path_with_namespace": path,
        "default_branch": "main",
        "merge_requests_enabled": True,
        "merge_requests_access_level": "enabled",
        "web_url": f"http://{forge.host}/{path}",
        "ssh_url_to_repo": forge.remote(path),
        "http_url_to_repo": f"http://{forge.host}/{path}.git",
    }


def _gitlab_request(request):
    return {
        "id": request.number,
        "iid": request.number,
        "project_id": _IDS[PROJECT],
        "web_url": f"http://{HOSTS['glab']}/{PROJECT}/-/merge_requests/{request.number}",
        "head_pipeline": {"id": request.number} if request.checks else None,
    }


def _gitlab_node(request):
    status = "FAILED" if request.has_failed else "SUCCESS"
    pipeline = {"status": status, "sha": request.commit, "mergeRequestEventType": None}
    review = {"reviewState": "REQUESTED_CHANGES" if request.wants_changes else "UNREVIEWED"}
    return {
        "iid": str(request.number),
        "webUrl": _gitlab_request(request)["web_url"],
        "state": request.state.replace("open", "opened"),
        "sourceBranch": request.branch,
        "diffHeadSha": request.commit,
        "sourceProjectId": _IDS.get(request.source, 3),
        "targetProjectId": _IDS[PROJECT],
        "sourceProject": {"fullPath": request.source},
        "approved": True,
        "approvedBy": {"nodes": []},
        "detailedMergeStatus": "MERGEABLE",
        "reviewers": {"nodes": [{"mergeRequestInteraction": review}]},
        "headPipeline": pipeline if request.checks else None,
    }


def _gitlab_note(note):
    side = "old_line" if note.is_on_old_line else "new_line"
    return {
        "body": note.text,
        "author": {"id": PEOPLE[note.author], "username": note.author},
        "resolvable": True,
        "resolved": note.resolved,
        "position": note.path and {"new_path": note.path, side: note.line},
    }
