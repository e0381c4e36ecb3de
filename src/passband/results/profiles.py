"""What ``profile`` and ``full_profile`` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.results.result import SampledResult, long_table
from passband.results.verdict import verdict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SupportResult(SampledResult):
    """A result with a row for each support.

    Attributes:
        names: One for each support.
        designs: The design that each support belongs to.
    """

    names: tuple[str, ...] = field(metadata={"labels": "s"})
    designs: tuple[str, ...] = field(metadata={"labels": "s"})

    def by_design(self) -> dict[str, list[int]]:
        """The rows that belong to each design."""
        rows: dict[str, list[int]] = {}
        for row, design in enumerate(self.designs):
            rows.setdefault(design, []).append(row)
        return rows


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Profile(SupportResult):
    """What supports do to each frequency. Curves are ``(supports, m)``, NaN in empty bands.

    With P the projector on an eigenspace, or a window on a band:

    Attributes:
        response: ``tr(PC) / tr P``: what stays at this frequency, with its sign.
        gain: ``√(tr(PCᵀC) / tr P)``: what comes out, at any frequency.
        stderr, gain_stderr, spread_stderr: Standard errors; zero for an exact profile.
        deviation: The response's standard deviation over the draws of a random support.
        theory: The response on a regular graph of the same mean degree, where that is known.
        spread: ``‖LC - CL‖ / ‖C‖``: how far each support moves frequencies.
        response_at_zero: With bands, each spectral support's response at frequency 0 itself.
        label_energy: The share of the labels' energy at each frequency, if that was asked for.
    """

    kind = "profile"

    response: Array = field(metadata={"axes": "sm"})
    gain: Array = field(metadata={"axes": "sm"})
    stderr: Array = field(metadata={"axes": "sm"})
    gain_stderr: Array = field(metadata={"axes": "sm"})
    deviation: Array = field(metadata={"axes": "sm"})
    theory: Array = field(metadata={"axes": "sm"})
    spread: Array = field(metadata={"axes": "s"})
    spread_stderr: Array = field(metadata={"axes": "s"})
    response_at_zero: Array | None = field(default=None, metadata={"axes": "s"})
    label_energy: Array | None = field(default=None, metadata={"axes": "m"})

    @property
    def verdict(self) -> tuple[str, ...]:
        """For each support: low-, high-, band- or all-pass, band-stop, or all-stop if zero."""
        unknown = np.full(len(self.names), np.nan)
        at_zero = unknown if self.response_at_zero is None else self.response_at_zero
        rows = zip(self.response, self.stderr, at_zero, strict=True)
        return tuple(verdict(self.frequencies, self.density, *row) for row in rows)

    @property
    def difference(self) -> Array:
        """The response minus the theory."""
        return self.response - self.theory

    @property
    def theory_gap(self) -> Array:
        """The root mean square of ``difference`` over the eigenvalues; NaN without a theory."""
        squares = np.nansum(self.difference**2 * self.density, axis=1) / self.density.sum()
        return np.where(np.isnan(self.theory).all(axis=1), np.nan, np.sqrt(squares))

    def columns(self) -> dict[str, Array]:
        curves = "response", "stderr", "gain", "gain_stderr", "deviation", "theory", "difference"
        table = {
            "support": np.array(self.names, object)[:, None],
            "frequency": self.frequencies,
            "density": self.density,
            **{name: getattr(self, name) for name in curves},
            "spread": self.spread[:, None],
            "verdict": np.array(self.verdict, object)[:, None],
        }
        if self.label_energy is not None:
            table["label_energy"] = self.label_energy
        return long_table(table)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "verdict": list(self.verdict)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FullProfile(SupportResult):
    """How much supports carry between frequencies.

    Attributes:
        matrix: ``matrix[s, a, b]`` is ``‖P_a C_s P_b‖``, from input b to output a.
        stderr: Its standard error.
    """

    kind = "full_profile"

    matrix: Array = field(metadata={"axes": "smm"})
    stderr: Array = field(metadata={"axes": "smm"})

    def columns(self) -> dict[str, Array]:
        return long_table(
            {
                "support": np.array(self.names, object)[:, None, None],
                "output_frequency": self.frequencies[:, None],
                "input_frequency": self.frequencies,
                "value": self.matrix,
                "stderr": self.stderr,
            }
        )
