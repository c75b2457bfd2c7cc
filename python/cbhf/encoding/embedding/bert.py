"""BERT's forward pass (Devlin et al. 2019), for a model that is published without ONNX.

Most small sentence models are BERTs, and one that a user has fine-tuned is saved without ONNX. The
library that would run it, transformers, needs PyTorch, which is far larger than this package.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

States = Any  # NumPy's types lose the dtype in most of these steps.


class Bert:
    """The network, from the arrays of its model.safetensors and from its config.json."""

    def __init__(self, weights: dict[str, NDArray[np.float32]], config: dict[str, Any]) -> None:
        # The first BERTs call a normalisation's weight and bias gamma and beta.
        self._weights = {
            name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): array
            for name, array in weights.items()
        }
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]

    def __call__(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        states = words[ids] + positions[: ids.shape[1]] + types[0]
        states = self._layer_norm("embeddings", states.reshape(ids.size, -1))
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._attention(f"{layer}.attention.self", states, *ids.shape)
            states = self._residual(f"{layer}.attention.output", states, attended)
            wide = self._linear(f"{layer}.intermediate.dense", states)
            states = self._residual(f"{layer}.output", states, wide * ndtr(wide))  # GELU
        return np.asarray(states.reshape(*ids.shape, -1), np.float32)

    def _attention(self, name: str, states: States, texts: int, tokens: int) -> States:
        query, key, value = (
            self._linear(f"{name}.{part}", states)
            .reshape(texts, tokens, self._heads, -1)
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        weights = softmax(query @ key.swapaxes(2, 3) * query.shape[3] ** -0.5, axis=3)
        return (weights @ value).swapaxes(1, 2).reshape(states.shape)

    def _residual(self, name: str, states: States, change: States) -> States:
        return self._layer_norm(name, states + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, states: States) -> States:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _layer_norm(self, name: str, states: States) -> States:
        spread = np.sqrt(states.var(axis=1, keepdims=True) + self._epsilon)
        standard = (states - states.mean(axis=1, keepdims=True)) / spread
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return standard * scale + shift
