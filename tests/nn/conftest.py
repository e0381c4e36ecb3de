import os

import numpy as np
import pytest
import torch

import passband as pb
from passband.nn.inputs import payoff
from passband.nn.ops import card, launch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["kernels", "torch"])
def backend(request, monkeypatch):
    """Runs a test on the kernels, and on the path that other devices take."""
    pb.nn.clear_cache()
    if request.param == "torch":
        monkeypatch.setattr(launch, "has_kernels", lambda tensor: False)
        monkeypatch.setattr(launch, "launch", None)
    yield request.param
    pb.nn.clear_cache()


@pytest.fixture(autouse=True)
def small_graphs_take_the_kernels(monkeypatch):
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cpu", 0)


@pytest.fixture
def on_card(monkeypatch):
    """New tensors are on the card, where even the smallest graph takes the kernels."""
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA card")
    pytest.importorskip("triton")
    monkeypatch.setenv("PASSBAND_TRITON", "1")
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cuda", 0)
    with torch.device("cuda"):
        yield
    pb.nn.clear_cache()


@pytest.fixture
def interpreted(monkeypatch):
    """CPU tensors take the card's kernels, which Triton's interpreter runs."""
    pytest.importorskip("triton", "3.6")
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.skip("Triton compiles for a card here")
    pb.nn.clear_cache()
    monkeypatch.setattr(launch, "has_kernels", lambda tensor: False)
    monkeypatch.setattr(card, "has_kernels", lambda tensor: True)
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cuda", 0)
    # The interpreter computes with NumPy, even in the places that a mask leaves out.
    with np.errstate(all="ignore"):
        yield
    pb.nn.clear_cache()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs a test on the CPU's kernels and on the card's."""
    if request.param == "cuda":
        request.getfixturevalue("on_card")
    return request.param
