"""The few directions that a support amplifies far more than all the others.

Hubs give an unnormalized support such directions, and a random vector's chance overlap with them
drowns the rest of the trace. Taking them out of the vectors, and adding their share exactly, cures
that. Any orthonormal directions leave the estimate unbiased, so rough ones are enough.
"""

import numpy as np

from passband.analysis.sampling import in_range, sign_panel
from passband.base.arrays import Array
from passband.filters.support import Operator
from passband.kernels import panels
from passband.kernels.panels import lane_dots

# n Σσ⁴ / (Σσ²)² over the singular values is 1 if all are equal, and 2 or 3 for GCN.
_DOMINATED = 6
_ITERATIONS = 3


def dominant_directions(
    supports: list[Operator], null: Array, lanes: int, seed: int
) -> Array | None:
    """An orthonormal panel, orthogonal to ``null``, or None if no support calls for one."""
    if not supports or len(null) < 8 * lanes:
        return None
    # A stream of its own keeps these vectors independent of those that the estimate uses.
    panel = sign_panel(null[:, None], lanes, [seed, 0, 2])
    unevenness = [_unevenness(support, panel) for support in supports]
    if max(unevenness) < _DOMINATED:
        return None
    support = supports[int(np.argmax(unevenness))]
    for _ in range(_ITERATIONS):
        pulled = support.T @ in_range(support @ panel)[0]
        orthonormal = np.linalg.qr(np.column_stack([null, pulled])).Q
        panel = panels.copy(orthonormal[:, 1:].astype(np.float32))
    return panel


def _unevenness(support: Operator, panel: Array) -> float:
    image, unit = in_range(support @ panel)
    back = support.T @ image / unit
    second, fourth = lane_dots(image, image).mean(), lane_dots(back, back).mean()
    return float(len(panel) * fourth / second**2) if second else 0.0
