"""Names for the array types used throughout."""

from typing import Any

from numpy.typing import NDArray

Pixels = NDArray[Any]  # uint8, (height, width, channels), RGB or RGBA
Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[Any]
