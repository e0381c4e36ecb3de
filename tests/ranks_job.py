"""What two ranks do together, and one process alone. Each rank writes what it found."""

import json
import os
import sys
from pathlib import Path

import tasks

import passband as pb
from passband.training import entry, trainer

STILL = {"seeds": 1, "epochs": 3, "dropout": 0.0, "hidden": 8}


def results(**how):
    graph, estimate = pb.communities(4), {"method": "estimate", "bands": 9, "vectors": 768, **how}
    # The last batch of each is too small to part, and the classes' weights differ between shares.
    nodes = {"precompute": True, "batch_size": 23, "metric": "balanced_accuracy"}
    runs = [
        pb.train(tasks.molecules(), "chebnet", batch_size=11, **STILL, **how),
        pb.train(tasks.communities(), "cayleynet:order=1", **nodes, **STILL, **how),
    ]
    return [
        pb.profile(graph, ["gcn", "gat"], **estimate).response.tolist(),
        pb.full_profile(graph, "gcn", **estimate).matrix.tolist(),
        *(run.fits[run.best][0].history for run in runs),
        *(run.predict().iloc[:, -1].tolist() for run in runs),
    ]


def resumable(folder):
    options = {"seeds": 2, "epochs": 4, "hidden": 8, "filter_dropout": 0.2, "batch_size": 12}
    run = pb.train(tasks.molecules(), ["gin", "gat"], out=folder, distributed=True, **options)
    return [run.test_loss, run.predict(model="gin").iloc[:, -1].tolist()]


def die_midway():
    entry.CHECKPOINT_SECONDS, step = 0, trainer.Trainer.step

    def last_step(self):
        if (os.environ["RANK"], self._config.model.title, self.done) == ("1", "gat", 2):
            os._exit(9)
        step(self)

    trainer.Trainer.step = last_step


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), os.environ["RANK"]
    if sys.argv[2] == "first":
        found = [results(distributed=True), resumable(folder / "whole")]
        (folder / f"first-{rank}.json").write_text(json.dumps(found))
        die_midway()
    (folder / f"resumed-{rank}.json").write_text(json.dumps(resumable(folder / "broken")))
