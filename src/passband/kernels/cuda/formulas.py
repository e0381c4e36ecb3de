"""What a kernel computes for each edge, as data."""

from typing import NamedTuple

from torch import Tensor


class EdgeFormula(NamedTuple):
    """A row of numbers for each edge, which the kernels compute where they need it.

    With ``z = at_column + at_row + at_edge @ projection``, it is a function of z times
    ``weights · row_factor · column_factor · vector``. Whatever is None is left out. The functions:

    - ``"linear"``: z.
    - ``"rectified"``: a leaky ReLU of z. ``"slope"``: its derivative.
    - ``"power"``: the exponential of that ReLU less ``row_level``. With ``row_mean`` it is the
      derivative of this, and the mean is taken from the weights: the gradient of a softmax.
    - ``"tie"``: one where ``scales · z`` equals the level that is given, and zero elsewhere.

    ``weights``, ``scales`` and ``row_mean`` have a number for each head. The others have one for
    each head and channel. An edge's row is its target, and its column is its source.
    """

    at_column: Tensor | None = None
    at_row: Tensor | None = None
    at_edge: Tensor | None = None
    projection: Tensor | None = None
    weights: Tensor | None = None
    row_factor: Tensor | None = None
    column_factor: Tensor | None = None
    vector: Tensor | None = None
    row_level: Tensor | None = None
    column_level: Tensor | None = None
    row_mean: Tensor | None = None
    scales: Tensor | None = None

    @property
    def T(self) -> EdgeFormula:
        """The same messages on the transposed pattern. A ``row_mean`` has no such form."""
        return self._replace(
            at_column=self.at_row,
            at_row=self.at_column,
            row_factor=self.column_factor,
            column_factor=self.row_factor,
            row_level=self.column_level,
            column_level=self.row_level,
        )


class Addends(NamedTuple):
    """What turns a row's total into ``a·(total + diagonal·own) + b·own + c·previous + bias``."""

    own: Tensor | None = None
    diagonal: Tensor | None = None
    previous: Tensor | None = None
    bias: Tensor | None = None
