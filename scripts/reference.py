"""Print the API reference. Run as: .venv/bin/python scripts/reference.py > docs/api.md"""

import inspect
import re
from functools import cached_property

import passband as pb

TOPICS = {
    "graph": "Graphs and signals",
    "data": "Data",
    "designs": "Designs",
    "filters": "Filters",
    "analysis": "Profiles",
    "probing": "Probing and repairing",
    "advisor": "Advice",
    "training": "Training",
    "experiments": "Experiments",
    "results": "Results",
    "render": "Pages",
    "nn": "Layers",
    "base": "Errors",
}
# Results are not made by hand, and drop-ins take PyG's arguments.
NOT_CALLED = r"\.(dropin|results\.|run$|errors)"
INTERNAL = {"remember", "edge_list", "listed_edge_list", "columns", "extra_repr", "call"}
INTERNAL |= {"end_degrees", "record_changes", "dropped_direction", "has_repeats"}
INTERNAL |= {"has_one_way_edges", "pooling"}
# What passband asks of a design is listed once, under Design.
OF_DESIGNS = {*vars(pb.Design), *vars(pb.Basis)} - {"curves"}


def signature(function):
    found = inspect.signature(function)
    own = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(found.replace(parameters=own, return_annotation=found.empty))


def markdown(docstring):
    """Sections such as Args become lists, and doctests become blocks."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        if block.startswith(">>>"):
            block = f"```pycon\n{block}\n```"
        elif heading := re.match(r"(\w+):\n", block):
            items = re.sub(r"\n {8}", " ", block[heading.end() :])
            items = re.sub(
                r"(?m)^ {4}(?:([\w, ]+): )?", lambda m: f"- `{m[1]}`: " if m[1] else "- ", items
            )
            block = f"{heading[1]}:\n\n{items}"
        blocks.append(re.sub(r"(?<!`)``(?!`)", "`", block))
    return "\n\n".join(blocks)


def members(kind):
    for name in dir(kind):
        is_property = isinstance(inspect.getattr_static(kind, name), property | cached_property)
        value = getattr(kind, name)
        is_own = is_property or (
            callable(value) and str(getattr(value, "__module__", "")).startswith("passband")
        )
        hidden = INTERNAL if kind is pb.Design or not issubclass(kind, pb.Design) else OF_DESIGNS
        if not name.startswith("_") and is_own and value.__doc__ and name not in hidden:
            summary = markdown(value.__doc__).split("\n\n")[0].replace("\n", " ")
            yield f"- `{name}{'' if is_property else signature(value)}`: {summary}"


def entry(name, value):
    lines, module = [f"### {name}"], value.__module__
    is_class = inspect.isclass(value)
    if not (is_class and (re.search(NOT_CALLED, module) or inspect.isabstract(value))):
        lines.append(f"`{name}{signature(value)}`")
    lines.append(markdown(value.__doc__))
    if name == "Design" or (is_class and not re.search(r"\.(dropin|designs|errors)", module)):
        lines.append("\n".join(members(value)))
    return "\n\n".join(filter(None, lines))


def reference():
    named = {name: getattr(pb, name) for name in pb.__all__ if name != "nn"}
    named |= {f"nn.{name}": getattr(pb.nn, name) for name in pb.nn.__all__}
    parts = ["# API reference\n\nMade from the docstrings by `scripts/reference.py`."]
    for package, title in TOPICS.items():
        own = {n: v for n, v in named.items() if v.__module__.split(".")[1] == package}
        parts += [f"## {title}", *(entry(name, own[name]) for name in sorted(own, key=str.lower))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
