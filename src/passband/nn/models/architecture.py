"""A design together with settings that suit it."""

from dataclasses import dataclass
from typing import Any, get_args

from passband.base.errors import PassbandError
from passband.base.names import CurveMode
from passband.designs.base.design import Design
from passband.designs.base.relational import with_relations
from passband.filters.synthesis import DesignedFilter
from passband.graph.relations import Relations
from passband.nn.models.settings import NetworkSettings


@dataclass(frozen=True)
class Architecture:
    """The settings are complete, and each has been checked by itself. This checks them together."""

    design: Design
    settings: NetworkSettings

    def __post_init__(self) -> None:
        design, settings = self.design, self.settings
        if settings["mode"] == "once" and not design.network.is_linear:
            raise PassbandError(
                f"{design.label} has no fixed supports, so it cannot be applied just once"
            )
        if self.has_curve and not design.has_curves:
            raise PassbandError(f"{design.label} is no basis of curves, so its mode must be 'full'")
        if settings["decay"] is not None and not self.has_curve:
            raise PassbandError("decay needs a curve: set mode to 'shared' or 'channel'")
        if settings["start"] is not None and (not self.has_curve or settings["decay"] is not None):
            raise PassbandError("a starting curve needs mode 'shared' or 'channel', and no decay")
        self.started()
        if settings["head_norm"] and not self.has_head:
            raise PassbandError("head_norm needs pooling or a head")
        if self.has_head and not self.hidden:
            raise PassbandError("a network with pooling or a head needs a hidden layer")
        design.check_network(settings)
        with_relations(design, self.relations)

    @property
    def relations(self) -> Relations:
        return Relations.from_settings(self.settings)

    @property
    def hidden(self) -> Any:
        """The hidden widths, as a tuple."""
        return self.settings["hidden"]

    @property
    def has_curve(self) -> bool:
        return self.settings["mode"] in get_args(CurveMode)

    @property
    def has_head(self) -> bool:
        return self.settings["head"] is not None or self.settings["pooling"] is not None

    def started(self) -> Design:
        """The design, with its starting curve if it has one."""
        start = self.settings["start"]
        return self.design if start is None else DesignedFilter(self.design, tuple(start))
