"""What a user may train: a design, or a function that makes a torch module."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NotRequired, TypedDict

import torch

from passband.base.errors import PassbandError
from passband.base.seeding import own_randomness
from passband.base.settings import declared, defaults, signature_of
from passband.base.typed_json import check_fields
from passband.designs.base.design import Design
from passband.designs.base.edge_use import EDGE_SETTINGS, EdgeUse
from passband.designs.base.saved import SavedBasis
from passband.designs.registry import is_named, resolve
from passband.graph.graph import Graph
from passband.graph.labels import LabelKind
from passband.nn.models.architecture import Architecture
from passband.nn.models.network import Network
from passband.nn.models.settings import NetworkSettings
from passband.nn.models.user_network import UserNetwork
from passband.training.schema import Schema
from passband.training.settings import TrainingSettings

type Make = Callable[[int, int], torch.nn.Module]
"""Takes the numbers of inputs and of outputs."""


@dataclass(frozen=True)
class ModelChoice:
    """A design, and its stored form: its name as it was given, or a dict of plain values."""

    design: Design
    stored: Any

    ignored_settings = frozenset[str]()
    is_foreign = False
    """Whether the network is the user's code, about which training may assume nothing."""

    @property
    def title(self) -> str:
        return self.stored if isinstance(self.stored, str) else self.design.label

    def check(self, settings: TrainingSettings) -> None:
        Architecture(self.design, settings)

    def network(
        self, settings: Any, schema: Schema, kind: LabelKind, graph: Callable[[], Graph]
    ) -> Any:
        own = {name: settings[name] for name in declared(NetworkSettings)}
        tied = graph() if self.design.is_tied_to_graph else None
        inputs, embed = _inputs(schema, settings)
        return Network(inputs, kind.outputs, self.design, graph=tied, **embed, **own)


@dataclass(frozen=True)
class _Opaque(Design):
    """The design of a user's module, of which only this much is known."""

    title: str
    uses_edge_weights: bool
    names_edge_type: bool = False

    @property
    def takes_relations(self) -> bool:
        return self.names_edge_type

    @property
    def label(self) -> str:
        return self.title


@dataclass(frozen=True)
class FunctionChoice(ModelChoice):
    """``make`` is None in a run that was opened without the user's function."""

    make: Make | None = field(repr=False)

    ignored_settings = frozenset(
        declared(NetworkSettings).keys() - {"input_dropout", "pooling", *EDGE_SETTINGS}
    )
    is_foreign = True

    def check(self, settings: TrainingSettings) -> None:
        if settings["precompute"]:
            raise PassbandError(f"{self.title} has no fixed supports to precompute")

    def network(
        self, settings: Any, schema: Schema, kind: LabelKind, graph: Callable[[], Graph]
    ) -> Any:
        if self.make is None:
            raise PassbandError(
                f"this model was made by your function {self.title}, and a run holds no code; in "
                f"Python, open it with pb.load_run(path, models={{NAME: {self.title}}})"
            )
        return _user_network(self.make, settings, schema, kind)


class _StoredFunction(TypedDict):
    function: str
    digest: str
    uses_edge_weights: bool
    takes_edge_types: NotRequired[bool]


def choose(
    given: Any, schema: Schema, kind: LabelKind, largest: Callable[[], float]
) -> ModelChoice:
    """From what the user gave as a model. ``largest`` is as in ``Design.to_data``."""
    if isinstance(given, ModelChoice):
        return given
    if isinstance(given, str):
        return stored_choice(given.strip().lower(), None)
    if isinstance(given, Mapping):
        return stored_choice(given, None)
    if is_function(given):
        return _from_function(given, schema, kind)
    if isinstance(given, torch.nn.Module):
        raise PassbandError(
            "each seed needs a new module, so give a function that makes one: "
            f"lambda inputs, outputs: {type(given).__name__}(...)"
        )
    if not isinstance(given, Design | type):
        raise PassbandError(
            "a model is a name such as 'chebnet:terms=3', a Basis, or a function that makes a "
            f"torch module; got {type(given).__name__}"
        )
    design = resolve(given, "model")
    if is_named(design):
        return ModelChoice(design, design.spec)
    return stored_choice({"basis": design.to_data(largest)}, None)


def stored_choice(stored: Any, make: Make | None) -> ModelChoice:
    if isinstance(stored, str):
        return ModelChoice(resolve(stored, "model"), stored)
    if "basis" in stored:
        return ModelChoice(SavedBasis(stored["basis"]), stored)
    check_fields(_StoredFunction, stored)
    facts = stored["uses_edge_weights"], stored.get("takes_edge_types", False)
    return FunctionChoice(_Opaque(stored["function"], *facts), stored, make)


def is_function(given: Any) -> bool:
    """A module's class counts as one, and a module does not."""
    is_design = isinstance(given, type) and issubclass(given, Design)
    return callable(given) and not is_design and not isinstance(given, torch.nn.Module)


def function_name(make: Any) -> str:
    name = getattr(getattr(make, "func", make), "__name__", "")
    return name if name.isidentifier() else "module"


def _from_function(make: Make, schema: Schema, kind: LabelKind) -> ModelChoice:
    name = function_name(make)
    try:
        signature_of(make).bind(1, 1)
    except TypeError:
        raise PassbandError(
            f"a model's function takes (inputs, outputs) and returns a torch module, and {name} "
            "does not; for a filter, give a Basis or curve="
        ) from None
    with own_randomness(0):
        one, other = (_user_network(make, defaults(TrainingSettings), schema, kind) for _ in "ab")
    if not (weights := set(map(id, one.module.parameters()))):
        raise PassbandError(f"the module of {name} has no weights to train")
    if any(id(each) in weights and each.requires_grad for each in other.module.parameters()):
        raise PassbandError(
            f"{name} must make a new module each time, or the seeds would share their weights"
        )
    stored: dict[str, Any] = {"function": name, "digest": _digest(make, one.module)}
    stored["uses_edge_weights"] = "edge_weight" in one.takes
    if "edge_type" in one.takes:
        stored["takes_edge_types"] = True
    return stored_choice(stored, make)


def _user_network(make: Make, settings: Any, schema: Schema, kind: LabelKind) -> UserNetwork:
    is_binary = len(kind.classes or ()) == 2
    inputs, embed = _inputs(schema, settings)
    return UserNetwork(make, inputs, kind.outputs, settings, is_binary, **embed)


def _inputs(schema: Schema, settings: Any) -> tuple[int, dict[str, Any]]:
    """A network's ``in_channels``, and its keywords for embedded nodes."""
    summaries = EdgeUse.of(settings).width
    if schema.is_embedded:
        return schema.width, {"embed": True, "extra_channels": summaries}
    return schema.width + summaries, {}


def _digest(make: Any, module: torch.nn.Module) -> str:
    """It changes with the user's code, so that a folder does not answer for an edited model."""
    texts = [repr(module)]
    for each in module.modules():
        plain = {k: v for k, v in vars(each).items() if isinstance(v, float | int | str)}
        if not type(each).__module__.startswith(("torch", "passband")):
            texts.append(_code_of(type(each).forward))
        texts.append(repr(sorted(item for item in plain.items() if not item[0].startswith("_"))))
    texts.append(_code_of(getattr(make, "func", make)))
    return sha256(re.sub(r"0x[0-9a-f]+", "", "\n".join(texts)).encode()).hexdigest()[:16]


def _code_of(function: Any) -> str:
    """Its bytecode where there is no source, as in a console."""
    with suppress(OSError, TypeError):
        return inspect.getsource(function)
    code = getattr(function, "__code__", None)
    return "" if code is None else repr((code.co_code, code.co_consts, code.co_names))
