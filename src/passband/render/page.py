"""One self-contained HTML page for any number of results."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.base.files import output_format, replacing
from passband.graph.columns import Columns
from passband.graph.graph import Graph
from passband.results.result import Result


class Report:
    """A page of graphs and results. Several probes are also set side by side.

    Args:
        results: A graph, a result or a task's ``columns``; a list of them; or a dict from headings
            to them.
    """

    def __init__(self, results: Any, title: str | None = None) -> None:
        if isinstance(results, Mapping):
            self.results = [(str(name), result) for name, result in results.items()]
        else:
            is_one = isinstance(results, Columns) or not isinstance(results, Iterable)
            self.results = [("", result) for result in ([results] if is_one else results)]
        # Data that came from no table has no columns to show.
        self.results = [(name, r) for name, r in self.results if not isinstance(r, Columns) or r]
        if not self.results:
            raise PassbandError("a report needs at least one result")
        for _, result in self.results:
            if not isinstance(result, Result | Graph | Columns):
                raise PassbandError(
                    f"a report holds graphs and results, not {type(result).__name__}"
                )
        self.title = title

    def to_html(self) -> str:
        from passband.render.html import render  # Drawing is a slow import.

        return render(self.results, self.title, whole=True)

    def save(self, path: str | PathLike[str]) -> None:
        target = Path(path)
        output_format(target, ("html",))
        page = self.to_html()
        with replacing(target) as scratch:
            write_page(scratch, page)

    def _repr_html_(self) -> str:
        from passband.render.html import render

        return render(self.results, self.title, whole=False)


def write_page(path: Path, page: str) -> None:
    # A title taken from an undecodable file name holds surrogates, which UTF-8 cannot encode.
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
