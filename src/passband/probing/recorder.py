"""Probing a model again and again while it trains."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from passband.base.errors import PassbandError, check_count
from passband.base.names import LaplacianName, MethodName
from passband.probing.arguments import Arguments
from passband.probing.options import LabelOptions, ProbeOptions, check_keywords
from passband.probing.prober import Prober
from passband.results.history import History
from passband.results.probes import Probe


class Recorder:
    """Probes a model as it trains, without changing the training.

    It takes the arguments of ``probe``, and measures the gains alone. Call ``record`` once an
    epoch, and read ``history`` at any time. Every record uses the same random passes, so
    records differ only if the model does.

    Args:
        every: Measure at the first call of ``record``, and then at one call in this many.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        /,
        *arguments: Any,
        every: int = 1,
        method: MethodName = "auto",
        bands: int | None = None,
        seed: int = 0,
        laplacian: LaplacianName = "normalized",
        tolerance: float | None = None,
        labels: ArrayLike | Tensor | None = None,
        graph: Any = None,
        layers: Collection[str] | None = None,
        forward: Callable[..., Any] | None = None,
        progress: bool = False,
        device: str | torch.device | None = None,
        **keywords: Any,
    ) -> None:
        check_count("every", every, 1)
        check_keywords(keywords, forward or model, Recorder)
        options = ProbeOptions(
            method,
            bands,
            seed,
            laplacian,
            tolerance,
            LabelOptions(labels),
            graph,
            layers,
            forward,
            device,
        )
        self._prober = Prober(model, Arguments(arguments, keywords), options)
        self._every, self._progress, self._calls = every, progress, 0
        self._records: list[tuple[float, Probe]] = []

    def record(self, epoch: float | None = None) -> Probe | None:
        """Measure, unless ``every`` skips this call. ``epoch`` defaults to its number, from 0."""
        call, self._calls = self._calls, self._calls + 1
        if call % self._every:
            return None
        found = self._prober.measure(self._progress, thorough=False)
        self._records.append((call if epoch is None else epoch, found))
        return found

    @property
    def history(self) -> History:
        if not self._records:
            raise PassbandError("nothing is recorded yet; call record() in the training loop")
        return History.of(self._records)
