import graphs
import jacobians
import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def small(seeded):
    """Features, edges and the undirected adjacency matrix."""
    edge_index = graphs.edges()
    x = torch.randn(graphs.NODES, 4, dtype=torch.float64)
    return x, edge_index, jacobians.adjacency(edge_index, graphs.NODES)
