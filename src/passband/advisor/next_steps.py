"""The command and the Python that train a model on a task, read as it was read."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from typing import Any

from passband.data.origin import FRAME
from passband.data.task import Task

# The arguments of ``read_task`` that are flags on the command line.
_FLAGS: dict[tuple[str, Any], str] = {
    ("regression", True): "--regression",
    ("regression", False): "--classification",
    ("isolated", True): "--isolated",
    ("bipartite", True): "--bipartite",
    ("bipartite", False): "--no-bipartite",
    ("weight", False): "--unweighted",
    ("directed", True): "--directed",
    ("edge_types", True): "--edge-types=all",
    ("edge_types", False): "--edge-types=none",
    ("edge_features", True): "--edge-features=all",
    ("edge_features", False): "--edge-features=none",
    ("header", True): "--header",
    ("header", False): "--no-header",
}


def command(task: Task, model: str, settings: dict[str, Any]) -> str:
    """A DataFrame has no form on the command line, so a word in capitals stands for its file."""
    source, reading = task.origin[:2] if task.origin else ("DATA", {})
    options = {**reading, **reading.get("edge_options", {}), "model": model, **settings}
    if isinstance(sides := options.get("bipartite"), tuple | list):
        source = {(sides[0], "edges", options.pop("bipartite")[1]): source}
    words = ["passband", "train"]
    if isinstance(source, Mapping):
        for key, file in source.items():
            words += ["--edges", f"{','.join(key)}={_file(file, 'EDGES')}"]
    else:
        file = _file(source, "EDGES")
        words.append(f"./{file}" if file.startswith("-") else file)
    for name, value in options.items():
        if isinstance(value, bool):
            words += [_FLAGS[name, value]] if (name, value) in _FLAGS else []
        elif name == "curve":
            words.append(f"--curve={','.join(f'{number:g}' for number in value)}")
        elif name != "edge_options":
            flag = f"--{name.replace('_', '-')}"
            words += [word for each in _values(name, value) for word in (flag, each)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def python(task: Task, model: str, settings: dict[str, Any]) -> str:
    """``model`` is an expression. Without a line that reads it, ``data`` is the user's own task."""
    lines = ["import passband as pb"]
    if task.origin and not task.origin.has_frames:
        lines.append(
            f"data = pb.read_task({_arguments(repr(task.origin.source), task.origin.arguments)})"
        )
    return "\n".join([*lines, f"run = pb.train({_arguments(f'data, {model}', settings)})"])


def _values(name: str, value: Any) -> list[str]:
    """One for each time that the option is given."""
    if name == "nodes" and isinstance(value, Mapping):
        return [
            f"{kind}={_file(file, 'NODES')}" for kind, file in value.items() if file is not None
        ]
    if name in ("edge_types", "edge_features"):
        return [",".join(map(_quoted, value))]
    if name in ("id", "ignore", "features", "categorical"):
        return [_quoted(str(column)) for column in value]
    return [_file(value, "NODES") if name == "nodes" else str(value)]


def _quoted(name: str) -> str:
    """Commas separate the names of columns, so a name that holds one is quoted as in a CSV file."""
    return '"{}"'.format(name.replace('"', '""')) if "," in name or '"' in name else name


def _file(given: Any, word: str) -> str:
    return word if given is FRAME else str(given)


def _arguments(first: str, named: dict[str, Any]) -> str:
    return ", ".join([first, *(f"{name}={value!r}" for name, value in named.items())])
