"""What a run will cost, from the records of those that ran."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..locations import REFERENCE
from .hardware import cpu_name
from .records import Cell, read_cell


def _work(cell: Cell, record: dict[str, Any]) -> float:
    return cell.procedure.work(cell.settings, record) if cell.procedure.work else 1


def _of_one_machine(records: Iterable[dict[str, Any]], on_gpu: bool) -> list[dict[str, Any]]:
    """Those from the machine most like this one. A GPU's times say nothing of a CPU's."""
    machines: dict[tuple[bool, str], list[dict[str, Any]]] = {}
    for record in records:
        device = record.get("device", "cpu")
        if device == "cpu":
            machines.setdefault((False, record.get("cpu", "")), []).append(record)
        elif on_gpu:
            machines.setdefault((True, device), []).append(record)
    ranked = sorted(machines, key=lambda machine: (machine[0], machine[1] == cpu_name(), len(machines[machine])))
    return machines[ranked[-1]] if ranked else []


def _seconds(record: dict[str, Any]) -> float:
    """A run cannot have needed longer than its processor time; the rest was other work on the machine."""
    on_cpu = record.get("device", "cpu") == "cpu"
    return min(record["seconds"], record.get("core_seconds", np.inf) if on_cpu else np.inf)


def seconds_a_run(cell: Cell, out: Path, alike: Iterable[Cell] = (), on_gpu: bool = False) -> float:
    """From the cell's own records, else the reference's, else scaled from those of cells `alike`. NaN if none."""
    for known in (cell, *alike):
        for folder in (out, REFERENCE):
            if records := _of_one_machine(read_cell(folder, known).values(), on_gpu):
                return float(np.median([_seconds(r) * _work(cell, r) / _work(known, r) for r in records]))
    return float("nan")
