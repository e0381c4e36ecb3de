"""Matrix Market files."""

import io
import re
from dataclasses import replace
from pathlib import Path

from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_bytes
from passband.data.formats.arrays import from_stored_matrix
from passband.data.numbering import Bipartite
from passband.graph.edges import EdgeList, WeightError, check_size, check_weights


def read_matrix_market(
    path: Path, encoding: str | None, weighted: bool, bipartite: Bipartite
) -> EdgeList:
    from scipy.io import mminfo, mmread  # A slow import that other formats do not need.

    data = read_bytes(path, encoding).removeprefix(b"\xef\xbb\xbf").rstrip()
    lines = data.splitlines() if b"\r" in data else None
    data = (data if lines is None else b"\n".join(lines)) + b"\n"
    with parsing("Matrix Market"):
        rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(data))
        check_size(max(rows, columns), entries)
        if entries > 2 * len(data):
            raise PassbandError(f"the file declares {entries:,} entries, but is too short for them")
        # SciPy reads a number as far as it can and drops the rest: "2,5" or an integer "2.5" is 2.
        _refuse_stray_characters(data)
        as_real = re.sub(rb"(?i)\A(.*)integer", rb"\1real", data) if field == "integer" else data
        matrix = mmread(io.BytesIO(as_real), spmatrix=False)
        edges = from_stored_matrix(matrix, bipartite, first_id=1)
    weights = None if field == "pattern" else edges.weights
    edges = replace(edges, weights=weights, is_directed=False if symmetry == "symmetric" else None)
    if not weighted:
        return edges
    try:
        check_weights(edges)
    except WeightError as error:
        filled = (n for n, line in enumerate(data.splitlines(), 1) if line.strip()[:1] not in b"%")
        listed = list(filled)[1:]
        is_listed = layout == "coordinate" and error.record < len(listed)
        raise PassbandError(
            f"row {listed[error.record]}: {error}" if is_listed else error
        ) from None
    return edges


def _refuse_stray_characters(data: bytes) -> None:
    start = re.search(rb"(?m)^[ \t]*\d", data)
    body = data[start.start() :] if start else b""
    if stray := body.translate(None, b"0123456789+-.eEnNaAiIfF \t\n")[:1]:
        row = data.count(b"\n", 0, len(data) - len(body) + body.index(stray)) + 1
        raise PassbandError(f"row {row}: {stray.decode('latin-1')!r} is no part of a number")
