"""The labelled node data sets that the advisor and the search are measured on."""

import passband as pb

# How many of each set's own splits are used. The methods were settled on the first half.
SETTLED = {"texas": 10, "cora": 5, "chameleon_filtered": 10, "chameleon": 4, "actor": 4}
SETTLED["minesweeper"] = 2
HELD_OUT = {"cornell": 10, "wisconsin": 10, "citeseer": 5, "squirrel_filtered": 4, "squirrel": 2}
HELD_OUT["tolokers"] = 2


def load(name, data):
    """Undirected, as the published models and the peers take it."""
    if name.startswith("squirrel") or name.endswith("filtered"):
        return pb.read_task(data / "Heterophilous" / "npz" / f"{name}.npz")
    task = pb.read_task(name, data_dir=data)
    task.graph = pb.Graph(task.graph.edge_list())
    return task


def train(task, model, seed, data, **settings):
    """Runs are kept beside the data, so that a benchmark of hours can be stopped and go on."""
    return pb.train(task, model, seeds=[seed], under=data / "runs", progress=False, **settings)


def score(run):
    return 100 * next(iter(run.test_score.values()))
