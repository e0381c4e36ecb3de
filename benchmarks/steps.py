"""Timing a training step of a layer against the fastest of its peer's set-ups."""

import ctypes
import gc
import itertools
import statistics
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch_geometric.utils import remove_self_loops, to_undirected

import passband as pb
from benchmarks.catalog import tensors
from benchmarks.common import clock, peak_gigabytes, skewed_edges

warnings.filterwarnings("ignore", module="torch")
# Freeing one such block makes glibc keep smaller ones for reuse, which spares PyG its page faults
# on small graphs and about doubles its speed there.
torch.empty(2**25 - 2**16, dtype=torch.uint8)

# Steps on a card are timed in runs, so that Python can get ahead of the card as in training.
_RUN = 5


def edges_of(graph):
    return torch.from_numpy(np.array(graph.adjacency.nonzero())).long()


def skewed_edge_index(nodes, edges):
    """Each edge both ways and sorted, as PyG's data sets have them."""
    ends = torch.from_numpy(skewed_edges(nodes, edges)).long()
    return to_undirected(remove_self_loops(ends)[0], num_nodes=nodes)


def peak_megabytes(*calls, process="self"):
    """The most memory that these calls take beyond what is in use. Linux and glibc only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path(f"/proc/{process}/clear_refs").write_text("5")
    before = peak_gigabytes(f"/proc/{process}/status")
    for call in calls:
        call()
    return 1000 * (peak_gigabytes(f"/proc/{process}/status") - before)


def peak_megabytes_on_card(*calls):
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    for call in calls:
        call()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


class Step:
    """Forward and backward, with gradients for every parameter and the arguments that need one."""

    def __init__(self, layer, *arguments, compiled=False):
        self.layer, self.arguments, self.directions = layer, arguments, None
        self.leaves = [tensor for tensor in tensors(arguments) if tensor.requires_grad]
        self.leaves += layer.parameters()
        self.call = torch.compile(layer) if compiled else layer
        if getattr(layer, "cached", False):
            # With its cache filled, the layer is compiled only once and has no slow first step.
            with torch.no_grad():
                layer(*arguments)

    def __call__(self):
        outputs = [out for out in tensors(self.call(*self.arguments)) if out.requires_grad]
        self.directions = self.directions or [torch.randn_like(out) for out in outputs]
        torch.autograd.backward(outputs, self.directions)
        for leaf in self.leaves:
            leaf.grad = None

    def peak_megabytes(self):
        """Over two steps from empty caches, beyond the inputs."""
        if self.call is self.layer and getattr(self.layer, "cached", False):
            self.layer.reset_parameters()
        pb.nn.clear_cache()
        is_on_card = tensors(self.arguments)[0].is_cuda
        return (peak_megabytes_on_card if is_on_card else peak_megabytes)(self, self)


class NewGraphStep(Step):
    """As in mini-batch training, where no graph comes twice. ``graph`` is a list of them."""

    def __init__(self, layer, x, graph, compiled=False):
        super().__init__(layer, x, graph[0], compiled=compiled)
        self.graphs = itertools.cycle(graph)

    def __call__(self):
        self.arguments = self.arguments[0], next(self.graphs).clone()
        super().__call__()


def pyg_steps(example, compiling=True):
    """PyG's set-ups of a ``catalog.Example``, by name."""
    make = partial(example.make, **example.cached or {})
    suffix = ", cached" if example.cached else ""
    steps = {f"edge_index{suffix}": Step(make(), *example.arguments)}
    if compiling:
        torch.compiler.reset()
        steps[f"compiled{suffix}"] = Step(make(), *example.arguments, compiled=True)
    if example.csr_arguments:
        # On a card, PyG has no maximum over a CSR matrix.
        with suppress(NotImplementedError):
            step = Step(make(), *example.csr_arguments)
            if example.csr_arguments[0].is_cuda:
                step()
            steps[f"CSR{suffix}"] = step
    return steps


def race(ours, theirs, budget=2.0, quick=False):
    """Our time, and the name and time of the fastest of theirs."""
    own, (best,) = race_peers(ours, [theirs], budget, quick)
    return own, *best


def race_peers(ours, peers, budget=2.0, quick=False):
    """Our time, and each peer's fastest set-up with its time: medians, taken in turns.

    ``quick`` judges the set-ups by their warm-up, and times slow ones only once after it.
    """
    ours()
    calls, fastest = [ours], []
    for set_ups in peers:
        if not quick:
            for call in set_ups.values():
                call()
        first = {call: _timings(call, 0)[0] for call in set_ups.values()}
        fastest.append(min(first.values()))
        # A slow set-up that is far behind need not run again.
        calls += [call for call in first if first[call] < max(2 * fastest[-1], 0.2)]
    best = min(fastest)
    rounds = (3 if best < 0.5 else 1) if quick else 5 if best < 2 else 3 if best < 20 else 1
    found = {call: [] for call in calls}
    for _ in range(rounds):
        for call in found:
            found[call] += _timings(call, budget / 5)
    medians = {call: statistics.median(values) for call, values in found.items()}
    timed = ({n: medians[c] for n, c in set_ups.items() if c in medians} for set_ups in peers)
    return medians[ours], [min(times.items(), key=lambda item: item[1]) for times in timed]


def _timings(call, duration):
    """The times of one call or more. A call in another process has a clock of its own."""
    if hasattr(call, "timings"):
        return call.timings(duration)
    timed, count = (_clock_on_card, _RUN) if torch.cuda.is_initialized() else (clock, 1)
    found = [timed(call)]
    while count * sum(found) < duration:
        found.append(timed(call))
    return found


def _clock_on_card(call):
    def run():
        for _ in range(_RUN):
            call()
        torch.cuda.synchronize()

    torch.cuda.synchronize()
    return clock(run) / _RUN
