"""The settings of a network's shape. The command's help imports this, so it needs no torch."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from passband.base.names import DirectionName, LaplacianName, NetworkMode
from passband.base.settings import (
    WIDEST_LAYER,
    Setting,
    as_direction,
    as_names,
    count,
    numbers,
    positive,
    rate,
    widths,
)


class RelationSettings(TypedDict, total=False):
    directed: Annotated[
        bool | DirectionName,
        Setting(
            False,
            "Keep the edges' direction: one support for a node's incoming edges and one for its "
            "outgoing edges, or only the one that is named.",
            as_direction,
        ),
    ]
    edge_types: Annotated[
        bool | Sequence[str],
        Setting((), "The types of edge that get supports of their own. By default, all.", as_names),
    ]


class NetworkSettings(RelationSettings, total=False):
    mode: Annotated[
        NetworkMode,
        Setting(
            "full",
            "'full' stacks graph layers. 'shared' and 'channel' end an MLP with one learned curve, "
            "or with one for each output. 'once' is a single graph layer and then an MLP.",
        ),
    ]
    hidden: Annotated[
        int | Sequence[int], Setting((64,), "The widths of the hidden layers.", widths)
    ]
    head: Annotated[
        int | Sequence[int] | None,
        Setting(None, "The hidden widths of an MLP after the last graph layer.", widths),
    ]
    linear_head: Annotated[bool, Setting(False, "Leave the activations out of that last MLP.")]
    head_norm: Annotated[
        bool,
        Setting(False, "Standardize that MLP's input by batch. Pooled features often vary little."),
    ]
    pooling: Annotated[
        Literal["mean", "sum", "max"] | None,
        Setting(None, "How the nodes of a graph become one output, for labels of whole graphs."),
    ]
    heads: Annotated[
        int, Setting(8, "GAT's heads, which share out each hidden width.", count(1, WIDEST_LAYER))
    ]
    dropout: Annotated[float, Setting(0.0, "The dropout rate on hidden features.", rate)]
    input_dropout: Annotated[float, Setting(0.0, "The dropout rate on the input features.", rate)]
    filter_dropout: Annotated[
        float, Setting(0.0, "The dropout rate just before a curve, or on GAT's attention.", rate)
    ]
    decay: Annotated[
        float | None,
        Setting(
            None,
            "JacobiConv's bound: a curve's k-th coefficient gets k learned factors below it.",
            positive,
        ),
    ]
    laplacian: Annotated[
        LaplacianName, Setting("normalized", "The Laplacian that curves are functions of.")
    ]
    start: Annotated[
        Sequence[float] | None,
        Setting(None, "A curve's first coefficients. By default it passes everything.", numbers),
    ]
    residual: Annotated[
        bool,
        Setting(
            False,
            "Add each hidden layer's input to its output if the widths agree, and normalize by "
            "node. Deep stacks need that.",
        ),
    ]
