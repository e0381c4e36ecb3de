"""The record of one model's training under one seed."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

type Tensors = dict[str, Tensor]


@dataclass
class Fit:
    """How one model fared under one seed. Scores and losses are those of ``best_epoch``.

    Attributes:
        test_stderr: The standard error that the sample of test items gives the test score.
        history: For each epoch: the training loss, the validation loss and the validation score.
        members, trials: After a search: the settings of each model in its ensemble, best first, and
            what each trial found. The epochs are then those of the first member.
    """

    seed: int
    parameters: int
    best_epoch: int = 0
    validation_score: float | None = None
    validation_loss: float | None = None
    test_score: float | None = None
    test_loss: float | None = None
    test_stderr: float | None = None
    history: list[list[float | None]] = field(default_factory=list, repr=False)
    members: list[dict[str, Any]] = field(default_factory=list, repr=False)
    trials: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def epochs(self) -> int:
        return len(self.history)
