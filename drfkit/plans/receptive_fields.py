"""MpnnDRF's Tables 2, 7 and 8, which count and train nothing, and Table 3, which lists."""

from typing import Any

from .. import datasets
from ..runs import Cell
from .plan import DEMO_GRAPHS, DEMO_SETS, PAPER_GRAPHS, PAPER_SETS, REAL_GRAPHS, Entry, Plan, graphs_for
from .request import Request, choose


def receptive_fields(**parameters: Any) -> Plan:
    request = Request.parse(**parameters).without_overrides("receptive_fields")
    tables = choose("table", request.tables, ("2", "3", "7", "8"))
    sets = (*PAPER_SETS, *DEMO_SETS)
    shown, graphs = graphs_for(
        request, (*PAPER_GRAPHS, *PAPER_SETS), (*REAL_GRAPHS, *PAPER_SETS), (*DEMO_GRAPHS, *DEMO_SETS)
    )
    wanted = [name for name in graphs if set(tables) & ({"8"} if name in sets else {"2", "7"})]
    if not (request.tables or request.datasets):  # the sets of Table 8 are counted if they are there
        wanted = [name for name in wanted if name not in sets or not datasets.missing_files(name)]
    entries = [Entry("", "", Cell("statistics", name, {}), (0,), name in wanted, name, "") for name in shown]
    return Plan("receptive_fields", request, entries, "Every count is exact; nothing is trained.")
