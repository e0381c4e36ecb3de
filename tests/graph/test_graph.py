import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import passband as pb

records = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.5, 1, 3])))


@given(records, st.booleans())
def test_records_follow_the_rules(listed, weighted):
    directed = np.zeros((7, 7))
    for source, target, weight in listed:
        if source != target:
            directed[source, target] = directed[source, target] + weight if weighted else 1
    ends = np.array([record[:2] for record in listed], int).reshape(-1, 2).T
    weights = [record[2] for record in listed] if weighted else None
    graph = pb.Graph.from_edges(ends, weights, num_nodes=7)
    expected = np.maximum(directed, directed.T)
    assert_array_equal(graph.adjacency.toarray(), expected)
    assert graph.num_edges == np.count_nonzero(expected) // 2
    assert_allclose(graph.degrees, expected.sum(axis=1))


def test_changes_are_reported(caplog):
    ends, weights = [[0, 0, 1, 2, 2], [1, 1, 0, 2, 0]], [1, 2, 5, 1, 0]
    with caplog.at_level("INFO", "passband"):
        graph = pb.Graph.from_edges(ends, weights)
    assert graph.changes == (
        "dropped 1 self-loop, dropped 1 record of weight 0, added up 1 repeated record; "
        "direction is dropped (kept the larger weight of two directions on 1 edge)"
    )
    assert graph.changes in caplog.text
    assert pb.path(4).changes == ""


PATH = np.array([[0, 2.0, 0, 0], [2, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.ndarray.tolist,
        np.triu,
        sp.csr_array,
        sp.csc_matrix,
        sp.coo_array,
        sp.lil_array,
        sp.dok_array,
        nx.from_numpy_array,
        lambda a: nx.from_numpy_array(np.tril(a), create_using=nx.DiGraph),
        pb.Graph,
    ],
)
def test_in_memory_forms(form):
    assert_array_equal(pb.Graph(form(PATH)).adjacency.toarray(), PATH)


def test_the_users_matrix_is_left_alone():
    matrix = sp.csr_array(PATH + np.eye(4))
    graph = pb.Graph(matrix)
    graph.adjacency.data[:] = 9
    assert_array_equal(matrix.toarray(), PATH + np.eye(4))
    assert_array_equal(graph.adjacency.toarray(), PATH)


def test_networkx_names_and_parallel_edges():
    multi = nx.MultiGraph([("a", (1, 2)), ("a", (1, 2))])
    assert pb.Graph(multi).names.tolist() == ["a", (1, 2)]
    assert pb.Graph(multi).adjacency[0, 1] == 1
    multi.add_edge((1, 2), "a", weight=3)
    assert pb.Graph(multi).adjacency[0, 1] == 5


def test_torch_and_pyg_forms():
    torch = pytest.importorskip("torch")
    data = pytest.importorskip("torch_geometric.data")
    tensor = torch.tensor(PATH)
    ends = tensor.nonzero().T
    one = data.Data(torch.ones(4, 2), ends, y=torch.arange(4), edge_weight=tensor[*ends])
    transposed = data.Data(adj_t=tensor.to_sparse(), num_nodes=4)
    for form in (tensor.bfloat16().requires_grad_(), tensor.to_sparse(), one, transposed):
        assert_array_equal(pb.Graph(form).adjacency.toarray(), PATH)
    for form in ([one, one], data.Batch.from_data_list([one, one])):
        graph = pb.Graph(form)
        assert_array_equal(graph.adjacency.toarray(), np.kron(np.eye(2), PATH))
        assert (graph.num_graphs, graph.features.shape, graph.labels.shape) == (2, (8, 2), (8,))
    with pytest.raises(pb.PassbandError, match="no edges"):
        pb.Graph(data.HeteroData())


def test_collection_of_weighted_and_unweighted_graphs():
    graph = pb.Graph([PATH, nx.MultiGraph([(0, 1), (0, 1)])])
    expected = sp.block_diag([sp.coo_array(PATH), [[0, 1], [1, 0]]])
    assert_array_equal(graph.adjacency.toarray(), expected.toarray())
    assert graph.offsets.tolist() == [0, 4, 6]


@pytest.mark.parametrize(("weight", "shown"), [(-1, "-1"), (np.nan, "NaN"), (np.inf, "inf")])
def test_a_bad_weight_names_its_edge(weight, shown):
    with pytest.raises(pb.PassbandError, match=rf"edge \(1, 2\) has weight {shown}"):
        pb.Graph.from_edges([[0, 1], [1, 2]], [1, weight])
    with pytest.raises(pb.PassbandError, match=rf"edge \(0, 1\) has weight {shown}"):
        pb.Graph(np.array([[0, weight], [1, 0]]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pb.Graph(np.ones((2, 3))), r"square.*\(2, 3\)"),
        (lambda: pb.Graph(np.ones((2, 2), complex)), "real numbers"),
        (lambda: pb.Graph(np.zeros((0, 0))), "no nodes"),
        (lambda: pb.Graph("edges.csv"), "read_graph"),
        (lambda: pb.Graph(None), "NoneType"),
        (lambda: pb.Graph(np.ones((2, 2)), labels=[1]), "2 nodes, but the labels"),
        (lambda: pb.Graph.from_edges([[0, 1], [1, 2], [2, 0]]), "transpose"),
        (lambda: pb.Graph.from_edges([[0.5], [1]]), "integers"),
        (lambda: pb.Graph.from_edges([[-1], [1]]), "node -1"),
        (lambda: pb.Graph.from_edges([[0], [4]], num_nodes=3), "node 4"),
        (lambda: pb.Graph.from_edges([[0], [1]], [1, 2]), "weights have shape"),
        (lambda: pb.Graph.from_edges([[0], [9_000_000_000]]), "past the limit"),
        (lambda: pb.Graph.from_edges([[0, 0], [1, 1]], [1e308, 1e308]), "rescale"),
        (lambda: pb.ring(2), "at least 3"),
        (lambda: pb.grid(10**6), "past the limit"),
        (lambda: pb.communities(inside=2), "probabilities"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(pb.PassbandError, match=message):
        build()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pb.ring(7), nx.cycle_graph(7)),
        (pb.path(1), nx.path_graph(1)),
        (pb.path(5), nx.path_graph(5)),
        (pb.grid(3, 4), nx.grid_2d_graph(3, 4)),
        (pb.karate(), nx.karate_club_graph()),
    ],
)
def test_generators_match_networkx(ours, theirs):
    assert_array_equal(ours.adjacency.toarray(), nx.to_numpy_array(theirs, weight=None))


def test_karate_labels():
    clubs = [club == "Officer" for _, club in nx.karate_club_graph().nodes(data="club")]
    assert_array_equal(pb.karate().labels, clubs)


def test_communities_have_their_edge_probabilities():
    graph = pb.communities(10, 100, 0.3, 0.02, seed=1)
    adjacency, same = graph.adjacency.toarray(), graph.labels[:, None] == graph.labels
    assert adjacency[same & ~np.eye(1000, dtype=bool)].mean() == pytest.approx(0.3, abs=0.01)
    assert adjacency[~same].mean() == pytest.approx(0.02, abs=0.001)
    assert_array_equal(pb.communities(10, 100, 0.3, 0.02, seed=1).indices, graph.indices)


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize(("nodes", "count"), [(150, 9000), (900, 70_000)])
def test_the_order_of_many_records_does_not_matter(nodes, count):
    ends = np.random.default_rng(0).integers(nodes, size=(2, count))
    shuffled, ordered = (pb.Graph.from_edges(e) for e in (ends, ends[:, ends[0].argsort()]))
    assert shuffled.changes == ordered.changes
    assert shuffled.indices.tolist() == ordered.indices.tolist()
    assert shuffled.indptr.tolist() == ordered.indptr.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_lambda_max_of_trees_with_a_few_more_edges(seed):
    random, nodes = np.random.default_rng(seed), np.arange(1, 260)
    tree = [nodes, np.maximum(nodes - random.integers(1, 4, len(nodes)), 0)]
    graph = pb.Graph.from_edges(np.hstack([tree, random.integers(260, size=(2, seed // 2))]))
    largest = np.linalg.eigvalsh(pb.laplacian(graph).toarray())[-1]
    assert pb.lambda_max(graph) == pytest.approx(largest, abs=1e-8)
