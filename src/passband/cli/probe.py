"""``passband probe``."""

from typing import Annotated, Any

from passband.cli import options
from passband.cli.outputs import checked_outputs, present

_BY_LAYER = "Also measure which bands of each layer's input the score depends on."


def probe(
    folder: options.RunFolder,
    model: options.RunModel = None,
    seed: options.RunSeed = None,
    output: options.Outputs = None,
    report: options.Report = None,
    json: options.Json = False,
    layer_reliance: Annotated[bool, options.option("--layer-reliance", text=_BY_LAYER)] = False,
    method: options.Method = "auto",
    bands: options.Bands = None,
    laplacian: options.Laplacian = "normalized",
    tolerance: options.Tolerance = None,
    device: options.Device = None,
) -> None:
    """Diagnose a trained model, and show what it passes. A report compares all the run's models."""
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
        "layer_reliance": layer_reliance,
    }
    names = [*dict.fromkeys([chosen, *(run.fits if has_page and model is None else ())])]
    probes = {name: run.probe(name, seed, device=device, **aims) for name in names}
    result = probes[chosen]
    title = f"{', '.join(names)} on {run.name or folder.name}: {result.graph}"
    lines = [title, f"This is {chosen}." if len(run.fits) > 1 else ""]
    on_page = {**probes, "Columns": run.columns}
    present(result, lines, show_probe, json, outputs, on_page)
