"""The user's own files, from reading them to predictions."""

import gzip
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

import drfkit
from drfkit import read_graph
from drfkit.datasets import generate
from drfkit.own import diagnosis
from drfkit.plans.your_graph import example_tables
from drfkit.reporting import tables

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
    "comments": lambda text: "# Saved today, by me\n#\n" + text + "# The end\n",
    "header in a comment": lambda text: "# " + text,
    "two files joined": lambda text: text + text.partition("\n")[0] + "\n",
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


EDGE_LISTS = {
    "spaces": "1 2\n2 30\n30 4\n",
    "SNAP": "# Nodes: 4, from source to target\n# FromNodeId\tToNodeId\n1\t2\n2 30\n30\t4\n",
    "KONECT": "% sym positive\n% 3 4 4\n1 2 0.5 99\n2 30 1 99\n30 4 2 99\n",
    "networkx": "1 2 {'weight': 4, 'kind': 'a b'}\n2 30 {}\n30 4 {}\n",
    "numpy": "1.00e+00 2.00e+00\n2.00e+00 3.00e+01\n3.00e+01 4.00e+00\n",
    "pandas' floats": "source,target\n1,2.0\n2,30.0\n30,4.0\n",
    "decimal commas": "1 2 0,5\n2 30 1,5\n30 4 2,5\n",
    "another header": "Calls, exported\ncaller,callee\n1,2\n2,30\n30,4\n",
    "many comments": "# so it goes\n" * 150 + "1 2\n2 30\n30 4\n",
    "a title": "Calls\n1,2\n2,30\n30,4\n",
}


@pytest.mark.parametrize("form", EDGE_LISTS)
def test_an_edge_list_as_programs_write_it(form, read):
    data = read(EDGE_LISTS[form], None)
    assert (data.node_ids, data.edge_index[0].tolist()) == (["1", "2", "30", "4"], [0, 1, 1, 2, 2, 3])


def test_tables_without_a_header(read, tmp_path):
    edges, nodes = (text.partition("\n")[2] for text in (EDGES, NODES))
    assert contents(read(edges, NODES)) == contents(read(EDGES, nodes, header=False)) == contents(read())
    (tmp_path / "n.gz").write_bytes(gzip.compress(nodes.encode()))
    assert contents(read_graph(tmp_path / "e.csv", tmp_path / "n.gz", header=False)) == contents(read())
    assert read("#tea #milk\n#milk #oats\n", None).node_ids == ["#tea", "#milk", "#oats"]
    assert read("9 1 2\n9 2 3\n", None, ends=("column 2", "column 3")).node_ids == ["1", "2", "3"]


@pytest.mark.parametrize("name", ["g.gml", "g.GraphML", "g.gexf", "g.gml.gz"])
def test_a_network_file_equals_the_graph_that_it_holds(name, tmp_path):
    graph = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"Zoë {node}")
    nx.set_node_attributes(graph, {node: float(len(graph[node])) for node in graph}, "friends")
    getattr(nx, f"write_{name.split('.')[1].lower()}")(graph, tmp_path / name)
    data = read_graph(tmp_path / name, label="club")
    assert contents(data) == contents(read_graph(graph, label="club"))
    assert data.schema.table().set_index("column").details["weight"] == "edge weights are not used"


def test_what_network_files_leave_unsaid_or_say_twice(tmp_path):
    graph = nx.Graph([("a", "b")], node_default={"debt": 0.0})
    graph.nodes["a"]["debt"] = 90.0
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert read_graph(tmp_path / "g.graphml").x.tolist() == [[90], [0]]
    (tmp_path / "g.gml").write_text("graph [ node [ id 0 ] node [ id 1 ]" + " edge [ source 0 target 1 ]" * 2 + " ]")
    assert read_graph(tmp_path / "g.gml").num_edges == 2
    (tmp_path / "g.gexf").write_text("<gexf")
    with pytest.raises(ValueError, match="cannot read it as gexf"):
        read_graph(tmp_path / "g.gexf")


def test_an_edge_of_weight_zero_is_none(read):
    with pytest.warns(UserWarning, match="1 edges of weight 0"):
        data = read("source,target,Weight\na,b,0.5\nb,c,0.0\n", None)
    assert (data.node_ids, data.edge_index.tolist()) == (["a", "b", "c"], [[0, 1], [1, 0]])


def test_the_id_is_the_column_that_the_edges_use(read):
    with pytest.warns(UserWarning, match="the ids of 'new_id', not of 'id'"):
        assert read("from,to\n0,1\n", "id,x,new_id\n77,5,1\n88,6,0\n").node_ids == ["1", "0"]
    assert read("from,to\na,b\n", "account,x\nb,5\na,6\n").node_ids == ["b", "a"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"edges": EDGES + "7,07\n"}, "line 5 has an edge to '07', which the node table lacks"),
        ({"edges": EDGES + "7,\n"}, "line 5 has an edge with only one end"),
        ({"edges": "citing,cited\nann,bob\n", "nodes": None}, "may be a header or an edge"),
        ({"edges": "time,citing,cited\n1,7,7\n2,7,7\n"}, "no columns source and target, but time, citing"),
        ({"edges": "7,NA\nfrom,to\n7,007\n", "nodes": None}, "looks like an edge, but stands above"),
        ({"edges": "".join(f"n{i} pp n{i + 1}\n" for i in range(30)), "nodes": None}, "'column 1', 'column 3'"),
        ({"edges": EDGES.replace("7,NA", '"7,NA')}, "line 3 opens a quote"),
        ({"edges": 'source,target,note\n7,NA,"5\n7,007,x\n007,NA,6"\n'}, "line 2 opens a quote"),
        ({"edges": "source,target\n1.23457E+11,5\n", "nodes": None}, "a spreadsheet has rounded"),
        ({"nodes": NODES.partition("\n")[2]}, "header=False"),
        ({"edges": "0,1,1\n1,0,0\n1,0,0\n", "nodes": None}, "adjacency list or matrix"),
        ({"edges": "1 2 3\n2 3 4\n3 4\n", "nodes": None}, "adjacency list or matrix"),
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
        ({"edges": "source,target", "nodes": "id,x\na,<5\nb,7\nc,8\n"}, "'<5' .* is no number"),
        ({"edges": "source;target", "nodes": "id;x\na;12.500\nb;950\n"}, "decimal point or a thousands separator"),
        ({"edges": "source,target", "nodes": "id,x\na,2024-01-31\nb,2024-02-31\n"}, "'2024-02-31' .* is no date"),
        ({"edges": "source,target", "nodes": "id,split\na,train\nb,tset\n"}, "'tset' .* is none of train"),
        ({"label": "labl"}, "Did you mean 'label'"),
        ({"features": ["label"]}, "cannot also be a feature"),
        ({"nodes": NODES + "".join(f"n{i},1,red,n{i}\n" for i in range(30)), "label": "label"}, "names rather than"),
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
    assume(not any("\n" in text and separator in text for text in ids))  # that may be rows after a stray quote
    folder = tmp_path_factory.mktemp("ids")
    pd.DataFrame({"source": ids, "target": ids[::-1]}).to_csv(folder / "e", sep=separator, index=False)
    pd.DataFrame({"id": ids, "x": 1}).to_csv(folder / "n", sep=separator, index=False)
    assert read_graph(folder / "e", folder / "n").node_ids == ids


def test_predictions_and_the_saved_model_do_not_depend_on_units_or_order(tmp_path):
    edges, nodes = example_tables()
    result, rescaled = (
        drfkit.search(read_graph(edges, table), layers=2, epochs=40, strategy="standard")
        for table in (nodes, nodes.assign(age=nodes.age * 1024))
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
    diagnosed = drfkit.diagnose(read_graph(graph), depths=(1, 2), epochs=5)
    assert diagnosed.edges.iloc[0].tolist() == ["$\\x5<", "$\\x6<", pytest.approx(36 / 66)]
    assert diagnosed.pairs.iloc[0][["hops", "commute time"]].tolist() == [3, pytest.approx(62 * (1 + 2 / 3))]
    assert diagnosed.homophily.iloc[0].tolist() == [
        "first_order",
        62 / 12,
        pytest.approx(60 / 62),
        pytest.approx(5 / 11),
    ]
    assert diagnosed.growth["share of the graph"].iloc[-1] == 1
    assert diagnosed.depth.layers.tolist() == [1, 2]
    assert "x5&lt;" in diagnosed._repr_html_()


def test_a_sampled_source_is_not_taken_for_a_bottleneck(monkeypatch):
    monkeypatch.setattr(diagnosis, "EDGE_VISITS", 0)
    graph = nx.star_graph(300)
    assert max(diagnosis._busiest(graph).values()) < 2 * max(nx.edge_betweenness_centrality(graph).values())


@settings(max_examples=8)
@given(graphs(6))
def test_diagnose_takes_any_graph(graph):
    diagnosed = drfkit.diagnose(Data(edge_index=graph[0], num_nodes=graph[1]))
    assert (diagnosed.summary.nodes[0], len(diagnosed.depth)) == (graph[1], 0)
    assert np.isfinite(diagnosed.pairs["commute time"].to_numpy(float)).all()


def test_diagnose_never_reads_a_test_label():
    data = generate(40, 0.7)
    data.test_mask = torch.arange(40) < 10
    other = data.clone()
    other.y[:10] = 0
    assert repr(drfkit.diagnose(data, (2,), 3)) == repr(drfkit.diagnose(other, (2,), 3))


def test_diagnose_draws_a_bounded_part_of_a_long_path(monkeypatch):
    drawn = []
    monkeypatch.setattr(diagnosis.diagnosis_figure, "draw", lambda graph, *rest: drawn.append(graph))
    monkeypatch.setattr(diagnosis, "EDGE_VISITS", 0)
    path = Data(edge_index=torch.stack([torch.arange(449), torch.arange(1, 450)]), num_nodes=450)
    assert drfkit.diagnose(path).pairs.iloc[0].tolist()[:3] == [0, 449, 449]
    assert len(drawn[0]) == diagnosis.DRAWN
    assert {0, 449} <= set(drawn[0])


def test_diagnose_takes_the_quarters_of_a_quantity_for_classes():
    path = Data(
        edge_index=torch.stack([torch.arange(39), torch.arange(1, 40)]), y=torch.arange(40) ** 2 / 7, num_nodes=40
    )
    report = drfkit.diagnose(path, depths=())
    assert (report.summary.classes[0], report.homophily.homophily[0]) == (4, pytest.approx(36 / 39))


def test_text_in_a_csv_is_never_a_formula():
    table = pd.DataFrame({"id": ["=1+1", "@SUM(A1)", "-1", "@ann", 'a,"b'], "p": -0.5})
    assert pd.read_csv(io.StringIO(tables.csv(table))).id.tolist() == ["'=1+1", "'@SUM(A1)", "-1", "@ann", 'a,"b']
