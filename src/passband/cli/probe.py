"""``passband probe``."""

from typing import Any

from passband.cli import options
from passband.cli.outputs import checked_outputs, present


def probe(
    folder: options.RunFolder,
    model: options.RunModel = None,
    seed: options.RunSeed = None,
    output: options.Outputs = None,
    report: options.Report = None,
    json: options.Json = False,
    method: options.Method = "auto",
    bands: options.Bands = None,
    laplacian: options.Laplacian = "normalized",
    tolerance: options.Tolerance = None,
    device: options.Device = None,
) -> None:
    """Show what a trained model passes. A report sets all the run's models side by side."""
    outputs = checked_outputs(output, report, list(folder.glob("**/*.json")))

    from passband.render.terminal import show_probe
    from passband.training.loading import load_run

    run = load_run(folder)
    chosen, has_page = model or run.best, any(path.suffix.lower() == ".html" for path in outputs)
    aims: dict[str, Any] = {
        "method": method,
        "bands": bands,
        "laplacian": laplacian,
        "tolerance": tolerance,
    }
    names = list(run.fits) if has_page and model is None else [chosen]
    probes = {name: run.probe(name, seed, device=device, **aims) for name in names}
    result = probes[chosen]
    title = f"{', '.join(names)} on {run.name or folder.name}: {result.graph}"
    lines = [title, f"{chosen}: {result.note}"]
    on_page = {**probes, "Columns": run.columns}
    present(result, lines, show_probe, json, outputs, on_page, run.columns)
