import ast

from tests.scratch import PROJECT

LAYERS = [
    "cli",
    "agents",
    "api",
    "actions",
    "runs",
    "workspace",
    "trash",
    "guard",
    "repo",
    "errors",
    "wording",
]
ONLY_IN = {
    "sh": "repo/git.py",
    "filelock": "repo/locks.py",
    "click": "cli/",
    "mcp": "agents/mcp_server.py",
}


def modules():
    package = PROJECT / "git_agent_wt"
    for path in package.rglob("[a-z]*.py"):
        yield str(path.relative_to(package)), list(ast.walk(ast.parse(path.read_text())))


def imports():
    for path, nodes in modules():
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path, (prefix + alias.name).split(".")) for alias in node.names)


def test_imports_point_down():
    edges = {
        (path.split("/")[0].removesuffix(".py"), name[1])
        for path, name in imports()
        if name[0] == "git_agent_wt" and name[1] != "__version__"
    }
    assert ("cli", "actions") in edges
    assert [
        (upper, lower) for upper, lower in edges if LAYERS.index(upper) > LAYERS.index(lower)
    ] == []


def test_each_dependency_has_one_home():
    uses = [(path, name[0]) for path, name in imports() if name[0] in ONLY_IN]
    assert {library for _, library in uses} == set(ONLY_IN)
    assert [
        (path, library) for path, library in uses if not path.startswith(ONLY_IN[library])
    ] == []


def test_only_the_command_line_prints():
    printing = {
        path
        for path, nodes in modules()
        if any(getattr(node, "id", "") == "print" for node in nodes)
    }
    assert {path.split("/")[0] for path in printing} == {"cli"}
