"""Full float32 precision for as long as a probe runs, whatever the user has set.

Autocast and TF32 round a product to two or three digits. The probe checks each derivative against a
finite difference, which that rounding would swamp.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_DEVICE_TYPES = ("cpu", "cuda", "mps", "xpu")
# The TF32 settings belong to the whole process, so two probes at once would restore them wrongly.
_lock = threading.RLock()


@contextmanager
def full_precision() -> Iterator[None]:
    """Products of float32 tensors are taken in float32. All settings are restored afterwards."""
    with _lock, ExitStack() as stack:
        _autocast_to_float32(stack)
        _turn_off_tf32(stack)
        yield


def _autocast_to_float32(stack: ExitStack) -> None:
    """Make autocast, around the probe or inside the model, cast to float32.

    It is not turned off, since a model may rely on it to multiply tensors of different dtypes.
    """
    for device in filter(torch.amp.is_autocast_available, _DEVICE_TYPES):
        stack.callback(torch.set_autocast_dtype, device, torch.get_autocast_dtype(device))
        torch.set_autocast_dtype(device, torch.float32)

    # torch has no setting that overrides an inner ``with autocast``, so entering one is wrapped.
    enter, thread = torch.autocast.__enter__, threading.get_ident()

    def enter_in_float32(context: Any) -> Any:
        entered = enter(context)
        if threading.get_ident() == thread:
            torch.set_autocast_dtype(context.device, torch.float32)
        return entered

    _set(stack, torch.autocast, "__enter__", enter_in_float32)
    # A checkpointed block runs again in the backward pass, which must then stay on this thread.
    stack.enter_context(torch.autograd.set_multithreading_enabled(False))
    # Such a block also opens an autocast to float32, which torch warns about and leaves off.
    stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", "In .* autocast, but the target dtype is not supported")


def _turn_off_tf32(stack: ExitStack) -> None:
    """Set both of torch's interfaces, since it raises an error where they disagree."""
    backends: Any = torch.backends
    has_cudnn = backends.cudnn.is_available()
    # An operation with no setting of its own reports its parent's. Clearing the parents first
    # shows each operation's own setting, which is the one to restore.
    for parent in (backends, backends.cudnn):
        _set(stack, parent, "fp32_precision", "none")
    mkldnn, cudnn = backends.mkldnn, backends.cudnn
    operations = [backends.cuda.matmul, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    for operation in operations + ([cudnn.conv, cudnn.rnn] if has_cudnn else []):
        _set(stack, operation, "fp32_precision", "ieee")

    stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
    if has_cudnn:
        try:
            is_allowed = backends.cudnn.allow_tf32
        except RuntimeError:
            # It disagrees with the "ieee" that was set above.
            is_allowed = True
        stack.callback(setattr, backends.cudnn, "allow_tf32", is_allowed)
        backends.cudnn.allow_tf32 = False


def _set(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    """Set an attribute until the stack is closed."""
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
