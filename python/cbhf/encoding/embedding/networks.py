"""The network of an embedding model, which gives each token a vector."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from cbhf._support.extras import needs
from cbhf.encoding.embedding.bert import Bert

Network = Callable[[NDArray[np.int64]], NDArray[np.float32]]
"""From texts × tokens ids to texts × tokens × width values."""

_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
_ONNX_INPUTS: dict[str, Callable[[NDArray[np.int64]], NDArray[np.int64]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
_BERT_DEFAULTS = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
_MAX_THREADS = 8


def thread_count() -> int:
    """How many threads may embed: `OMP_NUM_THREADS`, or else the cores that this process may use.

    By itself, ONNX Runtime would take every core of the host, even in a small container.
    """
    from joblib import cpu_count

    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or min(int(cpu_count()), _MAX_THREADS)


def load_network(weights: Path, config: dict[str, Any]) -> Network:
    """The network in an ONNX or a safetensors file. `config` is its config.json."""
    if weights.suffix == ".onnx":
        return _onnx(weights)
    stated = _BERT_DEFAULTS | config
    for key, wanted in ({"model_type": "bert"} | _BERT_DEFAULTS).items():
        if stated.get(key) != wanted:
            raise ValueError(
                f"embed: {weights.parent} has no ONNX export, and only a plain BERT runs without "
                f"one; its {key} is {stated.get(key)}. Export it with `optimum-cli export onnx`, "
                "and give that folder"
            )
    return Bert(load_weights(weights), config)


def load_weights(path: Path) -> dict[str, NDArray[np.float32]]:
    """The floating-point arrays of a safetensors file, by name."""
    try:
        stored = safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(f"embed: {path} cannot be loaded ({error})") from None
    arrays = {}
    for name, array in stored:
        if array["dtype"] == "BF16":  # NumPy lacks bfloat16, which is the upper half of a float32.
            values = (np.frombuffer(array["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif array["dtype"] in _FLOATS:
            values = np.frombuffer(array["data"], _FLOATS[array["dtype"]])
        elif name.endswith("_ids"):
            continue
        else:
            raise ValueError(
                f"embed: {path} holds {array['dtype']} values, which are not supported"
            )
        arrays[name] = values.astype(np.float32, copy=False).reshape(array["shape"])
    return arrays


def _onnx(path: Path) -> Network:
    with needs("text"):
        import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base.
        raise ValueError(f"embed: {path} cannot be loaded ({error})") from None
    inputs = {one.name: "i4" if "int32" in one.type else "i8" for one in session.get_inputs()}
    if unknown := inputs.keys() - _ONNX_INPUTS.keys():
        raise ValueError(f"embed: {path} needs the input {min(unknown)}, which is not supported")
    outputs = [one.name for one in session.get_outputs() if len(one.shape) == 3]
    if not outputs or outputs[0] == "logits":
        raise ValueError(
            f"embed: {path} gives no vector for each token. Export it for feature extraction"
        )

    def run(ids: NDArray[np.int64]) -> NDArray[np.float32]:
        feed = {name: _ONNX_INPUTS[name](ids).astype(kind) for name, kind in inputs.items()}
        return np.asarray(session.run(outputs[:1], feed)[0], np.float32)

    return run
