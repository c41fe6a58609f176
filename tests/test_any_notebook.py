"""A user's notebooks under `drfkit run`, and what a kernel shows when things go wrong."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbformat.v4 import new_code_cell, new_notebook
from typer.testing import CliRunner

import drfkit
from drfkit import tasks
from drfkit.cli import app
from drfkit.locations import NOTEBOOKS

from .test_cli import notebook_of


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRFKIT_DATA", "data")
    monkeypatch.setenv("JUPYTER_PATH", "")
    monkeypatch.setenv("PYTHONPATH", str(Path(drfkit.__file__).parents[1]))


def command(*arguments):
    return CliRunner().invoke(app, list(arguments))


def test_a_notebook_runs_beside_its_file_and_paths_on_the_command_line_are_the_commands(tmp_path):
    (project := Path("my project")).mkdir()
    (project / "helper.py").write_text("WORD = 'imported'")
    (project / "input.txt").write_text("beside")
    Path("input.txt").write_text("given")
    code = "import os, helper\nopen('made.txt', 'w').write(f'{helper.WORD} {open(\"input.txt\").read()}')"
    nbformat.write(new_notebook(cells=[new_code_cell(code)]), project / "tour.ipynb")  # no parameters, no kernel's name
    code = "import os; print(open('made.txt').read(), open(file).read(), [count, name], os.environ['DRFKIT_DATA'])"
    notebook_of(project / "ν {2}.ipynb", "file = 'input.txt'\ncount = None\nname = 'a'", code)

    options = ["-p", "file", "input.txt", "-p", "count", "3", "-p", "name", "7"]
    result = command("run", "my project/tour.ipynb", "my project/ν {2}.ipynb", *options)
    assert result.exit_code == 0, result.output
    assert f"imported beside given [3, '7'] {tmp_path / 'data'}" in result.output
    assert "tour.ipynb has no parameter file, count, name, and runs without." in result.output
    copies = {path.as_posix() for path in Path("reports").rglob("*.ipynb")}
    assert copies == {"reports/notebooks/tour/tour.ipynb", "reports/notebooks/ν {2}/ν {2}.ipynb"}


@pytest.mark.parametrize(
    ("declared", "options", "cause"),
    [
        ("", ["--profile", "paper"], "There is no parameter 'profile'. Assign it in a cell that has the tag"),
        ("size = 1", ["--jobs", "2"], "Unknown parameter 'jobs'. Choose from: size."),
        ("size = 1", ["-p", "sise", "2"], "Did you mean 'size'?"),
        ("size = 1", ["--out", "mine.ipynb"], "out must be a folder"),
    ],
)
def test_an_option_that_a_notebook_cannot_honour_is_refused(declared, options, cause):
    notebook_of(Path("mine.ipynb"), declared, "")
    result = command("run", "mine.ipynb", *options)
    assert (result.exit_code, cause in result.output) == (1, True), result.output


def test_no_executed_copy_replaces_a_notebook_or_another_copy():
    for folder in ("a", "b", "reports/notebooks/mine"):
        Path(folder).mkdir(parents=True)
        notebook_of(Path(folder, "mine.ipynb"), "", "")
    assert "Rename one" in command("run", "a/mine.ipynb", "b/mine.ipynb").output
    assert "where the executed copy goes" in command("run", "reports/notebooks/mine/mine.ipynb").output


def test_a_renamed_copy_is_checked_with_its_own_defaults_before_any_kernel_starts(tmp_path):
    Path("copies").mkdir()
    text = (NOTEBOOKS / "node_classification.ipynb").read_text(encoding="utf-8")
    Path("copies/mine.ipynb").write_text(text.replace("models = None", "models = 'gcn'"), encoding="utf-8")
    assert "0 runs done, 8 missing" in command("status", "copies/mine.ipynb").output
    assert "seeds must be" in command("run", "copies/mine.ipynb", "-p", "seeds", "x").output
    (task,) = tasks.prepare(["copies/mine.ipynb"], [])
    assert task.folder == tmp_path / "reports/demo/node_classification"


def test_the_template_runs_by_name_but_not_unasked():
    assert [task.notebook for task in tasks.prepare(["template"], [])] == [NOTEBOOKS / "template.ipynb"]
    assert "template" not in {task.notebook.stem for task in tasks.prepare([], [])}


def test_a_copy_of_the_template_trains_in_two_processes_and_its_report_opens_from_its_folder(monkeypatch):
    assert command("init", "mine").exit_code == 0
    monkeypatch.chdir("mine")
    shutil.copy("template.ipynb", "my table.ipynb")
    result = command("run", "my table.ipynb", "--jobs", "2", "-p", "depths", "[1, 2]", "-p", "seeds", "0")
    assert result.exit_code == 0, result.output
    assert "Trained 8 runs" in result.output
    (executed,) = Path("reports").rglob("*.ipynb")
    (link,) = re.findall(r"\[Open the report\]\((.+?)\)", executed.read_text(encoding="utf-8"))
    assert Path(unquote(link)) == executed.with_name("README.md") == Path("reports/demo/template/README.md")
    assert "Accuracy with 2 layers" in Path(unquote(link)).read_text(encoding="utf-8")
    assert set(drfkit.load_runs("reports").layers) == {1, 2}


def test_a_refusal_fails_the_command_with_its_message():
    code = "import drfkit; drfkit.plans.parameters(globals()); drfkit.load(name)"
    notebook_of(Path("mine.ipynb"), "name = 'texs'", code)
    result = command("run", "mine.ipynb")
    assert (result.exit_code, "ValueError: Unknown data set 'texs'" in result.output) == (1, True), result.output
    (error,) = nbformat.read("reports/notebooks/mine.ipynb", 4).cells[-1].outputs
    assert error.traceback[0].startswith("ValueError: Unknown data set 'texs'. Did you mean 'texas'?")


SLOW = """
import time
import drfkit
from drfkit.plans import Cell, Entry, experiment, parameters, procedure
from drfkit.reporting import Report

@procedure("slow")
def slow(run):
    if run.seed == stuck:
        print("waiting", flush=True)
        time.sleep(600)
    return {"scores": {"test": 1}}

@experiment("Slow")
def mine(request):
    yield Entry("Slow", Cell(slow, "slow", "demo_homophilic", {}), range(3))

report, stuck = Report(mine(**parameters(globals()))), 1
"""


def test_a_kernel_shows_refusals_and_interrupts_in_brief_and_bugs_in_full():
    manager, client = start_new_kernel(startup_timeout=300)

    def run(code):
        """Its status, and its traceback as text."""
        lines = []

        def on_output(message):
            lines.extend(message["content"].get("traceback", ()))
            if "waiting" in message["content"].get("text", ""):
                manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=on_output, stop_on_error=False, timeout=300)
        return reply["content"]["status"], re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    try:
        assert run(SLOW) == ("ok", "")
        status, text = run("mine(seeds='three')")
        assert (status, text.startswith("ValueError: seeds must be"), len(text.splitlines())) == ("error", True, 2)
        assert "request.py" in run("%tb")[1]
        assert run("mine(profile='reference')")[1].startswith("ValueError: drfkit has no results of mine")
        for bug in ("raise ValueError('mine')", "drfkit.runs.worker._number('x')", "import json; json.loads('x')"):
            status, text = run(bug)
            assert (status, "Traceback" in text, bug in text) == ("error", True, True), text

        brief = "Interrupted. The finished runs are kept in reports. Run this again to resume."
        assert run("report.run()") == ("error", brief)
        assert run("stuck = None; report.run(); assert report.tally == (2, 1)") == ("ok", "")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
