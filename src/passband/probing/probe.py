"""The entry point: ``probe``."""

from collections.abc import Callable, Collection
from typing import Any

import torch

from passband.graph.laplacians import NORMALIZED
from passband.probing.arguments import Arguments
from passband.probing.prober import ProbeOptions, Prober
from passband.results.probes import Probe


def probe(
    model: torch.nn.Module,
    /,
    *arguments: Any,
    method: str = "auto",
    bands: int | None = None,
    seed: int = 0,
    laplacian: str = NORMALIZED,
    tolerance: float | None = None,
    labels: Any = None,
    graph: Any = None,
    layers: Collection[str] | None = None,
    forward: Callable[..., Any] | None = None,
    progress: bool = True,
    device: Any = None,
    **keywords: Any,
) -> Probe:
    """How much of each graph frequency a model passes, layer by layer, at this input.

    The model runs in eval mode, and is left exactly as it was.

    Args:
        model: Any torch module.
        arguments, keywords: The model's own. Or a ``Data`` or ``Batch``, whose attributes are
            passed by name if the model takes ``x, edge_index``; or a loader or list of those.
        method: "exact" takes the whole Jacobian and eigenvectors, and "estimate" random backward
            passes. "auto" goes by cost.
        bands: How many windows to pool the spectrum into. By default an exact probe has one column
            for each distinct eigenvalue, and an estimate has 33 bands.
        seed: For the random passes, and for any randomness in the model.
        laplacian: "normalized" or "combinatorial".
        tolerance: An estimate's aim, as a share of each curve's peak. By default 5%, within 128
            passes.
        labels: One for each node; -1 or NaN where there is none. By default a ``Data``'s ``y``.
        graph: The graph whose frequencies to use. By default the one that the model is given.
        layers: The names of the modules to report. By default, every graph layer.
        forward: Called with the arguments in place of the model, as in ``forward=model.encode``.
        progress: Show a bar on a terminal if the work takes long.
        device: Run copies of the weights and the arguments there. By default they stay put.
    """
    options = ProbeOptions(
        method, bands, seed, laplacian, tolerance, labels, graph, layers, forward, device
    )
    return Prober(model, Arguments(arguments, keywords), options).measure(progress, thorough=True)
