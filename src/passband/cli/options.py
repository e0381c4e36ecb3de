"""Options that several commands take."""

import csv
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from passband.base.errors import PassbandError
from passband.base.settings import extend_signature

type Group = list[tuple[str, Any, Any]]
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

_NODES = "A table of node features and labels, joined by id. Repeat as KIND=FILE for several kinds."
_RELATIONS = "The edges from one kind of node to another, in place of DATA. Repeat for several."
_SEVERAL = "Repeat it, or separate names with commas."
Nodes = Annotated[list[str] | None, option(text=_NODES, value="[KIND=]FILE")]
Relations = Annotated[list[str] | None, option(text=_RELATIONS, value="KIND,RELATION,KIND=FILE")]
Label = Annotated[str | None, option(text="The node table's labels.", value="COLUMN")]
NoLabel = Annotated[bool, option("--no-label", text="No column holds labels.")]
Id = Annotated[list[str] | None, option(text="The column that names the nodes.", value="COLUMN")]
Ignore = Annotated[
    list[str] | None,
    option(text=f"Leave out a column of nodes or edges. {_SEVERAL}", value="COLUMNS"),
]
Features = Annotated[
    list[str] | None, option(text=f"Use only these as features. {_SEVERAL}", value="COLUMNS")
]
Categorical = Annotated[
    list[str] | None, option(text=f"These numbers are codes. {_SEVERAL}", value="COLUMNS")
]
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
_SPLIT = (
    "given, random (60/20/20 in each class), balanced or time. By default the data's own if it has "
    "one, and by time with --time."
)
_METRIC = "accuracy, balanced_accuracy, roc_auc, average_precision or r2. By default by the labels."
Data = Annotated[str, Argument(help=_DATA, metavar="DATA", default_factory=str, show_default=False)]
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
NEW_DATA: Group = [*NODES, ("edges", Relations, None), ("id", Id, None), ("ignore", Ignore, None)]
_FEATURES: Group = [("features", Features, None), ("categorical", Categorical, None)]
COLUMNS: Group = [
    ("no_label", NoLabel, False),
    ("id", Id, None),
    ("ignore", Ignore, None),
    *_FEATURES,
]
TASK: Group = [
    *NEW_DATA,
    *_FEATURES,
    ("regression", Regression, None),
    ("isolated", Isolated, False),
]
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


def also[Function: Callable[..., Any]](*groups: Group) -> Callable[[Function], Function]:
    """Give a command these options too. It receives them in its ``**`` parameter.

    There ``nodes`` is a lone node table, and ``kinds`` has the tables that were given by kind.
    """

    def decorate(command: Function) -> Function:
        @wraps(command)
        def with_tables(**given: Any) -> Any:
            return command(**given | (_node_tables(given["nodes"]) if "nodes" in given else {}))

        extend_signature(with_tables, (each for group in groups for each in group))
        return cast(Function, with_tables)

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

    reading = node_options(given) | {name: given[name] for name in ("regression", "isolated")}
    source, options = source_of(data, given), edge_options(given)
    return read_task(source, data_dir=given["data_dir"], edge_options=options, **reading)


def node_options(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of ``read_task`` and ``read_graph`` that concern node tables."""
    if given.get("no_label") and given["label"] is not None:
        raise PassbandError("give --label or --no-label, not both")
    lists = (name for name in ("id", "ignore", "features", "categorical") if given.get(name))
    found = {name: [each for text in given[name] for each in split_names(text)] for name in lists}
    label = False if given.get("no_label") else given["label"]
    return {"nodes": given["kinds"] or given["nodes"], "label": label, **found}


def source_of(data: str | None, given: dict[str, Any]) -> Any:
    """DATA, or else the dict of edge tables that ``--edges`` gives."""
    if bool(data) == bool(given["edges"]):
        raise PassbandError("give either DATA, or --edges for each relation between kinds of node")
    tables = {}
    for text in given["edges"] or ():
        relation, _, file = text.partition("=")
        key = tuple(word.strip() for word in relation.split(","))
        if len(key) != 3 or not file:
            raise PassbandError(
                f"--edges takes KIND,RELATION,KIND=FILE, as in paper,by,author=a.csv; got {text!r}"
            )
        if key in tables:
            raise PassbandError(f"--edges names {relation} twice")
        tables[key] = file
    return data or tables


def input_files(data: str | None, given: dict[str, Any]) -> list[Path | None]:
    """Those that a command reads, and so must not write."""
    relations = (text.partition("=")[2] for text in given.get("edges") or ())
    files = data, given["nodes"], *given["kinds"].values(), *relations
    return [Path(file) for file in files if file]


def _node_tables(texts: list[str] | None) -> dict[str, Any]:
    lone, kinds = [], {}
    for text in texts or ():
        # A partitioned folder, such as year=2024, has an equals sign in its own name.
        if Path(text).exists() or not (match := re.fullmatch(r"([^=/\\]+)=(.+)", text)):
            lone.append(Path(text))
        else:
            kinds[match[1]] = Path(match[2])
    if len(texts or ()) > max(len(kinds), 1):
        raise PassbandError("with several node tables, give each its own kind: --nodes KIND=FILE")
    return {"nodes": lone[0] if lone else None, "kinds": kinds}


def split_names(text: str) -> list[str]:
    """A name that holds a comma goes in double quotes, as in a CSV file."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [""])]
