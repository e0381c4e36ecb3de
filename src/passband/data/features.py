"""How features are stored and scaled."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array

# Features are kept sparse if they are this wide, and no more than this share is filled.
_SPARSE_WIDTH, _SPARSE_SHARE = 32, 0.1


def is_worth_sparse(filled: float, rows: int, width: int) -> bool:
    return width >= _SPARSE_WIDTH and filled <= _SPARSE_SHARE * rows * width


def compact(x: Any) -> Any:
    """In float32: CSR if it is wide and mostly zero, as a bag of words is, and else dense."""
    filled = x.count_nonzero() if sp.issparse(x) else np.count_nonzero(x)
    if not is_worth_sparse(int(filled), *x.shape):
        return np.ascontiguousarray(x.toarray() if sp.issparse(x) else x, np.float32)
    if not sp.issparse(x):
        # Several times faster than SciPy's own search.
        places = np.flatnonzero(x != 0)
        x = sp.coo_array(
            (x.flat[places].astype(np.float32), np.divmod(places, x.shape[1])), x.shape
        )
    matrix = sp.csr_array(x, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    return matrix


def column_scales(x: Any) -> tuple[Array, Array]:
    """What to take from each column and to divide it by. Sparse ones stay sparse."""
    if sp.issparse(x):
        shift, spread = np.zeros(x.shape[1]), abs(x).max(axis=0).toarray().ravel()
    else:
        # Flags and constants are not centred, so that a sum over neighbours still counts them.
        largest = np.abs(x).max(axis=0)
        is_flag = ((x == 0) | (x == largest)).all(axis=0) | (np.ptp(x, axis=0) == 0)
        shift = np.where(is_flag, 0, x.mean(axis=0, dtype=np.float64))
        spread = np.where(is_flag, largest, x.std(axis=0, dtype=np.float64))
    return shift, np.where(spread > 0, spread, 1)
