"""A model without features, whose input is its own table of node embeddings, as LightGCN's is."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch

from passband.probing.isolation import isolated
from passband.probing.packing import Packing


def embedding_tables(
    model: torch.nn.Module,
    run: Callable[[], Any],
    nodes: int,
    may_have_more: bool,
    device: str | None,
) -> Packing | None:
    """One table with a row for each node; or several, such as users' and items', end to end.

    A table that the model looks rows up in is left out, since what it returns counts as the input.
    ``may_have_more`` says that there may be more nodes, which have no edges.
    """
    embeddings = [m for m in model.modules() if isinstance(m, torch.nn.Embedding)]
    own = [p for p in model.parameters(recurse=False) if p.ndim == 2]
    looked_up: list[torch.nn.Module] = []
    if embeddings:
        with isolated(model, 0, device):
            for module in embeddings:
                module.register_forward_pre_hook(lambda called, _: looked_up.append(called))
            run()
    tables = [module.weight for module in embeddings if module not in looked_up] + own
    choices = [[table] for table in tables]
    if len({table.shape[1] for table in tables}) == 1:
        choices.append(tables)
    for choice in sorted(choices, key=lambda each: sum(map(len, each))):
        *starts, rows = accumulate(map(len, choice), initial=0)
        if rows == nodes or (may_have_more and rows > nodes and not looked_up):
            return Packing(tuple(zip(choice, starts, strict=True)), rows, shares_columns=True)
    return None
