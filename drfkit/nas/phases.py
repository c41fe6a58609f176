"""The two phases of MpnnDRF, for many seeds at once: the one-shot search, and retraining."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ..kernels import Neighbourhoods
from ..models.batch import Streams
from ..models.space import Architecture, Space
from ..models.supernet import Supernet, node_classifier
from ..training.full_graph import Fit, fit
from ..training.task import NodeTask
from .settings import Search

SEARCH, RETRAIN = range(2)  # each phase has its own random numbers
BATCH_BYTES = 2**28

T = TypeVar("T")


class Candidate(NamedTuple):
    seed: int
    architecture: Architecture


def _batches(items: Sequence[T], kind: Callable[[T], Hashable], task: NodeTask, hidden: int) -> Iterator[list[T]]:
    """Items of one kind, in even batches of bounded memory."""
    kinds = defaultdict(list)
    for item in items:
        kinds[kind(item)].append(item)
    most = max(2, BATCH_BYTES // (16 * hidden * sum(task.x.shape)))
    for alike in kinds.values():
        count = -(-len(alike) // most)
        yield from (alike[i::count] for i in range(count))


def _model(
    task: NodeTask, seeds: list[int], layers: int, space: Space, settings: Search, fixed: list[Architecture] | None
) -> Supernet:
    streams = Streams(seeds, SEARCH if fixed is None else RETRAIN)
    shape = {name: getattr(settings, name) for name in ("hidden", "width", "dropout", "tau")}
    return node_classifier(streams, task.x.size(1), task.classes(seeds[0]), layers, space, fixed, **shape).to(
        task.device
    )


def one_shot(task: NodeTask, graphs: Neighbourhoods, layers: int, settings: Search) -> list[Candidate]:
    """Train the weights and α together (Eq. 24 to 27), and take α's likeliest architecture at the best epoch."""
    found = []
    for seeds in _batches(list(task.parts), task.classes, task, settings.hidden):
        model = _model(task, seeds, layers, settings.space, settings, None)
        fits = fit(model, (task.x, graphs), task, seeds, settings, save="controller")
        for seed, result in zip(seeds, fits, strict=True):
            choice = model.controller.likeliest(result.state["controller.log_alpha"])[0]
            found.append(Candidate(seed, model.controller.decode(choice)))
    return found


def retrain(
    task: NodeTask, graphs: Neighbourhoods, candidates: Sequence[Candidate], settings: Search
) -> Iterator[tuple[Candidate, Fit]]:
    """Train each candidate from scratch. Those of one seed start from the same encoder, so they compare fairly."""

    def kind(candidate: Candidate) -> tuple[int, int, bool]:
        return task.classes(candidate.seed), len(candidate.architecture.layers), candidate.architecture.coupled

    for batch in _batches(candidates, kind, task, settings.hidden):
        seeds, fixed = [seed for seed, _ in batch], [architecture for _, architecture in batch]
        space = Space.of(vars(Space.around(fixed)) | {"neighbours": settings.space.neighbours})
        model = _model(task, seeds, len(fixed[0].layers), space, settings, fixed)
        fits = fit(model, (task.x, graphs), task, seeds, settings, by_merit=settings.strategy == "shortlist")
        yield from zip(batch, fits, strict=True)
