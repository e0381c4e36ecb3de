"""BandClass (Balcilar et al. 2021): its classes differ only in a band of frequencies."""

from typing import Any

import numpy as np

import passband as pb
from passband.experiments.outcome import Outcome, Setup, percent

# Accuracy in percent, and loss.
PUBLISHED = {
    "mlp": (50.0, 0.69),
    "gcn": (77.9, 0.454),
    "gin": (87.6, 0.273),
    "gat": (85.3, 0.324),
    "chebnet": (98.2, 0.062),
}
_AS_PUBLISHED = {"lr": 0.001, "head": 10, "linear_head": True, "dropout": 0.2, "input_dropout": 0.2}
PAPERS_MODELS: dict[str, dict[str, Any]] = {
    "mlp": _AS_PUBLISHED | {"hidden": (32, 64, 64), "dropout": 0.3, "input_dropout": 0.0},
    "gcn": _AS_PUBLISHED | {"hidden": (64, 128, 128), "dropout": 0.1, "input_dropout": 0.1},
    "gin": _AS_PUBLISHED | {"hidden": (64, 64, 64)},
    "gat": _AS_PUBLISHED | {"hidden": (64, 128, 128)},
    "chebnet": _AS_PUBLISHED | {"hidden": (32, 64, 64)},
}
# The candidates for a better model. None has more weights than the paper's ChebNet, and the one
# with the lowest validation loss is chosen.
_OURS: dict[str, Any] = {"head": (64, 64), "head_norm": True, "dropout": 0.0, "batch_size": 128}
_OURS |= {"lr": 0.01, "schedule": "cosine", "weight_decay": 0.003}
CANDIDATES: dict[str, dict[str, Any]] = {
    "chebnet:terms=2": _OURS | {"hidden": (48, 48, 48, 48)},
    "chebnet:terms=3": _OURS | {"hidden": (48, 48, 48)},
    "chebnet:terms=5": _OURS | {"hidden": (32, 32, 32)},
    "bernstein:order=2": _OURS | {"hidden": (32, 32, 32)},
    "jacobi:order=2,a=0,b=0": _OURS | {"hidden": (32, 32, 32)},
    "monomial:order=3": _OURS | {"hidden": (32, 32, 32, 32)},
}


def run(setup: Setup, outcome: Outcome) -> None:
    task = (
        pb.read_bandclass(setup.file) if setup.file else pb.bandclass(250 if setup.quick else 5000)
    )
    epochs = 2 if setup.quick else 100
    shared: dict[str, Any] = {"epochs": epochs, "patience": epochs, "scaling": "none"}
    shared |= {"seeds": setup.seeds or 1, "under": setup.runs}
    models = PAPERS_MODELS | CANDIDATES
    runs = {name: pb.train(task, {name: own}, **shared) for name, own in models.items()}
    chosen = min(CANDIDATES, key=lambda name: runs[name].validation_loss[name] or 0)
    labels = {name: name for name in PAPERS_MODELS} | {chosen: "chosen"}

    outcome.tables["Accuracy"] = [
        {
            "model": label,
            "weights": runs[name].fits[name][0].parameters,
            "ours %": percent(runs[name].test_score[name]),
            "published %": PUBLISHED.get(name, (None, None))[0],
            "our loss": runs[name].test_loss[name],
            "published loss": PUBLISHED.get(name, (None, None))[1],
        }
        for name, label in labels.items()
    ]
    outcome.tables["Candidates"] = [
        {
            "model": f"{name} (chosen)" if name == chosen else name,
            "weights": runs[name].fits[name][0].parameters,
            "validation %": percent(runs[name].validation_score[name]),
            "validation loss": runs[name].validation_loss[name],
        }
        for name in CANDIDATES
    ]
    outcome.test_score = {label: runs[name].test_score[name] for name, label in labels.items()}
    source = f"The graphs of {setup.file.name}" if setup.file else "Generated graphs"
    outcome.notes.append(f"{source}: {runs[chosen].describe()}.")
    _draw(outcome, {label: runs[name] for name, label in labels.items()})


def _draw(outcome: Outcome, runs: dict[str, pb.Run]) -> None:
    learning, passing = outcome.panels("models", 1, 2, 3.0)[0]
    learning.figure.set_figwidth(8.5)
    for label, found in runs.items():
        scores = 100 * np.array(found.fits[found.best][0].history)[:, 2]
        line = learning.plot(np.arange(len(scores)) + 1, scores, label=label, linewidth=1.1)[0]
        if label != "mlp":
            probe = found.probe(method="estimate", tolerance=0.5 if outcome.quick else 0.05)
            curve = list(probe.depths.values())[-1]
            passing.plot(curve.frequencies, curve.gain / curve.peak, color=line.get_color())
    learning.set(xlabel="epoch", ylabel="validation accuracy, %", title="Learning")
    passing.set(xlabel="frequency λ", ylabel="gain / its peak", xlim=(0, 1.7), ylim=(0, 1.05))
    passing.set_title("What the trained graph layers pass")
    learning.figure.legend(loc="outside right center")
