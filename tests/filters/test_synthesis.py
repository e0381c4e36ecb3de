import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import passband as pb

X = np.linspace(0, 2, 4001)


def distance(designed, values):
    return np.linalg.norm(designed.curves(X)[0] - values) / np.linalg.norm(values)


@given(st.lists(st.integers(-9, 9), max_size=7))
def test_a_chebyshev_series_gets_its_own_order(lower):
    wanted = np.polynomial.Chebyshev([*lower, 9], domain=[0, 2])
    designed = pb.design_filter(wanted, tolerance=1e-6)
    assert designed.basis == pb.ChebyshevInterpolation(len(lower))
    assert_allclose(designed.curves(X)[0], wanted(X), atol=1e-5)


@pytest.mark.parametrize(
    "curve",
    [lambda x: np.exp(-10 * (x - 1) ** 2), lambda x: 1e200 * np.abs(np.sin(np.pi * x)), np.sqrt],
)
def test_the_error_is_the_true_one_and_within_the_aim(curve):
    designed = pb.design_filter(curve)
    found = np.linalg.norm((designed.curves(X)[0] - curve(X)) / curve(X).max())
    assert designed.error == pytest.approx(found / np.linalg.norm(curve(X) / curve(X).max()), 0.1)
    assert designed.error <= 0.02


def test_a_narrow_low_pass_gets_a_zoom():
    designed = pb.design_filter("heat:time=60")
    assert isinstance(designed.basis, pb.Cayley)
    assert designed.basis.h > 10
    assert distance(designed, np.exp(-60 * X)) < 0.025
    same_size = pb.design_filter("heat:time=60", pb.Bernstein(len(designed.coefficients)))
    assert same_size.error > 5 * designed.error


def test_points_are_passed_through():
    even = pb.design_filter([1, 0, 0.5], tolerance=0.005)
    assert_allclose(even.curves([0, 1, 2])[0], [1, 0, 0.5], atol=0.02)
    placed = pb.design_filter(([0.5, 1.5], [2, 0]), tolerance=0.005)
    assert_allclose(placed.curves([0, 0.25, 1, 2])[0], [2, 2, 1, 0], atol=0.03)


def test_a_step_gets_the_closest_filter_unless_a_tolerance_is_set():
    assert 0.02 < pb.design_filter(lambda x: x > 1).error < 0.11
    with pytest.raises(pb.PassbandError, match="nothing within"):
        pb.design_filter(lambda x: x > 1, tolerance=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0],), "zero everywhere"),
        (([1],), "two values"),
        (([1, np.nan],), "NaN"),
        ((([1, 0], [1, 2]),), "must rise"),
        (("bernstein",), "single curve"),
        (([1, 0], "gcn"), "depends on the graph"),
        (([1, 0], "chebnet"), "depends on the graph"),
    ],
)
def test_bad_curves(arguments, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.design_filter(*arguments)
