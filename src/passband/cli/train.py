"""``passband train``."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from passband.base.errors import check_count
from passband.base.ranks import is_under_torchrun
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import present
from passband.cli.settings import as_options, given_settings
from passband.training.settings import MOST_SEEDS, Settings

_MODEL = (
    "auto, or mlp, gcn, sage, gin, gat, chebnet, cayleynet, bernstein, jacobi or any other design, "
    "with settings as in chebnet:terms=3. Repeat to compare several. By default gcn."
)
_OUT = "The run's folder. By default one under runs/, named for its data and settings."
_SPLIT_SEED = "Give all seeds the split of this one. By default each seed has its own."


@options.also(options.TASK, options.EDGES, as_options(Settings))
def train(
    data: options.Data,
    model: Annotated[list[str] | None, option("--model", "-m", text=_MODEL, value="NAME")] = None,
    out: Annotated[Path | None, option("--out", "-o", text=_OUT, value="FOLDER")] = None,
    overwrite: Annotated[bool, option("--overwrite", text="Replace the run in it.")] = False,
    json: options.Json = False,
    seeds: Annotated[int, option(text="How many times to train each model.")] = 3,
    seed: Annotated[int, option(text="The first seed.")] = 0,
    split: options.Split = "auto",
    split_seed: Annotated[int | None, option(text=_SPLIT_SEED)] = None,
    metric: options.Metric = "auto",
    device: options.Device = None,
    **given: Any,
) -> None:
    """Train models and compare them. The same command resumes an interrupted run."""
    check_count("--seeds", seeds, 1, MOST_SEEDS)
    settings = given_settings(Settings, given)
    # A comma separates models, unless it separates a model's settings.
    models = [
        name for text in model or [] for name in re.split(r",(?=\s*[a-zA-Z]+\s*(?:[:,]|$))", text)
    ]

    # These take a while, and --help should not wait for them.
    from passband.base.progress import progress_bar
    from passband.render.terminal import show_table

    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {data}")
        task = options.task_of(data, given)
        from passband.training import entry
    names: dict[str, Any] = {"split": split, "metric": metric}
    try:
        run = entry.train(
            task,
            models or None,
            seeds=range(seed, seed + seeds),
            split_seed=split_seed,
            out=out,
            under=None if out else "runs",
            overwrite=overwrite,
            device=device,
            distributed=is_under_torchrun(),
            **names,
            **settings,
        )
    except KeyboardInterrupt:
        print("interrupted; the same command resumes the run", file=sys.stderr)
        raise
    lines = [f"{task.name}: {task.graph.describe()}", task.graph.record_changes, run.describe()]
    lines += [*run.choices(), *run.notes(), f"the run is in {run.path}"]
    present(
        run, lines, lambda console, _: show_table(console, run.table()), json, [], [], task.columns
    )
