"""A user's own basis, as a run stores it: numbers, which need none of the user's code."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np

from passband.base.arrays import Array
from passband.base.names import LayerMode
from passband.base.typed_json import check_fields
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork


class _StoredNetwork(TypedDict):
    mode: LayerMode
    activation: Literal["relu", "elu"]
    batch_norm: bool
    is_linear: bool


class _StoredBasis(TypedDict):
    """What ``Basis.to_data`` returns."""

    label: str
    parts: list[str]
    steps: list[list[float]]
    mixing: list[list[float]] | None
    highest_frequency: float | None
    relative: bool
    self_loops: bool
    network: _StoredNetwork


@dataclass(frozen=True, eq=False)
class SavedBasis(PolynomialBasis):
    """Training uses it too, so a run computes the same before and after it is stored."""

    data: dict[str, Any] = field(repr=False)

    def __post_init__(self) -> None:
        check_fields(_StoredBasis, self.data)
        stated = {name: self.data[name] for name in ("relative", "self_loops")}
        stated["highest_frequency"] = self.data["highest_frequency"] or np.inf
        stated["network"] = DefaultNetwork(**self.data["network"])
        vars(self).update(stated)
        self.check()

    @property
    def label(self) -> str:
        return self.data["label"]

    @property
    def parts(self) -> list[str]:
        return self.data["parts"]

    def steps(self) -> Array:
        return np.reshape(self.data["steps"], (-1, 3))

    def mixing(self) -> Array | None:
        return None if self.data["mixing"] is None else np.array(self.data["mixing"])

    def to_data(self, largest: Any) -> dict[str, Any]:
        return self.data
