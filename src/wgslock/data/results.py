"""What a run left in its outputs. Each distinct result is decoded, compared and hashed once."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from blake3 import blake3

from wgslock.data import storage
from wgslock.data.case_data import CaseSlice
from wgslock.data.compare import summarise
from wgslock.data.poison import poison_word
from wgslock.data.stacks import SliceStack
from wgslock.data.storage import Array
from wgslock.model.findings import Kind
from wgslock.model.observations import Difference, Fault, Hashes
from wgslock.model.plan import Case, Tensor

_KEPT = 4  # distinct results in memory at once


class RunResult:
    """The outputs of one execution on one slice. `exact` says which must be the same in every execution."""

    def __init__(self, case_slice: CaseSlice, stored: list[Array], exact: list[bool]) -> None:
        self._case, self._slice, self._exact, self.stored = case_slice.case, case_slice, exact, stored
        self._poisoned: dict[int, bool] = {}

    @cached_property
    def arrays(self) -> list[Array]:
        """The outputs in their own dtypes and canonical order. Raises a Fault where a word is outside its dtype."""
        arrays = []
        for tensor, stored in zip(self._case.outputs, self.stored, strict=True):
            try:
                arrays.append(storage.cast(stored, storage.element_dtype(tensor).base))
            except ValueError:
                raise self._out_of_range(tensor, stored) from None
        return self._slice.canonical(arrays)

    def _out_of_range(self, tensor: Tensor, stored: Array) -> Fault:
        wrong = np.asarray(stored.astype(storage.element_dtype(tensor)) != stored)
        found = summarise(tensor.name, wrong, stored, None, self._slice.origin)
        message = f"`{tensor.name}` holds words outside the range of {tensor.dtype}. Clamp or mask them."
        return Fault(Kind.RANGE, message, differences=[found | {"says": "out of range"}])

    @cached_property
    def differences(self) -> list[Difference]:
        return self._slice.differences(self.arrays)

    @property
    def beyond_tolerance(self) -> bool:
        return any(difference["bounded"] for difference in self.differences)

    def holds_poison(self, width: int) -> bool:
        """Whether any element, or any `width` bytes of one, equals the first fill. A real result may, by chance."""
        if width not in self._poisoned:
            leaves = (leaf for stored in self.stored for _, leaf in storage.leaves(stored))
            words = (storage.raw_bytes(leaf).view(f"<u{min(width, leaf.itemsize)}") for leaf in leaves)
            self._poisoned[width] = any(poison_word(each.itemsize) in each for each in words)
        return self._poisoned[width]

    @cached_property
    def readable(self) -> bool:
        """Whether every word is within its dtype."""
        try:
            return bool(self.arrays)
        except Fault:
            return False

    def agrees(self, other: "RunResult") -> bool:
        """Whether two results would get one record: padding, NaN payloads and tolerated error aside."""
        if other is self or all(map(storage.same_bits, self.stored, other.stored)):
            return True
        if not (self.readable and other.readable):
            return False
        if self.beyond_tolerance or other.beyond_tolerance:
            return False
        pairs = zip(self._exact, self.arrays, other.arrays, strict=True)
        return all(np.array_equal(storage.hashed_bytes(a), storage.hashed_bytes(b)) for exact, a, b in pairs if exact)

    def contrast(self, other: "RunResult", says: str, *, nans_alike: bool = False) -> list[Difference]:
        """The elements whose bits differ between two executions. `other` is each one's value in the second."""
        found = []
        for tensor, mine, theirs in zip(self._case.outputs, self.stored, other.stored, strict=True):
            for (path, left), (_, right) in zip(storage.leaves(mine, tensor.name), storage.leaves(theirs), strict=True):
                bits = f"<u{left.itemsize}"
                wrong = np.asarray(left.view(bits) != right.view(bits))
                if nans_alike:
                    wrong = wrong & ((left == left) | (right == right))
                if wrong.any():
                    mine_differ, theirs_differ = (
                        summarise(path, wrong, each, None, self._slice.origin) for each in (left, right)
                    )
                    for element, theirs_too in zip(mine_differ["first"], theirs_differ["first"], strict=True):
                        element["other"] = theirs_too["got"]
                    found.append(mine_differ | {"says": says})
        return found


class StackResult(RunResult):
    """The outputs of one execution on a stack. What is wrong with them is said of the first slice that has it."""

    _slice: SliceStack

    @cached_property
    def _by_slice(self) -> list[RunResult]:
        return [
            RunResult(case_slice, [array[at] for array in self.stored], self._exact)
            for at, case_slice in enumerate(self._slice.slices())
        ]

    def _out_of_range(self, tensor: Tensor, stored: Array) -> Fault:
        try:
            for each in self._by_slice:
                _ = each.arrays
        except Fault as fault:
            return fault
        raise AssertionError("no slice holds the word")

    @cached_property
    def differences(self) -> list[Difference]:
        if not self._slice.may_differ(self.arrays):
            return []
        return next((each.differences for each in self._by_slice if each.differences), [])

    @property
    def beyond_tolerance(self) -> bool:
        return bool(self._case.has_tolerance and self.differences) and any(
            each.beyond_tolerance for each in self._by_slice
        )

    def _disagreeing(self, other: RunResult) -> Iterator[tuple[RunResult, RunResult]]:
        assert isinstance(other, StackResult)
        return (pair for pair in zip(self._by_slice, other._by_slice, strict=True) if not pair[0].agrees(pair[1]))

    def agrees(self, other: RunResult) -> bool:
        return super().agrees(other) or not any(self._disagreeing(other))

    def contrast(self, other: RunResult, says: str, *, nans_alike: bool = False) -> list[Difference]:
        """Of the first slice on which they disagree. Failing that, of the first whose bits differ."""
        assert isinstance(other, StackResult)
        pairs = chain(self._disagreeing(other), zip(self._by_slice, other._by_slice, strict=True))
        return next(filter(None, (mine.contrast(theirs, says, nans_alike=nans_alike) for mine, theirs in pairs)), [])


class DistinctResults:
    """The distinct results on one slice, told apart by a hash of every byte of their outputs.

    With `first_is_wanted`, later results are compared with the first, for a case that has no oracle.
    With `floats_may_vary`, executions agree whatever their float outputs hold.
    """

    def __init__(self, case_slice: CaseSlice, *, first_is_wanted: bool = False, floats_may_vary: bool = False) -> None:
        self.case_slice, self._first_is_wanted = case_slice, first_is_wanted
        self._exact = [
            not expectation.bounded and not (floats_may_vary and "float" in tensor.dtype)
            for tensor, expectation in zip(case_slice.case.outputs, case_slice.case.expectations, strict=True)
        ]
        self._known: dict[bytes, RunResult] = {}  # the most recently seen is last

    def of(self, contents: list[Array]) -> RunResult:
        """`contents` holds the bytes of each output."""
        state = blake3()
        for data in contents:
            state.update(data.data)
        result = self._known.pop(state.digest(), None) or self._decoded(contents)
        self._known[state.digest()] = result
        if len(self._known) > _KEPT:
            del self._known[next(iter(self._known))]
        if self._first_is_wanted and not self.case_slice.wanted and result.readable:
            self.case_slice.wanted["passing run"] = list(result.arrays)
        return result

    def _decoded(self, contents: list[Array]) -> RunResult:
        outputs = self.case_slice.case.outputs
        stored = [storage.decode(tensor, data.copy()) for tensor, data in zip(outputs, contents, strict=True)]
        return (StackResult if self.case_slice.count > 1 else RunResult)(self.case_slice, stored, self._exact)


class RunningHashes:
    """The sha256 of each exact output, over the slices so far. Runs that agree share one."""

    def __init__(self, states: list[Any]) -> None:
        self._states = states
        self._next: list[tuple[list[Any], RunningHashes]] = []

    @classmethod
    def start(cls, case: Case) -> "RunningHashes":
        return cls([None if want.bounded else hashlib.sha256() for want in case.expectations])

    def then(self, arrays: list[Any]) -> "RunningHashes":
        """These hashes, continued over one more slice. An output that an oracle does not give is None."""
        for known, extended in self._next:
            if all(
                s is None or a is b or storage.same_bits(a, b)
                for s, a, b in zip(self._states, known, arrays, strict=True)
            ):
                return extended
        states = [
            None if state is None or array is None else state.copy()
            for state, array in zip(self._states, arrays, strict=True)
        ]
        for state, array in zip(states, arrays, strict=True):
            if state is not None:
                state.update(storage.hashed_bytes(array).data)
        self._next = [(arrays, RunningHashes(states)), *self._next[: _KEPT - 1]]
        return self._next[0][1]

    def forget(self) -> None:
        """Drop what `then` remembers, which frees the arrays of a finished slice."""
        self._next = []

    def hashes(self) -> Hashes:
        return [state and state.hexdigest() for state in self._states]
