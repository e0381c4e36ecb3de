"""The processes of a ``torchrun`` job. A lone process is a job too, and needs no torch."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from passband.base.errors import PassbandError, naming_the_extra


@dataclass(frozen=True)
class Ranks:
    """This process is number ``own`` of ``count``. All must make the same calls in one order."""

    own: int = 0
    count: int = 1

    def gather[Value](self, value: Value) -> list[Value]:
        """Every rank's value."""
        values = [value] * self.count
        if self.count > 1:
            import torch.distributed

            torch.distributed.all_gather_object(values, value)
        return values

    def from_first[Value](self, compute: Callable[[], Value]) -> Value:
        """What the first rank computes."""
        return self.gather(None if self.own else compute())[0]  # type: ignore[return-value]

    def share_out[Value](
        self, run: Callable[[Any], list[Value]], items: Sequence[Any]
    ) -> list[Value]:
        """``run(items)``, with each rank running a share of the items."""
        shares = self.gather(run(items[self.own :: self.count]))
        return [shares[index % self.count][index // self.count] for index in range(len(items))]

    def require_same(self, value: Any, what: str) -> None:
        if any(other != value for other in self.gather(value)):
            raise PassbandError(f"the ranks have different {what}")


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_first_rank() -> bool:
    return not is_under_torchrun() or os.environ["RANK"] == "0"


@contextmanager
def joined(wanted: bool) -> Iterator[Ranks]:
    """The caller's process group, or else one made from what ``torchrun`` set."""
    if not wanted:
        yield Ranks()
        return
    with naming_the_extra("distributed=True", PassbandError):
        import torch.distributed as group

    if not group.is_initialized():
        if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
            raise PassbandError("distributed=True needs a job that torchrun has started")
        import atexit

        import torch

        is_mixed = torch.cuda.is_available() and group.is_nccl_available()
        group.init_process_group("cpu:gloo,cuda:nccl" if is_mixed else "gloo")
        atexit.register(lambda: group.destroy_process_group() if group.is_initialized() else None)
    try:
        yield Ranks(group.get_rank(), group.get_world_size())
    except RuntimeError as error:
        # Gloo reports a lost peer with a plain RuntimeError.
        if not (isinstance(error, group.DistError) or "gloo" in str(error).lower()):
            raise
        raise PassbandError("another rank has stopped, and so this one does") from error
