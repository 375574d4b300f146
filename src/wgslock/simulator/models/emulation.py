"""Executes as a device with one model does."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from wgslock.simulator.checks.evidence import Site, site_at, spread
from wgslock.simulator.core import masks
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Execute, Semantics
from wgslock.simulator.core.outline import Outline
from wgslock.simulator.models.model import DeviceModel, rounding_arguments
from wgslock.simulator.models.probe import differing
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array, Function, Value


class Emulation(Semantics):
    """The model has no effect at the `exempt` nodes.

    With `recording`, `sites` gets each node at which it has one, in the order in which that first happens.
    """

    def __init__(self, model: DeviceModel, exempt: Collection[tree.Node] = (), *, recording: bool = False) -> None:
        self._model, self._exempt, self._recording = model, exempt, recording
        self._affected: set[tree.Node] = set()
        self.sites: dict[tree.Node, Site] = {}

    def _record(self, node: tree.Node, threads: Array) -> None:
        batch = self.frame.batch
        whole = threads.shape[-1] in (1, batch.shape[1])  # the steps of a subgroup matrix have a thread per subgroup
        position = int(np.flatnonzero(spread(batch, threads if whole else masks.workgroups_in(self.frame.mask)))[0])
        self.sites[node] = site_at(batch, node, "computes the first result that depends on the GPU", position)

    def operation(self, node: tree.Operation, function: Function) -> Function:
        usual = rounding_arguments(node, function) if self._model.keeps_precision else function
        altered = None if node in self._exempt else self._model.operation(node, function)
        if not altered or not self._recording:
            return altered or usual

        def recorded(*arguments: Value, **settings: Any) -> Value:
            result = altered(*arguments, **settings)
            if node not in self.sites:
                threads = differing(usual(*arguments, **settings), result, self.frame.mask)
                if threads is not None:
                    self._record(node, threads)
            return result

        return recorded

    def program(self, outline: Outline) -> None:
        self._affected = {each for each in self._model.statements(outline) if each not in self._exempt}

    def function(self, node: tree.Function, compile_body: Callable[[], Execute]) -> Execute:
        return self._model.function(node, compile_body())

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        if node not in self._affected:
            return execute
        altered = self._model.statement(node, execute)

        def recorded(frame: Frame) -> object:
            if node not in self.sites:
                self._record(node, frame.mask)
            return altered(frame)

        return recorded if self._recording else altered


_emulations: dict[type[DeviceModel], Emulation] = {}


def emulation_of(model: type[DeviceModel]) -> Emulation:
    """One for each model, so that a shader is compiled for it once."""
    if model not in _emulations:
        _emulations[model] = Emulation(model())
    return _emulations[model]
