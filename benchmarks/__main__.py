import argparse
from importlib import import_module
from pathlib import Path

# Imported one at a time, so that those without torch never load it.
TIMES = ["sweep", "command", "bandwidth", "dense", "scale", "reading", "layers", "cayley", "epoch"]
TIMES += ["shapes", "bases", "probe", "training", "advice", "large", "encoding"]
TIMES += ["catalog", "models", "first_use", "repair"]
PARTS = [*TIMES, "accuracy", "picks", "auto", "rivals", "relations", "transactions"]
PARTS += ["diagnosis"]
# The modules of the parts that take the options below.
WITH_OPTIONS = {name: name for name in ("layers", "models", "first_use")} | {
    "catalog": "every_layer"
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="a writable folder for the data sets")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default the timed")
options = parser.add_argument_group(f"options of {', '.join(WITH_OPTIONS)}")
options.add_argument("--only", default="", help="a regular expression for the rows to run")
options.add_argument("--size", choices=["small", "large", "huge"], help="of layers and catalog")
options.add_argument("--budget", type=float, default=2.0, help="seconds of timing for each set-up")
options.add_argument("--device", default="cpu", help="such as cuda; for all but first_use")
options.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown parts: {', '.join(unknown)}")
for name in arguments.parts or TIMES:
    print(f"\n## {name}\n", flush=True)
    if name in WITH_OPTIONS:
        import_module(f"benchmarks.{WITH_OPTIONS[name]}").run(arguments)
    else:
        import_module(f"benchmarks.{name}").run(arguments.data)
