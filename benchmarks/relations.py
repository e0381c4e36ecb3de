"""What direction and edge types are worth to "auto"."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

import passband as pb
from benchmarks.auto import shown
from benchmarks.common import header, row
from benchmarks.labelled import score, train

DIRECTED = {"chameleon": 10, "chameleon_filtered": 10}
RELATIONS = {"author": "pa.txt", "subject": "ps.txt"}


def directed(name, data):
    arrays = np.load(data / "Directed" / f"{name}_directed.npz")
    graph = pb.Graph.from_edges(arrays["edges"].T, num_nodes=len(arrays["node_labels"]))
    masks = (arrays[f"{part}_masks"].T for part in ("train", "val", "test"))
    parts = dict(zip(("train", "validation", "test"), masks, strict=True))
    return pb.Task(graph, arrays["node_features"], arrays["node_labels"], name=name, **parts)


def acm(data, kinds):
    """With the set's own split of 20 labels a class."""
    folder = data / "ACM"
    words = sp.load_npz(folder / "p_feat.npz").toarray()
    papers = pd.DataFrame({"id": range(len(words)), "words": list(words), "split": None})
    papers["label"] = np.load(folder / "labels.npy")
    for part in ("train", "val", "test"):
        papers.loc[np.load(folder / f"{part}_20.npy"), "split"] = part
    edges = {("paper", kind, kind): folder / RELATIONS[kind] for kind in kinds}
    return pb.read_task(edges, {"paper": papers})


def run(data, names=DIRECTED, seeds=5):
    header("Data", "auto", "With `--directed none`", "Splits on which direction is advised")
    for name, splits in names.items():
        task = directed(name, data)
        advised = [pb.advise(task, seed=seed).direction_helps for seed in range(splits)]
        own = [score(train(task, "auto", seed, data)) for seed in range(splits)]
        # Where direction is not advised, the two searches are the same.
        other = [
            score(train(task, "auto", seed, data, directed=False)) if advised[seed] else own[seed]
            for seed in range(splits)
        ]
        row(name, shown(own), shown(other), f"{sum(advised)} of {splits}")
    header("ACM's relations", "gcn", "auto")
    for kinds in (["author"], ["subject"], list(RELATIONS)) if seeds else ():
        task = acm(data, kinds)
        each = ([score(train(task, m, s, data)) for s in range(seeds)] for m in ("gcn", "auto"))
        row(" and ".join(kinds), *map(shown, each))
