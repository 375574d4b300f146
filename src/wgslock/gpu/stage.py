"""One case's tensors on a device, on which its runs execute one after another."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import asdict

from wgslock.data.storage import Array
from wgslock.gpu.device import STORAGE, UNIFORM, Device
from wgslock.gpu.job import Fault
from wgslock.gpu.pipelines import compile_program
from wgslock.gpu.programs import Program
from wgslock.gpu.resources import FILLS, Buffer, Resource, Texture
from wgslock.plan.model import Bound, Call, Run, Tensor
from wgslock.read.schema import Source
from wgslock.wgsl.guards import WITNESS

_WRITABLE = ("storage", "storage-texture")
_WITNESS = Tensor(WITNESS, "uint32", (1,), "uint32", source=Source())


def tensors_of(call: Call, run: Run) -> dict[str, Tensor]:
    return {tensor.name: tensor for tensor in (*call.outputs, *call.inputs, *run.scratch, _WITNESS)}


class Stage:
    """`contents` holds the bytes that ports start with. Inputs are uploaded once."""

    def __init__(self, device: Device, call: Call, contents: dict[str, Array], programs: list[Program]) -> None:
        self.device, self._call, self._contents = device, call, contents
        self._margins: dict[str, int] = defaultdict(int)
        self._kinds: dict[str, set[str]] = defaultdict(set)
        for program in programs:
            for bound in program.step.bindings:
                margin = program.margins.get((bound.group, bound.binding), 0)
                self._margins[bound.resource] = max(margin, self._margins[bound.resource])
                self._kinds[bound.resource].add(bound.kind)
            if program.step.indirect:
                self._kinds[program.step.indirect[0]].add("indirect")
        self._outputs = [tensor.name for tensor in call.outputs]
        self._resources: dict[str, Resource] = {}
        self._loaded: set[str] = set()  # the inputs that hold their data
        self._work: list[tuple[Any, list[Any], Program]] = []
        self._value_guards: list[tuple[Any, int, int]] = []  # of each bound value: buffer, offset, size
        self._written: set[str] = set()
        self._scratch: set[str] = set()
        self._strayed = False  # into a guard, in the last execution

    def close(self) -> None:
        for resource in self._resources.values():
            resource.handle.destroy()

    def set(self, run: Run, programs: list[Program]) -> None:
        """Compile a run and bind its resources. A skipped pass is compiled all the same."""
        tensors = tensors_of(self._call, run)
        compiled = [(*compile_program(self.device, program, tensors), program) for program in programs]
        live = [entry for entry in compiled if not entry[2].step.skipped]
        used = {bound.resource for _, _, program in live for bound in program.step.bindings}
        used |= {program.step.indirect[0] for _, _, program in live if program.step.indirect}
        for name in [name for name, old in self._resources.items() if tensors.get(name) != old.tensor]:
            self._resources.pop(name).handle.destroy()
        for index, (name, tensor) in enumerate(tensors.items()):
            if name not in self._resources and (name in used or name in self._outputs):
                kind = Texture if tensor.texture else Buffer
                self._resources[name] = kind(self.device, tensor, self._margins[name], self._kinds[name], index)
        self._scratch = {WITNESS, *(tensor.name for tensor in run.scratch)}
        self._written = {b.resource for _, _, p in live for b in p.step.bindings if b.kind in _WRITABLE}
        self._value_guards = []
        self._work = [(pipeline, self._groups(layouts, program), program) for pipeline, layouts, program in live]

    def _groups(self, layouts: list[Any], program: Program) -> list[Any]:
        entries: list[list[Any]] = [[] for _ in layouts]
        for bound in program.step.bindings:
            resource = self._bind(bound, program.margins.get((bound.group, bound.binding), 0))
            entries[bound.group].append({"binding": bound.binding, "resource": resource})
        create = self.device.handle.create_bind_group
        return [create(layout=layout, entries=group) for layout, group in zip(layouts, entries, strict=True)]

    def _bind(self, bound: Bound, margin: int) -> Any:
        if bound.sampler:
            return self.device.handle.create_sampler(**asdict(bound.sampler))
        if bound.resource:
            return self._resources[bound.resource].binding(margin)
        usage = UNIFORM if bound.kind == "uniform" else STORAGE
        buffer = self.device.buffer(len(bound.data) + margin, usage, bound.data)
        self._value_guards += [(buffer, len(bound.data), margin)] if margin else []
        return {"buffer": buffer}

    def reset(self, encoder: Any, *, guards: int = FILLS[0], poison: int = FILLS[0]) -> None:
        """Put everything that a run can write back to its start. `guards` and `poison` are fills."""
        for name, resource in self._resources.items():
            if name not in self._loaded:
                # With a source and no contents, it is an intermediate with zeroInit.
                resource.load(encoder, self._contents.get(name), 0 if resource.tensor.source else poison)
            if name in self._written or name in self._outputs or name in self._scratch:
                self._loaded.discard(name)
            else:
                self._loaded.add(name)
            resource.arm(guards, name in self._written)
        for buffer, offset, margin in self._value_guards:
            self.device.write(buffer, offset, bytes([guards]) * margin)

    def read_no_fill(self) -> bool:
        """Whether the last execution is known to have reached no guard, and to have read no poison."""
        programs = [program for _, _, program in self._work]
        sourced = (self._resources[name].tensor.source for program in programs for name in program.reads())
        return not self._strayed and all(program.witnessed for program in programs) and all(sourced)

    @property
    def narrowest(self) -> int:
        """The fewest bytes that the run can store at once."""
        return 2 if any("shader-f16" in program.reflection.features for _, _, program in self._work) else 4

    def dispatch(self, encoder: Any, **options: Any) -> None:
        work = encoder.begin_compute_pass(**options)
        for pipeline, groups, program in self._work:
            work.set_pipeline(pipeline)
            for at, group in enumerate(groups):
                work.set_bind_group(at, group)
            if indirect := program.step.indirect:
                work.dispatch_workgroups_indirect(self._resources[indirect[0]].handle, indirect[1])
            else:
                work.dispatch_workgroups(*program.step.dispatch)
        work.end()

    @contextmanager
    def execute(self, *, guards: int = FILLS[0], poison: int = FILLS[0]) -> Iterator[list[Array]]:
        """Run once. Yields each output's bytes, which are mapped memory: copy what must last."""
        encoder = self.device.handle.create_command_encoder()
        self.reset(encoder, guards=guards, poison=poison)
        self.dispatch(encoder)
        inputs = [name for name in sorted(self._written) if name not in (*self._outputs, *self._scratch)]
        whole = [self._resources[name] for name in (*self._outputs, *inputs, *{WITNESS} & self._written)]
        guarded = [r for name in sorted(self._written) if isinstance(r := self._resources[name], Buffer) and r.margin]
        sizes = [resource.read_size for resource in whole] + [buffer.margin for buffer in guarded]
        places = self.device.staging(sizes)
        for resource, place in zip(whole, places, strict=False):
            resource.copy_out(encoder, *place)
        for buffer, place in zip(guarded, places[len(whole) :], strict=True):
            encoder.copy_buffer_to_buffer(buffer.handle, buffer.size, *place, buffer.margin)
        self.device.queue.submit([encoder.finish()])
        ends = {staging: offset + size for (staging, offset), size in zip(places, sizes, strict=True)}
        mapped = {staging: self.device.mapped(staging, end) for staging, end in ends.items()}
        try:
            read = [mapped[staging][at : at + size] for (staging, at), size in zip(places, sizes, strict=True)]
            contents = [resource.content(data) for resource, data in zip(whole, read, strict=False)]
            for buffer, data in zip(guarded, read[len(whole) :], strict=True):
                if data.tobytes() != buffer.guard:
                    raise _overrun(buffer.tensor)
            for name, data in zip(inputs, contents[len(self._outputs) :], strict=False):
                if not np.array_equal(data, self._contents[name][: len(data)]):
                    raise Fault(
                        "input-changed",
                        f"the shader changed the input `{name}`. Stop it, or list `{name}` under `outputs` too.",
                    )
            self._strayed = WITNESS in self._written and bool(contents[-1].any())
            yield contents[: len(self._outputs)]
        finally:
            for staging in mapped:
                staging.unmap()


def _overrun(tensor: Tensor) -> Fault:
    return Fault(
        "out-of-bounds",
        f"the shader writes past the end of `{tensor.name}` {list(tensor.shape)}. A browser may move that write onto "
        "another element. Check the index before writing, or waive this with `guard: false` on the port.",
    )
