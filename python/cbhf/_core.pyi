from collections.abc import Callable, Sequence
from typing import Any, Self, TextIO, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "MAX_ACTIONS",
    "MAX_CANDIDATES",
    "MAX_DEPTH",
    "MAX_FEATURES",
    "MAX_PREFIX",
    "MAX_TOP",
    "Bandit",
    "Cells",
    "Embedded",
    "Encoder",
    "Matrix",
    "Offers",
    "ParsedColumn",
    "RewardModel",
    "__version__",
    "agent_adapter",
    "annotate_examples",
    "ascend_sparse",
    "column_key",
    "context_hashes",
    "frame_is_tidy",
    "frame_numbers",
    "held_out_reward",
    "is_missing_name",
    "literal",
    "moments",
    "normalised",
    "read_arff",
    "read_arff_header",
    "read_libsvm",
    "read_vw",
    "read_xc",
    "simd_level",
    "similar_examples",
    "simulate",
    "simulate_stack",
    "uncertainty",
    "well_formed",
    "write_rows",
]
__version__: str
MAX_ACTIONS: int
MAX_CANDIDATES: int
MAX_DEPTH: int
MAX_FEATURES: int
MAX_PREFIX: int
MAX_TOP: int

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
def read_libsvm(text: TextIO) -> tuple[_Parsed, bool, NDArray[np.uint32]]: ...
def read_arff_header(text: TextIO) -> tuple[str, list[tuple[str, str, str]]]: ...
def read_arff(
    text: TextIO, roles: list[str]
) -> tuple[_Parsed, list[str], list[list[str | None]], int, int]: ...
def write_rows(
    features: Matrix, labels: Matrix, numbers: NDArray[np.int64], one_based: bool
) -> bytes: ...

# cell.rs

def well_formed(text: str) -> str: ...
def literal(text: str, bare: bool = False) -> list[Any] | dict[str, Any] | None: ...
def is_missing_name(text: str) -> bool: ...
def normalised(text: str) -> str: ...
def column_key(name: str) -> str: ...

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
    def may_have_text(self) -> bool: ...
    @property
    def accepts_all(self) -> bool: ...
    def reads_like(self, other: Encoder) -> bool: ...
    @property
    def width(self) -> int | None: ...
    @property
    def expects(self) -> str: ...
    def mismatch(self, context: object) -> tuple[list[str], list[str]]: ...
    def passage(self, context: object) -> str: ...
    def encode(self, contexts: object) -> _Encoded: ...
    def encode_columns(
        self, columns: Sequence[tuple[str, Cells]], rows: int, place: Callable[[int], str]
    ) -> _Encoded: ...
    def is_encoded(self, width: int) -> bool: ...
    def ignores(self, column: str) -> bool: ...
    def has_object(self, name: str) -> bool: ...

# cells.rs

def frame_is_tidy(frame: object) -> list[bool]: ...
def frame_numbers(frame: object) -> list[list[ParsedColumn | None]]: ...

@final
class Cells:
    def __new__(cls, column: object) -> Self: ...
    def has_leading_zeros(self) -> bool: ...
    def numbers(self, unit: str, comma: bool, most_strays: int) -> ParsedColumn | None: ...
    def flags(self) -> ParsedColumn: ...
    def days(self, month_first: bool, most_strays: int) -> ParsedColumn | None: ...

@final
class ParsedColumn:
    missing: int
    strays: int
    finite: int
    low: float
    high: float
    whole: bool
    first: float
    values: NDArray[np.float64]
    cells: Cells
    def variety(self, size: int) -> float: ...

@final
class Embedded:
    def __new__(cls, context: object, embedding: NDArray[np.float32]) -> Self: ...

# logs.rs

def read_vw(text: TextIO) -> dict[str, Any]: ...
def context_hashes(contexts: Matrix) -> NDArray[np.uint64]: ...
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

def annotate_examples(bandit: Bandit, rows: Matrix, notes: list[str]) -> None: ...
def similar_examples(
    bandit: Bandit, context: Matrix, count: int
) -> list[tuple[str | None, list[str | int], str, float, int | None]]: ...
def uncertainty(beliefs: NDArray[np.float32]) -> NDArray[np.float32]: ...
def simd_level() -> str: ...

# candidates.rs

_Offered = dict[Any, Any]

@final
class Offers:
    def __new__(cls, features: Matrix, sizes: NDArray[np.int64], ids: object) -> Self: ...
    @staticmethod
    def read(encoder: Encoder, rounds: list[_Offered]) -> Offers: ...

# bandit.rs

_Parts = tuple[object, object, object]
_Data = tuple[Matrix, Matrix]
_Problem = tuple[
    Matrix, Matrix, tuple[NDArray[np.float64], NDArray[np.float64]] | None, Offers | None
]
_Fields = tuple[Any, ...]  # Those of cbhf.Decision.
_Assessed = tuple[
    NDArray[np.float32],
    NDArray[np.float32],
    NDArray[np.float64],
    NDArray[np.float64],
    list[Any],
    NDArray[np.float64],
    NDArray[np.float64],
]

@final
class Bandit:
    def __new__(
        cls, actions: object, parts: _Parts, limits: str, horizon: int | None, seed: int
    ) -> Self: ...
    @staticmethod
    def restore(parts: _Parts, seed: int, read_chunk: Callable[[], bytes]) -> Bandit: ...
    @staticmethod
    def migrate(parts: _Parts, seed: int, blocks: list[bytes]) -> Bandit: ...
    def save(self, write_chunk: Callable[[bytes], None]) -> None: ...
    @staticmethod
    def name(value: object, argument: str) -> str | int: ...
    @staticmethod
    def names(values: object, argument: str) -> list[str | int]: ...
    def set_encoder(self, encoder: Encoder) -> None: ...
    def set_candidate_encoder(self, encoder: Encoder) -> None: ...
    def describe_actions(self, features: list[Any]) -> None: ...
    def set_prefix(self, prefix: str) -> None: ...
    def record(self, expiries: bool, everything: bool) -> None: ...
    def take_events(self) -> str | None: ...
    def apply(
        self, event: str, context: object, candidates: _Offered | None, from_journal: bool
    ) -> tuple[int, int]: ...
    def read_clock(self, reading: float) -> float: ...
    def trust_clock(self) -> None: ...
    def is_learning(self) -> bool: ...
    def set_gate(self, gate: object, horizon: int | None) -> None: ...
    def actions(self) -> list[tuple[int, str | int]]: ...
    def decide(
        self,
        context: object,
        allowed: object,
        candidates: _Offered | None,
        id: object,
        terms: tuple[bool, int],
        now: float,
    ) -> _Fields: ...
    def decide_batch(
        self,
        contexts: Matrix,
        allowed: list[Any],
        offers: Offers | None,
        ids: list[Any],
        terms: tuple[bool, int],
        now: float,
    ) -> list[_Fields]: ...
    def annotate(self, round: int, note: str | None, candidates: str | None) -> None: ...
    def advise(
        self, answers: list[tuple[Any, Any, Any, bool]], expert: str, now: float
    ) -> list[tuple[_Fields, str | int | None]]: ...
    def charge(self, id: object, amount: float, now: float) -> None: ...
    def decline(self, id: object, now: float) -> tuple[_Fields, str | int | None]: ...
    def accounts(self) -> str: ...
    def experts(self) -> str: ...
    def reward(
        self, id: object, played: object, reward: object, correct: object, now: float
    ) -> None: ...
    def reward_batch(self, rewards: list[tuple[Any, ...]], now: float) -> None: ...
    def expire(self, id: object, reward: bool, now: float) -> None: ...
    def make_room(self, time: float) -> None: ...
    def question(
        self, id: object
    ) -> tuple[_Fields, list[str | int] | None, float | None] | None: ...
    def questions(self) -> list[_Fields]: ...
    def reward_checksum(self) -> float: ...
    def credit(self, now: float) -> float | None: ...
    def stats(self, now: float) -> str: ...
    def assess(
        self, context: object, allowed: object, candidates: _Offered | None, top: int
    ) -> _Assessed: ...
    def assess_batch(
        self, contexts: Matrix, allowed: list[Any], offers: Offers | None, places: list[int]
    ) -> _Assessed: ...
    def fit_candidates(
        self,
        contexts: Matrix,
        offers: Offers | None,
        rewards: NDArray[np.float64],
        places: NDArray[np.uint32],
        probabilities: NDArray[np.float64],
        advised: NDArray[np.bool_],
    ) -> None: ...
    def fit(self, data: _Data, actions: object, as_names: bool = False) -> None: ...
    def calibrate(self, data: _Data, actions: object) -> None: ...
    def fallback(self) -> str | int | None: ...
    def set_fallback(self, action: object) -> None: ...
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
    train: _Problem,
    test: _Problem | None,
    progress: Callable[[int], object] | None,
) -> dict[str, Any]: ...
def held_out_reward(bandit: Bandit, test: _Problem) -> float: ...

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
    prepared: list[tuple[Bandit, object, str, _Problem, _Problem | None]],
    pool: object,
    threads: int,
) -> list[dict[str, Any]]: ...
