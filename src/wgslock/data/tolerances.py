"""Refuses a tolerance so wide that a kernel that only writes zeros would pass."""

import math

import numpy as np

from wgslock.base.errors import BadInput
from wgslock.data.case_data import CaseSlice
from wgslock.data.storage import Array, is_float, leaves
from wgslock.model.plan import Case

# An output with no element beyond these is near zero, so zeros may fairly pass for it. Tolerances for
# f16 reach a few hundredths, and those for integers a level or two of rounding.
_NEAR_ZERO_FLOAT, _NEAR_ZERO_INTEGER = 0.1, 2


def _peak(array: Array) -> float:
    """The largest magnitude that a tolerance applies to; infinite if there is a NaN."""
    bounded = [leaf for _, leaf in leaves(array) if leaf.size and (is_float(leaf.dtype) or not array.dtype.names)]
    with np.errstate(all="ignore"):
        ends = [abs(float(end)) for leaf in bounded for end in (leaf.min(), leaf.max())]
    return math.inf if any(map(math.isnan, ends)) else max(ends, default=0.0)


class ToleranceCheck:
    """Follows a case's bounded outputs over its slices, any one of which may be all zeros."""

    def __init__(self, case: Case) -> None:
        self._case = case
        # For each output, by position, that zeros would pass so far: the largest magnitude wanted.
        self._peaks = {
            at: 0.0
            for at, expectation in enumerate(case.expectations)
            if expectation.tolerance or expectation.rel_tolerance
        }

    def add(self, slices: CaseSlice) -> None:
        for case_slice in slices.slices():
            if not self._peaks:
                return
            self._add_slice(case_slice)

    def _add_slice(self, case_slice: CaseSlice) -> None:
        for at in list(self._peaks):
            expectation = self._case.expectations[at]
            for want in (arrays[at] for arrays in case_slice.wanted.values()):
                if want is None:
                    continue
                peak = _peak(want)
                if expectation.custom:
                    passes = not peak or case_slice.zeros_pass_compare(expectation, want)
                else:
                    passes = peak <= expectation.tolerance + expectation.rel_tolerance * peak
                if not (passes and math.isfinite(peak)):
                    del self._peaks[at]
                    break
                self._peaks[at] = max(peak, self._peaks[at])

    def finish(self) -> None:
        for at, peak in self._peaks.items():
            tensor, expectation = self._case.outputs[at], self._case.expectations[at]
            if tensor.layout or "float" in tensor.dtype:
                near_zero = _NEAR_ZERO_FLOAT
            else:
                near_zero = 0 if tensor.dtype == "bool" else _NEAR_ZERO_INTEGER
            if peak > near_zero:
                raise BadInput(
                    f"with a tolerance of {expectation.tolerance:g} and a relTolerance of "
                    f"{expectation.rel_tolerance:g}, an all-zero "
                    f"`{tensor.name}` would pass, though its values reach {peak:.3g}. Tighten the tolerance."
                )
