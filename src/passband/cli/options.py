"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from passband.base.errors import PassbandError


def option(*names: str, text: str, value: str | None = None) -> Any:
    return Option(*names, help=text, metavar=value)


_FORMATS = "Write .png, .svg, .pdf, .html, .csv or .json. Repeat for several."
_REPORT = "Write one self-contained HTML page, by default report.html."
Outputs = Annotated[list[Path] | None, option("--output", "-o", text=_FORMATS, value="FILE")]
Report = Annotated[Path | None, option(text=_REPORT, value="[FILE]")]
Json = Annotated[bool, option("--json", text="Print JSON instead of the table.")]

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
DataDir = Annotated[
    Path | None, option(text="Where data sets are kept. By default ~/.cache/passband.")
]

RunFolder = Annotated[Path, Argument(help="A folder that passband train wrote.", metavar="RUN")]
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


def edge_options(
    source: str | None,
    target: str | None,
    weight: str | None,
    unweighted: bool,
    header: bool | None,
    key: str | None,
) -> dict[str, Any]:
    if weight is not None and unweighted:
        raise PassbandError("give --weight or --unweighted, not both")
    weights = False if unweighted else weight
    return {"source": source, "target": target, "weight": weights, "header": header, "key": key}
