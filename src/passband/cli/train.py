"""``passband train``."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context

from passband.base.errors import PassbandError
from passband.base.ranks import is_under_torchrun
from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import present

_MODEL = (
    "auto, or mlp, gcn, gin, gat, chebnet, cayleynet, bernstein, jacobi or any other design, with "
    "settings as in chebnet:terms=3. Repeat to compare several. By default gcn."
)
_PRECOMPUTE = "For large graphs: filter the features once, then train on mini-batches."
_CURVE = "Start from this response, at even steps of λ from 0 to 2: 1,0,0,0,1."
_OUT = "The run's folder. By default one under runs/, named for its data and settings."
_SETTINGS = (
    *("mode", "heads", "pooling", "laplacian", "dropout", "input_dropout", "filter_dropout"),
    *("decay", "lr", "weight_decay", "filter_lr", "filter_weight_decay", "epochs", "patience"),
    *("batch_size", "select", "schedule", "scaling", "head_norm", "linear_head"),
    *("residual", "prior", "precompute", "budget", "trials", "ensemble"),
)


def _name(text: str) -> Any:
    return option(text=text, value="NAME")


def train(
    context: Context,
    data: options.Data,
    model: Annotated[list[str] | None, option("--model", "-m", text=_MODEL, value="NAME")] = None,
    out: Annotated[Path | None, option("--out", "-o", text=_OUT, value="FOLDER")] = None,
    overwrite: Annotated[bool, option("--overwrite", text="Replace the run in it.")] = False,
    json: options.Json = False,
    seeds: Annotated[int, option(text="How many times to train each model.")] = 3,
    seed: Annotated[int, option(text="The first seed.")] = 0,
    split: options.Split = "auto",
    metric: options.Metric = "auto",
    regression: options.Regression = None,
    budget: Annotated[float | None, option(text="For auto: seconds a seed. By default 30.")] = None,
    trials: Annotated[int | None, option(text="For auto: trials a seed. By default 24.")] = None,
    ensemble: Annotated[int | None, option(text="For auto: most to average. By default 6.")] = None,
    precompute: Annotated[bool, option("--precompute", text=_PRECOMPUTE)] = False,
    curve: Annotated[str | None, option(text=_CURVE, value="VALUES")] = None,
    hidden: Annotated[str | None, option(text="Hidden widths: 64,64.", value="WIDTHS")] = None,
    head: Annotated[str | None, option(text="Those of a last MLP.", value="WIDTHS")] = None,
    head_norm: Annotated[bool, option("--head-norm", text="Standardize its input.")] = False,
    linear_head: Annotated[bool, option("--linear-head", text="Leave its ReLUs out.")] = False,
    residual: Annotated[bool, option("--residual", text="Skips and layer norm.")] = False,
    mode: Annotated[str | None, _name("full, once, or for a curve: shared or channel.")] = None,
    heads: Annotated[int | None, option(text="GAT's heads.")] = None,
    pooling: Annotated[str | None, _name("For graph labels: mean, sum or max.")] = None,
    laplacian: Annotated[str | None, _name("normalized or combinatorial.")] = None,
    dropout: Annotated[float | None, option(text="On hidden features.")] = None,
    input_dropout: Annotated[float | None, option(text="On the features.")] = None,
    filter_dropout: Annotated[float | None, option(text="Before the curve; on attention.")] = None,
    decay: Annotated[float | None, option(text="JacobiConv's bound on its factors.")] = None,
    lr: Annotated[float | None, option(text="Adam's learning rate.")] = None,
    weight_decay: Annotated[float | None, option(text="Adam's weight decay.")] = None,
    filter_lr: Annotated[float | None, option(text="The rate for curves.")] = None,
    filter_weight_decay: Annotated[float | None, option(text="The decay for curves.")] = None,
    epochs: Annotated[int | None, option(text="The most epochs.")] = None,
    patience: Annotated[int | None, option(text="The most without improvement.")] = None,
    batch_size: Annotated[int | None, option(text="Graphs or nodes in a batch.")] = None,
    select: Annotated[str | None, _name("Keep the epoch of best loss, score or both.")] = None,
    prior: Annotated[str | None, _name("Classes' shares: training or validation.")] = None,
    schedule: Annotated[str | None, _name("Of the rates: constant or cosine.")] = None,
    scaling: Annotated[str | None, _name("Of the features: standard, rows or none.")] = None,
    device: options.Device = None,
    nodes: options.Nodes = None,
    label: options.Label = None,
    isolated: options.Isolated = False,
    source: options.Source = None,
    target: options.Target = None,
    weight: options.Weight = None,
    unweighted: options.Unweighted = False,
    header: options.Header = None,
    key: options.Key = None,
    data_dir: options.DataDir = None,
) -> None:
    """Train models and compare them. The same command resumes an interrupted run."""
    settings = {name: context.params[name] for name in _SETTINGS}
    settings |= {"hidden": _numbers(hidden, int), "head": _numbers(head, int)}
    settings["curve"] = _numbers(curve, float)
    # A comma separates models, unless it separates a model's settings.
    models = [
        name for text in model or [] for name in re.split(r",(?=\s*[a-zA-Z]+\s*(?:[:,]|$))", text)
    ]

    # These take a while, and --help should not wait for them.
    from passband.base.errors import check_count
    from passband.base.progress import progress_bar
    from passband.render.terminal import show_table

    check_count("--seeds", seeds, 1)
    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {data}")
        task = options.task_of(context.params)
        from passband.training import entry
    try:
        run = entry.train(
            task,
            models or None,
            seeds=range(seed, seed + seeds),
            split=split,
            metric=metric,
            out=out,
            under=None if out else "runs",
            overwrite=overwrite,
            device=device,
            distributed=is_under_torchrun(),
            **{
                name: value
                for name, value in settings.items()
                if value is not None and value is not False
            },
        )
    except KeyboardInterrupt:
        print("interrupted; the same command resumes the run", file=sys.stderr)
        raise
    lines = [f"{task.name}: {task.graph.describe()}", task.graph.changes, run.describe()]
    lines += [*run.choices(), f"the run is in {run.path}"]
    present(run, lines, lambda console, _: show_table(console, run.table()), json, [], [])


def _numbers(text: str | None, kind: type) -> list[Any] | None:
    if text is None:
        return None
    try:
        return [kind(number) for number in text.replace(",", " ").split()]
    except ValueError:
        wanted = "widths are whole numbers, as in 64,64" if kind is int else "a curve is numbers"
        raise PassbandError(f"{wanted}; got {text!r}") from None
