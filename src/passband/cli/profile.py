"""``passband profile``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from passband.base.errors import PassbandError
from passband.cli.outputs import REPORT, checked_outputs, write_outputs

_GRAPH = (
    "A graph file; a built-in graph (karate, ring, path, grid, communities, with settings as in "
    "grid:50,80); or a data set (cora, citeseer, actor, tolokers, enzymes, ...)."
)
_SUPPORT = (
    "A design, with settings as in gin:eps=-1. Repeat for several. By default mlp, gcn, gin, gat, "
    "chebnet and cayleynet; an unknown name lists the others, such as bernstein and heat."
)


def _option(*names: str, text: str, value: str | None = None) -> Any:
    return Option(*names, help=text, metavar=value)


def profile(
    graph: Annotated[str, Argument(help=_GRAPH, metavar="GRAPH")],
    support: Annotated[
        list[str] | None, _option("--support", "-s", text=_SUPPORT, value="NAME")
    ] = None,
    output: Annotated[
        list[Path] | None,
        _option(
            "--output",
            "-o",
            text="Write .png, .svg, .pdf, .html, .csv or .json. Repeat for several.",
            value="FILE",
        ),
    ] = None,
    report: Annotated[Path | None, _option(text=REPORT, value="[FILE]")] = None,
    json: Annotated[bool, _option("--json", text="Print JSON instead of the table.")] = False,
    full: Annotated[
        bool, _option("--full", text="The full profile: from each frequency to each other.")
    ] = False,
    method: Annotated[str, _option(text="auto, exact or estimate.", value="NAME")] = "auto",
    bands: Annotated[
        int | None, _option(text="Pool into this many bands. An estimate takes 33.")
    ] = None,
    laplacian: Annotated[
        str, _option(text="normalized or combinatorial.", value="NAME")
    ] = "normalized",
    tolerance: Annotated[
        float | None, _option(text="Estimate until errors are below this share of the peak.")
    ] = None,
    vectors: Annotated[int | None, _option(text="Estimate with this many random vectors.")] = None,
    seed: Annotated[int, _option(text="For the random vectors and GAT's weights.")] = 0,
    nodes: Annotated[
        Path | None, _option(text="A table of node features and labels, joined by id.")
    ] = None,
    label: Annotated[str | None, _option(text="The node table's labels.", value="COLUMN")] = None,
    source: Annotated[
        str | None, _option(text="The edges' sources, by name or position.", value="COLUMN")
    ] = None,
    target: Annotated[str | None, _option(text="The edges' targets.", value="COLUMN")] = None,
    weight: Annotated[str | None, _option(text="The edges' weights.", value="COLUMN")] = None,
    unweighted: Annotated[bool, _option("--unweighted", text="Ignore any weights.")] = False,
    header: Annotated[
        bool | None, _option("--header/--no-header", text="Whether the first row names columns.")
    ] = None,
    key: Annotated[
        str | None, _option(text="The graph's variable in a .mat or .npz file.", value="NAME")
    ] = None,
    data_dir: Annotated[
        Path | None, _option(text="Where data sets are kept. By default ~/.cache/passband.")
    ] = None,
) -> None:
    """Show what each GNN design does to each frequency of a graph."""
    if weight is not None and unweighted:
        raise PassbandError("give --weight or --unweighted, not both")
    outputs = checked_outputs(output, report, [Path(graph), nodes])

    # These take a while, and --help should not wait for them.
    from rich.console import Console

    from passband.analysis import profiles
    from passband.data.sources import open_graph
    from passband.filters.registry import SIX_DESIGNS, resolve_all
    from passband.report import terminal
    from passband.report.progress import progress_bar

    designs = resolve_all(support or SIX_DESIGNS)
    columns = {"source": source, "target": target, "weight": False if unweighted else weight}
    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {graph}")
        built = open_graph(
            graph, data_dir, nodes=nodes, label=label, header=header, key=key, **columns
        )
    arguments = built, designs, method, bands, seed
    options: dict[str, Any] = {"laplacian": laplacian, "tolerance": tolerance, "vectors": vectors}
    result: Any
    if full:
        result, show = profiles.full_profile(*arguments, **options), terminal.show_full_profile
    else:
        result = profiles.profile(*arguments, **options, labels=built.labels is not None)
        show = terminal.show_profile  # type: ignore[assignment]
    # With --json, standard output holds nothing else.
    console = Console(stderr=json, markup=False, emoji=False, highlight=False)
    title = f"{Path(graph).name}: {result.graph}"
    try:
        console.print(title, style="bold", soft_wrap=True)
        console.print("\n".join(filter(None, [built.changes, result.note])), soft_wrap=True)
        if json:
            print(result.to_json())
        else:
            console.print()
            show(console, result)
    finally:
        # A reader that leaves early, as head does, must not cost the files.
        write_outputs(outputs, result, title, [result, built])
    for path in outputs:
        console.print(f"wrote {path}", soft_wrap=True)
