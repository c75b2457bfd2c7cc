"""What a CUDA graph needs of an update, checked on a processor by a stand-in for one."""

import contextlib

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cbhf import _core
from cbhf.neural import graphs, inputs, perceptron, simulate_stack, stacked_agent


class Recording(TorchDispatchMode):
    """Like a graph, it repeats the same kernels on the same memory, and runs no Python."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.kernels, self.done = [], False

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel is not torch.ops.aten._local_scalar_dense.default, "a graph cannot wait"
        made = kernel(*args, **kwargs or {})
        if not kernel.is_view:
            self.kernels.append((kernel, args, kwargs or {}, tree_leaves(made)))
        return made

    def capture_begin(self, *args, **kwargs):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        self.done = True

    @torch.no_grad()
    def replay(self):
        # Unlike a true capture, this one has done the work once already.
        if not self.done:
            Recording.replays += 1
            for kernel, args, kwargs, made in self.kernels:
                for kept, fresh in zip(made, tree_leaves(kernel(*args, **kwargs)), strict=True):
                    kept.data.copy_(fresh)
        self.done = False


@pytest.mark.parametrize("name", ["ppo", "ppo-lstm", "reinforce", "actor-critic"])
def test_a_replayed_update_learns_what_a_plain_one_does(demo, name, monkeypatch):
    def heads():
        shared = {"agent": f"{name}:hidden=8,batch=8", "gate": "periodic:2", "rounds": 160}
        runs = simulate_stack(demo, [shared | {"expert": quality} for quality in (0.9, 0.0)])
        return [_core.agent_adapter(run.bandit._core).agent.state()["head"] for run in runs]

    @contextlib.contextmanager
    def with_graphs(*arguments, plain=stacked_agent.stacked):
        with plain(*arguments) as agent:
            agent.stack.graphs = graphs.Graphs()
            yield agent

    monkeypatch.setattr(perceptron, "as_inputs", lambda *given, **_: inputs.DenseInputs(*given))
    expected = heads()
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(stacked_agent, "stacked", with_graphs)
    monkeypatch.setattr(Recording, "replays", 0)
    np.testing.assert_array_equal(heads(), expected)
    assert Recording.replays > 10
