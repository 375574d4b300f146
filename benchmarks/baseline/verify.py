"""The baseline gate: one wgpu device compiles, uploads, runs, reads back and hashes each run in turn.

It is given wgslock's finished plan, inputs and adapter, so that only the execution differs. Pipelines
are cached, and the reference is called once a case. It has no guards, no poison and no limit checks.
"""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import msgpack

from wgslock.base.files import load_sealed
from wgslock.base.ledger import Ledger
from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.data import storage
from wgslock.data.case_data import CaseSlice
from wgslock.golden.cases import GoldenKernel
from wgslock.gpu import software
from wgslock.gpu.device import COMPUTE, COPY_SRC, STORAGE, UNIFORM, Device, adapters
from wgslock.model.jobs import CaseJob
from wgslock.model.plan import Plan, Run
from wgslock.model.profiles import BUILT_IN
from wgslock.runner.run_work import RunWork


@cache
def device() -> Device:
    if pinned := os.environ.get("WGSLOCK_ADAPTER") == "software":
        os.environ.update(software.environment(), NODEVICE_SELECT="1")
    return Device(next(iter(adapters("wgpu", pinned))), BUILT_IN["subgroups"])


@cache
def pipeline(text: str, kinds: tuple[str, ...]) -> tuple[Any, Any]:
    gpu = device().handle
    entries = [{"binding": at, "visibility": COMPUTE, "buffer": {"type": kind}} for at, kind in enumerate(kinds)]
    layout = gpu.create_bind_group_layout(entries=entries)
    stage = {"module": gpu.create_shader_module(code=text.replace("enable subgroups;", ""))}  # which wgpu rejects
    return gpu.create_compute_pipeline(
        layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]), compute=stage
    ), layout


def execute(job: CaseJob, run: Run, contents: dict[str, Any]) -> list[Any]:
    gpu, case = device(), job.case
    tensors = (*case.outputs, *case.inputs, *run.scratch)
    buffers = {t.name: gpu.buffer(t.bound_size, STORAGE | COPY_SRC, contents.get(t.name)) for t in tensors}
    encoder = gpu.handle.create_command_encoder()
    work = encoder.begin_compute_pass()
    for step in (step for step in run.steps if not step.skipped):
        compiled, layout = pipeline(job.shaders[step.shader], tuple(bound.kind for bound in step.bindings))
        bound = [buffers.get(b.resource) or gpu.buffer(len(b.data), UNIFORM, b.data) for b in step.bindings]
        entries = [{"binding": at, "resource": {"buffer": buffer}} for at, buffer in enumerate(bound)]
        work.set_pipeline(compiled)
        work.set_bind_group(0, gpu.handle.create_bind_group(layout=layout, entries=entries))
        work.dispatch_workgroups(*step.dispatch)
    work.end()
    gpu.queue.submit([encoder.finish()])
    raw = [storage.raw_bytes(gpu.queue.read_buffer(buffers[t.name])) for t in case.outputs]
    for buffer in buffers.values():
        buffer.destroy()
    return [
        storage.cast(storage.decode(t, data), storage.element_dtype(t))
        for t, data in zip(case.outputs, raw, strict=True)
    ]


def verify_case(job: CaseJob, record: dict[str, Any]) -> bool:
    wants, within = job.case.expectations, True
    states = [[hashlib.sha256() for _ in wants] for _ in range(len(job.runs) + 1)]
    for index in range(job.case.slices):
        case_slice = CaseSlice(job.setup, index)
        case_slice.ask_oracles()
        contents = case_slice.initial_bytes()
        for at, hashes in enumerate(states):
            arrays = execute(job, list(job.runs.values())[at - 1], contents) if at else case_slice.wanted["reference"]
            within &= not (at and any(want.bounded for want in wants) and case_slice.differences(arrays))
            for want, state, array in zip(wants, hashes, arrays, strict=True):
                if not want.bounded:
                    state.update(storage.hashed_bytes(array))
    seen = ([None if w.bounded else s.hexdigest() for w, s in zip(wants, hashes, strict=True)] for hashes in states)
    return within and all(hashes == record["sha256"] for hashes in seen)


def verify_project(kernels: list[str]) -> bool:
    project, passed = ProjectConfig(Path.cwd()), True
    for name in project.select(kernels):
        plan = msgpack.decode(load_sealed(project.state / "kernels" / name / "plan") or b"", type=Plan)
        golden = GoldenKernel(Ledger(project), plan)
        work = RunWork(project, plan, [golden.case(case).keyed for case in plan.cases], "", Options(no_cache=True))
        for case in work.cases:
            job = work.job(CaseJob, case, list(range(len(case.case.runs))))
            if not verify_case(job, golden.records[case.name]):
                print(f"{name} / {case.name} fails")
                passed = False
    return passed


if __name__ == "__main__":
    sys.exit(not verify_project(sys.argv[1:]))
