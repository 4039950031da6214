"""Type aliases that all layers share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
# A two-dimensional float64 array or a SciPy CSR array. SciPy ships no types.
Matrix: TypeAlias = Any
