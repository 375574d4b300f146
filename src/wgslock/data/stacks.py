"""Stacks: consecutive small slices of a case, which are made, executed and compared together.

A stack stands wherever a slice does. Each of its tensors has one more axis, in front, with an entry for each slice.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from wgslock.data.case_data import CaseSlice
from wgslock.data.generate import Window
from wgslock.data.storage import Array
from wgslock.model.jobs import CaseJob, CaseSetup
from wgslock.model.plan import Tensor
from wgslock.model.sources import Source


def slices_and_stacks(job: CaseJob) -> Iterator[tuple[range, bool]]:
    """The indexes of the slices that go together, and whether they are the last.

    The first slice goes alone, since it shows what a slice costs, and most faults.
    """
    total, size = job.case.slices, job.setup.stack_size
    yield range(1), total == 1
    for first in range(1, total, size):
        yield range(first, min(first + size, total)), first + size >= total


def make_slices(setup: CaseSetup, indexes: range) -> CaseSlice:
    return SliceStack(setup, indexes) if len(indexes) > 1 else CaseSlice(setup, indexes[0])


class SliceStack(CaseSlice):
    """The project's functions are called just as they are for slices that go alone."""

    def __init__(self, setup: CaseSetup, indexes: range) -> None:
        self.count, case = len(indexes), setup.case
        inputs, outputs = (tuple(each.stacked(self.count) for each in ports) for ports in (case.inputs, case.outputs))
        self._of_one_slice = setup
        super().__init__(replace(setup, case=replace(case, inputs=inputs, outputs=outputs)), indexes[0])

    def _elements(self, tensor: Tensor, source: Source | None, dtype: Any = None) -> Array:
        """Windows that adjoin are generated as one, and a window that slices share is generated once."""
        assert tensor.total is not None
        length = tensor.count // self.count
        starts, rows = np.unique(tensor.starts[self.index : self.index + self.count], return_inverse=True)
        if (np.diff(starts) == length).all() and not (source and source.generator):
            windows = [Window(int(starts[0]), len(starts) * length, tensor.total)]
        else:
            windows = [Window(start, length, tensor.total) for start in starts.tolist()]
        elements = np.concatenate([self._generated(tensor, source, dtype, window) for window in windows])
        return elements.reshape(len(starts), length)[rows].reshape(-1)

    @cached_property
    def _inputs_by_slice(self) -> list[dict[str, Array]]:
        rows = {name: array.reshape(self.count, len(array) // self.count) for name, array in self._inputs.items()}
        return [{name: array[at] for name, array in rows.items()} for at in range(self.count)]

    def slices(self) -> Iterator[CaseSlice]:
        for at, inputs in enumerate(self._inputs_by_slice):
            case_slice = CaseSlice(self._of_one_slice, self.index + at, inputs)
            for oracle, arrays in self.wanted.items():
                case_slice.wanted[oracle] = [None if array is None else array[at] for array in arrays]
            yield case_slice

    def _reference(self, spec: str) -> list[Array]:
        with next(self.slices()).calling_reference(spec) as call:
            # Each is copied at once, since a reference may return the same array every time.
            results = [[array.copy() for array in call(inputs)] for inputs in self._inputs_by_slice]
        return [np.array(arrays) for arrays in zip(*results, strict=True)]

    def may_differ(self, arrays: list[Array]) -> bool:
        """False only if no slice differs from an oracle. `compare` and a scaled tolerance must see one at a time."""
        if self.wanted and any(each.custom or each.scaled for each in self.case.expectations):
            return True
        return bool(self.differences(arrays))
