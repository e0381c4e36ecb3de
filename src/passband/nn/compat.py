"""Every use of a private name of torch or PyG, which any of their releases may move.

Each function says what it does when its name is missing. Mostly it gives the answer that makes the
caller take a slower way to the same result, such as PyG's own code.
"""

import ctypes
import inspect
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

# Layers and modules

_message_hooks = itemgetter(
    *(
        f"_{stage}_forward{when}_hooks"
        for stage in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
        for when in ("_pre", "")
    )
)
_module_hooks = attrgetter(
    "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
)
_source_of = cache(inspect.getsource)


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether calling the module runs any hooks of its own. True if that cannot be told."""
    try:
        return any(_module_hooks(module))
    except AttributeError:
        return True


def has_hooks_below(module: torch.nn.Module) -> bool:
    """Whether any module inside this one has hooks. True if that cannot be told."""
    try:
        for child in module._modules.values():
            if child is not None and (any(_module_hooks(child)) or has_hooks_below(child)):
                return True
    except AttributeError:
        return True
    return False


def has_message_hooks(layer: torch.nn.Module) -> bool:
    """Whether a PyG layer has hooks on a stage of ``propagate``. True if that cannot be told."""
    try:
        return any(_message_hooks(vars(layer)))
    except KeyError:
        return True


def forget_cached(layer: torch.nn.Module) -> None:
    """Empty what a PyG layer with ``cached=True`` has kept from an earlier call."""
    for name in ("_cached_edge_index", "_cached_adj_t", "_cached_x", "_cached_h"):
        if getattr(layer, name, None) is not None:
            setattr(layer, name, None)


class NamedLikeParent:
    """A base for a subclass that has the same name as the PyG layer that it extends.

    PyG generates each class's ``propagate`` from the source of its classes, which it looks up by
    name, and so would find only ours. If that lookup has moved, the parent's is inherited.
    """

    inspector: Any

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        sources = getattr(self.inspector, "_source_dict", None)
        if sources is None:
            return
        kind: Any = type(self)
        parents = [c for c in kind.__mro__ if c.__module__.startswith("torch_geometric")]
        sources[parents[0].__name__] = _source_of(parents[0])
        super()._set_jittable_templates(raise_on_error)  # type: ignore[misc]
        # Explainers need the general ``propagate``, and PyG has taken the parent's generated one.
        kind._orig_propagate = parents[-1].propagate


# Threads


def openmp_launcher() -> int:
    """The address of ``GOMP_parallel`` in the OpenMP runtime that torch uses, or else 0."""
    with suppress(AttributeError, OSError):
        # A lookup in torch's own library also searches the libraries that it was linked with.
        entry = ctypes.CDLL(torch._C.__file__).GOMP_parallel
        return ctypes.cast(entry, ctypes.c_void_p).value or 0
    return 0


# Memory

# A storage's C++ object is longer than this, and has its flag for resizing within these bytes.
_STORAGE_HEAD_BYTES = 80


def count_entries(matrix: Tensor) -> int:
    """How many entries a sparse tensor stores. Zero if that cannot be told."""
    return matrix._nnz() if hasattr(matrix, "_nnz") else 0


def make_resizable(storage: torch.UntypedStorage) -> bool:
    """Let a slice of an ordinary storage be resized. False if that cannot be done.

    The slice has its parent's allocator, so resizing moves it to memory of its own. Only a flag
    forbids that, and Python has no function that sets it.
    """
    if (offset := _resizable_flag()) is None:
        return False
    ctypes.c_bool.from_address(storage._cdata + offset).value = True
    return storage.resizable()


@cache
def _resizable_flag() -> int | None:
    """Where a storage keeps that flag: the only byte that changes when ``numpy`` clears it."""
    with suppress(AttributeError, RuntimeError):
        tensor = torch.empty(1, dtype=torch.uint8, device="cpu")
        storage = tensor.untyped_storage()
        before = ctypes.string_at(storage._cdata, _STORAGE_HEAD_BYTES)
        tensor.numpy()
        after = ctypes.string_at(storage._cdata, _STORAGE_HEAD_BYTES)
        changes = [(i, old, after[i]) for i, old in enumerate(before) if old != after[i]]
        if len(changes) == 1 and changes[0][1:] == (1, 0) and not storage.resizable():
            return changes[0][0]
    return None


# Transforms and the compiler


def is_transforming() -> bool:
    """Whether ``torch.func`` or forward-mode autograd is active. True if that cannot be told."""
    try:
        return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    except AttributeError:
        return True


def is_recording() -> bool:
    """Whether a transform or ``torch.jit.trace`` is active. Neither can follow a kernel."""
    return torch.jit.is_tracing() or is_transforming()  # type: ignore[attr-defined]


def compiles_one_graph() -> bool:
    """While compiling: whether a graph break is forbidden. True if that cannot be told."""
    try:
        from torch._dynamo.symbolic_convert import InstructionTranslator

        return bool(InstructionTranslator.current_tx().one_graph)
    except ImportError, AttributeError:
        return True


def without_compiling() -> AbstractContextManager[Any]:
    """A context in which compiled modules and functions run their original code."""
    # Nothing has been compiled unless the compiler is loaded, and loading it takes a second.
    if "torch._dynamo" not in sys.modules:
        return nullcontext()
    return torch.compiler.set_stance("force_eager")


def uncompiled(module: Any) -> Any:
    """The module inside a ``torch.compile`` wrapper. Anything else is returned as it is."""
    return getattr(module, "_orig_mod", module)


def uncompiled_name(name: str) -> str:
    """A submodule's dotted name, without the parts that ``torch.compile`` wrappers add."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


# Lazy tensors

try:
    no_torch_function = torch._C._disabled_torch_function_impl
    without_modes: Any = torch._C.DisableTorchFunction
    """A context in which no ``TorchFunctionMode`` sees the operations."""
    swap_contents = torch._C._swap_tensor_impl
    """Make two Python objects exchange the tensors that they stand for."""
    _wrapper, _use_count = Tensor._make_wrapper_subclass, Tensor._use_count
    HAS_LAZY_TENSORS = True
except AttributeError:
    no_torch_function, without_modes, HAS_LAZY_TENSORS = None, nullcontext, False  # type: ignore[assignment]


def innermost_mode() -> Any:
    """The ``TorchFunctionMode`` that sees operations first. None if that cannot be told."""
    return getattr(torch.overrides, "_get_current_function_mode", lambda: None)()


def placeholder(
    kind: type, shape: Any, dtype: torch.dtype, device: torch.device, requires_grad: bool
) -> Any:
    """A tensor of this subclass that has a shape but no memory."""
    return _wrapper(kind, shape, dtype=dtype, device=device, requires_grad=requires_grad)


def is_held_by_torch(tensor: Tensor) -> bool:
    """Whether anything in torch's C++ code, such as autograd, refers to the tensor."""
    return _use_count(tensor) > 1


def version_of(tensor: Tensor) -> int | None:
    """A number that grows with each change in place. None if there is none."""
    return None if tensor.is_inference() else getattr(tensor, "_version", None)


# Autograd


class MissingFieldError(LookupError):
    """This release of torch does not show a field of an autograd node."""


_OPERATIONS = {
    "AddBackward0": "add",
    "AddmmBackward0": "addmm",
    "DivBackward0": "div",
    "IndexSelectBackward0": "index_select",
    "MmBackward0": "mm",
    "MulBackward0": "mul",
    "ScatterAddBackward0": "scatter_add",
    "SubBackward0": "sub",
}


def has_saved_tensor_hooks() -> bool:
    """Whether saved tensors have hooks, as in a checkpoint. True if that cannot be told."""
    try:
        return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    except AttributeError, TypeError:
        return True


def is_unmodified(tensor: Tensor) -> bool:
    """Whether the tensor has never been changed in place. False if that cannot be told."""
    return getattr(tensor, "_version", None) == 0


def operation_of(node: Any) -> str | None:
    """The torch function that made an autograd node, if it is one of a few common ones."""
    return _OPERATIONS.get(node.name())


def function_of(node: Any) -> type | None:
    """The subclass of ``torch.autograd.Function`` that made a node, if that can be told."""
    return getattr(node, "_forward_cls", None)


def saved_argument(node: Any, name: str) -> Any:
    """An argument of the torch function that made a node. May raise ``MissingFieldError``."""
    return _field(node, f"_saved_{name}")


def result_shape(node: Any) -> tuple[int, ...]:
    """The shape of the tensor that a node belongs to. May raise ``MissingFieldError``."""
    return tuple(_field(node, "_input_metadata")[0].shape)


def _field(node: Any, name: str) -> Any:
    try:
        return getattr(node, name)
    except AttributeError:
        raise MissingFieldError(name) from None
