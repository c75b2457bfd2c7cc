"""Imports point one way: those in functions, those for type checkers, and those by name too."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import cbhf

# A module imports only from its own layer and those above it in this list. The longest name that
# fits a module gives its layer.
LAYERS = [
    ["_core", "_support", "decision", "errors"],
    ["_parts.recipe", "client", "pricing", "states", "events"],
    ["encoding"],
    ["data", "environments"],
    ["agents.protocol", "agents.recipe", "experts", "feedback", "gates"],
    ["neural"],
    ["agents"],
    ["_parts"],
    ["bandit"],
    ["scorecard", "sklearn"],
    ["simulation", "questions", "_parts.checks"],
    ["journal", "neural.__init__", "neural.stack", "neural.stacked_agent"],
    ["service"],
    ["logs"],
    ["review", "study"],
    ["labelling"],
    ["cli"],
    ["__init__", "__main__"],
]
LAYER = {name: place for place, names in enumerate(LAYERS) for name in names}

# `Bandit.fit_log` is a shorthand for a function of `cbhf.logs`, which can read a whole service.
EXEMPT = {("bandit.__init__", "logs.warm_start")}

ROOT = Path(cbhf.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
}


def imported_names(source):
    """The dotted name of everything that `source` imports, or names as "cbhf.module:Class"."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases):
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Constant(value=str(text)) if re.fullmatch(r"cbhf[\w.]+:\w+", text):
                yield text.replace(":", ".")


def home(name):
    """The module that defines a dotted name of the package."""
    parts = name.split(".")[1:]
    if parts[:1] in (["_core"], ["__version__"]):
        return "_core"
    starts = (parts[:length] for length in range(len(parts), -1, -1))
    candidates = (".".join(start + tail) for start in starts for tail in ([], ["__init__"]))
    return next(module for module in candidates if module in FILES)


def layer(module):
    return LAYER.get(".".join(module.split(".")[:2]), LAYER[module.split(".")[0]])


@pytest.fixture(scope="module")
def names():
    return {module: set(imported_names(path.read_text("utf-8"))) for module, path in FILES.items()}


@pytest.fixture(scope="module")
def imports(names):
    pairs = {
        (module, home(name))
        for module in names
        for name in names[module]
        if name.split(".")[0] == "cbhf"
    }
    return pairs - EXEMPT


def test_imports_are_found_wherever_they_stand():
    source = "def f():\n    from cbhf.data import dataset\n    return 'cbhf.gates:Budget'"
    assert sorted(map(home, imported_names(source))) == ["data.dataset", "gates"]


def test_no_module_imports_from_a_higher_layer(imports):
    assert sorted((module, used) for module, used in imports if layer(used) > layer(module)) == []


def test_no_modules_import_each_other_in_a_circle(imports):
    order = graphlib.TopologicalSorter()
    for module, used in imports:
        order.add(module, used)
    order.prepare()  # It raises a CycleError that lists the circle.


def test_only_the_neural_agents_import_torch(names):
    users = {module for module in names if any(n.split(".")[0] == "torch" for n in names[module])}
    assert {module.split(".")[0] for module in users} == {"neural"}
