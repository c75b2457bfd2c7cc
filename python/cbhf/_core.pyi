from typing import Self, TextIO, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__version__: str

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

_Arrays = tuple[NDArray[np.float32], NDArray[np.uint32], NDArray[np.int64]]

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
    def encode(self, contexts: object) -> _Arrays: ...

@final
class Embedded:
    def __new__(cls, context: object, embedding: NDArray[np.float32]) -> Self: ...

# kernels.rs

def simd_level() -> str: ...

# bandit.rs

# simulation.rs

# stack.rs
