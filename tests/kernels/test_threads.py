import pytest

from passband.kernels.threads import parallel_map


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def test_results_keep_their_order_and_calls_may_nest():
    sums = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(200))
    assert sums == [n * (n - 1) // 2 for n in range(200)]


def test_an_error_reaches_the_caller_and_the_pool_lives_on():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 70), range(100))
    assert parallel_map(abs, [-1, -2]) == [1, 2]
