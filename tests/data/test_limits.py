"""Small files that declare, or unpack to, more than fits."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp
from pyarrow import parquet

import passband as pb
from passband.base import memory


def saved(save, *arguments, **named):
    file = io.BytesIO()
    save(file, *arguments, **named)
    return file.getvalue()


def npy_header():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    return saved(np.lib.format.write_array_header_1_0, header) + bytes(64)


def mat_header():
    whole = saved(scipy.io.savemat, {"A": np.eye(7)})
    return whole.replace(struct.pack("<ii", 7, 7), struct.pack("<ii", 10**6, 10**6))


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", b"1,2\n" * 2**20)


ZEROS = np.zeros(2**20, np.int64)
FILES = {
    "a.mtx": lambda: b"%%MatrixMarket matrix array real general\n1000000 1000000\n1\n",
    "b.mtx": lambda: (
        b"%%MatrixMarket matrix coordinate pattern general\n999999999 999999999 1\n1 2"
    ),
    "a.npz": lambda: saved(sp.save_npz, sp.coo_array(([1], ([0], [1])), (10**9, 10**9))),
    "b.npz": lambda: saved(np.savez, edge_index=[[0], [10**9]]),
    "c.npz": lambda: saved(np.savez_compressed, edge_index=[ZEROS, ZEROS]),
    "a.mat": mat_header,
    "a.csv.gz": lambda: gzip.compress(b"1,2\n" * 2**20),
    "a.zip": lambda: saved(zipped),
    "a.xlsx": lambda: saved(zipped),
    "a.net": lambda: b"*Vertices 999999999",
    "a.csv": lambda: b"1,2\n" * 2**20,
    "a.parquet": lambda: saved(
        lambda f: parquet.write_table(pa.table({"u": ZEROS, "v": ZEROS}), f)
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_refused_before_it_is_read(name, write, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**23)
    with pytest.raises(pb.TooLargeError, match=name):
        pb.read_graph(write(FILES[name](), name))


def test_an_array_that_is_shorter_than_it_declares(write):
    with pytest.raises(pb.PassbandError, match="cannot read"):
        pb.read_graph(write(npy_header(), "a.npy"))
