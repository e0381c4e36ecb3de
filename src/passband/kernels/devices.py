"""Where recurrences run: on the compiled kernels, or through torch on one of its devices."""

import os
from typing import Any

from passband.base.errors import PassbandError, naming_the_extra
from passband.kernels.sparse import SparseMatrix


def check_device(device: Any) -> str | None:
    """The name of a device that works, or None for the kernels.

    Under ``torchrun``, "cuda" is the local rank's card. "cpu:0" takes torch's path on the CPU.
    """
    if device is None or str(device) == "cpu":
        return None
    with naming_the_extra(f"the device {device}", PassbandError):
        import torch
    if str(device) == "cuda" and "LOCAL_RANK" in os.environ:
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        found = torch.device(device)
        torch.ones(1, device=found).cpu()
    except Exception as error:
        cause = str(error).split("\n")[0].split(". ")[0]
        raise PassbandError(f"cannot use the device {str(device)!r}: {cause}") from None
    return str(found)


def on_device(matrix: SparseMatrix, device: str | None) -> SparseMatrix:
    if device is None:
        return matrix
    from passband.kernels.in_torch import TorchMatrix

    return TorchMatrix(matrix, device)
