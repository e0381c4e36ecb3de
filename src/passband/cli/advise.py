"""``passband advise``."""

from pathlib import Path
from typing import Annotated

from typer import Context

from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs, present


def advise(
    context: Context,
    data: options.Data,
    output: options.Outputs = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: Annotated[int, option(text="It sets the split, as in passband train.")] = 0,
    split: options.Split = "auto",
    metric: options.Metric = "auto",
    regression: options.Regression = None,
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
    """Rank the designs for a task without training them, and say how to train the pick."""
    outputs = checked_outputs(output, report, [Path(data), nodes])

    from passband.advisor import advising
    from passband.base.progress import progress_bar
    from passband.render.terminal import show_advice

    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {data}")
        task = options.task_of(context.params)
        bar.stage("Trying the designs")
        advice = advising.advise(task, split=split, metric=metric, seed=seed, device=device)
    lines = [f"{task.name}: {advice.graph}", task.graph.changes, advice.note]
    present(advice, lines, show_advice, json, outputs, advice)
