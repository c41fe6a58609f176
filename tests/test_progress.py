"""A bar shows only to someone who is waiting for it."""

import io
import sys
from types import SimpleNamespace

import IPython
import pytest

import drfkit
from drfkit import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream, quiet_seconds=0):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    drfkit.search(drfkit.load("demo_homophilic"), layers=1, epochs=2, strategy="standard")
    return stream.getvalue()


def test_a_search_has_one_bar_in_a_terminal_and_clears_it(monkeypatch):
    text = shown(monkeypatch, Terminal())
    assert "Searching" in text
    assert "Training" not in text
    assert not text.rstrip("\r").rpartition("\r")[2].strip()


def test_a_log_a_short_wait_and_a_worker_get_none(monkeypatch):
    assert shown(monkeypatch, io.StringIO()) == shown(monkeypatch, Terminal(), quiet_seconds=3600) == ""
    monkeypatch.setattr("multiprocessing.parent_process", object)
    assert shown(monkeypatch, Terminal()) == ""


@pytest.mark.parametrize("interactive", [False, True])
def test_a_kernel_shows_it_only_if_someone_could_type(interactive, monkeypatch):
    kernel = SimpleNamespace(get_parent=lambda: {"content": {"allow_stdin": interactive}})
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=kernel))
    assert progress._watched() == interactive
