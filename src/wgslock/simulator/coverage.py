"""Notes which statements an execution reaches, which way its branches go, and which of its loops repeat."""

from collections.abc import Callable
from functools import lru_cache, partial

from wgslock.model.reach import Reach, pack_numbers
from wgslock.simulator.core import masks
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate, Execute, Semantics, Watcher
from wgslock.simulator.execution import Launch
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Value
from wgslock.wgsl.passes.coverage_points import Mark, points_of

_Key = tuple[Mark, int]  # a point's mark and offset


class ReachRecorder(Semantics, Watcher):
    """Changes no value, and defers to the next base class, so it can be combined with other semantics."""

    def __init__(self) -> None:
        super().__init__()
        self._reached: set[_Key] = set()  # in the pass that is executing
        self._passes: list[set[_Key]] = []
        # For the nodes of the functions that are being compiled:
        self._ifs: dict[tree.Node, tree.If] = {}  # by condition
        self._wrappers: dict[tree.Node, Callable[[Execute], Execute]] = {}

    def begin(self) -> None:
        self._reached.clear()
        self._passes = []

    def dispatch_done(self) -> None:
        super().dispatch_done()
        self._passes.append(set(self._reached))
        self._reached.clear()

    def reach(self, launch: Launch) -> list[Reach]:
        """For each step of the launch that was executed since `begin`."""
        passes = iter(self._passes)
        steps = zip(launch.steps, launch.modules, strict=True)
        return [_reach_of(module.text, set() if step.skipped else next(passes)) for step, module in steps]

    def function(self, node: tree.Function, compile_body: Callable[[], Execute]) -> Execute:
        for inner in node.nodes:
            if type(inner) is tree.If:
                self._ifs[inner.condition] = inner
            elif type(inner) is tree.Clause:
                self._wrappers[inner.body] = partial(self._noting, (Mark.CASE, inner.start))
            elif type(inner) is tree.Loop:
                entered: set[int] = set()  # the frames that have begun its body; several take turns at a spin-wait
                self._wrappers[inner] = partial(_starting_afresh, entered)
                self._wrappers[inner.body] = partial(self._noting_rounds, inner, entered)
        return super().function(node, compile_body)

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        execute = super().statement(node, execute)
        if wrapper := self._wrappers.pop(node, None):
            execute = wrapper(execute)
        if isinstance(node, tree.Block):
            return execute
        return self._noting((Mark.STATEMENT, node.start), execute)

    def control(self, node: tree.Expression, evaluate: Evaluate) -> Evaluate:
        evaluate = super().control(node, evaluate)
        if not (branch := self._ifs.pop(node, None)):
            return evaluate
        reached, true, false = self._reached, (Mark.TRUE, branch.start), (Mark.FALSE, branch.start)

        def noted(frame: Frame) -> Value:
            condition = evaluate(frame)
            if true not in reached or false not in reached:
                holds, fails = masks.split(frame.mask, condition)
                if holds is not masks.NONE:
                    reached.add(true)
                if fails is not masks.NONE:
                    reached.add(false)
            return condition

        return noted

    def _noting(self, key: _Key, execute: Execute) -> Execute:
        note = self._reached.add

        def noted(frame: Frame) -> object:
            note(key)
            return execute(frame)

        return noted

    def _noting_rounds(self, loop: tree.Loop, entered: set[int], body: Execute) -> Execute:
        note, first, later = self._reached.add, (Mark.ENTERED, loop.start), (Mark.REPEATED, loop.start)

        def noted(frame: Frame) -> object:
            note(later if id(frame) in entered else first)
            entered.add(id(frame))
            return body(frame)

        return noted


def _starting_afresh(entered: set[int], loop: Execute) -> Execute:
    def execute(frame: Frame) -> None:
        try:
            loop(frame)
        finally:
            entered.discard(id(frame))

    return execute


def _reach_of(text: str, reached: set[_Key]) -> Reach:
    points = points_of(text)
    numbers = [number for number, point in enumerate(points) if point[:2] in reached]
    statement = Mark.STATEMENT
    return Reach(
        points=pack_numbers(numbers),
        executed_lines=pack_numbers(points[number].line for number in numbers if points[number].mark is statement),
        statement_lines=_statement_lines(text),
    )


@lru_cache(maxsize=64)
def _statement_lines(text: str) -> bytes:
    return pack_numbers(point.line for point in points_of(text) if point.mark is Mark.STATEMENT)
