"""``passband advise``."""

from typing import Annotated, Any

from passband.cli import options
from passband.cli.options import option
from passband.cli.outputs import checked_outputs, present

_MODEL = "Rank this design, and the MLP, in place of the usual ones. Repeat for several."


@options.also(options.TASK, options.EDGES)
def advise(
    data: options.Data,
    model: Annotated[list[str] | None, option("--model", "-m", text=_MODEL, value="NAME")] = None,
    output: options.Outputs = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: Annotated[int, option(text="It sets the split, as in passband train.")] = 0,
    split: options.Split = "auto",
    metric: options.Metric = "auto",
    device: options.Device = None,
    **given: Any,
) -> None:
    """Rank the designs for a task without training them, and say how to train the pick."""
    outputs = checked_outputs(output, report, options.input_files(data, given))

    from passband.advisor import advising
    from passband.base.progress import progress_bar
    from passband.render.terminal import show_advice

    with progress_bar(wanted=True) as bar:
        bar.stage(f"Reading {data}")
        task = options.task_of(data, given)
        bar.stage("Trying the designs")
        names: dict[str, Any] = {"split": split, "metric": metric}
        advice = advising.advise(task, designs=model or None, seed=seed, device=device, **names)
    lines = [
        f"{task.name}: {advice.graph}",
        task.graph.changes if not advice.direction else task.graph.record_changes,
        advice.note,
    ]
    present(advice, lines, show_advice, json, outputs, [advice, task.columns], task.columns)
