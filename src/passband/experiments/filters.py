"""Learning a filter on a grid: by a network (Balcilar et al.), and by one curve (He et al.)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.io import loadmat

import passband as pb
from passband.experiments.outcome import Outcome, Setup

type Array = np.ndarray[Any, Any]

MODELS = ("mlp", "gcn", "gin", "gat", "chebnet")
# Each target's column in the file, and the published error of the best constant prediction.
_TARGETS = {"low": (1, 318.98), "band": (0, 74.06), "high": (2, 24.81)}
CURVES = {
    "low": lambda x: np.exp(-10 * x**2),
    "high": lambda x: 1 - np.exp(-10 * x**2),
    "band": lambda x: np.exp(-10 * (x - 1) ** 2),
    "rejection": lambda x: 1 - np.exp(-10 * (x - 1) ** 2),
    "comb": lambda x: np.abs(np.sin(np.pi * x)),
}
# Each basis has eleven weights. The band-pass filters' width equals their spacing.
BASES = {
    "bernstein": pb.Bernstein(10),
    "jacobi": pb.Jacobi(10),
    "chebnetii": pb.ChebyshevInterpolation(10),
    "cayleynet": pb.Cayley(1, 5),
    "bspline": pb.BSpline(11),
    "bandpass": pb.BandPass(*np.linspace(0, 2, 11), width=0.2),
}


def run(setup: Setup, outcome: Outcome) -> None:
    one = _read(setup.data_dir, "2Dgrid", "balcilar/gnn-spectral-expressive-power")
    many = _read(setup.data_dir, "2Dgrid-BernNet", "ivam-he/BernNet")
    learn_curves(many, outcome)
    learn_with_networks(one, outcome)


def _read(data_dir: Path, folder: str, repository: str) -> dict[str, Any]:
    file = data_dir / folder / "raw" / "2Dgrid.mat"
    if not file.is_file():
        raise pb.PassbandError(f"{file} is missing; it is in {repository} on GitHub")
    graph = pb.read_graph(file, key="A")
    stored = loadmat(file, variable_names=("F", "Y", "mask"), spmatrix=False)
    if "F" not in stored or "mask" not in stored:
        raise pb.PassbandError(f"{file} lacks F or mask; the right one is in {repository}")
    edge_index = torch.from_numpy(np.array(graph.adjacency.nonzero())).long()
    return stored | {"graph": graph, "edge_index": edge_index, "mask": stored["mask"].ravel() > 0}


def learn_with_networks(data: dict[str, Any], outcome: Outcome) -> None:
    """The least summed squared error that three layers reach on the image they train on."""
    edge_index = data["edge_index"]
    x, targets = (torch.tensor(data[key], dtype=torch.float32) for key in "FY")
    mask, side = torch.from_numpy(data["mask"]), round(data["mask"].sum() ** 0.5)
    axes, rows = outcome.panels("images", 3, len(MODELS) + 1, 1.55), []
    axes[0, 0].figure.set_figwidth(9)
    for (name, (column, published)), panels in zip(_TARGETS.items(), axes, strict=True):
        y = targets[mask, column]
        images = {"target": y}
        for model in MODELS:
            torch.manual_seed(0)
            network = pb.nn.Network(1, 1, model, hidden=(64, 64, 64), head=())
            images[model] = _fitted(network, (x, edge_index), mask, y, 3 if outcome.quick else 3000)
        constant = float((y - y.mean()).square().sum())
        errors = {model: float((images[model] - y).square().sum()) for model in MODELS}
        rows.append(
            {"target": name, "constant": constant, "published constant": published, **errors}
        )
        for ax, (title, image) in zip(panels, images.items(), strict=True):
            low, high = np.quantile(y.numpy(), [0.01, 0.99])
            ax.imshow(image.view(side, side).numpy().T, cmap="gray", vmin=low, vmax=high)
            ax.set(xticks=[], yticks=[], title=title if name == "low" else "", frame_on=False)
        panels[0].set_ylabel(f"{name}-pass")
    outcome.tables["Networks"] = rows
    outcome.notes.append("Scores are summed squared errors.")


def _fitted(network: Any, inputs: Any, mask: Any, y: Any, epochs: int) -> torch.Tensor:
    optimizer = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    least, best = np.inf, y * np.nan
    for _ in range(epochs):
        optimizer.zero_grad()
        output = network(*inputs)[mask, 0]
        loss = (output - y).square().sum()
        if loss.item() < least:
            least, best = loss.item(), output.detach()
        loss.backward()
        optimizer.step()
    return best


def learn_curves(data: dict[str, Any], outcome: Outcome) -> None:
    """For each image and target, a curve of eleven weights; errors are means over the images."""
    graph, mask = data["graph"], data["mask"]
    images = data["F"][:, : 2 if outcome.quick else None].astype(np.float64)
    tolerances = {name: 1e-3 if name == "comb" else 1e-9 for name in CURVES}
    y = np.stack(
        [pb.filter_signal(graph, images, CURVES[n], "estimate", t) for n, t in tolerances.items()]
    )
    trained, optimal, shapes = [], [], {}
    for name, basis in BASES.items():
        supports = pb.filter_signal(graph, images, basis, "estimate")[:, mask]
        # Fitting a curve is least squares, so one QR factorization an image shrinks it to 11 rows.
        q, r = np.linalg.qr(supports.transpose(2, 1, 0))
        wanted = y[:, mask].transpose(2, 1, 0)
        within = q.mT @ wanted
        least = np.square(wanted - q @ within).sum(axis=1).mean(axis=0)
        layer: Any = pb.nn.SpectralFilter(
            images.shape[1], basis, mode="channel", tolerance=1e-6
        ).double()
        found = _descend(layer.coefficients.T, r, within, 50 if outcome.quick else 20_000)
        errors, shapes[name] = _score(layer, found, data["edge_index"], images, y, mask)
        trained.append({"basis": name, **dict(zip(CURVES, errors, strict=True))})
        optimal.append({"basis": name, **dict(zip(CURVES, least.tolist(), strict=True))})
    outcome.tables |= {"Curves trained": trained, "Curves at the optimum": optimal}

    axes, grid = outcome.panels("curves", 1, len(CURVES), 2.3)[0], np.linspace(0, 2, 201)
    axes[0].figure.set_figwidth(11)
    for index, (ax, (name, curve)) in enumerate(zip(axes, CURVES.items(), strict=True)):
        ax.plot(grid, curve(grid), color="0.8", linewidth=4, label="target")
        for label in ("bernstein", "jacobi", "bspline", "bandpass"):
            ax.plot(grid, shapes[label][index], linewidth=1, label=label)
        ax.set(title=name, xlabel="frequency λ", ylim=(-0.25, 1.25))
    axes[0].set_ylabel("response, first image")
    axes[0].legend(fontsize="small")


def _descend(start: torch.Tensor, r: Array, within: Array, epochs: int) -> torch.Tensor:
    """Adam on ``‖Rθ - Qᵀy‖²``, the layer's loss up to a constant. θ: (images, 11, targets)."""
    theta = start.detach()[..., None].repeat(1, 1, within.shape[2]).requires_grad_()
    factor, wanted = torch.from_numpy(r), torch.from_numpy(within)
    optimizer = torch.optim.Adam([theta], 0.05, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        theta.grad = 2 * factor.mT @ (factor @ theta.detach() - wanted)
        optimizer.step()
        schedule.step()
    return theta.detach()


@torch.no_grad()
def _score(
    layer: Any, found: torch.Tensor, edge_index: torch.Tensor, images: Array, y: Array, mask: Array
) -> tuple[list[float], list[Array]]:
    """Run the layer with the found coefficients: each target's error and first image's curve."""
    errors, curves = [], []
    for coefficients, wanted in zip(found.unbind(2), y, strict=True):
        layer.coefficients.copy_(coefficients.T)
        output = layer(torch.from_numpy(images), edge_index).numpy()
        errors.append(float(np.square(output - wanted)[mask].sum(axis=0).mean()))
        curves.append(layer.response(np.linspace(0, 2, 201))[0].numpy())
    return errors, curves
