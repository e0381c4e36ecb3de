from typing import Any

import torch

from passband.base.errors import PassbandError, check_count
from passband.probing.arguments import Arguments
from passband.probing.prober import ProbeOptions, Prober
from passband.results.history import History
from passband.results.probes import Probe


class Recorder:
    """Probes a model as it trains, without changing the training.

    It takes the arguments of ``probe``. Call ``record`` once an epoch, and read ``history`` at any
    time. Every record uses the same random passes, so differences are the model's own.

    Args:
        every: Measure at the first call of ``record``, and then at one call in this many.
    """

    def __init__(
        self, model: torch.nn.Module, /, *arguments: Any, every: int = 1, **keywords: Any
    ) -> None:
        check_count("every", every, 1)
        own = {name: keywords.pop(name) for name in ProbeOptions._fields if name in keywords}
        self._progress = keywords.pop("progress", False)
        self._prober = Prober(model, Arguments(arguments, keywords), ProbeOptions(**own))
        self._every, self._calls = every, 0
        self._records: list[tuple[float, Probe]] = []

    def record(self, epoch: float | None = None) -> Probe | None:
        """Measure now, if it is time to. By default the epochs are the calls, counted from 0."""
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
