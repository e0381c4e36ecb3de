"""A probed model's outputs beside its labels, as a diagnosis and a repair take them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.data.features import compact
from passband.data.task import PARTS, read_mask
from passband.graph.graph import Graph
from passband.probing.arguments import is_float
from passband.probing.model_calls import ModelCall
from passband.probing.options import LabelOptions
from passband.probing.packing import Packing
from passband.probing.probed_model import ProbedModel, Visit
from passband.repairing.fitting import LabelledOutputs


def node_labels(calls: list[ModelCall], given: Any) -> Array | None:
    """Those given, or else the data's ``y`` if it has a row for each node."""
    if given is None:
        own: list[Any] = [call.edges.labels for call in calls]
        return None if any(y is None for y in own) else np.concatenate(own)
    labels, nodes = to_array(given), sum(call.edges.num_nodes for call in calls)
    if labels.shape[:1] != (nodes,):
        raise PassbandError(f"there are {nodes} nodes, but the labels have shape {labels.shape}")
    return labels


def node_masks(calls: list[ModelCall], options: LabelOptions) -> dict[str, Array]:
    """Those given, or else the data's, with a column for each split."""
    found, sizes = {}, [call.edges.num_nodes for call in calls]
    for part, given in zip(PARTS, (options.train_mask, options.val_mask, None), strict=True):
        own = [(call.edges.masks or {}).get(part) for call in calls]
        if given is not None:
            found[part] = read_mask(given, part, sum(sizes), "node").T
        elif all(mask is not None for mask in own):
            # A data set for links has masks of these names that are not about its nodes.
            with suppress(PassbandError):
                pairs = zip(own, sizes, strict=True)
                found[part] = np.hstack([read_mask(m, part, n, "node") for m, n in pairs]).T
    return found


def node_features(call: ModelCall, x: Tensor | None) -> Tensor | None:
    """The model's features as ``(nodes, columns)``, if it is given any that have that form."""
    if not is_float(x) or call.holds_inputs or x.shape[:1] != call.nodes.shape:
        return None
    return x if x.ndim == 2 else x.reshape(len(x), -1)


def output_rows(
    probed: ProbedModel,
    call: ModelCall,
    x: Tensor | None = None,
    names: Iterable[str] = (),
    intercept: Callable[[Visit], Any] = lambda visit: None,
) -> Tensor | None:
    """The outputs by node, with other features if ``x`` is given."""

    def feed(inputs: Packing) -> dict[int, Tensor]:
        assert x is not None
        return inputs.unpacked(x.to(call.x.device, call.x.dtype).reshape(call.x.shape))

    with probed.called(call, names, intercept, None if x is None else feed) as result:
        return call.by_node(result) if len(call.nodes.shape) == 1 else None


def labelled_outputs(
    calls: list[ModelCall], graph: Graph, rows: list[Any], options: LabelOptions
) -> LabelledOutputs:
    """``rows`` holds the outputs of each call by node."""

    def features() -> Any:
        each = [node_features(call, call.x) for call in calls]
        if any(x is None for x in each):
            return None
        arrays = [to_array(x) for x in each]
        stacked = sp.vstack if sp.issparse(arrays[0]) else np.vstack
        return compact(arrays[0] if len(arrays) == 1 else stacked(arrays))

    return LabelledOutputs(
        graph,
        None if any(each is None for each in rows) else torch.cat(rows).detach(),
        features,
        node_labels(calls, options.labels),
        node_masks(calls, options),
        options.metric,
        # A loader's graphs are only ever given to the model apart, so none is the fitted graph.
        stays_on_graph=len(calls) == 1,
    )
