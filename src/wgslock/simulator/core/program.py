"""An entry point, compiled."""

import math
from functools import cached_property

import numpy as np

from wgslock.simulator.core import capacity
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Semantics
from wgslock.simulator.core.outline import Outline
from wgslock.simulator.core.statements import Compiler
from wgslock.simulator.core.variables import find_registers
from wgslock.wgsl import tree, types
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.module import Module
from wgslock.wgsl.numerics.values import Array, Value, uniform
from wgslock.wgsl.passes.features import subgroup_uses


def coordinates(linear: Array | int, sizes: tuple[int, int, int]) -> Array:
    """x, y and z along a new first axis."""
    return np.array([linear % sizes[0], linear // sizes[0] % sizes[1], linear // (sizes[0] * sizes[1])], np.uint32)


class Program:
    def __init__(self, module: Module, entry: str, semantics: Semantics) -> None:
        self.module, self.function, self.semantics = module, module.function(entry), semantics
        self.workgroup_size = module.workgroup_size(entry)
        self.threads = math.prod(self.workgroup_size)
        self.required_subgroup_size = module.required_subgroup_size(entry)
        self.variables = module.used_by(entry)
        self.workgroup_variables = [variable for variable in self.variables if variable.space == "workgroup"]
        outline, private = Outline(self.function), [each for each in self.variables if each.space == "private"]
        per_thread = private + outline.all(tree.Variable)
        self.thread_bytes = capacity.thread_bytes(per_thread, outline)
        capacity.check_depth(outline)
        semantics.program(outline)
        compiler = Compiler(module, semantics, find_registers(per_thread, outline), outline)
        self._steps = [*map(compiler.variables.declaration, private), compiler.body(self.function)]
        self._parameters = [(compiler.slot(parameter), parameter) for parameter in self.function.parameters]
        self.slots = compiler.slots

    @cached_property
    def uses_subgroups(self) -> bool:
        return bool(subgroup_uses(self.module, self.function.name))

    def subgroup_size(self, frame: Frame) -> int:
        return self.required_subgroup_size or frame.machine.subgroup_size

    def execute(self, frame: Frame) -> None:
        for slot, parameter in self._parameters:
            if isinstance(parameter.type, types.Structure):
                frame[slot] = tuple(self._builtin(frame, field.builtin) for field in parameter.type.fields)
            else:
                frame[slot] = self._builtin(frame, parameter.builtin)
        for step in self._steps:
            step(frame)

    @cached_property
    def _local_index(self) -> Array:
        return np.arange(self.threads, dtype=np.uint32)[None]

    def _builtin(self, frame: Frame, name: str) -> Value:
        workgroups, counts = frame.batch.workgroups[:, None], frame.batch.dispatch.counts
        if frame.batch.dispatch.slices > 1:
            workgroups = workgroups % math.prod(counts)
        match name:
            case "local_invocation_index":
                return self._local_index
            case "local_invocation_id":
                return coordinates(self._local_index, self.workgroup_size)
            case "workgroup_id":
                return coordinates(workgroups, counts)
            case "workgroup_index":
                return workgroups.astype(np.uint32)
            case "num_workgroups":
                return np.array(counts, np.uint32)[:, None, None]
            case "global_invocation_id":
                origin = coordinates(workgroups, counts) * np.array(self.workgroup_size, np.uint32)[:, None, None]
                return origin + self._builtin(frame, "local_invocation_id")
            case "global_invocation_index":
                x, y, z = self._builtin(frame, "global_invocation_id")
                width, height = (np.uint32(counts[axis] * self.workgroup_size[axis]) for axis in (0, 1))
                return x + width * (y + height * z)
            case "subgroup_size":
                return uniform(self.subgroup_size(frame), np.uint32)
            case "subgroup_invocation_id":
                return self._local_index % self.subgroup_size(frame)
            case "subgroup_id":
                return self._local_index // self.subgroup_size(frame)
            case "num_subgroups":
                return uniform(-(-self.threads // self.subgroup_size(frame)), np.uint32)
        raise WgslError(f"a compute shader has no built-in value `{name}`", self.function.start)
