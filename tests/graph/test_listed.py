"""The edges as they were listed, which a Graph keeps beside its undirected form."""

import pickle
from dataclasses import FrozenInstanceError

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import ToSparseTensor

import passband as pb

# A repeat, a reversal and a loop, in no order.
ENDS = [[2, 0, 0, 1, 3], [0, 1, 1, 0, 3]]
records = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from([0, 0.5, 2])))


def ends_of(graph):
    return [graph.listed.sources.tolist(), graph.listed.targets.tolist()]


@given(st.lists(st.tuples(records, st.booleans()), min_size=1, max_size=3))
def test_every_record_survives_in_order(members):
    graphs, expected = [], []
    for index, (rows, is_weighted) in enumerate(members):
        sources, targets, weights = np.array(rows).reshape(-1, 3).T
        attributes = {"tag": [f"{index}:{row}" for row in range(len(rows))]}
        ends = np.array([sources, targets], np.uint8)
        graph = pb.Graph.from_edges(
            ends, weights if is_weighted else None, 5, attributes=attributes
        )
        for same in (
            graph,
            pb.Graph(graph),
            pb.Task(graph).graph,
            pickle.loads(pickle.dumps(graph)),
        ):
            assert ends_of(same) == ends.tolist()
            assert same.listed.sources.dtype == same.listed.targets.dtype == np.int32
            assert_array_equal(same.listed.weights, weights if is_weighted else None)
            assert same.listed.attributes["tag"].tolist() == attributes["tag"]
        graphs.append(graph)
        expected += zip(sources + 5 * index, targets + 5 * index, attributes["tag"], strict=True)
    whole = pb.Graph(graphs)
    assert list(zip(*ends_of(whole), whole.listed.attributes["tag"], strict=True)) == expected
    blocks = sp.block_diag([graph.adjacency for graph in graphs])
    assert_array_equal(whole.adjacency.toarray(), blocks.toarray())


def test_edge_list_still_has_each_undirected_edge_once():
    graph = pb.Graph.from_edges(ENDS, attributes={"time": range(5)})
    once = pb.Graph(graph).edge_list()
    assert (once.sources.tolist(), once.targets.tolist()) == ([0, 0], [1, 2])
    assert not once.attributes
    assert repr(graph.listed) == "<ListedEdges: 5 edges; attributes time>"


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_the_callers_arrays_are_copied(convert):
    ends, weights, amounts = np.array(ENDS, np.int32), np.arange(5.0), np.ones((5, 2))
    graph = pb.Graph.from_edges(convert(ends), convert(weights), attributes={"a": convert(amounts)})
    ends[:], weights[:], amounts[:] = 0, 9, 9
    assert ends_of(graph) == ENDS
    assert graph.listed.weights.tolist() == [0, 1, 2, 3, 4]
    assert_array_equal(graph.listed.attributes["a"], np.ones((5, 2)))


@pytest.mark.parametrize("form", [sp.coo_array, sp.csr_array, sp.csc_array])
def test_a_matrix_lists_edges_from_row_to_column(form):
    matrix = form([[0, 0], [3.0, 0]])
    graph = pb.Graph(matrix)
    matrix.data[:] = 9
    for index in matrix.coords if form is sp.coo_array else [matrix.indices]:
        index[:] = 1 - index
    assert (ends_of(graph), graph.listed.weights.tolist()) == ([[1], [0]], [3])


def test_listed_edges_cannot_be_changed():
    listed = pb.Graph.from_edges(ENDS, np.ones(5), attributes={"a": np.ones(5)}).listed
    for array in (listed.sources, listed.targets, listed.weights, listed.attributes["a"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(FrozenInstanceError):
        listed.weights = None
    with pytest.raises(TypeError):
        listed.attributes["b"] = np.ones(5)


def test_pyg_edge_level_tensors():
    per_edge = {"edge_attr": torch.rand(5, 2), "edge_type": torch.arange(5), "time": torch.rand(5)}
    data = Data(torch.ones(4, 1), torch.tensor(ENDS), train_mask=torch.ones(4), **per_edge)
    data.edge_weight = torch.ones(5)
    data.edge_label, data.edge_label_index = torch.ones(5), torch.zeros(2, 5)
    for form, copies in ((data, 1), ([data, data], 2), (Batch.from_data_list([data, data]), 2)):
        found = pb.Graph(form).listed.attributes
        assert set(found) == set(per_edge)
        for name, values in per_edge.items():
            assert_array_equal(found[name], torch.cat([values] * copies).numpy(), strict=True)


def test_as_many_edges_as_nodes():
    ring = torch.tensor([[0, 1, 2], [1, 2, 0]])
    data = Data(torch.ones(3, 1), ring, torch.ones(3), train_mask=torch.ones(3, dtype=bool))
    assert list(pb.Graph(data).listed.attributes) == ["edge_attr"]


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_adj_t_is_transposed(layout):
    ends = torch.tensor([[2, 0, 3], [0, 3, 1]])
    data = Data(edge_index=ends, edge_type=10 * ends[0] + ends[1], num_nodes=4)
    graph = pb.Graph(ToSparseTensor(layout=layout)(data))
    found = zip(*ends_of(graph), graph.listed.attributes["edge_type"], strict=True)
    assert sorted(found) == [(0, 3, 3), (2, 0, 20), (3, 1, 31)]


@pytest.mark.parametrize("weighted", [False, True])
def test_many_edges_in_order_of_their_targets(weighted):
    random = np.random.default_rng(0)
    ends = random.integers(150, size=(2, 9000))
    ends = ends[:, ends[1].argsort()]
    weights, directed = random.integers(1, 4, 9000), np.zeros((150, 150))
    np.add.at(directed, tuple(ends), weights)
    np.fill_diagonal(directed, 0)
    expected = np.maximum(directed, directed.T)
    graph = pb.Graph.from_edges(ends, weights if weighted else None)
    assert_array_equal(graph.adjacency.toarray(), expected if weighted else expected > 0)
    assert ends_of(graph) == ends.tolist()


def test_networkx_edge_data():
    source, vector, tags = nx.MultiDiGraph(), np.array([1.0, 2.0]), ["x"]
    source.add_edge("b", "a", weight=2, kind="pays", count=1, vector=vector, tags=tags, paid=True)
    source.add_edge("b", "a", amount=2.5, count=2, tags=["y", "z"], paid=False)
    graph = pb.Graph(source)
    vector[:], tags[:] = 0, []
    found = graph.listed.attributes
    assert (ends_of(graph), graph.listed.weights.tolist()) == ([[0, 0], [1, 1]], [2, 1])
    assert list(found) == ["kind", "count", "vector", "tags", "paid", "amount"]
    assert found["kind"].tolist() == ["pays", None]
    assert found["tags"].tolist() == [["x"], ["y", "z"]]
    assert_array_equal(found["count"], np.array([1, 2]), strict=True)
    assert_array_equal(found["paid"], np.array([True, False]), strict=True)
    assert_array_equal(found["amount"], [np.nan, 2.5])
    assert_array_equal(found["vector"], [[1, 2], [np.nan, np.nan]])


def test_a_collection_has_gaps_where_a_graph_lacks_an_attribute():
    day = np.array(["2020-01-02"], "datetime64[D]")
    first = {"count": [1], "kind": np.array(["a"]), "day": day, "mixed": [7], "wide": [[1, 2]]}
    second = {"mixed": np.array(["b"]), "wide": [[3]]}
    found = pb.Graph([pb.Graph.from_edges([[0], [1]], attributes=a) for a in (first, second)])
    found = found.listed.attributes
    assert_array_equal(found["count"], [1, np.nan])
    assert found["kind"].tolist() == ["a", None]
    assert found["day"].astype(str).tolist() == ["2020-01-02", "NaT"]
    assert found["mixed"].tolist() == [7, "b"]
    assert [row.tolist() for row in found["wide"]] == [[1, 2], [3]]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"time": [1, 2]}, r"5 edges, but the attribute 'time' has shape \(2,\)"),
        ({"time": 3}, r"'time' has shape \(\)"),
        ({1: range(5), "1": range(5)}, "two attributes are called '1'"),
        (np.ones(5), "a dict from names to arrays, not ndarray"),
    ],
)
def test_bad_attributes(attributes, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.Graph.from_edges(ENDS, attributes=attributes)
