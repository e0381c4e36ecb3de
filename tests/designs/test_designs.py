from dataclasses import dataclass

import dense
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import passband as pb
from passband import designs
from passband.designs import registry

ADJACENCY = dense.random_adjacency(25, 0.12, 3, weighted=True)
GRID = np.linspace(0, 2, 41)


@pytest.mark.parametrize("name", ["mlp", "gcn", "gin", "mean"])
def test_supports_follow_their_formulas(name):
    (matrix,) = pb.support_matrices(ADJACENCY, name)
    assert_allclose(matrix @ np.eye(25), dense.support(ADJACENCY, name), atol=1e-12)


def test_chebyshev_curves():
    expected = np.cos(np.arange(6)[:, None] * np.arccos(GRID - 1))
    assert_allclose(pb.Chebyshev(6).curves(GRID * 0.8, lambda_max=1.6), expected, atol=1e-12)


def test_chebyshev_uses_the_true_lambda_max():
    scaled = pb.support_matrices(nx.complete_graph(3), pb.Chebyshev(2))[1]
    assert_allclose(np.linalg.eigvalsh(scaled), [-1, 1, 1], atol=1e-12)


@pytest.mark.parametrize("h", [0.3, 1, 50])
def test_cayley_curves_are_powers_of_the_cayley_transform(h):
    powers = ((h * GRID - 1j) / (h * GRID + 1j)) ** np.arange(1, 4)[:, None]
    curves = pb.Cayley(h).curves(GRID)
    assert_allclose(curves[0], 1)
    assert_allclose(curves[1::2] - 1j * curves[2::2], powers, atol=1e-12)


def test_bsplines():
    t = GRID / 2
    bernstein = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
    assert_allclose(pb.BSpline(4).curves(GRID), bernstein, atol=1e-12)
    curves = pb.BSpline(11).curves(GRID)
    assert_allclose(curves.sum(axis=0), 1)
    assert_allclose(curves[5, [15, 20, 25]], [1 / 6, 2 / 3, 1 / 6])


@pytest.mark.parametrize("size", [1, 1000])
def test_gat_matches_pyg(size):
    torch = pytest.importorskip("torch")
    nn = pytest.importorskip("torch_geometric.nn")
    torch.manual_seed(0)
    conv, x = nn.GATConv(5, 4, heads=3).double(), size * torch.randn(25, 5).double()
    ends = torch.tensor(np.array(np.nonzero(ADJACENCY)))
    _, ((sources, targets), attention) = conv(x, ends, return_attention_weights=True)
    design = pb.GAT(weight=conv.lin.weight, att_src=conv.att_src, att_dst=conv.att_dst)
    graph = pb.Graph(ADJACENCY, features=x)
    for head, matrix in enumerate(pb.support_matrices(graph, design)):
        expected = np.zeros((25, 25))
        expected[targets, sources] = attention[:, head].detach()
        assert_allclose(matrix.toarray(), expected, atol=1e-10)
    assert pb.profile(graph, design).names == ("gat head0", "gat head1", "gat head2")


def test_random_gat_reports_the_mean_and_deviation_of_its_draws():
    graph = pb.Graph(ADJACENCY, features=np.random.default_rng(0).standard_normal((25, 3)))
    (draws,) = pb.GAT(draws=6).on(graph, np.float64, 4)
    _, pools = dense.projectors(dense.laplacian(ADJACENCY))
    each = np.array([dense.profile(pools, draws.matrix(i).scipy.toarray()) for i in range(6)])
    result = pb.profile(graph, pb.GAT(draws=6), seed=4)
    assert_allclose(result.response[0], each[:, 1].mean(axis=0), atol=1e-10)
    assert_allclose(result.deviation[0], each[:, 1].std(axis=0, ddof=1), atol=1e-10)
    assert_allclose(result.gain[0], np.sqrt((each[:, 2] ** 2).mean(axis=0)), atol=1e-10)
    assert not np.allclose(result.response, pb.profile(graph, pb.GAT(draws=6), seed=5).response)


def test_gat_on_equal_features_is_the_mean():
    graph = pb.Graph(ADJACENCY > 0, features=np.ones((25, 2)))
    result = pb.profile(graph, ["gat", "mean"])
    assert_allclose(result.response[0], result.response[1], atol=1e-12)


def test_labels_of_supports():
    supports = ["GCN", "gin:eps=-1", pb.GIN, "chebnet:2", np.exp, lambda x: x, np.eye(3), "gcn"]
    assert pb.profile(pb.path(3), supports).names == (
        *("gcn", "gin(eps=-1)", "gin", "chebnet(terms=2) T0", "chebnet(terms=2) T1"),
        *("exp", "curve", "matrix", "gcn #8"),
    )
    assert pb.profile(pb.path(3), {"mine": np.eye(3).tolist()}).names == ("mine",)


def test_a_new_basis_takes_one_file(tmp_path, monkeypatch):
    (tmp_path / "powers.py").write_text(
        "import numpy as np\n"
        "from passband import PolynomialBasis\n"
        "class Powers(PolynomialBasis):\n"
        "    name, parts = 'powers', ['0', '1', '2']\n"
        "    def steps(self): return np.array([[-1, 1, 0]] * 2)\n"
    )
    monkeypatch.setattr(designs, "__path__", [*designs.__path__, str(tmp_path)])
    monkeypatch.setattr(registry, "named_designs", registry.named_designs.__wrapped__)
    assert_allclose(pb.profile(pb.path(3), "powers").response[2], [1, 0, 1], atol=1e-12)


def test_a_subclass_needs_only_its_curve():
    @dataclass(frozen=True)
    class Heat(pb.Basis):
        time: float = 1.0
        name = "heat"

        def shapes(self, x):
            return np.exp(-self.time * x)[None]

    result = pb.profile(pb.path(3), Heat(2))
    assert result.names == ("heat(time=2)",)
    assert_allclose(result.response[0], np.exp([0, -2, -4]))


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ("chebnett", "did you mean 'chebnet'"),
        ("gin:epsilon=1", "gin takes eps"),
        ("gin:eps=x", "not a number"),
        ("gin:eps=nan", "eps must be"),
        ("cayleynet:h=0", "h must be"),
        ("chebnet:2.5", "whole number"),
        ("gat:weight=1", "all of weight"),
        ([], "at least one"),
        (3, "got int"),
        (np.eye(4), "3 nodes"),
        (np.ones((3, 2)), "square"),
        (np.full((3, 3), np.nan), "NaN"),
        (lambda x: 1 / x, "not finite at frequency 0"),
        (lambda x: 1j * x, "real numbers"),
        (lambda x: x[:1], "one value for each"),
        (pb.GAT(features=np.full((3, 1), np.nan)), "NaN"),
        (pb.GAT(weight=np.ones((2, 5)), att_src=np.ones(2), att_dst=np.ones(2)), "5 features"),
    ],
)
@pytest.mark.parametrize("method", ["exact", "estimate"])
def test_bad_supports(support, message, method):
    with pytest.raises(pb.PassbandError, match=message):
        pb.profile(pb.path(3), support, method)
