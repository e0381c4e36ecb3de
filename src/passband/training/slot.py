"""The files of one model and seed within a run's folder."""

import json
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from passband.base.arrays import Array
from passband.base.files import replacing, write_csv
from passband.base.typed_json import check_fields
from passband.training.fit import Fit, Tensors
from passband.training.stored_files import (
    CHECKPOINT,
    METRICS,
    PREDICTIONS,
    WEIGHTS,
    read_part,
    readable,
    write_part,
)

_CHECKSUM = "weights_sha256"


class Slot:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def is_started(self) -> bool:
        return any((self.path / name).exists() for name in (CHECKPOINT, WEIGHTS))

    def fit(self) -> Fit | None:
        """None until it is finished."""
        if not (file := self.path / METRICS).is_file():
            return None
        with readable(file):
            return _as_fit(read_part(file, "fit"))

    def weights(self) -> Tensors:
        file, checksum = self.path / WEIGHTS, read_part(self.path / METRICS, "fit").get(_CHECKSUM)
        with readable(file):
            content = file.read_bytes()
            # Format version 1 has no checksum.
            if checksum not in (None, sha256(content).hexdigest()):
                raise ValueError("its checksum is not the one that training stored")
            return safetensors.torch.load(content)

    def checkpoint(self) -> tuple[Tensors, Fit] | None:
        if not (file := self.path / CHECKPOINT).is_file():
            return None
        with readable(file), safetensors.safe_open(file, "pt") as stored:
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
            if stored.metadata().get(_CHECKSUM) not in (None, _digest(tensors)):
                raise ValueError("its checksum is wrong; delete it to train this seed anew")
            return tensors, _as_fit(json.loads(stored.metadata()["fit"]))

    def save_checkpoint(self, tensors: Tensors, fit: Fit) -> None:
        metadata = {"fit": json.dumps(asdict(fit)), _CHECKSUM: _digest(tensors)}
        self._save(CHECKPOINT, tensors, metadata)

    def finish(self, weights: Tensors, predictions: dict[str, Array] | None, fit: Fit) -> None:
        checksum = sha256(self._save(WEIGHTS, weights, None)).hexdigest()
        if predictions is not None:
            # They hold the items' names and labels.
            with replacing(self.path / PREDICTIONS, private=True) as scratch:
                write_csv(scratch, predictions)
        write_part(self.path / METRICS, "fit", asdict(fit) | {_CHECKSUM: checksum})
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def _save(self, name: str, tensors: Tensors, metadata: dict[str, str] | None) -> bytes:
        self.path.mkdir(parents=True, exist_ok=True)
        # safetensors refuses tensors that share memory, as a module's tied weights do.
        packed = {key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()}
        content = safetensors.torch.save(packed, metadata)
        with replacing(self.path / name) as scratch:
            scratch.write_bytes(content)
        return content


def _as_fit(stored: dict[str, Any]) -> Fit:
    check_fields(Fit, stored)
    return Fit(**{name: value for name, value in stored.items() if name != _CHECKSUM})


def _digest(tensors: Tensors) -> str:
    total = sha256()
    for name, tensor in sorted(tensors.items()):
        total.update(name.encode())
        total.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()
