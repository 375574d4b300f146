"""Compiles a prepared step into a compute pipeline."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from wgslock.base.dtypes import DEPTH_FORMAT
from wgslock.execution.reflection import Reflection
from wgslock.gpu.compiler_messages import summary, unreadable_fault, wgsl_fault
from wgslock.gpu.device import COMPUTE, Device
from wgslock.gpu.programs import PreparedStep
from wgslock.model.findings import Kind
from wgslock.model.observations import Fault
from wgslock.model.plan import Binding, Step, Tensor
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.directives import without_extensions
from wgslock.wgsl.passes.folding import with_constant_calls_folded
from wgslock.wgsl.passes.zeroing import with_zeroing
from wgslock.wgsl.types import Texture

_TEXTURE_ACCESS = {"write": "write-only", "read": "read-only", "read_write": "read-write"}
_INTEGER_SAMPLE_TYPES = {"u32": "uint", "i32": "sint"}
_UNKNOWN_TO_WGPU = {"subgroups", "immediate_address_space"}  # it runs these, but rejects a directive that names one
_WGPU_CANNOT_FOLD = "Not implemented as constant expression"  # as it says of `bitcast` in an array's size


class CompiledPipeline(NamedTuple):
    handle: Any
    group_layouts: list[Any]


class _LayoutEntry(NamedTuple):
    """WebGPU's GPUBindGroupLayoutEntry, in a form that can be hashed."""

    binding: int
    resource_type: str  # buffer, sampler, texture or storage_texture
    options: tuple[tuple[str, str], ...]


class _Interface(NamedTuple):
    """All that a pipeline depends on, but for its shader."""

    entry: str
    constants: tuple[tuple[str, float], ...]
    groups: tuple[tuple[_LayoutEntry, ...], ...]
    immediate_size: int


def compile_step(device: Device, prepared: PreparedStep, tensors: dict[str, Tensor]) -> CompiledPipeline:
    """Raises a Fault if the shader does not compile, or wgslock cannot read it."""
    step, shader = prepared.step, prepared.reflection
    if shader.error:
        raise _fault_of_unreadable(device, step, shader.text, shader.error)
    interface = _interface(device, step, shader, tensors)
    try:
        return _pipeline(device, shader.text, _executed_text(device, prepared), interface)
    except (device.error, WgslError) as error:
        rewritten_message = str(error)
    try:  # the user is shown what the compiler says of their own text, not of the rewritten one
        _pipeline(device, shader.text, shader.text, interface)
    except device.error as error:
        raise wgsl_fault(str(error), step.shader, shader.text, device.target.runtime) from None
    message = f"the shader compiles, but not with guards: {summary(rewritten_message)}."
    raise Fault(Kind.WGSL, f"{message} Set `guard: false` on its ports, and report this.", file=step.shader)


def _fault_of_unreadable(device: Device, step: Step, text: str, error: WgslError) -> Fault:
    """The compiler's own words, if it rejects the shader too."""
    try:
        stage = {"module": _shader_module(device, text), "entry_point": step.entry, "constants": dict(step.constants)}
        device.handle.create_compute_pipeline(layout="auto", compute=stage)
    except device.error as rejection:
        return wgsl_fault(str(rejection), step.shader, text, device.target.runtime)
    return unreadable_fault(error, step.shader, text, device.target.runtime)


def _executed_text(device: Device, prepared: PreparedStep) -> str:
    """wgpu does not clear workgroup memory, so there the shader is made to."""
    if device.target.runtime == "wgpu" and prepared.reflection.uses_workgroup_memory and not prepared.timed:
        return _zeroed(prepared.reflection, prepared.text, prepared.step.entry, prepared.step.constants)
    return prepared.text


@lru_cache(maxsize=64)
def _zeroed(shader: Reflection, text: str, entry: str, constants: tuple[tuple[str, float], ...]) -> str:
    return with_zeroing(shader.module if text == shader.text else Module(text, dict(constants)), entry)


def _interface(device: Device, step: Step, shader: Reflection, tensors: dict[str, Tensor]) -> _Interface:
    group_count = max((binding.group + 1 for binding in step.grouped), default=0)
    groups: list[list[_LayoutEntry]] = [[] for _ in range(group_count)]
    for binding in step.grouped:
        groups[binding.group].append(_layout_entry(device, binding, shader, tensors.get(binding.resource)))
    return _Interface(step.entry, step.constants, tuple(map(tuple, groups)), len(step.immediate_data))


def _layout_entry(device: Device, binding: Binding, shader: Reflection, tensor: Tensor | None) -> _LayoutEntry:
    def entry(resource_type: str, **options: str) -> _LayoutEntry:
        return _LayoutEntry(binding.binding, resource_type, tuple(options.items()))

    if binding.sampler:
        return entry("sampler", type=binding.sampler.binding_type)
    variable = shader.variables.get((binding.group, binding.binding))
    if not (variable and isinstance(variable.type, Texture) and tensor and tensor.texture):
        return entry("buffer", type=binding.kind)
    view = variable.type.view_dimension
    if binding.kind == "storage-texture":
        access = _TEXTURE_ACCESS.get(variable.type.access, "write-only")
        return entry("storage_texture", format=tensor.texture, access=access, view_dimension=view)
    filterable = "32" not in tensor.texture or "float32-filterable" in device.features
    float_type = "float" if filterable and tensor.texture != DEPTH_FORMAT else "unfilterable-float"
    sample_type = _INTEGER_SAMPLE_TYPES.get(variable.type.channel.name, float_type)
    return entry("texture", sample_type="depth" if variable.type.is_depth else sample_type, view_dimension=view)


@lru_cache(maxsize=96)  # on the software driver, one takes megabytes
def _pipeline(device: Device, built_text: str, text: str, interface: _Interface) -> CompiledPipeline:
    """The built text must compile too, since a rewrite may have made it valid, as by converting an index."""
    module = _shader_module(device, built_text)
    if text != built_text:
        module = _shader_module(device, text)
    groups = [_group_layout(device, entries) for entries in interface.groups]
    layout = device.handle.create_pipeline_layout(bind_group_layouts=groups, immediate_size=interface.immediate_size)
    stage = {"module": module, "entry_point": interface.entry, "constants": dict(interface.constants)}
    return CompiledPipeline(device.handle.create_compute_pipeline(layout=layout, compute=stage), groups)


def _shader_module(device: Device, text: str) -> Any:
    if device.target.runtime == "wgpu" and any(name in text for name in _UNKNOWN_TO_WGPU):
        text = without_extensions(text, _UNKNOWN_TO_WGPU)
    try:
        return device.handle.create_shader_module(code=text)
    except device.error as error:
        if _WGPU_CANNOT_FOLD not in str(error):
            raise
        with suppress(WgslError):
            text = with_constant_calls_folded(Module(text))
    return device.handle.create_shader_module(code=text)


@lru_cache(maxsize=256)
def _group_layout(device: Device, entries: tuple[_LayoutEntry, ...]) -> Any:
    described = [
        {"binding": entry.binding, "visibility": COMPUTE, entry.resource_type: dict(entry.options)} for entry in entries
    ]
    return device.handle.create_bind_group_layout(entries=described)
