"""Settings that are declared once, as the entries of a ``TypedDict``.

An entry's annotation gives its type and a ``Setting``. From those come the checks, the signature
and docstring of each function that takes the settings, and the command's options. The command
imports this module for its help, so nothing here may import NumPy.
"""

import inspect
import math
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

from passband.base.errors import PassbandError, as_float, check_count, check_flag, unknown_name
from passband.base.names import DirectionName

type Check = Callable[[str, Any], Any]
"""Takes a setting's name and value, and returns the value in its plain form or refuses it."""

WIDEST_LAYER, _MOST_LAYERS = 2**16, 1024


class _Auto:
    """In a signature, the default of a setting. The task and the design decide its value."""

    def __repr__(self) -> str:
        return "auto"


AUTO = _Auto()


@dataclass(frozen=True)
class Setting:
    """
    Attributes:
        default: Its value unless the task or the design calls for another.
        check: Not needed for a ``bool`` or a ``Literal``.
        hint: The entry's type, which ``declared`` fills in.
    """

    default: Any
    help: str
    check: Check | None = None
    hint: Any = None

    @property
    def choices(self) -> list[str]:
        literals = [each for each in self.types if get_origin(each) is Literal]
        return [choice for each in literals for choice in get_args(each)]

    @property
    def types(self) -> tuple[Any, ...]:
        """The members of its union."""
        is_single = get_origin(self.hint) is Literal or not get_args(self.hint)
        return (self.hint,) if is_single else get_args(self.hint)

    def checked(self, name: str, value: Any) -> Any:
        if self.check is not None:
            return self.check(name, value)
        if self.choices and value not in self.choices:
            raise unknown_name(name, value, self.choices)
        if self.hint is bool:
            check_flag(name, value)
            return bool(value)
        return value


@cache
def declared(declaration: Any) -> dict[str, Setting]:
    """A ``TypedDict``'s settings by name, with those of its bases first."""
    hints = get_type_hints(declaration, include_extras=True)
    return {name: replace(get_args(h)[1], hint=get_args(h)[0]) for name, h in hints.items()}


def checked(declaration: Any, given: Mapping[str, Any]) -> Any:
    """The given settings in their plain form. None means "not given", unless it is a value."""
    known, found = declared(declaration), dict[str, Any]()
    for name, value in given.items():
        if name not in known:
            raise unknown_name("setting", name, known)
        # NumPy's numbers and arrays become Python's, which JSON can hold.
        value = value.tolist() if hasattr(value, "tolist") else value
        if value is None and type(None) in known[name].types:
            found[name] = None
        elif value is not None and value is not AUTO:
            found[name] = known[name].checked(name, value)
    return found


def defaults(declaration: Any) -> Any:
    return {name: setting.default for name, setting in declared(declaration).items()}


def takes[Function: Callable[..., Any]](declaration: Any) -> Callable[[Function], Function]:
    """List the settings in the signature and docstring of what takes ``**settings``."""

    def decorate(function: Function) -> Function:
        settings = declared(declaration)
        called = vars(function)["__init__"] if inspect.isclass(function) else function
        extend_signature(called, ((name, each.hint, AUTO) for name, each in settings.items()))
        lines = [
            textwrap.fill(f"{name}: {each.help}", 96, subsequent_indent="    ")
            for name, each in settings.items()
        ]
        listed = textwrap.indent("\n".join(lines), "    ")
        function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nSettings:\n{listed}"
        return function

    return decorate


def signature_of(function: Any) -> inspect.Signature:
    """A signature, even where an annotation names something that only type checkers import."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def extend_signature(function: Any, keywords: Iterable[tuple[str, Any, Any]]) -> None:
    """Show these names, annotations and defaults in place of the function's ``**`` parameter."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)
        for name, hint, default in keywords
    ]
    function.__signature__ = signature.replace(parameters=[*own, *added])


def count(least: int, most: int | None = None) -> Check:
    def check(name: str, value: Any) -> int:
        check_count(name, value, least, most)
        return int(value)

    return check


def positive(name: str, value: Any) -> float:
    if not 0 < as_float(value) < math.inf:
        raise PassbandError(f"{name} must be a number above 0; got {value!r}")
    return value


def not_negative(name: str, value: Any) -> float:
    if not 0 <= as_float(value) < math.inf:
        raise PassbandError(f"{name} must be a number, at least 0; got {value!r}")
    return value


def rate(name: str, value: Any) -> float:
    if not 0 <= as_float(value) < 1:
        raise PassbandError(f"{name} must be at least 0 and below 1; got {value!r}")
    return value


def widths(name: str, value: Any) -> tuple[int, ...]:
    each = tuple(value) if isinstance(value, list | tuple) else (value,)
    check_count(f"the number of {name} layers", len(each), 0, _MOST_LAYERS)
    for width in each:
        check_count(f"a {name} width", width, 1, WIDEST_LAYER)
    return tuple(map(int, each))


def numbers(name: str, value: Any) -> tuple[float, ...]:
    if not (isinstance(value, list | tuple) and all(isinstance(each, Real) for each in value)):
        raise PassbandError(f"{name} must be a list of numbers; got {value!r}")
    return tuple(map(as_float, value))


def as_direction(name: str, value: Any) -> Any:
    if not (isinstance(value, str) and value in get_args(DirectionName)):
        if str(value) not in ("True", "False"):
            raise PassbandError(f"{name} must be True, False, 'in' or 'out'; got {value!r}")
        return str(value) == "True"
    return value


def as_names(name: str, value: Any) -> bool | tuple[str, ...]:
    """True for all, False or an empty list for none, or some names."""
    if isinstance(value, bool):
        return value
    each = [value] if isinstance(value, str) else value
    if not (isinstance(each, list | tuple) and all(isinstance(e, str | int) for e in each)):
        raise PassbandError(f"{name} must be True, False or a list of names; got {value!r}")
    return tuple(map(str, each))
