"""The fit of a repair's coefficients, and the errors of the gains that it gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

from passband.data.metrics import METRICS
from passband.repairing.stacking import stack


def problem(are_classes, seed, items=80):
    random = np.random.default_rng(seed)
    outputs, signals = random.normal(size=(items, 3)), random.normal(size=(items, 3, 4))
    truth = outputs + signals @ [1.0, -0.5, 0, 0]
    noisy = truth + random.gumbel(size=truth.shape)
    return outputs, signals, noisy.argmax(1) if are_classes else noisy, np.array([0.1, 1, 1, 10])


def solved(outputs, signals, y, penalties):
    def loss(weights):
        found = outputs + signals @ weights
        fit = (
            np.square(found - y).sum() / 2
            if y.ndim == 2
            else -log_softmax(found, 1)[np.arange(len(y)), y].sum()
        )
        return fit + penalties @ weights**2 / 2

    return minimize(loss, np.zeros(4)).x


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("are_classes", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_against_refitting_without_each_item(are_classes, tolerance, seed):
    outputs, signals, y, penalties = given = problem(are_classes, seed)
    found = stack(*given)
    assert_allclose(found.weights, solved(*given), atol=tolerance / 3)
    for item in range(0, 80, 8):
        rest = (np.delete(each, item, 0) for each in (outputs, signals, y))
        wanted = outputs[item] + signals[item] @ solved(*rest, penalties)
        assert_allclose(found.held_out[item], wanted, atol=tolerance)


def test_outputs_that_are_sure_and_wrong_are_turned_down():
    outputs, signals, y, _ = problem(True, 0)
    signals[..., 3] = noise = np.random.default_rng(5).normal(size=outputs.shape)
    found = stack(40 * noise, signals, y, np.full(4, 1e-3))
    assert found.weights[3] == pytest.approx(-40, abs=0.5)


@pytest.mark.parametrize("metric", METRICS.values(), ids=list(METRICS))
def test_the_error_of_a_gain_is_that_of_the_bootstrap(metric):
    random = np.random.default_rng(0)
    y = (random.random(600) < 0.25).astype(int)
    truth = np.eye(2)[y]
    before = truth + random.normal(size=truth.shape)
    after = 0.5 * before + 0.5 * truth + 0.4 * random.normal(size=truth.shape)
    y = truth if metric.problem == "regression" else y
    samples = random.integers(600, size=(400, 600))
    gains = [metric.score(after[s], y[s]) - metric.score(before[s], y[s]) for s in samples]
    gain, stderr = metric.gain(after, before, y)
    assert gain == pytest.approx(metric.score(after, y) - metric.score(before, y))
    assert stderr == pytest.approx(np.std(gains), rel=0.12)
