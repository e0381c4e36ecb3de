"""Fifteen communities (Levie et al. 2019): all that tells them apart lies in one narrow band."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

import passband as pb
from passband.experiments.outcome import Outcome, Setup, percent

COMMUNITIES, NOISE, CHANNELS = 15, 0.3, 32
ORDERS = (1, 2, 3, 5, 7)
_SAMPLES = 3000, 600, 1500
_BATCH, _EPOCHS = 60, 16
# CayleyNet's zoom starts near 1 / λ, for the highest of the communities' low frequencies λ.
_RATE, _ZOOM_RATE, _ZOOM = 0.03, 0.01, 8


def run(setup: Setup, outcome: Outcome) -> None:
    orders, epochs = ((1, 3), 1) if setup.quick else (ORDERS, _EPOCHS)
    seeds = setup.seeds or (2 if setup.quick else 5)
    # CayleyNet of order r has as many supports as ChebNet of order 2r.
    models = [("chebnet", r) for r in sorted({*orders, *(2 * r for r in orders[:3])})]
    models += [("cayleynet", r) for r in orders]
    scores: dict[tuple[str, int], list[float]] = {model: [] for model in models}
    layers: dict[tuple[str, int], Any] = {}
    for seed in range(seeds):
        graph = pb.communities(COMMUNITIES, seed=seed)
        random = torch.Generator().manual_seed(seed)
        parts = [_samples(graph, n // 5 if setup.quick else n, random) for n in _SAMPLES]
        for name, order in models:
            torch.manual_seed(seed)
            design = f"chebnet:{order + 1}" if name == "chebnet" else f"{name}:{_ZOOM},{order}"
            # In eval mode head_norm is an affine map, so the classifier stays linear.
            shape: dict[str, Any] = {"hidden": CHANNELS, "pooling": "mean", "head_norm": True}
            network = pb.nn.Network(1, COMMUNITIES, design, **shape)
            scores[name, order].append(_accuracy(network, graph, parts, epochs))
            layers.setdefault((name, order), network.layers[0])
    outcome.tables["Accuracy by order"] = [
        {
            "model": name,
            "order": order,
            "supports": len(layers[name, order].weight),
            "mean %": percent(float(np.mean(values))),
            "worst seed %": percent(min(values)),
            "best seed %": percent(max(values)),
        }
        for (name, order), values in scores.items()
    ]
    outcome.test_score = {f"{n}:order={r}": float(np.mean(s)) for (n, r), s in scores.items()}
    outcome.notes.append(
        f"Each of {seeds} seeds draws its own graph and samples. The paper's graph is not known, "
        "so its figures do not carry over; its finding is that CayleyNet needs a far lower order."
    )
    _draw(outcome, scores, layers, orders[-1] if setup.quick else 3)


def _samples(graph: pb.Graph, count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """A community's indicator plus noise, ``(count, nodes, 1)``, and that community."""
    y = torch.arange(count) % COMMUNITIES
    x = (torch.tensor(graph.labels) == y[:, None]).float()
    return (x + NOISE * torch.randn(x.shape, generator=random))[..., None], y


def _accuracy(network: Any, graph: pb.Graph, parts: list[Any], epochs: int) -> float:
    """Train the network, and return its test accuracy at the epoch of least validation loss."""
    edge_index = torch.from_numpy(np.array(graph.adjacency.nonzero())).long()
    (x, y), validation, test = parts
    groups = [
        {"params": [weights], "lr": _ZOOM_RATE if "zoom" in name else _RATE}
        for name, weights in network.named_parameters()
    ]
    optimizer = torch.optim.Adam(groups, fused=True)
    steps = epochs * -(-len(x) // _BATCH)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    @torch.no_grad()
    def logits(samples: Tensor) -> Tensor:
        network.eval()
        return torch.cat([network(some, edge_index) for some in samples.split(_BATCH)])

    least, best = np.inf, network.state_dict()
    for _ in range(epochs):
        network.train()
        for items in torch.randperm(len(x)).split(_BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(x[items], edge_index), y[items]).backward()
            optimizer.step()
            schedule.step()
        loss = float(torch.nn.functional.cross_entropy(logits(validation[0]), validation[1]))
        if loss < least:
            least, best = loss, {name: t.clone() for name, t in network.state_dict().items()}
    network.load_state_dict(best)
    return float((logits(test[0]).argmax(1) == test[1]).double().mean())


def _draw(outcome: Outcome, scores: dict[Any, Any], layers: dict[Any, Any], order: int) -> None:
    (spectrum, accuracy), filters = outcome.panels("filters", 2, 2, 2.7)
    accuracy.figure.set_figwidth(8)
    graph = pb.communities(COMMUNITIES)
    values = pb.spectrum(graph)
    spectrum.plot(np.arange(len(values)) + 1, values, ".", markersize=3, color="0.3")
    spectrum.set(xscale="log", xlabel="eigenvalue's rank", ylabel="frequency λ")
    spectrum.set_title(f"{COMMUNITIES} low frequencies, then a gap")
    grid = np.linspace(0, values[-1], 300)
    for ax, name in zip(filters, ("chebnet", "cayleynet"), strict=True):
        own = {r: 100 * np.array(s) for (n, r), s in scores.items() if n == name}
        means, lowest, highest = ([f(s) for s in own.values()] for f in (np.mean, min, max))
        colour = accuracy.plot(list(own), means, "o-", markersize=3, label=name)[0].get_color()
        accuracy.fill_between(list(own), lowest, highest, color=colour, alpha=0.2, linewidth=0)
        curves = layers[name, order].response(grid, values[-1])[0].detach().numpy()
        ax.plot(grid, curves.T, color=colour, alpha=0.5, linewidth=0.7)
        ax.axvspan(0, values[COMMUNITIES - 1], color="0.9", zorder=0)
        ax.set(xlabel="frequency λ", ylabel="response", title=f"{name}'s filters at order {order}")
    accuracy.set(xlabel="order", ylabel="test accuracy, %", title="Mean and range over the seeds")
    accuracy.legend()
