"""The one place where results reach up to the code that draws them.

Drawing needs to know every kind of result, so ``render`` imports ``results``. Users still expect
``result.plot()``. So this file states what a renderer must do and loads one by name on first use,
as pandas loads its plotting backend. Code that only computes results never imports matplotlib.
"""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_IMPLEMENTATION = "passband.render.backend:RENDERER"


class Renderer(Protocol):
    """Draws any ``Result``."""

    def plot(self, result: Any, ax: Axes | None, title: str | None) -> Axes | Figure:
        """Draw on ``ax`` and return it, or draw a new pyplot figure and return that."""

    def write(self, result: Any, path: Path, file_format: str, title: str | None) -> None:
        """Write a figure or an HTML page. The format is given because ``path`` is temporary."""

    def notebook_html(self, result: Any) -> str:
        """The fragment of HTML that a notebook shows."""


def renderer() -> Renderer:
    return resolve_name(_IMPLEMENTATION)
