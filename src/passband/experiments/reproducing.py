"""The entry point: ``reproduce``."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.rcsetup import cycler

from passband.base.errors import PassbandError, check_count, naming_the_extra, unknown_name
from passband.base.seeding import own_randomness
from passband.data.datasets import data_home
from passband.experiments.outcome import Outcome, Setup
from passband.render.figures import STYLE
from passband.render.plots import COLOURS

EXPERIMENTS = ("profiles", "bandclass", "communities", "filters", "nodes")


def reproduce(
    name: str,
    out: str | PathLike[str] | None = None,
    *,
    quick: bool = False,
    seeds: int | None = None,
    file: str | PathLike[str] | None = None,
    data_dir: str | PathLike[str] | None = None,
) -> Outcome:
    """Repeat a published experiment: "profiles", "bandclass", "communities", "filters" or "nodes".

    Args:
        out: A folder for its figures and tables, and for training runs, which then resume.
        quick: A small form that shows that it works, and is labelled as such.
        seeds: How many. By default as published.
        file: The authors' ``bandclass.mat``, in place of generated graphs.
    """
    if name.lower() not in EXPERIMENTS:
        raise unknown_name("experiment", name, EXPERIMENTS)
    outcome = Outcome(name.lower(), quick)
    if seeds is not None:
        check_count("seeds", seeds, 1, 1000)
        if outcome.name in ("profiles", "filters"):
            raise PassbandError(f"{outcome.name} takes no number of seeds")
    if file is not None and outcome.name != "bandclass":
        raise PassbandError("only bandclass takes a file")
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    runs, given = folder and folder / "runs", None if file is None else Path(file)
    style: Any = STYLE | {"axes.prop_cycle": cycler(color=COLOURS), "legend.frameon": False}
    with naming_the_extra("this experiment"), mpl.rc_context(style), own_randomness(0):
        experiment = import_module(f"passband.experiments.{outcome.name}")
        experiment.run(Setup(quick, seeds, data_home(data_dir), runs, given), outcome)
        if folder is not None:
            outcome.save(folder)
    return outcome
