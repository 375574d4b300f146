"""Has Dawn's compiler accept or reject a job's shaders, and executes nothing.

Dawn's Null adapter has only WebGPU's default limits. A pipeline that its profile allows and that
adapter does not is held to the profile here, and then compiled with Dawn's checks of its layout off.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from wgslock.execution import limits
from wgslock.execution.reflection import Reflection, reflect
from wgslock.gpu.adapters import VALIDATOR
from wgslock.gpu.compiler_messages import unreadable_fault, wgsl_fault
from wgslock.gpu.device import Device, open_device
from wgslock.gpu.runtimes import allow_experimental_features
from wgslock.model.jobs import Pipeline, ValidationJob
from wgslock.model.observations import Event, Fault, Validated
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.module import Module

_OVER_A_LIMIT = re.compile(r"infringes limits|(exceeds|larger than) the max")
_NO_WHOLE_SUBGROUPS = re.compile(r"workgroup_size \((\d+)\) must be a multiple of the device maxSubgroupSize")
_OVER_A_WORKGROUP_LIMIT = re.compile(r"workgroup.* (exceeds|larger than) the maximum allowed")


def validate(job: ValidationJob) -> Iterator[Event]:
    if job.experimental:
        allow_experimental_features()
    for key, pipeline in job.pipelines.items():
        device, text = open_device(VALIDATOR, job.profiles[pipeline.profile]), job.shaders[pipeline.shader]
        yield key, None
        try:
            # The simulation checks such a pipeline's limits, so Dawn's acceptance is all that is left to ask.
            is_valid = key in job.simulated and _is_accepted(device, pipeline, text)
            notes = [] if is_valid else _compile(device, pipeline, text)
        except Fault as fault:
            yield key, fault.failure
        except WgslError as error:
            yield key, unreadable_fault(error, pipeline.shader, text, VALIDATOR.runtime).failure
        except device.error as error:
            yield key, wgsl_fault(str(error), pipeline.shader, text, VALIDATOR.runtime).failure
        else:
            yield key, Validated(notes)


def _stage(device: Device, text: str, pipeline: Pipeline) -> dict[str, Any]:
    module = device.handle.create_shader_module(code=text)
    return {"module": module, "entry_point": pipeline.entry, "constants": dict(pipeline.constants)}


def _is_accepted(device: Device, pipeline: Pipeline, text: str) -> bool:
    """Asks Dawn alone. Reading the shader here too would take longer than Dawn does."""
    try:
        device.handle.create_compute_pipeline(layout="auto", compute=_stage(device, text, pipeline))
    except device.error:
        return False
    return True


def _compile(device: Device, pipeline: Pipeline, text: str) -> list[str]:
    """Returns notes on what could not be validated: a locked file is given no constants."""
    _hold_language(text, pipeline, device)
    stage, notes = _stage(device, text, pipeline), []
    for entry in [pipeline.entry] if pipeline.entry else Module(text).entries:
        shader = reflect(text, entry, pipeline.constants)
        demands = [*limits.binding_demands(shader.variables, shader.least)]
        if not _lacks_constants(pipeline, shader):
            demands += shader.demands
        limits.hold(demands, device.profile, pipeline.pass_id or entry)
        stage["entry_point"] = entry
        try:
            device.handle.create_compute_pipeline(layout="auto", compute=stage)
        except device.error as error:
            beyond_adapter = any(amount > device.limits.get(name, amount) for name, amount, _ in demands)
            if beyond_adapter and _OVER_A_LIMIT.search(str(error)) and not _lacks_constants(pipeline, shader):
                _compile_beyond_limits(device, text, stage)
            elif _fits_the_profiles_subgroups(str(error), device):
                notes.append(
                    f"the entry point {entry} of {pipeline.shader} is not validated as a pipeline, "
                    "since Dawn's validator has larger subgroups than its profile; its module is"
                )
            elif _lacks_constants(pipeline, shader) and (beyond_adapter or "uninitialized" in str(error)):
                notes.append(
                    f"the entry point {entry} of {pipeline.shader} is not validated as a pipeline, "
                    "since an `override` has no value; its module is"
                )
            else:
                raise
        if shader.error:
            raise shader.error
    return notes


def _hold_language(text: str, pipeline: Pipeline, device: Device) -> None:
    if device.profile.enforces_language:
        with suppress(WgslError):  # reported once Dawn has had its say
            limits.hold_language(Module(text, dict(pipeline.constants)), device.profile, pipeline.shader)


def _fits_the_profiles_subgroups(error: str, device: Device) -> bool:
    """Subgroup matrices need whole subgroups of the adapter's largest size, which on the Null adapter is 128."""
    width = _NO_WHOLE_SUBGROUPS.search(error)
    return bool(width and int(width[1]) % max(device.profile.subgroup_sizes) == 0)


def _lacks_constants(pipeline: Pipeline, shader: Reflection) -> bool:
    return not pipeline.entry and not shader.error and bool(shader.module.unset_overrides)


@lru_cache(maxsize=16)
def _device_without_validation(device: Device) -> Device:
    return Device(device.target, device.profile, skip_validation=True)


def _compile_beyond_limits(device: Device, text: str, stage: dict[str, Any]) -> None:
    """Dawn still substitutes the constants and compiles. It checks the workgroup's limits only after that."""
    gpu = _device_without_validation(device).handle
    try:
        gpu.create_compute_pipeline(
            layout=gpu.create_pipeline_layout(bind_group_layouts=[]),
            compute=stage | {"module": gpu.create_shader_module(code=text)},
        )
    except device.error as error:
        if not _OVER_A_WORKGROUP_LIMIT.search(str(error)):
            raise
