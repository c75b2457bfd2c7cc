import os
import sys
import time

import pytest

AGENT = '''
import os, time
import numpy as np
from {name}_choice import ACTION

BALLAST = []

class Fixed:
    """Always plays one action. It can be told to dawdle, or to fail with one seed."""

    def __init__(self, sleep=0.0, fail=None, crash=None, log=None, grow=0):
        self.grow = grow
        self.sleep, self.fail, self.crash, self.log = sleep, fail, crash, log

    def start(self, seed):
        print("starting")
        if self.log:
            BALLAST.append(b"x" * self.grow)
            with open(self.log, "a") as log:
                print(os.getpid(), os.getppid(), file=log)
        time.sleep(self.sleep)
        if seed == self.fail:
            raise RuntimeError("no luck \\x1b[31m[bold]")
        if seed == self.crash:
            os._exit(9)

    def set_actions(self, count):
        self.count = count

    def scores(self, rows):
        return np.tile(np.arange(self.count) == ACTION, (rows.shape[0], 1))

    def learn(self, lessons): ...
    def state(self): return {{}}
    def restore(self, state): ...
'''


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The name of a module in the working folder. Its agent plays what NAME_choice.py says."""
    name = f"own_{os.urandom(4).hex()}"
    (tmp_path / f"{name}.py").write_text(AGENT.format(name=name))
    (tmp_path / f"{name}_choice.py").write_text("ACTION = 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return name


@pytest.fixture
def until():
    """Waits for a condition, and gives its value."""

    def wait(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait
