"""The entry point: ``probe``."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from passband.base.names import LaplacianName, MethodName, MetricName
from passband.probing.arguments import Arguments
from passband.probing.options import LabelOptions, ProbeOptions, check_keywords
from passband.probing.prober import Prober
from passband.results.probes import Probe


def probe(
    model: torch.nn.Module,
    /,
    *arguments: Any,
    method: MethodName = "auto",
    bands: int | None = None,
    seed: int = 0,
    laplacian: LaplacianName = "normalized",
    tolerance: float | None = None,
    labels: ArrayLike | Tensor | None = None,
    train_mask: ArrayLike | Tensor | None = None,
    val_mask: ArrayLike | Tensor | None = None,
    metric: MetricName = "auto",
    layer_reliance: bool = False,
    graph: Any = None,
    layers: Collection[str] | None = None,
    forward: Callable[..., Any] | None = None,
    progress: bool = True,
    device: str | torch.device | None = None,
    **keywords: Any,
) -> Probe:
    """How much of each graph frequency a model passes; and, given labels, what is wrong with it.

    With labels for the nodes and a validation set, it measures which bands the score depends on and
    which ones would raise it, and gives a diagnosis. Test labels are then not read.

    The model runs in eval mode, without the rounding of autocast or TF32, and is left exactly as it
    was.

    Args:
        model: Any torch module.
        arguments, keywords: What the model is called with. Or a ``Data`` or ``Batch``, whose
            attributes are passed by name if the model takes ``x, edge_index``; or a loader or list
            of those. A keyword that looks like a misspelt option is an error, unless the model's
            ``forward`` names it.
        method: "exact" takes the whole Jacobian and eigenvectors, and "estimate" random backward
            passes. "auto" is exact where that is cheap.
        bands: How many windows to pool the spectrum into. By default an exact probe has one column
            for each distinct eigenvalue, and an estimate has 33 bands.
        seed: For the random passes, and for any randomness in the model.
        laplacian: "normalized" or "combinatorial".
        tolerance: The error that an estimate aims for, as a share of each curve's peak. By default
            5%, with at most 128 backward passes.
        labels: One for each node; -1 or NaN where there is none. By default a ``Data``'s ``y``.
        train_mask, val_mask: The nodes that the model was trained on, and others with labels, as
            flags or positions. By default a ``Data``'s own.
        metric: As in ``train``: "auto" is accuracy or R², unless one class is most of the nodes.
        layer_reliance: Also take each band out of each layer's input, which costs six calls of the
            model for a layer.
        graph: The graph whose frequencies to use. By default the one that the model is given.
        layers: The names of the modules to report. By default, every graph layer.
        forward: Called with the arguments in place of the model, as in ``forward=model.encode``.
        progress: Show a bar on a terminal if the work takes long.
        device: Where to run copies of the weights and the arguments. By default, where they are.
    """
    check_keywords(keywords, forward or model, probe)
    judged = LabelOptions(labels, train_mask, val_mask, metric)
    options = ProbeOptions(
        method,
        bands,
        seed,
        laplacian,
        tolerance,
        judged,
        graph,
        layers,
        forward,
        device,
        layer_reliance,
    )
    return Prober(model, Arguments(arguments, keywords), options).measure(progress, thorough=True)
