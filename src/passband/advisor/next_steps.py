"""The command and the Python that train a model on a task, read as it was read."""

import os
import shlex
import subprocess
from typing import Any

from passband.data.task import Task

# The arguments of ``read_task`` that are flags on the command line.
_FLAGS: dict[tuple[str, Any], str] = {
    ("regression", True): "--regression",
    ("regression", False): "--classification",
    ("isolated", True): "--isolated",
    ("weight", False): "--unweighted",
    ("header", True): "--header",
    ("header", False): "--no-header",
}


def command(task: Task, model: str, settings: dict[str, Any]) -> str:
    source, reading = task.origin[:2] if task.origin else ("DATA", {})
    words = ["passband", "train", f"./{source}" if source.startswith("-") else source]
    options = {**reading, **reading.get("edge_options", {}), "model": model, **settings}
    for name, value in options.items():
        if isinstance(value, bool):
            words += [_FLAGS[name, value]] if (name, value) in _FLAGS else []
        elif name == "curve":
            words.append(f"--curve={','.join(f'{number:g}' for number in value)}")
        elif name != "edge_options":
            words += [f"--{name.replace('_', '-')}", str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def python(task: Task, model: str, settings: dict[str, Any]) -> str:
    """``model`` is an expression."""
    lines = ["import passband as pb"]
    if task.origin:
        lines.append(
            f"data = pb.read_task({_arguments(repr(task.origin.source), task.origin.arguments)})"
        )
    return "\n".join([*lines, f"run = pb.train({_arguments(f'data, {model}', settings)})"])


def _arguments(first: str, named: dict[str, Any]) -> str:
    return ", ".join([first, *(f"{name}={value!r}" for name, value in named.items())])
