"""``passband predict``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from passband.base.errors import PassbandError
from passband.base.files import has_header, output_format, replacing, write_table
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs, new_console, show_columns

_DATA = (
    "A graph file with --nodes, or a data set. By default the run's own data. Files are read with "
    "the options that training was given, except --encoding, unless you give others."
)
_OVERWRITE = "Replace the file even if it holds something other than such predictions."


@options.also(options.NEW_DATA, options.EDGES)
def predict(
    folder: options.RunFolder,
    data: Annotated[str | None, Argument(help=_DATA, metavar="[DATA]")] = None,
    output: Annotated[
        Path, option("--output", "-o", text="The .csv or .parquet file to write.", value="FILE")
    ] = Path("predictions.csv"),
    overwrite: Annotated[bool, option("--overwrite", text=_OVERWRITE)] = False,
    json: Annotated[bool, option("--json", text="Print JSON instead of writing a file.")] = False,
    model: options.RunModel = None,
    seed: options.RunSeed = None,
    **given: Any,
) -> None:
    """Write a trained model's predictions, by node or graph name."""
    is_new, edge_options = bool(data or given["edges"]), options.edge_options(given)
    if not is_new and any(given.values()):
        raise PassbandError("a node table and the options for reading need a graph file")
    if not json:
        file_format = output_format(output, ("csv", "parquet"))

    from passband.training.archive import source_files
    from passband.training.loading import load_run

    run = load_run(folder)
    if not json and output.exists():
        own = [*folder.glob("models/*/*/*.csv"), *source_files(folder)]
        checked_outputs([output], None, [*options.input_files(data, given), *own])
    reading = {"data_dir": given["data_dir"], "edge_options": edge_options}
    reading |= options.node_options(given)
    task = run.read(options.source_of(data, given), **reading) if is_new else None
    show_columns(new_console(json), task.columns if task else ())
    frame = run.predict(task, model, seed).reset_index()
    if json:
        print(frame.to_json(orient="records"))
        return
    if output.exists() and not (overwrite or _holds_predictions(output, list(frame))):
        raise PassbandError(
            f"{output} holds something other than such predictions; choose another file with -o, "
            "or replace it with --overwrite"
        )
    with replacing(output) as scratch:
        write_table(scratch, dict(frame.items()), file_format)
    print(f"wrote {len(frame):,} predictions of {model or run.best} to {output}")


def _holds_predictions(file: Path, columns: list[str]) -> bool:
    """Whether this command wrote the file: for new data, or for the run's own with its labels."""
    item, *answers = (name for name in columns if not name.startswith(("split", "label")))
    labels = [
        name.replace("prediction", "label") for name in answers if name.startswith("prediction")
    ]
    return has_header(file, [item, *answers]) or has_header(
        file, [item, "split", *labels, *answers]
    )
