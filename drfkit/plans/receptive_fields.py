"""MpnnDRF's Tables 2 and 7, which count and train nothing, and Table 3, which lists."""

from typing import Any

from ..runs import Cell
from .plan import Entry, Plan, graphs_for
from .request import Request, choose


def receptive_fields(**parameters: Any) -> Plan:
    request = Request.parse(**parameters).without_overrides("receptive_fields")
    tables = choose("table", request.tables, ("2", "3", "7"))
    shown, graphs = graphs_for(request)
    entries = [
        Entry("", "", Cell("statistics", name, {}), (0,), name in graphs and tables != ["3"], name, "")
        for name in shown
    ]
    return Plan("receptive_fields", request, entries, "Every count is exact; nothing is trained.")
