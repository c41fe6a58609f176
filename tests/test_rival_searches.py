"""AutoGEL, PAS and GraphNAS: their layers against PyG's, their searches on planted choices, and their rows."""

import itertools

import numpy as np
import pytest
import torch
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import erdos_renyi_graph, scatter

from drfkit import datasets, load_runs, plans
from drfkit.plans.shared.rival_searches import ON_GRAPHS, SEARCHES
from drfkit.rival_searches import autogel, graphnas, pas
from drfkit.rival_searches.edges import Edges
from drfkit.rival_searches.one_shot import decisions
from drfkit.rival_searches.pas_candidates import POOLINGS, Level
from drfkit.rival_searches.trainings import GraphTrainings, NodeTrainings, best_depth
from drfkit.training.full_graph import CURVE, Fit, Training
from drfkit.training.graph_task import GraphTask, GraphTraining
from drfkit.training.task import NodeTask

SMALL = GraphTraining(epochs=3, hidden=8, lr=0.02)


def ring(n, reach=1):
    nodes = torch.arange(n)
    return torch.cat([torch.stack([nodes, nodes.roll(step)]) for step in range(-reach, reach + 1) if step], dim=1)


def awkward_graphs():
    """With a lone node, isolated nodes, and a ring whose nodes all tie."""
    graphs = [Data(x=torch.randn(n, 3), edge_index=erdos_renyi_graph(n, 0.2)) for n in (17, 1, 6, 30)]
    return [*graphs, Data(x=torch.ones(13, 3), edge_index=ring(13))]


def level_of(batch):
    edges = Edges.of(batch.edge_index, batch.num_nodes, loops=True)
    return Level(edges, edges.values, batch.batch, batch.ptr)


@pytest.mark.parametrize("name", ["sum", "mean", "max"])
def test_aggregations_and_their_gradients_are_pygs(name):
    batch = Batch.from_data_list(awkward_graphs())
    edges, h = Edges.of(batch.edge_index, batch.num_nodes), torch.randn(batch.num_nodes, 5, requires_grad=True)
    weight = torch.rand(len(edges.source), requires_grad=True)
    ours = getattr(edges, name, edges)(h, weight)
    theirs = scatter(weight[:, None] * h[edges.source], edges.receiver, dim_size=len(h), reduce=name)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), (h, weight)) for out in (ours, theirs)))


def test_autogel_has_the_gradient_of_the_whole_mixture():
    decision, x = autogel.Drawn("a", "b", "c").train(), torch.randn(4, 3, requires_grad=True)
    candidates = {"a": x.sin, "b": x.exp, "c": x.tanh}
    ours, soft = decision(**candidates), decision.preferences().softmax(0)
    hard = torch.eye(3)[soft.argmax()] + soft - soft.detach()
    whole = sum(z * candidate() for z, candidate in zip(hard, candidates.values(), strict=True))
    grads = (torch.autograd.grad(out.square().sum(), (x, decision.log_alpha)) for out in (ours, whole))
    torch.testing.assert_close(*grads)


def test_autogel_validates_the_draw_that_the_epoch_trained():
    decision, seen = autogel.Drawn("a", "b", "c"), set()
    candidates = {
        name: lambda value=value: torch.tensor([value]) for name, value in (("a", 0.0), ("b", 1.0), ("c", 2.0))
    }
    for _ in range(20):
        decision.train()
        (value,) = {decision(**candidates).item(), decision(**candidates).item(), decision.eval()(**candidates).item()}
        seen.add(value)
    assert len(seen) == 3


@pytest.mark.parametrize("attention", ["gat", "gcn"])
def test_graphnas_holds_pygs_layers(attention):
    batch, ours = (
        Batch.from_data_list(awkward_graphs()),
        graphnas.Layer(3, (attention, "sum", "linear", 2, 4), False, 0),
    )
    theirs = gnn.GATConv(3, 4, heads=2) if attention == "gat" else gnn.GCNConv(3, 8)
    theirs.lin.weight.data = ours.linear.weight.data
    if attention == "gat":
        theirs.att_dst.data, theirs.att_src.data = ours.left.data[None], ours.right.data[None]
    torch.testing.assert_close(ours(batch.x, level_of(batch).edges), theirs(batch.x, batch.edge_index))


def test_pas_pools_as_pygs_top_k_does():
    batch, ours, theirs = Batch.from_data_list(awkward_graphs()[:4]), pas.Pooling(3, 0.5), gnn.TopKPooling(3, 0.5)
    theirs.select.weight.data = ours.candidates["topk"].layer.weight.data
    h, level = ours(batch.x, level_of(batch), {"topk": torch.tensor(1.0)})
    x, edge_index, _, graph, kept, _ = theirs(batch.x, batch.edge_index, batch=batch.batch)
    torch.testing.assert_close(h, x[kept.argsort()])
    assert level.batch.equal(graph)
    assert level.ptr.diff().equal(graph.bincount())
    ends = kept.sort().values[torch.stack([level.edges.source, level.edges.receiver])].T.tolist()
    assert sorted(pair for pair in ends if pair[0] != pair[1]) == sorted(kept[edge_index].T.tolist())


def test_pas_mixes_the_graphs_that_its_poolings_leave():
    path = Batch.from_data_list([Data(x=torch.ones(4, 1), edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]]))])
    shares = {"hop_1": torch.tensor(0.75), "none": torch.tensor(0.25)}
    h, level = pas.Pooling(1, 0.5)(path.x, level_of(path), shares)
    assert h.flatten().tolist() == [0.25, 1, 1, 0.25]
    assert level.edges(torch.eye(4), level.weight).mul(4).tolist() == [
        [1, 1, 0, 0],
        [1, 4, 4, 0],
        [0, 4, 4, 1],
        [0, 0, 1, 1],
    ]


def networks_with_every_option():
    for kind, turns in ((autogel.GraphNetwork, 3), (pas.Network, len(POOLINGS) + 1)):
        for turn in range(turns):
            network = kind(3, 2, 2, SMALL)
            for decision in itertools.chain(*decisions(network)):
                decision.fixed = decision.options[turn % len(decision.options)]
            yield network
    for turn in range(8):
        layer = tuple(options[turn % len(options)] for options in graphnas.SPACE.values())
        yield graphnas.Child(3, 2, (layer, layer), SMALL)


def test_every_option_trains_and_no_prediction_depends_on_its_batch():
    graphs = awkward_graphs()
    batch = Batch.from_data_list(graphs)
    for network in networks_with_every_option():
        network(batch.x, batch).square().sum().backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters() if weight.grad is not None)
        alone = [network.eval()(graph.x, Batch.from_data_list([graph])) for graph in graphs]
        torch.testing.assert_close(network(batch.x, batch), torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_autogel_finds_that_only_a_sum_can_count_neighbours(seed):
    edge_index = erdos_renyi_graph(200, 0.05)
    degree = edge_index[1].bincount()
    data = Data(x=torch.ones(200, 1), edge_index=edge_index, y=(degree > degree.median()).long())
    settings = Training(epochs=100, hidden=16, dropout=0)
    architecture, fit = autogel.search(NodeTrainings(NodeTask(data, "stratified", seed, "cpu"), seed, settings), 1)
    assert architecture[0][0] == "sum"
    assert fit["test"] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_pas_finds_that_only_a_sum_can_count_neighbours(seed):
    graphs = [Data(x=torch.ones(12, 1), edge_index=ring(12, 1 + 4 * y), y=torch.tensor([y])) for y in [0, 1] * 40]
    settings = GraphTraining(epochs=60, hidden=32, dropout=0, batch=16)
    architecture, fit = pas.search(GraphTrainings(GraphTask(graphs, "stratified", seed, "cpu"), seed, settings), 1)
    assert architecture[1][0] in ("gin", "graphconv")
    assert fit["test"] == 1


class PlantedTrainings(GraphTrainings):
    """Only a maximum scores well."""

    def __call__(self, name, build):
        (layer,) = build(3, 2).layers
        self.task.append((layer.aggregation, self.settings.epochs))
        return Fit(np.full((1, len(CURVE)), 0.9 if layer.aggregation == "max" else 0.5), 0, {}, None), None


def test_graphnas_learns_to_draw_the_planted_choice_within_two_trainings():
    late = []
    for seed in range(8):
        architecture, _ = graphnas.search(PlantedTrainings(tried := [], seed, GraphTraining(epochs=80, hidden=8)), 1)
        assert architecture[0][1] == "max"
        assert sum(epochs for _, epochs in tried) == 2 * 80
        late += [aggregation == "max" for aggregation, _ in tried[-5:-1]]
    assert np.mean(late) > 0.4  # a quarter by chance


def test_graphnas_draws_no_layer_wider_than_its_limit():
    controller = graphnas.Controller(4, widest=64)
    assert max(heads * units for _ in range(10) for *_, heads, units in controller()[0]) == 64


def scrambled(task):
    tested = task.parts[0] == datasets.TEST
    task.y[tested] = np.random.default_rng(0).choice(2, tested.sum(), p=[0.8, 0.2])
    return task


@pytest.mark.parametrize("name", ["on nodes", *ON_GRAPHS])
def test_test_labels_influence_nothing(name):
    def searched(change):
        if name == "on nodes":
            task = change(NodeTask(datasets.load("demo_homophilic"), "stratified", 0, "cpu"))
            return best_depth(autogel.search, NodeTrainings(task, 0, Training(epochs=8)), [1, 2])
        task = change(GraphTask(datasets.load("demo_featureless"), "folds", 0, "cpu"))
        return best_depth(SEARCHES[name], GraphTrainings(task, 0, SMALL), [1, 2])

    first, second = searched(lambda task: task), searched(scrambled)
    assert first.architecture == second.architecture
    assert first.fit.best == second.fit.best
    np.testing.assert_array_equal(first.fit.scores, second.fit.scores)
    assert not np.array_equal(*(outcome.fit.curve[:, CURVE.index("test")] for outcome in (first, second)))


@pytest.mark.parametrize("name", ON_GRAPHS)
def test_an_interrupted_search_ends_as_an_undisturbed_one(name, tmp_path):
    def searched():
        task = GraphTask(datasets.load("demo_classes"), "folds", 0, "cpu")
        return SEARCHES[name](GraphTrainings(task, 0, SMALL, tmp_path), 2)

    whole = searched()
    max(tmp_path.iterdir(), key=lambda path: path.stat().st_mtime_ns).unlink()
    resumed = searched()
    assert resumed.architecture == whole.architecture
    np.testing.assert_array_equal(resumed.fit.curve, whole.fit.curve)


@pytest.mark.parametrize(
    ("experiment", "part"),
    [
        (plans.node_classification, {"models": "autogel", "datasets": "demo_homophilic", "tables": "sound"}),
        (plans.graph_classification, {"models": list(ON_GRAPHS), "datasets": "demo_classes"}),
    ],
)
def test_the_rows_read_their_overrides_and_refuse_the_others(experiment, part, tmp_path):
    plan = experiment(**part, seeds="0", out=tmp_path, overrides="layers=3,epochs=1")
    plan.run()
    runs = load_runs(tmp_path)
    assert len(runs) == len(plan.jobs) > 0
    assert set(runs.epochs_run) == {1}
    assert all(sum(part.count("/") > 1 for part in text.split(" -> ")) == 3 for text in runs.architecture)
    for unread in ("tau=1", "width=4", "neighbours=first_order"):
        with pytest.raises(ValueError, match="No chosen model reads"):
            experiment(**part, overrides=unread)


@pytest.mark.parametrize("experiment", [plans.node_classification, plans.graph_classification])
def test_the_quick_profile_runs_them_only_by_name(experiment):
    def runs_autogel(**parameters):
        return any(job.cell.method == "autogel" for job in experiment(**parameters).jobs)

    assert runs_autogel(profile="demo")
    assert runs_autogel(profile="paper")
    assert not runs_autogel(profile="quick")
    assert runs_autogel(profile="quick", models="autogel")
