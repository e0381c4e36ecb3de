import argparse
from pathlib import Path

from benchmarks import accuracy, command, dense, features, reading, scale

PARTS = {
    m.__name__.rpartition(".")[2]: m for m in (accuracy, dense, scale, reading, command, features)
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="a writable folder for the data sets")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown parts: {', '.join(unknown)}")
for name in arguments.parts or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name].run(arguments.data)
