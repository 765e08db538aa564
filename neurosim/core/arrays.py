"""Array type aliases. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
