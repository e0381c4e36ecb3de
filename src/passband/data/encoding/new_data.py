"""A new task's columns or arrays as the features that a model was trained on."""

from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from passband.base.errors import PassbandError
from passband.data.encoding.stored import Encoding, feature_names, plain_numbers
from passband.data.encoding.tables import RawColumns, encode
from passband.data.features import compact
from passband.data.task import Task


def reencoded(new: Task, encoding: Encoding | None, names: list[str] | None, width: int) -> Any:
    """None if the task's own features are what the model takes, as far as they fit at all.

    Args:
        encoding, names, width: The model's. Without an encoding, it took numbers as they were.
    """
    tables, graph = new.raw_columns, new.graph
    if encoding is None:
        names = names or _numeric_columns(new)
        if len(names) != width:
            raise PassbandError(f"the model needs {width} features, and the data has {len(names)}")
        return compact(encode(plain_numbers(names), tables, None, graph.num_nodes))
    if tables or new.features is None:
        return encode(encoding, tables, graph.kinds, graph.num_nodes)

    x, encoded = new.features, feature_names(encoding)
    raw = [code["name"] for block in encoding["kinds"] for code in block["columns"]]
    given = new.feature_names
    if encoded == raw or set(given or ()) >= set(encoded):
        return None
    if not given and x.shape[1] == width != len(raw):
        return None
    if not given and (x.shape[1] != len(raw) or len(raw) == width):
        raise PassbandError(
            f"the model was trained on a table's columns, such as {raw[0]!r}; give the new "
            "features as a table or a DataFrame too"
        )
    columns = (x.toarray() if sp.issparse(x) else x).T
    cells = {n: pa.chunked_array([c]) for n, c in zip(given or raw, columns, strict=True)}
    table = RawColumns(None, cells, "", np.arange(graph.num_nodes))
    return encode(encoding, [table], graph.kinds, graph.num_nodes)


def _numeric_columns(new: Task) -> list[str]:
    codes = (
        [code for block in new.encoding["kinds"] for code in block["columns"]]
        if new.encoding
        else []
    )
    return [code["name"] for code in codes if code["holds"] == "numbers"]
