"""The two phases of MpnnDRF, the one-shot search and retraining: on one graph for many seeds at once, or on a set."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..kernels import Neighbourhoods
from ..layers.graph_inputs import Inputs
from ..storage import fingerprint
from ..training.full_graph import Fit, fit
from ..training.graph_task import GraphTask
from ..training.lockstep import Streams
from ..training.seeding import seeded
from ..training.task import NodeTask
from .controller import Controller
from .model import GraphMpnnDRF, MpnnDRF
from .neighbours import Unlabelled, neighbourhoods
from .settings import GraphSearch, Search
from .space import Architecture, Space
from .supernet import Supernet, node_classifier

SEARCH, RETRAIN = range(2)  # each phase has its own random numbers
BATCH_BYTES = 2**28
TARGET_WIDTH = 16  # what propagates by default, if there are no class scores to
NODES_AT_ONCE = 2**16  # of a set of graphs, while it is rewired


class Candidate(NamedTuple):
    seed: int
    architecture: Architecture


def _likeliest(controller: Controller, result: Fit, prefix: str = "") -> Architecture:
    return controller.decode(controller.likeliest(result.state[f"{prefix}controller.log_alpha"])[0])


class NodePhases:
    """With `bars`, a training ends when it has no hope of its seed's."""

    def __init__(self, task: NodeTask, settings: Search, bars: Mapping[int, float] | None = None) -> None:
        if task.kind != "class" and not settings.width:
            settings = dataclasses.replace(settings, width=TARGET_WIDTH)
        self.task, self.settings, self.bars, space = task, settings, bars, settings.space
        self.graphs = neighbourhoods([Unlabelled(task.x, task.edge_index, settings.k)], space.neighbours, space.weights)

    def _batches[T](self, items: Sequence[T], kind: Callable[[T], Hashable]) -> Iterator[list[T]]:
        """Items of one kind, in even batches of bounded memory."""
        kinds = defaultdict(list)
        for item in items:
            kinds[kind(item)].append(item)
        most = max(2, BATCH_BYTES // (16 * self.settings.hidden * sum(self.task.x.shape)))
        for alike in kinds.values():
            count = -(-len(alike) // most)
            yield from (alike[i::count] for i in range(count))

    def _model(self, seeds: list[int], layers: int, space: Space, fixed: list[Architecture] | None) -> Supernet:
        task, streams = self.task, Streams(seeds, SEARCH if fixed is None else RETRAIN)
        shape = {name: getattr(self.settings, name) for name in ("hidden", "width", "dropout", "tau")}
        model = node_classifier(streams, task.x.size(1), task.classes(seeds[0]), layers, space, fixed, **shape)
        if self.settings.uses_shortlist:
            model.favour_the_graph(self.settings.dropout)
        return model.to(task.device)

    def one_shot(self, layers: int) -> Iterator[Candidate]:
        """Train the weights and α together (Eq. 24 to 27), and take α's likeliest architecture at the best epoch."""
        for seeds in self._batches(list(self.task.parts), self.task.class_numbers):
            model = self._model(seeds, layers, self.settings.space, None)
            fits = fit(
                model, (self.task.x, self.graphs), self.task, seeds, self.settings, save="controller", bars=self.bars
            )
            for seed, result in zip(seeds, fits, strict=True):
                yield Candidate(seed, _likeliest(model.controller, result))

    def retrain(self, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Fit]]:
        """Train each from scratch. Those of one seed start from the same encoder, so they compare fairly."""
        task, settings = self.task, self.settings

        def kind(candidate: Candidate) -> Hashable:
            seed, architecture = candidate
            return task.class_numbers(seed), len(architecture.layers), architecture.coupled

        for batch in self._batches(candidates, kind):
            seeds, fixed = [seed for seed, _ in batch], [architecture for _, architecture in batch]
            space = Space.of(vars(Space.around(fixed)) | {"neighbours": settings.space.neighbours})
            model = self._model(seeds, len(fixed[0].layers), space, fixed)
            fits = fit(
                model, (task.x, self.graphs), task, seeds, settings, with_brier=settings.uses_shortlist, bars=self.bars
            )
            yield from zip(batch, fits, strict=True)

    def module(self, candidate: Candidate, result: Fit) -> MpnnDRF:
        shape = {name: getattr(self.settings, name) for name in ("hidden", "width", "dropout", "k")}
        shape |= self.task.scalings(candidate.seed)
        model = MpnnDRF(candidate.architecture, self.task.x.size(1), len(result.scores), seed=candidate.seed, **shape)
        model.net.load_state_dict(result.state)
        return model


class GraphPhases:
    """With `checkpoints`, a folder, each training resumes from where it was."""

    def __init__(
        self,
        task: GraphTask,
        settings: GraphSearch,
        bars: Mapping[int, float] | None = None,
        checkpoints: Path | None = None,
    ) -> None:
        self.task, self.settings, self.checkpoints, self.inputs = task, settings, checkpoints, Inputs.of(task.graphs)
        self.graphs, self.bars = functools.lru_cache(maxsize=1)(self._rewired), bars or {}

    def _rewired(self, names: tuple[str, ...], weights: tuple[str, ...]) -> Neighbourhoods:
        graphs = self.task.graphs
        ends = np.flatnonzero(np.diff(graphs.tensors["nodes"].numpy()[:-1] // NODES_AT_ONCE)) + 1
        batches = map(graphs.batch, np.split(np.arange(len(graphs)), ends))
        parts = (Unlabelled(self.inputs(batch), batch.edge_index, self.settings.k, batch.batch) for batch in batches)
        return neighbourhoods(parts, names, weights)

    def model(self, seed: int, architecture: Architecture | None, **supernet: Any) -> GraphMpnnDRF:
        task, shape = self.task, {name: getattr(self.settings, name) for name in ("hidden", "width", "dropout", "k")}
        inputs = dataclasses.asdict(self.inputs)
        model = GraphMpnnDRF(architecture, inputs, task.classes(seed), seed=seed, **shape, **supernet)
        model.centre[:], model.spread[:] = torch.from_numpy(task.target_scaling(seed))
        return model

    def _fit(self, seed: int, architecture: Architecture | None, space: Space, **supernet: Any) -> Fit:
        def build(*_: Any) -> GraphMpnnDRF:
            return self.model(seed, architecture, space=space, **supernet)

        checkpoint = (
            self.checkpoints
            and self.checkpoints
            / f"{fingerprint(self.task.key, self.settings.as_dict(), seed, architecture, supernet)}.pt"
        )
        with_brier, graphs = (
            self.settings.uses_shortlist and bool(architecture),
            self.graphs(space.neighbours, space.weights),
        )
        return self.task.fit(build, seed, self.settings, graphs, with_brier, checkpoint, bar=self.bars.get(seed))

    def one_shot(self, layers: int) -> Iterator[Candidate]:
        space, tau = self.settings.space, self.settings.tau
        for seed in self.task.parts:
            result = self._fit(seed, None, space, layers=layers, tau=tau)
            yield Candidate(seed, _likeliest(Controller(space, layers, Streams([seed]), tau), result, "net."))

    def retrain(self, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Fit]]:
        for candidate in sorted(candidates, key=lambda each: Space.around([each.architecture]).neighbours):
            yield candidate, self._fit(*candidate, Space.around([candidate.architecture]))

    def module(self, candidate: Candidate, result: Fit) -> GraphMpnnDRF:
        with seeded(candidate.seed):
            model = self.model(*candidate)
        model.load_state_dict(result.state)
        return model
