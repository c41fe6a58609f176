"""The three works, and the data sets of MpnnDRF's tables."""

from ...runs import Request, choose

MPNNDRF, MIXING, DREW = "MpnnDRF", "Mixing theory", "DRew"

HETEROPHILIC = ("actor", "cornell", "texas", "wisconsin")
SMALL = ("cornell", "texas", "wisconsin")
PAPER_GRAPHS = (*HETEROPHILIC, "citeseer", "pubmed", "dblp", "cs")
REAL_GRAPHS = (*PAPER_GRAPHS, "cora")
PAPER_SETS = ("dd", "proteins", "imdb-b", "imdb-m", "cox2", "nci109")
DEMO_SETS = ("demo_classes", "demo_featureless")
DEMO_GRAPHS = ("demo_homophilic", "demo_heterophilic")
MPNNDRF_HARDWARE = "V100"


def graphs_for(
    request: Request,
    published: tuple[str, ...] = PAPER_GRAPHS,
    real: tuple[str, ...] = REAL_GRAPHS,
    generated: tuple[str, ...] = DEMO_GRAPHS,
    quick: tuple[str, ...] = (),
) -> tuple[list[str], list[str]]:
    """The graphs that the tables show, and those to run. Real and generated graphs never share a report."""
    demo = request.profile == "demo"
    if demo and (named := [name for name in request.datasets if name.lower() in real]):
        raise ValueError(f"{named[0]} is real data, and the demo profile uses none. Set profile to quick or paper.")
    usual = generated if demo else published
    default = quick if quick and request.trimmed else usual
    selected = choose("data set", request.datasets, generated if demo else real, default)
    return list(dict.fromkeys([*usual, *selected])), selected
