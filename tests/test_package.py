import subprocess
import sys

import pytest


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize("code", ["import cbhf", "from cbhf.cli import main; main(['--help'])"])
def test_starting_up_imports_nothing_heavy(code):
    assert not loaded_by(code) & {"torch", "polars", "matplotlib", "scipy", "fastapi"}


def test_a_simulation_needs_neither_torch_nor_polars():
    assert not loaded_by("import cbhf; cbhf.simulate(cbhf.load('demo'))") & {"torch", "polars"}
