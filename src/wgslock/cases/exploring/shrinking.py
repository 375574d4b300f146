"""Makes a failing case as small and as plain as it can be while it fails."""

from dataclasses import replace

from wgslock.cases.exploring.data import PATTERNS
from wgslock.cases.exploring.relations import Slot
from wgslock.cases.exploring.sizes import fitted
from wgslock.cases.exploring.space import Change, Space
from wgslock.cases.exploring.trials import Result

_MOST_TRIALS = 80
_LARGE_BYTES = 1 << 20  # a larger case takes long to try, so its size is found only to within a quarter


class Shrinker:
    def __init__(self, space: Space, change: Change, result: Result) -> None:
        self._space, self._change, self._result = space, change, result
        self._tried = {repr(space.case(change))}

    def smallest(self) -> Result:
        if any(map(self._result.trial.is_timeout, self._result.faults)):
            return self._result  # it is small already, and each further try would take as long
        self._fails(replace(self._change, tuning=None))
        for path in list(self._change.attributes):
            self._fails(
                replace(self._change, attributes={k: v for k, v in self._change.attributes.items() if k != path})
            )
        for name in list(self._change.data):
            self._simplify_data(name)
        for _ in range(2):  # one dimension may shrink further once another has
            for slot in sorted(self._space.dimensions, key=lambda slot: -self._space.size(self._change, slot)):
                self._shrink(slot)
        return self._result

    def _fails(self, change: Change) -> bool:
        """Keeps the change if it does."""
        key = repr(self._space.case(change))
        if key in self._tried or len(self._tried) > _MOST_TRIALS:
            return False
        self._tried.add(key)
        planned = self._space.plan(change)
        result = self._space.judge(change, planned) if planned else None
        if not (result and result.faults):
            return False
        self._change, self._result = change, result
        return True

    def _simplify_data(self, name: str) -> None:
        data = self._change.data
        if self._fails(replace(self._change, data={other: each for other, each in data.items() if other != name})):
            return
        for pattern in PATTERNS[: PATTERNS.index(data[name])]:
            if self._fails(replace(self._change, data=data | {name: pattern})):
                return

    def _fails_at(self, slot: Slot, size: int) -> bool:
        found = fitted(self._space, self._change, slot, size)
        return bool(found and self._space.size(found[0], slot) < self._size(slot) and self._fails(found[0]))

    def _size(self, slot: Slot) -> int:
        return self._space.size(self._change, slot)

    def _shrink(self, slot: Slot) -> None:
        """Tries the smallest sizes first, then bisects. Zero is a fault of its own, so no size shrinks to it."""
        planner = self._space.trials.planner
        if self._size(slot) <= 1 or any(self._fails_at(slot, size) for size in (1, 2, 3)):
            return
        planned = self._result.trial.planned
        if planner.excesses(planned, with_shaders=True) and planned.case.size > _LARGE_BYTES:
            return  # planning found the least size that passes the limit
        passing = 3
        while self._size(slot) - passing > 1:
            if self._result.trial.planned.case.size > _LARGE_BYTES and self._size(slot) < 1.25 * passing:
                return
            middle = min(4 * passing, (passing + self._size(slot)) // 2)
            if not self._fails_at(slot, middle):
                passing = middle
