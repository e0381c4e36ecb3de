"""Array types, and users' arrays as NumPy or SciPy ones."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from passband.base.errors import PassbandError

type Array = NDArray[Any]


def to_array(values: Any) -> Any:
    """A NumPy array, or a SciPy one for sparse input. Takes torch tensors without torch."""
    if sp.issparse(values):
        return values
    if not hasattr(values, "detach"):
        try:
            return np.asarray(values)
        except ValueError as error:
            raise PassbandError(f"expected a rectangular array: {error}") from None
    tensor = values.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((tensor.values().numpy(), tensor.indices().numpy()), tuple(tensor.shape))


def to_real(values: Any, what: str) -> Any:
    """Like ``to_array``, for input that must hold real numbers."""
    array = to_array(values)
    if array.dtype.kind not in "biuf":
        held = type(values).__name__ if array.ndim == 0 else array.dtype
        raise PassbandError(f"{what} must be an array of real numbers, not {held}")
    return array


def to_finite(values: Any, what: str) -> Any:
    """Like ``to_real``, for input that may hold neither NaN nor infinity."""
    array = to_real(values, what)
    if not np.isfinite(array.tocoo().data if sp.issparse(array) else array).all():
        raise PassbandError(f"there are NaN or infinite values in {what}")
    return array


def check_square(shape: tuple[int, ...], what: str) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise PassbandError(f"{what} must be square; this one has shape {tuple(shape)}")


def spans(first: Array, last: Array) -> Array:
    """All of ``range(first[i], last[i])``, one after the other."""
    sizes = last - first
    return np.arange(sizes.sum()) + np.repeat(last - np.cumsum(sizes), sizes)
