"""The settings of training. The command's help imports this, so it needs no torch."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from passband.base.settings import Setting, as_names, count, not_negative, positive
from passband.nn.models.settings import NetworkSettings

MOST_SEEDS = 1000


def _any_curve(name: str, value: Any) -> Any:
    """``design_filter`` checks it."""
    return value


class TrainingSettings(NetworkSettings, total=False):
    """All that one model's training depends on, beside its design."""

    lr: Annotated[float, Setting(0.01, "Adam's learning rate.", positive)]
    weight_decay: Annotated[float, Setting(5e-4, "Adam's weight decay.", not_negative)]
    filter_lr: Annotated[
        float | None,
        Setting(None, "The learning rate of curves and of CayleyNet's zoom, if not lr.", positive),
    ]
    filter_weight_decay: Annotated[
        float, Setting(0.0, "The weight decay of curves and of that zoom.", not_negative)
    ]
    epochs: Annotated[int, Setting(1000, "The most epochs.", count(1, 10**9))]
    patience: Annotated[
        int, Setting(100, "The most epochs without a better validation result.", count(1))
    ]
    select: Annotated[
        Literal["loss", "score", "both"],
        Setting("loss", "What must improve on validation for an epoch to be kept."),
    ]
    schedule: Annotated[
        Literal["constant", "cosine"],
        Setting("constant", "'cosine' lets the learning rates fall to zero by the last epoch."),
    ]
    batch_size: Annotated[
        int, Setting(64, "The graphs in a batch, or with precompute the nodes.", count(1))
    ]
    scaling: Annotated[
        Literal["standard", "rows", "none"],
        Setting("standard", "Standardize each feature, make each row sum to 1, or do neither."),
    ]
    prior: Annotated[
        Literal["training", "validation"],
        Setting("training", "The split whose class shares the predictions follow, for accuracy."),
    ]
    edge_features: Annotated[
        bool | Sequence[str],
        Setting(
            (),
            "The edges' numeric columns to summarize for each node, beside their count. By default "
            "those that a table has.",
            as_names,
        ),
    ]
    precompute: Annotated[
        bool,
        Setting(False, "For large graphs: filter the features once, then train on mini-batches."),
    ]


class SearchLimits(TypedDict, total=False):
    budget: Annotated[
        float,
        Setting(
            30.0,
            "For a search: each seed's seconds after its first trial. By default 30.",
            positive,
        ),
    ]
    trials: Annotated[
        int, Setting(24, "For a search: the most trials for each seed. By default 24.", count(1))
    ]
    ensemble: Annotated[
        int,
        Setting(
            6, "For a search: the most trials whose outputs are averaged. By default 6.", count(1)
        ),
    ]


class Settings(TrainingSettings, SearchLimits, total=False):
    """What ``train`` takes, for all its models or for one."""

    curve: Annotated[
        Sequence[float] | Any,
        Setting(
            None,
            "A response to start from: values at even steps of the frequency from 0 to 2, or "
            "whatever design_filter takes.",
            _any_curve,
        ),
    ]
    search: Annotated[
        bool, Setting(False, "Search for each model's best settings, as 'auto:gcn' does for GCN.")
    ]
