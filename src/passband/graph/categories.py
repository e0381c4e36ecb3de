"""The types of edges and the kinds of nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array, to_array


@dataclass(frozen=True, eq=False)
class Categories:
    """``codes`` gives each item's position among the ``names``, as int32."""

    codes: Array
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Any) -> Categories:
        """From a value for each item. The names are those values as text, in their order."""
        if isinstance(values, Categories):
            return values
        array = to_array(values)
        names, codes = np.unique(
            array.astype(str) if array.dtype == object else array, return_inverse=True
        )
        return cls(codes.astype(np.int32), tuple(map(str, names.tolist())))

    def take(self, items: Array) -> Categories:
        return Categories(self.codes[items], self.names)


@dataclass(frozen=True, eq=False)
class NodeKinds(Categories):
    """Each kind has its own ids, so that user 1 is not movie 1. A node's name is "user 1".

    Attributes:
        ids: Each node's id within its kind.
    """

    ids: Array

    def node_names(self) -> Array:
        pairs = zip(self.codes.tolist(), self.ids.tolist(), strict=True)
        return np.array([f"{self.names[code]} {own}" for code, own in pairs], object)
