"""What a model's outputs stand for, and converting them to and from what a repair adds to."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

type FormName = Literal["logits", "log-probabilities", "probabilities", "values"]

# A class that a model rules out must not become infinitely unlikely.
_WIDEST_LOGIT = 30.0


@dataclass(frozen=True)
class OutputForm:
    """``columns`` is the model's own count: one column may stand for the second of two classes."""

    name: FormName
    columns: int

    @classmethod
    def of(cls, rows: Tensor, are_classes: bool) -> OutputForm:
        """Judged from the outputs for all nodes."""
        columns, one = rows.shape[1], rows.new_ones(())
        if not are_classes:
            return cls("values", columns)
        sums_to_one = columns == 1 or torch.allclose(rows.sum(1), one, atol=1e-2)
        if sums_to_one and rows.min() >= 0 and rows.max() <= 1:
            return cls("probabilities", columns)
        is_normalized = columns > 1 and torch.allclose(rows.exp().sum(1), one, atol=1e-2)
        return cls("log-probabilities" if is_normalized else "logits", columns)

    @property
    def width(self) -> int:
        """The columns of what ``linear`` gives."""
        return self.columns if self.name == "values" else max(self.columns, 2)

    def linear(self, rows: Tensor) -> Tensor:
        """Values; or a logit for every class, with a mean of zero in each row."""
        if self.name == "values":
            return rows
        is_chance = self.name == "probabilities"
        if self.columns == 1:
            rows = torch.cat([1 - rows if is_chance else torch.zeros_like(rows), rows], 1)
        if is_chance:
            rows = rows.clamp(min=torch.finfo(rows.dtype).tiny).log()
        if self.name != "logits":
            rows = rows.clamp(min=-_WIDEST_LOGIT)
        return rows - rows.mean(1, keepdim=True)

    def restored(self, linear: Tensor) -> Tensor:
        """In the form that the model gives."""
        if self.name == "probabilities":
            return linear.softmax(1)[:, -self.columns :]
        if self.name == "log-probabilities":
            return linear.log_softmax(1)
        return linear.diff() if self.columns < self.width else linear
