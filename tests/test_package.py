import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cbhf

# A module imports only from its own layer and those below, except inside a function.
LAYERS = [
    ["_core", "_support", "decision", "errors"],
    ["_parts.recipe", "states", "events"],
    ["encoding"],
    ["data"],
    ["agents", "experts", "feedback", "gates"],
    ["_parts"],
    ["bandit"],
    ["simulation", "questions", "_parts.checks"],
    ["neural", "journal"],
    ["service"],
    ["logs"],
    ["review", "study"],
    ["cli"],
    ["__init__", "__main__"],
]
LAYER = {name: place for place, names in enumerate(LAYERS) for name in names}


def layer(names):
    return LAYER.get(".".join(names[:2]), LAYER[names[0]])


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize("code", ["import cbhf", "from cbhf.cli import main; main(['--help'])"])
def test_starting_up_imports_nothing_heavy(code):
    assert not loaded_by(code) & {"torch", "polars", "matplotlib", "scipy", "fastapi"}


def test_a_simulation_needs_neither_torch_nor_polars():
    assert not loaded_by("import cbhf; cbhf.simulate(cbhf.load('demo'))") & {"torch", "polars"}


def test_imports_point_one_way_and_only_the_neural_agents_import_torch():
    root = Path(cbhf.__file__).parent
    for path in root.rglob("*.py"):
        module = path.relative_to(root).with_suffix("").parts
        tree = ast.parse(path.read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (getattr(node, "module", None) or node.names[0].name).split(".")
                assert names[0] != "torch" or module[0] == "neural", path
                if node in tree.body and names[0] == "cbhf" and len(names) > 1:
                    assert layer(names[1:]) <= layer(module), path
