"""The graph that the page draws, against a sum over every path of the lattice."""

import math
import random
from collections import defaultdict

import pytest

GRAPH = """async ({ lattice, words }) => {
  const { wordGraph } = await import("/static/js/timeline/graph.js");
  const { spans, ends, links } = wordGraph(lattice, words);
  const name = (span) => span.word || ["start", "end"][ends.indexOf(span)];
  return [spans.map((x) => [name(x), x.posterior]), links.map((x) => [`${name(x.from)} ${name(x.to)}`, x.posterior])];
}"""


def random_lattice(rng):
    """Four slots of their own words, with three nodes at slightly different times between each and the next."""
    layers = [[0], [1, 2, 3], [4, 5, 6], [7, 8, 9], [10]]
    frames = [50 * slot + at for slot, layer in enumerate(layers) for at in range(len(layer))]
    arcs = [
        {"from": source, "to": target, "word": word, "graph_cost": rng.uniform(0, 3)}
        for slot in range(4)
        for source in layers[slot]
        for target in layers[slot + 1]
        for word in rng.sample([None, f"a{slot}", f"b{slot}", f"c{slot}"], rng.randint(1, 2))
    ]
    return {"node_frames": frames, "arcs": arcs}


def every_path(arcs, node=0):
    leaving = [arc for arc in arcs if arc["from"] == node]
    return [[arc, *rest] for arc in leaving for rest in every_path(arcs, arc["to"])] if leaving else [[]]


def test_spans_and_links_carry_the_share_of_the_paths_through_them(page, en_client):
    page.goto("/")
    for seed in range(10):
        lattice = random_lattice(random.Random(seed))
        paths = [(path, math.exp(-sum(arc["graph_cost"] for arc in path))) for path in every_path(lattice["arcs"])]
        total, spans, links = sum(mass for _, mass in paths), defaultdict(float), defaultdict(float)
        for path, mass in paths:
            words = [arc["word"] for arc in path if arc["word"]]
            for word in words:
                spans[word] += mass / total
            for pair in zip(["start", *words], [*words, "end"], strict=True):
                links[" ".join(pair)] += mass / total
        reply = en_client.post("/v1/decode?include=lattice", json={"lattice": lattice}).json()
        for drawn, expected in zip(page.evaluate(GRAPH, reply), (spans, links), strict=True):
            assert len(drawn) == len(expected) and dict(drawn) == pytest.approx(expected, abs=1e-5)
