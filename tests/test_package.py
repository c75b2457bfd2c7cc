import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cbhf

# A module imports only from its own layer and those below, except inside a function.
LAYERS = [
    ["_core", "arguments", "atomic", "decision", "extras", "faults"],
    ["recipe", "sheets", "states"],
    ["data", "contexts"],
    ["agents", "experts", "feedback", "gates"],
    ["adapters"],
    ["bandit"],
    ["simulation", "checks"],
    ["comparison", "neural", "service"],
    ["logs", "plots"],
    ["review", "study"],
    ["cli"],
    ["__init__", "__main__"],
]
LAYER = {name: place for place, names in enumerate(LAYERS) for name in names}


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
        part = path.relative_to(root).parts[0].removesuffix(".py")
        tree = ast.parse(path.read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (getattr(node, "module", None) or node.names[0].name).split(".")
                assert names[0] != "torch" or part == "neural", path
                if node in tree.body and names[0] == "cbhf" and len(names) > 1:
                    assert LAYER[names[1]] <= LAYER[part], path
