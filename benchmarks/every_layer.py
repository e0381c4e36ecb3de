"""Every case of the catalog after ``accelerate``, against PyG's faster of edge_index and CSR."""

import math
from functools import cache

import passband as pb
from benchmarks.catalog import CASES, UNAVAILABLE
from benchmarks.common import header, row, seconds, selected, times
from benchmarks.layers import CHANNELS, GRAPHS
from benchmarks.steps import Step, pyg_steps, race, skewed_edge_index


def run(options):
    _, nodes, edges = GRAPHS[options.size or "large"]
    graph, ratios = cache(skewed_edge_index), {}
    header("Layer", "Nodes", "passband", "PyG", "Its set-up", "Ratio")
    for name in selected(CASES, options):
        # A layer that needs too much memory gets a smaller graph of the same mean degree.
        share = min(1, CASES[name].most_edges / (2 * edges))
        count = math.floor(share * nodes)
        edge_index = graph(count, math.floor(share * edges)).to(options.device)
        example = CASES[name](count, edge_index, CHANNELS)
        ours = Step(pb.nn.accelerate(example.layer), *example.arguments)
        theirs = pyg_steps(example, compiling=False)
        own, best, time = race(ours, theirs, options.budget, quick=True)
        row(name, f"{count:,}", seconds(own), seconds(time), best, times(time / own))
        # Variants and users' modules are not counted, since they are no further layers of PyG.
        if name.isidentifier():
            ratios[name] = time / own, share == 1
        pb.nn.clear_cache()

    gains = [is_whole for ratio, is_whole in ratios.values() if ratio >= 2]
    print("\nNot run:", "; ".join(f"{name} {why}" for name, why in UNAVAILABLE.items()))
    print(
        f"\nOf {len(ratios)} layers of PyG, {sum(gains)} gain twofold on the graph of {nodes:,} "
        f"nodes, and {len(gains) - sum(gains)} more on a smaller one."
    )
