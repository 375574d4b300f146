"""Has a runtime's compiler accept or reject a job's shaders, and executes nothing."""

from collections.abc import Iterator

from wgslock.gpu.job import Job, Seen
from wgslock.gpu.observe import Event, Open
from wgslock.gpu.programs import wgsl_fault
from wgslock.wgsl.module import Module


def validate(job: Job, open_: Open) -> Iterator[Event]:
    """Each run is one step. One with no entry point stands for all that its shader has."""
    for key, run in zip(job.keys, job.call.runs, strict=True):
        (step,), device = run.steps, open_(run.profiles[0])
        text, entries = job.texts[step.shader], [step.entry]
        yield key, None
        if not step.entry:
            found = Module(text)
            entries = found.entries if all(default for _, default in found.overrides.values()) else []
        try:
            module = device.handle.create_shader_module(code=text)
            for entry in entries:
                stage = {"module": module, "entry_point": entry, "constants": dict(step.constants)}
                device.handle.create_compute_pipeline(layout="auto", compute=stage)
        except device.error as error:
            yield key, wgsl_fault(str(error), step.shader, text, device.target.runtime).seen
        else:
            yield key, Seen()
