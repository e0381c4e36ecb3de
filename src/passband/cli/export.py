"""``passband export``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from passband.cli import options
from passband.cli.options import option


def export(
    folder: options.RunFolder,
    out: Annotated[Path, Argument(help="The folder to write.", metavar="FOLDER")],
    model: options.RunModel = None,
    seed: options.RunSeed = None,
    overwrite: Annotated[bool, option("--overwrite", text="Replace the export in it.")] = False,
    json: Annotated[bool, option("--json", text="Print its scores and path as JSON.")] = False,
) -> None:
    """Write one of a run's models to share: it predicts, and holds none of the training data."""
    from passband.training.loading import load_run

    exported = load_run(folder).export(out, model, seed, overwrite=overwrite)
    told = f"wrote {exported.best}, seed {exported.seeds[0]}, to {out}; passband predict takes it"
    print(exported.to_json() if json else told)
