"""The user's own files, from reading them to predictions."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

import drfkit
from drfkit import plans, read_graph
from drfkit.datasets import generate
from drfkit.plans.your_graph import example_tables
from drfkit.reporting import diagnosis, tables
from drfkit.reporting import your_graph as views

from .strategies import graphs

EDGES = "source,target\n007,7\n7,NA\nNA,Zoë\n"
NODES = "id,size,colour,label\nZoë,1.5,red,yes\n007,-2.25,blue,\n7,,red,no\nNA,10,,yes\nalone,0.75,blue,no\n"


@pytest.fixture
def read(tmp_path):
    def read(edges=EDGES, nodes=NODES, **options):
        for name, text in (("e.csv", edges), ("n.csv", nodes or "")):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_graph(tmp_path / "e.csv", nodes and tmp_path / "n.csv", **options)

    return read


def contents(data):
    return data.x.tolist(), data.edge_index.tolist(), data.y.tolist(), data.node_ids, data.class_names


def test_a_clean_pair_of_tables(read):
    data = read(label="label")
    assert data.node_ids == ["Zoë", "007", "7", "NA", "alone"]
    assert (data.class_names, data.y.tolist()) == (["no", "yes"], [1, -1, 0, 1, 0])
    assert data.feature_names == ["size", "size is missing", "colour = blue", "colour = red"]
    assert data.x.tolist() == [[1.5, 0, 0, 1], [-2.25, 0, 1, 0], [2.5, 1, 0, 1], [10, 0, 0, 0], [0.75, 0, 1, 0]]
    assert data.edge_index.tolist() == [[0, 1, 2, 2, 3, 3], [3, 2, 1, 3, 0, 2]]


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def by_pandas(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False).to_csv()


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: (
        '"' + text.strip().replace(",", '","').replace("\n", '"\n"').replace(".", ",") + '"'
    ),
    "typographic minus": lambda text: text.replace("-", "\u2212"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "upper case": header(str.upper),
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "My source and target data by id, exported\n" + text,
    "padded title": lambda text: "Survey;;;\n;;;\n" + text.replace(",", ";"),
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "pandas' index": by_pandas,
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(how, read):
    assert contents(read(SAVED[how](EDGES), SAVED[how](NODES), label="label")) == contents(read())


def test_gephi_pandas_and_networkx(read):
    nodes = "Id,Label,timeset,group\n1,Ann,,b\n2,Bob,,a\n3,Cy,,\n"
    edges = "Source,Target,Type,Id,Label,timeset,Weight\n1,2,Undirected,0,,,1\n3,2,Undirected,1,,,1\n"
    gephi = read(edges, nodes, label="Group")
    assert (gephi.y.tolist(), gephi.feature_names[0]) == ([1, 0, -1], "log degree")
    frame = pd.DataFrame({"group": ["b", "a", None]}, index=[1, 2, 3])
    assert contents(read_graph(pd.DataFrame({"from": [1, 3], "to": [2.0, 2.0]}), frame, "group")) == contents(gephi)
    assert contents(read(edges, frame.to_csv(), label="group")) == contents(gephi)
    graph = nx.Graph([(1, 2), (3, 2)])
    nx.set_node_attributes(graph, {1: "b", 2: "a"}, "group")
    assert contents(read_graph(graph, label="group")) == contents(gephi)
    assert read(edges, "id,label\n1,10.0\n2,9.0\n3,\n").class_names == ["9", "10"]
    assert read(edges, None).node_ids == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"edges": EDGES + "7,07\n"}, "line 5 has an edge to '07', which the node table lacks"),
        ({"edges": EDGES + "7,\n"}, "line 5 has an edge with only one end"),
        ({"edges": "007,7\n7,NA\n"}, "no header line with the columns source and target"),
        ({"edges": ""}, "it is empty"),
        ({"nodes": NODES + "7,1,red,no\n"}, "line 7 repeats the id '7'"),
        ({"nodes": NODES.replace(".", ",")}, "line 2 has 5 values, but the header has 4"),
        ({"nodes": NODES.replace(",", ";").replace("1.5", "1,5")}, "'1,5' in column 'size', line 2, may have"),
        ({"edges": "source;target", "nodes": "id;x\na;1,234\nb;5\n"}, "decimal comma or a thousands separator"),
        ({"nodes": NODES + "b,1.2x,red,no\n"}, "'1.2x' in column 'size', line 7, is no number"),
        ({"nodes": NODES.replace("10", "inf")}, "'inf' .* is no finite number"),
        ({"nodes": NODES.replace("colour", "SIZE")}, "two columns are called"),
        ({"nodes": NODES.encode("cp1252")}, "not utf-8-sig text"),
        ({"nodes": NODES + "Total,10,,\n"}, "line 7 looks like a row of totals"),
        ({"edges": "source,target", "nodes": "id,x\na,12%\nb,5%\n"}, "'12%' .* is no number"),
        ({"label": "labl"}, "Did you mean 'label'"),
        ({"features": ["label"]}, "cannot also be a feature"),
        ({"nodes": "Id,Label\n" + "".join(f"{i},n{i}\n" for i in range(30))}, "Gephi's Label is only"),
    ],
)
def test_an_ambiguous_or_broken_file_names_the_cause(files, cause, read):
    with pytest.raises(ValueError, match=cause):
        read(**files)


def test_options_settle_what_a_file_leaves_open(read):
    edges, nodes = "a;b\nx;y\n", "key;n;zip\nx;1,234;7\ny;5;8\n"
    options = {"id": "key", "ends": ("a", "b"), "categorical": ["zip"]}
    assert read(edges, nodes, decimal=".", **options).x.tolist() == [[1234, 1, 0], [5, 0, 1]]
    assert read(edges, nodes, decimal=",", **options).x[0, 0] == pytest.approx(1.234)
    assert contents(read(EDGES.encode("utf-16"), NODES.encode("utf-16"), encoding="utf-16")) == contents(read())


@settings(max_examples=25)
@given(
    st.lists(st.text("a7 ,;\t\"'\n=é|", min_size=1).map(str.strip).filter(bool), min_size=1, unique=True),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_as_an_id(tmp_path_factory, ids, separator):
    folder = tmp_path_factory.mktemp("ids")
    pd.DataFrame({"source": ids, "target": ids[::-1]}).to_csv(folder / "e", sep=separator, index=False)
    pd.DataFrame({"id": ids, "x": 1}).to_csv(folder / "n", sep=separator, index=False)
    assert read_graph(folder / "e", folder / "n").node_ids == ids


def test_predictions_and_the_saved_model_do_not_depend_on_units_or_order(tmp_path):
    edges, nodes = example_tables()
    result, rescaled = (
        drfkit.search(read_graph(edges, own), layers=2, epochs=40, strategy="standard")
        for own in (nodes, nodes.assign(age=nodes.age * 1024))
    )
    assert torch.equal(result.predict_proba(), rescaled.predict_proba())
    table = result.predictions()
    assert list(table) == ["id", "predicted", "label", "part", "p(chess)", "p(choir)", "p(rowing)"]
    assert (table.id.tolist(), table.label.tolist()) == (nodes.id.tolist(), nodes.label.tolist())
    assert (table.predicted == table.label)[table.part == "test"].mean() == result.runs.test[0] > 0.6

    result.model.save(tmp_path / "model.pt")
    model = drfkit.MpnnDRF.load(tmp_path / "model.pt")
    turned = nodes.iloc[::-1, ::-1].reset_index(drop=True)
    torch.testing.assert_close(model(read_graph(edges, turned, like=model)).softmax(1).flip(0), result.predict_proba())
    assert model.names["classes"] == ["chess", "choir", "rowing"]
    with pytest.raises(ValueError, match="like=model"):
        model(read_graph(edges, turned))


def test_a_graph_without_features_is_learned_from_its_edges():
    assert drfkit.search(read_graph(nx.karate_club_graph(), label="club"), range(3), epochs=60).runs.test.mean() > 0.75


def test_molecules_keep_their_labels_when_one_cannot_be_read(read):
    rows = [f"m{i};{'C' * (1 + i % 7)}{'O' * (i % 2)};{('dry', 'wet')[i % 2]}" for i in range(30)]
    with pytest.warns(UserWarning, match=r"Left out 1 .* line 3 \('C1C'\)"):
        data = read("\n".join(["Name;SMILES;kind", rows[0], "bad;C1C;wet", *rows[1:], "new;CCO;"]), None)
    assert (data.ids[:2], data.class_names, data.tensors["y"][[0, 1, -1]].tolist()) == (
        ["m0", "m1"],
        ["dry", "wet"],
        [0, 1, -1],
    )
    table = drfkit.search(data, layers=2, epochs=30, strategy="standard", lr=0.02).predictions()
    assert table.iloc[-1][["id", "predicted", "label"]].tolist() == ["new", "wet", ""]
    assert read("smiles,source,target\nCC,lab,1.5\nCO,lab,-0.25\n", None).task == "regression"


@pytest.mark.parametrize("exact_up_to", [100, 5])
def test_diagnose_finds_the_bridge_of_a_barbell(exact_up_to, monkeypatch):
    monkeypatch.setattr(diagnosis, "ALL_PAIRS_UP_TO", exact_up_to)
    graph = nx.relabel_nodes(nx.barbell_graph(6, 0), lambda node: f"$\\x{node}<")
    nx.set_node_attributes(graph, {node: "ab"[i // 6] for i, node in enumerate(graph)}, "label")
    found = drfkit.diagnose(read_graph(graph), depths=(1, 2), epochs=5)
    assert found.edges.iloc[0].tolist() == ["$\\x5<", "$\\x6<", pytest.approx(36 / 66)]
    assert found.pairs.iloc[0][["hops", "commute time"]].tolist() == [3, pytest.approx(62 * (1 + 2 / 3))]
    assert found.homophily.iloc[0].tolist() == ["first_order", 62 / 12, pytest.approx(60 / 62), pytest.approx(5 / 11)]
    assert found.growth["share of the graph"].iloc[-1] == 1
    assert found.depth.layers.tolist() == [1, 2]
    assert "x5&lt;" in found._repr_html_()


def test_a_sampled_source_is_not_taken_for_a_bottleneck(monkeypatch):
    monkeypatch.setattr(diagnosis, "EDGE_VISITS", 0)
    graph = nx.star_graph(300)
    assert max(diagnosis._busiest(graph).values()) < 2 * max(nx.edge_betweenness_centrality(graph).values())


@settings(max_examples=8)
@given(graphs(6))
def test_diagnose_takes_any_graph(graph):
    found = drfkit.diagnose(Data(edge_index=graph[0], num_nodes=graph[1]))
    assert (found.summary.nodes[0], len(found.depth)) == (graph[1], 0)
    assert np.isfinite(found.pairs["commute time"].to_numpy(float)).all()


def test_diagnose_never_reads_a_test_label():
    data = generate(40, 0.7)
    data.test_mask = torch.arange(40) < 10
    other = data.clone()
    other.y[:10] = 0
    assert repr(drfkit.diagnose(data, (2,), 3)) == repr(drfkit.diagnose(other, (2,), 3))


def test_the_example_never_overwrites_someones_predictions(tmp_path):
    for name, table in zip(("e.csv", "n.csv"), example_tables(), strict=True):
        table.to_csv(tmp_path / name, index=False)
    plan = plans.your_graph(tmp_path / "e.csv", tmp_path / "n.csv", out=tmp_path, overrides="epochs=2", tag="", seeds=0)
    mine = plans.your_graph(tmp_path / "e.csv", tmp_path / "n.csv", out=tmp_path)
    assert plans.your_graph(out=tmp_path).folder == mine.folder
    views.save(mine, drfkit.search(plan.data, **plan.search))
    assert len(pd.read_csv(mine.folder / "predictions.csv")) == 120
    assert plans.your_graph(out=tmp_path).folder != mine.folder


def test_text_in_a_csv_is_never_a_formula():
    table = pd.DataFrame({"id": ["=1+1", "@SUM(A1)", "-1", "@ann", 'a,"b'], "p": -0.5})
    assert pd.read_csv(io.StringIO(tables.csv(table))).id.tolist() == ["'=1+1", "'@SUM(A1)", "-1", "@ann", 'a,"b']
