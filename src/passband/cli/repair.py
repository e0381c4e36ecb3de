"""``passband repair``."""

import json as json_format
from pathlib import Path
from typing import Annotated

from passband.base.text_table import TextTable
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs, new_console

_OUT = "The folder for the repaired run. By default the run's own name, with -repaired."


def repair(
    folder: options.RunFolder,
    out: Annotated[Path | None, option("--out", "-o", text=_OUT, value="FOLDER")] = None,
    model: options.RunModel = None,
    overwrite: Annotated[bool, option("--overwrite", text="Replace the run in it.")] = False,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Add the frequencies that a trained model misses, without retraining, as a new run."""
    pages = checked_outputs(None, report, [])

    from passband.render.terminal import show_repair, show_table
    from passband.training.loading import load_run

    run, console = load_run(folder), new_console(json)
    assert run.path is not None
    label, own = model or run.best, run.path.resolve()
    found = run.repair(out or own.with_name(f"{own.name}-repaired"), model, overwrite=overwrite)
    repairs = {} if found is run else found.repairs
    console.print(
        f"{label} on {run.name or folder.name}; {run.describe()}", style="bold", soft_wrap=True
    )
    if json:
        stored = {str(seed): each.to_dict() for seed, each in repairs.items()}
        scores = found.to_dict() | {"path": str(found.path), "repairs": stored}
        print(json_format.dumps(scores | {"test_score_before": run.test_score[label]}))
    if not repairs:
        console.print("Cross-validation finds nothing to gain, so nothing was written.")
        return
    first, curves = next(iter(repairs.items()))
    if not json:
        console.print(f"\nSeed {first}:")
        show_repair(console, curves)
        console.print()
        show_table(console, _before_and_after(run.table(), found.table(), label))
    if kept := [str(seed) for seed in run.seeds if seed not in repairs]:
        console.print(f"left as it was, with nothing to gain: seed {', '.join(kept)}")
    for page in pages:
        curves.save(page, f"The repair of {label}, seed {first}")
        console.print(f"wrote {page}", soft_wrap=True)
    console.print(f"the repaired run is in {found.path}; passband predict takes it", soft_wrap=True)


def _before_and_after(before: TextTable, after: TextTable, label: str) -> TextTable:
    own = next(row for row in before.rows if row[0] == label)
    rows = [[label, *own[3:]], [f"{label}, repaired", *after.rows[0][3:]]]
    return TextTable([before.headings[0], *before.headings[3:]], rows, range(1, 4))
