"""The shape of a network, as plain values that JSON can hold."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from passband.base import spec
from passband.base.errors import PassbandError, check_between, check_count, unknown_name
from passband.designs.base.design import Basis
from passband.designs.registry import named_designs
from passband.filters.synthesis import DesignedFilter
from passband.graph.laplacians import NORMALIZED, check_laplacian
from passband.nn.spectral import MODES

POOLINGS = ("mean", "sum", "max")
_WIDEST, _DEEPEST = 2**16, 1024


@dataclass(frozen=True)
class Bruna:
    """Bruna's layer on the lowest k eigenvectors. It has no profile before it is trained."""

    k: int = 128

    def __post_init__(self) -> None:
        check_count("k", self.k, 1)


def model_design(model: str) -> Any:
    return spec.build(model, {**named_designs(), "bruna": Bruna}, "model")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """
    Attributes:
        model: A design's name, with settings as in "chebnet:terms=3".
        mode: "full" stacks graph layers. "shared" and "channel" end an MLP with one learned curve,
            or with one for each output. "once" is a single graph layer and then an MLP.
        hidden: The widths of the hidden layers.
        head: The hidden widths of an MLP at the end. With None, the last graph layer gives the
            output, unless there is pooling.
        linear_head: Leave the activations out of that MLP.
        head_norm: Standardize that MLP's input by batch. Pooled features often differ little.
        pooling: "mean", "sum" or "max" for one output a graph; None for one a node.
        heads: GAT's, which share out each hidden width.
        dropout, input_dropout: On hidden features, and on the input.
        filter_dropout: Just before the curve, or on GAT's attention.
        decay: JacobiConv's bound γ: the k-th coefficient gets k learned factors ``γ tanh η``.
        start: The curve's first coefficients. By default it passes everything.
        residual: Normalize each hidden layer's output by node, after adding its input if the
            widths agree. Deep stacks need that.
    """

    model: str = "gcn"
    mode: str = "full"
    hidden: tuple[int, ...] = (64,)
    head: tuple[int, ...] | None = None
    linear_head: bool = False
    head_norm: bool = False
    pooling: str | None = None
    heads: int = 8
    dropout: float = 0.0
    input_dropout: float = 0.0
    filter_dropout: float = 0.0
    decay: float | None = None
    laplacian: str = NORMALIZED
    start: tuple[float, ...] | None = None
    residual: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.model, str):
            raise PassbandError(f"a model is a name such as 'chebnet:terms=3', not {self.model!r}")
        design, name = model_design(self.model), spec.name_of(self.model)
        object.__setattr__(self, "hidden", _widths("hidden", self.hidden))
        if self.head is not None:
            object.__setattr__(self, "head", _widths("head", self.head))
        check_laplacian(self.laplacian)
        check_count("heads", self.heads, 1, _WIDEST)
        for setting in ("dropout", "input_dropout", "filter_dropout"):
            rate = getattr(self, setting)
            if not (isinstance(rate, Real) and 0 <= float(rate) < 1):
                raise PassbandError(f"{setting} must be at least 0 and below 1; got {rate!r}")
        if self.mode not in (*MODES, "once"):
            raise unknown_name("mode", self.mode, (*MODES, "once"))
        if self.mode == "once" and name in ("gat", "gin", "bruna"):
            raise PassbandError(f"{name} has no fixed supports, so it cannot be applied just once")
        if self.pooling not in (None, *POOLINGS):
            raise unknown_name("pooling", self.pooling, POOLINGS)
        if self.has_curve and not isinstance(design, Basis):
            raise PassbandError(f"{name} is no basis of curves, so its mode must be 'full'")
        if self.decay is not None:
            check_between("decay", self.decay, 0, float("inf"))
            if not self.has_curve:
                raise PassbandError("decay needs a curve: set mode to 'shared' or 'channel'")
        if self.start is not None:
            if not self.has_curve or self.decay is not None:
                raise PassbandError(
                    "a starting curve needs mode 'shared' or 'channel', and no decay"
                )
            object.__setattr__(self, "start", DesignedFilter(design, self.start).coefficients)
        if self.head_norm and not self.has_head:
            raise PassbandError("head_norm needs pooling or a head")
        if self.has_head and not self.hidden:
            raise PassbandError("a network with pooling or a head needs a hidden layer")
        if name == "bruna" and self.pooling:
            raise PassbandError("bruna is tied to one graph, so it cannot tell graphs apart")
        if name == "gat" and ":" in self.model:
            raise PassbandError("gat takes no settings in its name; set hidden and heads")
        if name == "gat" and any(width % self.heads for width in self.hidden):
            raise PassbandError(f"gat's hidden widths must be multiples of its {self.heads} heads")

    @property
    def has_curve(self) -> bool:
        return self.mode in MODES[1:]

    @property
    def has_head(self) -> bool:
        return self.head is not None or self.pooling is not None


def _widths(name: str, given: Any) -> tuple[int, ...]:
    widths = tuple(given) if isinstance(given, list | tuple) else (given,)
    check_count(f"the number of {name} layers", len(widths), 0, _DEEPEST)
    for width in widths:
        check_count(f"a {name} width", width, 1, _WIDEST)
    return tuple(map(int, widths))
