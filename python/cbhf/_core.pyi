from collections.abc import Callable, Sequence
from typing import Any, Self, TextIO, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "MAX_ACTIONS",
    "MAX_DEPTH",
    "MAX_FEATURES",
    "Bandit",
    "Cells",
    "Embedded",
    "Encoder",
    "Matrix",
    "RewardModel",
    "__version__",
    "agent_adapter",
    "ascend_sparse",
    "context_keys",
    "moments",
    "read_arff",
    "read_arff_header",
    "read_libsvm",
    "read_vw",
    "read_xc",
    "simd_level",
    "simulate",
    "simulate_stack",
    "survey",
    "uncertainty",
    "write_rows",
]
__version__: str
MAX_ACTIONS: int
MAX_DEPTH: int
MAX_FEATURES: int

# matrix.rs

@final
class Matrix:
    def __new__(
        cls,
        starts: NDArray[np.int64],
        indices: NDArray[np.uint32],
        values: NDArray[np.float32],
        width: int,
    ) -> Self: ...

# readers.rs

_Arrays: TypeAlias = tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float32], int]
_Parsed: TypeAlias = tuple[_Arrays, _Arrays, list[str]]

def read_xc(text: TextIO) -> _Parsed: ...
def read_libsvm(text: TextIO) -> tuple[_Parsed, bool]: ...
def read_arff_header(text: TextIO) -> tuple[str, list[tuple[str, str]]]: ...
def read_arff(
    text: TextIO, roles: list[str]
) -> tuple[_Parsed, list[str], list[list[str | None]], int, int]: ...
def write_rows(
    features: Matrix, labels: Matrix, numbers: NDArray[np.int64], one_based: bool
) -> bytes: ...

# encoder.rs

_Encoded: TypeAlias = tuple[NDArray[np.float32], NDArray[np.uint32], NDArray[np.int64]]

@final
class Encoder:
    WIDTH: int
    def __new__(cls) -> Self: ...
    @staticmethod
    def of_width(width: int) -> Encoder: ...
    @staticmethod
    def of_columns(columns: str) -> Encoder: ...
    @staticmethod
    def from_bytes(state: bytes) -> Encoder: ...
    def to_bytes(self) -> bytes: ...
    @property
    def has_columns(self) -> bool: ...
    @property
    def width(self) -> int | None: ...
    @property
    def expects(self) -> str: ...
    def missing(self, context: object) -> list[str]: ...
    def passage(self, context: object) -> str: ...
    def encode(self, contexts: object) -> _Encoded: ...
    def encode_columns(
        self, columns: Sequence[tuple[str, Cells]], rows: int, place: Callable[[int], str]
    ) -> _Encoded: ...
    def is_encoded(self, width: int) -> bool: ...
    def ignores(self, column: str) -> bool: ...

def survey(values: NDArray[np.float64]) -> tuple[int, int, float, float, bool]: ...

@final
class Cells:
    def __new__(cls, column: object) -> Self: ...
    def is_trimmed(self) -> bool: ...
    def has_leading_zeros(self) -> bool: ...
    def numbers(self, unit: str, comma: bool, most_strays: int) -> NDArray[np.float64] | None: ...
    def days(self, month_first: bool, most_strays: int) -> NDArray[np.float64] | None: ...

@final
class Embedded:
    def __new__(cls, context: object, embedding: NDArray[np.float32]) -> Self: ...

# logs.rs

def read_vw(text: TextIO) -> dict[str, Any]: ...
def context_keys(contexts: Matrix) -> NDArray[np.uint64]: ...
def moments(
    parts: list[tuple[float, NDArray[np.float64]]], count: int
) -> tuple[float, float, float]: ...

@final
class RewardModel:
    def __new__(
        cls,
        contexts: Matrix,
        played: NDArray[np.uint32],
        rewards: NDArray[np.float32],
        weights: NDArray[np.float32],
        rounds: NDArray[np.uint32],
        actions: int,
    ) -> Self: ...
    def logits(self, contexts: Matrix) -> NDArray[np.float32]: ...

# kernels.rs

def uncertainty(beliefs: NDArray[np.float32]) -> NDArray[np.float32]: ...
def simd_level() -> str: ...

# bandit.rs

_Parts = tuple[object, object, object]
_Data = tuple[Matrix, Matrix]
_Fields = tuple[str | int, str | int, float | None, float, bool, bool, float, int, str | None]
_Assessed = tuple[
    NDArray[np.float32], NDArray[np.float32], NDArray[np.float64], NDArray[np.float64], list[Any]
]

@final
class Bandit:
    def __new__(
        cls, actions: object, parts: _Parts, limits: str, horizon: int | None, seed: int
    ) -> Self: ...
    @staticmethod
    def restore(parts: _Parts, seed: int, states: list[bytes]) -> Bandit: ...
    def save(self) -> list[NDArray[np.uint8]]: ...
    def set_encoder(self, encoder: Encoder) -> None: ...
    def set_prefix(self, prefix: str) -> None: ...
    def set_limits(self, limits: str) -> None: ...
    def set_gate(self, gate: object, horizon: int | None) -> None: ...
    def actions(self) -> list[tuple[int, str | int]]: ...
    def add_action(self, action: object) -> None: ...
    def remove_action(self, action: object) -> None: ...
    def decide(
        self,
        context: object,
        allowed: object,
        id: object,
        ask: bool,
        now: float,
        recorded: tuple[object, float, float, float] | None,
    ) -> _Fields: ...
    def decide_batch(
        self, contexts: Matrix, allowed: list[Any], ids: list[Any], ask: bool, now: float
    ) -> list[_Fields]: ...
    def annotate(self, round: int, note: str) -> None: ...
    def advise(
        self, answers: list[tuple[Any, Any, Any, bool, Any]], expert: str, now: float
    ) -> list[tuple[_Fields, str | int | None]]: ...
    def reward(
        self, id: object, played: object, reward: object, correct: object, now: float
    ) -> None: ...
    def reward_batch(self, rewards: list[tuple[Any, ...]], now: float) -> None: ...
    def expire(self, id: object, reward: bool, now: float) -> None: ...
    def forget_open(self) -> None: ...
    def take_expired(self) -> list[tuple[str | int, bool, bool, float | None]]: ...
    def questions(self) -> list[_Fields]: ...
    def seen(self) -> list[tuple[int, int, int, float]]: ...
    def stats(self, now: float) -> str: ...
    def assess(self, context: object, allowed: object, look: bool) -> _Assessed: ...
    def assess_batch(self, contexts: Matrix, allowed: list[Any]) -> _Assessed: ...
    def fit(self, data: _Data, actions: object) -> None: ...
    def fit_log(
        self,
        contexts: Matrix,
        actions: object,
        rewards: NDArray[np.float64],
        probabilities: NDArray[np.float64],
    ) -> None: ...

# simulation.rs

def simulate(
    bandit: Bandit,
    expert: object,
    plan: str,
    train: _Data,
    test: _Data | None,
    progress: Callable[[int], object] | None,
) -> dict[str, Any]: ...

# first_layer.rs

def ascend_sparse(
    starts: NDArray[np.int32],
    indices: NDArray[np.int32],
    values: NDArray[np.float32],
    step: tuple[NDArray[Any], ...],
) -> None: ...

# stack.rs

def agent_adapter(bandit: Bandit) -> Any: ...
def simulate_stack(
    prepared: list[tuple[Bandit, object, str, _Data, _Data | None]], pool: object, threads: int
) -> list[dict[str, Any]]: ...
