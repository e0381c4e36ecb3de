"""A table whose cells are already text."""

import unicodedata
from typing import NamedTuple


class TextTable(NamedTuple):
    """Rows of text, for a terminal or a page. ``str`` aligns them in plain columns.

    Attributes:
        numeric: The columns that hold numbers, which are aligned to the right.
    """

    headings: list[str]
    rows: list[list[str]]
    numeric: range

    def __str__(self) -> str:
        widths = [max(map(_width, cells)) for cells in zip(self.headings, *self.rows, strict=True)]

        def line(cells: list[str]) -> str:
            padded = []
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
                padding = " " * (width - _width(cell))
                padded.append(padding + cell if column in self.numeric else cell + padding)
            return "  ".join(padded).rstrip()

        rule = "-" * (sum(widths) + 2 * (len(widths) - 1))
        return "\n".join([line(self.headings), rule, *map(line, self.rows)])


def _width(text: str) -> int:
    """In a terminal, an East Asian character takes two cells and a combining accent takes none."""
    visible = [character for character in text if not unicodedata.combining(character)]
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in visible)
