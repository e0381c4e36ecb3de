"""Names with settings, as typed on a command line: ``gin:eps=-1``, ``grid:30,40``."""

import inspect
from collections.abc import Callable, Mapping

from passband.base.errors import PassbandError, unknown_name


def name_of(spec: str) -> str:
    return spec.partition(":")[0].strip().lower()


def build[Built](spec: str, makers: Mapping[str, Callable[..., Built]], kind: str) -> Built:
    """Call the maker that ``spec`` names, with its settings as arguments."""
    name = name_of(spec)
    if name not in makers:
        raise unknown_name(kind, name, makers)
    positional, named = [], {}
    for setting in filter(str.strip, spec.partition(":")[2].split(",")):
        key, _, text = setting.rpartition("=")
        if key:
            named[key.strip()] = _number(text, spec)
        else:
            positional.append(_number(text, spec))
    signature = inspect.signature(makers[name])
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "no settings"
        raise PassbandError(f"{spec!r}: {error}; {name} takes {takes}") from None
    return makers[name](*positional, **named)


def _number(text: str, spec: str) -> float:
    if text.strip().lower() in ("true", "false"):
        return text.strip().lower() == "true"
    try:
        return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    except ValueError:
        raise PassbandError(f"{spec!r}: {text!r} is not a number") from None
