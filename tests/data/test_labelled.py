import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

import passband as pb

EDGES = "a,b\nb,c\nd,e\n"


@pytest.fixture
def read(write):
    return lambda nodes, **options: pb.read_task(write(EDGES), write(nodes, "nodes.csv"), **options)


@pytest.mark.parametrize(
    "nodes",
    [
        "Split,id,label,f\nTest,e,u,5\ntrain,a,u,1\nvalid,c,v,3\nTRAIN,b,v,2\n,d,,4\n",
        "id;f;label;train_mask;val_mask;test_mask\n"
        "a;1;u;1;0;0\nb;2;v;1.0;0;0\nc;3;v;False;True;False\nd;4;;;;\ne;5;u;0;0;1\n",
    ],
)
def test_splits_are_no_features(read, nodes):
    task = read(nodes)
    assert (task.feature_names, task.features[:, 0].tolist()) == (["f"], [1, 2, 3, 4, 5])
    assert task.labels.tolist() == ["u", "v", "v", None, "u"]
    assert_array_equal(task.masks[0], [[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]])


def test_a_graph_column_makes_a_collection(read):
    task = read("id,graph,f,label\na,z,1,u\nd,y,4,v\nb,z,2,u\nc,z,3,u\ne,y,5,v\n")
    assert (task.names.tolist(), task.labels.tolist()) == (["y", "z"], ["v", "u"])
    assert task.features[:, 0].tolist() == [4, 5, 1, 2, 3]
    assert task.graph.degrees.tolist() == [1, 1, 1, 2, 1]


def test_whole_numbers_as_values(read):
    task = read("id,label\na,-1\nb,3\nc,\nd,7\ne,2\n", regression=True)
    assert_array_equal(task.labels, [-1, 3, np.nan, 7, 2])


def test_isolated_nodes_must_be_declared(read):
    nodes = "id,label\na,u\nb,v\nc,u\nd,v\ne,u\nz,u\n"
    with pytest.raises(
        pb.PassbandError, match=r"nodes\.csv: row 7: node 'z' has a label, but is not"
    ):
        read(nodes)
    assert read(nodes, isolated=True).graph.num_nodes == 6


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,label,split\na,u,train\nb,v,tset\n", "row 3: 'split' is 'tset'"),
        ("id,label,train,test\na,u,1,0\nb,v,1,1\n", "node 'b' is in train and test"),
        ("id,label,graph\na,u,1\nb,u,1\nc,u,2\nd,v,3\ne,v,3\n", "'b' and 'c' share an edge"),
    ],
)
def test_bad_tables(read, nodes, message):
    with pytest.raises(pb.PassbandError, match=message):
        read(nodes)


def test_masks_in_an_npz_file(tmp_path):
    masks = np.array([[1, 1, 0, 0], [0, 1, 1, 0]], bool)
    arrays = {"edges": [[0, 1], [1, 2], [2, 3]], "node_labels": [0, 1, 0, 1]}
    np.savez(tmp_path / "g.npz", train_masks=masks, test_masks=~masks, **arrays)
    assert_array_equal(pb.read_task(tmp_path / "g.npz").masks[:, 0], masks)


def test_bandclass_is_planar_and_its_classes_lie_in_their_bands():
    task = pb.bandclass(200)
    assert task.masks.sum(axis=2).tolist() == [[120, 40, 40]]
    assert task.labels.mean() == 0.5
    assert task.graph.degrees.min() > 0
    assert 2.5 * 200 < task.graph.num_edges / 200 <= 3 * 200 - 6
    # A wave's smoothness grows with its frequency, so the narrow bands make two tight clusters.
    x, laplacian = task.features.reshape(200, 200), pb.laplacian(task.graph, "combinatorial")
    roughness = (x * (laplacian @ x.ravel()).reshape(x.shape)).sum(1) / (x**2).sum(1)
    narrow, others = np.sort(roughness[task.labels == 1]), roughness[task.labels == 0]
    gap = np.diff(narrow).argmax()
    assert narrow[gap + 1] > 1.5 * narrow[gap]
    assert others.min() < 0.5 * narrow[0]
    assert ((narrow[gap] < others) & (others < narrow[gap + 1])).mean() > 0.25


def test_the_authors_bandclass_file(tmp_path):
    task, file = pb.bandclass(10), tmp_path / "bandclass.mat"
    whole = task.graph.adjacency.toarray().reshape(10, 200, 10, 200)
    stored = {
        "A": np.einsum("gigj->gij", whole).astype(np.uint8),
        "F": task.features.reshape(10, 200),
    }
    savemat(file, stored | {"Y": task.labels[:, None].astype(float)})
    found = pb.read_bandclass(file)
    assert (found.graph.adjacency != task.graph.adjacency).nnz == 0
    for name in ("features", "labels", "masks"):
        assert_array_equal(getattr(found, name), getattr(task, name))
    savemat(file, stored)
    with pytest.raises(pb.PassbandError, match="no variable Y"):
        pb.read_bandclass(file)
