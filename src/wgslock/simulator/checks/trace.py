"""Records the values that one thread computes, statement by statement."""

from typing import NamedTuple

import numpy as np

from wgslock.simulator.checks.evidence import element_name, spread
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate, Semantics, Watcher
from wgslock.simulator.core.memory import Access, Memory, Stray
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.values import Array, Value

_SHOWN_ELEMENTS = 16  # of an array


class Traced(NamedTuple):
    dispatch: int
    offset: int
    text: str


class Trace(Semantics, Watcher):
    """`workgroup` and `thread` are linear indexes. It keeps the first `limit` events, and counts the rest."""

    sees_every_load = True

    def __init__(self, dispatch: int, workgroup: int, thread: int, limit: int) -> None:
        self._dispatch, self._workgroup, self._thread, self._limit = dispatch, workgroup, thread, limit
        self.events: list[Traced] = []
        self.omitted = 0

    def restart(self) -> None:
        self.events, self.omitted = [], 0

    def _lane(self, mask: Array) -> tuple[int, int] | None:
        """Where the thread lies in the batch that is executing, if it is there and active."""
        batch = self.frame.batch
        if batch.dispatch.number != self._dispatch or not len(
            rows := np.flatnonzero(batch.workgroups == self._workgroup)
        ):
            return None
        lane = int(rows[0]), self._thread
        return lane if spread(batch, mask)[lane] else None

    def _note(self, node: tree.Node, text: str) -> None:
        if len(self.events) < self._limit:
            self.events.append(Traced(self._dispatch, node.start, text))
        else:
            self.omitted += 1

    def _noting(self, node: tree.Node, prefix: str, type_: types.Type, evaluate: Evaluate) -> Evaluate:
        def traced(frame: Frame) -> Value:
            value = evaluate(frame)
            if lane := self._lane(frame.mask):
                self._note(node, prefix + _spelled(type_, _of_lane(frame, value, lane)))
            return value

        return traced

    def assigned(self, node: tree.Statement, evaluate: Evaluate) -> Evaluate:
        match node:
            case tree.Let(type=types.Pointer() | types.Texture() | types.Sampler()):
                return evaluate
            case tree.Let() | tree.Variable():
                return self._noting(node, f"{node.name} = ", node.type, evaluate)
            case tree.Jump(value=tree.Expression() as value):
                return self._noting(node, "returns ", value.type, evaluate)
            case tree.Assign(target=tree.Expression(type=types.Reference(space="function" | "private"))):
                root = tree.root_of(node.target)
                name = root.name if root else "?"
                prefix = f"{name} = " if isinstance(node.target, tree.Use) else f"(in {name}) = "
                return self._noting(node, prefix, node.value.type, evaluate)
        return evaluate

    def control(self, node: tree.Expression, evaluate: Evaluate) -> Evaluate:
        return self._noting(node, "the condition is ", node.type, evaluate) if node.type is types.BOOL else evaluate

    def watches(self, memory: Memory) -> bool:
        return memory.variable.space not in ("function", "private")

    def load(self, access: Access, value: Array) -> Value:
        return self._accessed(access, value, "reads {} = {}")

    def store(self, access: Access, value: Value) -> Value:
        return self._accessed(access, value, f"{access.mode.value} {{}} with {{}}")

    def _accessed(self, access: Access, value: Array, form: str) -> Array:
        if lane := self._lane(access.mask):
            offsets, scalars = (
                spread(access.batch, each)[..., lane[0], lane[1]].ravel() for each in (access.offsets, value)
            )
            name = element_name(access.memory, int(offsets[0]) * access.width)
            shown = _listed([str(scalar) for scalar in scalars[: _SHOWN_ELEMENTS + 1]])
            if len(scalars) > 1:
                name, shown = name.removesuffix(".x"), f"({shown})"
            self._note(access.node, form.format(name, shown))
        return value

    def stray(self, frame: Frame, stray: Stray, memory: Memory | None, value: Value | None) -> Value:
        if lane := self._lane(stray.threads):
            self._note(stray.node, f"the index {_of_lane(frame, stray.position, lane).tolist()} is out of bounds")
        return value


def _of_lane(frame: Frame, value: Value, lane: tuple[int, int]) -> Value:
    if isinstance(value, tuple):
        return tuple(_of_lane(frame, field, lane) for field in value)
    return spread(frame.batch, value)[..., lane[0], lane[1]]


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN_ELEMENTS] + ["..." for _ in items[_SHOWN_ELEMENTS:][:1]])


def _part(value: Value, at: int) -> Value:
    return tuple(_part(field, at) for field in value) if isinstance(value, tuple) else value[at]


def _spelled(type_: types.Type, value: Value) -> str:
    if isinstance(type_, types.Structure):
        fields = [
            f"{field.name}: {_spelled(field.type, part)}" for field, part in zip(type_.fields, value, strict=True)
        ]
        return f"{{{', '.join(fields)}}}"
    if isinstance(type_, (types.Vector, types.Matrix, types.Array)):
        count = min(type_.count, _SHOWN_ELEMENTS + 1)
        return f"({_listed([_spelled(type_.element, _part(value, at)) for at in range(count)])})"
    return str(value[()]).lower() if isinstance(type_, types.Scalar) else str(type_)
