"""What a recorder returns."""

from dataclasses import dataclass, field, fields

import numpy as np

from passband.base.arrays import Array
from passband.results.probes import DEPTH, LAYER, OVERALL, Probe
from passband.results.result import SampledResult, long_table


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class History(SampledResult):
    """A probe's curves through training. ``gain`` and ``stderr`` are ``(epochs, curves, m)``."""

    kind = "history"

    model: str
    epochs: Array = field(metadata={"axes": "t"})
    names: tuple[str, ...] = field(metadata={"labels": "s"})
    roles: tuple[str, ...] = field(metadata={"labels": "s", "among": (LAYER, DEPTH, OVERALL)})
    gain: Array = field(metadata={"axes": "tsm"})
    stderr: Array = field(metadata={"axes": "tsm"})

    @classmethod
    def of(cls, records: list[tuple[float, Probe]]) -> History:
        """From each epoch and its probe. A curve is NaN in the epochs that did not measure it."""
        last = records[-1][1]
        records = [(epoch, p) for epoch, p in records if p.method == last.method]
        keys = [list(zip(probe.roles, probe.names, strict=True)) for _, probe in records]
        curves = list(dict.fromkeys(key for own in keys for key in own))
        gain, stderr = np.full((2, len(records), len(curves), len(last.frequencies)), np.nan)
        for epoch, (_, probe) in enumerate(records):
            rows = [curves.index(key) for key in keys[epoch]]
            gain[epoch, rows], stderr[epoch, rows] = probe.gain, probe.stderr
        roles, names = zip(*curves, strict=True)
        return cls(
            **{entry.name: getattr(last, entry.name) for entry in fields(SampledResult)},
            model=last.model,
            epochs=np.array([epoch for epoch, _ in records], np.float64),
            names=names,
            roles=roles,
            gain=gain,
            stderr=stderr,
        )

    @property
    def layers(self) -> dict[str, Array]:
        """Each layer's gain: ``(epochs, m)``."""
        return self._rows(LAYER)

    @property
    def depths(self) -> dict[str, Array]:
        return self._rows(DEPTH)

    @property
    def overall(self) -> Array | None:
        return self._rows(OVERALL).get(OVERALL)

    def columns(self) -> dict[str, Array]:
        return long_table(
            {
                "epoch": self.epochs[:, None, None],
                "role": np.array(self.roles, object)[:, None],
                "name": np.array(self.names, object)[:, None],
                "frequency": self.frequencies,
                "gain": self.gain,
                "stderr": self.stderr,
            }
        )

    def _rows(self, role: str) -> dict[str, Array]:
        return {n: self.gain[:, row] for row, n in enumerate(self.names) if self.roles[row] == role}
