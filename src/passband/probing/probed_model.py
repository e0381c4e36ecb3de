"""Calling the probed model with some of its modules intercepted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.base.seeding import own_randomness
from passband.nn import compat
from passband.nn.acceleration import accelerated_layers
from passband.probing.arguments import Arguments
from passband.probing.call_reading import read_calls
from passband.probing.isolation import copied, isolated
from passband.probing.model_calls import ModelCall
from passband.probing.packing import Packing

# From this size on, the kernels save more time than compiling them takes on their first use.
_ACCELERATED_EDGES = 2**17


@dataclass(frozen=True)
class Visit:
    """One intercepted call of a module."""

    label: str
    """The module's name. Later calls of the same module are numbered, as in "conv #2"."""
    name: str
    module: torch.nn.Module
    forward: Callable[..., Any]
    arguments: Arguments

    @cached_property
    def named(self) -> dict[str, Any]:
        return self.arguments.named(self.forward)


@dataclass(frozen=True)
class ProbedModel:
    model: torch.nn.Module
    forward: Callable[..., Any]
    seed: int
    device: str | None = None

    @cached_property
    def modules(self) -> dict[str, torch.nn.Module]:
        """The modules that can be intercepted, by name. The model has the name of its class."""
        found = {}
        for name, module in self.model.named_modules():
            is_wrapper = compat.uncompiled(module) is not module
            if not (is_wrapper or isinstance(module, torch.jit.ScriptModule)):
                found[compat.uncompiled_name(name) or type(module).__name__] = module
        return found

    @contextmanager
    def called(
        self,
        call: ModelCall,
        names: Iterable[str],
        intercept: Callable[[Visit], Any],
        feed: Callable[[Packing], dict[int, Tensor]] | None = None,
        draw: int = 0,
        weights: dict[int, Tensor] | None = None,
    ) -> Iterator[Tensor | None]:
        """The model's main output, with ``intercept`` in place of each named module's ``forward``.

        ``feed`` gives what the model gets in place of its inputs, and ``draw`` selects its random
        numbers. ``weights`` replace some of its own, by their ids. The model stays isolated until
        the block ends, since with checkpointing a backward pass runs parts of it again.
        """
        counts: Counter[str] = Counter()
        is_forward_pass = True

        def wrap(name: str, module: torch.nn.Module) -> None:
            forward = module.forward

            @wraps(forward)
            def run(*positional: Any, **keywords: Any) -> Any:
                if not is_forward_pass:
                    return forward(*positional, **keywords)
                counts[name] += 1
                label = name if counts[name] == 1 else f"{name} #{counts[name]}"
                return intercept(
                    Visit(label, name, module, forward, Arguments(positional, keywords))
                )

            vars(module)["forward"] = run

        def substitutes() -> dict[int, Tensor]:
            if call.inputs is None:
                return weights or {}
            inputs = feed(call.inputs) if feed else call.inputs.unpacked(call.x.clone())
            return inputs | (weights or {})

        is_large = len(call.edges.sources) >= _ACCELERATED_EDGES
        with (
            accelerated_layers(self.model) if is_large else nullcontext(),
            isolated(self.model, self.seed * 2**20 + draw, self.device, substitutes) as memo,
        ):
            for name in names:
                wrap(name, self.modules[name])
            output = Arguments(*copied(tuple(call.arguments), memo)).call(self.forward)
            is_forward_pass = False
            yield call.result(output)


def read_model(
    model: torch.nn.Module,
    arguments: Arguments,
    forward: Callable[..., Any] | None,
    graph: Any,
    seed: int,
    device: str | None,
) -> tuple[ProbedModel, list[ModelCall]]:
    if not isinstance(model, torch.nn.Module):
        raise PassbandError(f"the model must be a torch module, not {type(model).__name__}")
    for name, parameter in model.named_parameters():
        if torch.nn.parameter.is_lazy(parameter):
            # Calling a lazy module would initialize it, and so change the user's model.
            owner = name.rpartition(".")[0] or type(model).__name__
            raise PassbandError(f"{owner} has no weights yet; run the model once first")
    # A loader that shuffles would otherwise advance the user's random generator.
    with own_randomness(0):
        calls = read_calls(model, forward or model, arguments, graph, device)
    return ProbedModel(model, forward or model, seed, device), calls
