"""The ± of a score, against the truth over many samples."""

import numpy as np
import pytest
import tasks
from scipy import stats
from sklearn.metrics import average_precision_score

import passband as pb
from passband.data.metrics import METRICS, mean_and_interval
from passband.data.splits import Split
from passband.data.splits import test_overlap as overlap_of


def sample(metric, count, random, signal):
    if metric == "r2":
        y = random.normal(size=(count, 1))
        return y + random.normal(size=y.shape) / signal, y
    y = (np.arange(count) % 4 == 0).astype(int)
    return np.c_[0 * y, signal * (y - 0.5) + random.normal(size=count)], y


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "signal"), [(40, 1.5), (40, 3.5), (400, 1.5)])
def test_one_samples_interval_holds_the_truth(metric, count, signal):
    random, measure = np.random.default_rng(0), METRICS[metric]
    truths = {"roc_auc": stats.norm.cdf(signal / 2**0.5), "r2": 1 - signal**-2}
    # The precision at each quantile of the second class, which is a quarter of the items.
    recall = np.linspace(0, 1, 2001)[1:-1]
    false_share = stats.norm.sf(stats.norm.isf(recall) + signal)
    truths["average_precision"] = np.mean(recall / (recall + 3 * false_share))
    truth = truths.get(metric, stats.norm.cdf(signal / 2))
    samples = [sample(metric, count, random, signal) for _ in range(400)]
    scores, variances = np.array([(measure.score(*s), measure.variance(*s)) for s in samples]).T
    assert (np.abs(scores - truth) <= 1.96 * variances**0.5).mean() > 0.9
    if count > 100:
        assert variances.mean() ** 0.5 == pytest.approx(scores.std(), rel=0.15)


@pytest.mark.parametrize("is_shared", [True, False])
def test_seeds_that_share_test_items_share_their_luck(is_shared):
    random, hits = np.random.default_rng(0), []
    for _ in range(400):
        is_right = random.random(500) < 0.7
        tests = [np.arange(100) if is_shared else random.permutation(500)[:100] for _ in range(10)]
        scores = [is_right[test].mean() + 0.01 * random.normal() for test in tests]
        overlap = overlap_of([Split(test[:0], test[:0], test) for test in tests])
        mean, reach = mean_and_interval(scores, overlap * 0.7 * 0.3 / 100)
        hits.append(abs(mean - 0.7) <= reach)
    assert 0.92 < np.mean(hits) < 0.99


def test_a_given_split_adds_its_test_samples_error(tmp_path):
    thirds = {part: np.arange(i, 120, 3) for i, part in enumerate(("train", "validation", "test"))}
    pb.train(tasks.communities(**thirds), "mlp", epochs=30, hidden=8, out=tmp_path)
    run = pb.load_run(tmp_path)
    right = 40 * run.to_frame().test_score
    binomial = np.mean((right + 2) * (42 - right) / 44**3)
    wanted = np.hypot(run.seed_interval["mlp"], stats.norm.ppf(0.975) * binomial**0.5)
    assert run.test_interval["mlp"] == pytest.approx(wanted)


def test_average_precision_is_that_of_predictions_which_keep_a_rare_class_rare():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 1))
    task = pb.Task(pb.ring(2000), x, x[:, 0] + 0.5 * random.normal(size=2000) > 2)
    run = pb.train(task, "mlp", metric="average_precision", seeds=1, epochs=60)
    table = run.predict()
    tested = table.query("split == 'test'")
    wanted = average_precision_score(tested.label.astype(bool), tested["p(True)"])
    assert run.test_score["mlp"] == pytest.approx(wanted, abs=1e-6)
    assert table["p(True)"].mean() == pytest.approx(task.labels.mean(), rel=0.25)
