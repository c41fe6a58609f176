"""Kept weights, `drfkit verify`, and the encodings that must be the same wherever it runs."""

import dataclasses
import json
import shutil

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
from scipy.sparse.csgraph import shortest_path
from typer.testing import CliRunner

from drfkit import cli, datasets, plans
from drfkit.datasets import spectrum
from drfkit.plans.shared.networks import lrgb_network
from drfkit.runs import Cell, Worker, execute
from drfkit.runs.experiment import Experiment

GRAPHS = {
    "ring": nx.cycle_graph(30),  # eigenvalues in pairs, one of which the cut at ten splits
    "star": nx.star_graph(14),
    "tree": nx.balanced_tree(3, 3),
    "apart": nx.disjoint_union_all([nx.path_graph(4)] * 3 + [nx.empty_graph(2)]),
    "small": nx.complete_graph(4),
    "one": nx.empty_graph(1),
}


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("hops", [1, 3])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_spectrum_is_right_and_does_not_depend_on_the_solver(name, hops, normalise, monkeypatch):
    edges = nx.to_numpy_array(GRAPHS[name])
    a, n = spectrum.within(edges, hops), len(edges)
    assert np.array_equal(a, (shortest_path(edges) <= hops) - np.eye(n))
    ours = spectrum.spectrum(a, normalise)
    laplacian = np.eye(n) - spectrum.normalised(a) if normalise else np.diag(a.sum(1)) - a
    vectors, values = ours[:, :n, 0], ours[0, :n, 1]
    assert values == pytest.approx(np.linalg.eigvalsh(laplacian)[:10], abs=1e-5)
    assert laplacian @ vectors == pytest.approx(vectors * values, abs=1e-5)
    assert vectors.T @ vectors == pytest.approx(np.eye(len(values)), abs=1e-5)

    def another_solver(matrix, count):
        order = np.random.default_rng(1).permutation(n)
        noise = 1e-14 * np.random.default_rng(2).standard_normal((n, n))
        values, vectors = scipy.linalg.eigh(matrix[np.ix_(order, order)] + noise + noise.T, driver="ev")
        return values, -vectors[np.argsort(order)]

    monkeypatch.setattr(spectrum, "_lowest", another_solver)
    np.testing.assert_allclose(spectrum.spectrum(a, normalise), ours, atol=1e-6)


def test_only_models_that_read_a_spectrum_depend_on_its_revision():
    cells = {pe: Cell(lrgb_network, "gcn", "peptides-func", {"pe": pe}) for pe in ("none", "rwse", "lappe")}
    reads = {pe: "spectrum" in cell.revisions for pe, cell in cells.items()}
    assert reads == {"none": False, "rwse": False, "lappe": True}


def test_only_published_recipes_on_lrgb_and_qm9_keep_their_weights():
    def keeping(notebook, **parameters):
        return {job.keeps_weights for job in notebook(**{"profile": "paper"} | parameters).jobs}

    assert keeping(plans.lrgb) == keeping(plans.qm9) == keeping(plans.drew_depth, tables="depth") == {True}
    assert keeping(plans.lrgb, profile="quick") == keeping(plans.lrgb, profile="demo") == {False}
    assert keeping(plans.qm9, overrides="epochs=10") == keeping(plans.drew_depth, tables="ring,cost") == {False}
    assert keeping(plans.zinc_mixing, tables="mixing") == {False}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Short runs on generated data, which stand where the published recipes would."""
    out, short = tmp_path_factory.mktemp("trained"), "epochs=1,layers=1"
    lrgb = plans.lrgb(profile="demo", models="drew_gcn_lappe", overrides=short)
    qm9 = plans.qm9(profile="demo", models="drew_gin_nu1", targets="mu", overrides=short)
    execute([job._replace(keeps_weights=True) for job in lrgb.jobs + qm9.jobs], Worker(out))
    return out, [dataclasses.replace(each, keeps_weights=True) for each in lrgb.entries + qm9.entries if each.selected]


@pytest.fixture
def verify(trained, tmp_path, monkeypatch):
    out, entries = trained
    shutil.copytree(out, tmp_path, dirs_exist_ok=True)

    def command(*notebooks, entries=entries):
        monkeypatch.setattr(Experiment, "entries", lambda self, profile: entries if self.name == "lrgb" else [])
        return CliRunner().invoke(cli.app, ["verify", *notebooks, "--out", str(tmp_path)])

    return command


def test_kept_weights_give_the_recorded_scores_on_every_task(verify):
    done = verify()
    assert done.exit_code == 0, done.output
    assert [line.split()[0] for line in done.output.splitlines()] == ["ok"] * 5 + ["Verified"]
    assert "Nothing to verify" in verify("zinc_mixing").output
    assert "Unknown notebook" in verify("lrbg").output


@pytest.mark.parametrize("fault", ["score", "damaged", "missing", "data"])
def test_a_fault_is_named_and_the_exit_status_is_1(fault, verify, trained, tmp_path, monkeypatch):
    (path,), (weights,) = (tmp_path.glob(f"{folder}/demo_multilabel/*/*") for folder in ("runs", "weights"))
    record = json.loads(path.read_text())
    if fault == "score":
        record["scores"]["ap"] += 0.002
        path.write_text(json.dumps(record))
    elif fault == "damaged":
        weights.write_bytes(weights.read_bytes()[:-1])
    elif fault == "missing":
        weights.unlink()
    else:
        monkeypatch.setenv("DRFKIT_DATA", str(tmp_path / "empty"))
        monkeypatch.setitem(datasets.CATALOGUE, "demo_multilabel", datasets.CATALOGUE["peptides-func"])
    done = verify(entries=trained[1][:2])
    assert done.exit_code == 1
    assert {"score": f"recorded {record['scores']['ap']:.5g}", "data": "No data for"}.get(fault, fault) in done.output
    assert "1 of 2 runs could not be verified" in done.output
