"""The frequency profiles of Balcilar et al. (2021), and where the citation labels' energy lies."""

from typing import Any

import numpy as np

import passband as pb
from passband.experiments.outcome import Outcome, Setup

_EPSILONS = (-2, -1, 0, 1)
_BANDS = 33


def run(setup: Setup, outcome: Outcome) -> None:
    graphs = {"Ring": pb.ring(100 if setup.quick else 1000)}
    for name in ("Cora", "CiteSeer"):
        graphs[name] = pb.load_dataset(name, setup.data_dir)
    method: Any = "estimate" if setup.quick else "exact"
    rows = outcome.tables["Profiles"] = []
    for findings in (
        _bases(graphs["Ring" if setup.quick else "Cora"], outcome),
        _gcn(graphs, method, outcome),
        _gin({name: graphs[name] for name in ("Ring", "CiteSeer")}, method, outcome),
        _random_gat(graphs["Cora"], method, outcome),
        _trained_gat(setup, outcome),
        _labels(
            {"Cora": graphs["Cora"], "CiteSeer": graphs["CiteSeer"], "PubMed": _pubmed(setup)},
            outcome,
        ),
    ):
        rows += [dict(zip(("figure", "published", "ours"), row, strict=True)) for row in findings]


def _bases(graph: pb.Graph, outcome: Outcome) -> list[Any]:
    """Profile the supports as plain matrices, and compare the responses with their formulas."""
    rows, designs = [], {"ChebNet": pb.Chebyshev(5), "CayleyNet": pb.Cayley(1, 3)}
    for ax, (name, design) in zip(
        outcome.panels("bases", 1, 2, 3)[0], designs.items(), strict=True
    ):
        matrices = dict(zip(design.parts, pb.support_matrices(graph, design), strict=True))
        found = pb.profile(graph, matrices, "exact")
        ax.plot(found.frequencies, found.response.T, linewidth=1.2, label=design.parts)
        ax.set(title=name, xlabel="frequency λ", ylabel="response", ylim=(-1.1, 1.65))
        ax.legend(ncols=4, fontsize="small", loc="upper center", columnspacing=1)
        gap = np.abs(found.response - design.curves(found.frequencies, found.frequencies[-1])).max()
        rows.append((f"{name}'s {len(matrices)} supports", "their formulas", f"within {gap:.0e}"))
    return rows


def _gcn(graphs: dict[str, pb.Graph], method: Any, outcome: Outcome) -> list[Any]:
    rows = []
    for (name, graph), axes in zip(graphs.items(), outcome.panels("gcn", 2, 3, 2.7).T, strict=True):
        found = pb.profile(graph, "gcn", method)
        found.plot(axes[0], f"GCN on {name}")
        pb.full_profile(graph, "gcn", method, _BANDS).plot(axes[1])
        ours = f"{found.verdict[0]}, rms {_gap(found.theory_gap[0])} from it"
        rows.append((f"GCN on {name}", "low-pass, 1 - frequency × p/(p+1)", ours))
    return rows


def _gin(graphs: dict[str, pb.Graph], method: Any, outcome: Outcome) -> list[Any]:
    rows, designs = [], {f"ε = {eps}": pb.GIN(eps) for eps in _EPSILONS}
    for ax, (name, graph) in zip(outcome.panels("gin", 1, 2, 3)[0], graphs.items(), strict=True):
        found = pb.profile(graph, designs, method, _BANDS)
        for label, response, theory in zip(designs, found.response, found.theory, strict=True):
            line = ax.plot(found.frequencies, response, linewidth=1.2, label=label)[0]
            ax.plot(found.frequencies, theory, ":", color=line.get_color())
        ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
        ax.set(title=f"GIN on {name} (dotted: theory)", xlabel="frequency λ", ylabel="response")
        ax.legend(ncols=2, fontsize="small")
        rows.append(
            (
                f"GIN on {name}",
                "p + 1 + eps - p × frequency",
                f"rms {_gap(found.theory_gap.max())} from it",
            )
        )
    return rows


def _random_gat(cora: pb.Graph, method: Any, outcome: Outcome) -> list[Any]:
    draws = 4 if outcome.quick else 250
    found, (mean, full) = (
        pb.profile(cora, pb.GAT(draws=draws), method),
        outcome.panels("gat", 1, 2, 3)[0],
    )
    found.plot(mean, f"GAT on Cora, {draws} draws")
    pb.full_profile(cora, pb.GAT(draws=min(draws, 16)), method, _BANDS).plot(full)
    deviation = np.sqrt(np.nansum(found.deviation[0] ** 2 * found.density) / found.density.sum())
    return [("GAT on Cora", "low-pass", f"{found.verdict[0]}, deviation {deviation:.2f}")]


def _trained_gat(setup: Setup, outcome: Outcome) -> list[Any]:
    rows = []
    for name, axes in zip(
        ("ENZYMES", "PROTEINS"), outcome.panels("trained-gat", 2, 2, 2.7), strict=True
    ):
        task = pb.read_task(name.lower(), data_dir=setup.data_dir)
        epochs = 1 if setup.quick else 200
        trained = pb.train(task, "gat", seeds=1, hidden=(64, 64), epochs=epochs, under=setup.runs)
        graphs = np.arange(min(task.graph.num_graphs, 20) if setup.quick else task.graph.num_graphs)
        layers = trained.probe(graphs=graphs, method="estimate", tolerance=0.5).layers
        verdicts: list[str] = []
        for number, (ax, layer) in enumerate(zip(axes, layers.values(), strict=True), 1):
            supports: Any = layer.supports
            supports.heat_map.plot(ax, f"{name}, layer {number}")
            verdicts += supports.profile.verdict
        ours = f"{verdicts.count('low-pass')} of {len(verdicts)} heads low-pass"
        rows.append((f"GAT trained on {name}", "low-pass", ours))
    return rows


def _labels(graphs: dict[str, pb.Graph], outcome: Outcome) -> list[Any]:
    rows = []
    for ax, (name, graph) in zip(outcome.panels("labels", 1, 3)[0], graphs.items(), strict=True):
        found = pb.profile(graph, "mlp", "estimate", _BANDS, labels=True)
        shares: Any = {
            "labels": found.label_energy,
            "white noise": found.density / found.density.sum(),
        }
        for label, share in shares.items():
            ax.plot(found.frequencies, share, drawstyle="steps-mid", label=label, linewidth=1.2)
        ax.set(title=name, xlabel="frequency λ", ylabel="share of the energy", ylim=(0, None))
        ax.legend()
        own, noise = (share[found.frequencies < 0.5].sum() for share in shares.values())
        ours = f"{own:.0%} below frequency 0.5; of noise, {noise:.0%}"
        rows.append((f"Labels of {name}", "low frequencies", ours))
    return rows


def _pubmed(setup: Setup) -> pb.Graph:
    """Only PubMed's edges and labels are needed, so a small file of those is used if present."""
    file = setup.data_dir / "PubMed-graph" / "pubmed_graph.npz"
    return pb.read_graph(file) if file.is_file() else pb.load_dataset("pubmed", setup.data_dir)


def _gap(value: float) -> str:
    return f"{value if value > 1e-9 else 0:.2g}"
