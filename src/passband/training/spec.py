"""What a run is, without its data: all that its ``settings.json`` holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NotRequired, TypedDict

from passband.base.typed_json import check_fields
from passband.data.metrics import METRICS, Metric
from passband.data.origin import Reading
from passband.data.splits import Problem, test_overlap
from passband.graph.columns import Column
from passband.graph.labels import Classes, LabelKind, Values
from passband.training.choices import Make
from passband.training.config import Config, stored_config
from passband.training.schema import Schema

# The result depends on these. The other entries describe the data.
_IDENTITY = ("data", "task", "classes", "metric", "split", "split_seed", "seeds", "models")


class StoredIdentity(TypedDict):
    """The entries that every format version has."""

    name: str
    data: str
    task: str
    classes: list[str] | list[int] | list[float] | list[bool] | None
    metric: str
    split: Literal["given", "random", "balanced", "time"]
    split_seed: NotRequired[int]
    seeds: list[int]
    models: dict[str, dict[str, Any]]


class _StoredDescription(TypedDict):
    outputs: int
    inputs: dict[str, Any]
    reading: Reading | None
    split_sizes: list[int]
    test_overlap: float
    is_exported: bool
    is_repaired: NotRequired[bool]
    has_direction: NotRequired[bool]
    period_edges: NotRequired[list[int]]
    edge_types: NotRequired[list[str]]
    columns: NotRequired[list[list[str]]]


@dataclass(frozen=True)
class RunSpec:
    """
    Attributes:
        digest: Of the data. It is empty for a run that no folder holds.
        rule: How the data was split.
        split_seed: The seed of the one split that all seeds share, if they do.
        reading: How the data's files were read, if it came from files.
        split_sizes: The first seed's.
        test_overlap: The share of their test items that two seeds have in common.
        is_repaired: Whether a repair is stored among the weights, for the seeds that it helps.
        has_direction: Whether the training graph's edges had one.
        edge_types: Those that a model tells apart by default.
        columns: Each column's table, name, role and encoding.
        period_edges: If each part of the split saw only its own time: how many edges that was.
    """

    name: str
    digest: str
    schema: Schema
    kind: LabelKind
    metric: Metric
    rule: str
    split_seed: int | None
    seeds: list[int]
    configs: dict[str, Config]
    reading: Reading | None
    split_sizes: list[int]
    test_overlap: float
    is_exported: bool = False
    is_repaired: bool = False
    has_direction: bool = False
    period_edges: Sequence[int] = ()
    edge_types: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()

    @property
    def task(self) -> str:
        return f"{self.schema.item} {self.kind.problem}"

    def identity(self) -> dict[str, Any]:
        """All that the result depends on, and the data's name."""
        found = {
            "name": self.name,
            "data": self.digest,
            "task": self.task,
            "classes": self.kind.classes,
            "metric": self.metric.name,
            "split": self.rule,
            "seeds": self.seeds,
            "models": {label: config.to_dict() for label, config in self.configs.items()},
        }
        return found if self.split_seed is None else found | {"split_seed": self.split_seed}

    def to_dict(self) -> dict[str, Any]:
        names: tuple[str, ...] = "reading", "split_sizes", "test_overlap", "is_exported"
        names += "is_repaired", "has_direction", "period_edges", "edge_types", "columns"
        described = {"outputs": self.kind.outputs, "inputs": asdict(self.schema)}
        return self.identity() | described | {name: getattr(self, name) for name in names}

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """The entries in which a stored run is another one."""
        models = {
            label: stored_config(own, None).to_dict() for label, own in stored["models"].items()
        }
        ours, theirs = json.loads(json.dumps([self.identity(), {**stored, "models": models}]))
        return [key for key in _IDENTITY if ours.get(key) != theirs.get(key)]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], functions: Mapping[str, Make]) -> RunSpec:
        """``functions`` are the user's own, by the label of the model that each made."""
        check_fields(_StoredDescription, stored)
        check_fields(Schema, stored["inputs"])
        models, classes = stored["models"], stored["classes"]
        return cls(
            name=stored["name"],
            digest=stored["data"],
            schema=Schema(**stored["inputs"]),
            kind=Values(stored["outputs"]) if classes is None else Classes(classes),
            metric=METRICS[stored["metric"]],
            rule=stored["split"],
            split_seed=stored.get("split_seed"),
            seeds=stored["seeds"],
            configs={label: stored_config(models[label], functions.get(label)) for label in models},
            reading=stored["reading"],
            split_sizes=stored["split_sizes"],
            test_overlap=stored["test_overlap"],
            is_exported=stored["is_exported"],
            is_repaired=stored.get("is_repaired", False),
            has_direction=stored.get("has_direction", False),
            period_edges=stored.get("period_edges", []),
            edge_types=tuple(stored.get("edge_types", ())),
            columns=tuple(Column(*each) for each in stored.get("columns", ())),
        )


def describe_splits(problems: Mapping[int, Problem]) -> dict[str, Any]:
    """The fields of a ``RunSpec`` that follow from the splits."""
    splits = [problem.split for problem in problems.values()]
    first = next(iter(problems.values()))
    tasks = [*(period.task for period in first.periods), first.task] if first.periods else []
    return {
        "split_sizes": list(map(len, first.split)),
        "test_overlap": test_overlap(splits),
        "period_edges": [task.graph.num_edges for task in tasks],
    }
