"""The default search's networks, their weights, and the model that mixes them."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import drfkit
from drfkit import MpnnDRF
from drfkit.baselines.structured import statistics
from drfkit.datasets import generate
from drfkit.drew.shells import hops_within
from drfkit.searching import strategies
from drfkit.searching.ensemble import mixed, weights_from
from drfkit.searching.result import Outcome
from drfkit.training.racing import hopeless

from .strategies import graphs

SHORT = {"epochs": 10, "layers": (1, 2), "hidden": 16}


def as_networkx(edge_index, n):
    graph = nx.empty_graph(n)
    graph.add_edges_from((u, v) for u, v in edge_index.T.tolist() if u != v)
    return graph


@given(graphs(25))
def test_statistics_are_those_of_networkx(drawn):
    graph, ours = as_networkx(*drawn), statistics(*drawn).double()
    for column, values in [(0, dict(graph.degree)), (6, nx.triangles(graph))]:
        assert ours[:, column].expm1().tolist() == pytest.approx(list(values.values()), rel=1e-5)
    assert ours[:, 7].tolist() == pytest.approx(list(nx.clustering(graph).values()))
    largest = [max((graph.degree[u] for u in graph[v]), default=0) for v in graph]
    assert ours[:, 3].expm1().tolist() == pytest.approx(largest, rel=1e-5)


@given(graphs(25), st.integers(0, 200))
def test_hops_stop_where_the_pairs_become_too_many(drawn, most_pairs):
    distances = [d for _, row in nx.all_pairs_shortest_path_length(as_networkx(*drawn)) for d in row.values() if d]
    affordable = [hops for hops in range(1, 5) if sum(d <= hops for d in distances) <= most_pairs]
    assert hops_within(*drawn, 4, most_pairs) == max(affordable, default=1)


def test_weights_go_to_members_whose_errors_cancel():
    error, noise = np.random.default_rng(0).normal(size=(2, 300, 1))
    weights = weights_from(np.stack([error, 3 * error + noise, -error + 0.1 * noise, 5 + noise]), seed=0)
    assert weights == pytest.approx([0.5, 0, 0.5, 0], abs=0.15)
    assert (weights.sum(), weights[3]) == (pytest.approx(1), 0)


@pytest.mark.parametrize(
    ("kind", "answer"), [("class", lambda x: x.softmax(-1)), ("multilabel", torch.sigmoid), ("regression", torch.clone)]
)
def test_mixed_scores_give_the_mean_answer(kind, answer):
    scores, weights = 30 * torch.randn(2, 50, 3), torch.tensor([0.25, 0.75])
    expected = 0.25 * answer(scores[0]) + 0.75 * answer(scores[1])
    torch.testing.assert_close(answer(mixed(scores, weights, kind)), expected)


def test_only_a_run_that_is_behind_and_stalled_is_hopeless():
    stalled, rising = np.full(40, 0.5), np.linspace(0.1, 0.5, 40)
    assert hopeless(stalled, 0.8, 500)
    assert not any([hopeless(stalled, 0.4, 500), hopeless(stalled[:10], 0.8, 500), hopeless(rising, 0.8, 500)])


def with_quantities():
    data = generate(90, 0.7, features=12)
    data.y = torch.stack([500 + 20.0 * data.y, data.x[:, 0] + 0.5], dim=1)
    return data


@pytest.mark.parametrize(
    "make", [lambda: generate(90, 0.7), with_quantities, lambda: drfkit.load("demo_multilabel")[:40]]
)
def test_the_saved_ensemble_gives_the_results_scores(make, tmp_path):
    result = drfkit.search(data := make(), **SHORT)
    result.model.save(tmp_path / "model.pt")
    model = MpnnDRF.load(tmp_path / "model.pt")
    assert len(model.members) == (result.candidates.weight > 0).sum() > 1
    assert result.members.weight.sum() == pytest.approx(1)
    torch.testing.assert_close(model(data), torch.from_numpy(result.scores().T), atol=1e-4, rtol=1e-4)


def test_without_the_ensemble_one_of_the_same_members_is_kept():
    together, alone = (drfkit.search(generate(90, 0.7), ensemble=ensemble, **SHORT) for ensemble in (None, False))
    assert together.candidates.val.equals(alone.candidates.val)
    assert sorted(alone.candidates.weight)[-2:] == [0, 1]
    assert np.array_equal(alone.scores(), alone.fit().scores)
    with pytest.raises(ValueError, match="ensemble must be"):
        drfkit.search(generate(90, 0.7), ensemble="no")


def test_a_member_that_diverged_gets_no_weight():
    result = drfkit.search(generate(90, 0.7), strategy="standard", ensemble=True, **SHORT)
    members, place = result._outcomes[0].members, result.candidates.weight.argmax()
    members[place].fit.scores[0, -1] = np.nan
    outcome = Outcome.of_ensemble(members, result.task, 0)
    assert outcome.weights[place] == 0
    assert np.isfinite(outcome.scores).all()


def test_a_label_that_only_the_structure_tells_is_found_and_hopeless_members_stop():
    graph = nx.powerlaw_cluster_graph(400, 2, 0.5, seed=0)
    y = torch.tensor([count > 1 for count in nx.triangles(graph).values()]).long()
    result = drfkit.search(Data(x=torch.randn(400, 4), edge_index=torch.tensor([*graph.edges]).T, y=y), epochs=80)
    assert result.runs.test[0] > 0.97 > result.runs.majority[0] + 0.2
    assert result.members.member[0].startswith("structure_only")
    assert result.candidates.query("origin == 'plain'").epochs.max() < 80


def test_a_dense_graph_gets_no_further_hops(monkeypatch):
    data = generate(300, 0.7, degree=30)
    assert drfkit.search(data, **SHORT).candidates.architecture.str.contains("drew").any()
    monkeypatch.setattr(strategies, "PAIRS_ANYWAY", 0)
    assert not drfkit.search(data, **SHORT).candidates.architecture.str.contains("drew|high_order").any()
