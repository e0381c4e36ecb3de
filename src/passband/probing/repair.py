"""The entry points: ``repair``, the module that it returns, and ``load_repair``."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from passband.base.errors import PassbandError
from passband.base.files import replacing
from passband.base.names import MetricName
from passband.graph.graph import Graph
from passband.kernels.blas import one_blas_thread
from passband.probing.arguments import Arguments
from passband.probing.call_reading import NoGraphError, read_call, signature_of
from passband.probing.isolation import with_tensors
from passband.probing.model_calls import ModelCall, Nodes, joined
from passband.probing.options import LabelOptions, check_keywords
from passband.probing.outputs import labelled_outputs, node_features, output_rows
from passband.probing.precision import full_precision
from passband.probing.probed_model import read_model
from passband.repairing.correction import Correction
from passband.repairing.fitting import RepairFit
from passband.repairing.targets import CannotJudgeError
from passband.results.repairs import Repair

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Repaired(torch.nn.Module):
    """A model with a repair added to its outputs. It is called as the model is, or with a ``Data``.

    The keyword ``graph`` gives the edges where the model itself takes none. ``Repaired(model)``
    is an empty one, to load a state dict into.

    Attributes:
        model: The model itself, which the repair does not change.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        correction: Correction | None = None,
        forward: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__()
        self.model, self.correction = model, correction or Correction()
        # In a tuple, so that torch does not take a module for a further child.
        self._forward = (forward,)
        self.training = model.training

    @property
    def curves(self) -> Repair:
        """What was added, and the gain to expect."""
        return self.correction.summary

    def plot(self, ax: "Axes | None" = None, title: str | None = None) -> "Axes | Figure":  # noqa: UP037
        """Draw the ``curves``."""
        return self.curves.plot(ax, title)

    def save(self, path: str | PathLike[str]) -> None:
        """Write it for ``load_repair``, with the model's weights, the graph and its labels."""
        tensors = {name: t.cpu().contiguous().clone() for name, t in self.state_dict().items()}
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(safetensors.torch.save(tensors))

    def forward(self, *arguments: Any, graph: Any = None, **keywords: Any) -> Any:
        run = self._forward[0] or self.model
        call = self._read(signature_of(run), Arguments(arguments, keywords), graph)
        # The model may overwrite its features, so the repair's share of them is taken first.
        x = node_features(call, call.inputs and call.inputs.packed())
        projected = self.correction.projected(x)
        output = call.arguments.call(run)
        result = call.result(output)
        if result is not None and call.inputs is None and not call.kinds:
            # Without features, only the output shows whether the last nodes have no edges.
            nodes = max(len(result), call.edges.num_nodes)
            call = replace(call, edges=replace(call.edges, num_nodes=nodes), nodes=Nodes((nodes,)))
        rows = call.by_node(result)
        if result is None or rows is None:
            raise PassbandError("the model's output has no row for each node")
        rows = self.correction(rows, projected, call.edges)
        if call.kinds and call.kinds.labelled and len(result) < len(rows):
            rows = rows[call.kinds.rows[call.kinds.labelled]]
        return with_tensors(output, {id(result): rows.reshape(result.shape)})

    @torch.compiler.disable
    def _read(self, signature: Any, given: Arguments, graph: Any) -> ModelCall:
        try:
            call = read_call(self.model, signature, given, graph)
        except NoGraphError:
            call = read_call(self.model, signature, given, self.correction.own_graph())
        kinds = call.kinds and replace(call.kinds, labelled=self.correction.labelled_kind)
        return replace(call, kinds=kinds)

    def extra_repr(self) -> str:
        return str(self.curves) if self.correction.terms else "empty"


def repair(
    model: torch.nn.Module,
    /,
    *arguments: Any,
    labels: ArrayLike | Tensor | None = None,
    train_mask: ArrayLike | Tensor | None = None,
    val_mask: ArrayLike | Tensor | None = None,
    metric: MetricName = "auto",
    graph: Any = None,
    forward: Callable[..., Any] | None = None,
    **keywords: Any,
) -> torch.nn.Module:
    """A trained node model with the frequencies that it misses added, without retraining.

    It fits a few filter coefficients on the validation nodes, and reads no test label. It returns a
    ``Repaired``; or the model itself, if cross-validation finds nothing to gain. The model is not
    changed. The arguments are those of ``probe``.
    """
    check_keywords(keywords, forward or model, repair)
    options = LabelOptions(labels, train_mask, val_mask, metric)
    probed, calls = read_model(model, Arguments(arguments, keywords), forward, graph, 0, None)
    with full_precision(), one_blas_thread():
        rows = [output_rows(probed, call) for call in calls]
        try:
            fit = RepairFit(labelled_outputs(calls, Graph(joined(calls)), rows, options))
        except CannotJudgeError as error:
            raise PassbandError(f"cannot repair the model: {error}") from None
        correction = fit.correction()
    if correction is None:
        return model
    correction.labelled_kind = calls[0].kinds.labelled if calls[0].kinds else None
    return Repaired(model, correction.to(fit.outputs.device), forward)


def load_repair(path: str | PathLike[str], model: torch.nn.Module) -> Repaired:
    """What ``Repaired.save`` wrote. The result is in eval mode.

    ``model`` is built as the repaired one was, and gets the saved weights.
    """
    content = Path(path).expanduser().read_bytes()
    try:
        state = safetensors.torch.load(content)
        correction = Correction()
        own = {
            k.removeprefix("correction."): v
            for k, v in state.items()
            if k.startswith("correction.")
        }
        correction.load_state_dict(own)
    except PassbandError:
        raise
    except safetensors.SafetensorError, RuntimeError, KeyError, TypeError, ValueError:
        raise PassbandError(f"{path} is not a repair that passband saved, or is damaged") from None
    weights = {k.removeprefix("model."): v for k, v in state.items() if k.startswith("model.")}
    # Checked first, since a load that fails midway would leave the model with mixed weights.
    for name, tensor in (wanted := model.state_dict()).items():
        is_lazy = torch.nn.parameter.is_lazy(tensor)
        if wanted.keys() != weights.keys() or not (is_lazy or tensor.shape == weights[name].shape):
            raise PassbandError(f"{path} holds the weights of another kind of model than this one")
    model.load_state_dict(weights)
    return Repaired(model, correction).eval()
