"""A run's files. Each is written whole or not at all, and ``metrics.json`` comes last."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from filelock import FileLock, Timeout

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.files import replacing, write_csv
from passband.results.loading import check_format, read_json
from passband.results.result import FORMAT_VERSION
from passband.training.trainer import Fit, Tensors

SETTINGS, DATA, MODELS, METRICS = "settings.json", "data.npz", "models", "metrics.json"
_WEIGHTS, _CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
# Where a run that is to replace this one grows, until it is finished.
_NEXT = ".next"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def is_finished(self) -> bool:
        return (self.path / METRICS).is_file()

    def settings(self) -> dict[str, Any] | None:
        file = self.path / SETTINGS
        return _read(file, "run") if file.is_file() else None

    def start(self, settings: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.path.mkdir(exist_ok=True)
        _write(self.path / SETTINGS, "run", settings)
        if not (self.path / DATA).is_file():
            with replacing(self.path / DATA) as scratch, scratch.open("wb") as file:
                np.savez(file, **arrays)

    def finish(self, metrics: dict[str, Any]) -> None:
        _write(self.path / METRICS, "metrics", metrics)

    def slot(self, labels: list[str], label: str, seed: int) -> "Slot":
        names = [slug(each) for each in labels]
        name = slug(label) + f"-{labels.index(label) + 1}" * (names.count(slug(label)) > 1)
        return Slot(self.path / MODELS / name / f"seed-{seed}")

    @contextmanager
    def claimed(self, settings: dict[str, Any], overwrite: bool) -> Iterator["Folder"]:
        """Where to train with these settings: here, or aside until the result can move in."""
        if self.path.exists() and not self.path.is_dir():
            raise PassbandError(f"{self.path} is a file, and a run needs a folder")
        own = self.settings() is not None
        if not own and any(not f.name.startswith(".") for f in self.path.glob("*")):
            raise PassbandError(f"{self.path} holds other files and no run; choose another folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise PassbandError(f"another process is training in {self.path}") from None
        with lock:
            for leftover in self.path.rglob(".*.part"):
                leftover.unlink()
            self._take_next()
            yield self._workplace(settings, overwrite)
            self._take_next()

    def _workplace(self, settings: dict[str, Any], overwrite: bool) -> "Folder":
        if self._has(settings) and not (overwrite and self.is_finished):
            return self
        if not any((self.path / MODELS).glob("*/*/*")) and not self.is_finished:
            (self.path / DATA).unlink(missing_ok=True)
            return self
        if not overwrite:
            state = "a finished" if self.is_finished else "an unfinished"
            raise PassbandError(
                f"{self.path} holds {state} run with other {self._difference(settings)}; choose "
                "another folder, or replace it with --overwrite (overwrite=True)"
            )
        aside = Folder(self.path / _NEXT)
        if aside.path.exists() and not aside._has(settings):
            shutil.rmtree(aside.path)
        return aside

    def _has(self, settings: dict[str, Any]) -> bool:
        return self.settings() is not None and not self._difference(settings)

    def _difference(self, settings: dict[str, Any]) -> str:
        stored, wanted = self.settings() or {}, json.loads(json.dumps(settings))
        return ", ".join(key for key in wanted if key != "name" and stored.get(key) != wanted[key])

    def _take_next(self) -> None:
        """Move a finished replacement in. After a crash, doing it again completes it."""
        aside = self.path / _NEXT
        if not (aside / METRICS).is_file():
            return
        (self.path / METRICS).unlink(missing_ok=True)
        if (aside / MODELS).exists() and (self.path / MODELS).exists():
            shutil.rmtree(self.path / MODELS)
        for name in (MODELS, DATA, SETTINGS, METRICS):
            if (aside / name).exists():
                (aside / name).replace(self.path / name)
        shutil.rmtree(aside)


class Slot:
    """The files of one model and seed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def fit(self) -> Fit | None:
        """None until it is finished."""
        file = self.path / METRICS
        with readable(file):
            return Fit(**_read(file, "fit")) if file.is_file() else None

    def weights(self) -> Tensors:
        with readable(self.path / _WEIGHTS):
            return safetensors.torch.load((self.path / _WEIGHTS).read_bytes())

    def checkpoint(self) -> tuple[Tensors, Fit] | None:
        file = self.path / _CHECKPOINT
        if not file.is_file():
            return None
        with readable(file), safetensors.safe_open(file, "pt") as stored:
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
            return tensors, Fit(**json.loads(stored.metadata()["fit"]))

    def save_checkpoint(self, tensors: Tensors, fit: Fit) -> None:
        self._save(_CHECKPOINT, tensors, {"fit": json.dumps(asdict(fit))})

    def finish(self, weights: Tensors, predictions: dict[str, Array], fit: Fit) -> None:
        self._save(_WEIGHTS, weights, None)
        with replacing(self.path / "predictions.csv") as scratch:
            write_csv(scratch, predictions)
        _write(self.path / METRICS, "fit", asdict(fit))
        (self.path / _CHECKPOINT).unlink(missing_ok=True)

    def _save(self, name: str, tensors: Tensors, metadata: dict[str, str] | None) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        packed = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
        with replacing(self.path / name) as scratch:
            scratch.write_bytes(safetensors.torch.save(packed, metadata))


def slug(text: str) -> str:
    """A file name that any system takes."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:40] or "run"


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Whatever goes wrong with a stored file, the error names it."""
    try:
        yield
    except (PassbandError, OSError, MemoryError):
        raise
    except Exception as error:
        raise PassbandError(f"{file} is damaged: {' '.join(str(error).split())}") from None


def _read(file: Path, kind: str) -> dict[str, Any]:
    stored = read_json(file)
    check_format(stored, [f"passband.{kind}"], file, "part of a run")
    return {key: value for key, value in stored.items() if key not in ("format", "version")}


def _write(file: Path, kind: str, values: dict[str, Any]) -> None:
    stored = {"format": f"passband.{kind}", "version": FORMAT_VERSION, **values}
    with replacing(file) as scratch:
        scratch.write_text(json.dumps(stored, indent=1, allow_nan=False) + "\n", encoding="utf-8")
