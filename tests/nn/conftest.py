import pytest
import torch

import passband as pb
from passband.nn.ops import launch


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
