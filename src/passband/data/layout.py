"""How a text table is laid out, judged from its first lines: delimiter, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from passband.base.errors import PassbandError
from passband.data.table import is_date, is_number

COMMENT_MARKS = ("#", "%")
BLANKS = " "
"""As a delimiter: any run of spaces and tabs."""
NOT_UTF8 = (
    "this is not a table of UTF-8 text; if it is text, name its encoding with --encoding "
    "(encoding= in Python), such as cp1252 or utf-16"
)

_SAMPLE_ROWS = 100
_MOST_TITLES = 20
_HASHTAG = re.compile(r"#[^\W\d]")
_LATER_HASHTAG = re.compile(
    rb'(?:^|[\r\n])(?!%|#+\s)[^\r\n]*[^\s#][ \t,;|]+"?#[a-zA-Z\x80-\xff]|[,;|]"?#[a-zA-Z]'
)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|(REF|VALUE|NUM|NULL|SPILL)!|NAME\?)(?=[,;|\t])")
_NEVER_A_COLUMN = ("na", "null", "none")

type IsHeader = Callable[[list[str], set[str]], bool]
"""Whether these cells are column names, given the cells of the rows below."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    header: list[str] | None
    start: int
    """The byte at which the records begin."""
    comments: list[str]
    titles: int
    has_hashtags: bool
    has_text_names: bool

    def is_comment(self, line: str) -> bool:
        is_marked = _is_marked(line, self.has_hashtags)
        if is_marked:
            self.refuse_doubtful_comment(line)
        return is_marked

    def refuse_doubtful_comment(self, line: str) -> None:
        if error := _SPREADSHEET_ERROR.match(line):
            raise PassbandError(
                f"a row begins with the spreadsheet error {error[0]}; mend or drop it"
            )
        if self.has_text_names and _HASHTAG.match(line):
            cells = split(line, self.delimiter)
            if len(cells) == self.width:
                raise PassbandError(
                    f"{cells[0]!r} could be a name or begin a comment; "
                    "put the name in quotes, or a space after the #"
                )


def _is_marked(line: str, has_hashtags: bool) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS) and not (has_hashtags and _HASHTAG.match(line))


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == BLANKS:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def sniff(
    data: bytes, is_header: IsHeader, has_header: bool | None, delimiter: str | None
) -> Layout:
    # A name like "#python" in a later column shows that such names can also begin a row.
    has_hashtags = bool(_LATER_HASHTAG.search(memoryview(data)[: data.rfind(b"#") + 2]))
    lines: list[str] = []
    comments, spans = [], []
    for match in re.finditer(rb"[^\r\n]+", data):
        line = match[0].decode()
        if "\0" in line:
            raise PassbandError(NOT_UTF8)
        if _is_marked(line, has_hashtags):
            comments += [] if lines else [line.strip()]
        elif re.search(r'[^\s,;|"]', line):
            lines.append(line)
            spans.append(match.span())
            if len(lines) == _SAMPLE_ROWS:
                break
    if not lines:
        raise PassbandError(
            "the file is empty apart from comments" if comments else "the file is empty"
        )

    delimiter = delimiter or _delimiter(lines)
    rows = [split(line, delimiter) for line in lines]
    width = _usual_width(rows)
    names = has_hashtags, not is_number(rows[-1][0])
    if has_header is not False and _has_row_names(lines, rows):
        return Layout(delimiter, len(rows[1]), ["", *rows[0]], spans[0][1], comments, 0, *names)
    titles, found = _titles_and_header(rows, width, is_header)
    if found if has_header is None else has_header:
        header = rows[titles]
        return Layout(delimiter, len(header), header, spans[titles][1], comments, titles, *names)
    # SNAP names its columns in the last comment.
    named = [split(comment.lstrip("#% \t"), delimiter) for comment in comments[-1:]]
    commented = next((n for n in named if len(n) == width and is_header(n, set())), None)
    layout = Layout(delimiter, width, commented, spans[titles][0], comments, titles, *names)
    if comments and not commented:
        layout.refuse_doubtful_comment(comments[-1])
    return layout


def _has_row_names(lines: list[str], rows: list[list[str]]) -> bool:
    """R's ``write.table`` begins each row with its name, and gives that column no heading."""
    header, *records = rows
    if not records or any(len(row) != len(header) + 1 for row in records):
        return False
    names = [row[0] for row in records]
    if len(set(names)) < len(names) or not any(row[-1] for row in records):
        return False
    is_counted = len(names) > 2 and names == [str(n + 1) for n in range(len(names))]
    are_words = len(header) > 1 and not any(map(is_number, header))
    are_quoted = all(line.startswith('"') for line in lines)
    return are_quoted or (is_counted and are_words) or names == header[: len(names)]


def _delimiter(lines: list[str]) -> str:
    numeric = [line for line in lines if _is_numeric(split(line, BLANKS))]
    if 2 * len(numeric) > len(lines):
        # Under a header, tabs may separate names that hold spaces, or enclose an empty cell.
        is_tabbed = all("\t" in line and " " not in line.strip() for line in numeric)
        has_tabbed_text = any("\t" in line for line in lines if line not in numeric)
        return "\t" if is_tabbed and has_tabbed_text else BLANKS

    def agreeing_rows(delimiter: str) -> int:
        rows = [split(line, delimiter) for line in lines]
        width = _usual_width(rows)
        return sum(len(row) == width for row in rows) if width > 1 else 0

    best = max(("\t", ";", ",", "|"), key=agreeing_rows)
    # Spaces are common inside names and titles, so they delimit only if nothing else does.
    return best if 2 * agreeing_rows(best) > agreeing_rows(BLANKS) else BLANKS


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells; in a tie, that of the first row that starts with a number."""
    ordered = sorted(rows, key=lambda row: (len(row) < 2, not (row and is_number(row[0]))))
    return Counter(map(len, ordered)).most_common(1)[0][0]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_numeric(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(is_number, cells))


def _titles_and_header(rows: list[list[str]], width: int, is_header: IsHeader) -> tuple[int, bool]:
    """How many leading rows are titles to skip, and whether the row after them is a header."""

    def below(index: int) -> set[str]:
        return {cell for row in rows[index + 1 :] if row != rows[index] for cell in row}

    def could_be_data(index: int) -> bool:
        """A row holds nodes if it starts with a number, or if its names come up again below."""
        return is_number(rows[index][0]) or not below(index).isdisjoint(
            filter(None, rows[index][:2])
        )

    leading = range(min(len(rows), _MOST_TITLES))
    for index in leading:
        if is_header(rows[index], below(index)):
            return index, True
        if is_number(rows[index][0]) or (could_be_data(index) and len(rows[index]) == width):
            break

    def is_title(index: int) -> bool:
        misfits = len(rows[index]) != width or sum(map(bool, rows[index])) < 2
        return misfits and not could_be_data(index) and index + 1 < len(rows)

    titles = len(list(takewhile(is_title, leading)))
    first, *rest = rows[titles:]
    columns = zip(*(row for row in rest if len(row) == len(first)), strict=True)
    has_numbers = any(all(map(_is_value, column)) for column in columns)
    are_names = not any(_is_value(cell) or cell.lower() in _NEVER_A_COLUMN for cell in first)
    return titles, has_numbers and are_names and not could_be_data(titles)
