"""Named data sets, through PyTorch Geometric's own classes."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError, naming_the_extra, unknown_name
from passband.graph.graph import Graph

_HETEROPHILOUS = ("Minesweeper", "Tolokers", "Roman-empire", "Amazon-ratings", "Questions")
# PyG's class, its folder under the data folder, and its data sets.
_FAMILIES = (
    ("Planetoid", "Planetoid", ("Cora", "CiteSeer", "PubMed")),
    ("Actor", "Actor", ("Actor",)),
    ("WebKB", "WebKB", ("Texas", "Cornell", "Wisconsin")),
    ("WikipediaNetwork", "WikipediaNetwork", ("Chameleon", "Squirrel")),
    ("HeterophilousGraphDataset", "Heterophilous", _HETEROPHILOUS),
    ("TUDataset", "TUDataset", ("ENZYMES", "PROTEINS", "MUTAG")),
)
DATASETS = {
    name.lower(): (kind, folder, name) for kind, folder, names in _FAMILIES for name in names
}


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None) -> Graph:
    """A named data set with its features and labels; a collection if it has many graphs.

    PyG downloads it on first use into ``data_dir``, by default ``~/.cache/passband``.
    """
    return Graph(pyg_dataset(name, data_dir))


def data_home(data_dir: str | os.PathLike[str] | None) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "passband"
    return Path(cache if data_dir is None else data_dir).expanduser()


def pyg_dataset(name: str, data_dir: str | os.PathLike[str] | None) -> Any:
    """PyG's data set, or its only ``Data``."""
    if name.lower() not in DATASETS:
        raise unknown_name("data set", name, DATASETS)
    kind, folder, title = DATASETS[name.lower()]
    with naming_the_extra(f"the data set {title}", PassbandError):
        import torch_geometric.datasets

    home = data_home(data_dir)
    # The folder may also be one that the user has given to PyG as its root.
    own_folders = (title, title.lower().replace("-", "_")) if kind != "Actor" else ("raw",)
    is_root = not (home / folder).is_dir() and any((home / own).is_dir() for own in own_folders)
    root = home if is_root else home / folder
    arguments = [] if kind == "Actor" else [title]
    try:
        # Whatever PyG prints must stay out of the command's JSON.
        with redirect_stdout(sys.stderr):
            dataset = getattr(torch_geometric.datasets, kind)(str(root), *arguments)
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PassbandError(f"cannot download or load {title} in {root}: {cause}") from error
    return dataset[0] if len(dataset) == 1 else dataset
