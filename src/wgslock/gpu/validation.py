"""Has a runtime's compiler accept or reject a job's shaders, and executes nothing."""

from collections.abc import Iterator

from wgslock.gpu import limits
from wgslock.gpu.device import Device
from wgslock.gpu.job import Fault, Job, Seen
from wgslock.gpu.pipelines import wgsl_fault
from wgslock.gpu.programs import Reflection
from wgslock.gpu.runs import Event, Open
from wgslock.plan.model import Step
from wgslock.wgsl.module import Module


def validate(job: Job, open_: Open) -> Iterator[Event]:
    """Each run is one step."""
    for key, run in zip(job.keys, job.call.runs, strict=True):
        (step,), device = run.steps, open_(run.profiles[0])
        text = job.texts[step.shader]
        yield key, None
        try:
            _compile(device, step, text)
        except Fault as fault:
            yield key, Seen(fault=fault.seen.fault, message=fault.seen.message, file=step.shader)
        except device.error as error:
            yield key, wgsl_fault(str(error), step.shader, text, device.target.runtime).seen
        else:
            yield key, Seen()


def _compile(device: Device, step: Step, text: str) -> None:
    """A step with no entry point stands for each that needs no constant."""
    module, entries = device.handle.create_shader_module(code=text), [step.entry]
    if not step.entry:
        found = Module(text)
        entries = found.entries if all(default for _, default in found.overrides.values()) else []
    for entry in entries:
        shader = Reflection(text, entry, step.constants)
        buffers = sum(variable.space == "storage" for variable in shader.used)
        demands = [*shader.demands, ("maxStorageBuffersPerShaderStage", buffers, "the number of bindings")]
        limits.hold(demands, device.profile, step.id or entry)
        if all(amount <= device.limits[name] for name, amount, _ in demands):
            stage = {"module": module, "entry_point": entry, "constants": dict(step.constants)}
            device.handle.create_compute_pipeline(layout="auto", compute=stage)
