"""The state of a part written in Python, as bytes that hold no code."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from cbhf._parts.recipe import to_json

State = dict[str, Any]
"""NumPy arrays and JSON values, by name."""

_JSON = "__json__"


def pack(state: State) -> bytes:
    """A safetensors file of the arrays, with one more array that holds all else as JSON."""
    arrays = {k: np.asarray(v, order="C") for k, v in state.items() if isinstance(v, np.ndarray)}
    try:
        text = to_json({key: value for key, value in state.items() if key not in arrays})
        return safetensors.numpy.save({**arrays, _JSON: np.frombuffer(text.encode(), np.uint8)})
    except (TypeError, ValueError, safetensors.SafetensorError) as error:
        raise TypeError(f"state() must give numeric arrays and JSON values: {error}") from None


def unpack(packed: bytes) -> State:
    """The inverse of `pack`."""
    state: State = safetensors.numpy.load(packed)
    state.update(json.loads(state.pop(_JSON).tobytes()))
    return state
