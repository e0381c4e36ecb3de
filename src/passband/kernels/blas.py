"""Keeping NumPy's BLAS out of the way of torch's threads and the kernels'."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    """For work that alternates between small products in NumPy and larger ones elsewhere.

    After a product, OpenBLAS's idle threads go on spinning, and take the cores from what follows.
    """
    return _openblas().limit(limits=1)


@cache
def _openblas() -> Any:
    return ThreadpoolController().select(internal_api="openblas")
