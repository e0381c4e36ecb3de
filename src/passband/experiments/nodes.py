"""The node classification table of BernNet (He et al. 2021) and JacobiConv (Wang, Zhang 2022)."""

from typing import Any

import numpy as np

import passband as pb
from passband.experiments.outcome import Outcome, Setup, percent

SETS = ("Cora", "CiteSeer", "Actor", "Texas", "Chameleon")
PUBLISHED = {
    "mlp": (76.96, 76.58, 40.19, 91.45, 46.85),
    "gcn": (87.14, 79.86, 33.23, 77.38, 59.61),
    "gat": (88.03, 80.52, 33.93, 80.82, 63.13),
    "chebnet": (86.67, 79.11, 37.61, 86.22, 59.28),
    "bernstein": (88.52, 80.09, 41.79, 93.12, 68.29),
    "jacobi": (88.98, 80.78, 41.17, 93.44, 74.20),
}
# On the heterophilous sets, each baseline's lr (0.01 or 0.05) and weight decay (0 or 0.0005) were
# chosen on validation. Only what differs from 0.01 and 0.0005 is listed.
_FAST, _FREE = {"lr": 0.05}, {"weight_decay": 0.0}
_BASELINES = {
    "Actor": {"mlp": _FAST | _FREE, "gcn": _FAST, "chebnet": _FAST},
    "Texas": dict.fromkeys(("mlp", "gcn", "gat", "chebnet"), _FAST),
    "Chameleon": {"mlp": _FAST, "gcn": _FREE, "gat": _FREE, "chebnet": _FREE},
}
# The settings that the authors chose for each data set.
_BERNSTEIN = ("lr", "weight_decay", "filter_lr", "filter_dropout"), {
    "Cora": (0.01, 5e-4, 0.01, 0.0),
    "CiteSeer": (0.01, 5e-4, 0.01, 0.5),
    "Actor": (0.05, 0.0, 0.01, 0.9),
    "Texas": (0.05, 5e-4, 0.002, 0.5),
    "Chameleon": (0.05, 0.0, 0.01, 0.7),
}  # fmt: skip
_JACOBI = (
    "model", "decay", "input_dropout", "filter_dropout",
    "weight_decay", "filter_lr", "filter_weight_decay",
), {
    "Cora": ("jacobi:a=2,b=-0.25", 0.5, 0.5, 0.7, 1e-3, 0.01, 5e-5),
    "CiteSeer": ("jacobi:a=-0.5,b=-0.5", 0.5, 0.9, 0.8, 5e-5, 0.01, 1e-3),
    "Actor": ("jacobi:a=0.75,b=1.25", 2.0, 0.7, 0.7, 1e-3, 0.005, 1e-3),
    "Texas": ("jacobi:a=-0.5,b=0", 0.5, 0.8, 0.7, 1e-3, 0.01, 5e-4),
    "Chameleon": ("jacobi:a=0,b=0", 2.0, 0.6, 0.5, 0.0, 0.05, 5e-4),
}  # fmt: skip


def models(name: str) -> dict[str, dict[str, Any]]:
    bernstein, jacobi = (dict(zip(k, v[name], strict=True)) for k, v in (_BERNSTEIN, _JACOBI))
    common: dict[str, dict[str, Any]] = {
        "mlp": {},
        "gcn": {"input_dropout": 0.0},
        "gat": {"filter_dropout": 0.5},
        "chebnet": {"model": "chebnet:terms=2", "hidden": 32, "input_dropout": 0.0},
        "bernstein": bernstein,
        "jacobi": {"hidden": (), "lr": 0.05, "select": "score", **jacobi},
    }
    return {model: own | _BASELINES.get(name, {}).get(model, {}) for model, own in common.items()}


def run(setup: Setup, outcome: Outcome) -> None:
    names = ("Cora", "Texas") if setup.quick else SETS
    seeds, epochs = setup.seeds or (2 if setup.quick else 10), 30 if setup.quick else 1000
    tasks = {name: pb.read_task(name.lower(), data_dir=setup.data_dir) for name in names}
    shared: dict[str, Any] = {
        "split": "balanced",
        "scaling": "rows",
        "epochs": epochs,
        "patience": 200,
    }
    rows = outcome.tables["Accuracy"] = []
    axes = outcome.panels("accuracy", 1, len(names), 2.6)[0]
    axes[0].figure.set_figwidth(2.1 * len(names) + 0.8)
    for ax, (name, task) in zip(axes, tasks.items(), strict=True):
        found = {
            model: pb.train(task, {model: own}, seeds=seeds, under=setup.runs, **shared)
            for model, own in models(name).items()
        }
        own = [
            {
                "data": name,
                "model": model,
                "ours %": percent(found[model].test_score[model]),
                "± 95%": percent(found[model].seed_interval[model]),
                "published %": figures[SETS.index(name)],
            }
            for model, figures in PUBLISHED.items()
        ]
        rows += own
        _draw(ax, name, own, is_first=ax is axes[0])
    outcome.notes.append(f"Means over {seeds} random class-balanced splits.")


def _draw(ax: Any, name: str, rows: list[dict[str, Any]], is_first: bool) -> None:
    ours, reach, published = (
        np.array([row[key] for row in rows], float) for key in ("ours %", "± 95%", "published %")
    )
    places = np.arange(len(rows))
    ax.errorbar(ours, places, xerr=np.nan_to_num(reach), fmt="o", markersize=4, label="ours")
    ax.plot(published, places, "x", markersize=6, label="published")
    ax.set(title=name, xlabel="accuracy, %", ylim=(len(rows) - 0.5, -0.5))
    ax.set_yticks(places, PUBLISHED if is_first else [""] * len(rows))
    if is_first:
        ax.legend(loc="lower left")
