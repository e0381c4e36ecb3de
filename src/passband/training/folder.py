"""A run's folder. Each file is written whole or not at all, and ``metrics.json`` comes last.

Users keep their own files in it too, so only files that the stored settings account for are ever
removed.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.files import remove_scratch_files, replacing
from passband.base.typed_json import check_fields
from passband.training.slot import Slot
from passband.training.spec import RunSpec, StoredIdentity
from passband.training.stored_files import (
    CHECKPOINT,
    DATA,
    KNOWN_NODES,
    METRICS,
    MODELS,
    PREDICTIONS,
    SETTINGS,
    WEIGHTS,
    read_part,
    readable,
    write_part,
)

# A run that is to replace this one is trained here, and moves in once it is finished.
_NEXT = ".next"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def is_finished(self) -> bool:
        return (self.path / METRICS).is_file()

    def settings(self) -> dict[str, Any] | None:
        if not (file := self.path / SETTINGS).is_file():
            return None
        with readable(file):
            stored = read_part(file, "run")
            check_fields(StoredIdentity, stored)
            if not (stored["models"] and stored["seeds"]):
                raise ValueError("it has no models or no seeds")
        return stored

    def start(self, spec: RunSpec) -> None:
        self.path.mkdir(exist_ok=True)
        write_part(self.path / SETTINGS, "run", spec.to_dict())

    def save_data(self, arrays: dict[str, Any]) -> None:
        """Only its owner may read this copy of the data."""
        if not (self.path / DATA).is_file():
            with replacing(self.path / DATA, private=True) as scratch, scratch.open("wb") as file:
                np.savez(file, **arrays)

    def save_known_nodes(self, digests: Array) -> None:
        with replacing(self.path / KNOWN_NODES) as scratch, scratch.open("wb") as file:
            np.save(file, digests)

    def finish(self, metrics: dict[str, Any]) -> None:
        write_part(self.path / METRICS, "metrics", metrics)

    def slot(self, labels: list[str], label: str, seed: int) -> Slot:
        name = slug(label)
        if [slug(each) for each in labels].count(name) > 1:
            name += f"-{labels.index(label) + 1}"
        return Slot(self.path / MODELS / name / f"seed-{seed}")

    @contextmanager
    def claimed(self, spec: RunSpec, overwrite: bool) -> Iterator[Folder]:
        """Where to write this run: here, or aside until the result can move in."""
        if self.path.exists() and not self.path.is_dir():
            raise PassbandError(f"{self.path} is a file, and a run needs a folder")
        if self.settings() is None and any(not f.name.startswith(".") for f in self.path.glob("*")):
            raise PassbandError(f"{self.path} holds other files and no run; choose another folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise PassbandError(f"another process is training in {self.path}") from None
        with lock:
            self._remove_scratch_files()
            self._take_next()
            yield self._place_for(spec, overwrite)
            self._take_next()

    def _place_for(self, spec: RunSpec, overwrite: bool) -> Folder:
        differences = self._differences(spec)
        if not (differences or (overwrite and self.is_finished)):
            return self
        if not (self.is_finished or any(slot.is_started for slot in self._slots())):
            self._remove(self._files())
            return self
        if not overwrite:
            state = "a finished" if self.is_finished else "an unfinished"
            raise PassbandError(
                f"{self.path} holds {state} run with other {', '.join(differences)}; choose "
                "another folder, or replace it with --overwrite (overwrite=True)"
            )
        aside = Folder(self.path / _NEXT)
        if aside._differences(spec):
            aside._remove([*aside._files(), Path(SETTINGS)])
        return aside

    def _differences(self, spec: RunSpec) -> list[str]:
        """Empty if the folder holds this run or none."""
        stored = self.settings()
        with readable(self.path / SETTINGS):
            return spec.differences(stored) if stored else []

    def _slots(self) -> list[Slot]:
        stored = self.settings() or {"models": (), "seeds": ()}
        labels = list(stored["models"])
        return [self.slot(labels, label, seed) for label in labels for seed in stored["seeds"]]

    def _files(self, finished: bool = False) -> list[Path]:
        """Those that the stored run may have, but for its settings and its last metrics."""
        is_exported = bool((self.settings() or {}).get("is_exported"))
        names = [WEIGHTS, METRICS] if is_exported else [WEIGHTS, PREDICTIONS, METRICS]
        names += [] if finished else [CHECKPOINT]
        folders = (slot.path.relative_to(self.path) for slot in self._slots())
        in_slots = [folder / name for folder in folders for name in names]
        return [*in_slots, Path(KNOWN_NODES if is_exported else DATA)]

    def _remove(self, files: Collection[Path]) -> None:
        """Remove these files, and the folders that are empty without them."""
        for file in files:
            (self.path / file).unlink(missing_ok=True)
        folders = {folder for file in files for folder in file.parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                (self.path / folder).rmdir()

    def _remove_scratch_files(self) -> None:
        for run in (self, Folder(self.path / _NEXT)):
            for folder in (run.path, *(slot.path for slot in run._slots())):
                remove_scratch_files(folder)

    def _take_next(self) -> None:
        """Move a finished replacement in. After a crash, doing it again completes it."""
        aside = Folder(self.path / _NEXT)
        if not aside.is_finished:
            return
        read_part(aside.path / METRICS, "metrics")
        (self.path / METRICS).unlink(missing_ok=True)
        if aside.settings():
            new = aside._files(finished=True)
            self._remove(set(self._files()) - set(new))
            for file in (file for file in new if (aside.path / file).exists()):
                (self.path / file).parent.mkdir(parents=True, exist_ok=True)
                (aside.path / file).replace(self.path / file)
            aside._remove(new)
            (aside.path / SETTINGS).replace(self.path / SETTINGS)
        (aside.path / METRICS).replace(self.path / METRICS)
        with suppress(OSError):
            aside.path.rmdir()


def slug(text: str) -> str:
    """A file name that any system takes."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:40] or "run"
