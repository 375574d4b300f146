"""Compiles statements and functions. Control flow narrows the frame's mask, and widens it again."""

import weakref

import numpy as np

from wgslock.simulator.core import masks
from wgslock.simulator.core.expressions import ExpressionCompiler
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate, Execute, Semantics
from wgslock.simulator.core.masks import NONE
from wgslock.simulator.core.outline import Outline
from wgslock.simulator.core.variables import VariableCompiler
from wgslock.wgsl import signatures, tree, types
from wgslock.wgsl.module import Module
from wgslock.wgsl.numerics.values import Value

_IDLE_ROUNDS = 8  # in which a loop's atomics read the same, before it counts as a spin-wait
_IDLE_COUNTED_ROUNDS = 1024  # the same for a `for` loop, which more often does work of its own meanwhile


class Compiler(ExpressionCompiler):
    def __init__(self, module: Module, semantics: Semantics, registers: set[tree.Variable], outline: Outline) -> None:
        super().__init__(module, semantics, registers)
        self._has_atomics = any(node.name in signatures.ATOMICS for node in outline.all(tree.Operation))
        # With a cycle of references, each compiled shader would stay until the next garbage collection.
        self.variables = VariableCompiler(weakref.proxy(self))
        self._bodies: dict[tree.Function, Execute] = {}

    def body(self, function: tree.Function) -> Execute:
        if function not in self._bodies:
            self._bodies[function] = self.semantics.function(function, lambda: self.statement(function.body))
        return self._bodies[function]

    def call(self, node: tree.Call) -> Evaluate:
        arguments, body = [self.expression(argument) for argument in node.arguments], self.body(node.function)
        slots = [self.slot(parameter) for parameter in node.function.parameters]

        def call(frame: Frame) -> Value:
            for slot, value in zip(slots, [argument(frame) for argument in arguments], strict=True):
                frame[slot] = value
            caller = frame.mask, frame.returned, frame.continued, frame.result
            frame.returned, frame.continued, frame.result = NONE, NONE, None
            body(frame)
            result = frame.result
            frame.mask, frame.returned, frame.continued, frame.result = caller
            return result

        return call

    def statement(self, node: tree.Statement, counter: tree.Statement | None = None) -> Execute:
        execute: Execute
        match node:
            case tree.Let():
                execute = self._let(node)
            case tree.Assign():
                execute = self.variables.assignment(node, counter)
            case tree.Variable():
                execute = self.variables.declaration(node)
            case tree.Block():
                execute = self._sequence(node.statements)
            case tree.If():
                execute = self.semantics.branch(node, self, lambda: self._if(node))
            case tree.Loop():
                execute = self._loop(node)
            case tree.Switch():
                execute = self._switch(node)
            case tree.Jump():
                execute = self._jump(node)
            case tree.Evaluate():
                self.unused_result = node.value
                execute = self.expression(node.value)
        return self.semantics.statement(node, execute)

    def _sequence(self, nodes: list[tree.Statement], counter: tree.Statement | None = None) -> Execute:
        outer, self.operations, self.scalars = (self.operations, self.scalars), 1, 0
        steps = [self.statement(node, counter) for node in nodes]
        operations, scalars = self.operations, self.scalars
        self.operations, self.scalars = outer

        def execute(frame: Frame) -> None:
            frame.spend(operations, scalars)
            for step in steps:
                step(frame)
                if frame.mask is NONE:
                    return

        return execute

    def _let(self, node: tree.Let) -> Execute:
        assert node.value
        value_of, slot = self.semantics.assigned(node, self.expression(node.value)), self.slot(node)

        def execute(frame: Frame) -> None:
            frame[slot] = value_of(frame)

        return execute

    def _if(self, node: tree.If) -> Execute:
        self.count(types.BOOL, 2)
        condition, then = self.control(node.condition), self.statement(node.then)
        otherwise = self.statement(node.otherwise) if node.otherwise else None

        def execute(frame: Frame) -> None:
            before = frame.mask
            taken, others = masks.split(before, condition(frame))
            after_then, after_else = taken, others
            if taken is not NONE:
                frame.mask = taken
                then(frame)
                after_then = frame.mask
            if otherwise and others is not NONE:
                frame.mask = others
                otherwise(frame)
                after_else = frame.mask
            frame.mask = before if after_then is taken and after_else is others else masks.union(after_then, after_else)

        return execute

    def _switch(self, node: tree.Switch) -> Execute:
        self.count(types.BOOL, 2 * len(node.clauses))
        selector = self.control(node.selector)
        # A clause that is also the default takes its own values last, with all that no other clause took.
        clauses = [
            (
                None if each.default else [self.module.scalar(value) for value in each.selectors],
                self.statement(each.body),
            )
            for each in sorted(node.clauses, key=lambda clause: clause.default)
        ]

        def execute(frame: Frame) -> None:
            before, returned, continued = frame.mask, frame.returned, frame.continued
            value, waiting = selector(frame), before
            for wanted, body in clauses:
                matches = masks.ALL if wanted is None else np.logical_or.reduce([value == each for each in wanted])
                frame.mask, waiting = masks.split(waiting, matches)
                if frame.mask is not NONE:
                    body(frame)
                if waiting is NONE:
                    break
            if frame.returned is not returned or frame.continued is not continued:
                before = masks.without(before, masks.union(frame.returned, frame.continued))
            frame.mask = before

        return execute

    def _loop(self, node: tree.Loop) -> Execute:
        initializer = self.statement(node.initializer) if node.initializer else None
        outer, self.operations, self.scalars = (self.operations, self.scalars), 1, 1
        condition = self.control(node.condition) if node.condition else None
        break_if = self.control(node.break_if) if node.break_if else None
        operations, scalars = self.operations, self.scalars
        self.operations, self.scalars = outer
        body, continuing = self.statement(node.body), self._sequence(node.continuing, node.initializer)

        def one_round(frame: Frame) -> None:
            frame.spend(operations, scalars)
            if condition:
                frame.mask = masks.split(frame.mask, condition(frame))[0]
                if frame.mask is NONE:
                    return
            frame.continued = NONE
            body(frame)
            frame.mask = masks.union(frame.mask, frame.continued)
            if frame.mask is not NONE:
                continuing(frame)
                if break_if:
                    frame.mask = masks.split(frame.mask, break_if(frame))[1]

        patience = _idle_rounds(node) if self._has_atomics else 0

        def execute(frame: Frame) -> None:
            before, returned, continued = frame.mask, frame.returned, frame.continued
            if initializer:
                initializer(frame)
            if patience:
                _repeat_fairly(frame, one_round, patience)
            while frame.mask is not NONE:
                one_round(frame)
            frame.continued = continued
            frame.mask = before if frame.returned is returned else masks.without(before, frame.returned)

        return execute

    def _jump(self, node: tree.Jump) -> Execute:
        keyword = node.keyword
        value_of = self.semantics.assigned(node, self.expression(node.value)) if node.value else None
        merge = self.each_array(masks.merge, node.value.type) if node.value else masks.merge

        def execute(frame: Frame) -> None:
            if keyword == "continue":
                frame.continued = masks.union(frame.continued, frame.mask)
            elif keyword == "return":
                if value_of:
                    value = value_of(frame)
                    frame.result = value if frame.result is None else merge(value, frame.result, mask=frame.mask)
                frame.returned = masks.union(frame.returned, frame.mask)
            frame.mask = NONE  # after a `break`, the loop or the switch takes its threads back

        return execute


def _idle_rounds(loop: tree.Loop) -> int:
    """After how many idle rounds a loop counts as waiting for another thread. 0 if it cannot wait."""
    nodes = tree.walk(loop)
    if not _has_atomic(nodes):
        return 0
    if not (loop.initializer and loop.condition and loop.continuing):
        return _IDLE_ROUNDS
    header = [node for part in (loop.condition, *loop.continuing) for node in tree.walk(part)]
    may_leave = any(isinstance(node, tree.Jump) and node.keyword != "continue" for node in nodes)
    return _IDLE_COUNTED_ROUNDS if may_leave or _has_atomic(header) else 0


def _has_atomic(nodes: list[tree.Node]) -> bool:
    callees = {callee for node in nodes if isinstance(node, tree.Call) for callee in tree.reachable(node.function)}
    nodes = nodes + [node for callee in callees for node in callee.nodes]
    return any(isinstance(node, tree.Operation) and node.name in signatures.ATOMICS for node in nodes)


def _repeat_fairly(frame: Frame, one_round: Execute, patience: int) -> None:
    """Executes a loop, and lets other threads go on whenever its atomics keep reading the same."""
    outer, previous, idle = frame.polled, None, 0
    while frame.mask is not NONE:
        frame.polled = []
        one_round(frame)
        idle = idle + 1 if frame.polled and frame.polled == previous else 0
        previous = frame.polled
        if idle >= patience and frame.mask is not NONE:
            frame.spin()
    frame.polled = outer if outer is None else outer + (previous or [])
