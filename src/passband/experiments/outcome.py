"""What an experiment is given, and what it returns."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from passband.base.files import replacing, write_csv
from passband.base.text_table import TextTable
from passband.results.result import FORMAT_VERSION

type Row = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    quick: bool
    seeds: int | None
    data_dir: Path
    runs: Path | None
    """The folder for training runs. An experiment that is run again resumes them."""
    file: Path | None


@dataclass
class Outcome:
    """An experiment's result.

    Attributes:
        tables: For each title, rows that set the measured figures beside the published ones.
        test_score: Each model's mean test score, from 0 to 1, if the experiment compares models.
    """

    name: str = ""
    quick: bool = False
    tables: dict[str, list[Row]] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    test_score: dict[str, float | None] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        if self.quick:
            return f"{self.name} (quick form: too small to compare with what was published)"
        return self.name

    def panels(self, name: str, rows: int, columns: int, height: float = 2.5) -> Any:
        """The axes of a new figure, as a ``(rows, columns)`` array."""
        size = max(3.3 * columns, 5.5), height * rows + 0.2
        figure = self.figures[name] = Figure(size, layout="constrained")
        if self.quick:
            figure.suptitle("quick form")
        return figure.subplots(rows, columns, squeeze=False)

    def table(self, title: str) -> TextTable:
        rows = self.tables[title]
        cells = [[_shown(value) for value in row.values()] for row in rows]
        words = sum(isinstance(value, str) for value in rows[0].values())
        return TextTable(list(rows[0]), cells, range(max(words, 1), len(rows[0])))

    def to_json(self) -> str:
        stored = {key: value for key, value in vars(self).items() if key != "figures"}
        return json.dumps({"format": "passband.outcome", "version": FORMAT_VERSION, **stored})

    def save(self, folder: Path) -> None:
        """A PNG for each figure, a CSV for each table, and all of it as Markdown and as JSON."""
        stem = f"{self.name}-quick" if self.quick else self.name
        page = [f"# {self.heading}", *self.notes]
        for title, rows in self.tables.items():
            with replacing(folder / f"{stem}-{title.lower().replace(' ', '-')}.csv") as scratch:
                write_csv(scratch, {key: np.array([r[key] for r in rows], "O") for key in rows[0]})
            headings, cells, _ = self.table(title)
            lines = [headings, ["---"] * len(headings), *cells]
            page += [f"## {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        for name, figure in self.figures.items():
            with replacing(folder / f"{stem}-{name}.png") as scratch:
                figure.savefig(scratch, format="png", dpi=130)
            page.append(f"![{name}]({stem}-{name}.png)")
        for suffix, text in (("md", "\n\n".join(page)), ("json", self.to_json())):
            with replacing(folder / f"{stem}.{suffix}") as scratch:
                scratch.write_text(text + "\n", encoding="utf-8")


def percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
