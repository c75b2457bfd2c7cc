"""What `cbhf data info` says of a data set."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cbhf.data.dataset import Dataset
from cbhf.environments.candidates import CandidateData


def summarise(data: Dataset) -> dict[str, Any]:
    """Counts of the training rows, those of the test rows under `test`, and how all were read."""
    uses = np.bincount(data.labels.indices, minlength=len(data.actions))
    commonest = np.argsort(-uses, kind="stable")[:5]
    return {
        "name": data.name,
        **_counts(data),
        "test": None if data.test is None else _counts(data.test),
        "commonest": {data.actions[x]: float(uses[x] / len(data)) for x in commonest},
        "columns": [asdict(column) for column in data.columns],
        "notes": list(data.notes),
    }


def summarise_rounds(data: CandidateData) -> dict[str, Any]:
    """The same for rounds of candidates."""

    def counts(part: CandidateData) -> dict[str, float]:
        random, best = part.mean_rewards()
        return {
            "rounds": len(part),
            "candidates": int(part.sizes.sum()),
            "most_in_a_round": int(part.sizes.max()),
            "reward_at_random": round(random, 4),
            "reward_at_best": round(best, 4),
        }

    test = None if data.test is None else counts(data.test)
    return {"name": data.name, **counts(data), "test": test, "notes": list(data.notes)}


def _counts(data: Dataset) -> dict[str, int]:
    return {
        "rows": len(data),
        "features": data.features.shape[1],
        "actions": len(data.actions),
        "values": data.features.nnz,
        "labels": data.labels.nnz,
        "unlabelled_rows": int((np.diff(data.labels.indptr) == 0).sum()),
    }
