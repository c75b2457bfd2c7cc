import numpy as np
import pytest
from scipy import sparse

import cbhf
from cbhf.agents import Lessons

pytest.importorskip("torch")


@pytest.fixture(scope="session")
def demo():
    return cbhf.load("demo")


def _lists(lists):
    starts = np.cumsum([0, *map(len, lists)])
    return starts, np.array([member for one in lists for member in one], np.uint32)


@pytest.fixture
def lessons():
    """Makes `Lessons` of rows and a dict for each, which may name any column."""

    def make(rows, actions, *each):
        def column(name, default, dtype):
            return np.array([one.get(name, default) for one in each], dtype)

        weights = [one.get("weight", float("advised" in one or "rejected" in one)) for one in each]
        return Lessons(
            rows=sparse.csr_array(np.array(rows, np.float32)),
            actions=actions,
            round=column("round", 0, np.int64),
            first=column("first", True, bool),
            action=column("action", -1, np.int64),
            reward=column("reward", np.nan, float),
            success=column("reward", np.nan, float),
            probability=column("probability", np.nan, float),
            approved=column("approved", -1, np.int8),
            weight=np.array(weights, np.float32),
            credence=np.array([weight or np.nan for weight in weights], np.float32),
            complete=column("complete", False, bool),
            low=column("low", 0, float),
            right=column("right", 1, float),
            **{
                f"{name}_lists": _lists([one.get(name, []) for one in each])
                for name in ("advised", "rejected", "allowed")
            },
        )

    return make


@pytest.fixture
def learner():
    """Builds a recipe's agent as a bandit would."""

    def build(recipe, actions, seed=0):
        agent = recipe.build()
        agent.start(seed)
        agent.set_actions(actions)
        return agent

    return build
