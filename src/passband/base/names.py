"""The names that public functions take, as types that an editor can complete."""

from typing import Literal

LaplacianName = Literal["normalized", "combinatorial"]
MethodName = Literal["auto", "exact", "estimate"]
SplitName = Literal["auto", "given", "random", "balanced", "time"]
MetricName = Literal["auto", "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "r2"]
DirectionName = Literal["in", "out"]
CurveMode = Literal["shared", "channel"]
LayerMode = Literal["full", CurveMode]
NetworkMode = Literal[LayerMode, "once"]
