"""``passband profile``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from passband.base.ranks import is_under_torchrun
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs, present
from passband.cli.settings import as_options, given_settings
from passband.nn.models.settings import RelationSettings

_GRAPH = (
    "A graph file; a built-in graph (karate, ring, path, grid, communities, with settings as in "
    "grid:50,80); or a data set (cora, citeseer, actor, tolokers, enzymes, ...)."
)
_SUPPORT = (
    "A design, with settings as in gin:eps=-1. Repeat for several. By default mlp, gcn, gin, gat, "
    "chebnet and cayleynet; an unknown name lists the others, such as bernstein and heat."
)


@options.also(options.NODES, options.COLUMNS, options.EDGES, as_options(RelationSettings))
def profile(
    graph: Annotated[str, Argument(help=_GRAPH, metavar="GRAPH")],
    support: Annotated[
        list[str] | None, option("--support", "-s", text=_SUPPORT, value="NAME")
    ] = None,
    output: options.Outputs = None,
    report: options.Report = None,
    json: options.Json = False,
    full: Annotated[
        bool, option("--full", text="The full profile: from each frequency to each other.")
    ] = False,
    method: options.Method = "auto",
    bands: options.Bands = None,
    laplacian: options.Laplacian = "normalized",
    tolerance: options.Tolerance = None,
    vectors: Annotated[int | None, option(text="Estimate with this many random vectors.")] = None,
    seed: Annotated[int, option(text="For the random vectors and GAT's weights.")] = 0,
    device: options.Device = None,
    **given: Any,
) -> None:
    """Show what each GNN design does to each frequency of a graph."""
    reading = options.edge_options(given) | options.node_options(given)
    relations = given_settings(RelationSettings, given)
    outputs = checked_outputs(output, report, options.input_files(graph, given))

    # These take a while, and --help should not wait for them.
    from passband.analysis import profiles
    from passband.base.progress import progress_bar
    from passband.data.sources import open_graph
    from passband.designs.registry import SIX_DESIGNS, resolve_all
    from passband.render import terminal

    designs = resolve_all(support or SIX_DESIGNS)
    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {graph}")
        built = open_graph(graph, given["data_dir"], **reading)
    arguments: Any = built, designs, method, bands, seed
    aims: dict[str, Any] = {"laplacian": laplacian, "tolerance": tolerance, "vectors": vectors}
    aims |= {"device": device, "distributed": is_under_torchrun(), **relations}
    result: Any
    if full:
        result, show = profiles.full_profile(*arguments, **aims), terminal.show_full_profile
    else:
        result = profiles.profile(*arguments, **aims, labels=built.labels is not None)
        show = terminal.show_profile  # type: ignore[assignment]
    lines = [f"{Path(graph).name}: {result.graph}", built.record_changes, result.note]
    present(result, lines, show, json, outputs, [result, built], built.columns)
