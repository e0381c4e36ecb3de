import argparse
from importlib import import_module
from pathlib import Path

# Imported one at a time, so that those without torch never load it.
PARTS = ["accuracy", "dense", "scale", "reading", "command", "features"]
PARTS += ["layers", "cayley", "epoch", "shapes", "bases", "probe", "training"]
PARTS += ["advice", "picks", "auto", "rivals"]

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="a writable folder for the data sets")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown parts: {', '.join(unknown)}")
for name in arguments.parts or PARTS:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").run(arguments.data)
