"""The five bands in which a model is judged and repaired, and their names in plain words.

They are fixed polynomials of the normalized Laplacian, so no ``method`` changes what they give.
"""

from passband.graph.windows import Windows

BANDS = Windows(5, 2.0)
BAND_NAMES = "regional", "local", "own", "contrasting", "alternating"
BAND_MEANINGS = (
    "what whole regions of the graph share",
    "what a node shares with its neighbours",
    "what a node has for itself",
    "how a node differs from its neighbours",
    "what flips from each node to the next",
)
SOURCES = {"features": "the features", "outputs": "the model's outputs", "labels": "known labels"}
"""The signals that a repair filters."""
