"""One case's tensors on a device, on which its runs execute one after another."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from wgslock.data.poison import FILLS, poison_word
from wgslock.data.storage import Array
from wgslock.execution import limits
from wgslock.execution.gaps import gap_write
from wgslock.execution.observing import hold_unchanged
from wgslock.execution.reflection import INDIRECT_BYTES
from wgslock.gpu.device import STORAGE, UNIFORM, Device
from wgslock.gpu.pipelines import CompiledPipeline, compile_step
from wgslock.gpu.programs import PreparedStep
from wgslock.gpu.resources import DeviceBuffer, Resource, StackBuffer, guard_bytes
from wgslock.gpu.textures import DeviceTexture, MipChain
from wgslock.model.findings import Kind
from wgslock.model.observations import Fault
from wgslock.model.plan import Binding, Case, Run, Step, Tensor
from wgslock.model.profiles import Profile
from wgslock.model.sources import Source
from wgslock.wgsl.passes.guards import WITNESS
from wgslock.wgsl.types import Texture

_WRITABLE = ("storage", "storage-texture")
_WITNESS = Tensor(WITNESS, "uint32", (1,), "uint32", source=Source())
# What is read back: a resource's contents by its name, a guard by its buffer, or an indirect dispatch by its position.
_ReadBack = str | DeviceBuffer | int


def tensors_of(case: Case, run: Run) -> dict[str, Tensor]:
    return {tensor.name: tensor for tensor in (*case.outputs, *case.inputs, *run.scratch, _WITNESS)}


class _BoundStep(NamedTuple):
    prepared: PreparedStep
    pipeline: Any
    bind_groups: list[list[Any]]  # for each slice
    mip_chains: list[MipChain]


class _GuardedValue(NamedTuple):
    """A buffer that holds a binding's `{value: ...}`, and then a guard."""

    buffer: Any
    data: bytes
    guard_size: int


class Stage:
    """`contents` holds the bytes that ports start with, and `steps` those of every run that will execute here.

    A buffer is shared by all the runs, so an input that none writes is uploaded once. With a `count` over 1,
    `contents` and results are those of a stack of so many slices, and each pass is dispatched for each of them.
    """

    def __init__(
        self, device: Device, case: Case, contents: dict[str, Array], steps: list[PreparedStep], count: int = 1
    ) -> None:
        self.device, self._case, self._contents, self._count = device, case, contents, count
        self._guard_sizes: dict[str, int] = defaultdict(int)
        self._kinds: dict[str, set[str]] = defaultdict(set)  # the ways in which each resource is bound
        for prepared in steps:
            for binding in prepared.step.grouped:
                name = binding.resource
                self._guard_sizes[name] = max(self._guard_sizes[name], prepared.guard_size(binding))
                self._kinds[name].add(binding.kind)
            if prepared.step.indirect:
                self._kinds[prepared.step.indirect[0]].add("indirect")
        self._outputs = [tensor.name for tensor in case.outputs]
        self._resources: dict[str, Resource] = {}
        self._uploaded: set[str] = set()  # the inputs that still hold their data
        # The rest describes the current run.
        self._run: Run | None = None
        self._steps: list[_BoundStep] = []
        self._guarded_values: list[_GuardedValue] = []
        self._writable: set[str] = set()
        self._scratch: set[str] = set()
        self._reached_guard = False  # in its last execution, by the witness

    def close(self) -> None:
        for resource in self._resources.values():
            resource.handle.destroy()
        self.device.release_large_staging()

    def take_slice(self, contents: dict[str, Array]) -> None:
        """Another slice of the case has the same buffers, with other contents."""
        self._contents, self._uploaded = contents, set()

    def set(self, run: Run, steps: list[PreparedStep]) -> None:
        """Makes this the current run: compiles it and binds its resources. A skipped pass is compiled all the same."""
        if run is self._run:
            return
        self._run = None
        tensors = tensors_of(self._case, run)
        compiled = [(prepared, compile_step(self.device, prepared, tensors)) for prepared in steps]
        dispatched = [prepared.step for prepared in steps if not prepared.step.skipped]
        bindings = [binding for step in dispatched for binding in step.bindings]
        used = {binding.resource for binding in bindings} | {step.indirect[0] for step in dispatched if step.indirect}
        self._allocate(tensors, used | {*self._outputs})
        self._scratch = {WITNESS, *(tensor.name for tensor in run.scratch)}
        self._writable = {binding.resource for binding in bindings if binding.kind in _WRITABLE}
        self._guarded_values = []
        self._steps = [self._bind(prepared, pipeline) for prepared, pipeline in compiled if not prepared.step.skipped]
        self._run = run

    def _allocate(self, tensors: dict[str, Tensor], needed: Collection[str]) -> None:
        outdated = [name for name, resource in self._resources.items() if tensors.get(name) != resource.tensor]
        for name in outdated:
            self._resources.pop(name).handle.destroy()
        for index, (name, tensor) in enumerate(tensors.items()):
            if name in needed and name not in self._resources:
                create: Callable[..., Resource] = DeviceTexture if tensor.texture else DeviceBuffer
                if self._count > 1:
                    create = partial(StackBuffer, count=self._count)
                self._resources[name] = create(self.device, tensor, self._guard_sizes[name], self._kinds[name], index)

    def _bind(self, prepared: PreparedStep, pipeline: CompiledPipeline) -> _BoundStep:
        entries: list[list[list[Any]]] = [[[] for _ in pipeline.group_layouts] for _ in range(self._count)]
        mip_chains: list[MipChain] = []
        for binding in prepared.step.grouped:
            if binding.kind.endswith("texture"):
                resources = [self._texture_view(prepared, binding, mip_chains)]
            else:
                resources = self._binding_resources(binding, prepared.guard_size(binding))
            for groups, resource in zip(entries, resources, strict=True):
                groups[binding.group].append({"binding": binding.binding, "resource": resource})
        bind_groups = [
            [
                self.device.handle.create_bind_group(layout=layout, entries=group)
                for layout, group in zip(pipeline.group_layouts, groups, strict=True)
            ]
            for groups in entries
        ]
        return _BoundStep(prepared, pipeline.handle, bind_groups, mip_chains)

    def _texture_view(self, prepared: PreparedStep, binding: Binding, mip_chains: list[MipChain]) -> Any:
        """A texture with mip levels is added to `mip_chains`."""
        resources = (self._resources[level.resource] for level in prepared.step.levels(binding))
        levels = [resource for resource in resources if isinstance(resource, DeviceTexture)]
        handle = levels[0].handle
        if len(levels) > 1:
            mip_chains.append(MipChain(self.device, levels))
            handle = mip_chains[-1].handle
        declared = prepared.reflection.variables[binding.group, binding.binding].type
        assert isinstance(declared, Texture)
        return handle.create_view(dimension=declared.view_dimension)

    def _binding_resources(self, binding: Binding, guard_size: int) -> list[Any]:
        """One for each slice."""
        if binding.sampler:
            return [self.device.handle.create_sampler(**asdict(binding.sampler))] * self._count
        if isinstance(resource := self._resources.get(binding.resource), DeviceBuffer):
            return [resource.bind(binding, guard_size, at) for at in range(self._count)]
        usage = UNIFORM if binding.kind == "uniform" else STORAGE
        buffer = self.device.buffer(len(binding.data) + guard_size, usage, binding.data)
        if guard_size:
            self._guarded_values.append(_GuardedValue(buffer, binding.data, guard_size))
        return [{"buffer": buffer}] * self._count

    def reset(self, encoder: Any, *, guards: int = FILLS[0], poison: int = FILLS[0]) -> None:
        """Restores all that the run can write. `guards` and `poison` fill the guards and the unwritten memory."""
        for name, resource in self._resources.items():
            if name not in self._uploaded:
                # With a source and no contents, it is an intermediate with zeroInit.
                resource.load(encoder, self._contents.get(name), 0 if resource.tensor.source else poison)
            if name in self._writable or name in self._outputs or name in self._scratch:
                self._uploaded.discard(name)
            else:
                self._uploaded.add(name)
            resource.reset_guard(guards, self._contents.get(name), name in self._writable)
        for buffer, data, guard_size in self._guarded_values:
            self.device.write(buffer, len(data), guard_bytes(guards, guard_size, np.frombuffer(data, np.uint8), -1))

    @property
    def may_have_reached_guard(self) -> bool:
        """Whether the last execution may have reached a guard."""
        return self._reached_guard or not all(each.prepared.records_guard_access for each in self._steps)

    @property
    def may_read_poison(self) -> bool:
        read = [self._resources[name] for each in self._steps for name in each.prepared.read_resources()]
        return any(not resource.tensor.source for resource in read)

    @property
    def smallest_store(self) -> int:
        """The fewest bytes that the run can store at once."""
        return 2 if any("shader-f16" in each.prepared.reflection.features for each in self._steps) else 4

    def dispatch(
        self,
        encoder: Any,
        copies: dict[Any, tuple[Any, int]] | None = None,
        timestamp_writes: dict[str, Any] | None = None,
    ) -> None:
        """`copies` gives, by a step's position, the buffer and offset to copy the sizes of its indirect dispatch to."""
        compute = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        # A copy splits the compute pass. Each later part moves the end of the timing, and keeps its beginning.
        later_writes = timestamp_writes and {
            key: timestamp_writes[key] for key in ("query_set", "end_of_pass_write_index")
        }
        for position, (prepared, pipeline, bind_groups, mip_chains) in enumerate(self._steps):
            step, indirect = prepared.step, None
            if step.indirect:
                indirect = self._resources[step.indirect[0]].handle, step.indirect[1]
            if mip_chains or (indirect and copies):
                compute.end()
                for chain in mip_chains:
                    chain.gather(encoder)
                if indirect and copies:
                    encoder.copy_buffer_to_buffer(*indirect, *copies[position], INDIRECT_BYTES)
                compute = encoder.begin_compute_pass(timestamp_writes=later_writes)
            compute.set_pipeline(pipeline)
            if data := step.immediate_data:
                compute.set_immediates(0, data, 0, len(data))
            for groups in bind_groups:
                for index, group in enumerate(groups):
                    compute.set_bind_group(index, group)
                if indirect:
                    compute.dispatch_workgroups_indirect(*indirect)
                else:
                    compute.dispatch_workgroups(*step.dispatch)
        compute.end()

    @contextmanager
    def execute(self, *, guards: int = FILLS[0], poison: int = FILLS[0]) -> Iterator[list[Array]]:
        """Executes the run once. Yields each output's bytes, which are mapped memory: copy what must last."""
        sizes = self._read_back_sizes()
        places = dict(zip(sizes, self.device.staging(list(sizes.values())), strict=True))
        encoder = self.device.handle.create_command_encoder()
        self.reset(encoder, guards=guards, poison=poison)
        self.dispatch(encoder, places)
        for what, place in places.items():
            if isinstance(what, str):
                self._resources[what].copy_out(encoder, *place)
            elif isinstance(what, DeviceBuffer):
                what.copy_guards_out(encoder, *place)
        self.device.queue.submit([encoder.finish()])
        ends = {staging: offset + sizes[what] for what, (staging, offset) in places.items()}
        mapped = {staging: self.device.mapped(staging, end) for staging, end in ends.items()}
        try:
            copied = {what: mapped[staging][at : at + sizes[what]] for what, (staging, at) in places.items()}
            self._check(copied)
            for tensor in self._case.outputs:
                if write := gap_write(tensor, copied[tensor.name], self._contents.get(tensor.name), poison):
                    raise Fault(Kind.OUT_OF_BOUNDS, write.message, variables=[tensor.name])
            self._reached_guard = WITNESS in copied and bool(self._resources[WITNESS].contents(copied[WITNESS]).any())
            yield [self._resources[name].contents(copied[name]) for name in self._outputs]
        finally:
            for staging in mapped:
                staging.unmap()

    def _read_back_sizes(self) -> dict[_ReadBack, int]:
        """The bytes of each thing that is read back after an execution, in the order in which they are checked."""
        sizes: dict[_ReadBack, int] = {name: self._resources[name].read_size for name in self._outputs}
        for position, each in enumerate(self._steps):
            if each.prepared.step.indirect:
                sizes[position] = INDIRECT_BYTES
        writable = {name: self._resources[name] for name in sorted(self._writable)}
        for resource in writable.values():
            if isinstance(resource, DeviceBuffer) and resource.guard_size:
                sizes[resource] = resource.guard_read_size
        for name, resource in writable.items():
            if name == WITNESS or name not in self._scratch:
                sizes[name] = resource.read_size
        return sizes

    def _check(self, copied: dict[_ReadBack, Array]) -> None:
        """Raises a Fault for a bad indirect dispatch, a changed guard or a changed input."""
        for what, data in copied.items():
            if isinstance(what, int):
                _check_indirect(self._steps[what].prepared.step, data.view("<u4").tolist(), self.device.profile)
            elif isinstance(what, DeviceBuffer):
                if not what.guards_are_intact(data):
                    raise _out_of_bounds_write(what.tensor)
            elif what != WITNESS and what not in self._outputs:
                hold_unchanged(what, self._resources[what].contents(data), self._contents[what])


def _check_indirect(step: Step, sizes: list[int], profile: Profile) -> None:
    if poison_word(4) in sizes:
        raise Fault(
            Kind.UNWRITTEN, f"pass {step.id} takes its dispatch from words that no pass wrote. Write x, y and z."
        )
    limits.hold_indirect(step, sizes, profile)


def _out_of_bounds_write(tensor: Tensor) -> Fault:
    return Fault(
        Kind.OUT_OF_BOUNDS,
        f"the shader writes past the end of `{tensor.name}` {list(tensor.shape)}. A browser may move that write onto "
        "another element. Check the index before writing, or waive this with `guard: false` on the port.",
    )
