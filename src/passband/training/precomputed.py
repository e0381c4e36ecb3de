"""Features that are filtered once into a file, and read back a mini-batch at a time."""

import gc
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import TooLargeError
from passband.data.task import Task
from passband.kernels import panels
from passband.nn.inputs.cache import clear_cache
from passband.nn.ops import buffers
from passband.nn.spectral import SpectralConv
from passband.training.batches import GraphInputs, shuffled
from passband.training.model import Model

# This many columns go through the graph together, as they fill one cache line.
_BLOCK = 16
_EVALUATED_NUMBERS, _LARGE = 2**21, 2**26


class FeatureStore:
    """Keeps the latest features, which all the seeds of a model share.

    The file has no name, so it goes with the process however that ends.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._key: Any = None

    def features(self, task: Task, model: Model, device: str | None) -> Array:
        """``(blocks, nodes, supports, columns)``. The file is unmapped when the array is freed."""
        key = model.design, model.settings["laplacian"], model.settings["scaling"], model.edge_use
        if self._key != key:
            self.close()
            self._write(task, model, device)
            self._key = key
            if np.prod(self._shape) > _LARGE:
                # Reference cycles still hold the large arrays of the filtering. Free them before
                # the file is mapped, or the peak memory grows by half.
                gc.collect()
        return np.memmap(self._file, np.float32, "r", shape=self._shape)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        self._key = None

    @torch.no_grad()
    def _write(self, task: Task, model: Model, device: str | None) -> None:
        layer, nodes = model.network.layers[0], task.graph.num_nodes
        width = task.features.shape[1] + model.edge_use.width
        is_filter, size = isinstance(layer, SpectralConv), min(width, _BLOCK)
        supports = len(layer.weight) if is_filter else 1
        self._shape = -(-width // size), nodes, supports, size
        folder = self._folder or Path(tempfile.gettempdir())
        if (needed := 4.0 * np.prod(self._shape, dtype=float)) > (
            free := shutil.disk_usage(folder).free
        ):
            raise TooLargeError(
                f"the filtered features need {needed / 1e9:,.1f} GB in {folder}, where "
                f"{free / 1e9:,.1f} GB is free; use a basis of lower order, or another folder"
            )
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        x = model.node_inputs(task.graph, task.features)["x"]
        graph = GraphInputs(task.graph, None, model, device).whole if is_filter else {}
        for start in range(0, width, size):
            own = x[:, start : start + size].astype(np.float32, copy=False)
            block = panels.padded(own.toarray() if sp.issparse(own) else own, size)
            if isinstance(layer, SpectralConv):
                block = layer.filtered(torch.as_tensor(block, device=device), **graph).cpu().numpy()
            self._file.write(block.data)
        self._file.flush()
        clear_cache()


class FilteredBatch(NamedTuple):
    source: FilteredBatches
    items: Tensor

    def output(self, network: Any) -> Tensor:
        return network(self.source.rows(self.items.numpy()), None)


class FilteredBatches:
    """Nodes in mini-batches, each with what the first layer's supports make of its features."""

    def __init__(self, stored: Array, width: int, device: str | None) -> None:
        self._stored, self._width, self._device = np.asarray(stored), width, device

    def shuffled(self, items: Array, size: int) -> list[Array]:
        return shuffled(items, size)

    def in_order(self, items: Array) -> Iterator[FilteredBatch]:
        count = max(_EVALUATED_NUMBERS // self._stored[:, 0].size, 1)
        return map(self.batch, np.split(items, range(count, len(items), count)))

    def batch(self, items: Array) -> FilteredBatch:
        return FilteredBatch(self, torch.from_numpy(items))

    def rows(self, items: Array) -> Tensor:
        """``(items, supports, features)``."""
        _, _, supports, size = self._stored.shape
        # Fresh arrays of this size, between the small ones that are kept, would fragment the heap.
        found = buffers.empty(
            (len(items), supports, self._width), torch.empty(0, dtype=torch.float32)
        )
        for block, target in zip(self._stored, found.split(size, 2), strict=True):
            target.copy_(torch.from_numpy(block.take(items, axis=0))[..., : target.shape[2]])
        return found.to(self._device)
