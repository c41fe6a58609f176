"""Downloads, from a server on loopback that this test starts."""

import dataclasses
import hashlib
import http.server
import io
import os
import pickle
import threading
import zipfile

import pytest
import torch
from typer.testing import CliRunner

import drfkit
from drfkit import datasets
from drfkit.cli import app
from drfkit.datasets import download
from drfkit.datasets.source import ONE_GRAPH
from drfkit.plans.receptive_fields import count_graph
from drfkit.runs import Cell, Job, Worker, execute

GOOD = b"1 2 3 " * 1000


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr("inner/a.txt", GOOD)
            zipped.writestr("../../b.txt", GOOD)
        bodies = {"html": b"<html>Sign in</html>", "changed": GOOD + b"4", "zip": archive.getvalue()}
        how = self.path.split("/")[1] if self.path.endswith(("b.txt", "zip")) else "good"
        body = bodies.get(how, GOOD)
        self.send_response(503 if how == "error" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if how == "half" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Makes `toy`, of two files, the only data set. The second file arrives in the way named."""
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.asked = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in [name for name, source in datasets.CATALOGUE.items() if isinstance(source, datasets.Source)]:
        monkeypatch.delitem(datasets.CATALOGUE, name)
    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DRFKIT_OFFLINE")

    def read(folder):
        x = torch.tensor([[float(word)] for name in "ab" for word in (folder / f"{name}.txt").read_text().split()])
        return {"x": x, "edge_index": torch.tensor([[0], [1]])}

    def serve(how, checksum=True):
        address = f"http://127.0.0.1:{server.server_port}"
        files = {name: f"{address}/{how}/{'all.zip' if how == 'zip' else name}" for name in ("a.txt", "b.txt")}
        monkeypatch.setitem(datasets.CATALOGUE, "toy", datasets.Source("toy", "Toy", ONE_GRAPH, "toy/raw", files, read))
        known = dict.fromkeys(files, f"sha256:{hashlib.sha256(GOOD).hexdigest()}") if checksum else {}
        monkeypatch.setitem(download.checksums(), "toy/raw", known)
        return address, server.asked

    yield serve
    server.shutdown()
    server.server_close()


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(("how", "requests"), [("good", 2), ("zip", 1)])
def test_missing_data_is_downloaded_once(how, requests, serve, tmp_path):
    _, asked = serve(how)
    assert drfkit.load("toy").num_nodes == drfkit.load("toy").num_nodes == 6000
    assert (len(asked), files_in(tmp_path)) == (requests, ["toy/raw/a.txt", "toy/raw/b.txt"])


@pytest.mark.parametrize(
    ("how", "checksum", "cause"),
    [
        ("error", True, "503"),
        ("html", True, "checksum"),
        ("html", False, "cannot be read"),
        ("half", False, "IncompleteRead"),
        ("changed", True, "checksum"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_put_where(how, checksum, cause, serve, tmp_path):
    serve(how, checksum)
    with pytest.raises(datasets.MissingData, match=rf"Put a.txt, b.txt from http.* into {tmp_path}/toy/raw.*{cause}"):
        drfkit.load("toy")
    assert files_in(tmp_path) == []


def test_a_download_shows_progress_is_read_once_and_outlives_a_failed_read(serve, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path / "cache"))
    _, asked = serve("zip")
    source, reads = datasets.CATALOGUE["toy"], []

    def read(folder):
        reads.append(folder)
        if len(reads) == 1:
            raise MemoryError
        return source.read(folder)

    datasets.CATALOGUE["toy"] = dataclasses.replace(source, read=read)
    with pytest.raises(datasets.MissingData, match="the next try will use the archive"):
        datasets.require(["toy"])
    assert "100%" in capsys.readouterr().err
    datasets.require(["toy"])
    assert drfkit.load("toy").num_nodes == 6000
    assert (len(asked), len(reads), files_in(tmp_path / "toy")) == (1, 2, ["raw/a.txt", "raw/b.txt"])


def test_a_file_that_changes_on_disk_is_named_and_nothing_is_trained_on_it(serve, tmp_path):
    serve("good")
    drfkit.load("toy")
    (tmp_path / "toy/raw/b.txt").write_bytes(GOOD[:-6])
    with pytest.warns(UserWarning, match=r"b\.txt differ from the published"):
        drfkit.load("toy")
    with pytest.raises(ValueError, match=r"b\.txt differ from the published"):
        execute([Job("toy", Cell(count_graph, "statistics", "toy", {}), (0,))], Worker(tmp_path))


@pytest.mark.parametrize(("mirror", "origin"), [("good", "error"), ("changed", "good")])
def test_the_mirror_is_tried_first_and_the_origin_next(mirror, origin, serve, monkeypatch):
    address, asked = serve(origin)
    monkeypatch.setenv("DRFKIT_MIRROR", f"{address}/{mirror}/")
    assert drfkit.load("toy").num_nodes == 6000
    assert asked[0] == f"/{mirror}/toy/raw/a.txt"


def test_offline_or_with_no_place_to_write_nothing_is_asked(serve, tmp_path, monkeypatch):
    _, asked = serve("good")
    (tmp_path / "toy").touch()
    with pytest.raises(datasets.MissingData, match="Not a directory"):
        drfkit.load("toy")
    monkeypatch.setenv("DRFKIT_OFFLINE", "1")
    with pytest.raises(datasets.MissingData, match="DRFKIT_OFFLINE"):
        drfkit.load("toy")
    assert asked == []


def test_the_data_command_lists_fetches_and_verifies(serve, tmp_path):
    serve("good")
    states = [CliRunner().invoke(app, ["data", *names]).stdout.split()[1] for names in ([], ["TOY"], [])]
    assert states == ["missing", "verified", "present"]
    (tmp_path / "toy/raw/a.txt").write_text("1")
    result = CliRunner().invoke(app, ["data", "toy"])
    assert (result.exit_code, (tmp_path / "toy/raw/a.txt").read_text()) == (1, "1")
    assert "a.txt differ from the published" in result.output


def test_a_planetoid_pickle_cannot_run_code(tmp_path, monkeypatch):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    monkeypatch.setenv("DRFKIT_DATA", str(tmp_path))
    source = datasets.CATALOGUE["cora"]
    source.path.mkdir(parents=True)
    for file in source.files:
        (source.path / file).write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(ValueError, match="asks to run"), pytest.warns(UserWarning, match="differ"):
        drfkit.load("cora")
    assert not (tmp_path / "made").exists()


def test_every_checksum_belongs_to_a_file():
    sources = [
        source
        for source in datasets.CATALOGUE.values()
        if dataclasses.is_dataclass(source) and hasattr(source, "files")
    ]
    wanted = {(source.folder, file) for source in sources for file in source.files}
    assert {(folder, file) for folder, files in download.checksums().items() for file in files} <= wanted
