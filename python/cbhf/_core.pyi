from typing import Self, final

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

# encoder.rs

# kernels.rs

def simd_level() -> str: ...

# bandit.rs

# simulation.rs

# stack.rs
