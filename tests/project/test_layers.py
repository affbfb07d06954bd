import ast
from graphlib import TopologicalSorter

from git_agent_wt.verbs import VERBS
from tests.scratch import PROJECT

PACKAGE = PROJECT / "git_agent_wt"
LAYERS = [
    "cli",
    "agents",
    "api",
    "actions",
    "setup",
    "review",
    "landing",
    "gate",
    "runs",
    "worktrees",
    "workspace",
    "forge",
    "status",
    "trash",
    "guard",
    "history",
    "timeline",
    "changes",
    "state",
    "git",
    "system",
    "verbs",
    "errors",
    "wording",
]
ONLY_IN = {
    "sh": "git.calls",
    "filelock": "system.locks",
    "watchfiles": "timeline.watching",
    "markdown_it": "runs.backlog.markdown",
    "dotenv": "system.env_files",
    "sqlite3": "state.database",
    "psutil": ("system.process_table", "guard.servers"),
    "click": "cli.",
    "textual": "cli.dashboard.",
    "mcp": "agents.mcp_",
}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {
    module_name(path): list(ast.walk(ast.parse(path.read_text())))
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.name.startswith("_")
}


def imported_by(module):
    """Every dotted name that it imports, also inside a function or for types alone."""
    for node in MODULES[module]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def our_modules_in(module):
    for name in imported_by(module):
        if name.startswith("git_agent_wt.") and name != "git_agent_wt.__version__":
            inner = name.removeprefix("git_agent_wt.")
            yield inner if inner in MODULES else inner.rpartition(".")[0]


GRAPH = {module: set(our_modules_in(module)) for module in MODULES}
EDGES = [(module, other) for module, others in GRAPH.items() for other in others]


def layer(module):
    return LAYERS.index(module.partition(".")[0])


def test_imports_point_down():
    assert ("cli.landing", "actions.merge") in EDGES
    assert [(upper, lower) for upper, lower in EDGES if layer(upper) > layer(lower)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(MODULES)


def test_no_action_imports_another():
    assert [edge for edge in EDGES if all(each.startswith("actions.") for each in edge)] == []


def test_each_verb_has_its_function_in_its_subject():
    functions = {
        (module, node.name)
        for module, nodes in MODULES.items()
        for node in nodes
        if isinstance(node, ast.FunctionDef) and node.name.startswith("do_")
    }
    assert functions == {(f"cli.{blurb.subject}", f"do_{name}") for name, blurb in VERBS.items()}


def test_each_dependency_has_one_home():
    uses = {(module, name.partition(".")[0]) for module in MODULES for name in imported_by(module)}
    uses = {(module, library) for module, library in uses if library in ONLY_IN}
    assert {library for _, library in uses} == set(ONLY_IN)
    assert [use for use in uses if not use[0].startswith(ONLY_IN[use[1]])] == []


def test_only_the_command_line_prints():
    printing = {
        module.partition(".")[0]
        for module, nodes in MODULES.items()
        if any(getattr(node, "id", "") == "print" for node in nodes)
    }
    assert printing == {"cli"}
