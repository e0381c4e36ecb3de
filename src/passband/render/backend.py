"""The ``Renderer`` behind a result's ``plot``, ``save`` and display in a notebook."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passband.render import figures
from passband.render.page import Report, write_page
from passband.results.renderer import Renderer
from passband.results.result import Result


class MatplotlibRenderer:
    def plot(self, result: Result, ax: Axes | None, title: str | None) -> Axes | Figure:
        return figures.draw(result, title) if ax is None else figures.draw_on(result, ax, title)

    def write(self, result: Result, path: Path, file_format: str, title: str | None) -> None:
        if file_format == "html":
            write_page(path, Report(result, title).to_html())
        else:
            figures.write(result, path, file_format, title)

    def notebook_html(self, result: Result) -> str:
        return Report(result)._repr_html_()


RENDERER: Renderer = MatplotlibRenderer()
