"""A forward pass that records each layer's input and output, for the backward passes between them.

To tap an input is to note its place in the autograd graph, so that its gradient can be asked for.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

from passband.nn import compat
from passband.nn.inputs.features import dense
from passband.probing.arguments import Arguments, is_float, main_output, tensors_in
from passband.probing.isolation import with_tensors
from passband.probing.model_calls import ModelCall
from passband.probing.packing import Packing, side_by_side
from passband.probing.probed_model import ProbedModel, Visit
from passband.probing.survey import Survey, layer_inputs

MODEL = ""
"""The label that stands for the whole model, at either end of a route."""


class Route(NamedTuple):
    """Names a Jacobian: that of the output of ``end`` with respect to the input of ``start``."""

    start: str
    end: str


class TappedTensor(NamedTuple):
    """A tensor's place in the autograd graph, which stays valid after in-place changes."""

    edge: GradientEdge
    shape: torch.Size
    first_node: int = 0


class Tap(NamedTuple):
    """An input. The blocks of a packed one are tapped apart, since most of it is zeros."""

    parts: list[TappedTensor]
    nodes: int | None = None
    """The rows of the packed matrix, if the parts are its blocks."""


type Nudge = tuple[str, Callable[[Tensor], Tensor]]
"""The label of an input, and a function that gives the tensor to use in its place."""


@dataclass
class TappedRun:
    """Inputs and outputs by label. Two labels for the same tensor share one object."""

    taps: dict[str, Tap] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)


@contextmanager
def tapped(
    probed: ProbedModel, call: ModelCall, survey: Survey, draw: int = 0, nudge: Nudge | None = None
) -> Iterator[TappedRun]:
    tapper = _Tapper(call, survey, nudge)
    names = {layer.name for layer in survey.layers.values()}
    names |= {survey.embedding[1]} if survey.embedding else set()

    def feed(inputs: Packing) -> dict[int, Tensor]:
        return (
            tapper.tap(MODEL, inputs, call.x)
            if is_float(call.x)
            else inputs.unpacked(call.x.clone())
        )

    with probed.called(call, names, tapper.visit, feed, draw) as result:
        if result is not None:
            tapper.run.outputs[MODEL] = tapper.unchanged(result, "output", result)
        tapper.handed_out.clear()
        yield tapper.run


class _Tapper:
    def __init__(self, call: ModelCall, survey: Survey, nudge: Nudge | None) -> None:
        self.call, self.survey, self.nudge, self.run = call, survey, nudge, TappedRun()
        # The tensors last given to the model as its input and as a layer's output, each with the
        # tap or output that was recorded for it.
        self.handed_out: dict[str, tuple[Tensor, Any]] = {}

    def tap(self, label: str, inputs: Packing, packed: Tensor | None = None) -> dict[int, Tensor]:
        """What to use in place of the inputs, by their ids. ``packed`` holds their values."""
        nudge = self.nudge[1] if self.nudge and self.nudge[0] == label else None
        if packed is None and (nudge or not inputs.is_block_diagonal):
            packed = inputs.packed()
        if packed is not None:
            packed = nudge(dense(packed)) if nudge else dense(packed)
        if inputs.is_block_diagonal:
            values = {} if packed is None else inputs.unpacked(packed)
            new = {id(x): _tappable(values.get(id(x), x)) for x, _ in inputs.parts}
            tensors = [(new[id(x)], row) for x, row in inputs.parts]
        else:
            assert packed is not None
            new, tensors = inputs.unpacked(whole := _tappable(packed)), [(whole, 0)]
        if all(x.requires_grad for x, _ in tensors):
            parts = [TappedTensor(get_gradient_edge(x), x.shape, row) for x, row in tensors]
            self.run.taps[label] = Tap(parts, inputs.nodes if inputs.is_block_diagonal else None)
            if label == MODEL and not inputs.is_block_diagonal:
                self.handed_out["input"] = whole, self.run.taps[label]
        return new

    def unchanged(self, tensor: Tensor, which: str, otherwise: Any) -> Any:
        """What was recorded for this tensor, if it was handed out and has not been modified."""
        given, kept = self.handed_out.get(which, (None, None))
        return kept if tensor is given and compat.is_unmodified(tensor) else otherwise

    def visit(self, visit: Visit) -> Any:
        arguments, layer = visit.arguments, self.survey.layers.get(visit.label)
        if layer is None:
            output = arguments.call(visit.forward)
            if self.survey.embedding == (visit.label, visit.name):
                result: Any = main_output(output)
                return with_tensors(output, self.tap(MODEL, side_by_side([result])))
            return output
        with torch.enable_grad():
            if not layer.obstacle and (inputs := layer_inputs(self.call, visit)):
                arguments = self._tapping(visit.label, inputs, arguments)
            output = arguments.call(visit.forward)
            result = self.run.outputs[visit.label] = self.call.result(output, is_model=False)  # type: ignore[assignment]
            # The model may overwrite what it gets, as an in-place activation does.
            self.handed_out["output"] = (handed := result.clone()), result
        return with_tensors(output, {id(result): handed})

    def _tapping(self, label: str, inputs: Packing, arguments: Arguments) -> Arguments:
        """The arguments of a layer, with its inputs tapped."""
        x = inputs.parts[0][0]
        shared = None if inputs.is_block_diagonal else self.unchanged(x, "input", None)
        is_alone = not any(t.requires_grad for t in tensors_in(arguments) if t is not x)
        if shared and is_alone and (not self.nudge or self.nudge[0] == MODEL):
            self.run.taps[label] = shared
            return arguments
        return Arguments(*with_tensors(tuple(arguments), self.tap(label, inputs)))


def _tappable(x: Tensor) -> Tensor:
    """Adding zero makes a copy that the model may overwrite, and that always has a gradient."""
    return dense(x) + torch.zeros((), dtype=x.dtype, requires_grad=True)
