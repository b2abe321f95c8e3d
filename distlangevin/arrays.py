"""Names for the array types in signatures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

# Numba makes a float of the difference of a signed and an unsigned index, so kernels convert the unsigned one.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
