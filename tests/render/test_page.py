import shutil

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg

import passband as pb

HOSTILE = '<img src=x onerror=alert(1)> & "$a_b$" 名'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    torch.manual_seed(0)
    graph = pb.karate()
    x, edge_index = torch.randn(34, 4), torch.tensor(np.array(graph.adjacency.nonzero())).long()
    named = torch.nn.ModuleDict(
        {HOSTILE: pyg.GATConv(4, 2, heads=2), "_" + "w" * 90: pyg.GCNConv(4, 2)}
    )

    def forward(x, edge_index):
        for layer in named.values():
            x = layer(x, edge_index)
        return x

    results = {
        HOSTILE: pb.probe(named, x, edge_index, forward=forward, labels=graph.labels),
        "GIN": pb.probe(pyg.GIN(4, 3, 2), x, edge_index),
        "Designs": pb.profile(graph, {HOSTILE: "gcn"}),
        "The graph": graph,
    }
    path = tmp_path_factory.mktemp("page") / "report.html"
    pb.Report(results, title=HOSTILE).save(path)
    return path


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
@pytest.mark.parametrize("width", [1366, 360])
def test_in_a_browser(page, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, events = browser.new_page(viewport={"width": width, "height": 800}), []
        tab.on("request", lambda request: events.append(request.url))
        tab.on("console", lambda message: events.append(message.text))
        tab.goto(page.as_uri())
        tab.locator("summary").first.click()
        assert events == [page.as_uri()]
        assert tab.title() == tab.inner_text("h1") == HOSTILE
        assert tab.locator("h2").all_inner_texts() == [
            "Side by side",
            HOSTILE,
            "GIN",
            "Designs",
            "The graph",
        ]
        assert tab.locator("img, script, a, link").count() == 0
        assert tab.locator("svg text", has_text='"$a_b$" 名').count() >= 3
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        boxes = [svg.bounding_box() for svg in tab.locator("svg:visible").all()]
        assert len(boxes) >= 12
        assert all(280 <= box["width"] <= 480 for box in boxes)


def test_results_show_themselves_in_a_notebook():
    graph = pb.path(4)
    for result in (
        pb.profile(graph, "gcn"),
        pb.full_profile(graph, "gcn"),
        pb.energy_spectrum(graph, [1, 0, 0, 2]),
    ):
        fragment = result._repr_html_()
        assert "<svg" in fragment
        assert "<html" not in fragment
        assert result.note in fragment


@pytest.mark.parametrize("results", [[], ["text"], 3])
def test_a_report_needs_results(results):
    with pytest.raises(pb.PassbandError, match="report"):
        pb.Report(results)
