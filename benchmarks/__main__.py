import argparse
from importlib import import_module
from pathlib import Path

# Imported one at a time, so that those without torch never load it.
TIMES = ["sweep", "command", "bandwidth", "dense", "scale", "reading", "layers", "cayley", "epoch"]
TIMES += ["shapes", "bases", "probe", "training", "advice", "large", "encoding"]
PARTS = [*TIMES, "accuracy", "picks", "auto", "rivals", "relations", "transactions"]

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="a writable folder for the data sets")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default the timed")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown parts: {', '.join(unknown)}")
for name in arguments.parts or TIMES:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").run(arguments.data)
