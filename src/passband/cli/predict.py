"""``passband predict``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from passband.base.errors import PassbandError
from passband.base.files import output_format, replacing, write_csv
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs

_DATA = "A graph file with --nodes, or a data set. By default the run's own data."


def predict(
    context: Context,
    folder: options.RunFolder,
    data: Annotated[str | None, Argument(help=_DATA, metavar="[DATA]")] = None,
    output: Annotated[
        Path, option("--output", "-o", text="The CSV file to write.", value="FILE")
    ] = Path("predictions.csv"),
    json: Annotated[bool, option("--json", text="Print JSON instead of writing a file.")] = False,
    model: options.RunModel = None,
    seed: options.RunSeed = None,
    nodes: options.Nodes = None,
    source: options.Source = None,
    target: options.Target = None,
    weight: options.Weight = None,
    unweighted: options.Unweighted = False,
    header: options.Header = None,
    key: options.Key = None,
    data_dir: options.DataDir = None,
) -> None:
    """Write a trained model's predictions, by node or graph name."""
    if data is None and nodes is not None:
        raise PassbandError("a node table needs its graph file")
    if not json:
        output_format(output, ("csv",))
        checked_outputs([output], None, [Path(data) if data else None, nodes])

    from passband.training.loading import load_run

    run = load_run(folder)
    task = data and options.task_of(context.params | {"isolated": True})
    frame = run.predict(task or None, model, seed).reset_index()
    if json:
        print(frame.to_json(orient="records"))
        return
    with replacing(output) as scratch:
        write_csv(scratch, dict(frame.items()))
    print(f"wrote {len(frame):,} predictions of {model or run.best} to {output}")
