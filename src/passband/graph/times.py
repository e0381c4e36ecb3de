"""Times as numbers."""

from typing import Any

import numpy as np

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError


def as_times(given: Any, count: int, item: str) -> Array:
    """As float64, with dates in seconds since 1970, and NaN where there is none."""
    values = to_array(given)
    if values.shape != (count,):
        raise PassbandError(f"there are {count} {item}s, but the times have shape {values.shape}")
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    import pandas as pd  # A slow import that numbers do not need.

    try:
        dates = pd.to_datetime(values, utc=True, format="ISO8601")
    except TypeError, ValueError:
        raise PassbandError(
            f"the {item}s' times must be numbers, or dates such as 2024-01-31"
        ) from None
    return (dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy(np.float64)
