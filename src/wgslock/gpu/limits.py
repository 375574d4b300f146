"""Holds a dispatch to a profile, as a browser would. wgpu lets several of these through."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from wgslock.gpu.job import Fault
from wgslock.plan.model import Step, Tensor
from wgslock.read.profiles import PACKED_DOT, Profile
from wgslock.wgsl.layout import round_up
from wgslock.wgsl.module import Module
from wgslock.wgsl.source import enabled

FEATURE_OF = {"f16": "shader-f16", "subgroups": "subgroups"}
_COUNTED = {
    "storage": "maxStorageBuffersPerShaderStage",
    "read-only-storage": "maxStorageBuffersPerShaderStage",
    "uniform": "maxUniformBuffersPerShaderStage",
    "texture": "maxSampledTexturesPerShaderStage",
    "storage-texture": "maxStorageTexturesPerShaderStage",
    "sampler": "maxSamplersPerShaderStage",
}
_PACKED = re.compile(r"\b(dot4[IU]8Packed|(un)?pack4x[IU]8(Clamp)?)\s*\(")
Demand = tuple[str, int, str]  # a limit's name, the amount asked, and what asks it


def shader_demands(module: Module, entry: str) -> list[Demand]:
    """Raises Unknown where a size is beyond our evaluator."""
    size = module.workgroup_size(entry)
    shared = [variable for variable in module.used_by(entry) if variable.space == "workgroup"]
    memory = sum(round_up(module.type(variable.type).size, 16) for variable in shared)
    return [
        *((f"maxComputeWorkgroupSize{axis}", n, "the workgroup size") for axis, n in zip("XYZ", size, strict=True)),
        ("maxComputeInvocationsPerWorkgroup", math.prod(size), "the workgroup size"),
        ("maxComputeWorkgroupStorageSize", memory, "workgroup memory"),
    ]


def launch_demands(step: Step, tensors: dict[str, Tensor]) -> Iterator[Demand]:
    yield "maxComputeWorkgroupsPerDimension", max(step.dispatch), f"the dispatch {list(step.dispatch)}"
    for name, count in Counter(_COUNTED[bound.kind] for bound in step.bindings).items():
        yield name, count, "the number of bindings"
    for bound in step.bindings:
        tensor, what = tensors.get(bound.resource), f"`{bound.name}`"
        yield "maxBindGroups", bound.group + 1, what
        yield "maxBindingsPerBindGroup", bound.binding + 1, what
        if tensor and tensor.texture:
            yield "maxTextureDimension2D", max(tensor.shape[:2]), what
        elif not step.skipped:
            size = tensor.bound_size if tensor else len(bound.data)
            yield (
                "maxUniformBufferBindingSize" if bound.kind == "uniform" else "maxStorageBufferBindingSize",
                size,
                what,
            )
            yield "maxBufferSize", size, what


def hold(demands: list[Demand], profile: Profile, pass_id: str) -> None:
    for name, amount, what in demands:
        if amount > profile.limits[name]:
            advice = (
                "Use `slice`, shrink the case"
                if "BindingSize" in name
                else "Lower it, rule it out with `when` or `constraints`"
            )
            raise Fault(
                "limit",
                f"in pass {pass_id}, {what} needs {name} of {amount:,}, and the profile `{profile.name}` "
                f"allows {profile.limits[name]:,}. {advice}, or plan for a larger profile.",
            )


def needed_features(module: Module) -> set[str]:
    """The optional features and language features that a shader uses."""
    names = {FEATURE_OF[name] for name in enabled(module.code) if name in FEATURE_OF}
    if re.search(r"\b(subgroup|quad)[A-Z]\w+\s*\(|\bbuiltin\s*\(\s*(num_)?subgroup", module.code):
        calls = set(re.findall(r"\b((?:subgroup|quad)[A-Z]\w+)\s*\(", module.code))
        names |= {"subgroups"} if not calls or calls - set(module.functions) else set()
    packed = {found[1] for found in _PACKED.finditer(module.code)} if "4" in module.code else set()
    return names | ({PACKED_DOT} if packed - set(module.functions) else set())


def hold_features(needed: set[str], profile: Profile) -> None:
    for name in sorted(needed - {*profile.features, *profile.language}):
        step = "Add `profiles: [subgroups]`" if name == "subgroups" else "Say so in the variant's `requires` or `when`"
        raise Fault("limit", f"the shader uses {name}, which the profile `{profile.name}` lacks. {step}.")
