"""Every labelled node data set as a PyG ``Data``, with its first split or else a seeded one."""

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from passband.data.datasets import pyg_dataset

PARTS = "train", "val", "test"
_SHCHUR = {"photo": "amazon-photo", "computers": "amazon-computers", "cs": "coauthor-cs"}


def load(name, folder):
    """Directed where its source is. Without features, x numbers the nodes."""
    if name in _SHCHUR:
        return _shchur(np.load(folder / "Shchur" / f"{_SHCHUR[name]}.npz"))
    if name in _READERS:
        return _READERS[name](folder)
    if name in ("chameleon", "squirrel"):
        return _arrays(np.load(folder / "Directed" / f"{name}_directed.npz"), is_directed=True)
    if name.endswith("_filtered"):
        return _arrays(np.load(folder / "Heterophilous" / "npz" / f"{name}.npz"))
    own = pyg_dataset(name, folder)
    masks = [own[f"{part}_mask"].reshape(own.num_nodes, -1)[:, 0] for part in PARTS]
    return _data(own.x, own.edge_index, own.y, masks, is_directed=True)


def _data(x, edge_index, y, masks=None, is_directed=False):
    y, edge_index = torch.as_tensor(y).long(), torch.as_tensor(edge_index).long()
    if masks is None:
        place = np.random.default_rng(0).permutation(len(y)) / len(y)
        masks = place < 0.5, (place >= 0.5) & (place < 0.75), place >= 0.75
    each = zip(PARTS, masks, strict=True)
    return Data(
        torch.arange(len(y)) if x is None else torch.as_tensor(x).float(),
        edge_index.contiguous() if is_directed else to_undirected(edge_index, num_nodes=len(y)),
        y=y,
        **{f"{part}_mask": torch.as_tensor(mask) & (y >= 0) for part, mask in each},
    )


def _arrays(found, is_directed=False):
    masks = [found[f"{part}_masks"][0] for part in PARTS] if "val_masks" in found else None
    return _data(found["node_features"], found["edges"].T, found["node_labels"], masks, is_directed)


def _shchur(found):
    x, adjacency = (
        sp.csr_array(
            tuple(found[f"{name}_{array}"] for array in ("data", "indices", "indptr")),
            found[f"{name}_shape"],
        )
        for name in ("attr", "adj")
    )
    masks = [np.isin(np.arange(x.shape[0]), found[f"{part}_idx"]) for part in PARTS]
    return _data(x.toarray(), np.array(adjacency.nonzero()), found["labels"], masks)


def _amherst(folder):
    found = scipy.io.loadmat(folder / "Facebook100" / "Amherst41.mat")
    codes = pd.DataFrame(found["local_info"].astype(int))
    x = pd.get_dummies(codes.drop(columns=1).astype(str)).to_numpy(np.float32)
    return _data(x, np.array(found["A"].nonzero()), codes[1].to_numpy() - 1)


def _airports(folder):
    labels = pd.read_csv(folder / "Airports" / "labels-usa-airports.txt", sep=" ", index_col=0)
    ends = np.loadtxt(folder / "Airports" / "usa-airports.edgelist", int).T
    return _data(None, np.array([*map(labels.index.get_indexer, ends)]), np.array(labels["label"]))


def _lastfm(folder):
    edges, labels = (
        np.array(pd.read_csv(folder / "LastFM-Asia" / f"lastfm_asia_{name}.csv"))
        for name in ("edges", "target")
    )
    return _data(None, edges.T, labels[:, 1])


def _pubmed(folder):
    found = np.load(folder / "PubMed-graph" / "pubmed_graph.npz")
    return _data(None, found["edge_index"], found["y"], [found[f"{p}_mask"] for p in PARTS])


def _telegram(folder):
    ends = np.array(sp.load_npz(folder / "Directed" / "telegram_adj.npz").nonzero())
    return _data(None, ends, np.load(folder / "Directed" / "telegram_labels.npy"), is_directed=True)


_READERS = {
    "amherst": _amherst,
    "airports": _airports,
    "lastfm": _lastfm,
    "pubmed": _pubmed,
    "telegram": _telegram,
    "reddit": lambda folder: _arrays(np.load(folder / "Reddit-fraud" / "reddit.npz")),
}
