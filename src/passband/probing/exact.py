"""Exact gains, from the whole Jacobian.

One backward pass for each row of the output shows which nodes that row depends on. For the other
channels, rows that depend on disjoint sets of nodes share a pass, which saves most of the passes.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from passband.analysis.exact import Exact
from passband.base.arrays import Array
from passband.base.progress import Progress
from passband.graph.spectrum import Eigenbasis
from passband.probing.model_calls import ModelCall
from passband.probing.passes import Passes, by_output
from passband.probing.probed_model import ProbedModel
from passband.probing.survey import Survey
from passband.probing.tapping import Route, tapped

_HELD_NUMBERS = 2**22


def exact_gains(
    probed: ProbedModel,
    surveyed: list[tuple[ModelCall, Survey]],
    routes: list[Route],
    exact: Exact,
    progress: Progress,
) -> dict[Route, Array]:
    energies = {route: np.zeros(len(exact.basis.values)) for route in routes}
    first_node = 0
    for call, survey in surveyed:
        with tapped(probed, call, survey) as run:
            for passes in by_output(run, routes, call.nodes):
                totals = [energies[route] for route in passes.routes]
                _add_energies(passes, exact.basis, first_node, totals, progress)
        first_node += call.edges.num_nodes
    return {route: np.sqrt(exact.pool @ e / exact.axis.density) for route, e in energies.items()}


def _add_energies(
    passes: Passes, basis: Eigenbasis, first_node: int, totals: list[Array], progress: Progress
) -> None:
    output = passes.output
    channels = output.shape[-1] if output.ndim > 1 else 1
    rows = output.numel() // channels
    # The channels are rotated at random, so that the first pass misses no node that a row uses.
    random = torch.Generator().manual_seed(0)
    directions = torch.linalg.qr(torch.randn(channels, channels, generator=random).double()).Q.T

    def pull(members: list[int], direction: Tensor) -> list[Array]:
        cotangent = output.new_zeros(rows, channels)
        cotangent[members] = direction.to(output)
        progress.advance()
        return [gradient.cpu().numpy() for gradient in passes(cotangent)]

    def add(reach: Array, gradients: list[Array]) -> None:
        for total, gradient in zip(totals, gradients, strict=True):
            basis.add_energy(total, first_node + reach, gradient[reach])

    progress.stage(f"Jacobian of {passes.routes[0].end or 'the model'}", rows)
    reaches = []
    for row in range(rows):
        gradients = pull([row], directions[0])
        reaches.append(np.flatnonzero(np.any([g.any(axis=1) for g in gradients], axis=0)))
        add(reaches[-1], gradients)

    groups = list(_disjoint_groups(reaches, len(gradients[0])))
    progress.stage(
        f"Jacobian of {passes.routes[0].end or 'the model'}", len(groups) * (channels - 1)
    )
    at_once = max(_HELD_NUMBERS // sum(gradient.size for gradient in gradients), 1)
    for members in groups:
        for some in directions[1:].split(at_once) if channels > 1 else ():
            by_route = zip(*(pull(members, direction) for direction in some), strict=True)
            side_by_side = [np.hstack(each) for each in by_route]
            for row in members:
                add(reaches[row], side_by_side)


def _disjoint_groups(reaches: list[Array], nodes: int) -> Iterator[list[int]]:
    """Groups of rows that depend on disjoint nodes, by greedy colouring, largest first."""
    # For each node, an integer with a bit set for each group that depends on it.
    used = np.zeros(nodes, object)
    groups: dict[int, list[int]] = {}
    for row in sorted(range(len(reaches)), key=lambda row: -len(reaches[row])):
        if len(reach := reaches[row]):
            taken = np.bitwise_or.reduce(used[reach])
            bit = ~taken & (taken + 1)
            used[reach] |= bit
            groups.setdefault(bit, []).append(row)
    return iter(groups.values())
