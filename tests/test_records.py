"""Records of format 1 beside those of today, on a copy of one that 0.2.0 wrote."""

import json
import shutil

import pytest

import drfkit
from drfkit import plans
from drfkit.runs import read_cell
from drfkit.runs.records import beside, files_of, write_record

from .test_package import RELEASED


@pytest.fixture
def old(tmp_path):
    shutil.copytree(RELEASED / "runs", tmp_path / "runs")
    (file,) = tmp_path.glob("runs/*/*/*.json")
    return file


def plan_of(out, **parameters):
    part = {"models": "mpnndrf_paper", "datasets": "demo_homophilic", "tables": "sound", "seeds": "0"}
    return plans.node_classification(out=out, overrides="epochs=60,patience=30", **part | parameters)


def test_an_old_record_is_reused_where_it_lies_and_its_weights_are_sought_beside_it(old, tmp_path):
    before, plan = old.read_bytes(), plan_of(tmp_path)
    assert plan.run() == (0, 1)
    (file,) = files_of(tmp_path, plan.jobs[0].cell)
    assert (file.read_bytes(), beside(file, "weights").stem) == (before, old.stem)


def test_force_replaces_an_old_record_and_no_other_seed(old, tmp_path):
    (other := old.with_name(old.name.replace("-0.", "-10."))).write_text(
        json.dumps(json.loads(old.read_text()) | {"seed": 10})
    )
    assert plan_of(tmp_path, force=True).run() == (1, 0)
    assert (old.exists(), other.exists()) == (False, True)
    assert drfkit.load_runs(tmp_path, stale=True)[["seed", "format"]].to_numpy().tolist() == [[0, 2], [10, 1]]


def test_a_seed_in_both_formats_counts_once_as_the_newer(old, tmp_path):
    before, cell = old.read_text(), plan_of(tmp_path).jobs[0].cell
    write_record(tmp_path, cell, 0, json.loads(before)["data"], {"scores": {"test": 0.125}, "seconds": 1})
    old.write_text(before)  # as when two reports folders are merged
    assert read_cell(tmp_path, cell)[0]["scores"] == {"test": 0.125}
    assert drfkit.load_runs(tmp_path).test.tolist() == [0.125]


@pytest.mark.parametrize("content", ['{"format": 1, "se', "[]", '{"format": 1}', '{"format": "1"}'])
def test_a_damaged_old_record_is_named_until_its_run_is_made_again(content, old, tmp_path, recwarn):
    data, cell = json.loads(old.read_text())["data"], plan_of(tmp_path).jobs[0].cell
    old.write_text(content)
    with pytest.warns(UserWarning, match=f"{old.name} is damaged"):
        assert read_cell(tmp_path, cell) == {}
    assert files_of(tmp_path, cell) == [old]  # so `verify` fails it
    write_record(tmp_path, cell, 0, data, {"scores": {"test": 1}, "seconds": 1})
    assert (len(drfkit.load_runs(tmp_path)), len(recwarn)) == (1, 0)


def test_a_record_of_a_later_format_is_never_taken_for_a_damaged_one(old, tmp_path):
    plan = plan_of(tmp_path)
    plan.jobs[0].cell.path(tmp_path, 0, json.loads(old.read_text())["data"]).write_text('{"format": 3}')
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        plan.run()
