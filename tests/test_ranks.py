import json
import subprocess
import sys

import pytest
import ranks_job
from numpy.testing import assert_allclose

import passband as pb


def torchrun(*arguments):
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    local = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    command = [sys.executable, *launch, *local, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280)


def test_two_ranks_match_one_process_and_resume_after_a_death(tmp_path):
    def found(name):
        first, second = ((tmp_path / f"{name}-{rank}.json").read_text() for rank in range(2))
        assert first == second
        return json.loads(first)

    job = torchrun(ranks_job.__file__, tmp_path, "first")
    assert job.returncode != 0
    assert (tmp_path / "first-0.json").exists(), job.stderr
    shared, whole = found("first")
    for own, other in zip(ranks_job.results(), shared, strict=True):
        assert_allclose(other, own, rtol=1e-3, atol=1e-5)
    assert len(list(tmp_path.glob("broken/models/gat/seed-0/checkpoint.safetensors"))) == 1

    job = torchrun(ranks_job.__file__, tmp_path, "again")
    assert job.returncode == 0, job.stderr
    assert found("resumed") == whole
    assert pb.load_run(tmp_path / "broken").test_loss == whole[0]


def test_the_command_prints_once():
    job = torchrun("-m", "passband", "profile", "ring", "-s", "gcn", "--method=estimate", "--json")
    assert json.loads(job.stdout) == pb.profile(pb.ring(), "gcn", "estimate").to_dict()


def test_without_a_job():
    with pytest.raises(pb.PassbandError, match="torchrun"):
        pb.profile(pb.karate(), distributed=True)
