"""The names of a run's files, and reading and writing those that are JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.base.files import replacing
from passband.results.loading import read_json

SETTINGS, METRICS, MODELS = "settings.json", "metrics.json", "models"
DATA, KNOWN_NODES = "data.npz", "nodes.npy"
WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
PREDICTIONS = "predictions.csv"
RUN_VERSION = 3


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Whatever goes wrong with a stored file, the error names it."""
    try:
        yield
    except OSError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, PassbandError) and str(file) in str(error):
            raise
        cause = f"unknown or missing {error}" if isinstance(error, KeyError) else str(error)
        raise PassbandError(f"{file} is damaged: {' '.join(cause.split())}") from None


def read_part(file: Path, kind: str) -> dict[str, Any]:
    stored = read_json(file)
    if not isinstance(stored, dict) or stored.pop("format", None) != f"passband.{kind}":
        raise PassbandError(f"{file} is not part of a run that passband saved")
    if (version := stored.pop("version", None)) not in range(1, RUN_VERSION + 1):
        raise PassbandError(
            f"{file} has format version {version!r} and this passband reads versions up to "
            f"{RUN_VERSION}; upgrade passband"
        )
    return stored


def write_part(file: Path, kind: str, values: dict[str, Any]) -> None:
    stored = {"format": f"passband.{kind}", "version": RUN_VERSION, **values}
    with replacing(file) as scratch:
        scratch.write_text(json.dumps(stored, indent=1, allow_nan=False) + "\n", encoding="utf-8")
