import json
import os
import re
import subprocess
import sys

import nbformat
import pytest
from typer.testing import CliRunner

from drfkit import tasks
from drfkit.cli import app
from drfkit.locations import NOTEBOOKS
from drfkit.plans import EXPERIMENTS, parameters

from .test_runs import PLUGIN

PART = ["-p", "datasets", "demo_homophilic", "-p", "seeds", "0,1", "-p", "overrides", "epochs=3,lr=0.02"]


def python(*arguments, cwd):
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def test_run_uses_its_own_interpreter_and_plain_papermill_reuses_its_records(tmp_path, monkeypatch):
    foreign = tmp_path / "jupyter/kernels/python3"
    foreign.mkdir(parents=True)
    (foreign / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "", "language": "python"}))
    part = [*PART, "-p", "plugins", PLUGIN, "-p", "models", "my_sage,mpnndrf", "-p", "tag", "mine"]
    with monkeypatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
        done = python("drfkit", "run", "node_classification", "--out", "my {reports}", *part, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert ("[8/8]" in done.stdout, "leaked" in done.stderr) == (True, False)  # as Triton says if gc is frozen
    assert "Trained 8 runs" in done.stdout

    folder = tmp_path / "my {reports}/demo/node_classification-mine"
    made = {"node_classification.ipynb", "table4_sound.csv", "table4_released.tex"}
    assert made <= {file.name for file in folder.iterdir()}
    report = (folder / "README.md").read_text()
    assert all(text in report for text in ("This is a demo", "| my_sage |", "lr = 0.02"))
    assert "| published |" not in report

    notebook = NOTEBOOKS / "node_classification.ipynb"
    part += ["-p", "out", "my {reports}", "-p", "profile", "demo"]
    done = python("papermill", notebook, "out.ipynb", *part, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Trained 0 runs and reused 8" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")


def test_a_notebook_refuses_an_injected_parameter_that_it_does_not_declare():
    def taken(injected):
        return parameters({"In": ["", "seeds = None\ndepth: int = 2", f"# Parameters\n{injected}"], "seeds": 3})

    assert taken("seeds = 3\ndepth = 4") == {"seeds": 3}
    for mistyped, meant in (("seed", "seeds"), ("Seeds", "seeds"), ("dept", "depth")):
        with pytest.raises(ValueError, match=f"Unknown parameter '{mistyped}'. Did you mean '{meant}'"):
            taken(f"{mistyped} = 3")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "seed", "3"], "Unknown parameter 'seed'. Did you mean 'seeds'?"),
        (["nodes"], "Unknown notebook 'nodes'"),
        (["node_classification", "-p", "overrides", "lr=-1"], "lr must be"),
        (["absent.ipynb"], "There is no notebook at absent.ipynb"),
        (["lrgb", "--profile", "reference", "--force"], "takes no force"),
        (["receptive_fields", "--profile", "quick"], "No data for actor"),
    ],
)
def test_run_refuses_before_starting_a_kernel(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    monkeypatch.setattr(tasks, "launch", lambda *args: pytest.fail("a kernel was started"))
    result = CliRunner().invoke(app, ["run", *arguments, "--out", str(tmp_path)])
    assert result.exit_code == 1
    assert cause in result.output


@pytest.mark.parametrize("name", list(EXPERIMENTS))
def test_each_notebook_declares_what_its_experiment_takes(name):
    cells = json.loads((file := NOTEBOOKS / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    (cell,) = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    defaults = {}
    exec("".join(cell["source"]), {}, defaults)
    assert tasks.Notebook.read(str(file)) == (file, defaults, name)
    (task,) = tasks.prepare([name], [("jobs", 2)])
    assert task.plan.request.profile == "demo"
    assert not task.plan.jobs or {"force", "jobs", "slurm"} <= defaults.keys()


def notebook_of(path, declared, code):
    cells = [nbformat.v4.new_code_cell(declared, metadata={"tags": ["parameters"]}), nbformat.v4.new_code_cell(code)]
    kernel = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def test_parameters_are_found_however_they_are_assigned(tmp_path):
    source = "%precision 3\nseeds: str | None = None\noverrides = 'lr=1'  # or a=b\ntag = out = dict(x=1)"
    notebook = tasks.Notebook.read(str(notebook_of(tmp_path / "a.ipynb", source, "")))
    assert notebook.defaults == {"seeds": None, "overrides": "lr=1", "tag": ..., "out": ...}
    with pytest.raises(ValueError, match="is not Python"):
        tasks.Notebook.read(str(notebook_of(tmp_path / "a.ipynb", "seeds = = 1", "")))


def test_a_dead_kernel_stops_no_other_notebook_under_a_long_tmpdir_and_windows_encoding(tmp_path):
    declared = "profile = 'demo'\nseeds: str | None = None\njobs = 1"
    first = notebook_of(tmp_path / "lrgb.ipynb", declared, "import os; os.kill(os.getpid(), 9)")
    second = notebook_of(tmp_path / "qm9.ipynb", declared, "print('ν', seeds)")
    (long := tmp_path / ("t" * 90)).mkdir()
    command = [sys.executable, "-m", "drfkit", "run", first, second, "-p", "seeds", "0-2", "--jobs", "2"]
    environment = os.environ | {"TMPDIR": str(long), "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert (done.returncode, "ν 0-2" in done.stdout.splitlines()) == (1, True), done.stderr
    (line,) = done.stderr.splitlines()
    assert "The kernel of lrgb died" in line


def test_status_counts_runs_and_names_missing_data(tmp_path, monkeypatch):
    def status(*arguments):
        return CliRunner().invoke(app, ["status", "node_classification", "--out", str(tmp_path), *arguments]).output

    EXPERIMENTS["node_classification"](out=tmp_path, models="majority").run()
    assert "8 runs done, 8 missing" in status("-p", "models", "majority,mlp")
    assert "0 runs done, 16 missing" in status("-p", "models", "majority,mlp", "--force")
    assert "nothing to train" in status("--profile", "reference")
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    paper = status("--profile", "paper", "-p", "models", "gcn,mpnndrf_paper")
    assert re.search(r"0 runs done, 960 missing, estimated time \d", paper)
    assert "unknown" not in paper
    assert "No data for cs" in paper


def test_init_copies_the_notebooks_and_keeps_an_edited_one(tmp_path):
    (tmp_path / "tour.ipynb").write_text("mine")
    assert "Kept your" in CliRunner().invoke(app, ["init", str(tmp_path)]).output
    assert {file.stem for file in tmp_path.glob("*.ipynb")} == {*EXPERIMENTS, "START_HERE", "template"}
    assert (tmp_path / "tour.ipynb").read_text() == "mine"
