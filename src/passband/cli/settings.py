"""Declared settings as a command's options."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from passband.base.errors import PassbandError
from passband.base.names import DirectionName
from passband.base.settings import Setting, declared
from passband.cli.options import Group, option, split_names

# For settings that are lists: the type of an entry, its placeholder in the help, and an example.
_LISTS = {Sequence[int]: (int, "WIDTHS", "64,64"), Sequence[float]: (float, "VALUES", "1,0.5,0")}

DIRECTIONS: dict[str, Any] = {"both": True, "in": "in", "out": "out", "none": False}
_WORDS: dict[str, Any] = {"all": True, "none": False}


def as_options(declaration: Any) -> Group:
    return [(name, *_option(name, each)) for name, each in declared(declaration).items()]


def given_settings(declaration: Any, given: Mapping[str, Any]) -> Any:
    """Those that the command line sets."""
    found = {}
    for name, setting in declared(declaration).items():
        if given[name] is not None and given[name] is not False:
            as_list = _list_form(setting)
            found[name] = _numbers(name, given[name], *as_list) if as_list else given[name]
            if Sequence[str] in setting.types:
                found[name] = _name_list(given[name])
            if DirectionName in setting.types:
                found[name] = DIRECTIONS.get(given[name], given[name])
    return found


def _name_list(text: str) -> bool | list[str]:
    return _WORDS.get(text.strip(), split_names(text))


def _option(name: str, setting: Setting) -> tuple[Any, Any]:
    flag, text = f"--{name.replace('_', '-')}", setting.help
    if setting.hint is bool:
        return Annotated[bool, option(flag, text=text)], False
    if as_list := _list_form(setting):
        text = f"{text} As in {as_list[2]}."
        return Annotated[str | None, option(flag, text=text, value=as_list[1])], None
    if Sequence[str] in setting.types:
        return Annotated[str | None, option(flag, text=text, value="all|none|A,B")], None
    if DirectionName in setting.types:
        return Annotated[str | None, option(flag, text=text, value="[in|out]")], None
    if setting.choices:
        return Annotated[str | None, option(flag, text=text, value="|".join(setting.choices))], None
    return Annotated[setting.types[0] | None, option(flag, text=text)], None


def _list_form(setting: Setting) -> Any:
    return next((_LISTS[each] for each in setting.types if each in _LISTS), None)


def _numbers(name: str, text: str, kind: type, _: str, example: str) -> list[Any]:
    try:
        return [kind(number) for number in text.replace(",", " ").split()]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise PassbandError(f"--{name} takes {wanted}, as in {example}; got {text!r}") from None
