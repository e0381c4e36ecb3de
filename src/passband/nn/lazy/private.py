import torch
from torch import Tensor

no_torch_function = torch._C._disabled_torch_function_impl
without_modes = torch._C.DisableTorchFunction
HAS_LAZY_TENSORS = True


def placeholder(kind, shape, dtype, requires_grad):
    return Tensor._make_wrapper_subclass(
        kind, shape, dtype=dtype, device="cpu", requires_grad=requires_grad
    )


def is_held_by_torch(tensor):
    return tensor._use_count() > 1


def swap_contents(first, second):
    torch._C._swap_tensor_impl(first, second)


def version_of(tensor):
    return None if tensor.is_inference() else tensor._version


def has_hooks_below(module):
    from passband.nn.compat import has_hooks
    return any(c is not None and (has_hooks(c) or has_hooks_below(c)) for c in module._modules.values())
