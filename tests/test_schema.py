"""What each column of a user's table is taken for, and a saved model on new tables."""

import json
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import drfkit
from drfkit import MpnnDRF, read_graph

RELEASED = Path(__file__).with_name("released")
N = 120
RNG = np.random.default_rng(0)
ROW, Y = np.arange(N), RNG.integers(2, size=N)
EDGES = pd.DataFrame({"source": RNG.integers(N, size=200), "target": RNG.integers(N, size=200)})
GCN = {"architecture": "first_order/sys_norm/sum/none -> last", "epochs": 2}


def nodes(**columns):
    return pd.DataFrame({"id": ROW, "label": np.array(["a", "b"])[Y], "size": ROW % 7} | columns)


def saved(table, folder, **how):
    table.to_csv(folder / "nodes.csv", index=False, **how)
    return folder / "nodes.csv"


def column(data, name):
    return next(column for column in data.schema.columns if column.name == name)


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        ([f"{40 + i % 80} kg" for i in ROW], "number", 40),
        ([f"${i}.50" for i in ROW], "number", 0.5),
        ([f"{i % 9}%" for i in ROW + 3], "number", 3),
        ([f"{i + 1} 000" for i in ROW], "number", 1000),
        (["TRUE", "false"] * 60, "number", 1),
        (pd.Timestamp("1970-01-11") + pd.to_timedelta(ROW % 90, "D"), "date", 10),
        ([f"{1 + i % 28}/02/1970" for i in ROW], "date", 31),
        ([f"Feb {2 + i % 20}, 1970" for i in ROW], "date", 32),
        ([f"EUR {i + 1},250.5" for i in ROW], "number", 1250.5),
        (["Marseille 13", "Decade 20"] * 60, "category", 0),
        ([f"-${i + 5}" for i in ROW], "number", -5),
        ([f"{i % 30 + 1} year{'s' if i % 30 else ''}" for i in ROW], "number", 1),
        (["1.2.0", "1.10.3"] * 60, "category", 0),
        (["1st", "2nd", "3rd"] * 40, "category", 1),
        (["02134", "10001"] * 60, "category", 1),
    ],
)
def test_a_column_has_the_type_of_what_it_holds(values, kind, first, tmp_path):
    for table in (nodes(odd=values), saved(nodes(odd=values), tmp_path)):
        data = read_graph(EDGES, table)
        assert (column(data, "odd").type, data.x[0, 1]) == (kind, first)


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("accountId", RNG.integers(10**6, size=N), "look like ids"),
        ("phone", RNG.integers(10**9, 10**10, N), "look like ids"),
        ("n", ROW + 1, "look like ids"),
        ("title", [f"Book {i}" for i in ROW], "look like names"),
        ("born", [f"{1 + i % 12}/{1 + i % 5}/2020" for i in ROW], "several ways"),
        ("at", [f"{i % 12}:30 pm" for i in ROW], "several ways"),
        ("hash", [f"{RNG.integers(2**40):x}" for _ in ROW], "look like names"),
        ("code", 5 - Y, "repeats the label"),
        ("word", np.array(["x", "w"])[Y], "repeats the label"),
    ],
)
def test_a_column_that_is_no_feature_is_left_out_with_the_reason(name, values, why):
    with pytest.warns(UserWarning, match=f"{name}.* left out: .*{why}"):
        data = read_graph(EDGES, nodes(**{name: values}))
    assert data.feature_names == ["size"]
    assert why in data.schema.table().set_index("column").details[name]


def test_the_schema_of_a_wide_table_is_short():
    words = {f"word {i}": RNG.integers(1 + i % 2, size=N) for i in range(100)}
    table = read_graph(EDGES, nodes(**words)).schema.table()
    assert table.details[1:3].tolist() == ["51 columns", "50 columns; the same in every row"]
    assert len(table) == 7


def test_options_overrule_what_a_column_looks_like():
    table = nodes(n=ROW + 1, zone=ROW % 3, views=RNG.integers(10**6, size=N))
    data = read_graph(EDGES, table, numeric=["n"], categorical=["zone"], ignore=["size"])
    assert data.feature_names == ["n", "zone = 0", "zone = 1", "zone = 2", "views"]
    with pytest.raises(ValueError, match=r"'3 lb' .* is no number"):
        read_graph(EDGES, nodes(weight=[f"{i} {'lb' if i == 3 else 'kg'}" for i in ROW]))


def test_a_column_that_settles_the_label_is_used_only_if_new_rows_have_it():
    label, score = np.where(ROW < 100, np.array(["a", "b"])[Y], ""), Y + RNG.random(N) / 2
    with pytest.warns(UserWarning, match="'score' alone gives the label away"):
        assert "score" in read_graph(EDGES, nodes(label=label, score=score)).feature_names
    with pytest.warns(UserWarning, match="'score' is left out: it is blank in every row without a label"):
        assert read_graph(EDGES, nodes(label=label, score=np.where(ROW < 100, score, np.nan))).feature_names == ["size"]
    with pytest.warns(UserWarning, match="'is_0' is left out: it repeats the label"):
        read_graph(EDGES, nodes(label=ROW % 3, is_0=ROW % 3 == 0))
    with pytest.warns(UserWarning, match="'logged' is left out: it repeats the label"):
        read_graph(EDGES, nodes(label=score, logged=np.log(score)))


@pytest.mark.parametrize(
    ("label", "options", "classes"),
    [
        (RNG.integers(10**4, size=N), {}, []),
        (ROW % 3 + 0.5, {}, []),
        (ROW % 3 * 30, {}, ["0", "30", "60"]),
        (ROW % 3, {"numeric": ["label"]}, []),
        (ROW % 22, {}, [str(i) for i in range(22)]),
        (["Yes", "no", "yes", "yes "] * 30, {}, ["no", "yes"]),
        (["A", "a"] * 60, {"categorical": ["label"]}, ["A", "a"]),
        (["active", "inactive"] * 60, {}, ["inactive", "active"]),
        (["EU", "NA", "AS"] * 40, {}, ["AS", "EU", "NA"]),
        (["1", "2.0", "NA"] * 40, {}, ["1", "2"]),
    ],
)
def test_a_target_is_classes_or_a_quantity(label, options, classes):
    data = read_graph(EDGES, nodes(label=label), **options)
    assert (data.class_names, data.schema.kind) == (classes, "class" if classes else "regression")
    assert classes or data.y.flatten().tolist() == label.tolist()


def test_a_target_that_could_be_either_is_not_guessed_at():
    with pytest.raises(ValueError, match="may be classes or a quantity"):
        read_graph(EDGES, nodes(visits=ROW % 22), "visits")
    with pytest.raises(ValueError, match="two classes, or all be quantities, but 'size'"):
        read_graph(EDGES, nodes(), ["label", "size"])
    with pytest.raises(ValueError, match=r"'#DIV/0!' .* is no number"):
        read_graph(EDGES, nodes(label=["#DIV/0!", *ROW[1:] % 3]))
    with pytest.warns(UserWarning, match="NA means unlabelled"):
        assert read_graph(EDGES, nodes(label=["cat", "dog", "NA"] * 40)).y[:3].tolist() == [0, 1, -1]


def test_several_targets_are_masked_where_blank():
    data = read_graph(EDGES, nodes(a=["yes", "no", ""] * 40, b=[1, None] * 60), ["a", "b"])
    assert (data.schema.kind, data.y[:3].nan_to_num(9).tolist()) == ("multilabel", [[1, 1], [0, 9], [9, 1]])


def test_a_caption_is_no_target_and_the_search_says_which_could_be():
    data = read_graph(EDGES, pd.DataFrame({"Id": ROW, "Label": [f"Book {i}" for i in ROW], "party": ["x", "y"] * 60}))
    with pytest.raises(ValueError, match="Set label to one of: party"):
        drfkit.search(data)


PART = np.array(["train", "Train", "train", "valid", "test"] * 24)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Split": PART}, {}),
        ({"set": PART}, {}),
        ({"mine": PART, "theirs": PART[::-1]}, {"split": "mine"}),
        ({"train_mask": ROW % 5 < 3, "val_mask": ROW % 5 == 3, "test_mask": ROW % 5 == 4}, {}),
        ({"split": np.where(PART == "test", "test", "train")}, {}),
        ({"is_train": PART != "test"}, {}),
    ],
)
def test_the_users_split_is_the_split_and_no_feature(columns, options):
    data = read_graph(EDGES, nodes(**columns), **options)
    part = drfkit.search(data, **GCN).predictions().part
    assert data.feature_names == ["size"]
    assert ((part == "test") == (PART == "test")).all()
    assert 18 <= (part == "val").sum() <= 24


def test_a_test_label_changes_neither_the_schema_nor_a_prediction():
    table = nodes(split=PART)
    scrambled = table.assign(label=np.where(PART == "test", [f"{i} new" for i in ROW], table.label))
    a, b = (read_graph(EDGES, rows) for rows in (table, scrambled))
    assert a.schema == b.schema
    assert drfkit.search(a, **GCN).predict_proba().equal(drfkit.search(b, **GCN).predict_proba())


CELLS = {
    "number": st.floats(-1e6, 1e6, width=32).map(repr),
    "count": st.integers(0, 3).map(str),
    "weight": st.integers(0, 500).map("{} kg".format),
    "flag": st.sampled_from(["true", "False"]),
    "day": st.dates().map(lambda day: day.replace(year=2000).isoformat()),
    "colour": st.sampled_from(["red", "Red", "a = b", "NA", "é;,"]),
}


@settings(max_examples=25)
@given(
    st.lists(st.fixed_dictionaries({k: v | st.just("") for k, v in CELLS.items()}), min_size=3, max_size=9), st.data()
)
def test_any_rows_read_like_a_saved_model_have_the_features_that_they_had(tmp_path_factory, rows, draw):
    folder, edges = tmp_path_factory.mktemp("like"), pd.DataFrame({"source": [], "target": []})
    table = pd.DataFrame(rows).assign(id=[f"n{i}" for i in range(len(rows))], size=np.arange(len(rows)) / 4)
    with warnings.catch_warnings(action="ignore"):
        data = read_graph(edges, saved(table, folder), categorical=draw.draw(st.sampled_from([[], ["count"]])))
    model = MpnnDRF(GCN["architecture"], data.num_features, 2)
    model.schema = data.schema
    model.save(folder / "model.pt")
    chosen = draw.draw(st.lists(st.sampled_from(range(len(rows))), min_size=1, unique=True))
    new = table.iloc[chosen, ::-1].rename(columns=str.upper).assign(further=1)
    assert read_graph(edges, saved(new, folder, sep=";"), like=MpnnDRF.load(folder / "model.pt")).x.equal(
        data.x[chosen]
    )


class TestASavedModel:
    TABLE = nodes(
        zone=np.where(ROW % 3, 10, 20), mass=[f"{i},5 kg" for i in ROW], age=[None, *np.linspace(20, 60, N - 1)]
    )

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls):
        return drfkit.search(read_graph(EDGES, cls.TABLE, categorical=["zone"]), **GCN)

    @pytest.mark.parametrize(
        ("new", "cause"),
        [
            (TABLE.rename(columns={"zone": "area"}), "needs the column 'zone'"),
            (TABLE.assign(zone=ROW), "most values of 'zone' are new"),
            (TABLE.assign(size="big"), "'big' .* no finite number"),
            (TABLE.assign(size=""), "'size', but it is empty"),
            (TABLE.assign(mass="3 lb"), "'3 lb' .* in 'kg'"),
            (TABLE.assign(mass="3.500 kg"), "decimal point or a thousands separator"),
        ],
    )
    def test_refuses_a_table_that_it_cannot_read_as_in_training(self, result, new, cause):
        with pytest.raises(ValueError, match=cause):
            read_graph(EDGES, new, like=result.model)

    def test_predicts_as_the_search_did(self, result):
        new = self.TABLE.astype({"zone": float}).assign(label=np.where(Y, "B", ""))
        table, expected = result.model.predictions(read_graph(EDGES, new, like=result.model)), result.predictions()
        pd.testing.assert_frame_equal(table.drop(columns="label"), expected.drop(columns=["label", "part"]), atol=1e-5)
        assert table.label.tolist() == np.where(Y, "b", "").tolist()
        assert "label" not in result.model.predictions(read_graph(EDGES, new.drop(columns="label"), like=result.model))

    def test_keeps_its_decimal_mark_unless_the_table_plainly_has_the_other(self, result):
        for mass in ("3,500 kg", "3.5 kg", "3,5"):
            assert read_graph(EDGES, self.TABLE.assign(mass=mass), like=result.model).x[0, 3] == 3.5
        grouped = read_graph(EDGES, nodes(size=["12.500", "950"] * 60), decimal=",")
        assert read_graph(EDGES, nodes(size="12.500"), like=drfkit.search(grouped, **GCN).model).x[0, 0] == 12500

    def test_refuses_a_table_whose_blanks_were_filled_afresh(self, result):
        with pytest.raises(ValueError, match="like=model"):
            result.model(read_graph(EDGES, self.TABLE.assign(age=self.TABLE.age + 30), categorical=["zone"]))

    def test_names_a_category_that_it_never_saw(self, result):
        with pytest.warns(UserWarning, match="'zone', 1 rows count as blank, being new to the model: 30"):
            read_graph(EDGES, self.TABLE.assign(zone=[30, *self.TABLE.zone[1:]]), like=result.model)


def test_a_model_of_a_graph_without_features_follows_that_graph_and_refuses_another():
    graph = nx.stochastic_block_model([30] * 3, 0.01 + 0.29 * np.eye(3), seed=0)
    model = drfkit.search(read_graph(graph, label="block"), **GCN | {"epochs": 40}).model
    later = nx.Graph([(90, 0), (90, 1), (90, 2), *list(graph.edges)[::-1]])
    later.remove_edges_from(list(graph.edges)[::12])
    table = model.predictions(read_graph(later, like=model))
    assert (table.predicted.astype(int) == table.id.astype(int) % 90 // 30).mean() > 0.9
    assert table.set_index("id").predicted["90"] == "0"
    for other in (nx.relabel_nodes(graph, lambda node: node * 7 % 90), nx.relabel_nodes(graph, "n{}".format)):
        with pytest.raises(ValueError, match="position in that graph"):
            read_graph(other, like=model)


@pytest.mark.parametrize("name", ["tables", "featureless", "solubility", "wetness"])
def test_a_model_of_format_1_reads_and_predicts_as_it_did(name, tmp_path):
    case, model = json.loads((RELEASED / "own-data-1.json").read_text())[name], MpnnDRF.load(RELEASED / f"{name}-1.pt")
    if name == "tables":
        files = [tmp_path / table for table in ("edges", "nodes")]
        for file in files:
            file.write_text(case[file.name])
    else:
        files = [nx.karate_club_graph() if name == "featureless" else pd.DataFrame({"smiles": case["smiles"]})]
    model.save(tmp_path / "again.pt")
    scores = torch.tensor(case["scores"])
    for loaded in (model, MpnnDRF.load(tmp_path / "again.pt")):
        with warnings.catch_warnings(action="ignore"):
            data = read_graph(*files, like=loaded)
        torch.testing.assert_close(loaded(data), scores, atol=1e-5, rtol=1e-5)
        classes = loaded.names.get("classes")
        expected = [classes[i] for i in scores.argmax(1)] if classes else pytest.approx(scores[:, 0].tolist(), abs=1e-5)
        assert loaded.predictions(data).predicted.tolist() == expected
    if name == "featureless":
        files[0].remove_edge(0, 1)
        with pytest.raises(ValueError, match="not the edges of training"):
            read_graph(*files, like=model)
