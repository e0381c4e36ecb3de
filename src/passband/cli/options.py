"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from passband.base.errors import PassbandError
from passband.base.settings import Function, extend_signature

Group = list[tuple[str, Any, Any]]
"""Options, each with its name, annotation and default."""


def option(*names: str, text: str, value: str | None = None) -> Any:
    return Option(*names, help=text, metavar=value)


_FORMATS = "Write .png, .svg, .pdf, .html, .csv or .json. Repeat for several."
_REPORT = "Write one self-contained HTML page, by default report.html."
Outputs = Annotated[list[Path] | None, option("--output", "-o", text=_FORMATS, value="FILE")]
Report = Annotated[Path | None, option(text=_REPORT, value="[FILE]")]
Json = Annotated[bool, option("--json", text="Print JSON instead of the table.")]

Device = Annotated[str | None, option(text="A torch device, such as cuda.", value="NAME")]
Method = Annotated[str, option(text="auto, exact or estimate.", value="NAME")]
Bands = Annotated[int | None, option(text="Pool into this many bands. An estimate takes 33.")]
Laplacian = Annotated[str, option(text="normalized or combinatorial.", value="NAME")]
Tolerance = Annotated[
    float | None, option(text="Estimate until errors are below this share of the peak.")
]

Nodes = Annotated[Path | None, option(text="A table of node features and labels, joined by id.")]
Label = Annotated[str | None, option(text="The node table's labels.", value="COLUMN")]
Source = Annotated[
    str | None, option(text="The edges' sources, by name or position.", value="COLUMN")
]
Target = Annotated[str | None, option(text="The edges' targets.", value="COLUMN")]
Weight = Annotated[str | None, option(text="The edges' weights.", value="COLUMN")]
Unweighted = Annotated[bool, option("--unweighted", text="Ignore any weights.")]
Header = Annotated[
    bool | None, option("--header/--no-header", text="Whether the first row names columns.")
]
Key = Annotated[
    str | None, option(text="The graph's variable in a .mat or .npz file.", value="NAME")
]
Type = Annotated[str | None, option(text="The edges' types.", value="COLUMN")]
Time = Annotated[str | None, option(text="The times, as numbers or dates.", value="COLUMN")]
TwoKinds = Annotated[
    bool | None,
    option("--bipartite/--no-bipartite", text="Whether sources and targets are two kinds of node."),
]
TextEncoding = Annotated[
    str | None, option(text="That of text files, such as cp1252. By default UTF-8.", value="NAME")
]
DataDir = Annotated[
    Path | None, option(text="Where data sets are kept. By default ~/.cache/passband.")
]

_DATA = "A data set (cora, actor, tolokers, enzymes, bandclass, ...), or a graph file with --nodes."
_SPLIT = "given, random (60/20/20 in each class) or balanced. By default the data's own, if any."
_METRIC = "accuracy, balanced_accuracy, roc_auc or r2. By default the one that suits the labels."
Data = Annotated[str, Argument(help=_DATA, metavar="DATA")]
Split = Annotated[str, option(text=_SPLIT, value="NAME")]
Metric = Annotated[str, option(text=_METRIC, value="NAME")]
Regression = Annotated[
    bool | None, option("--regression/--classification", text="What numbers as labels stand for.")
]
Isolated = Annotated[bool, option("--isolated", text="Allow labelled nodes that no edge mentions.")]

RunFolder = Annotated[
    Path, Argument(help="A folder that passband train or export wrote.", metavar="RUN")
]
RunModel = Annotated[
    str | None,
    option(
        "--model",
        "-m",
        text="Which of its models. By default the best on validation.",
        value="NAME",
    ),
]
RunSeed = Annotated[int | None, option(text="Which of its seeds. By default the first.")]


NODES: Group = [("nodes", Nodes, None), ("label", Label, None), ("data_dir", DataDir, None)]
TASK: Group = [*NODES, ("regression", Regression, None), ("isolated", Isolated, False)]
EDGES: Group = [
    ("source", Source, None),
    ("target", Target, None),
    ("weight", Weight, None),
    ("unweighted", Unweighted, False),
    ("header", Header, None),
    ("key", Key, None),
    ("type", Type, None),
    ("time", Time, None),
    ("bipartite", TwoKinds, None),
    ("encoding", TextEncoding, None),
]


def also(*groups: Group) -> Callable[[Function], Function]:
    """Give a command these options too. It receives them in its ``**`` parameter."""

    def decorate(command: Function) -> Function:
        extend_signature(command, (each for group in groups for each in group))
        return command

    return decorate


def edge_options(given: dict[str, Any]) -> Any:
    """``read_graph``'s arguments, from the options in ``EDGES``."""
    found = {name: given[name] for name, _, _ in EDGES if name != "unweighted"}
    if given["weight"] is not None and given["unweighted"]:
        raise PassbandError("give --weight or --unweighted, not both")
    return found | {"weight": False} if given["unweighted"] else found


def task_of(data: str, given: dict[str, Any]) -> Any:
    """From the options in ``TASK`` and ``EDGES``."""
    from passband.data.task_sources import read_task  # --help should not wait for it.

    reading = {name: given[name] for name, _, _ in TASK}
    return read_task(data, edge_options=edge_options(given), **reading)
