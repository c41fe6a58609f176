import copy
import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from drfkit import DRew, HopShells, kernels
from drfkit.drew import shells
from drfkit.drew.shells import shells_of

from . import strategies
from .reference.drew import DenseHops, distances, drew
from .strategies import path
from .test_supernet import FORMS, assert_close

KINDS = ["gcn", "gin", "gatedgcn", "qm9_gin"]


def tree(n, seed=0):
    """Long and thin like a peptide, with an isolated last node."""
    generator = torch.Generator().manual_seed(seed)
    child = torch.arange(1, n - 1)
    parent = (child - torch.randint(1, 4, child.shape, generator=generator)).clamp(min=0)
    return Data(edge_index=torch.stack([parent, child]), edge_type=child % 3, num_nodes=n)


def trained_looking(*args, **kwargs):
    """A model whose norms are not at their neutral start, where errors would hide."""
    torch.manual_seed(0)
    model = DRew(*args, **kwargs)
    for name, tensor in model.state_dict().items():
        if name.endswith(("scale", "shift", "running_mean", "running_var", "norm.weight", "norm.bias")):
            tensor.add_(torch.rand(tensor.shape) - 0.3)
    return model


def assert_equals_dense(model, data, form="fused", **reference):
    n, oracle = data.num_nodes, copy.deepcopy(model).double()
    x = torch.randn(n, model.channels, requires_grad=True)
    exact_x, direction = x.detach().double().requires_grad_(), torch.randn(n, model.channels)
    with FORMS[form]():
        out = model(x, HopShells(len(model.layers))(data))
        ours = torch.autograd.grad(out, [x, *model.parameters()], direction)
    expected = drew(
        oracle, exact_x, DenseHops(data.edge_index, n), model.nu, act=oracle.activation or F.relu, **reference
    )
    exact = torch.autograd.grad(expected, [exact_x, *oracle.parameters()], direction.double())
    assert_close(out, expected.detach(), "output")
    largest = max(grad.abs().max() for grad in exact)
    for name, a, b in zip(["x", *dict(model.named_parameters())], ours, exact, strict=True):
        if b.abs().max() > 1e-9:
            assert_close(a, b, name)
        else:  # a bias that batch norm cancels
            assert a.abs().max() < 1e-5 * largest, name
    for (name, a), b in zip(model.named_buffers(), oracle.buffers(), strict=True):
        assert_close(a, b.double(), name)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("nu", [1, 2, math.inf])
@pytest.mark.parametrize("kind", KINDS)
def test_values_gradients_and_running_statistics_equal_the_dense_equations(kind, nu, training, form):
    assert_equals_dense(trained_looking(kind, 18, 4, nu).train(training), tree(37), form)


@pytest.mark.parametrize(("n", "channels"), [(5, 3), (70, 48), (40, 64), (33, 83), (21, 130), (600, 5)])
@pytest.mark.parametrize("kind", KINDS)
def test_every_width_and_length(kind, n, channels):
    assert_equals_dense(trained_looking(kind, channels, 2), tree(n))


@pytest.mark.parametrize("activation", [nn.PReLU(), nn.Tanh()])
@pytest.mark.parametrize("kind", KINDS[:3])
def test_other_activations_and_hop_means(kind, activation):
    assert_equals_dense(trained_looking(kind, 7, 3, hop_weights="mean", activation=activation), tree(30), mean=True)


def test_edge_types_get_their_own_mlps():
    data = tree(30)
    typed = torch.zeros(3, 30, 30, dtype=torch.double).index_put_(
        (data.edge_type, *data.edge_index), torch.ones(1).double()
    )
    assert_equals_dense(trained_looking("qm9_gin", 9, 3, edge_types=3), data, typed=typed + typed.mT)


def test_spn_is_the_qm9_layer_with_every_hop_and_one_far_mlp():
    data, x = tree(25), torch.randn(25, 6)
    model = trained_looking("spn", 6, 1, math.inf, max_hops=4, static=True).eval()
    layer, hops = model.layers[0], DenseHops(data.edge_index, 25)
    centre, near, far = (m.second(m.first([x], None)) for m in (layer.own, *layer.near, *layer.far))
    terms = sum(alpha * hops.sum(k, near if k == 1 else far) for k, alpha in enumerate(layer.logits.softmax(0), 1))
    torch.testing.assert_close(model(x, HopShells(4)(data)), centre + terms)


@given(st.lists(strategies.graphs(), min_size=1, max_size=3), st.integers(1, 6))
def test_shells_are_shortest_path_distances_and_survive_batching(graphs, hops):
    plain = [Data(edge_index=edges, edge_attr=torch.arange(edges.size(1)), num_nodes=n) for edges, n in graphs]
    (batch,) = DataLoader([HopShells(hops)(data) for data in plain], batch_size=3)
    shells, exact = shells_of(batch, hops, batch.num_nodes), distances(batch.edge_index, batch.num_nodes)
    for k in range(1, hops + 1):
        assert sorted(torch.stack(shells.pairs(k, "cpu")).T.tolist()) == (exact == k).nonzero().tolist()
    untouched = Batch.from_data_list(plain)
    assert torch.equal(batch.edge_index, untouched.edge_index)
    assert torch.equal(batch.edge_attr, untouched.edge_attr)
    assert torch.equal(HopShells(hops)(untouched).shell_offsets, batch.shell_offsets)
    assert "shell_sizes" not in plain[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_prediction_does_not_depend_on_its_batch(kind):
    model, x = trained_looking(kind, 8, 5).eval(), torch.randn(44, 8)
    graphs = [HopShells(5)(Data(edge_index=path(n), num_nodes=n)) for n in (1, 3, 40)]  # only the last has all hops
    alone = [model(part, graph) for part, graph in zip(x.split([1, 3, 40]), graphs, strict=True)]
    torch.testing.assert_close(model(x, Batch.from_data_list(graphs)), torch.cat(alone))


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives_need_the_plain_form_which_stays_on_its_device(kind):
    model, data = trained_looking(kind, 3, 2, activation=nn.Tanh()).eval(), HopShells(2)(tree(5))

    def hessian():
        return torch.autograd.functional.hessian(lambda x: model(x, data).square().sum(), torch.randn(5, 3))

    with pytest.raises(RuntimeError, match="second derivative"):
        hessian()
    with kernels.plain():
        assert hessian()[0, :, 1].abs().sum() > 0
    assert model.train().to("meta")(torch.empty(5, 3, device="meta"), data).is_meta


@pytest.mark.parametrize("kind", ["gcn", "gin"])
def test_a_graph_too_large_for_a_piece(kind, monkeypatch):
    monkeypatch.setattr("drfkit.kernels.hop_sum_cpu.LARGEST_PIECE", 20)
    assert_equals_dense(trained_looking(kind, 18, 3), tree(300))


def test_many_graphs_in_pieces():
    assert_equals_dense(
        trained_looking("gcn", 18, 3), Batch.from_data_list([tree(n, n) for n in (150, 3, 90, 260, 40)])
    )


def test_the_wrapped_delay_reads_the_states_of_the_released_program():
    model, history = DRew("qm9_gin", 4, 5, "wrapped"), list(range(5))
    for t in range(5):  # that program indexes its list of states with t − max(k − ν, 0), where ν is −1
        assert [model._read(t, k) for k in range(1, t + 2)] == [t] + [
            history[: t + 1][t - k - 1] for k in range(2, t + 2)
        ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_may_be_changed_in_place_and_an_input_may_not(kind):
    model, data, (x, direction) = trained_looking(kind, 8, 3), HopShells(3)(tree(20)), torch.randn(2, 20, 8)
    changed, untouched = (
        torch.autograd.grad(add(model(x, data), x), list(model.parameters()), direction)
        for add in (torch.Tensor.add_, torch.add)
    )
    torch.testing.assert_close(changed, untouched, rtol=0, atol=0)
    states = model.states(x, data)
    states[1].mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        states[-1].sum().backward()


def test_outputs_outlive_the_reuse_of_buffers(monkeypatch):
    monkeypatch.setattr("drfkit.kernels.memory.WORTH_KEEPING", 1)
    model, data, (x, other) = trained_looking("gcn", 8, 3), HopShells(3)(tree(20)), torch.randn(2, 20, 8)
    row, out = model(x, data).detach()[3], model(x, data)
    kept, first = row.clone(), torch.autograd.grad(out[:, 0].sum(), list(model.parameters()), retain_graph=True)
    model(other, data).sum().backward()
    assert row.equal(kept)
    torch.testing.assert_close(torch.autograd.grad(out[:, 0].sum(), list(model.parameters())), first, rtol=0, atol=0)


def test_a_loaders_worker_finds_shells_after_the_kernels_have_run_on_threads():
    graphs, transform = [tree(n) for n in (9, 30)], HopShells(3)
    expected = transform(Batch.from_data_list(graphs))
    loader = torch.utils.data.DataLoader(
        [Batch.from_data_list(graphs)], None, num_workers=1, collate_fn=transform, timeout=90
    )
    assert [batch.shell_offsets.tolist() for batch in loader] == [expected.shell_offsets.tolist()]


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_and_compile_change_nothing(kind):
    model, data, x = trained_looking(kind, 8, 2).eval(), HopShells(2)(tree(20)), torch.randn(20, 8).bfloat16()
    expected = model(x.float(), data)
    with torch.autocast("cpu"):
        assert model(x, data).equal(expected)
    (out := torch.compile(model, backend="aot_eager")(x.float(), data)).sum().backward()
    assert out.equal(expected)


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(shells, "MAX_PAIRS", 1000)
    with pytest.raises(ValueError, match="Over 1,000 pairs"):
        HopShells(50)(tree(200))


def cut(data):
    data.shell_offsets = data.shell_offsets[1:]
    return data


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: DRew("gat", 4, 2), "Unknown kind of DRew 'gat'"),
        (lambda: DRew("gcn", 4, 2, nu=-1), "math.inf for no delay"),
        (lambda: DRew("gcn", 4, 2, nu=1.5), "nu must be"),
        (lambda: DRew("gcn", 4, 2)(torch.ones(9, 4), tree(9)), r"has none. Apply HopShells\(max_hops=2\)"),
        (lambda: DRew("gcn", 4, 3)(torch.ones(9, 4), HopShells(2)(tree(9))), "has only 2"),
        (lambda: DRew("gcn", 4, 2)(torch.ones(9, 5), HopShells(2)(tree(9))), r"shape \[nodes, 4\]"),
        (lambda: DRew("gcn", 4, 2)(torch.ones(8, 4), HopShells(2)(tree(9))), "8 rows"),
        (lambda: DRew("gcn", 4, 2)(torch.ones(9, 4).double(), HopShells(2)(tree(9))), "float64"),
        (lambda: DRew("gcn", 4, 2)(torch.ones(9, 4), cut(HopShells(2)(tree(9)))), "do not fit"),
        (lambda: DRew("qm9_gin", 4, 2, edge_types=2)(torch.ones(9, 4), HopShells(2)(tree(9))), "from 0 to 1"),
        (lambda: HopShells(2)(Data(edge_index=path(5), num_nodes=3)), "edge at node 3"),
        (lambda: HopShells(0), "max_hops must be"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
