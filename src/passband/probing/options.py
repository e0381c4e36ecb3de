"""The options of ``probe`` and ``Recorder``, and telling them from the model's own keywords."""

import difflib
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from passband.base.errors import PassbandError, unknown_name
from passband.base.names import MethodName
from passband.probing.arguments import parameters
from passband.probing.call_reading import signature_of

# By difflib's measure. One wrong letter in "seed" gives 0.75, and "mode" against "method" 0.6.
_MISSPELT_SIMILARITY = 0.75


class LabelOptions(NamedTuple):
    """What a model is judged on. Those that are None come from the data."""

    labels: ArrayLike | Tensor | None
    train_mask: ArrayLike | Tensor | None = None
    val_mask: ArrayLike | Tensor | None = None
    metric: str = "auto"


class ProbeOptions(NamedTuple):
    """The arguments of ``probe`` that are not passed on to the model."""

    method: MethodName
    bands: int | None
    seed: int
    laplacian: str
    tolerance: float | None
    labels: LabelOptions
    graph: Any
    layers: Collection[str] | None
    forward: Callable[..., Any] | None
    device: str | torch.device | None
    layer_reliance: bool = False


def check_keywords(keywords: Iterable[str], forward: Any, caller: Callable[..., Any]) -> None:
    """Refuse a keyword that ``forward`` does not take, or that misspells an option of ``caller``.

    A ``forward`` with ``**kwargs`` takes anything, so there only the misspellings are refused.
    """
    if not callable(forward):
        return
    options = [name for name, p in parameters(caller).items() if p.kind is p.KEYWORD_ONLY]
    own = parameters(signature_of(forward)).values()
    named = [p.name for p in own if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    # TorchScript and built-in functions show no parameters at all.
    takes_any = not own or any(p.kind is p.VAR_KEYWORD for p in own)
    for keyword in keywords:
        if keyword in named:
            continue
        if not takes_any:
            raise unknown_name("keyword", keyword, options + named)
        if near := difflib.get_close_matches(keyword.lower(), options, 1, _MISSPELT_SIMILARITY):
            raise PassbandError(
                f"unknown keyword {keyword!r}: did you mean {near[0]!r}? If it is meant for the "
                f"model, pass it with forward=functools.partial(model, {keyword}=...)"
            )
