"""``passband reproduce``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import present

_NAMES = "profiles, bandclass, communities, filters or nodes."


def reproduce(
    name: Annotated[str, Argument(help=_NAMES, metavar="NAME")],
    out: Annotated[
        Path, option("--out", "-o", text="For figures, tables and runs.", value="FOLDER")
    ] = Path("results"),
    quick: Annotated[
        bool, option("--quick", text="A small form that shows it works; not the result.")
    ] = False,
    json: options.Json = False,
    seeds: Annotated[int | None, option(text="How many. By default as published.")] = None,
    file: Annotated[
        Path | None, option(text="The authors' bandclass.mat, in place of generated graphs.")
    ] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Repeat a published experiment, and set the result beside the published one."""
    from passband.experiments import reproducing
    from passband.render.terminal import show_table

    outcome = reproducing.reproduce(
        name, out, quick=quick, seeds=seeds, file=file, data_dir=data_dir
    )

    def show(console: Any, _: Any) -> None:
        for title in outcome.tables:
            console.print(title, style="bold")
            show_table(console, outcome.table(title))
            console.print()

    lines = [outcome.heading, *outcome.notes, f"figures and tables are in {out}"]
    present(outcome, lines, show, json, [], [])
