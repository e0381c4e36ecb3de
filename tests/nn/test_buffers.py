import gc
import io
import weakref

import numpy as np
import pytest
import torch

from passband.nn import compat
from passband.nn.ops import buffers

LIKE = torch.empty(0)
ROWS = buffers.SMALLEST_BYTES // 16


@pytest.fixture(autouse=True)
def empty_pool():
    buffers.release()
    yield
    buffers.release()


def pooled(rows=ROWS):
    return buffers.empty((rows, 4), LIKE).copy_(torch.arange(4.0))


def saved_bytes(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    return len(file.getvalue())


@pytest.mark.parametrize(
    "keep", [lambda t: t[:5], lambda t: t[:5].numpy(), buffers.array, torch.Tensor.untyped_storage]
)
def test_memory_is_recycled_only_after_its_last_user_has_gone(keep):
    tensor = pooled()
    address, kept = tensor.data_ptr(), keep(tensor)
    del tensor
    assert not buffers._idle
    del kept
    assert [block.data_ptr() for block in buffers._idle] == [address]
    assert pooled().data_ptr() == address


def test_the_collector_does_not_recycle_memory_in_use():
    cycle = [pooled()]
    cycle += [cycle, cycle[0].untyped_storage()]
    view = cycle[0].detach()
    del cycle
    gc.collect()
    assert pooled().data_ptr() != view.data_ptr()


@pytest.mark.parametrize(
    "move",
    [
        lambda t: t.resize_(2 * ROWS, 4),
        lambda t: torch.add(torch.zeros(2 * ROWS, 4), torch.arange(4.0), out=t.resize_(0)),
        lambda t: t.share_memory_(),
    ],
)
def test_a_tensor_can_move_to_other_memory(move):
    tensor = pooled()
    address = tensor.data_ptr()
    buffers.array(tensor)
    move(tensor)
    assert pooled().fill_(9).data_ptr() == address
    assert (tensor[:ROWS] == torch.arange(4.0)).all()


def test_a_saved_tensor_holds_nothing_of_the_last_user_of_its_memory():
    address = pooled(ROWS + 5000).data_ptr()
    tensor = pooled()
    assert tensor.data_ptr() == address
    assert saved_bytes(tensor) == saved_bytes(tensor.clone())
    assert compat.is_unmodified(buffers.empty((ROWS, 4), LIKE))


def test_the_output_of_a_function_can_be_changed_in_place():
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: torch.mul(x, 2, out=buffers.empty(x.shape, x)))
        backward = staticmethod(lambda _, gradient: 2 * gradient)

    x = torch.randn(ROWS, 4, requires_grad=True)
    Double.apply(x).relu_().sum().backward()
    assert torch.equal(x.grad, 2.0 * (x > 0))


def test_many_blocks_are_kept_up_to_a_limit_in_bytes(monkeypatch):
    monkeypatch.setattr(buffers, "_MOST_IDLE_BYTES", 22 * buffers.SMALLEST_BYTES)
    tensors = [buffers.empty((ROWS, 4), LIKE) for _ in range(30)]
    del tensors
    assert len(buffers._idle) == 20


def test_growing_batches_leave_one_block():
    for tenths in range(10, 20):
        buffers.empty((ROWS * tenths // 10, 4), LIKE)
    assert len(buffers._idle) == 1


def test_ordinary_memory_serves_where_the_flag_for_resizing_is_not_found(monkeypatch):
    monkeypatch.setattr(compat, "_resizable_flag", lambda: None)
    assert pooled().resize_(2 * ROWS, 4)[0].tolist() == [0, 1, 2, 3]
    assert not buffers._idle


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32, torch.int64])
@pytest.mark.parametrize("part", [..., slice(2, 4), slice(0), (slice(None), 1), (1, 1)])
def test_an_array_has_the_tensors_values_and_leaves_it_resizable(dtype, part):
    whole = torch.arange(15, dtype=dtype).reshape(5, 3)
    found = buffers.array(whole[part])
    assert found.flags.c_contiguous
    assert found.flags.writeable
    assert found.flags.aligned
    np.testing.assert_array_equal(found, whole[part].clone().numpy(), strict=True)
    assert whole.untyped_storage().resizable()


def test_an_array_shares_the_memory_and_does_not_hold_the_autograd_graph():
    tensor = 2 * torch.ones(3, requires_grad=True)
    found, watched = buffers.array(tensor), weakref.ref(tensor)
    found[1] = 7
    assert tensor.tolist() == [2, 7, 2]
    del tensor
    assert watched() is None
    assert found.tolist() == [2, 7, 2]


def test_an_array_resolves_a_lazy_negation():
    assert buffers.array(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]
