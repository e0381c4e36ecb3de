"""What ``energy_spectrum`` returns."""

from dataclasses import dataclass, field

from passband.base.arrays import Array
from passband.results.result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnergySpectrum(Result):
    """A signal's energy at each frequency: ``by_column`` is ``(columns, m)``."""

    kind = "energy_spectrum"

    by_column: Array = field(metadata={"axes": "cm"})

    @property
    def energy(self) -> Array:
        """Summed over the signal's columns."""
        return self.by_column.sum(axis=0)

    @property
    def share(self) -> Array:
        """``energy`` as a share of the whole."""
        return self.energy / (self.energy.sum() or 1)

    def columns(self) -> dict[str, Array]:
        return {"frequency": self.frequencies, "energy": self.energy, "share": self.share}
