"""JSON as a table: a list of objects, an object in each line, or any ``orient`` of pandas."""

import json
from typing import Any

from passband.base.errors import PassbandError


def json_records(text: str) -> list[Any]:
    """An object for each row. pandas' index is the field without a name."""
    first, end = json.JSONDecoder().raw_decode(text or "[]")
    if isinstance(first, list):
        rows = json.loads(text or "[]")
        return [_by_place(row) if isinstance(row, list) else row for row in rows]
    if end < len(text) or not any(isinstance(value, dict | list) for value in first.values()):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    if first.keys() == {"schema", "data"}:
        return first["data"]
    if first.keys() - {"index"} == {"columns", "data"}:
        names, rows = list(map(str, first["columns"])), first["data"]
        records = [dict(zip(names, row, strict=True)) for row in rows]
        indexed = zip(first.get("index", range(len(rows))), records, strict=True)
        return [{"": row} | record for row, record in indexed]
    if not all(map(_is_flat, first.values())):
        raise PassbandError("expected lists of nodes and links, or a list of records")
    inner = dict.fromkeys(key for cells in first.values() for key in cells)
    # Rows are numbered and columns are named, whichever of them is on the outside.
    if all(map(str.isdecimal, first)) and not any(map(str.isdecimal, inner)):
        return [{"": row} | cells for row, cells in first.items()]
    return [{"": row} | {name: cells.get(row) for name, cells in first.items()} for row in inner]


def _by_place(row: list[Any]) -> dict[str, Any]:
    return {str(column): cell for column, cell in enumerate(row)}


def _is_flat(cells: Any) -> bool:
    return isinstance(cells, dict) and not any(isinstance(cell, dict) for cell in cells.values())
